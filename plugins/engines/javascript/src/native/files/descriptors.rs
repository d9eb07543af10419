//! The calls on descriptors. Stdin is read through the buffer of `std`, which `wexec.readLine` shares.

use super::{Answer, answer, numbers_of, timestamps};
use crate::text::with_bytes;
use rquickjs::{Ctx, IntoJs, Result, TypedArray, Value};
use rustix::io::Errno;
use std::fs::File;
use std::io::{self, Read};
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

pub(super) const STDIN: i32 = 0;
pub(super) const STDOUT: i32 = 1;
pub(super) const STDERR: i32 = 2;

fn borrow(fd: i32) -> io::Result<ManuallyDrop<File>> {
    if fd < 0 {
        return Err(Errno::BADF.into());
    }
    // SAFETY: the file is not closed, and WASI answers `EBADF` for a number that names nothing.
    Ok(ManuallyDrop::new(unsafe { File::from_raw_fd(fd) }))
}

/// The three streams stay open, since opening `/dev/stdin` and its like gives their own numbers.
pub(super) fn close(fd: i32) -> Answer<()> {
    answer(|| {
        let file = borrow(fd)?;
        if fd > STDERR {
            // Dropping a file does not tell whether it was open.
            rustix::fs::fstat(&*file)?;
            drop(ManuallyDrop::into_inner(file));
        }
        Ok(())
    })
}

/// A negative position stands for the current one.
pub(super) fn read(fd: i32, into: TypedArray<'_, u8>, position: f64) -> Answer<usize> {
    answer(|| {
        let file = borrow(fd)?;
        with_bytes(&into, |bytes: &mut [u8]| -> io::Result<usize> {
            match fd {
                _ if position >= 0.0 => Ok(rustix::io::pread(&*file, bytes, position as u64)?),
                STDIN => io::stdin().read(bytes),
                _ => (&*file).read(bytes),
            }
        })
    })
}

/// Bytes that become a `Uint8Array` without being copied.
pub(super) struct Contents(Vec<u8>);

impl<'js> IntoJs<'js> for Contents {
    fn into_js(self, ctx: &Ctx<'js>) -> Result<Value<'js>> {
        Ok(TypedArray::<u8>::new(ctx.clone(), self.0)?.into_value())
    }
}

pub(super) fn read_all(fd: i32) -> Answer<Contents> {
    answer(|| {
        let (file, mut bytes) = (borrow(fd)?, Vec::new());
        if fd == STDIN {
            // Growing by doubling could take twice the memory.
            let size = rustix::fs::fstat(&*file).map_or(0, |stat| stat.st_size as u64);
            let left = size.saturating_sub(rustix::fs::tell(&*file).unwrap_or(size));
            bytes.try_reserve_exact(usize::try_from(left).unwrap_or(usize::MAX))?;
            io::stdin().read_to_end(&mut bytes)?;
        } else {
            (&*file).read_to_end(&mut bytes)?;
        }
        bytes.shrink_to_fit();
        Ok(Contents(bytes))
    })
}

/// Writes all of the bytes. A negative position stands for the current one.
pub(super) fn write(fd: i32, from: TypedArray<'_, u8>, position: f64) -> Answer<usize> {
    answer(|| {
        let file = borrow(fd)?;
        with_bytes(&from, |bytes: &mut [u8]| -> io::Result<usize> {
            let mut done = 0;
            while done < bytes.len() {
                let count = if position < 0.0 {
                    rustix::io::write(&*file, &bytes[done..])?
                } else {
                    rustix::io::pwrite(&*file, &bytes[done..], position as u64 + done as u64)?
                };
                if count == 0 {
                    return Err(io::ErrorKind::WriteZero.into());
                }
                done += count;
            }
            Ok(done)
        })
    })
}

pub(super) fn stat(fd: i32) -> Answer<Vec<f64>> {
    answer(|| Ok(numbers_of(rustix::fs::fstat(&*borrow(fd)?)?)))
}

pub(super) fn sync(fd: i32) -> Answer<()> {
    answer(|| borrow(fd)?.sync_all())
}

pub(super) fn truncate(fd: i32, len: f64) -> Answer<()> {
    answer(|| borrow(fd)?.set_len(len as u64))
}

pub(super) fn set_times(fd: i32, accessed: f64, modified: f64) -> Answer<()> {
    answer(|| Ok(rustix::fs::futimens(&*borrow(fd)?, &timestamps(accessed, modified))?))
}
