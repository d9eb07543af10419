//! The outside of a saved state, as `docs/saving.md` specifies it. Every later release has to read what this writes.
//!
//! The host reads only the manifest. A compiler unpacks the module, and a worker the body.

use crate::services::Signature;
use crate::spec::{Language, Limits, LoadError, framed, max_saved_body};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wexec_wire::info::FunctionInfo;
use wexec_wire::text::{clip, escape_line, size};

/// What messages call a state until it has been read.
pub(super) const NAME: &str = "saved state";
pub(super) const MAGIC: &[u8; 12] = b"wexec-state\n";
const VERSION: u32 = 1;
/// The magic, the version, and the lengths of the three parts.
const HEADER: usize = MAGIC.len() + size_of::<u32>() + 3 * size_of::<u64>();
const MAX_MANIFEST: u64 = 64 << 20;

/// All that the host needs in order to load a state.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// What messages call the plugin.
    pub(super) name: String,
    /// The length of its module or engine, unpacked.
    pub(super) module_len: u64,
    pub(super) seed: Option<u64>,
    /// In nanoseconds since 1970.
    pub(super) clock: Option<u64>,
    pub(crate) rolls_back: bool,
    pub(super) host_functions: Vec<String>,
    pub(super) script: Option<SavedScript>,
    pub(crate) session: Option<SavedSession>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedScript {
    pub(super) language: String,
    pub(super) engine: Option<String>,
    pub(super) engine_abi: u32,
    /// The hash of the engine's code, if that was an installed one.
    pub(super) code_hash: Option<String>,
    /// In a thin state, the hash of the engine's image.
    pub(super) image_hash: Option<String>,
    /// These four are as in [`wexec_wire::message::Script`].
    pub(super) path: String,
    pub(super) location: Option<String>,
    pub(super) source: Option<String>,
    pub(super) prepared: Option<String>,
    pub(super) functions: Vec<FunctionInfo>,
    pub(super) has_rich_values: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedSession {
    /// The guest's path of the working folder.
    pub(super) folder: String,
    pub(crate) signatures: Vec<Signature>,
}

/// A state whose checksum is right.
pub(crate) struct Saved {
    pub(crate) manifest: Manifest,
    /// It is empty in a thin state.
    pub(super) module: Bytes,
    pub(super) body: Bytes,
}

impl Saved {
    pub(super) fn is_thin(&self) -> bool {
        self.manifest.script.as_ref().is_some_and(|script| script.image_hash.is_some())
    }
}

impl SavedScript {
    pub(super) fn language(&self) -> Option<Language> {
        Language::of_id(&self.language)
    }
}

pub(super) fn write(manifest: &Manifest, module: &[u8], body: &[u8]) -> Result<Vec<u8>, String> {
    let manifest = serde_json::to_vec(manifest).map_err(|error| error.to_string())?;
    if manifest.len() as u64 > MAX_MANIFEST {
        return Err(format!("its script is larger than {}", size(MAX_MANIFEST)));
    }
    let parts = [&manifest[..], module, body];
    let mut state = Vec::with_capacity(HEADER + manifest.len() + module.len() + body.len() + blake3::OUT_LEN);
    state.extend(MAGIC.iter().chain(&VERSION.to_le_bytes()));
    state.extend(parts.iter().flat_map(|part| (part.len() as u64).to_le_bytes()));
    parts.iter().for_each(|part| state.extend_from_slice(part));
    let checksum = blake3::hash(&state);
    state.extend(checksum.as_bytes());
    Ok(state)
}

/// `name` is what messages call it. Nothing in `limits` is unset.
pub(super) fn read(state: &Bytes, name: &str, limits: &Limits) -> Result<Saved, LoadError> {
    let refuse = |reason: String| LoadError::Invalid { module: name.to_owned(), reason };
    let [manifest, module, body] = split(state, limits).map_err(refuse)?;
    let manifest: Manifest = serde_json::from_slice(&manifest).map_err(|error| {
        refuse(format!("its manifest is damaged: {}", escape_line(&clip(error.to_string().as_bytes()))))
    })?;
    let limit = framed(limits.max_module.value());
    if !module.is_empty() && manifest.module_len > limit {
        return Err(LoadError::TooLarge { module: name.to_owned(), limit });
    }
    Ok(Saved { manifest, module, body })
}

fn split(state: &Bytes, limits: &Limits) -> Result<[Bytes; 3], String> {
    let cut_short = |whole: &str| format!("it is cut short, and has only {} of {whole} bytes", state.len());
    if state.is_empty() {
        return Err("it is empty".to_owned());
    }
    if !state.starts_with(&MAGIC[..MAGIC.len().min(state.len())]) {
        return Err("it is not a state that wexec has saved; give the bytes exactly as `save` returned them".to_owned());
    }
    let (_, numbers) = state.first_chunk::<HEADER>().ok_or_else(|| cut_short("its"))?.split_at(MAGIC.len());
    let (version, lens) = numbers.split_at(size_of::<u32>());
    let version = u32::from_le_bytes(version.try_into().unwrap_or_default());
    if version != VERSION {
        return Err(format!("its format has version {version}, and this release reads up to {VERSION}; upgrade wexec"));
    }
    let lens = [0, 1, 2].map(|index| u64::from_le_bytes(lens.as_chunks().0[index]));
    let whole = lens.iter().fold((HEADER + blake3::OUT_LEN) as u64, |sum, &len| sum.saturating_add(len));
    if (state.len() as u64) < whole {
        return Err(cut_short(&whole.to_string()));
    }
    if state.len() as u64 > whole {
        return Err(format!("it is damaged: it has {} bytes, and should have {whole}", state.len()));
    }
    let most_body = max_saved_body(limits.memory.value(), limits.max_disk.value());
    if lens[0] > MAX_MANIFEST || lens[1] > framed(limits.max_module.value()).saturating_mul(2) || lens[2] > most_body {
        return Err(format!(
            "it has {}, which is more than the memory, max-disk and max-module limits allow",
            size(whole)
        ));
    }
    let (mut rest, checksum) = (state.slice(..state.len() - blake3::OUT_LEN), &state[state.len() - blake3::OUT_LEN..]);
    if blake3::hash(&rest) != *checksum {
        return Err("it is damaged: its checksum is wrong".to_owned());
    }
    rest = rest.split_off(HEADER);
    Ok(lens.map(|len| rest.split_to(len as usize)))
}
