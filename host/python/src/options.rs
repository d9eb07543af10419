//! Limits, and all else that one job can be given.

use crate::Callback;
use crate::events::ask;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use std::io::{self, Read, Seek, SeekFrom, Write};
use wexec_core::{Bytes, Command, JobBuilder, Payload};
use wexec_front::bindings;
use wexec_front::spec::limit_table::{self, LIMITS, Unit};

#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Limits(pub(crate) wexec_core::Limits);

#[pymethods]
impl Limits {
    /// Takes each by its name, and as the command line would.
    #[new]
    fn new(texts: Vec<(String, String)>) -> PyResult<Self> {
        let mut limits = wexec_core::Limits::default();
        for (name, text) in texts {
            let limit = limit_table::named(&name).map_err(PyTypeError::new_err)?;
            let invalid = |why| PyValueError::new_err(format!("invalid value {text:?} for `{name}`: {why}"));
            (limit.set)(&mut limits, limit_table::parse(limit.unit, &text).map_err(invalid)?);
        }
        Ok(Self(limits))
    }

    /// The name of each, its value unless it is lifted, and whether that is in nanoseconds.
    fn values(&self) -> Vec<(&'static str, Option<u64>, bool)> {
        LIMITS.iter().map(|limit| (limit.name, (limit.get)(&self.0).value(), limit.unit == Unit::Time)).collect()
    }
}

#[pyclass(frozen, module = "wexec._native")]
#[derive(Default)]
pub(crate) struct Options {
    limits: wexec_core::Limits,
    retries: u32,
    files: Vec<(String, Bytes)>,
    collect: Vec<String>,
    profile: bool,
    args: Vec<String>,
    env: Vec<(String, String)>,
    /// These three answer requests.
    stdin: Option<Callback>,
    stdout: Option<Callback>,
    stderr: Option<Callback>,
    /// The position and the length of stdin, if that is a regular file.
    stdin_extent: Option<(u64, u64)>,
    /// What the job's host functions know of its caller.
    context: Option<Callback>,
}

#[pymethods]
impl Options {
    #[new]
    #[pyo3(signature = (*, limits, retries, files, collect, profile, args, env, streams, stdin_extent, context))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        limits: &Limits,
        retries: u32,
        files: Vec<(String, PyBackedBytes)>,
        collect: Vec<String>,
        profile: bool,
        args: Vec<String>,
        env: Vec<(String, String)>,
        streams: [Option<Py<PyAny>>; 3],
        stdin_extent: Option<(u64, u64)>,
        context: Option<Py<PyAny>>,
    ) -> Self {
        let files = files.into_iter().map(|(path, contents)| (path, contents[..].into())).collect();
        let [stdin, stdout, stderr] = streams.map(|stream| stream.map(Callback::new));
        let context = context.map(Callback::new);
        Self {
            limits: limits.0,
            retries,
            files,
            collect,
            profile,
            args,
            env,
            stdin,
            stdout,
            stderr,
            stdin_extent,
            context,
        }
    }
}

impl Options {
    pub(crate) fn apply_to_command(&self, command: Command) -> JobBuilder<Payload> {
        let mut command = self.env.iter().fold(command.args(&self.args), |command, (key, it)| command.env(key, it));
        command = match (self.stdin.clone(), self.stdin_extent) {
            (None, _) => command,
            (Some(callback), None) => command.stream_stdin(Stream { callback, unread: io::Cursor::default() }),
            (Some(callback), Some((position, len))) => {
                bindings::stdin_file(command, RegularFile { callback, position }, position, len)
            }
        };
        self.apply(command.untyped())
    }

    pub(crate) fn apply(&self, job: JobBuilder<Payload>) -> JobBuilder<Payload> {
        let stream = |callback: &Callback| Stream { callback: callback.clone(), unread: io::Cursor::default() };
        let mut job = job.limits(self.limits).retries(self.retries);
        job = self.files.iter().fold(job, |job, (path, contents)| job.file(path, contents.clone()));
        job = self.collect.iter().fold(job, JobBuilder::collect);
        if self.profile {
            job = job.profile();
        }
        job = self.stdout.iter().map(stream).fold(job, JobBuilder::stream_stdout);
        job = self.stderr.iter().map(stream).fold(job, JobBuilder::stream_stderr);
        self.context.iter().cloned().fold(job, JobBuilder::data)
    }
}

/// A Python file.
struct Stream {
    callback: Callback,
    unread: io::Cursor<Vec<u8>>,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.position() == self.unread.get_ref().len() as u64 {
            self.unread = io::Cursor::new(ask(&self.callback, Vec::new()).map_err(io::Error::other)?);
        }
        self.unread.read(buffer)
    }
}

/// A Python file that can seek. Each request names a position and a length.
struct RegularFile {
    callback: Callback,
    position: u64,
}

impl Read for RegularFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let request = format!("{} {}", self.position, buffer.len());
        let bytes = ask(&self.callback, request.into()).map_err(io::Error::other)?;
        (&bytes[..]).read(buffer).inspect(|&count| self.position += count as u64)
    }
}

impl Seek for RegularFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match to {
            SeekFrom::Start(position) => self.position = position,
            SeekFrom::Current(0) => {}
            _ => return Err(io::ErrorKind::Unsupported.into()),
        }
        Ok(self.position)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        ask(&self.callback, bytes.to_vec()).map(|_| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
