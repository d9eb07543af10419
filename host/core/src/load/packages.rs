//! The bytecode of a script's packages: made once by confined jobs, cached by content, and handed out on request.
//!
//! The host reads the source files and gives them to a job of the engine, which compiles them and runs none. A script
//! later asks for code by a hash of its source, so whatever is missing or out of date here only costs it time.

use super::Loaded;
use super::loader::{Abandoned, Loader};
use crate::services::{HostCall, HostFn};
use crate::spec::{self, JobError, Limits, LoadError};
use crate::supervisor::{Grant, GrantKey};
use crate::sync::lock;
use bytes::{Buf, Bytes};
use futures_util::future::try_join_all;
use std::collections::HashMap;
use std::io::Read;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use wexec_engine_abi::bytecode::KEY_LEN;
use wexec_wire::message::{Entry, MAX_PATH, Seat};

/// About how much source one job compiles. That takes it a few seconds.
const BATCH: usize = 2 << 20;
/// Files past these limits of a folder are compiled by each job that imports them.
const MAX_FILES: usize = 100_000;
const MAX_FILE: u64 = 8 << 20;
const MAX_SOURCE: usize = 256 << 20;
/// What the bytecode of a batch may take, for each byte of its source and on top of that.
const CODE_PER_BYTE: u64 = 8;
const BASE_CODE: u64 = 1 << 20;

/// The folders of a plugin's packages.
pub(super) type Key = Vec<GrantKey>;

#[derive(Default)]
pub(super) struct Bytecode(HashMap<[u8; KEY_LEN], Bytes>);

impl Bytecode {
    /// `result` is from a worker, and so may be anything. What is out of shape is left out.
    fn add(&mut self, mut result: Bytes) {
        while let Ok(len) = result.try_get_u32_le()
            && len as usize <= result.len()
        {
            let part = result.split_to(len as usize);
            self.0.extend(part.first_chunk().map(|&key| (key, part.slice(KEY_LEN..))));
        }
    }
}

/// Source files of one package that have no bytecode yet.
struct Batch {
    /// Its name in the cache.
    key: blake3::Hash,
    sources: Bytes,
}

/// Returns the host function through which scripts of `engine` get the bytecode of what is in `folders`.
pub(super) async fn look_up_function(engine: &Loaded, folders: Vec<Grant>) -> Result<HostFn, LoadError> {
    let key = folders.iter().map(Grant::key).collect();
    let bytecode = engine.pool.loader.packages.get(key, gather(engine, folders)).await?;
    Ok(HostFn::blocking(move |_: &HostCall, key: spec::Bytes| {
        Ok(spec::Bytes::from(bytecode.0.get(&key[..]).cloned().unwrap_or_default()))
    }))
}

async fn gather(engine: &Loaded, folders: Vec<Grant>) -> Result<Arc<Bytecode>, LoadError> {
    let (loader, tenant) = (&engine.pool.loader, &engine.spec.tenancy.tenant);
    let read = move |loader: &Loader, abandoned: &Abandoned| read_all(loader, &folders, abandoned);
    let (mut bytecode, batches) = loader.on_helper_thread(tenant, read).await?;
    let lanes = batches.len().min(engine.supervisor().workers);
    let batches = Mutex::new(batches);
    let results = try_join_all((0..lanes).map(|_| compile_batches(engine, &batches))).await?;
    results.into_iter().flatten().for_each(|result| bytecode.add(result));
    Ok(Arc::new(bytecode))
}

/// Returns what the cache has, and the rest.
fn read_all(loader: &Loader, folders: &[Grant], abandoned: &Abandoned) -> Result<(Bytecode, Vec<Batch>), LoadError> {
    let (mut bytecode, mut missing) = (Bytecode::default(), Vec::new());
    for sources in folders.iter().flat_map(read_batches) {
        abandoned.check()?;
        let mut hasher = blake3::Hasher::new_derive_key("wexec bytecode 1");
        let key = hasher.update(wexec_engines::HASH.as_bytes()).update(&sources).finalize();
        match loader.cache.as_ref().and_then(|cache| cache.fetch_bytecode(&key)) {
            Some(found) => bytecode.add(found.into()),
            None => missing.push(Batch { key, sources: sources.into() }),
        }
    }
    Ok((bytecode, missing))
}

/// No batch has files of two packages, so installing one more leaves the others in the cache.
fn read_batches(grant: &Grant) -> Vec<Vec<u8>> {
    let Ok(folder) = grant.open() else { return Vec::new() };
    let mut paths = Vec::new();
    let _ = folder.regular_files(MAX_PATH, |path| {
        // A package's own tests can be half of it, and nobody imports them.
        if path.ends_with(".py") && !path.contains("/tests/") {
            paths.push(path.to_owned());
        }
        if paths.len() < MAX_FILES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    paths.sort();

    let (mut batches, mut total) = (Vec::new(), 0);
    for package in paths.chunk_by(|one, other| one.split('/').next() == other.split('/').next()) {
        let mut batch = Vec::new();
        for file in package.iter().filter_map(|path| folder.open_regular_file(path)) {
            let mut source = Vec::new();
            if total < MAX_SOURCE
                && file.take(MAX_FILE).read_to_end(&mut source).is_ok_and(|len| len < MAX_FILE as usize)
            {
                total += source.len();
                batch.extend((source.len() as u32).to_le_bytes());
                batch.append(&mut source);
            }
            if batch.len() >= BATCH {
                batches.push(std::mem::take(&mut batch));
            }
        }
        batches.extend(Some(batch).filter(|batch| !batch.is_empty()));
    }
    batches
}

/// Takes batches until none is left. One that passes the limits of a compiler gets no bytecode.
async fn compile_batches(engine: &Loaded, batches: &Mutex<Vec<Batch>>) -> Result<Vec<Bytes>, LoadError> {
    // All tenants share the result, so it comes from a worker in which no script has run.
    let alone = engine.variant(|spec| (spec.seat, spec.setup.reuse) = (Some(Seat::ALONE), false));
    let own = engine.spec.limits.or(Limits::BUILT_IN);
    let limits = Limits::default().timeout(own.compile_timeout).memory(own.compile_memory);
    let (mut results, next) = (Vec::new(), || lock(batches).pop());
    while let Some(Batch { key, sources }) = next() {
        let limits = limits.max_output(BASE_CODE + CODE_PER_BYTE * sources.len() as u64);
        let code = match alone.run(Entry::MakeBytecode, sources, limits).await.result {
            Ok(payload) => Bytes::from(payload.bytes),
            Err(JobError::Pool(error)) => return Err(error.into()),
            Err(_) => continue,
        };
        let store = move |loader: &Loader, _: &Abandoned| {
            loader.store(&key, &(), &code);
            Ok::<_, LoadError>(code)
        };
        results.push(engine.pool.loader.on_helper_thread(&engine.spec.tenancy.tenant, store).await?);
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_out_of_shape_in_a_result_is_left_out() {
        let mut bytecode = Bytecode::default();
        bytecode.add(Bytes::from_static(b"\x02\0\0\0no\x0c\0\0\0the key.code\xff\0\0\0it is cut short"));
        assert_eq!(bytecode.0, HashMap::from([(*b"the key.", Bytes::from_static(b"code"))]));
    }
}
