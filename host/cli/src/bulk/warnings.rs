//! Flags that have no effect, and file names that promise something else than what is written.

use super::flags::Flags;
use crate::input::{self, Format, Options, Origin, Wanted};
use crate::terminal;
use std::sync::Arc;
use wexec_front::spec::escape_path;

pub(super) fn no_effect(flag: &str, why: &str) {
    terminal::warn(format_args!("`{flag}` has no effect {why}"));
}

/// `origins` are the inputs, as far as they are known. `is_command` says that every job is one.
pub(super) fn give(flags: &Flags, options: &Options, origins: &[Option<Arc<Origin>>], is_command: bool) {
    let may_have_table = origins.iter().any(|origin| origin.as_ref().is_none_or(|it| it.format == Format::Table));
    let has_raw_files = options.takes_files && options.wanted == Wanted::Bytes;
    let (without_values, for_command) = ("without `--values`", "on a command, which has no result but what it prints");
    let (writes_table, without_table) =
        (flags.separator().is_some() && !is_command, "unless results are written as CSV or TSV");
    for (is_idle, flag, why) in [
        (flags.flatten && !flags.values, "--flatten", without_values),
        (flags.output_format.is_some() && !flags.values, "--output-format", without_values),
        (flags.flatten && flags.values && is_command, "--flatten", for_command),
        (flags.separator().is_some() && is_command, "--output-format", for_command),
        (!flags.columns.is_empty() && !writes_table, "--columns", without_table),
        (flags.no_formula_guard && !writes_table, "--no-formula-guard", without_table),
        (
            flags.quoting.is_some() && !may_have_table && !writes_table,
            "--quoting",
            "unless CSV or TSV is read or written",
        ),
        (flags.reuse && is_command, "--reuse", "on a command, which always gets a fresh instance"),
        (
            flags.usage && flags.values && options.wanted != Wanted::Jobs,
            "--usage",
            "on what `--values` prints, but only on failures",
        ),
        (flags.id.is_some() && flags.values, "--id", "on what `--values` prints, but only on failures"),
        (!options.types.is_empty() && !may_have_table, "--types", "on input that is not read as CSV or TSV"),
        (flags.encoding.is_some() && has_raw_files, "--encoding", "on files that are passed as bytes"),
        (
            flags.workers.is_some() && flags.nats.access().is_some(),
            "--workers",
            "with `--nats`; give it to `wexec serve`",
        ),
    ] {
        if is_idle {
            no_effect(flag, why);
        }
    }

    let Some(path) = &flags.output else { return };
    let written = match flags.separator() {
        _ if flags.values && is_command => "what the command prints",
        Some(b',') => "CSV",
        Some(_) => "TSV",
        None => "JSON Lines",
    };
    let advice = match &*input::extension(path) {
        "gz" | "zst" | "zstd" | "xz" | "bz2" | "zip" => "it is not compressed",
        _ if flags.values && is_command => return,
        "csv" if written != "CSV" => "for CSV, use `--values --output-format csv`",
        "tsv" if written != "TSV" => "for TSV, use `--values --output-format tsv`",
        "jsonl" | "ndjson" | "json" if written != "JSON Lines" => "for JSON Lines, leave out `--output-format`",
        "json" => "it will have a value on each line, and not one in all",
        "xlsx" | "xls" | "ods" | "parquet" => "wexec does not write that format",
        _ => return,
    };
    terminal::warn(format_args!("`{}` gets {written}, despite its extension; {advice}", escape_path(path)));
}
