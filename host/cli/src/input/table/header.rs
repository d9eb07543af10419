//! Finds the separator and the header of a table in its first rows.

use super::rows::{Dialect, Row, Rows};
use crate::input::text::decode::{NOT_UTF8, Text};
use crate::input::text::growing::Growing;
use std::collections::HashMap;
use std::io::Cursor;
use wexec_front::spec::escape_line;

const SAMPLE_ROWS: usize = 20;
/// Where two fit equally well, the later is taken: commas are the likeliest to be part of a text.
const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

pub(crate) struct Header {
    pub(crate) dialect: Dialect,
    pub(crate) line: u64,
    /// A column without one must stay empty. Only the first is named by an empty string, as an index often is.
    pub(crate) names: Vec<Option<String>>,
    /// As it was written.
    pub(crate) text: Vec<u8>,
}

struct SampleRow {
    row: Row,
    cells: Vec<Vec<u8>>,
    text: Vec<u8>,
}

struct Sample<'a> {
    bytes: &'a [u8],
    is_whole: bool,
    first_line: u64,
    /// Whether it starts with a line such as `sep=;`.
    names_separator: bool,
}

impl Sample<'_> {
    /// The first rows that are whole and not empty.
    fn rows(&self, dialect: Dialect) -> Vec<SampleRow> {
        let (mut text, mut rows) = (Text::plain(Cursor::new(self.bytes.to_vec())), Rows::new(dialect, self.first_line));
        let next = || {
            let (mut cells, mut written) = (Vec::new(), Growing::new(u64::MAX, false));
            let row = rows.next(&mut text, &mut written, |cell| cells.push(cell.to_vec())).ok()??;
            let text = written.held()?.to_vec();
            let is_cut = row.flaw.is_some() && !self.is_whole;
            (!is_cut).then_some(SampleRow { row, cells, text })
        };
        let rows = std::iter::from_fn(next).skip(usize::from(self.names_separator));
        rows.filter(|it| it.row.flaw.is_some() || it.cells.iter().any(|cell| is_filled(cell)))
            .take(SAMPLE_ROWS)
            .collect()
    }

    /// How well a separator fits, if it splits the first row or most of them.
    fn fit(&self, dialect: Dialect) -> Option<(bool, usize, usize)> {
        let rows = self.rows(dialect);
        let first = rows.first()?;
        let is_regular = !first.text.contains(&b';') && rows.iter().all(|row| row.cells.len() == first.cells.len());
        let is_split_in_numbers = |row: &SampleRow| {
            dialect.separator == b',' && !is_regular && row.text.contains(&b';') && has_only_decimal_commas(&row.text)
        };
        let widths: Vec<_> =
            rows.iter().map(|row| if is_split_in_numbers(row) { 1 } else { row.cells.len() }).collect();
        let count = |width| widths.iter().filter(|&&other| other == width).count();
        let (&first, usual) = (widths.first()?, widths.iter().copied().max_by_key(|&it| (count(it), it == widths[0]))?);
        (first > 1 || usual > 1).then(|| (usual == first, if usual > 1 { count(usual) } else { 0 }, first))
    }
}

fn has_only_decimal_commas(text: &[u8]) -> bool {
    let is_digit = |index: Option<usize>| index.and_then(|index| text.get(index)).is_some_and(u8::is_ascii_digit);
    memchr::memchr_iter(b',', text).all(|comma| is_digit(comma.checked_sub(1)) && is_digit(Some(comma + 1)))
}

/// Whether these are a name, and below it numbers with decimal commas.
fn is_one_column_of_decimals(rows: &[SampleRow]) -> bool {
    let is_number =
        |row: &SampleRow| row.cells.len() <= 2 && row.text.iter().all(|byte| b"0123456789,-".contains(byte));
    let [header, rest @ ..] = rows else { return false };
    header.cells.len() == 1 && rest.iter().all(is_number) && rest.iter().any(|row| row.cells.len() == 2)
}

fn is_filled(cell: &[u8]) -> bool {
    !cell.trim_ascii().is_empty()
}

/// Guesses the line of the header among `rows`, which are below a title: the first that is as wide as most are.
fn header_below_title(rows: &[&SampleRow]) -> Option<u64> {
    let width = |row: &SampleRow| row.cells.iter().rposition(|cell| is_filled(cell));
    let count = |wanted| rows.iter().filter(|row| width(row) == wanted).count();
    let usual = rows.iter().map(|row| width(row)).max_by_key(|&width| (count(width), width))?;
    rows.iter().find(|row| width(row) >= usual).map(|row| row.row.line)
}

impl Header {
    /// `bytes` are the first whole lines of a table, from `first_line` on, and `dialect` has the separator that its name
    /// or a flag suggests. There is no header in an empty table.
    pub(crate) fn find(
        bytes: &[u8],
        is_whole: bool,
        first_line: u64,
        mut dialect: Dialect,
    ) -> Result<Option<Self>, String> {
        let mut sample = Sample { bytes, is_whole, first_line, names_separator: false };
        if let [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..] = *bytes {
            (dialect.separator, sample.names_separator) = (separator, true);
        } else {
            let fit = |separator| Some((sample.fit(Dialect { separator, is_padded: true, ..dialect })?, separator));
            let best = SEPARATORS.into_iter().filter_map(fit).max_by_key(|&(fit, _)| fit);
            // In a TSV file of one column, commas are text.
            let best = best.filter(|&((splits_all, ..), _)| splits_all || dialect.separator != b'\t');
            let best = best.or_else(|| fit(b'|').filter(|&((splits_all, ..), _)| splits_all));
            dialect.separator = best.map_or(dialect.separator, |(_, separator)| separator);
        }
        if dialect.separator == b',' && !sample.names_separator && is_one_column_of_decimals(&sample.rows(dialect)) {
            dialect.separator = b';';
        }
        let mut rows = sample.rows(dialect);
        if let Some(later) = rows.first().and_then(|header| header.cells.get(1..))
            && later.first().is_some_and(|cell| cell.starts_with(b" "))
            && later.iter().all(|cell| cell.is_empty() || cell.starts_with(b" "))
        {
            dialect.is_padded = true;
            rows = sample.rows(dialect);
        }
        match rows.split_first() {
            Some((first, rest)) => {
                let mut header = Self::check(first, rest, dialect)?;
                if sample.names_separator {
                    header.text.splice(..0, bytes[..5].iter().chain(b"\n").copied());
                }
                Ok(Some(header))
            }
            None if is_whole => Ok(None),
            None => Err("it has no whole header in its first MiB".to_owned()),
        }
    }

    fn check(first: &SampleRow, rest: &[SampleRow], dialect: Dialect) -> Result<Self, String> {
        let line = first.row.line;
        if let Some(flaw) = &first.row.flaw {
            return Err(format!("in its header, {flaw}"));
        }
        let name = |(index, cell): (usize, &Vec<u8>)| match str::from_utf8(cell).map(str::trim) {
            Ok(name) => Ok((index == 0 || !name.is_empty()).then(|| name.to_owned())),
            Err(_) => Err(format!("its header, on line {line}, {NOT_UTF8}")),
        };
        let names = first.cells.iter().enumerate().map(name).collect::<Result<Vec<_>, _>>()?;

        let unnamed = |row: &SampleRow| {
            (0..row.cells.len())
                .find(|&index| is_filled(&row.cells[index]) && names.get(index).is_none_or(Option::is_none))
        };
        let wider: Vec<_> = rest.iter().filter_map(|row| Some((row, unnamed(row)?))).collect();
        // A spreadsheet pads a title to the width of the header below it.
        let is_padded_title = names.last().is_some_and(Option::is_none)
            && rest
                .first()
                .is_some_and(|next| next.cells.len() == names.len() && next.cells.iter().all(|it| is_filled(it)));
        if wider.len() > 1.max(rest.len() / 2) || is_padded_title && !wider.is_empty() {
            let text = String::from_utf8_lossy(&first.text);
            let shown = escape_line(&text[..text.floor_char_boundary(60)]);
            let (below, column) = (wider[0].0.row.line, wider[0].1 + 1);
            let skipped = header_below_title(&Vec::from_iter(wider.iter().map(|&(row, _)| row))).unwrap_or(below) - 1;
            return Err(format!(
                "line {line} (`{shown}`) looks like a title above the header, since it gives no name to column {column}, \
                 which line {below} fills; skip the lines above the header, as in `--skip-lines {skipped}`, or name every \
                 column, or put quotes around cells that hold a separator"
            ));
        }
        let mut seen = HashMap::new();
        for (number, name) in (1..).zip(&names).filter_map(|(number, name)| Some((number, name.as_ref()?))) {
            if let Some(earlier) = seen.insert(name, number) {
                return Err(format!(
                    "the column name `{}` is repeated on line {line}, in columns {earlier} and {number}; rename one",
                    escape_line(name)
                ));
            }
        }
        Ok(Self { dialect, line, names, text: first.text.clone() })
    }
}
