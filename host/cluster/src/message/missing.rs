//! The reason of a refusal for a missing object. Formats 1 and 1.1 name the object only in this text, so it is written
//! and read here.

/// An object is not on the server, or not all of it.
#[derive(Debug, thiserror::Error)]
#[error("the object `{0}` is missing on the server")]
pub(crate) struct Missing(pub(crate) String);

/// Whether `reason`, which a serving machine of any release has sent, says that `object` is missing.
pub(crate) fn is_about(reason: &str, object: &str) -> bool {
    reason.contains(object)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_names_its_object_as_released_clients_expect() {
        let reason = Missing("module-0a".to_owned()).to_string();
        assert_eq!(reason, "the object `module-0a` is missing on the server");
        assert!(is_about(&reason, "module-0a") && !is_about(&reason, "module-0b"));
    }
}
