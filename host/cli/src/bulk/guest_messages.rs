//! What has to be read from the text of a guest's errors. It only decides whether advice is given.

use wexec::Status;

/// Whether a job may have failed because it got a string in place of another type.
pub(super) fn may_refuse_a_string(status: Status, message: &str) -> bool {
    match status {
        Status::InvalidInput => message.contains("string"),
        // A script only finds out when it computes with the value.
        Status::Error => message.contains("TypeError"),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serde_names_the_string_that_it_refuses() {
        let refuses = |json| {
            may_refuse_a_string(Status::InvalidInput, &serde_json::from_str::<u8>(json).unwrap_err().to_string())
        };
        assert!(refuses("\"1\"") && !refuses("true"));
    }

    #[test]
    fn a_script_raises_a_type_error() {
        assert!(may_refuse_a_string(Status::Error, "TypeError: unsupported operand type(s) for -: 'str' and 'int'"));
        assert!(!may_refuse_a_string(Status::Error, "KeyError: 'price'"));
    }
}
