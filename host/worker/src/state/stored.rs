//! The body of a saved state, as `docs/saving.md` specifies it, and the same for a twin.
//!
//! Whatever is read here may have been made up. It only reaches the memories, globals and folder of one instance, and
//! within that one's limits.

use super::pages::{Sharing, WASM_PAGE};
use super::values::Values;
use super::{Holder, State, memories};
use crate::host::Host;
use crate::wasi::{StoredFiles, Wasi};
use serde::{Deserialize, Serialize};
use std::io::{self, BufReader, Read, Write};
use wasmtime::error::Context;
use wasmtime::{Instance, Memory, Result, Store, ensure};
use wexec_sys::PageFile;
use wexec_wire::message::LayerId;

const BLOCK: usize = 4096;
/// It stands in place of a block's number after the last one of a memory.
const END: u32 = u32::MAX;
const MAX_CONTENTS: u32 = 32 << 20;
const COMPRESSION: i32 = 1;

#[derive(Serialize, Deserialize)]
struct Contents {
    /// The size of each, in wasm's pages.
    memories: Vec<u64>,
    values: Values,
    files: StoredFiles,
}

/// What a job that restores has beside its input.
pub(crate) struct Restoring {
    pub(crate) reseeds: bool,
    pub(crate) disk_limit: Option<u64>,
}

/// A stream that fails once the job has to end.
struct Watched<T>(T, &'static Host);

impl<T: Write> Write for Watched<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<T: Read> Read for Watched<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.1.check().map_err(io::Error::other)?;
        self.0.read(bytes)
    }
}

fn wasi(store: &mut Store<impl Holder>) -> Result<&mut Wasi> {
    store.data_mut().files().context("it has no files")
}

fn read_number(from: &mut impl Read) -> Result<u32> {
    let mut bytes = [0; size_of::<u32>()];
    from.read_exact(&mut bytes).context("it ends too early")?;
    Ok(u32::from_le_bytes(bytes))
}

fn flip(block: &mut [u8; BLOCK], by: &[u8; BLOCK]) {
    block.iter_mut().zip(by).for_each(|(byte, other)| *byte ^= other);
}

/// These take a copy that is current.
impl State {
    /// Each block is stored as its difference from the same one in `baseline`, or else from zeros.
    pub(crate) fn save(
        &mut self,
        store: &mut Store<impl Holder>,
        instance: Instance,
        baseline: &[&[u8]],
    ) -> Result<Vec<u8>> {
        let memories = memories(store, instance);
        let mut out = Watched(zstd::Encoder::new(Vec::new(), COMPRESSION)?, wasi(store)?.host);
        self.write_contents(store, &memories, &mut out)?;
        for (index, memory) in memories.iter().enumerate() {
            let (base, _) = baseline.get(index).copied().unwrap_or_default().as_chunks::<BLOCK>();
            for (number, block) in (0_u32..).zip(memory.data(&*store).as_chunks::<BLOCK>().0) {
                let base = base.get(number as usize).unwrap_or(&[0; BLOCK]);
                out.1.check()?;
                if block != base {
                    let mut difference = *block;
                    flip(&mut difference, base);
                    out.0.write_all(&number.to_le_bytes())?;
                    out.0.write_all(&difference)?;
                }
            }
            out.write_all(&END.to_le_bytes())?;
        }
        // Or all that has just been read would count as written.
        self.memories.unmap(store, &memories);
        Ok(out.0.finish()?)
    }

    pub(crate) fn share(
        &mut self,
        store: &mut Store<impl Holder>,
        instance: Instance,
        layer: (LayerId, PageFile),
    ) -> Result<Vec<u8>> {
        let (memories, host) = (memories(store, instance), wasi(store)?.host);
        let sharing = self.memories.share(store, &memories, layer, || Ok(host.check()?))?;
        let mut out = Watched(postcard::to_stdvec(&sharing)?, host);
        self.write_contents(store, &memories, &mut out)?;
        Ok(out.0)
    }

    fn write_contents(&self, store: &mut Store<impl Holder>, memories: &[Memory], out: &mut impl Write) -> Result<()> {
        let memories = memories.iter().map(|memory| memory.size(&*store)).collect();
        let wasi = wasi(store)?;
        // The clocks have gone on since the last job.
        let values = Values { clocks: wasi.clocks.readings(), ..self.values.clone() };
        let contents = Contents { memories, values, files: StoredFiles::describe(wasi)? };
        let json = serde_json::to_vec(&contents)?;
        ensure!(json.len() <= MAX_CONTENTS as usize, "its folder has too many entries");
        out.write_all(&(json.len() as u32).to_le_bytes())?;
        out.write_all(&json)?;
        contents.files.write_contents(wasi, out)
    }

    /// Puts a new instance into the state that [`State::share`] gave, and becomes its copy.
    pub(crate) fn load_shared(
        &mut self,
        store: &mut Store<impl Holder>,
        instance: Instance,
        (body, layers): (&[u8], Vec<(LayerId, PageFile)>),
        job: &Restoring,
    ) -> Result<()> {
        let (sharing, rest): (Sharing, _) = postcard::take_from_bytes(body)?;
        let mut rest = Watched(rest, wasi(store)?.host);
        let memories = read_contents(store, instance, &mut rest, job)?;
        self.memories.adopt(sharing, layers)?;
        self.memories.restore(store, &memories)
    }
}

/// Puts a new instance into the state that [`State::save`] gave. If that `has_baseline`, the instance starts from that image.
pub(crate) fn load(
    store: &mut Store<impl Holder>,
    instance: Instance,
    (body, has_baseline): (&[u8], bool),
    job: &Restoring,
) -> Result<()> {
    if !has_baseline {
        for memory in memories(store, instance) {
            let (blocks, _) = memory.data_mut(&mut *store).as_chunks_mut::<BLOCK>();
            blocks.iter_mut().filter(|block| **block != [0; BLOCK]).for_each(|block| block.fill(0));
        }
    }
    let unpacked = Watched(zstd::Decoder::with_buffer(body)?, wasi(store)?.host);
    let mut from = BufReader::with_capacity(WASM_PAGE, unpacked);
    for memory in read_contents(store, instance, &mut from, job)? {
        let (blocks, _) = memory.data_mut(&mut *store).as_chunks_mut::<BLOCK>();
        let (mut difference, mut lowest) = ([0; BLOCK], 0);
        while let number = read_number(&mut from)?
            && number != END
        {
            let block = blocks.get_mut(number as usize).filter(|_| number >= lowest);
            from.read_exact(&mut difference).context("it ends too early")?;
            let block = block.context("a block of its memory is out of place")?;
            if has_baseline {
                flip(&mut difference, block);
            }
            (*block, lowest) = (difference, number + 1);
        }
    }
    ensure!(from.read(&mut [0])? == 0, "it goes on after its end");
    Ok(())
}

/// Restores all but what is in the memories, and returns those.
fn read_contents(
    store: &mut Store<impl Holder>,
    instance: Instance,
    from: &mut impl Read,
    job: &Restoring,
) -> Result<Vec<Memory>> {
    let len = read_number(from)?;
    ensure!(len <= MAX_CONTENTS, "its list of contents is too long");
    let mut json = Vec::new();
    from.take(len.into()).read_to_end(&mut json)?;
    let Contents { memories: sizes, mut values, files } = serde_json::from_slice(&json)?;
    let memories = memories(store, instance);
    ensure!(memories.len() == sizes.len(), "it has other memories than its module");
    for (memory, size) in memories.iter().zip(sizes) {
        let missing = size.checked_sub(memory.size(&*store)).context("a memory is smaller than its module's")?;
        memory.grow(&mut *store, missing)?;
    }
    values.random = values.random.filter(|_| !job.reseeds);
    values.restore(store, instance)?;
    let wasi = wasi(store)?;
    wasi.resume_clocks(values.clocks);
    files.restore(wasi, from, job.disk_limit)?;
    Ok(memories)
}
