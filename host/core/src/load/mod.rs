//! From a plugin's settings to a loaded plugin, in stages: [`grants`], [`read`], [`cache`] or [`compile`], [`init`] and
//! its snapshot. A [`script`] takes its engine in place of compiling, with its [`packages`] and the modules that it wants
//! [preloaded](preload). [`Recipe::load`] runs them in that order. A [`saved`] state has its module with it, and runs no `init`.

mod cache;
mod compile;
mod engines;
mod grants;
mod init;
mod loaded;
mod loader;
mod memo;
mod packages;
mod preload;
mod read;
mod room;
mod saved;
mod script;
mod state_format;

pub use cache::{Cache, CacheUsage};
pub use engines::{Engines, Image};
pub(crate) use init::with_printed;
pub(crate) use loaded::{Loaded, Owner};
pub(crate) use loader::Stores;
pub(crate) use read::{Source, read_file};
pub use script::leave_room_to_parse;

use crate::http::Settings as NetworkSettings;
use crate::services::{HostFn, JobServices, PluginServices, log_level};
use crate::spec::{Language, Limits, LoadError, MAX_STACK, Outcome, escape_line};
use crate::supervisor::{Artifact, Grant, Spec, Tenancy, Tenant};
use bytes::Bytes;
use loader::{Input, Request};
use read::Code;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;
use tokio::sync::{Semaphore, SemaphorePermit};
use wexec_engine_abi::bytecode;
use wexec_sys::Access;
use wexec_wire::info::{ABI_VERSION, ModuleInfo, ModuleKind, spellings};
use wexec_wire::message::{Mount, PluginId, PluginSetup, Repeat, Script};

/// The default stack of a script. An interpreter's frames are large, and it should reach its own limit first.
const SCRIPT_STACK: u64 = 32 << 20;

/// What a front end knows of how a script will be used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ExpectedUse {
    /// Loading checks its syntax, lists its functions, and keeps what that has compiled.
    #[default]
    Any,
    /// Its functions will be called, so its top level runs at load and not when one is first looked up.
    Calls,
    /// It will run once, as a program. Loading may leave it to that job to check its syntax, and then lists no functions.
    OneRun,
}

/// The settings of a plugin.
#[derive(Clone, Default)]
pub(crate) struct PluginSettings {
    pub(crate) name: String,
    /// Set if the module is a script.
    pub(crate) language: Option<Language>,
    /// Set if that has named one.
    pub(crate) engine: Option<String>,
    pub(crate) expected: ExpectedUse,
    pub(crate) limits: Limits,
    /// Higher limits on memory and disk, which only hold for restoring a saved state.
    pub(crate) state_limits: Limits,
    pub(crate) config: BTreeMap<String, String>,
    pub(crate) env: BTreeMap<String, String>,
    /// Each granted folder, its access, and where the guest sees it.
    pub(crate) mounts: Vec<((PathBuf, Access), String)>,
    /// The guest's paths of those that hold packages.
    pub(crate) packages: Vec<String>,
    pub(crate) preload: Vec<String>,
    pub(crate) has_rich_values: bool,
    pub(crate) scratch: Option<String>,
    /// Its jobs will have files, so it needs a scratch folder from the start, even if none is named.
    pub(crate) expects_files: bool,
    pub(crate) tenant: Tenant,
    pub(crate) reuse: bool,
    pub(crate) prestart: bool,
    pub(crate) seed: Option<u64>,
    pub(crate) clock: Option<SystemTime>,
    /// If set, its `init` waits for one of these places.
    pub(crate) init_places: Option<Arc<Semaphore>>,
    pub(crate) host_fns: HashMap<String, HostFn>,
    pub(crate) network: NetworkSettings,
}

/// All that it takes to load a plugin.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub(crate) pool: Arc<Owner>,
    pub(crate) source: Source,
    pub(crate) settings: PluginSettings,
}

struct Compiled {
    artifact: Arc<Artifact>,
    /// These three are for an engine. They are as in [`Spec`] and [`PluginSetup`].
    image: Option<Arc<Artifact>>,
    baseline: Option<Arc<Artifact>>,
    script: Option<Script>,
}

impl Recipe {
    /// If the plugin's `init` runs, what it printed and used is left in `init`, whether loading succeeds or not.
    pub(crate) async fn load(&self, init: &mut Option<Outcome<()>>) -> Result<Arc<Loaded>, LoadError> {
        if let Source::Saved(state) = &self.source {
            return Box::pin(self.restore(state.clone())).await;
        }
        let plugin = self.open().await?;
        if plugin.spec.setup.script.is_none() {
            if plugin.info.kind == ModuleKind::Script {
                let reason = "it is an engine, which only runs scripts; give the script instead".to_owned();
                return Err(LoadError::Invalid { module: self.settings.name.clone(), reason });
            }
            if !plugin.info.has_init {
                return Ok(plugin);
            }
            let _place = self.place_for_init().await;
            return plugin.initialize(init).await;
        }
        let engine = self.with_imports(plugin).await?;
        if self.settings.expected == ExpectedUse::OneRun && script::can_check_itself(&engine) {
            return Ok(script::undescribed(&engine));
        }
        let script = script::describe(&engine).await?;
        if self.settings.expected == ExpectedUse::Calls || matches!(self.source, Source::Snippets(_)) {
            let _place = self.place_for_init().await;
            script.callable(init).await?;
        }
        Ok(script)
    }

    /// Gives the engine of a script its preloaded modules, and Python's the bytecode of its packages.
    async fn with_imports(&self, engine: Arc<Loaded>) -> Result<Arc<Loaded>, LoadError> {
        let (settings, spec, mut host_fns) = (&self.settings, &engine.spec, HashMap::new());
        if settings.packages.is_empty() && settings.preload.is_empty() {
            return Ok(engine);
        }
        if settings.language == Some(Language::Python) && !settings.packages.is_empty() {
            let mounts = spec.setup.mounts.iter().filter(|mount| settings.packages.contains(&mount.guest));
            let folders = mounts.map(|mount| spec.tenancy.grants[mount.grant].clone()).collect();
            host_fns.insert(bytecode::LOOK_UP.to_owned(), packages::look_up_function(&engine, folders).await?);
        }
        let network = engine.services.network.clone();
        // Other plugins start from the same image, so it is made with nothing that only this one is given.
        let as_any_plugin =
            |it: &mut PluginServices| (it.host_fns, it.network) = (host_fns.clone(), Default::default());
        let engine = match settings.preload[..] {
            [] => engine,
            _ => preload::preloaded(&engine.with_services(as_any_plugin), &settings.preload).await?,
        };
        host_fns.extend(settings.host_fns.clone());
        Ok(engine.with_services(|it| (it.host_fns, it.network) = (host_fns, network)))
    }

    async fn place_for_init(&self) -> Option<SemaphorePermit<'_>> {
        self.settings.init_places.as_ref()?.acquire().await.ok()
    }

    /// Returns the state that starting an engine leaves.
    pub(crate) async fn start_engine(&self) -> Result<Bytes, LoadError> {
        let mut init = None;
        let state = self.open().await?.run_init(&mut init).await;
        state.map_err(|error| with_printed(error, init.as_ref()))
    }

    /// Does all of loading that runs no code of the guest's.
    async fn open(&self) -> Result<Arc<Loaded>, LoadError> {
        let settings = &self.settings;
        let repeat = self.repeat()?;
        let (mounts, grants) = self.grant().await?;
        let network = self.grant_network().await?;
        let tenancy = Tenancy { tenant: settings.tenant.clone(), grants, scratch: settings.scratch.is_some() };
        if settings.prestart {
            self.pool.supervisor.prestart(tenancy.clone());
        }
        let host_functions = Some(settings.host_fns.keys().cloned().collect());
        let Compiled { artifact, image, baseline, script } = self.compile(host_functions).await?;
        let info = Arc::new(artifact.description.info.clone());
        self.check(&info)?;

        let services = Arc::new(PluginServices {
            name: settings.name.clone(),
            tenant: settings.tenant.clone(),
            host_fns: if script.is_some() { settings.host_fns.clone() } else { self.imported_host_fns(&info) },
            network,
        });
        let mut spec = Spec {
            id: PluginId(0),
            name: settings.name.clone(),
            setup: self.setup(&artifact, image.as_deref(), mounts, services.network.has_hosts(), repeat, script),
            encoded_setup: Bytes::new(),
            artifact,
            image,
            top_level_image: baseline.clone(),
            baseline,
            engine: settings.engine.clone(),
            has_preloaded: false,
            limits: self.limits(),
            tenancy,
            seat: None,
            services: JobServices::default().with(&services),
        };
        if settings.expects_files {
            loaded::ensure_scratch(&mut spec);
        }
        Ok(Loaded::open(self.pool.clone(), spec, info, services))
    }

    pub(crate) async fn inspect(&self) -> Result<ModuleInfo, LoadError> {
        if self.settings.language.is_some() {
            let plugin = self.open().await?;
            let plugin = if plugin.spec.setup.script.is_some() { script::describe(&plugin).await? } else { plugin };
            return Ok(ModuleInfo::clone(&plugin.info));
        }
        Ok(self.compile(None).await?.artifact.description.info.clone())
    }

    /// The plugin's own and its pool's.
    fn limits(&self) -> Limits {
        let limits = self.settings.limits.or(self.pool.limits);
        if self.settings.language.is_some() { limits.stack(limits.stack.or(SCRIPT_STACK.into())) } else { limits }
    }

    fn repeat(&self) -> Result<Repeat, LoadError> {
        let PluginSettings { name, seed, clock, reuse, .. } = &self.settings;
        let refuse = |reason: &str| LoadError::Invalid { module: name.clone(), reason: reason.to_owned() };
        if *reuse && (seed.is_some() || clock.is_some()) {
            return Err(refuse("jobs that reuse instances depend on their worker, and so can have no seed or clock"));
        }
        let nanos = |time: SystemTime| i64::try_from(time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos()).ok();
        let clock = clock.map(|time| nanos(time).ok_or_else(|| refuse("a clock has to start between 1970 and 2262")));
        Ok(Repeat { seed: *seed, clock: clock.transpose()?.map(i64::cast_unsigned) })
    }

    fn setup(
        &self,
        artifact: &Artifact,
        image: Option<&Artifact>,
        mounts: Vec<Mount>,
        has_network: bool,
        repeat: Repeat,
        script: Option<Script>,
    ) -> PluginSetup {
        let (settings, description) = (&self.settings, &artifact.description);
        let placeholders = || settings.network.placeholders().map(|(name, placeholder)| (name.clone(), placeholder));
        PluginSetup {
            name: settings.name.rsplit(std::path::is_separator).next().unwrap_or_default().to_owned(),
            kind: description.info.kind,
            functions: description.info.functions.iter().map(|function| function.name.clone()).collect(),
            settings: artifact.settings,
            memory64: description.memory64,
            grows_tables: description.grows_tables,
            stack: self.limits().or(Limits::BUILT_IN).stack_size(),
            config: placeholders().chain(settings.config.clone()).collect(),
            env: settings.env.clone().into_iter().chain(placeholders()).collect(),
            mounts,
            scratch: settings.scratch.clone(),
            keeps_scratch: false,
            reuse: settings.reuse,
            has_network,
            log_level: log_level(),
            has_image: image.is_some(),
            holdings: Vec::new(),
            lines: description.lines.clone(),
            runs_init: description.info.has_init && script.is_none(),
            is_restored: false,
            repeat,
            script: script.map(|script| Script { has_rich_values: settings.has_rich_values, ..script }),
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

    async fn grant_network(&self) -> Result<crate::http::Access, LoadError> {
        let PluginSettings { name, env, tenant, network, .. } = &self.settings;
        let module = name.clone();
        if let Some((name, _)) = network.placeholders().find(|(name, _)| env.contains_key(*name)) {
            let reason = format!("`{}` is both a variable and a secret; leave out the variable", escape_line(name));
            return Err(LoadError::Invalid { module, reason });
        }
        let (client, owner, settings) = (self.pool.http.clone(), tenant.clone(), network.clone());
        let grant = move || client.grant(owner, &settings).map_err(|reason| LoadError::Invalid { module, reason });
        if network.names_files() { self.pool.loader.on_helper_thread(tenant, |_, _| grant()).await } else { grant() }
    }

    async fn compile(&self, host_functions: Option<BTreeSet<String>>) -> Result<Compiled, LoadError> {
        let (settings, limits) = (&self.settings, self.limits().or(Limits::BUILT_IN));
        let (source, language, packages) = (self.source.clone(), settings.language, settings.packages.clone());
        let mounts = settings.mounts.iter().filter(|(_, guest)| !packages.contains(guest));
        let folders: Vec<_> = mounts.map(|((host, _), guest)| (host.clone(), guest.clone())).collect();
        let engine = settings.engine.clone();
        // Programs and top levels share the image that preloading makes.
        let may_be_program = settings.expected != ExpectedUse::Calls && settings.preload.is_empty();
        let request = Request {
            name: settings.name.clone(),
            tenant: settings.tenant.clone(),
            limits,
            is_image: false,
            is_repeatable: settings.seed.is_some(),
            host_functions,
        };
        let compile = self.pool.loader.on_helper_thread(&settings.tenant, move |loader, abandoned| {
            match source.read(&request.name, language, &limits)? {
                Code::Wasm(module) => Ok(Compiled {
                    artifact: loader.artifact(request, &Input::Bytes(module), abandoned)?,
                    image: None,
                    baseline: None,
                    script: None,
                }),
                Code::Script(language, source) => {
                    let name = engine.as_deref().unwrap_or(language.default_engine());
                    let engine = |image| loader.engine(request.clone(), (name, language, image), abandoned);
                    let first = Image::for_top_level(source.as_ref());
                    let [artifact, baseline] = engine(first)?;
                    let is_program = first == Image::Base && may_be_program;
                    let image = if is_program { engine(Image::Programs)?[1].clone() } else { baseline.clone() };
                    let script = Some(script::for_engine(&request, language, source, packages, &folders));
                    Ok(Compiled { artifact, image: Some(image), baseline: Some(baseline), script })
                }
                Code::Saved(state) => saved::compile(loader, request, (&state, packages), abandoned),
            }
        });
        compile.await
    }

    /// The embedder may give a host function under any of its spellings.
    fn host_fn(&self, name: &str) -> Option<&HostFn> {
        spellings(name).iter().find_map(|spelling| self.settings.host_fns.get(spelling))
    }

    /// Each under the name by which the module calls it. Only a script reaches any other, since it does not say which it
    /// calls.
    fn imported_host_fns(&self, info: &ModuleInfo) -> HashMap<String, HostFn> {
        info.host_functions.iter().filter_map(|name| Some((name.clone(), self.host_fn(name)?.clone()))).collect()
    }

    fn check(&self, info: &ModuleInfo) -> Result<(), LoadError> {
        let module = self.settings.name.clone();
        let is_script = info.kind == ModuleKind::Script;
        let names: Vec<_> = info.host_functions.iter().filter(|name| self.host_fn(name).is_none()).cloned().collect();
        if let Some(found) = info.abi_version.filter(|&version| version != ABI_VERSION) {
            Err(LoadError::AbiVersion { module, found, supported: ABI_VERSION })
        } else if !info.unmet_imports.is_empty() {
            Err(LoadError::UnmetImports { module, imports: info.unmet_imports.clone() })
        } else if self.limits().stack.value() > Some(MAX_STACK) {
            Err(LoadError::Invalid { module, reason: "the stack limit can be at most 1 GiB".to_owned() })
        } else if !(is_script || self.settings.packages.is_empty() && self.settings.preload.is_empty()) {
            let reason = "only a script can have packages or preloaded modules".to_owned();
            Err(LoadError::Invalid { module, reason })
        } else if !is_script && self.settings.has_rich_values {
            Err(LoadError::Invalid { module, reason: "only a script can have rich values".to_owned() })
        } else if !is_script && self.settings.engine.is_some() {
            Err(LoadError::Invalid { module, reason: "only a script can have an engine".to_owned() })
        } else if !names.is_empty() {
            Err(LoadError::MissingHostFunctions { module, names })
        } else {
            Ok(())
        }
    }
}
