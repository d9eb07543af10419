//! The flags that every subcommand which runs guests has.

pub(crate) mod limits;
pub(crate) mod nats;
mod network;
mod repeat;
mod scripts;
pub(crate) mod service;

use crate::exit::Failure;
use crate::{signals, terminal};
use limits::LimitFlags;
use network::NetworkFlags;
use repeat::RepeatFlags;
use scripts::ScriptFlags;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use wexec::{Bytes, Cache, Limits, ModuleInfo, ModuleKind, PluginBuilder, Pool, PoolBuilder, Quota};
use wexec_front::bindings::spellings;
use wexec_front::registry::{Registry, language};
use wexec_front::spec::{Pair, json};

#[derive(Clone, clap::Args)]
pub(crate) struct Sandbox {
    #[command(flatten)]
    pub(crate) limits: LimitFlags,
    #[command(flatten)]
    pub(crate) grants: Grants,
    #[command(flatten)]
    pub(crate) repeat: RepeatFlags,
    #[command(flatten)]
    pub(crate) host: Host,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Grants")]
pub(crate) struct Grants {
    /// Let the guest read a folder, under the same path or as GUEST
    #[arg(long, value_name = "HOST[::GUEST]", value_parser = mount)]
    pub(crate) dir: Vec<(PathBuf, String)>,
    /// Let the guest read and change a folder
    #[arg(long, value_name = "HOST[::GUEST]", value_parser = mount)]
    pub(crate) dir_rw: Vec<(PathBuf, String)>,
    #[command(flatten)]
    pub(crate) scripts: ScriptFlags,
    /// Give each job an empty folder at this path, which may be `/`
    #[arg(long, value_name = "GUEST")]
    pub(crate) scratch: Option<String>,
    /// Set an environment variable
    #[arg(long, value_name = "K=V", value_parser = pair)]
    pub(crate) env: Vec<Pair>,
    /// Set a value for `wexec_guest::config`
    #[arg(long, value_name = "K=V", value_parser = pair)]
    pub(crate) config: Vec<Pair>,
    /// Stand in for a host function, which then always returns this value
    #[arg(long, value_name = "NAME=JSON", value_parser = stand_in)]
    pub(crate) host_fn: Vec<Pair>,
    #[command(flatten)]
    pub(crate) network: NetworkFlags,
}

impl Grants {
    /// The folders that the guest can only read.
    pub(crate) fn read_only(&self) -> impl Iterator<Item = &PathBuf> {
        self.dir.iter().map(|(host, _)| host).chain(&self.scripts.packages)
    }

    pub(crate) fn refuse_host_fn(&self) -> Result<(), Failure> {
        match self.host_fn[..] {
            [] => Ok(()),
            _ => Err(Failure::usage("`--host-fn` only works on this machine, and not with `--nats`")),
        }
    }
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Host")]
pub(crate) struct Host {
    /// Neither read nor write the compile cache
    #[arg(long)]
    no_cache: bool,
    /// Refuse to run where a layer of confinement is missing; `wexec doctor` lists them
    #[arg(long)]
    require_confinement: bool,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Tenants")]
pub(crate) struct Tenants {
    /// How many workers may exist, idle ones included [default: what descriptors and memory allow]
    #[arg(long, value_name = "N")]
    max_processes: Option<NonZeroUsize>,
    /// How many jobs of one tenant run at once [default: all that can]
    #[arg(long, value_name = "N")]
    tenant_workers: Option<NonZeroUsize>,
}

pub(crate) fn mount(text: &str) -> Result<(PathBuf, String), &'static str> {
    let same = wexec_sys::file::guest_path(text);
    match text.split_once("::").unwrap_or((text, &same)) {
        ("", _) | (_, "") => Err("write a folder such as `data`, or `data::/in` to give it another path"),
        (host, guest) => Ok((host.into(), guest.to_owned())),
    }
}

fn pair(text: &str) -> Result<Pair, &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write a key and its value, such as `lang=en`")
}

fn stand_in(text: &str) -> Result<Pair, String> {
    let (name, value) = pair(text).map_err(|_| "write a name and what the function returns, such as `price=12`")?;
    json::check(value.as_bytes(), 1)
        .map_err(|why| format!("{why}; a string needs its quotes, as in '{name}=\"text\"'"))?;
    Ok((name, value))
}

impl Host {
    /// Makes a pool that starts no spare worker.
    pub(crate) fn pool_for_one_job(&self) -> Result<Pool, Failure> {
        self.build(wexec_front::registry::for_one_job(Pool::builder()))
    }

    /// Signals cancel what the pool runs.
    fn build(&self, builder: PoolBuilder) -> Result<Pool, Failure> {
        signals::catch();
        let builder = builder.require_confinement(self.require_confinement).signal_check(signals::check);
        let builder = if self.no_cache { builder.cache(None::<Cache>) } else { builder };
        Ok(builder.build().inspect(signals::suspend_with)?)
    }
}

impl Sandbox {
    /// Makes the pool for a stream of jobs.
    pub(crate) fn pool(&self, workers: Option<NonZeroUsize>, tenants: &Tenants) -> Result<Pool, Failure> {
        let mut builder = Pool::builder();
        // No host function here keeps a job waiting, but a request does.
        if self.grants.network.allow_host.is_empty() {
            builder = builder.max_waiting(0);
        }
        if let Some(workers) = workers {
            builder = builder.workers(workers.get());
        }
        if let Some(processes) = tenants.max_processes {
            builder = builder.max_processes(processes.get());
        }
        if let Some(running) = tenants.tenant_workers {
            builder = builder.tenant_quota(Quota::default().running(running.get()));
        }
        self.host.build(builder)
    }

    /// Finds out at the start what would otherwise be wrong with every job, and which language each preloaded module is for.
    pub(crate) fn check_grants(&mut self, pool: &Pool) -> Result<(), Failure> {
        let Grants { dir, dir_rw, scripts, network, .. } = &self.grants;
        if !(dir.is_empty() && dir_rw.is_empty() && scripts.packages.is_empty() && network.is_empty()) {
            let plugin = self.apply_to_any_module(pool.plugin_bytes("(module)")).limits(Limits::default());
            scripts.packages.iter().fold(plugin, |plugin, folder| plugin.dir(folder, "/packages")).load()?;
        }
        self.grants.scripts = scripts.sorted(|language| self.apply_to_any_module(pool.script(language, "")))?;
        Ok(())
    }

    /// Warns of a stand-in that a module never calls. A script does not say what it calls.
    pub(crate) fn check_host_fns(&self, info: &ModuleInfo) {
        for (name, _) in self.grants.host_fn.iter().filter(|_| info.kind != ModuleKind::Script) {
            if !info.host_functions.iter().any(|imported| spellings(imported).contains(name)) {
                terminal::warn(format_args!(
                    "`--host-fn {name}` has no effect, since the module imports no such function"
                ));
            }
        }
    }

    pub(crate) fn apply(&self, plugin: PluginBuilder) -> PluginBuilder {
        self.grants.scripts.apply(self.apply_to_any_module(plugin))
    }

    fn apply_to_any_module(&self, plugin: PluginBuilder) -> PluginBuilder {
        let Grants { dir, dir_rw, scratch, env, config, host_fn, network, .. } = &self.grants;
        let plugin = self.repeat.apply(network.apply(plugin));
        let plugin = dir.iter().fold(plugin, |plugin, (host, guest)| plugin.dir(host, guest));
        let plugin = dir_rw.iter().fold(plugin, |plugin, (host, guest)| plugin.dir_rw(host, guest));
        let plugin = if let Some(guest) = scratch { plugin.scratch(guest) } else { plugin };
        let plugin = env.iter().fold(plugin, |plugin, (key, value)| plugin.env(key, value));
        let plugin = host_fn.iter().fold(plugin, |plugin, (name, value)| {
            let value = Bytes::from(value.clone().into_bytes());
            plugin.host_fn(name, move |_, _: Bytes| Ok(value.clone()))
        });
        config.iter().fold(plugin, |plugin, (key, value)| plugin.config(key, value)).limits(self.limits.0)
    }

    /// Loads the plugins that records or clients name, with these grants and limits.
    pub(crate) fn registry(&self, pool: Pool) -> Arc<Registry> {
        let sandbox = self.clone();
        Registry::new(pool, self.limits.0, move |plugin| {
            if language(&plugin).is_some() { sandbox.apply(plugin) } else { sandbox.apply_to_any_module(plugin) }
        })
    }
}
