//! Turns a cell into JSON. It is a string, unless `--types` says otherwise.

use clap::ValueEnum;
use wexec_front::spec::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum ColumnType {
    String,
    Number,
    Bool,
}

/// Reads one item of `--types`.
pub(crate) fn column_type(text: &str) -> Result<(String, ColumnType), &'static str> {
    let item =
        text.rsplit_once('=').and_then(|(name, ty)| Some((name.trim(), ColumnType::from_str(ty.trim(), true).ok()?)));
    let (name, ty) = item.ok_or("write a column and `number`, `bool` or `string`, such as `price=number,paid=bool`")?;
    Ok((name.to_owned(), ty))
}

impl ColumnType {
    /// Appends `cell`. The error completes "the cell ...".
    pub(crate) fn push(self, out: &mut Vec<u8>, cell: &str, has_decimal_commas: bool) -> Result<(), &'static str> {
        match self {
            Self::String => json::push(out, cell),
            _ if cell.trim().is_empty() => out.extend_from_slice(b"null"),
            Self::Number => push_number(out, cell.trim(), has_decimal_commas)?,
            Self::Bool => {
                let is_one_of = |words: [&str; 3]| words.iter().any(|word| cell.trim().eq_ignore_ascii_case(word));
                match (is_one_of(["true", "yes", "1"]), is_one_of(["false", "no", "0"])) {
                    (false, false) => return Err("is not a bool; write `true` or `false`"),
                    (is_true, _) => json::push(out, &is_true),
                }
            }
        }
        Ok(())
    }
}

/// Every digit is kept.
fn push_number(out: &mut Vec<u8>, text: &str, has_decimal_commas: bool) -> Result<(), &'static str> {
    let are_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    let mark = digits.as_bytes().get(whole.len());
    let is_like_thousands = (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3;
    if !are_digits(whole) || !are_digits(fraction) || whole.len() + fraction.len() == 0 {
        return Err("is not a number; write one without a unit or thousands separators");
    } else if mark == Some(&b',') && !has_decimal_commas {
        return Err(
            "is ambiguous: a comma is a decimal mark only in a file with semicolons; write a point, or no comma",
        );
    } else if mark == Some(&b'.') && has_decimal_commas && is_like_thousands && exponent.is_empty() {
        return Err(
            "is ambiguous: in a file with semicolons a point may set off thousands; write a comma, or no point",
        );
    }
    let start = out.len();
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
    let (sign, point) = (if text.starts_with('-') { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
    for part in [sign, whole, point, fraction, exponent] {
        out.extend_from_slice(part.as_bytes());
    }
    serde_json::from_slice::<f64>(&out[start..]).map(drop).map_err(|_| "is not a number that JSON can hold")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(cell: &str, has_decimal_commas: bool) -> Result<String, &'static str> {
        let mut out = Vec::new();
        ColumnType::Number.push(&mut out, cell, has_decimal_commas).map(|()| String::from_utf8(out).unwrap())
    }

    #[test]
    fn a_number_keeps_its_digits() {
        let long = "12345678901234567890123.10";
        for (cell, json) in
            [(" +007 ", "7"), ("-.5", "-0.5"), ("5.", "5"), ("1.5E+3", "1.5E+3"), (long, long), (" ", "null")]
        {
            assert_eq!([number(cell, false), number(cell, true)], [Ok(json.to_owned()), Ok(json.to_owned())]);
        }
        assert_eq!(number("12,5", true).unwrap(), "12.5");
        assert_eq!(number("1.234", false).unwrap(), "1.234");
        assert_eq!(number("0.234", true).unwrap(), "0.234");
    }

    #[test]
    fn what_could_be_two_numbers_or_is_none_is_refused() {
        for (cell, has_decimal_commas) in [("1,234", false), ("12,5", false), ("1.234", true)] {
            assert!(number(cell, has_decimal_commas).unwrap_err().contains("ambiguous"), "{cell}");
        }
        for cell in
            ["1.234,5", "1,234.5", "1 234", "NaN", "inf", "1e999", "1e", "12 kg", "-", ".", "１２", "--1", "0x10"]
        {
            assert!(number(cell, true).unwrap_err().contains("not a number"), "{cell}");
        }
    }
}
