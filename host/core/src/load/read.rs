//! Reads a module or a script, and recognises what people save under the name of one by mistake.

use super::state_format::{self, Saved};
use crate::spec::{Language, Limits, LoadError, escape_path, framed};
use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use wexec_sys::FileInfo;

#[derive(Clone)]
pub(crate) enum Source {
    File(PathBuf),
    Bytes(Bytes),
    /// An interpreter has none.
    Snippets(Language),
    /// A saved state, and one that has been read.
    Saved(Bytes),
    Read(Arc<Saved>),
}

pub(super) enum Code {
    /// Binary wasm, or wasm text in UTF-8.
    Wasm(Bytes),
    Script(Language, Option<Arc<str>>),
    Saved(Arc<Saved>),
}

impl Source {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::File(path) => escape_path(path),
            Self::Bytes(_) => "module".to_owned(),
            Self::Snippets(_) => "interpreter".to_owned(),
            Self::Saved(_) | Self::Read(_) => state_format::NAME.to_owned(),
        }
    }

    /// It is a script if there is a `language`.
    pub(super) fn read(&self, name: &str, language: Option<Language>, limits: &Limits) -> Result<Code, LoadError> {
        let (module, limit) = (name.to_owned(), framed(limits.max_module.value()));
        let bytes = match self {
            Self::File(path) => read_file(path, name, limit)?,
            Self::Bytes(bytes) if bytes.len() as u64 <= limit => bytes.clone(),
            Self::Bytes(_) => return Err(LoadError::TooLarge { module, limit }),
            &Self::Snippets(language) => return Ok(Code::Script(language, None)),
            Self::Saved(state) => return Ok(Code::Saved(Arc::new(state_format::read(state, name, limits)?))),
            Self::Read(saved) => return Ok(Code::Saved(saved.clone())),
        };
        let code = match language {
            Some(language) if !bytes.starts_with(b"\0asm") => {
                script_text(&bytes).map(|text| Code::Script(language, Some(text)))
            }
            _ => normalize(bytes).map(Code::Wasm),
        };
        code.map_err(|reason| LoadError::Invalid { module, reason: reason.to_owned() })
    }
}

/// Returns the bytes of a module's file as they are. `name` is what messages call it.
pub(crate) fn read_file(path: &Path, name: &str, limit: u64) -> Result<Bytes, LoadError> {
    let module = name.to_owned();
    match File::open(path).and_then(|file| read_at_most(file, limit)) {
        Ok(Some(bytes)) => Ok(bytes),
        Ok(None) => Err(LoadError::TooLarge { module, limit }),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(LoadError::NotFound { module }),
        Err(_) if path.is_dir() => Err(LoadError::Invalid {
            module,
            reason: "it is a folder; name a `.wasm` or `.wat` file, or a script".to_owned(),
        }),
        Err(error) => Err(LoadError::Invalid { module, reason: error.to_string() }),
    }
}

fn read_at_most(file: File, limit: u64) -> io::Result<Option<Bytes>> {
    let info = FileInfo::of(&file)?;
    if info.is_file && info.len > limit {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(info.len as usize + 1);
    file.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok((bytes.len() as u64 <= limit).then(|| bytes.into()))
}

fn script_text(bytes: &[u8]) -> Result<Arc<str>, &'static str> {
    match UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.replace("\r\n", "\n").replace('\r', "\n").into()),
        _ => Err("it is not UTF-8 text; unpack it if it is compressed, or save it as UTF-8"),
    }
}

/// Returns binary wasm as it is, and wasm text as plain UTF-8. The error says what else it is.
fn normalize(bytes: Bytes) -> Result<Bytes, &'static str> {
    let text: Bytes = match *bytes {
        [0, b'a', b's', b'm', ..] => return Ok(bytes),
        [0] | [0, b'a'] | [0, b'a', b's'] => return Err("it ends too early; copy or build it again"),
        _ if Encoding::for_bom(&bytes).is_some() => UTF_8.decode(&bytes).0.into_owned().into(),
        _ => bytes,
    };
    match text.trim_ascii_start() {
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            Err("it is compressed; unpack it first")
        }
        [b'(' | b';', ..] if str::from_utf8(&text).is_err() => {
            Err("it is wasm text that is not UTF-8; save it as UTF-8")
        }
        [b'(' | b';', ..] => Ok(text),
        [] => Err("it is empty; build or download it again"),
        [b'<', ..] => Err("it is an HTML or XML page, not wasm; download the raw file"),
        [0x7f, b'E', b'L', b'F', ..] => Err("it is a native program, not wasm; build it for `wasm32-wasip1`"),
        start if start.starts_with(state_format::MAGIC) => {
            Err("it is a saved state, not a module; give it to `restore`")
        }
        start if start.starts_with(b"version https://git-lfs") => {
            Err("it is a Git LFS pointer, not wasm; run `git lfs pull`")
        }
        _ => Err(
            "it is not wasm, binary or text; name a module built for `wasm32-wasip1`, or a `.py`, `.js` or `.ts` file",
        ),
    }
}
