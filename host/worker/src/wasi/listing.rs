//! Listing a folder.
//!
//! wasmtime's `fd_readdir` reads the whole folder for each bufferful, and fails if any name is not UTF-8. This one goes
//! on where the last call ended, and leaves such names out: no WASI call could open them.
//!
//! If the plugin has a seed, both versions of WASI list in the order of the names. So does this one where the system cannot
//! go on from a position, and it then reads the folder once.

use super::calls::Call;
use super::context::HasWasi;
use super::files::no_memory;
use super::memory::range;
use std::collections::HashMap;
use std::ops::ControlFlow;
use wasmtime::component::{self, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::{Errno, Error, Filetype};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DirectoryEntry, DirectoryEntryStream, ErrorCode, HostDescriptor, HostDirectoryEntryStream, PathFlags,
};
use wexec_sys::folder::{self, Kind};

/// The interface as wasmtime defines it. Components that import an earlier version get this one too.
const FILESYSTEM_TYPES: &str = "wasi:filesystem/types@0.2.12";
/// `.` and `..` come first.
const DOTS: [&str; 2] = [".", ".."];
/// The size of a `dirent`, which its name follows.
const HEADER: usize = 24;

#[derive(Default)]
pub(super) struct Listings {
    /// How far each open folder has been listed, by wasmtime's number for it.
    folders: HashMap<u32, Listing>,
    /// What is left of each sorted stream of WASI 0.2, last first, by the index of its resource.
    streams: HashMap<u32, Vec<DirectoryEntry>>,
}

#[derive(Default)]
struct Listing {
    /// The folder's inode, as WASI numbers them, and the index of its resource.
    inode: u64,
    resource: u32,
    /// The kernel's position before each entry that has been reached. A cookie counts in these, after the dots.
    positions: Vec<u64>,
    /// All entries, if they are listed in order.
    sorted: Option<Vec<(String, Kind)>>,
}

pub(super) async fn fd_readdir(
    call: &mut Call<'_>,
    fd: i32,
    into: u32,
    len: u32,
    cookie: u64,
    used: i32,
) -> Result<i32> {
    let (fd, buffer) = (call.translate(fd) as u32, range(call.memory, into, len as usize)?);
    let mut listings = std::mem::take(&mut call.wasi.listings);
    let is_sorted = call.wasi.random.is_some() || !folder::CAN_RESUME_LISTING;
    let listed = listings.read(call.wasi.context(), (fd, is_sorted), cookie, buffer.len()).await;
    call.wasi.listings = listings;
    match listed {
        Ok(entries) => {
            call.memory[buffer][..entries.len()].copy_from_slice(&entries);
            call.answer(used, &(entries.len() as u32).to_le_bytes())
        }
        Err(error) => Ok(error.downcast()? as i32),
    }
}

impl Listings {
    /// Returns the `dirent`s from `cookie` on, cut at `room` bytes.
    async fn read(
        &mut self,
        wasi: &mut WasiP1Ctx,
        (fd, is_sorted): (u32, bool),
        cookie: u64,
        room: usize,
    ) -> Result<Vec<u8>, Error> {
        let stat = wasi.fd_filestat_get(&mut no_memory(), fd.into()).await?;
        if stat.filetype != Filetype::Directory {
            return Err(Errno::Badf.into());
        }
        let listing = self.folders.entry(fd).or_default();
        if cookie == 0 || listing.inode != stat.ino {
            (listing.inode, listing.positions, listing.sorted) = (stat.ino, vec![0], None);
        }
        listing.find_resource(wasi).await?;
        if is_sorted && listing.sorted.is_none() {
            let mut all = listing.entries(wasi, 0, usize::MAX)?;
            all.sort_by(|a, b| a.0.cmp(&b.0));
            listing.sorted = Some(all);
        }

        let mut out = Vec::new();
        for (next, name) in (1..).zip(DOTS).skip(cookie as usize) {
            push_entry(&mut out, next, stat.ino, Filetype::Directory, name);
        }
        let mut index = (cookie as usize).saturating_sub(DOTS.len());
        while out.len() < room {
            let entries = listing.entries(wasi, index, room - out.len())?;
            if entries.is_empty() {
                break;
            }
            for (name, kind) in entries {
                index += 1;
                let (folder, flags) = (|| Resource::new_borrow(listing.resource), PathFlags::empty());
                let inode = match wasi.filesystem().metadata_hash_at(folder(), flags, name.clone()).await {
                    Ok(hash) => hash.lower,
                    Err(error) if error.downcast_ref() == Some(&ErrorCode::NoEntry) => continue,
                    Err(error) => return Err(error.into()),
                };
                let kind = match kind {
                    Kind::File => Filetype::RegularFile,
                    Kind::Folder => Filetype::Directory,
                    Kind::Symlink => Filetype::SymbolicLink,
                    Kind::Unknown => {
                        let stat = wasi.filesystem().stat_at(folder(), flags, name.clone()).await?;
                        stat.type_.try_into().unwrap_or(Filetype::Unknown)
                    }
                };
                push_entry(&mut out, (DOTS.len() + index) as u64, inode, kind, &name);
            }
        }
        out.truncate(room);
        Ok(out)
    }
}

impl Listing {
    /// wasmtime keeps to itself which resource a descriptor stands for, so this looks for one with the same inode.
    async fn find_resource(&mut self, wasi: &mut WasiP1Ctx) -> Result<(), Error> {
        let capacity = wasi.filesystem().table.max_capacity() as u32;
        for index in [self.resource].into_iter().chain(0..capacity) {
            let resource = Resource::new_borrow(index);
            if matches!(wasi.filesystem().table.get(&resource), Ok(Descriptor::Dir(_)))
                && wasi.filesystem().metadata_hash(resource).await?.lower == self.inode
            {
                self.resource = index;
                return Ok(());
            }
        }
        Err(Errno::Badf.into())
    }

    /// Returns the entries from the one numbered `first` on, until they fill `room` bytes.
    fn entries(&mut self, wasi: &mut WasiP1Ctx, first: usize, room: usize) -> Result<Vec<(String, Kind)>, Error> {
        if let Some(sorted) = &self.sorted {
            return Ok(sorted.iter().skip(first).take(room.div_ceil(HEADER)).cloned().collect());
        }
        let Ok(Descriptor::Dir(folder)) = wasi.filesystem().table.get(&Resource::new_borrow(self.resource)) else {
            return Err(Errno::Badf.into());
        };
        let (mut index, mut entries, mut bytes) = (first.min(self.positions.len() - 1), Vec::new(), 0);
        let listed = folder::list(&folder.dir, self.positions[index], |entry| {
            if let Ok(name) = str::from_utf8(entry.name) {
                if index >= first {
                    bytes += HEADER + name.len();
                    entries.push((name.to_owned(), entry.kind));
                }
                index += 1;
                match self.positions.get_mut(index) {
                    Some(position) => *position = entry.next_position,
                    None => self.positions.push(entry.next_position),
                }
            }
            if bytes < room { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        listed.map_err(ErrorCode::from)?;
        Ok(entries)
    }
}

fn push_entry(out: &mut Vec<u8>, next_cookie: u64, inode: u64, kind: Filetype, name: &str) {
    out.extend(next_cookie.to_le_bytes());
    out.extend(inode.to_le_bytes());
    out.extend((name.len() as u32).to_le_bytes());
    out.extend([kind as u8, 0, 0, 0]);
    out.extend(name.as_bytes());
}

/// WASI 0.2 reads a folder once, but its libraries give up at a name that is not UTF-8. This leaves those out.
pub(super) fn add_to_component_linker<T: HasWasi>(linker: &mut component::Linker<T>) -> Result<()> {
    let mut interface = linker.allow_shadowing(true).instance(FILESYSTEM_TYPES)?;
    interface.func_wrap_async(
        "[method]descriptor.read-directory",
        |mut store: StoreContextMut<'_, T>, (folder,)| {
            Box::new(async move { Ok((read_directory(store.data_mut(), folder).await?,)) })
        },
    )?;
    interface.func_wrap_async(
        "[method]directory-entry-stream.read-directory-entry",
        |mut store: StoreContextMut<'_, T>, (stream,): (Resource<DirectoryEntryStream>,)| {
            Box::new(async move {
                let sorted = store.data_mut().wasi().listings.streams.get_mut(&stream.rep()).map(Vec::pop);
                Ok((if let Some(entry) = sorted { Ok(entry) } else { next_entry(store.data_mut(), &stream).await? },))
            })
        },
    )
}

async fn read_directory(
    data: &mut impl HasWasi,
    folder: Resource<Descriptor>,
) -> Result<Result<Resource<DirectoryEntryStream>, ErrorCode>> {
    let stream = match data.filesystem().read_directory(folder).await {
        Ok(stream) => stream,
        Err(error) => return Ok(Err(error.downcast()?)),
    };
    if data.wasi().random.is_some() {
        let mut entries = Vec::new();
        while let Some(entry) = next_entry(data, &stream).await?.transpose() {
            // One that has gone meanwhile is left out.
            entries.extend(entry);
        }
        entries.sort_by(|a, b| b.name.cmp(&a.name));
        data.wasi().listings.streams.insert(stream.rep(), entries);
    }
    Ok(Ok(stream))
}

async fn next_entry(
    data: &mut impl HasWasi,
    stream: &Resource<DirectoryEntryStream>,
) -> Result<Result<Option<DirectoryEntry>, ErrorCode>> {
    loop {
        match data.filesystem().read_directory_entry(Resource::new_borrow(stream.rep())).await {
            Ok(entry) => return Ok(Ok(entry)),
            Err(error) => match error.downcast()? {
                ErrorCode::IllegalByteSequence => {}
                code => return Ok(Err(code)),
            },
        }
    }
}
