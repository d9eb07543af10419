//! Finds the file that a specifier names, by Node's rules and within the grants.

use crate::text::Text;
use crate::{fact, grants, pack};
use oxc_resolver::{FileMetadata, FileSystem, ResolveError, ResolveOptions, ResolverGeneric};
use rquickjs::{Ctx, Exception, Result};
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::{fs, io};
use wexec_engine_abi::Fact;

thread_local! {
    /// One for each list of conditions. They share what they have learnt about files.
    static RESOLVERS: RefCell<Vec<ResolverGeneric<Granted>>> = const { RefCell::new(Vec::new()) };
}

pub fn forget_files() {
    RESOLVERS.take();
}

/// The grants, and the folders that lead to them. WASI keeps a path or a symlink from leaving a grant.
#[derive(Default)]
struct Granted;

fn locate(path: &Path) -> String {
    grants::locate(&path.to_string_lossy())
}

fn kind(path: &Path, read: fn(String) -> io::Result<fs::Metadata>) -> io::Result<FileMetadata> {
    if grants::leads_to_grant(path) {
        return Ok(FileMetadata::new(false, true, false));
    }
    read(locate(path)).map(FileMetadata::from)
}

impl FileSystem for Granted {
    fn new() -> Self {
        Self
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(locate(path))
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        fs::read_to_string(locate(path))
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        kind(path, fs::metadata)
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        kind(path, fs::symlink_metadata)
    }

    fn read_link(&self, path: &Path) -> std::result::Result<PathBuf, ResolveError> {
        Ok(fs::read_link(locate(path))?)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        fs::canonicalize(locate(path))
    }
}

fn owned<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(str::to_owned).into()
}

fn options(conditions: &[String]) -> ResolveOptions {
    let packages = fact(Fact::Packages).unwrap_or_default();
    // A folder of packages may be the `node_modules` itself.
    let packages = packages.split_terminator(':').flat_map(|path| [format!("{path}/node_modules"), path.to_owned()]);
    let is_for_browser = conditions.iter().any(|condition| condition == "browser");
    // TypeScript has a file import another by the name that it would have once compiled.
    let alias = |compiled: &str, source| (compiled.to_owned(), owned([compiled, source]));
    ResolveOptions {
        condition_names: conditions.to_vec(),
        extension_alias: vec![alias(".js", ".ts"), alias(".mjs", ".mts"), alias(".cjs", ".cts")],
        extensions: owned([".js", ".json", ".node", ".ts"]),
        main_fields: if is_for_browser { owned(["browser", "main"]) } else { owned(["main"]) },
        modules: ["node_modules".to_owned()].into_iter().chain(packages).collect(),
        node_path: false,
        ..ResolveOptions::default()
    }
}

/// Returns nothing if there is no such file. Any other error has Node's `code`.
pub fn resolve(
    ctx: Ctx<'_>,
    Text(specifier): Text,
    Text(folder): Text,
    conditions: Vec<String>,
) -> Result<Option<String>> {
    pack::load_tables();
    let found = RESOLVERS.with_borrow_mut(|all| {
        let index = all.iter().position(|it| it.options().condition_names == conditions).unwrap_or_else(|| {
            all.push(match all.first() {
                Some(first) => first.clone_with_options(options(&conditions)),
                None => ResolverGeneric::new(options(&conditions)),
            });
            all.len() - 1
        });
        let resolver = &all[index];
        resolver.resolve(&folder, &specifier).or_else(|_| {
            // The script may have written the file since the resolver last looked.
            resolver.clear_cache();
            resolver.resolve(&folder, &specifier)
        })
    });
    let error = match found {
        Ok(found) => return Ok(Some(found.path().to_string_lossy().into_owned())),
        Err(error) => error,
    };
    let (code, reason) = match &error {
        ResolveError::NotFound(_) | ResolveError::ExtensionAlias(..) => return Ok(None),
        ResolveError::PackagePathNotExported { .. } => ("ERR_PACKAGE_PATH_NOT_EXPORTED", error.to_string()),
        ResolveError::PackageImportNotDefined(..) => ("ERR_PACKAGE_IMPORT_NOT_DEFINED", error.to_string()),
        ResolveError::InvalidPackageTarget(..) => ("ERR_INVALID_PACKAGE_TARGET", error.to_string()),
        ResolveError::Json(json) => {
            ("ERR_INVALID_PACKAGE_CONFIG", format!("{}: {}", json.path.display(), json.message))
        }
        _ => ("ERR_INVALID_MODULE_SPECIFIER", error.to_string()),
    };
    let exception = Exception::from_message(ctx, &format!("Cannot resolve '{specifier}' from {folder}: {reason}"))?;
    exception.set("code", code)?;
    Err(exception.throw())
}
