//! Decides the format of an input once, from its start, so that a broken record never changes how the rest is read.

use super::text::record::Format;
use serde::de::IgnoredAny;
use wexec_front::spec::json;

/// How many lines have to be something else before an input is taken not to be JSON.
const SAMPLE_LINES: usize = 5;

/// What the flags say of the format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Text,
    /// For a guest that takes bytes: text, unless the file is named `.json`.
    Bytes,
    Csv,
    Tsv,
    JsonLines,
    Json,
    /// JSON, unless the file is named as a table.
    Any,
    /// The lines of a batch, whose writer may wait for the answer to each.
    Jobs,
}

/// The start of an input.
pub(super) struct Sample<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) extent: Extent,
    pub(super) extension: &'a str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// More can be had, perhaps by waiting.
    Partial,
    /// There is more, but this is as much as is looked at.
    Full,
    Whole,
}

pub(super) enum Decision {
    Is(Format),
    NeedsMore,
    Refused(Refusal),
}

/// What an input looks like that cannot be read as it was asked to be.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    /// A batch whose jobs are in an array, or spread over lines.
    SpreadJobs,
    Table,
    Text,
}

impl Refusal {
    pub(super) fn explain(self) -> &'static str {
        match self {
            Self::SpreadJobs => {
                "a batch has one whole job on each line; `jq -c '.[]'` makes that of an array, and `jq -c .` of the rest"
            }
            Self::Table => {
                "it looks like CSV, not JSON; read it with `--input-format csv`, or pass each line as a string with `--text`"
            }
            Self::Text => "its first lines are not JSON; to pass each line as a string, use `--text`",
        }
    }
}

impl Sample<'_> {
    /// The lines that are whole and not blank.
    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let lines = self.bytes.split_inclusive(|&byte| byte == b'\n' || byte == b'\r');
        lines
            .filter(|line| self.extent == Extent::Whole || line.ends_with(b"\n") || line.ends_with(b"\r"))
            .filter(|line| !line.trim_ascii().is_empty())
    }

    fn or_more(&self, format: Format) -> Decision {
        if self.extent == Extent::Partial { Decision::NeedsMore } else { Decision::Is(format) }
    }

    pub(super) fn decide(&self, wanted: Wanted) -> Decision {
        match (wanted, self.bytes.trim_ascii_start().first()) {
            (Wanted::Bytes, _) if self.extension == "json" => self.decide(Wanted::Any),
            (Wanted::Text | Wanted::Bytes, _) => Decision::Is(Format::Text),
            (_, None) => self.or_more(Format::JsonLines),
            (Wanted::Csv | Wanted::Tsv, _) => self.table(),
            (Wanted::Any | Wanted::Jobs, Some(first)) if self.is_named_table() && !self.is_json_after_all(*first) => {
                self.table()
            }
            (Wanted::Jobs, _) if self.extent == Extent::Partial && self.lines().nth(1).is_none() => {
                Decision::Is(Format::JsonLines)
            }
            (Wanted::Jobs, Some(b'{' | b'[')) => match self.lines_or_spread() {
                Decision::Is(Format::Array | Format::Sequence) => Decision::Refused(Refusal::SpreadJobs),
                _ => Decision::Is(Format::JsonLines),
            },
            (Wanted::JsonLines, Some(b'{' | b'[')) => Decision::Is(Format::JsonLines),
            (Wanted::Json, Some(b'[')) => self.array_or_sequence(),
            (Wanted::Json, _) => Decision::Is(Format::Sequence),
            (Wanted::Any, Some(b'[')) if self.extension == "json" => match self.lines().next() {
                Some(first) if json::is_valid(first) && self.lines().nth(1).is_some() => {
                    Decision::Is(Format::JsonLines)
                }
                _ => self.array_or_sequence(),
            },
            (Wanted::Any, Some(b'{' | b'[')) => self.lines_or_spread(),
            _ => self.lines_or_foreign(),
        }
    }

    fn is_named_table(&self) -> bool {
        matches!(self.extension, "csv" | "tsv")
    }

    /// A header may start with a bracket too.
    fn is_json_after_all(&self, first: u8) -> bool {
        let parses = || self.first_value().0.map_or_else(|error| error.is_eof(), |_| true);
        b"{[".contains(&first) && (parses() || self.lines().take(SAMPLE_LINES).any(json::is_valid))
    }

    /// Its header is checked against the rows below.
    fn table(&self) -> Decision {
        if self.lines().nth(SAMPLE_LINES).is_some() { Decision::Is(Format::Table) } else { self.or_more(Format::Table) }
    }

    /// Returns how the first value parses, and whether anything follows it.
    fn first_value(&self) -> (Result<IgnoredAny, serde_json::Error>, bool) {
        let mut values = serde_json::Deserializer::from_slice(self.bytes).into_iter();
        let first = values.next().unwrap_or(Ok(IgnoredAny));
        (first, !self.bytes[values.byte_offset()..].trim_ascii().is_empty())
    }

    /// One array holds the records, but of several, each is one.
    fn array_or_sequence(&self) -> Decision {
        match self.first_value() {
            (Ok(_), true) => Decision::Is(Format::Sequence),
            _ => self.or_more(Format::Array),
        }
    }

    /// Tells a record that is spread over lines from a line that was cut.
    fn lines_or_spread(&self) -> Decision {
        let spread = || {
            if self.bytes.trim_ascii_start().starts_with(b"[") {
                self.array_or_sequence()
            } else {
                Decision::Is(Format::Sequence)
            }
        };
        let mut lines = self.lines();
        let Some(first) = lines.next() else { return self.or_more(Format::JsonLines) };
        match (serde_json::from_slice::<IgnoredAny>(first), self.first_value().0) {
            (Ok(_), _) => return Decision::Is(Format::JsonLines),
            (_, Ok(_)) => return spread(),
            (_, Err(error)) if error.is_eof() && self.extent == Extent::Partial => return Decision::NeedsMore,
            (_, Err(error)) if error.is_eof() && self.extent == Extent::Full => return spread(),
            _ => {}
        }
        // It is broken either way, so the layout has to tell.
        let stands_alone = |line: &[u8]| !line[0].is_ascii_whitespace() && json::is_valid(line);
        match lines.next() {
            Some(second) if matches!(first.trim_ascii(), b"[" | b"{" | b"[{") && !stands_alone(second) => spread(),
            _ => Decision::Is(Format::JsonLines),
        }
    }

    fn lines_or_foreign(&self) -> Decision {
        let lines: Vec<_> = self.lines().take(SAMPLE_LINES).collect();
        let looks_like_json = |line: &&[u8]| json::is_valid(line) || line.trim_ascii_start().starts_with(b"{");
        let is_named_table = self.is_named_table();
        if lines.iter().any(looks_like_json) && !is_named_table {
            return Decision::Is(Format::JsonLines);
        }
        if lines.len() < SAMPLE_LINES && self.extent == Extent::Partial {
            return Decision::NeedsMore;
        }
        if is_named_table || lines.len() > 1 && b",;\t".iter().any(|mark| lines.iter().all(|line| line.contains(mark)))
        {
            Decision::Refused(Refusal::Table)
        } else if lines.len() > 1 {
            Decision::Refused(Refusal::Text)
        } else {
            Decision::Is(Format::JsonLines)
        }
    }
}
