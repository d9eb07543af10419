//! Makes text from a guest fit to go in a message.

/// The longest text that a worker puts in a message: an error, a panic, a backtrace or a log record.
pub const MAX_TEXT: usize = 16 << 10;

/// Decodes `bytes` as well as it can, and cuts it short if it is longer than [`MAX_TEXT`].
pub fn clip(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_TEXT)]).into_owned();
    if bytes.len() > MAX_TEXT || text.len() > MAX_TEXT {
        text.truncate(text.floor_char_boundary(MAX_TEXT - '…'.len_utf8()));
        text.push('…');
    }
    text
}

/// Like [`clip`], for a traceback, of which both ends matter.
pub fn clip_middle(bytes: &[u8]) -> String {
    let (text, half) = (String::from_utf8_lossy(bytes), MAX_TEXT / 2 - 4);
    if text.len() <= MAX_TEXT {
        return text.into_owned();
    }
    format!("{}\n…\n{}", &text[..text.floor_char_boundary(half)], &text[text.ceil_char_boundary(text.len() - half)..])
}

/// Decodes the last few lines' worth of `bytes`.
pub fn clip_start(bytes: &[u8]) -> String {
    const KEPT: usize = 2 << 10;
    let Some(start) = bytes.len().checked_sub(KEPT) else { return String::from_utf8_lossy(bytes).into_owned() };
    format!("…{}", String::from_utf8_lossy(&bytes[start..]).trim_start_matches(char::REPLACEMENT_CHARACTER))
}

/// Spells out whatever a terminal would act on, except line breaks and tabs.
pub fn escape_controls(text: &str) -> String {
    escape(text, |c| c != '\n' && c != '\t')
}

/// Like [`escape_controls`], for a name or anything else that must stay on one line.
pub fn escape_line(text: &str) -> String {
    escape(text, |_| true)
}

/// A path as it goes in a message.
pub fn escape_path(path: &std::path::Path) -> String {
    escape_line(&path.to_string_lossy())
}

fn escape(text: &str, unwanted: impl Fn(char) -> bool) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if (c.is_control() || reorders(c)) && unwanted(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Lists `names` in backticks, and only counts those past the first fifty.
pub fn list(names: &[String]) -> String {
    const SHOWN: usize = 50;
    let shown = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    match names.len() {
        0 => "none".to_owned(),
        1..=SHOWN => shown,
        count => format!("{shown} and {} more", count - SHOWN),
    }
}

/// Writes a number of bytes as people do.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string().replace(".0 ", " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(escape_controls("a\x1b[2J\u{9b}\r\u{202e}é\n"), "a\\u{1b}[2J\\u{9b}\\r\\u{202e}é\n");
        assert_eq!(escape_line("a\nb"), "a\\nb");
    }

    #[test]
    fn clipped_text_fits_even_when_decoding_expands_it() {
        assert!(clip(&[0xff; MAX_TEXT]).len() <= MAX_TEXT);
        assert_eq!(clip(b"short"), "short");
    }
}
