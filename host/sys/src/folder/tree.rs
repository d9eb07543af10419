//! Directory trees that a guest has written to: of any depth, and full of symlinks that must not be followed.

use super::{Facts, Kind};
use crate::os::folder::Folder;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::ops::ControlFlow;
use std::path::is_separator;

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
pub struct Inventory(HashMap<u64, (u64, u64)>);

impl Inventory {
    /// About what the tree was charged for.
    pub fn bytes(&self) -> u64 {
        self.0.values().map(|&(len, names)| charge(len) * names).sum()
    }
}

/// What a walk has come to.
enum Seen {
    /// Anything but a directory.
    File(Facts),
    Directory(Facts),
    /// A directory whose contents come next.
    DirectoryStart,
    /// A directory whose contents have all been visited.
    DirectoryEnd,
}

/// A sparse file counts for its whole length, which is what collecting it would cost.
fn charge(len: u64) -> u64 {
    len.max(1).next_multiple_of(BLOCK)
}

impl Folder {
    /// Creates the file at `path`, and the folders that lead to it. No part of `path` may be `..`. A symlink at `path` is
    /// replaced.
    pub fn create_file(&self, path: &str) -> io::Result<File> {
        let (parent, name) = self.descend(path, Self::make_directory)?;
        parent.create(name)
    }

    /// Opens `path` if it is a regular file that no symlink leads to. No part of `path` may be `..`.
    pub fn open_regular_file(&self, path: &str) -> Option<File> {
        let (parent, name) = self.descend(path, |tree, name| tree.child(name.as_ref())).ok()?;
        parent.open_file(name)
    }

    fn descend<'a>(&self, path: &'a str, step: fn(&Self, &str) -> io::Result<Self>) -> io::Result<(Self, &'a str)> {
        let (folders, name) = path.rsplit_once(is_separator).unwrap_or((".", path));
        let mut folders = folders.split(is_separator).filter(|&folder| folder != ".");
        Ok((folders.try_fold(self.try_clone()?, |tree, folder| step(&tree, folder))?, name))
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
            let name = name.as_encoded_bytes();
            match seen {
                Seen::File(facts) | Seen::Directory(facts) => return Ok(visit(&path, name, facts.kind == Kind::File)),
                Seen::DirectoryStart => path.extend([name, b"/"].concat()),
                Seen::DirectoryEnd => path.truncate(path.len() - name.len() - 1),
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Measures the tree, with the files that this process holds open after unlinking them. It stops counting once it
    /// is past `most` bytes.
    pub fn usage(&self, most: u64) -> io::Result<Usage> {
        let unlinked: HashMap<_, _> = self.unlinked_files()?.iter().map(|it| (it.inode, charge(it.len))).collect();
        let mut usage = Usage { bytes: unlinked.into_values().fold(0, u64::saturating_add), entries: 0 };
        self.walk(|_, _, seen| {
            let bytes = match seen {
                Seen::File(facts) => charge(facts.len),
                Seen::Directory(_) => BLOCK,
                Seen::DirectoryStart | Seen::DirectoryEnd => return Ok(ControlFlow::Continue(())),
            };
            usage = Usage { bytes: usage.bytes.saturating_add(bytes), entries: usage.entries + 1 };
            Ok(if usage.bytes > most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(usage)
    }

    /// Removes all that is in the tree.
    pub fn clear(&self) -> io::Result<()> {
        self.walk(|parent, name, seen| {
            match seen {
                Seen::File(_) => parent.remove(name)?,
                Seen::Directory(_) | Seen::DirectoryStart => {}
                Seen::DirectoryEnd => parent.remove_directory(name)?,
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Notes what is in the tree, for [`Folder::shrink_to`].
    pub fn inventory(&self) -> io::Result<Inventory> {
        let mut inventory = Inventory::default();
        self.walk(|_, _, seen| {
            if let Seen::File(facts) | Seen::Directory(facts) = seen {
                inventory.0.entry(facts.inode).or_insert((facts.len, 0)).1 += 1;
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
                Seen::File(facts) => match earlier.get_mut(&facts.inode) {
                    Some((len, names @ 1..)) => {
                        *names -= 1;
                        if facts.kind == Kind::File && facts.len > *len {
                            parent.cut(name, *len)?;
                        }
                    }
                    // On Windows a file that the guest has open may not be removable.
                    _ => parent.remove(name).or_else(|_| parent.cut(name, 0))?,
                },
                Seen::DirectoryEnd if !earlier.contains_key(&parent.facts(name)?.inode) => {
                    let _ = parent.remove_directory(name);
                }
                Seen::Directory(_) | Seen::DirectoryStart | Seen::DirectoryEnd => {}
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Visits every entry, with the folder that it is in.
    ///
    /// It climbs back from each folder to its parent, so neither the stack nor the number of open ones grows with the depth.
    fn walk(&self, mut visit: impl FnMut(&Self, &OsStr, Seen) -> io::Result<ControlFlow<()>>) -> io::Result<()> {
        let mut here = self.try_clone()?;
        // For each level down to `here`, the subdirectories that are still to do. The last one is in progress.
        let mut levels: Vec<Vec<OsString>> = Vec::new();
        loop {
            let mut subdirectories = Vec::new();
            let listed = here.each(|name, facts| {
                if facts.kind != Kind::Folder {
                    return visit(&here, name, Seen::File(facts));
                }
                subdirectories.push(name.to_owned());
                visit(&here, name, Seen::Directory(facts))
            })?;
            if listed.is_break() {
                return Ok(());
            }
            let next = loop {
                if let Some(next) = subdirectories.last() {
                    break next;
                }
                let Some(siblings) = levels.pop() else { return Ok(()) };
                (here, subdirectories) = (here.parent()?, siblings);
                if let Some(done) = subdirectories.pop()
                    && visit(&here, &done, Seen::DirectoryEnd)?.is_break()
                {
                    return Ok(());
                }
            };
            if visit(&here, next, Seen::DirectoryStart)?.is_break() {
                return Ok(());
            }
            here = here.child(next)?;
            levels.push(subdirectories);
        }
    }
}
