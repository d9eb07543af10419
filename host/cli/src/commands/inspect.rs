//! `wexec inspect`.

use crate::exit::{Exit, Failure};
use crate::flags::limits::LimitFlags;
use crate::flags::{Host, mount};
use crate::{module, terminal};
use console::style;
use std::path::PathBuf;
use wexec::{ModuleInfo, ModuleKind, PluginBuilder};
use wexec_front::spec::json;

/// Show what a module exports and needs, without running it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec inspect plugin.wasm
  wexec inspect plugin.wasm --json | jq -r '.functions[].name'")]
pub(crate) struct Inspect {
    /// A module (.wasm or .wat), or a script (.py, .js, .ts and the like)
    module: PathBuf,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    /// Let a script read a folder, to list what it exports from there with `export *`
    #[arg(long, value_name = "HOST[::GUEST]", value_parser = mount)]
    dir: Vec<(PathBuf, String)>,
    /// The same for a folder that `npm install --prefix DIR` has filled
    #[arg(long, value_name = "DIR")]
    packages: Vec<PathBuf>,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    host: Host,
}

impl Inspect {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let plugin = self.host.pool_for_one_job()?.plugin(&self.module).limits(self.limits.0);
        let plugin = self.dir.iter().fold(plugin, |plugin, (host, guest)| plugin.dir(host, guest));
        let plugin = self.packages.iter().fold(plugin, PluginBuilder::packages);
        let info = module::compiling(&self.module, || plugin.inspect())?;
        let mut out = Vec::new();
        if self.json {
            json::push(&mut out, &info);
        } else {
            out.extend(describe(&info).join("\n").bytes());
        }
        out.push(b'\n');
        terminal::print(out).map(|()| Exit::OK)
    }
}

fn describe(info: &ModuleInfo) -> Vec<String> {
    let row = |label: &str, value: String| format!("{} {value}", style(format!("{label:<15}")).bold());
    let list = |names: &[String]| if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    let abi = info.abi_version.map(|version| format!(", ABI version {version}")).unwrap_or_default();
    let mut lines = vec![
        row("kind", format!("{}{abi}{}", info.kind, if info.has_init { ", with an `init`" } else { "" })),
        row("initial memory", bytesize::ByteSize(info.initial_memory).to_string()),
        row("WASI", list(&info.wasi)),
        row("host functions", list(&info.host_functions)),
        row(
            "unmet imports",
            style(list(&info.unmet_imports))
                .fg(if info.unmet_imports.is_empty() { console::Color::Green } else { console::Color::Red })
                .to_string(),
        ),
    ];
    // A script has no imports until it runs.
    if info.kind == ModuleKind::Script {
        lines.truncate(2);
    }
    for function in &info.functions {
        let signature =
            if function.signature.is_empty() { format!("fn {}", function.name) } else { function.signature.clone() };
        lines.push(format!("\n{}", style(signature).cyan()));
        lines.extend(function.doc.lines().map(|line| format!("    {line}").trim_end().to_owned()));
    }
    lines
}
