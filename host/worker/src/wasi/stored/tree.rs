//! The scratch folder, through the same calls of wasmtime's that a guest reaches.

use crate::wasi::descriptors::folders;
use crate::wasi::files::poll_once;
use std::io::Write;
use std::time::Duration;
use wasmtime::component::Resource;
use wasmtime::{Result, format_err};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtxView, WasiFilesystemView};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
pub(super) use wasmtime_wasi::p2::bindings::filesystem::types::DescriptorType as Type;
use wasmtime_wasi::p2::bindings::filesystem::types::{Datetime, HostDescriptor, NewTimestamp, PathFlags};
use wexec_wire::message::PluginSetup;
use wiggle::{GuestMemory, GuestPtr};

/// No call follows a symlink at the end of its path.
pub(super) struct Tree<'a> {
    files: WasiFilesystemCtxView<'a>,
    root: u32,
}

pub(super) struct Status {
    pub(super) kind: Type,
    /// As WASI numbers them.
    pub(super) inode: u64,
    pub(super) len: u64,
    /// In nanoseconds since 1970.
    pub(super) modified: u64,
}

fn finish<T>(call: impl Future<Output = FsResult<T>>) -> Result<T> {
    let result = poll_once(call).ok_or_else(|| format_err!("the file system does not answer"))?;
    result.map_err(|error| error.downcast().map_or_else(|trap| trap, |code| format_err!("{}", code.name())))
}

impl<'a> Tree<'a> {
    /// There is none if the plugin has no scratch folder.
    pub(super) fn open(context: &'a mut WasiP1Ctx, setup: &PluginSetup) -> Result<Option<Self>> {
        let (mut files, mut root) = (context.filesystem(), None);
        for ((resource, _), (mount, _)) in files.get_directories()?.into_iter().zip(folders(setup)) {
            match mount {
                None => root = Some(resource.rep()),
                Some(_) => drop(files.table.delete(resource)?),
            }
        }
        Ok(root.map(|root| Self { files, root }))
    }

    fn root(&self) -> Resource<Descriptor> {
        Resource::new_borrow(self.root)
    }

    pub(super) fn status(&mut self, path: &str) -> Result<Status> {
        let status = finish(self.files.stat_at(self.root(), PathFlags::empty(), path.to_owned()))?;
        let inode = finish(self.files.metadata_hash_at(self.root(), PathFlags::empty(), path.to_owned()))?.lower;
        let modified = status.data_modification_timestamp.map(|time| Duration::new(time.seconds, time.nanoseconds));
        let modified = modified.unwrap_or_default().as_nanos().try_into().unwrap_or(u64::MAX);
        Ok(Status { kind: status.type_, inode, len: status.size, modified })
    }

    pub(super) fn read_link(&mut self, path: &str) -> Result<String> {
        finish(self.files.readlink_at(self.root(), path.to_owned()))
    }

    pub(super) fn make_folder(&mut self, path: &str) -> Result<()> {
        finish(self.files.create_directory_at(self.root(), path.to_owned()))
    }

    pub(super) fn make_symlink(&mut self, target: &str, path: &str) -> Result<()> {
        finish(self.files.symlink_at(self.root(), target.to_owned(), path.to_owned()))
    }

    pub(super) fn make_link(&mut self, first: &str, path: &str) -> Result<()> {
        finish(self.files.link_at(self.root(), PathFlags::empty(), first.to_owned(), self.root(), path.to_owned()))
    }

    pub(super) fn remove_file(&mut self, path: &str) -> Result<()> {
        finish(self.files.unlink_file_at(self.root(), path.to_owned()))
    }

    pub(super) fn set_modified(&mut self, path: &str, nanos: u64) -> Result<()> {
        let time = Duration::from_nanos(nanos);
        let time = || NewTimestamp::Timestamp(Datetime { seconds: time.as_secs(), nanoseconds: time.subsec_nanos() });
        finish(self.files.set_times_at(self.root(), PathFlags::empty(), path.to_owned(), time(), time()))
    }
}

impl Drop for Tree<'_> {
    fn drop(&mut self) {
        let _ = self.files.table.delete(Resource::<Descriptor>::new_own(self.root));
    }
}

/// Copies at most `len` bytes from the start of the file that wasmtime has open as `number`, and returns how many.
pub(super) fn copy_open_file(context: &mut WasiP1Ctx, number: u32, len: u64, out: &mut impl Write) -> Result<u64> {
    /// An `iovec` and the bytes that it points to.
    #[repr(C, align(4))]
    struct Buffer([u8; HEAD + PART]);
    const HEAD: usize = 8;
    const PART: usize = 32 << 10;

    let (Buffer(buffer), mut copied) = (&mut Buffer([0; HEAD + PART]), 0);
    while copied < len {
        let wanted = (len - copied).min(PART as u64) as u32;
        buffer[..HEAD].copy_from_slice([HEAD as u32, wanted].map(u32::to_le_bytes).as_flattened());
        context.set_hostcall_fuel(buffer.len());
        let memory = &mut GuestMemory::Unshared(buffer);
        let read = poll_once(context.fd_pread(memory, number.into(), GuestPtr::new((0, 1)), copied));
        let Some(Ok(count @ 1..)) = read else { break };
        out.write_all(&buffer[HEAD..][..count as usize])?;
        copied += u64::from(count);
    }
    Ok(copied)
}
