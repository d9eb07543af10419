//! A worker's main loop.

use crate::host::{Host, Ticker};
use crate::kinds::{Artifacts, Runtimes};
use crate::run::{self, Plugin, Resources};
use crate::wasi::Scratch;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use wexec_sys::memory::Footprint;
use wexec_sys::{Access, ChildEnd, Folder, Handle, HandleReceiver, PageFile, PageTable, SealedArtifact, Shared};
use wexec_wire::frame::{Decoder, FrameError};
use wexec_wire::message::{
    ArtifactId, Extras, Failure, Measures, PluginId, PluginSetup, Report, Seat, ToWorker, WorkerSetup,
};
use wexec_wire::text::clip;

/// How many plugins in a worker keep an instance between jobs.
const MAX_LASTING: usize = 16;

type Plugins = BTreeMap<PluginId, Result<Plugin, Failure>>;

pub(super) struct Worker {
    handles: HandleReceiver,
    resources: Resources,
}

impl Worker {
    /// Makes all that needs a thread or a system call which the filter will refuse.
    ///
    /// `folders` are those of `setup`: its grants, and then any scratch folder.
    pub(super) fn start(
        end: &ChildEnd,
        setup: &WorkerSetup,
        seat: Seat,
        (footprint, page_table): (Option<Footprint>, Option<PageTable>),
        (handles, control): (HandleReceiver, Handle),
        folders: &[(Folder, Access)],
    ) -> io::Result<Self> {
        let mut folders = folders.iter().map(|(folder, access)| Ok((folder.try_clone()?, *access)));
        let grants = folders.by_ref().take(setup.grants.len()).collect::<io::Result<_>>()?;
        let host = Host::connect(Shared::map(&control)?, end.with_socket()?, seat, setup.patience)?;
        // Without I/O, so that it opens no socket whichever features of tokio the embedder has.
        let executor = tokio::runtime::Builder::new_current_thread().enable_time().max_blocking_threads(16).build()?;
        let resources = Resources {
            host,
            ticker: Ticker::start(host, end.input.try_clone()?)?,
            executor,
            grants,
            scratch: folders.next().transpose()?.map(|(folder, _)| Scratch::new(folder)),
            is_dedicated: setup.is_dedicated,
            footprint: footprint.map(|footprint| &*Box::leak(Box::new(footprint))),
            page_table: page_table.map(|table| &*Box::leak(Box::new(table))),
            layers: Vec::new(),
            kept: Default::default(),
        };
        Ok(Self { handles, resources })
    }

    fn receive_artifact(&self, ArtifactId(id): ArtifactId) -> io::Result<SealedArtifact> {
        let handle = self.handles.receive(1)?.remove(0);
        // SAFETY: for a `Load` the host sends only artifacts, which it has sealed or held as a compiler process made them.
        // The handshake has checked that its compilers are of this build.
        Ok(unsafe { SealedArtifact::new(id, handle) })
    }

    /// Serves until the host closes the pipe.
    pub(super) fn serve(mut self, decoder: Decoder, mut runtimes: Runtimes) -> Result<(), FrameError> {
        let host = self.resources.host;
        host.transport.resume(decoder);
        let executor = self.resources.executor.handle().clone();
        let _context = executor.enter();

        let mut plugins: Plugins = BTreeMap::new();
        // The plugins that reuse instances, with the one that ran last at the back.
        let mut reusing = VecDeque::new();
        let no_extras = Extras::default();
        // The plugin of the last job, and perhaps a store for its next.
        let (mut last, mut ready) = (None, None);
        loop {
            let is_resting = host.meter.is_resting();
            if is_resting {
                self.resources.ticker.park();
            }
            let message = host.transport.receive(is_resting)?;
            let is_repeat =
                matches!(&message, ToWorker::Job(order) if last.replace(order.plugin) == Some(order.plugin));
            let store = ready.take().filter(|_| is_repeat);
            match message {
                ToWorker::Load { plugin: id, code, image, baseline } => {
                    let setup: PluginSetup =
                        postcard::from_bytes(&host.transport.take_bulk()).map_err(|_| FrameError::Malformed)?;
                    let code = self.receive_artifact(code)?;
                    let image = image.map(|id| self.receive_artifact(id)).transpose()?;
                    let baseline = baseline.map(|id| self.receive_artifact(id)).transpose()?;
                    let artifacts = Artifacts { code, image, baseline };
                    let plugin = Plugin::load(&mut runtimes, setup, artifacts, self.resources.is_dedicated);
                    plugins.insert(id, plugin.map_err(|error| Failure::Load(clip(format!("{error:#}").as_bytes()))));
                }
                ToWorker::LikeLast(_) => return Err(FrameError::Malformed),
                ToWorker::Unload(id) => drop(plugins.remove(&id)),
                ToWorker::Forget(id) => drop(self.resources.kept.remove(&id)),
                ToWorker::Layers(ids) => {
                    let files = self.handles.receive(ids.len())?.into_iter().map(PageFile::from);
                    self.resources.layers = ids.into_iter().zip(files).collect();
                }
                ToWorker::Job(order) => {
                    let extras = order.extras.as_deref().unwrap_or(&no_extras);
                    if !host.claim(&order, extras) {
                        continue;
                    }
                    if reusing.back() != Some(&order.plugin) {
                        limit_lasting_instances(&mut plugins, &mut reusing, order.plugin);
                    }
                    match plugins.get_mut(&order.plugin).ok_or(FrameError::Malformed)? {
                        Ok(plugin) => {
                            let may_make_ready = run::run(&mut self.resources, plugin, store, &order, extras);
                            if may_make_ready && is_repeat && host.transport.is_idle() {
                                ready = run::make_ready(&self.resources, plugin);
                            }
                        }
                        Err(failure) => {
                            let (verdict, usage) = (Err(failure.clone()), Measures::default());
                            let report = Report { seq: order.seq, verdict, usage, attachments: None };
                            host.report(report, [&[]; 2]);
                        }
                    }
                }
            }
        }
    }
}

/// Drops the instance that was used least recently if there would be too many with that of `next`.
fn limit_lasting_instances(plugins: &mut Plugins, reusing: &mut VecDeque<PluginId>, next: PluginId) {
    if matches!(plugins.get(&next), Some(Ok(plugin)) if plugin.setup.reuse) {
        reusing.retain(|&other| other != next);
        reusing.push_back(next);
    }
    if reusing.len() > MAX_LASTING
        && let Some(Ok(oldest)) = reusing.pop_front().and_then(|oldest| plugins.get_mut(&oldest))
    {
        oldest.lasting = None;
    }
}
