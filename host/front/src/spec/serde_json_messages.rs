//! What has to be read from the text of serde_json's errors.

/// The text of an error from serde_json, whose position counts from the record and not from its file.
pub(super) fn without_position(error: &impl std::fmt::Display) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(problem, _)| problem).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_position_is_cut_from_an_error() {
        let error = serde_json::from_str::<u8>("\n ?").unwrap_err();
        assert_eq!(error.to_string(), format!("{} at line 2 column 2", without_position(&error)));
    }
}
