//! From a plugin's settings to a loaded plugin, in stages: [`grants`], [`read`], [`cache`] or [`compile`], [`init`] and
//! its snapshot. [`Recipe::load`] runs them in that order.

mod cache;
mod compile;
mod grants;
mod init;
mod loaded;
mod loader;
mod read;

pub use cache::{Cache, CacheUsage};
pub(crate) use init::printed_text;
pub(crate) use loaded::{Loaded, Owner};
pub(crate) use read::{Source, read_file};

use crate::services::{HostFn, JobServices, PluginServices, log_level};
use crate::spec::{Limits, LoadError, MAX_STACK, Outcome};
use crate::supervisor::{Artifact, Grant, Spec, Tenancy, Tenant};
use bytes::Bytes;
use loader::{Request, Secrecy};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use wexec_wire::info::{ABI_VERSION, ModuleInfo};
use wexec_wire::message::{Mount, PluginId, PluginSetup};
use wexec_wire::sys::confine::Access;

/// The settings of a plugin.
#[derive(Clone, Default)]
pub(crate) struct PluginSettings {
    pub(crate) name: String,
    pub(crate) limits: Limits,
    pub(crate) config: BTreeMap<String, String>,
    pub(crate) env: BTreeMap<String, String>,
    /// Each granted folder, its access, and where the guest sees it.
    pub(crate) mounts: Vec<((PathBuf, Access), String)>,
    pub(crate) scratch: Option<String>,
    /// Its jobs will have files, so it needs a scratch folder from the start, even if none is named.
    pub(crate) expects_files: bool,
    pub(crate) tenant: Tenant,
    pub(crate) reuse: bool,
    pub(crate) prestart: bool,
    pub(crate) host_fns: HashMap<String, HostFn>,
    pub(crate) runtime: Option<tokio::runtime::Handle>,
}

/// All that it takes to load a plugin.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub(crate) pool: Arc<Owner>,
    pub(crate) source: Source,
    pub(crate) settings: PluginSettings,
}

impl Recipe {
    /// If the plugin's `init` runs, what it printed and used is left in `init`, whether loading succeeds or not.
    pub(crate) async fn load(&self, init: &mut Option<Outcome<()>>) -> Result<Arc<Loaded>, LoadError> {
        let settings = &self.settings;
        let (mounts, grants) = self.grant().await?;
        let tenancy = Tenancy { tenant: settings.tenant.clone(), grants, scratch: settings.scratch.is_some() };
        if settings.prestart {
            self.pool.supervisor.prestart(tenancy.clone());
        }
        let host_functions = Some(settings.host_fns.keys().cloned().collect());
        let (module, artifact) = self.compile(self.source.clone(), Secrecy::Public, host_functions).await?;
        let info = Arc::new(artifact.description.info.clone());
        self.check(&info)?;

        let services = Arc::new(PluginServices {
            name: settings.name.clone(),
            tenant: settings.tenant.clone(),
            host_fns: settings.host_fns.clone(),
            runtime: settings.runtime.clone(),
        });
        let mut spec = Spec {
            id: PluginId(0),
            name: settings.name.clone(),
            setup: self.setup(&artifact, mounts),
            encoded_setup: Bytes::new(),
            artifact,
            limits: self.limits(),
            tenancy,
            seat: None,
            services: JobServices::default().with(&services),
        };
        if settings.expects_files {
            loaded::ensure_scratch(&mut spec);
        }
        let plugin = Loaded::open(self.pool.clone(), spec, info, services);
        if plugin.info.has_init { self.initialize(plugin, module, init).await } else { Ok(plugin) }
    }

    pub(crate) async fn inspect(&self) -> Result<ModuleInfo, LoadError> {
        let (_, artifact) = self.compile(self.source.clone(), Secrecy::Public, None).await?;
        Ok(artifact.description.info.clone())
    }

    /// The plugin's own and its pool's.
    fn limits(&self) -> Limits {
        self.settings.limits.or(self.pool.limits)
    }

    fn setup(&self, artifact: &Artifact, mounts: Vec<Mount>) -> PluginSetup {
        let (settings, description) = (&self.settings, &artifact.description);
        PluginSetup {
            name: settings.name.rsplit('/').next().unwrap_or_default().to_owned(),
            kind: description.info.kind,
            functions: description.info.functions.iter().map(|function| function.name.clone()).collect(),
            settings: artifact.settings,
            memory64: description.memory64,
            stack: self.limits().or(Limits::BUILT_IN).stack_size(),
            config: settings.config.clone(),
            env: settings.env.clone().into_iter().collect(),
            mounts,
            scratch: settings.scratch.clone(),
            reuse: settings.reuse,
            log_level: log_level(),
        }
    }

    /// Returns the mounts, and the grants that they count in. Those are sorted, so that plugins can share workers.
    async fn grant(&self) -> Result<(Vec<Mount>, Vec<Grant>), LoadError> {
        if self.settings.mounts.is_empty() {
            return Ok((Vec::new(), Vec::new()));
        }
        let wanted: Vec<_> = self.settings.mounts.iter().map(|(wanted, _)| wanted.clone()).collect();
        let granted =
            self.pool.loader.on_helper_thread(&self.settings.tenant, move |loader, _| loader.grant(&wanted)).await?;
        let mut grants = granted.clone();
        grants.sort_by_cached_key(Grant::key);
        grants.dedup_by_key(|grant| grant.key());
        let mount = |(grant, (_, guest)): (&Grant, &(_, String))| Mount {
            grant: grants.partition_point(|other| other.key() < grant.key()),
            guest: guest.clone(),
        };
        Ok((granted.iter().zip(&self.settings.mounts).map(mount).collect(), grants))
    }

    async fn compile(
        &self,
        source: Source,
        secrecy: Secrecy,
        host_functions: Option<BTreeSet<String>>,
    ) -> Result<(Bytes, Arc<Artifact>), LoadError> {
        let limits = self.limits().or(Limits::BUILT_IN);
        let request = Request {
            name: self.settings.name.clone(),
            tenant: self.settings.tenant.clone(),
            limits,
            secrecy,
            host_functions,
        };
        let compile = self.pool.loader.on_helper_thread(&self.settings.tenant, move |loader, abandoned| {
            // A snapshot is bounded by the memory limit that it was made under.
            let module =
                source.read(&request.name, limits.max_module.value().filter(|_| secrecy == Secrecy::Public))?;
            loader.artifact(request, &module, abandoned).map(|artifact| (module, artifact))
        });
        compile.await
    }

    fn check(&self, info: &ModuleInfo) -> Result<(), LoadError> {
        let module = self.settings.name.clone();
        let names: Vec<_> =
            info.host_functions.iter().filter(|name| !self.settings.host_fns.contains_key(*name)).cloned().collect();
        if let Some(found) = info.abi_version.filter(|&version| version != ABI_VERSION) {
            Err(LoadError::AbiVersion { module, found, supported: ABI_VERSION })
        } else if !info.unmet_imports.is_empty() {
            Err(LoadError::UnmetImports { module, imports: info.unmet_imports.clone() })
        } else if self.limits().stack.value() > Some(MAX_STACK) {
            Err(LoadError::Invalid { module, reason: "the stack limit can be at most 1 GiB".to_owned() })
        } else if !names.is_empty() {
            Err(LoadError::MissingHostFunctions { module, names })
        } else {
            Ok(())
        }
    }
}
