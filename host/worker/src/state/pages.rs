//! A copy of one linear memory.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wasmtime::{AsContext, AsContextMut, Memory, Result};

const PAGE: usize = 4096;
const WASM_PAGE: usize = 64 << 10;
/// [`Pages::runs`] leaves out blocks of this many pages that are all zeros. That keeps 4 GiB within wasm's limit on
/// segments.
const PAGES_IN_A_BLOCK: usize = 8;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Pages {
    pub(super) maximum: Option<u64>,
    pub(super) is_64: bool,
    /// One that is all zeros may be missing.
    pages: Vec<Option<Page>>,
}

struct Page(Box<[u8; PAGE]>);

impl Serialize for Page {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&*self.0)
    }
}

impl<'de> Deserialize<'de> for Page {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer)?.try_into().map(|bytes| Self(Box::new(bytes))).map_err(D::Error::custom)
    }
}

fn contents(page: &Option<Page>) -> &[u8; PAGE] {
    page.as_ref().map_or(&[0; PAGE], |page| &page.0)
}

impl Pages {
    /// Copies the pages that differ.
    pub(super) fn update(&mut self, store: impl AsContext, memory: Memory) {
        let (ty, (pages, _)) = (memory.ty(&store), memory.data(&store).as_chunks());
        (self.maximum, self.is_64) = (ty.maximum(), ty.is_64());
        self.pages.resize_with(pages.len(), || None);
        for (page, saved) in pages.iter().zip(&mut self.pages).filter(|(page, saved)| *page != contents(saved)) {
            *saved.get_or_insert_with(|| Page(Box::new([0; PAGE]))).0 = *page;
        }
    }

    /// `memory` must be no larger than the copy, since it cannot shrink.
    pub(super) fn restore(&self, mut store: impl AsContextMut, memory: Memory) -> Result<()> {
        let missing = self.size().saturating_sub(memory.size(&store));
        memory.grow(&mut store, missing)?;
        let (pages, _) = memory.data_mut(&mut store).as_chunks_mut();
        for (page, saved) in pages.iter_mut().zip(&self.pages).filter(|(page, saved)| *page != contents(saved)) {
            *page = *contents(saved);
        }
        Ok(())
    }

    /// In wasm's pages.
    pub(super) fn size(&self) -> u64 {
        (self.pages.len() * PAGE).div_ceil(WASM_PAGE) as u64
    }

    /// The stretches that are in use, each with its address.
    pub(super) fn runs(self) -> Vec<(usize, Vec<u8>)> {
        let mut runs: Vec<(usize, Vec<u8>)> = Vec::new();
        for (index, block) in self.pages.chunks(PAGES_IN_A_BLOCK).enumerate() {
            if block.iter().all(Option::is_none) {
                continue;
            }
            let address = index * PAGES_IN_A_BLOCK * PAGE;
            let (_, bytes) = match runs.last_mut() {
                Some(last) if last.0 + last.1.len() == address => last,
                _ => runs.push_mut((address, Vec::new())),
            };
            block.iter().for_each(|page| bytes.extend_from_slice(contents(page)));
        }
        runs
    }
}
