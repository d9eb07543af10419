//! Finds keys of a dict that are the same in JSON, such as `1` and `"1"`.

/// Returns a key that an object has twice, in `json` as the `json` module writes it with no white space.
pub fn find_repeated(json: &[u8]) -> Option<&[u8]> {
    // The suspect keys of the objects that are open, and where those of each object start.
    let (mut keys, mut starts, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(&byte) = json.get(at) {
        at += 1;
        match byte {
            b'{' => starts.push(keys.len()),
            b'}' => {
                let start = starts.pop()?;
                keys[start..].sort_unstable();
                if let Some(pair) = keys[start..].windows(2).find(|pair| pair[0] == pair[1]) {
                    return Some(pair[0]);
                }
                keys.truncate(start);
            }
            b'"' => {
                let start = at;
                while *json.get(at)? != b'"' {
                    at += if json[at] == b'\\' { 2 } else { 1 };
                }
                at += 1;
                if json.get(at) == Some(&b':') && is_suspect(&json[start..at - 1]) {
                    keys.push(&json[start..at - 1]);
                }
            }
            _ => {}
        }
    }
    None
}

/// Whether a key that is no string could be written so, or a string with the two halves of a surrogate pair.
fn is_suspect(key: &[u8]) -> bool {
    matches!(key, [b'0'..=b'9' | b'-', ..] | b"true" | b"false" | b"null") || key.contains(&b'\\')
}
