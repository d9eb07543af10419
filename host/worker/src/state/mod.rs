//! A copy of an instance's memories, globals and descriptors, from which a call that fails is undone.

use crate::guest::Guest;
use crate::guests::Variables;
use crate::image;
use crate::wasi::SavedDescriptors;
use std::sync::Arc;
use wasmtime::{Instance, Result, Store, Val};

const PAGE: usize = 4096;

/// Each page of a memory, unless it is all zeros.
type Pages = Vec<Option<Box<[u8; PAGE]>>>;

#[derive(Default)]
pub(crate) struct Checkpoint {
    memories: Vec<Pages>,
    globals: Vec<Val>,
    variables: Option<Arc<Variables>>,
    descriptors: SavedDescriptors,
}

fn contents(page: &Option<Box<[u8; PAGE]>>) -> &[u8; PAGE] {
    page.as_deref().unwrap_or(&[0; PAGE])
}

impl Checkpoint {
    /// Copies what has changed in `instance` since the last update.
    pub(crate) fn update(&mut self, store: &mut Store<Guest>, instance: Instance) {
        self.globals = image::globals(store, instance).iter().map(|global| global.get(&mut *store)).collect();
        self.variables.clone_from(&store.data().variables);
        let (descriptors, wasi) = store.data_mut().files();
        descriptors.save(wasi, &mut self.descriptors);
        let memories = image::memories(store, instance);
        self.memories.resize_with(memories.len(), Vec::new);
        for (memory, saved) in memories.iter().zip(&mut self.memories) {
            let (pages, _) = memory.data(&*store).as_chunks();
            saved.resize(pages.len(), None);
            for (page, saved) in pages.iter().zip(saved).filter(|(page, saved)| *page != contents(saved)) {
                **saved.get_or_insert_with(|| Box::new([0; PAGE])) = *page;
            }
        }
    }

    /// `instance` must be new, since a memory cannot shrink.
    pub(crate) fn restore(&self, store: &mut Store<Guest>, instance: Instance) -> Result<()> {
        store.data_mut().variables.clone_from(&self.variables);
        let (descriptors, wasi) = store.data_mut().files();
        descriptors.restore(wasi, &self.descriptors);
        for (global, value) in image::globals(store, instance).iter().zip(&self.globals) {
            global.set(&mut *store, *value)?;
        }
        for (memory, saved) in image::memories(store, instance).iter().zip(&self.memories) {
            let missing = (saved.len() * PAGE).saturating_sub(memory.data_size(&*store)) as u64;
            let page_size = memory.page_size(&*store);
            memory.grow(&mut *store, missing / page_size)?;
            let (pages, _) = memory.data_mut(&mut *store).as_chunks_mut();
            for (page, saved) in pages.iter_mut().zip(saved).filter(|(page, saved)| *page != contents(saved)) {
                *page = *contents(saved);
            }
        }
        Ok(())
    }
}
