//! The scratch folder and the descriptors, as a saved state has them.
//!
//! Restoring does to the folder only what a guest can: links and times go through WASI's own checks.

mod tree;

use super::Wasi;
use super::descriptors::Stored;
use super::files::OpenFile;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use tree::{Tree, Type};
use wasmtime::error::Context;
use wasmtime::{Result, bail, ensure};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::Filetype;
use wexec_sys::Folder;
use wexec_sys::folder::BLOCK;
use wexec_wire::message::{Failure, MAX_FOUND_PATHS, MAX_PATH, is_relative};

/// The contents of its files follow it, in their order.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredFiles {
    /// A folder comes before what is in it.
    entries: Vec<Entry>,
    descriptors: BTreeMap<u32, Stored>,
    /// For the path of each file that is open, wasmtime's number for a descriptor that can read it.
    #[serde(skip)]
    readers: HashMap<String, u32>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: String,
    kind: Kind,
    /// In nanoseconds since 1970.
    modified: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Folder,
    /// With its length.
    File(u64),
    /// A file that is open but has no name any more, with its length. Its path is made up.
    Removed(u64),
    Symlink(String),
    /// Another name of the file at this path.
    Link(String),
}

fn paths_in(folder: &Folder) -> Result<Vec<String>> {
    let (mut paths, mut total, mut is_too_long) = (Vec::new(), 0, false);
    folder.entries(|within, name, _| {
        total += within.len() + name.len();
        is_too_long = within.len() + name.len() >= MAX_PATH || total > 4 * MAX_FOUND_PATHS;
        paths.extend(String::from_utf8([within, name].concat()));
        if is_too_long { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    ensure!(!is_too_long, "the paths in its folder are too long");
    paths.sort();
    Ok(paths)
}

impl StoredFiles {
    pub(crate) fn describe(wasi: &mut Wasi) -> Result<Self> {
        let (host, setup) = (wasi.host, wasi.setup.clone());
        let paths = wasi.scratch.as_ref().map_or(Ok(Vec::new()), |scratch| paths_in(scratch.folder()))?;
        let (descriptors, context) = wasi.files();
        let (mut entries, mut by_inode, mut readers) = (Vec::new(), HashMap::new(), HashMap::new());
        if let Some(mut tree) = Tree::open(context, &setup)? {
            by_inode.insert(tree.status(".")?.inode, ".".to_owned());
            for path in &paths {
                host.check()?;
                let status = tree.status(path)?;
                let kind = match (by_inode.entry(status.inode).or_insert_with(|| path.clone()), status.kind) {
                    (first, _) if first != path => Kind::Link(first.clone()),
                    (_, Type::Directory) => Kind::Folder,
                    (_, Type::SymbolicLink) => Kind::Symlink(tree.read_link(path)?),
                    _ => Kind::File(status.len),
                };
                entries.push(Entry { path: path.clone(), kind, modified: status.modified });
            }
        }
        let locate = |context: &mut WasiP1Ctx, file: &OpenFile| {
            let status = file.status(context)?;
            if !by_inode.contains_key(&status.ino) && status.filetype == Filetype::RegularFile {
                let mut names = (0..).map(|number| format!(".removed-{number}-{}", entries.len()));
                let path = names.find(|name| paths.binary_search(name).is_err())?;
                entries.push(Entry { path: path.clone(), kind: Kind::Removed(status.size), modified: status.mtim });
                by_inode.insert(status.ino, path);
            }
            let path = by_inode.get(&status.ino)?;
            if file.opened(context)?.can_read() {
                readers.insert(path.clone(), file.number);
            }
            Some(path.clone())
        };
        let descriptors = descriptors.store(context, &setup, locate);
        Ok(Self { entries, descriptors, readers })
    }

    pub(crate) fn write_contents(&self, wasi: &mut Wasi, out: &mut impl Write) -> Result<()> {
        for Entry { path, kind, .. } in &self.entries {
            let (len, copied) = match *kind {
                Kind::File(len) => {
                    let file = wasi.scratch.as_ref().and_then(|scratch| scratch.folder().open_regular_file(path));
                    (len, io::copy(&mut file.with_context(|| format!("`{path}` cannot be read"))?.take(len), out)?)
                }
                Kind::Removed(len) => match self.readers.get(path) {
                    Some(&number) => (len, tree::copy_open_file(wasi.files().1, number, len, out)?),
                    // The guest will never see what is in it.
                    None => (len, io::copy(&mut io::repeat(0).take(len), out)?),
                },
                Kind::Folder | Kind::Symlink(_) | Kind::Link(_) => continue,
            };
            ensure!(copied == len, "`{path}` has changed meanwhile");
        }
        Ok(())
    }

    /// Fills the empty scratch folder of a new instance, and gives that its descriptors.
    pub(crate) fn restore(self, wasi: &mut Wasi, contents: &mut impl Read, disk_limit: Option<u64>) -> Result<()> {
        let (host, setup) = (wasi.host, wasi.setup.clone());
        let charge = |entry: &Entry| match entry.kind {
            Kind::File(len) | Kind::Removed(len) => len.max(BLOCK),
            _ => BLOCK,
        };
        if disk_limit.is_some_and(|limit| self.entries.iter().map(charge).fold(0, u64::saturating_add) > limit) {
            return Err(host.meter.stop(Failure::DiskLimit).into());
        }
        let folder = wasi.scratch.as_ref().map(|scratch| scratch.folder().try_clone()).transpose()?;
        let (descriptors, context) = wasi.files();
        if let Some((mut tree, folder)) = Tree::open(context, &setup)?.zip(folder) {
            for entry in &self.entries {
                host.check()?;
                entry.make(&mut tree, &folder, contents).with_context(|| format!("its file `{}`", entry.path))?;
            }
        } else if !self.entries.is_empty() {
            bail!("it has files, and so needs a scratch folder");
        }
        descriptors.load(context, &setup, self.descriptors)?;
        if let Some(mut tree) = Tree::open(context, &setup)? {
            // Making or removing an entry changes the time of its folder.
            for entry in self.entries.iter().rev() {
                host.check()?;
                tree.set_modified(&entry.path, entry.modified).with_context(|| format!("its file `{}`", entry.path))?;
                if let Kind::Removed(_) = entry.kind {
                    tree.remove_file(&entry.path).context("it has an open file that this system cannot remove")?;
                }
            }
        }
        Ok(())
    }
}

impl Entry {
    fn make(&self, tree: &mut Tree<'_>, folder: &Folder, contents: &mut impl Read) -> Result<()> {
        ensure!(self.path.len() < MAX_PATH && is_relative(&self.path), "the path leaves the folder");
        if let Some((parent, _)) = self.path.rsplit_once('/') {
            // Or creating the file would make folders that have not been counted.
            tree.status(parent)?;
        }
        match &self.kind {
            Kind::Folder => tree.make_folder(&self.path),
            Kind::Symlink(target) => tree.make_symlink(target, &self.path),
            Kind::Link(first) => tree.make_link(first, &self.path),
            &(Kind::File(len) | Kind::Removed(len)) => {
                let copied = io::copy(&mut contents.take(len), &mut folder.create_file(&self.path)?)?;
                ensure!(copied == len, "it ends too early");
                Ok(())
            }
        }
    }
}
