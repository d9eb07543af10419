//! Directory trees that a guest has written to: of any depth, and full of symlinks that must not be followed.

use super::Folder;
use crate::linux::MAX_DESCRIPTORS;
use nix::dir::Dir;
use nix::fcntl::{AtFlags, OFlag, openat};
use nix::libc;
use nix::sys::stat::{FileStat, Mode, fstat, fstatat, mkdirat};
use nix::unistd::{UnlinkatFlags, ftruncate, unlinkat};
use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, OwnedFd};

/// What any file, folder or link counts for at least, since each takes a block and an inode.
pub const BLOCK: u64 = 4096;

/// What a tree is charged for.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub bytes: u64,
    pub entries: u64,
}

/// What a tree held at one time: for each inode, its length and how many names it had.
#[derive(Default)]
pub struct Inventory(HashMap<libc::ino_t, (libc::off_t, u64)>);

impl Inventory {
    /// About what the tree was charged for.
    pub fn bytes(&self) -> u64 {
        self.0.values().map(|&(len, names)| (len as u64).max(1).next_multiple_of(BLOCK) * names).sum()
    }
}

/// What a walk has come to.
enum Seen<'a> {
    /// Anything but a directory.
    File(&'a FileStat),
    Directory(&'a FileStat),
    /// A directory whose contents come next.
    DirectoryStart,
    /// A directory whose contents have all been visited.
    DirectoryEnd,
}

fn open_directory(parent: impl AsFd, name: &(impl nix::NixPath + ?Sized)) -> nix::Result<OwnedFd> {
    // Landlock does not check `O_PATH`, and its checks take longer the deeper the directory is.
    openat(parent, name, OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())
}

fn is(kind: libc::mode_t, stat: &FileStat) -> bool {
    stat.st_mode & libc::S_IFMT == kind
}

/// A sparse file counts for its whole length, which is what collecting it would cost.
fn charge(stat: &FileStat) -> u64 {
    (stat.st_size as u64).max(1).next_multiple_of(BLOCK)
}

impl Folder {
    /// Opens the subdirectory `name`, making it if it is missing.
    pub fn make_directory(&self, name: &str) -> io::Result<Self> {
        match mkdirat(&self.0, name, Mode::S_IRWXU) {
            Ok(()) | Err(nix::Error::EEXIST) => Ok(Self(open_directory(&self.0, name)?.into())),
            Err(error) => Err(error.into()),
        }
    }

    /// Removes the subdirectory `name`, which must be empty.
    pub fn remove_directory(&self, name: &str) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, UnlinkatFlags::RemoveDir)?)
    }

    /// Creates the file at `path`, and the folders that lead to it. No part of `path` may be `..`. A symlink at `path` is
    /// replaced.
    pub fn create_file(&self, path: &str) -> io::Result<File> {
        let (parent, name) = self.descend(path, Self::make_directory)?;
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let create = || openat(&parent.0, name, flags, Mode::S_IRUSR | Mode::S_IWUSR);
        match create() {
            Err(nix::Error::ELOOP) => unlinkat(&parent.0, name, UnlinkatFlags::NoRemoveDir).and_then(|()| create()),
            created => created,
        }
        .map(File::from)
        .map_err(io::Error::from)
    }

    /// Opens `path` if it is a regular file that no symlink leads to. No part of `path` may be `..`.
    pub fn open_regular_file(&self, path: &str) -> Option<File> {
        let (parent, name) = self.descend(path, |tree, name| Ok(Self(open_directory(&tree.0, name)?.into()))).ok()?;
        let file = openat(&parent.0, name, OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC, Mode::empty());
        file.ok().filter(|file| fstat(file).is_ok_and(|stat| is(libc::S_IFREG, &stat))).map(File::from)
    }

    fn descend<'a>(&self, path: &'a str, step: fn(&Self, &str) -> io::Result<Self>) -> io::Result<(Self, &'a str)> {
        let (folders, name) = path.rsplit_once('/').unwrap_or((".", path));
        let parent = folders.split('/').try_fold(Self(self.0.try_clone()?), |tree, folder| step(&tree, folder))?;
        Ok((parent, name))
    }

    /// Calls `visit` with the path of each regular file that is no longer than `max_len`, until that breaks.
    pub fn regular_files(&self, max_len: usize, mut visit: impl FnMut(&str) -> ControlFlow<()>) -> io::Result<()> {
        self.entries(|folder, name, is_regular_file| {
            if !is_regular_file || folder.len() + name.len() > max_len {
                return ControlFlow::Continue(());
            }
            str::from_utf8(&[folder, name].concat()).map_or(ControlFlow::Continue(()), &mut visit)
        })
    }

    /// Calls `visit` for each entry of the tree, until that breaks. It gets the path of the entry's folder, which is empty or
    /// ends in `/`, the entry's name, and whether that is a regular file.
    pub fn entries(&self, mut visit: impl FnMut(&[u8], &[u8], bool) -> ControlFlow<()>) -> io::Result<()> {
        let mut path = Vec::new();
        self.walk(|_, name, seen| {
            let name = name.to_bytes();
            match seen {
                Seen::File(stat) | Seen::Directory(stat) => return Ok(visit(&path, name, is(libc::S_IFREG, stat))),
                Seen::DirectoryStart => path.extend([name, b"/"].concat()),
                Seen::DirectoryEnd => path.truncate(path.len() - name.len() - 1),
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Measures the tree, with the files that this process holds open after unlinking them. It stops counting once it
    /// is past `most` bytes.
    pub fn usage(&self, most: u64) -> io::Result<Usage> {
        let mut usage = Usage { bytes: self.unlinked_usage()?, entries: 0 };
        self.walk(|_, _, seen| {
            let bytes = match seen {
                Seen::File(stat) => charge(stat),
                Seen::Directory(_) => BLOCK,
                Seen::DirectoryStart | Seen::DirectoryEnd => return Ok(ControlFlow::Continue(())),
            };
            usage = Usage { bytes: usage.bytes.saturating_add(bytes), entries: usage.entries + 1 };
            Ok(if usage.bytes > most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(usage)
    }

    fn unlinked_usage(&self) -> io::Result<u64> {
        let device = fstat(&self.0)?.st_dev;
        let mut all: Vec<_> = (0..MAX_DESCRIPTORS).map(|fd| libc::pollfd { fd, events: 0, revents: 0 }).collect();
        let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // `ppoll` marks the closed ones in one call. It refuses more entries than the descriptor limit, so with a low
        // limit all of them stay unmarked, and `fstat` tells.
        // SAFETY: the pointers are valid for the lengths given.
        unsafe { libc::ppoll(all.as_mut_ptr(), all.len() as libc::nfds_t, &at_once, std::ptr::null()) };
        let open = all.iter().filter(|entry| entry.revents & libc::POLLNVAL == 0).filter_map(|entry| {
            let mut stat = std::mem::MaybeUninit::uninit();
            // SAFETY: `fstat` fails cleanly on a closed descriptor, and has filled `stat` if it succeeds.
            unsafe { (libc::fstat(entry.fd, stat.as_mut_ptr()) == 0).then(|| stat.assume_init()) }
        });
        let mut unlinked: Vec<_> = open.filter(|stat| stat.st_nlink == 0 && stat.st_dev == device).collect();
        unlinked.sort_by_key(|stat| stat.st_ino);
        unlinked.dedup_by_key(|stat| stat.st_ino);
        Ok(unlinked.iter().map(charge).fold(0, u64::saturating_add))
    }

    /// Grows when anything on the tree's file system does, and costs one system call.
    pub fn file_system_usage(&self) -> u64 {
        nix::sys::statfs::fstatfs(&self.0).map_or(0, |disk| {
            let blocks = disk.blocks().saturating_sub(disk.blocks_free()) * disk.block_size() as u64;
            blocks + disk.files().saturating_sub(disk.files_free()) * BLOCK
        })
    }

    /// Removes all that is in the tree.
    pub fn clear(&self) -> io::Result<()> {
        self.walk(|parent, name, seen| {
            match seen {
                Seen::File(_) => unlinkat(parent, name, UnlinkatFlags::NoRemoveDir)?,
                Seen::Directory(_) | Seen::DirectoryStart => {}
                Seen::DirectoryEnd => unlinkat(parent, name, UnlinkatFlags::RemoveDir)?,
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Notes what is in the tree, for [`Folder::shrink_to`].
    pub fn inventory(&self) -> io::Result<Inventory> {
        let mut inventory = Inventory::default();
        self.walk(|_, _, seen| {
            if let Seen::File(stat) | Seen::Directory(stat) = seen {
                inventory.0.entry(stat.st_ino).or_insert((stat.st_size, 0)).1 += 1;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(inventory)
    }

    /// Removes what is new since `earlier`, and cuts each file that has grown back to its length. A new folder stays if
    /// something older has been moved into it.
    pub fn shrink_to(&self, Inventory(mut earlier): Inventory) -> io::Result<()> {
        self.walk(|parent, name, seen| {
            match seen {
                Seen::File(stat) => match earlier.get_mut(&stat.st_ino) {
                    Some((len, names @ 1..)) => {
                        *names -= 1;
                        if is(libc::S_IFREG, stat) && stat.st_size > *len {
                            let flags = OFlag::O_WRONLY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
                            ftruncate(openat(parent, name, flags, Mode::empty())?, *len)?;
                        }
                    }
                    _ => unlinkat(parent, name, UnlinkatFlags::NoRemoveDir)?,
                },
                Seen::DirectoryEnd
                    if !earlier.contains_key(&fstatat(parent, name, AtFlags::AT_SYMLINK_NOFOLLOW)?.st_ino) =>
                {
                    let _ = unlinkat(parent, name, UnlinkatFlags::RemoveDir);
                }
                Seen::Directory(_) | Seen::DirectoryStart | Seen::DirectoryEnd => {}
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Visits every entry.
    ///
    /// It climbs back through `..`, so neither the stack nor the number of open descriptors grows with the depth.
    fn walk(&self, mut visit: impl FnMut(&OwnedFd, &CStr, Seen<'_>) -> nix::Result<ControlFlow<()>>) -> io::Result<()> {
        let mut here = open_directory(&self.0, ".")?;
        // For each level down to `here`, the subdirectories that are still to do. The last one is in progress.
        let mut levels: Vec<Vec<CString>> = Vec::new();
        loop {
            let mut subdirectories = Vec::new();
            for entry in Dir::openat(&here, ".", OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?.iter() {
                let entry = entry?;
                let name = entry.file_name();
                if name != c"." && name != c".." {
                    let stat = fstatat(&here, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
                    let seen = if is(libc::S_IFDIR, &stat) {
                        subdirectories.push(name.to_owned());
                        Seen::Directory(&stat)
                    } else {
                        Seen::File(&stat)
                    };
                    if visit(&here, name, seen)?.is_break() {
                        return Ok(());
                    }
                }
            }
            let next = loop {
                if let Some(next) = subdirectories.last() {
                    break next;
                }
                let Some(siblings) = levels.pop() else { return Ok(()) };
                (here, subdirectories) = (open_directory(&here, "..")?, siblings);
                if let Some(done) = subdirectories.pop()
                    && visit(&here, &done, Seen::DirectoryEnd)?.is_break()
                {
                    return Ok(());
                }
            };
            if visit(&here, next, Seen::DirectoryStart)?.is_break() {
                return Ok(());
            }
            here = open_directory(&here, next.as_c_str())?;
            levels.push(subdirectories);
        }
    }
}
