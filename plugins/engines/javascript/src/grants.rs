//! Which paths the job is granted. A script sees them all below `/`.

use std::cell::RefCell;
use std::path::{Component, Path, PathBuf};
use wexec_engine_abi::guest;

const FIRST_GRANT: u32 = 3;
/// The tag of a grant.
const IS_FOLDER: usize = 0;

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    /// Writes a tag, and the length of the name.
    fn fd_prestat_get(fd: u32, into: *mut [usize; 2]) -> u32;
    fn fd_prestat_dir_name(fd: u32, into: *mut u8, len: usize) -> u32;
}

struct Grant {
    /// As it was given, such as `../data`.
    name: String,
    /// As a script resolves that name, such as `/data`.
    path: PathBuf,
}

thread_local! {
    static GRANTS: RefCell<Option<Vec<Grant>>> = const { RefCell::new(None) };
}

/// Has the grants and the variables looked up again when they are next needed.
pub fn forget() {
    GRANTS.set(None);
    guest::forget_grants();
}

/// Gives `None` past the last grant. In a restored instance, other descriptors may lie between two.
fn grant(fd: u32) -> Option<Option<Grant>> {
    let mut status = [0; 2];
    // SAFETY: WASI writes only within the array.
    (unsafe { fd_prestat_get(fd, &mut status) } == 0).then_some(())?;
    if status[0] != IS_FOLDER {
        return Some(None);
    }
    let mut name = vec![0; status[1]];
    // SAFETY: WASI writes only within the vector.
    (unsafe { fd_prestat_dir_name(fd, name.as_mut_ptr(), name.len()) } == 0).then_some(())?;
    let name = String::from_utf8_lossy(&name).into_owned();
    Some(Some(Grant { path: walk(Path::new(&name), |_| {}), name }))
}

fn with_grants<T>(read: impl FnOnce(&[Grant]) -> T) -> T {
    GRANTS.with_borrow_mut(|grants| {
        read(grants.get_or_insert_with(|| (FIRST_GRANT..).map_while(grant).flatten().collect()))
    })
}

/// Goes along a path from `/`, and shows `climbed_to` each folder that a `..` leads to.
fn walk(path: &Path, mut climbed_to: impl FnMut(Option<&Path>)) -> PathBuf {
    let mut walked = PathBuf::from("/");
    for part in path.components() {
        match part {
            Component::Normal(name) => walked.push(name),
            Component::ParentDir => climbed_to(walked.pop().then_some(&walked)),
            _ => {}
        }
    }
    walked
}

fn from_working_folder(path: &str) -> PathBuf {
    std::env::current_dir().unwrap_or_default().join(path)
}

/// Without `.` and `..`.
pub fn absolute(path: &str) -> PathBuf {
    walk(&from_working_folder(path), |_| {})
}

fn is_within(grants: &[Grant], path: &Path) -> bool {
    grants.iter().any(|grant| path.starts_with(&grant.path))
}

pub fn is_granted(path: &str) -> bool {
    with_grants(|grants| is_within(grants, &absolute(path)))
}

/// Whether it is a folder only because a grant is in it.
pub fn leads_to_grant(path: &Path) -> bool {
    with_grants(|grants| grants.iter().any(|grant| grant.path.starts_with(path)))
}

/// Returns the path by which libc finds a file. libc knows a grant only by its name, which may have `..` in it, and it
/// cannot go from one grant to another.
pub fn locate(path: &str) -> String {
    let direct = |grants: &[Grant]| {
        let mut is_indirect = grants.iter().any(|grant| grant.name.contains(".."));
        let path =
            walk(&from_working_folder(path), |folder| is_indirect |= !folder.is_some_and(|it| is_within(grants, it)));
        let within = grants.iter().filter_map(|grant| Some((grant, path.strip_prefix(&grant.path).ok()?)));
        let (grant, rest) = within.min_by_key(|(_, rest)| rest.as_os_str().len()).filter(|_| is_indirect)?;
        let folder = Path::new("/").join(&grant.name);
        Some(if rest.as_os_str().is_empty() { folder } else { folder.join(rest) }.to_string_lossy().into_owned())
    };
    with_grants(direct).unwrap_or_else(|| path.to_owned())
}
