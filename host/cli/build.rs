//! Lists the files of the crate that `wexec new` makes.

use wexec_sources::{Listing, folder_of};

/// The crates of the SDK, and where their sources go. Their manifests are among the templates.
const SDK: [(&str, &str); 3] =
    [("wexec-guest", "sdk/src"), ("wexec-guest-macros", "sdk/macros/src"), ("wexec-json", "sdk/json/src")];

fn main() -> std::io::Result<()> {
    let mut files = Listing::default().with(folder_of("wexec-cli")?.join("templates"), "")?;
    for (package, place) in SDK {
        files = files.with(folder_of(package)?.join("src"), place)?;
    }
    files.carry("new_plugin.rs")
}
