//! `wexec doctor`.

use crate::exit::{Exit, Failure};
use crate::flags::Host;
use crate::terminal;
use console::style;
use serde_json::{Map, json};
use wexec::Cache;
use wexec_front::spec::described_layers;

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
        let mut rows = Vec::from_iter(described_layers(confinement).map(|(layer, is_on)| {
            let version =
                confinement.landlock.filter(|_| layer.name == "Landlock").map_or(String::new(), landlock_version);
            (
                layer.name,
                if is_on { Ok(format!("{}{version}", layer.purpose)) } else { Err(format!("missing: {}", layer.lack)) },
            )
        }));
        rows.push(("test job", job.map(|_| "ran in a worker".to_owned()).map_err(|error| error.to_string())));
        let is_ok = rows.iter().all(|(_, row)| row.is_ok());

        let without_scan = || "not in use: fresh instances are slower than on Linux 6.7".to_owned();
        rows.push(("pagemap_scan", confinement.pagemap_scan.then(|| "in use".to_owned()).ok_or_else(without_scan)));
        let cache = Cache::from_env().ok_or("none: set `WEXEC_CACHE_DIR` or `HOME`".to_owned()).and_then(|cache| {
            // The test job's module should be in it now.
            let path = cache.path().display();
            if cache.usage().is_ok_and(|usage| usage.entries > 0) {
                Ok(path.to_string())
            } else {
                Err(format!("cannot write to {path}"))
            }
        });
        rows.push(("cache", cache));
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
        let width = rows.iter().map(|(name, _)| name.len() + 1).max().unwrap_or(0);
        for (name, row) in rows.iter().filter(|_| !self.json) {
            let (mark, text) =
                row.as_ref().map_or_else(|text| (style("no").yellow(), text), |text| (style("ok").green(), text));
            terminal::print(format!("{mark}  {name:<width$} {text}\n"))?;
        }
        Ok(if is_ok { Exit::OK } else { Exit::FAILED })
    }
}

fn landlock_version(abi: u32) -> String {
    let caveat = "; before ABI 2 (Linux 5.19), a guest that renames or links across folders gets `EIO`";
    format!(" (ABI {abi}){}", if abi == 1 { caveat } else { "" })
}
