//! Lets guests remove and rename open files on Windows too, where wasmtime opens a file in a way that forbids both.
//!
//! A guest meets that even if it closes its files first, since a checkpoint keeps open what was open at the end of a call.

use wasmtime::component::Resource;
use wasmtime_wasi::OpenMode;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p1::WasiP1Ctx;
use wexec_sys::file::{OPENING_PINS, removable};

/// The place in wasmtime's table that the next file will get. On other systems there is none.
pub(crate) struct NextFile(Option<u32>);

impl NextFile {
    pub(crate) fn of(wasi: &mut WasiP1Ctx) -> Self {
        let table = wasi.filesystem().table;
        let mut find = || {
            // The table gives out the place that it has last freed.
            let probe = table.push(()).ok()?;
            let place = probe.rep();
            table.delete(probe).ok().map(|()| place)
        };
        Self(if OPENING_PINS { find() } else { None })
    }

    /// For when it has been opened. If that fails, the file stays as it is.
    pub(crate) fn make_removable(self, wasi: &mut WasiP1Ctx) {
        if let Some(place) = self.0
            && let Ok(Descriptor::File(opened)) = wasi.filesystem().table.get_mut(&Resource::new_borrow(place))
            && let [read, write] = [OpenMode::READ, OpenMode::WRITE].map(|mode| opened.open_mode.contains(mode))
            && let Ok(file) = removable(&opened.file, read, write)
        {
            opened.file = file;
        }
    }
}
