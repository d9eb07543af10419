//! `native.files`: the system calls that `lib/node/fs` is built on.
//!
//! A call that fails returns WASI's `errno`, negated. The library makes Node's error of that.

mod descriptors;
mod paths;

use crate::native::add;
use rquickjs::{Ctx, Exception, IntoJs, Object, Result, Value};
use rustix::fs::{Stat, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Errno;
use std::io;

pub fn functions(ctx: Ctx<'_>) -> Result<Object<'_>> {
    let files = Object::new(ctx)?;
    add!(
        files,
        "chdir": paths::chdir,
        "close": descriptors::close,
        "cwd": paths::cwd,
        "fstat": descriptors::stat,
        "fsync": descriptors::sync,
        "ftruncate": descriptors::truncate,
        "futimes": descriptors::set_times,
        "isGranted": paths::is_granted,
        "link": paths::link,
        "mkdir": paths::mkdir,
        "open": paths::open,
        "read": descriptors::read,
        "readAll": descriptors::read_all,
        "readdir": paths::list,
        "readlink": paths::readlink,
        "rename": paths::rename,
        "rmdir": paths::rmdir,
        "stat": paths::stat,
        "symlink": paths::symlink,
        "unlink": paths::unlink,
        "utimes": paths::set_times,
        "write": descriptors::write,
    );
    Ok(files)
}

/// What a system call gave.
struct Answer<T>(io::Result<T>);

fn answer<T>(call: impl FnOnce() -> io::Result<T>) -> Answer<T> {
    Answer(call())
}

impl<'js, T: IntoJs<'js>> IntoJs<'js> for Answer<T> {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        match self.0 {
            Ok(value) => value.into_js(ctx),
            Err(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                Err(Exception::throw_internal(ctx, "out of memory"))
            }
            Err(error) => (-error.raw_os_error().unwrap_or(Errno::IO.raw_os_error())).into_js(ctx),
        }
    }
}

/// The type as in a mode, device, inode, links and size. Then seconds and nanoseconds of access, writing and change.
fn numbers_of(stat: Stat) -> Vec<f64> {
    let identity = [stat.st_mode.into(), stat.st_dev as f64, stat.st_ino as f64, stat.st_nlink as f64];
    let times = [stat.st_atim, stat.st_mtim, stat.st_ctim].map(|time| [time.tv_sec as f64, time.tv_nsec as f64]);
    [&identity[..], &[stat.st_size as f64], times.as_flattened()].concat()
}

/// Both are in seconds, and are kept to the microsecond, as in Node. NaN leaves a time as it is.
fn timestamps(accessed: f64, modified: f64) -> Timestamps {
    let convert = |seconds: f64| {
        if seconds.is_nan() {
            return Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT };
        }
        let micros = (seconds * 1e6).round() as i64;
        Timespec { tv_sec: micros.div_euclid(1_000_000), tv_nsec: (micros.rem_euclid(1_000_000) * 1000) as _ }
    };
    Timestamps { last_access: convert(accessed), last_modification: convert(modified) }
}
