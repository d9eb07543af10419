//! `wexec doctor`.

use crate::exit::{Exit, Failure};
use crate::flags::Host;
use crate::terminal;
use console::style;
use serde_json::{Map, json};
use wexec::Cache;

/// Check how workers are confined on this machine, and that a job runs
///
/// It exits with 1 if a layer of confinement is missing or the job fails.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec doctor
  wexec doctor --json")]
pub(crate) struct Doctor {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let pool = Host::default().pool_for_one_job()?;
        let confinement = pool.confinement()?;
        let job = pool.plugin_bytes(r#"(module (func (export "_start")))"#).load()?.command().run().into_result();
        let state = |is_on: bool, on: &str, off: &str| if is_on { Ok(on.to_owned()) } else { Err(off.to_owned()) };
        let landlock = confinement.landlock.map(|abi| {
            let caveat = match abi {
                1 => "; before ABI 2 (Linux 5.19), a guest that renames or links across folders gets `EIO`",
                _ => "",
            };
            format!("keeps workers from files outside their grants (ABI {abi}){caveat}")
        });
        let cache = Cache::from_env().ok_or("none: set `WEXEC_CACHE_DIR` or `HOME`".to_owned()).and_then(|cache| {
            // The test job's module should be in it now.
            let path = cache.path().display();
            if cache.usage().is_ok_and(|usage| usage.entries > 0) {
                Ok(path.to_string())
            } else {
                Err(format!("cannot write to {path}"))
            }
        });
        let rows = [
            ("Landlock", landlock.ok_or("missing: it needs Linux 5.13, with `landlock` in the `lsm=` list".to_owned())),
            (
                "seccomp",
                state(
                    confinement.seccomp,
                    "limits workers to a list of system calls",
                    "missing: the kernel refused the filter",
                ),
            ),
            ("test job", job.map(|_| "ran in a worker".to_owned()).map_err(|error| error.to_string())),
            (
                "pagemap_scan",
                state(confinement.pagemap_scan, "in use", "not in use: fresh instances are slower before Linux 6.7"),
            ),
            ("cache", cache),
        ];
        let is_ok = rows[..3].iter().all(|(_, row)| row.is_ok());
        if self.json {
            let check = |(name, row): &(&str, Result<String, String>)| {
                let (Ok(detail) | Err(detail)) = row;
                (name.to_lowercase().replace(' ', "_"), json!({"ok": row.is_ok(), "detail": detail}))
            };
            let report = json!({
                "ok": is_ok,
                "version": env!("CARGO_PKG_VERSION"),
                "wasmtime": wexec_worker::wasmtime_version(),
                "landlock_abi": confinement.landlock,
                "checks": rows.iter().map(check).collect::<Map<_, _>>(),
            });
            terminal::print(format!("{report}\n"))?;
        }
        for (name, row) in rows.iter().filter(|_| !self.json) {
            let (mark, text) =
                row.as_ref().map_or_else(|text| (style("no").yellow(), text), |text| (style("ok").green(), text));
            terminal::print(format!("{mark}  {name:<13} {text}\n"))?;
        }
        Ok(if is_ok { Exit::OK } else { Exit::FAILED })
    }
}
