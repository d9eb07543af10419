//! Saves and forks a lasting instance, and makes one from a state.

use crate::load::Loaded;
use crate::load::loader::{Abandoned, Loader};
use crate::load::state_format::{self, Manifest, Saved, SavedScript, SavedSession};
use crate::services::Signature;
use crate::spec::{self, JobError, Limit, Limits, Outcome, Payload, PoolError};
use crate::supervisor::{Layer, Options};
use bytes::Bytes;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use wexec_engine_abi::bytecode;
use wexec_sys::PageFile;
use wexec_wire::message::{Codec, Entry, Form, LayerId, MAX_LAYERS};

fn cannot(what: &str, why: impl std::fmt::Display) -> JobError {
    JobError::InvalidInput(format!("the state cannot be {what}: {why}"))
}

impl Loaded {
    fn limits_of_state(&self) -> Limits {
        self.room.raise(self.spec.limits.or(Limits::BUILT_IN))
    }

    /// Queues the job now. It has the time of a compiler, since its work follows the size of the state.
    fn run_on_state(
        self: &Arc<Self>,
        entry: Entry,
        input: Bytes,
        layers: Vec<Layer>,
    ) -> impl Future<Output = Result<Bytes, JobError>> + Send + use<> {
        let own = self.limits_of_state();
        let limits = own.timeout(own.compile_timeout).cpu_time(Limit::Unlimited).fuel(Limit::Unlimited);
        let mut options = Box::new(Options { layers, ..Options::default() });
        // A job that saves works from the worker's copy, and must not lose the instance if it is cancelled.
        options.extras.rollback = matches!(entry, Entry::Save(_));
        let outcome = self.submit(entry, input, limits, Some(options));
        async { bytes_of(outcome.await) }
    }

    fn check_copyable(&self, what: &str) -> Result<(), JobError> {
        self.spec.artifact.description.snapshot_obstacle.as_ref().map_or(Ok(()), |obstacle| Err(cannot(what, obstacle)))
    }

    /// The state is the one after all jobs that are queued now. A session gives the `signatures` of its host functions.
    pub(crate) fn save(
        self: &Arc<Self>,
        is_thin: bool,
        signatures: Option<Vec<Signature>>,
    ) -> impl Future<Output = Result<spec::Bytes, JobError>> + Send + use<> {
        let form = if is_thin { Form::Thin } else { Form::Whole };
        let manifest = self.check_copyable("saved").and_then(|()| self.manifest(is_thin, signatures));
        let started =
            manifest.map(|manifest| (manifest, self.run_on_state(Entry::Save(form), Bytes::new(), Vec::new())));
        let plugin = self.clone();
        async move {
            let (manifest, body) = started?;
            let (body, artifact) = (body.await?, plugin.spec.artifact.clone());
            let write = move |_: &Loader, _: &Abandoned| {
                let module = if is_thin { Ok(Bytes::new()) } else { artifact.origin.packed() };
                let module = module.map_err(|error| cannot("saved", error))?;
                state_format::write(&manifest, &module, &body)
                    .map(spec::Bytes::from)
                    .map_err(|why| cannot("saved", why))
            };
            plugin.pool.loader.on_helper_thread(&plugin.spec.tenancy.tenant, write).await
        }
    }

    fn manifest(&self, is_thin: bool, signatures: Option<Vec<Signature>>) -> Result<Manifest, JobError> {
        let (spec, setup) = (&self.spec, &self.spec.setup);
        if is_thin && spec.baseline.is_none() {
            return Err(cannot("saved as thin", "only a script or session whose engine is installed here can be"));
        }
        let mut host_functions: Vec<_> = match &signatures {
            Some(signatures) => signatures.iter().map(|signature| signature.name.clone()).collect(),
            None => self.services.host_fns.keys().filter(|name| *name != bytecode::LOOK_UP).cloned().collect(),
        };
        host_functions.sort();
        let script = setup.script.as_ref().map(|script| SavedScript {
            language: script.language.clone(),
            engine: spec.engine.clone(),
            engine_abi: spec.artifact.description.engine_abi.unwrap_or_default(),
            code_hash: spec.baseline.as_ref().map(|_| spec.artifact.origin.hash.to_string()),
            image_hash: spec.baseline.as_ref().filter(|_| is_thin).map(|image| image.origin.hash.to_string()),
            path: script.path.clone(),
            location: script.location.clone(),
            source: script.source.as_deref().map(str::to_owned),
            prepared: script.prepared.as_deref().map(str::to_owned),
            functions: self.info.functions.clone(),
            has_rich_values: script.has_rich_values,
        });
        Ok(Manifest {
            name: spec.name.clone(),
            module_len: spec.artifact.origin.len,
            seed: setup.repeat.seed,
            clock: setup.repeat.clock,
            rolls_back: self.rolls_back.load(Relaxed),
            host_functions,
            script,
            session: signatures
                .map(|signatures| SavedSession { folder: setup.scratch.clone().unwrap_or_default(), signatures }),
        })
    }

    /// Makes the instance of `dedicated`, which is a variant of this plugin, from the state that this was loaded from.
    pub(crate) async fn start_saved(&self, dedicated: &Arc<Self>, saved: &Saved) -> Result<(), JobError> {
        let (form, seed) = (if saved.is_thin() { Form::Thin } else { Form::Whole }, self.spec.setup.repeat.seed);
        let entry = Entry::Restore { form, reseeds: seed.is_none() || seed != saved.manifest.seed };
        dedicated.room.widen(&self.limits_of_state());
        dedicated.rolls_back.store(saved.manifest.rolls_back || saved.manifest.session.is_some(), Relaxed);
        dedicated.run_on_state(entry, saved.body.clone(), Vec::new()).await.map(drop)
    }

    /// Returns a twin of this lasting instance, in a worker of its own.
    pub(crate) async fn fork(self: Arc<Self>) -> Result<Arc<Self>, JobError> {
        self.check_copyable("forked")?;
        let twin = self.variant(|spec| spec.setup.is_restored = true);
        twin.rolls_back.store(self.rolls_back.load(Relaxed), Relaxed);
        // This job does nothing, but the twin's worker starts for it while the state is on its way.
        let started = twin.run_on_state(Entry::Fetch(Codec::Json), Bytes::new(), Vec::new());
        let (state, layers) = self.share().await?;
        twin.room.widen(&self.limits_of_state());
        twin.layers.lock().await.clone_from(&layers);
        let entry = Entry::Restore { form: Form::Shared, reseeds: self.spec.setup.repeat.seed.is_none() };
        let restored = twin.run_on_state(entry, state, layers);
        started.await?;
        restored.await.map(|_| twin)
    }

    /// Returns the state, and the layers that have its pages.
    async fn share(self: &Arc<Self>) -> Result<(Bytes, Vec<Layer>), JobError> {
        let mut layers = self.layers.lock().await;
        let file = PageFile::new()
            .map_err(|error| PoolError::CannotStart(format!("there is no file for its pages: {error}")))?;
        // It is listed first, since the worker may take it up even if this future is dropped.
        let new = layers.push_mut((LayerId(self.supervisor().next_id()), Arc::new(file.into()))).clone();
        let state = self.run_on_state(Entry::Save(Form::Shared), Bytes::new(), vec![new]).await?;
        let head = &state[..state.len().min(size_of::<u128>() * (MAX_LAYERS + 1))];
        let (in_use, _): (Vec<LayerId>, _) =
            postcard::take_from_bytes(head).map_err(|error| cannot("forked", error))?;
        layers.retain(|(id, _)| in_use.iter().take(MAX_LAYERS).any(|used| used == id));
        Ok((state, layers.clone()))
    }
}

fn bytes_of(outcome: Outcome<Payload>) -> Result<Bytes, JobError> {
    outcome.result.map(|payload| payload.bytes.into())
}
