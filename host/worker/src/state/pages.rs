//! The copy of an instance's memories, kept at a cost that follows what the guest writes.
//!
//! Most of it is in files in memory, which are mapped privately in place of the guest's own pages. So those are held once,
//! and the kernel knows which have been written since. While they are few, they are copied to the heap after each job.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;
use wasmtime::error::Context;
use wasmtime::{Memory, Result, Store, ensure};
use wexec_sys::clock::monotonic;
use wexec_sys::memory::discard;
use wexec_sys::process::exit_now;
use wexec_sys::{PageFile, PageTable};
use wexec_wire::message::{LayerId, MAX_LAYERS};

const PAGE: usize = 4096;
/// Files hold whole pages of wasm's size, which bounds the number of mappings.
pub(super) const WASM_PAGE: usize = 64 << 10;
/// Once more than this has been written, it is moved to a file.
const MAX_COPIED: usize = 2 << 20;
/// How many of wasm's pages are moved at a time, and so are held twice.
const MOVED_AT_ONCE: usize = 64;
/// Pages that have only been read make scanning slow. They are unmapped after this many slow scans in a row.
const SLOW_SCANS_BEFORE_UNMAP: u32 = 4;
const SLOW_SCAN: Duration = Duration::from_micros(100);

/// Where one of wasm's pages is kept.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Place {
    /// Nowhere: a new instance has the same.
    Fresh,
    /// In the file that only this instance has.
    Own,
    Layer(LayerId),
}

#[derive(Default)]
struct Pages {
    places: Vec<Place>,
    /// By address, the small pages that may differ from what their places have.
    copies: BTreeMap<usize, Box<[u8; PAGE]>>,
}

struct Layer {
    id: LayerId,
    file: PageFile,
    /// How many of wasm's pages it was filled with.
    len: usize,
}

/// All that a twin needs beside the layers themselves.
#[derive(Serialize, Deserialize)]
pub(super) struct Sharing {
    /// It comes first, for the host to read.
    layers: Vec<LayerId>,
    lens: Vec<usize>,
    places: Vec<Vec<Place>>,
}

/// Its methods take all memories of the one instance, whose allocator must be on demand.
#[derive(Default)]
pub(super) struct Memories {
    /// Without one, every page counts as written.
    table: Option<&'static PageTable>,
    each: Vec<Pages>,
    own: Option<PageFile>,
    layers: Vec<Layer>,
    slow_scans: u32,
}

/// Each memory has its own stretch of a file.
fn offset(memory: usize, page: usize) -> u64 {
    ((memory as u64) << 40) + (page * WASM_PAGE) as u64
}

fn bytes(pages: &Range<usize>) -> Range<usize> {
    pages.start * WASM_PAGE..pages.end * WASM_PAGE
}

/// The stretches of equal items, each at most `most` long.
fn runs<T: Copy + PartialEq>(items: &[T], most: usize) -> impl Iterator<Item = (T, Range<usize>)> {
    let mut end = 0;
    items.chunk_by(T::eq).flat_map(move |run| run.chunks(most)).map(move |run| {
        end += run.len();
        (run[0], end - run.len()..end)
    })
}

/// Marks those of wasm's pages that overlap any of `written`.
fn marked(len: usize, written: impl IntoIterator<Item = Range<usize>>) -> Vec<bool> {
    let mut marks = vec![false; len];
    written.into_iter().for_each(|range| marks[range.start / WASM_PAGE..range.end.div_ceil(WASM_PAGE)].fill(true));
    marks
}

/// A worker that cannot map has lost its instance.
fn map(file: &PageFile, index: usize, data: &mut [u8], pages: &Range<usize>) {
    // SAFETY: these are whole pages of a memory that wasmtime has mapped on demand, and that it only unmaps. A layer is
    // sealed, and the instance's own file is only ever written from the pages that map it. An error ends the process.
    if unsafe { file.map_over(&mut data[bytes(pages)], offset(index, pages.start)) }.is_err() {
        exit_now(1);
    }
}

impl Pages {
    fn copied(&self) -> impl Iterator<Item = Range<usize>> {
        self.copies.keys().map(|&address| address..address + PAGE)
    }
}

impl Memories {
    pub(super) fn new(table: Option<&'static PageTable>) -> Self {
        Self { table, ..Self::default() }
    }

    /// Takes in what has been written. `job` is how long the job took that has just ended.
    pub(super) fn update<T>(&mut self, store: &mut Store<T>, memories: &[Memory], job: Duration) {
        self.each.resize_with(memories.len(), Pages::default);
        let mut scanning = Duration::ZERO;
        for (index, memory) in memories.iter().enumerate() {
            let (data, start) = (memory.data_mut(&mut *store), monotonic());
            let found = self.table.and_then(|table| table.written(data).ok());
            scanning += monotonic() - start;
            self.each[index].places.resize(data.len() / WASM_PAGE, Place::Fresh);
            let is_much = found.as_ref().is_some_and(|found| found.iter().map(Range::len).sum::<usize>() > MAX_COPIED);
            let written = found.unwrap_or_else(|| std::iter::once(0..data.len()).collect());
            if is_much && self.move_to_own(index, data, &marked(data.len() / WASM_PAGE, written.clone())).is_ok() {
                continue;
            }
            let (pages, _) = data.as_chunks::<PAGE>();
            for address in written.into_iter().flat_map(|range| range.step_by(PAGE)) {
                let copy = self.each[index].copies.entry(address).or_insert_with(|| Box::new([0; PAGE]));
                // Without a table most are as they were, and comparing them is cheaper.
                if self.table.is_some() || **copy != pages[address / PAGE] {
                    **copy = pages[address / PAGE];
                }
            }
        }
        self.slow_scans = if scanning > SLOW_SCAN.max(job) { self.slow_scans + 1 } else { 0 };
        if self.slow_scans == SLOW_SCANS_BEFORE_UNMAP {
            self.slow_scans = 0;
            self.unmap(store, memories);
        }
    }

    /// `marks` must cover all copies. If this fails, the memory is unchanged.
    fn move_to_own(&mut self, index: usize, data: &mut [u8], marks: &[bool]) -> std::io::Result<()> {
        let own = match &mut self.own {
            Some(own) => own,
            none => none.insert(PageFile::new()?),
        };
        for (_, pages) in runs(marks, MOVED_AT_ONCE).filter(|(is_marked, _)| *is_marked) {
            own.write_at(offset(index, pages.start), &data[bytes(&pages)])?;
            map(own, index, data, &pages);
            self.each[index].places[pages].fill(Place::Own);
        }
        self.each[index].copies.clear();
        Ok(())
    }

    /// Has the kernel forget which pages have been touched. The copy must be up to date.
    pub(super) fn unmap<T>(&mut self, store: &mut Store<T>, memories: &[Memory]) {
        for (index, memory) in memories.iter().enumerate() {
            let (data, pages) = (memory.data_mut(&mut *store), &self.each[index]);
            if self.move_to_own(index, data, &marked(pages.places.len(), pages.copied())).is_ok() {
                self.map_all(index, data);
                let fresh = runs(&self.each[index].places, usize::MAX).filter(|(place, _)| *place == Place::Fresh);
                fresh.for_each(|(_, pages)| discard(&mut data[bytes(&pages)]));
            }
        }
    }

    fn map_all(&self, index: usize, data: &mut [u8]) {
        for (place, pages) in runs(&self.each[index].places, usize::MAX) {
            let file = match place {
                Place::Fresh => None,
                Place::Own => self.own.as_ref(),
                Place::Layer(id) => self.layers.iter().find(|layer| layer.id == id).map(|layer| &layer.file),
            };
            file.inspect(|file| map(file, index, data, &pages));
        }
    }

    /// `memories` must be those of a new instance, since a memory cannot shrink.
    pub(super) fn restore<T>(&self, store: &mut Store<T>, memories: &[Memory]) -> Result<()> {
        ensure!(memories.len() == self.each.len(), "it has other memories than its module");
        for (index, (memory, pages)) in memories.iter().zip(&self.each).enumerate() {
            let missing = (pages.places.len() as u64).saturating_sub(memory.size(&*store));
            memory.grow(&mut *store, missing)?;
            let data = memory.data_mut(&mut *store);
            self.map_all(index, data);
            pages.copies.iter().for_each(|(&address, copy)| data[address..][..PAGE].copy_from_slice(&**copy));
        }
        Ok(())
    }

    /// Moves all that only this instance has into a new layer. The copy must be up to date, and stays so if this fails.
    pub(super) fn share<T>(
        &mut self,
        store: &mut Store<T>,
        memories: &[Memory],
        (id, file): (LayerId, PageFile),
        check: impl Fn() -> Result<()>,
    ) -> Result<Sharing> {
        let worth_keeping = self.layers_worth_keeping();
        let (mut all_places, mut len) = (Vec::new(), 0);
        for (index, (memory, pages)) in memories.iter().zip(&self.each).enumerate() {
            let moved = |(&place, is_copied): (&Place, bool)| match place {
                Place::Fresh if !is_copied => place,
                Place::Layer(layer) if !is_copied && worth_keeping.contains(&layer) => place,
                _ => Place::Layer(id),
            };
            let places: Vec<_> =
                pages.places.iter().zip(marked(pages.places.len(), pages.copied())).map(moved).collect();
            for (_, run) in runs(&places, MOVED_AT_ONCE).filter(|(place, _)| *place == Place::Layer(id)) {
                check()?;
                file.write_at(offset(index, run.start), &memory.data(&*store)[bytes(&run)])?;
                len += run.len();
            }
            all_places.push(places);
        }
        if len > 0 {
            file.seal()?;
            self.layers.push(Layer { id, file, len });
            self.each = all_places.iter().cloned().map(|places| Pages { places, ..Pages::default() }).collect();
            for (index, memory) in memories.iter().enumerate() {
                self.map_all(index, memory.data_mut(&mut *store));
            }
            self.own = None;
        }
        self.layers.retain(|layer| all_places.iter().any(|places| places.contains(&Place::Layer(layer.id))));
        let (layers, lens) = self.layers.iter().map(|layer| (layer.id, layer.len)).unzip();
        Ok(Sharing { layers, lens, places: all_places })
    }

    /// Those of which much is still in use, and so few that there is room for one more.
    fn layers_worth_keeping(&self) -> Vec<LayerId> {
        let in_use =
            |id| self.each.iter().flat_map(|pages| &pages.places).filter(|&&it| it == Place::Layer(id)).count();
        let mut layers: Vec<_> = self.layers.iter().map(|layer| (in_use(layer.id), layer)).collect();
        layers.retain(|&(used, layer)| used >= layer.len / 4);
        layers.sort_by_key(|&(used, _)| std::cmp::Reverse(used));
        layers.into_iter().take(MAX_LAYERS - 1).map(|(_, layer)| layer.id).collect()
    }

    /// Becomes the copy of a twin. `files` are the layers that the host has sent.
    pub(super) fn adopt(&mut self, sharing: Sharing, mut files: Vec<(LayerId, PageFile)>) -> Result<()> {
        for (id, len) in sharing.layers.into_iter().zip(sharing.lens) {
            let sent = files.iter().position(|(sent, file)| *sent == id && file.is_sealed());
            let (id, file) = files.swap_remove(sent.context("a file with its pages has not arrived")?);
            self.layers.push(Layer { id, file, len });
        }
        self.each = sharing.places.into_iter().map(|places| Pages { places, ..Pages::default() }).collect();
        Ok(())
    }
}
