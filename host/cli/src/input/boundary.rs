//! Finds the end of a JSON value that may span lines, and that may have been cut.

use wexec_front::spec::json::Scanner;

/// How far a line is indented, for as long as nothing but white space has been seen of it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Indent(pub(super) Option<usize>);

impl Indent {
    pub(super) fn feed(&mut self, byte: u8) {
        self.0 = match byte {
            b'\n' | b'\r' => Some(0),
            b' ' | b'\t' => self.0.map(|indent| indent + 1),
            _ => None,
        };
    }
}

pub(super) struct Boundary {
    scanner: Scanner,
    /// That of the value's first byte.
    own_indent: Indent,
    previous: Option<u8>,
    /// The last byte that was not white space.
    last_token: u8,
    /// Of its later lines, whether there is any, and whether any is indented further.
    has_more_lines: bool,
    has_deeper_lines: bool,
}

impl Boundary {
    pub(super) fn new(own_indent: Indent) -> Self {
        Self {
            scanner: Scanner::default(),
            own_indent,
            previous: None,
            last_token: 0,
            has_more_lines: false,
            has_deeper_lines: false,
        }
    }

    fn is_outside(&self) -> bool {
        self.scanner.depth == 0 && !self.scanner.is_in_string
    }

    /// Whether the value is known to have ended without seeing what follows.
    pub(super) fn is_closed(&self) -> bool {
        self.is_outside() && matches!(self.previous, Some(b']' | b'}' | b'"'))
    }

    pub(super) fn is_cut(&self) -> bool {
        !self.is_outside()
    }

    /// Returns whether `byte`, at `indent`, belongs to the value. The first always does.
    pub(super) fn takes(&mut self, byte: u8, indent: Indent) -> bool {
        let starts_line = self.previous.is_some() && indent.0.is_some() && !byte.is_ascii_whitespace();
        if self.previous.is_some() && self.is_outside() {
            if self.is_closed() || b",]".contains(&byte) || byte.is_ascii_whitespace() {
                return false;
            }
        } else if starts_line && byte == b'{' && indent == self.own_indent && self.is_laid_out() {
            // An object that lines up with this value is the next record, so this one was cut.
            return false;
        }
        self.has_more_lines |= starts_line;
        self.has_deeper_lines |= starts_line && indent > self.own_indent;
        if !byte.is_ascii_whitespace() {
            self.last_token = byte;
        }
        self.scanner.feed(byte);
        self.previous = Some(byte);
        true
    }

    /// Whether the layout can be believed: what is nested is indented, or each record is on one line.
    fn is_laid_out(&self) -> bool {
        self.has_deeper_lines || !self.has_more_lines && !b"[:".contains(&self.last_token)
    }
}
