//! Reads the records of several inputs in turn, holding no more of them than one record.

use super::detect::{Decision, Extent, Sample, Wanted};
use super::source::{Source, hint_at_terminal, unreadable};
use super::split::Splitter;
use super::table::Table;
use super::table::cells::ColumnType;
use super::table::header::Header;
use super::table::quoting::Quoting;
use super::table::rows::Dialect;
use super::text::decode::Text;
use super::text::growing::Growing;
use super::text::invalid;
use super::text::record::{Body, Format, Origin, Place, Record};
use super::{folder, single};
use bytesize::ByteSize;
use encoding_rs::Encoding;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use wexec_sys::FileInfo;
use wexec_sys::stdio::Blocking;

/// How much of an input is looked at to decide its format.
const SAMPLE: usize = 1 << 20;
/// How far past the limit compressed text is unpacked in search of the end of a record. A small file can hold terabytes.
const MAX_EXCESS: u64 = 256 << 20;

/// How the flags say that inputs are to be read.
#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) wanted: Wanted,
    /// Whether each file is one record.
    pub(crate) takes_files: bool,
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) types: Vec<(String, ColumnType)>,
    pub(crate) quoting: Option<Quoting>,
    /// How many lines at the start of each input are not read.
    pub(crate) skip_lines: u64,
    pub(crate) max_len: u64,
    /// Whether records over `max_len` are kept on disk.
    pub(crate) spools: bool,
}

/// Inputs that exist, and have not been opened.
pub(crate) struct Inputs {
    pub(crate) sources: Vec<Source>,
    pub(crate) options: Options,
}

impl Inputs {
    /// No paths stand for stdin.
    pub(crate) fn find(paths: &[PathBuf], options: Options) -> Result<Self, String> {
        let sources = match paths {
            [] => vec![Source::find(None)?],
            paths => paths.iter().map(|path| Source::find(Some(path))).collect::<Result<_, _>>()?,
        };
        for folder in sources.iter().filter(|source| source.info.is_dir && !options.takes_files) {
            folder.open().map_err(|error| folder.unreadable(error))?;
        }
        Ok(Self { sources, options })
    }

    /// Reads the start of the first input, and of each other that is a file, so that a refusal comes before any job.
    /// `own` are the files that the run writes.
    pub(crate) fn open(self, own: &[FileInfo]) -> Result<Records, String> {
        let files = if self.options.takes_files { folder::list(&self.sources, own)? } else { Vec::new() };
        let mut records = Records::new(Arc::new(self), files.into());
        let inputs = records.inputs.clone();
        for (index, source) in inputs.sources.iter().enumerate().filter(|_| !inputs.options.takes_files) {
            let input = (index == 0 || source.is_named_file()).then(|| Input::open(source, &inputs)).transpose()?;
            records.origins.push(input.as_ref().map(|input| input.origin.clone()));
            if index == 0 {
                records.current = input;
            }
        }
        Ok(records)
    }
}

pub(crate) struct Records {
    inputs: Arc<Inputs>,
    /// With `--files`, all of them.
    files: Arc<[PathBuf]>,
    /// What each input turned out to be, unless it could not be looked at ahead.
    pub(crate) origins: Vec<Option<Arc<Origin>>>,
    current: Option<Input>,
    /// How many inputs have been read to their end, and their size.
    finished: (usize, u64),
    index: u64,
    pub(crate) reading: Arc<Reading>,
}

/// How far the inputs have been read, for another thread to watch.
pub(crate) struct Reading {
    /// In bytes, or with `--files` in files. It is not known for a pipe.
    size: Option<u64>,
    position: AtomicU64,
    records: AtomicU64,
}

impl Reading {
    pub(crate) fn has_size(&self) -> bool {
        self.size.is_some()
    }

    /// How many records there are, going by those so far.
    pub(crate) fn estimate_records(&self) -> Option<u64> {
        let [position, records] = [&self.position, &self.records].map(|count| count.load(Relaxed) as f64);
        Some((self.size? as f64 / position.max(1.0) * records).round() as u64)
    }
}

impl Records {
    fn new(inputs: Arc<Inputs>, files: Arc<[PathBuf]>) -> Self {
        let sizes = inputs.sources.iter().map(|source| source.info.is_file.then_some(source.info.len));
        let size = if inputs.options.takes_files { Some(files.len() as u64) } else { sizes.sum() };
        let reading = Arc::new(Reading { size, position: 0.into(), records: 0.into() });
        Self { inputs, files, origins: Vec::new(), current: None, finished: (0, 0), index: 0, reading }
    }

    /// Another reader of the same records from their start, unless they can be read only once.
    pub(crate) fn again(&self) -> Option<Self> {
        let can = self.inputs.options.takes_files || self.inputs.sources.iter().all(Source::is_named_file);
        can.then(|| Self::new(self.inputs.clone(), self.files.clone()))
    }

    pub(crate) fn next(&mut self) -> Result<Option<Record>, String> {
        let next = if self.inputs.options.takes_files { self.next_file() } else { self.next_in_inputs()? };
        Ok(next.map(|(place, body, position)| {
            self.index += 1;
            self.reading.position.store(position, Relaxed);
            self.reading.records.store(self.index, Relaxed);
            Record { index: self.index - 1, place, body, is_followed: self.is_next_ready() }
        }))
    }

    fn is_next_ready(&self) -> bool {
        self.current.as_ref().is_some_and(|input| {
            let is_lines = matches!(input.origin.format, Format::Text | Format::JsonLines);
            self.reading.has_size() || is_lines && input.text.has_line()
        })
    }

    fn next_in_inputs(&mut self) -> Result<Option<(Place, Body, u64)>, String> {
        while let Some(source) = self.inputs.sources.get(self.finished.0) {
            let input = match &mut self.current {
                Some(input) => input,
                none => none.insert(Input::open(source, &self.inputs)?),
            };
            if let Some((line, body)) = input.next(&self.inputs.options).map_err(|error| source.unreadable(error))? {
                let place = Place { origin: input.origin.clone(), line };
                return Ok(Some((place, body, self.finished.1 + input.text.position())));
            }
            (self.current, self.finished) = (None, (self.finished.0 + 1, self.finished.1 + source.info.len));
        }
        Ok(None)
    }

    fn next_file(&self) -> Option<(Place, Body, u64)> {
        let (path, Options { wanted, encoding, max_len, .. }) =
            (self.files.get(self.index as usize)?, &self.inputs.options);
        let read = |file| single::read_all(file, *wanted != Wanted::Bytes, *encoding, *max_len);
        let body = match File::open(path).and_then(read) {
            Ok(Some(bytes)) if *wanted == Wanted::Text => Body::Held(single::without_returns(bytes).into()),
            Ok(Some(bytes)) => Body::Held(bytes.into()),
            Ok(None) => Body::TooLong { digest: blake3::hash(&[]), spool: None },
            Err(error) => Body::Missing(unreadable(Some(path), error)),
        };
        let origin = Origin {
            file: Some(path.to_string_lossy().into_owned()),
            format: Format::File,
            header: Vec::new(),
            is_empty: false,
        };
        Some((Place { origin: Arc::new(origin), line: 1 }, body, self.index + 1))
    }
}

/// An input that is being read.
struct Input {
    text: Text,
    origin: Arc<Origin>,
    cutter: Cutter,
}

enum Cutter {
    Split(Splitter),
    Table(Box<Table>),
    /// A table without so much as a header.
    Empty,
}

impl Input {
    fn open(source: &Source, inputs: &Inputs) -> Result<Self, String> {
        let file = source.path.as_ref().map_or("-".into(), |path| path.to_string_lossy());
        let file = (inputs.sources.len() > 1).then(|| file.into_owned());
        Self::start(source, file, &inputs.options).map_err(|error| source.unreadable(error))
    }

    /// Reads enough to decide the format.
    fn start(source: &Source, file: Option<String>, options: &Options) -> io::Result<Self> {
        let opened = source.open()?;
        hint_at_terminal(&opened, "name a file");
        let (mut text, extension) = (Text::decode(Blocking(opened), options.encoding)?, source.extension());
        let first_line = skip_lines(&mut text, options)?;
        let (mut start, mut extent) = (Vec::new(), Extent::Partial);
        let format = loop {
            // A file can be read ahead freely, but a pipe only as far as is needed.
            if extent != Extent::Partial || !source.info.is_file && !start.is_empty() {
                match (Sample { bytes: &start, extent, extension: &extension }).decide(options.wanted) {
                    Decision::Is(format) => break format,
                    Decision::Refused(refusal) => return Err(invalid(refusal.explain())),
                    Decision::NeedsMore => {}
                }
            }
            let more = text.fill_buf()?;
            let count = more.len();
            start.extend_from_slice(more);
            text.consume(count);
            extent = match count {
                0 => Extent::Whole,
                _ if start.len() >= SAMPLE => Extent::Full,
                _ => Extent::Partial,
            };
        };
        let is_empty = extent == Extent::Whole && start.trim_ascii().is_empty();
        let (cutter, header) = if format == Format::Table {
            let is_tsv = options.wanted == Wanted::Tsv || options.wanted != Wanted::Csv && extension == "tsv";
            let separator = if is_tsv { b'\t' } else { b',' };
            let dialect = Dialect { separator, is_padded: false, quoting: options.quoting };
            let is_whole = extent == Extent::Whole;
            let whole_lines = start.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |end| end + 1);
            let lines = if is_whole { &start[..] } else { &start[..whole_lines] };
            match Header::find(lines, is_whole, first_line, dialect).map_err(invalid)? {
                Some(header) => {
                    let table = || Table::new(&header, first_line, &options.types, &source.name());
                    table()?.check_start(lines, is_whole)?;
                    (Cutter::Table(Box::new(table()?)), header.text)
                }
                None => (Cutter::Empty, Vec::new()),
            }
        } else {
            let has_only_returns = !start.contains(&b'\n') && start.trim_ascii_end().contains(&b'\r');
            let line_end = if has_only_returns { b'\r' } else { b'\n' };
            (Cutter::Split(Splitter::new(format, line_end, first_line)), Vec::new())
        };
        Ok(Self { text: text.unread(start), origin: Arc::new(Origin { file, format, header, is_empty }), cutter })
    }

    fn next(&mut self, options: &Options) -> io::Result<Option<(u64, Body)>> {
        let text = &mut self.text;
        check_horizon(text)?;
        move_horizon(text, options);
        let new = || Growing::new(options.max_len, options.spools);
        let next = match &mut self.cutter {
            Cutter::Split(splitter) => splitter.next(text, new)?,
            Cutter::Table(table) => table.next(text, new)?,
            Cutter::Empty => None,
        };
        // The record at the horizon gets its failure first.
        if !matches!(next, Some((_, Body::TooLong { .. }))) {
            check_horizon(text)?;
        }
        Ok(next)
    }
}

/// Carries out `--skip-lines`, and returns the number of the next line.
fn skip_lines(text: &mut Text, options: &Options) -> io::Result<u64> {
    move_horizon(text, options);
    let skipped = text.skip_lines(options.skip_lines)?;
    check_horizon(text)?;
    move_horizon(text, options);
    if (1..options.skip_lines).contains(&skipped) {
        return Err(invalid(format!("`--skip-lines` is {}, but it ends on line {skipped}", options.skip_lines)));
    }
    Ok(skipped + 1)
}

/// Lets compressed text go on for one more record.
fn move_horizon(text: &mut Text, options: &Options) {
    if text.is_compressed {
        text.horizon = text.consumed.saturating_add(options.max_len).saturating_add(MAX_EXCESS);
    }
}

fn check_horizon(text: &Text) -> io::Result<()> {
    match text.consumed < text.horizon {
        true => Ok(()),
        false => Err(invalid(format!(
            "it unpacks to {} more than `--max-input` allows without the end of a record, so the rest is not read",
            ByteSize(MAX_EXCESS)
        ))),
    }
}
