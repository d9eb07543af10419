//! What an artifact was compiled from. A saved state carries that.

use bytes::Bytes;
use std::fs::File;
use std::io;
use std::sync::OnceLock;

const COMPRESSION: i32 = 3;

pub(crate) struct Origin {
    /// Of the bytes that the compiler was given.
    pub(crate) hash: blake3::Hash,
    /// Of the module, unpacked.
    pub(crate) len: u64,
    module: Module,
    packed: OnceLock<Bytes>,
}

pub(crate) enum Module {
    /// An image is not kept.
    None,
    Bytes(Bytes),
    /// That of an engine. It is kept open, since another may be installed in its place.
    File(File),
    /// As a saved state had it.
    Packed(Bytes),
}

impl Default for Origin {
    fn default() -> Self {
        Self::new([0; blake3::OUT_LEN].into(), 0, Module::None)
    }
}

impl Origin {
    pub(crate) fn new(hash: blake3::Hash, len: u64, module: Module) -> Self {
        Self { hash, len, module, packed: OnceLock::new() }
    }

    /// How many bytes of the module it holds in memory from the start.
    pub(crate) fn size(&self) -> usize {
        if let Module::Bytes(bytes) | Module::Packed(bytes) = &self.module { bytes.len() } else { 0 }
    }

    /// Returns the module, compressed. The first call blocks for that.
    pub(crate) fn packed(&self) -> io::Result<Bytes> {
        if let Some(packed) = self.packed.get() {
            return Ok(packed.clone());
        }
        let packed = match &self.module {
            Module::None => return Err(io::Error::other("its engine is no longer installed")),
            Module::Packed(packed) => return Ok(packed.clone()),
            Module::Bytes(bytes) => zstd::bulk::compress(bytes, COMPRESSION)?,
            Module::File(file) => {
                let mut bytes = vec![0; self.len as usize];
                wexec_sys::file::read_exact_at(file, &mut bytes, 0)?;
                if blake3::hash(&bytes) != self.hash {
                    return Err(io::Error::other("the file of its engine has changed"));
                }
                zstd::bulk::compress(&bytes, COMPRESSION)?
            }
        };
        Ok(self.packed.get_or_init(|| packed.into_boxed_slice().into()).clone())
    }
}
