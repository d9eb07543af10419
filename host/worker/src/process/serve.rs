//! A worker's main loop.

use crate::engine::Runtimes;
use crate::entry::Pipes;
use crate::guests::Artifacts;
use crate::job::{self, Resources};
use crate::link::Link;
use crate::plugin::Plugin;
use crate::scratch::Scratch;
use crate::ticker::Ticker;
use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use wexec_wire::REPLIES_FD;
use wexec_wire::frame::{Decoder, FrameError};
use wexec_wire::message::{Extras, Failure, Measures, PluginId, PluginSetup, Report, Seat, ToWorker, WorkerSetup};
use wexec_wire::sys::fd;
use wexec_wire::sys::memory::{Footprint, Shared};
use wexec_wire::text::clip;

/// How many plugins in a worker keep an instance between jobs.
const MAX_LASTING: usize = 16;

type Plugins = BTreeMap<PluginId, Result<Plugin, Failure>>;

pub(crate) struct Worker {
    descriptors: File,
    resources: Resources,
}

impl Worker {
    /// Makes all that needs a thread or a system call which the filter will refuse.
    ///
    /// `received` is the control page, and then the folders of `setup`.
    pub(crate) fn start(
        pipes: &Pipes,
        setup: &WorkerSetup,
        seat: Seat,
        footprint: Option<Footprint>,
        descriptors: File,
        received: &[File],
    ) -> io::Result<Self> {
        let replies = fd::inherited(REPLIES_FD)?;
        fd::set_nonblocking(&replies)?;
        let control = Shared::map(&received[0])?;
        let mut folders = received[1..].iter().map(File::try_clone);
        let grants = setup.grants.iter().zip(&mut folders).map(|(&access, folder)| Ok((folder?, access)));
        let grants = grants.collect::<io::Result<_>>()?;
        let files = [pipes.input.try_clone()?, pipes.output.try_clone()?, replies];
        let link = &*Box::leak(Box::new(Link::new(control, files, seat, setup.patience)));
        // Without I/O, so that it opens no socket whichever features of tokio the embedder has.
        let executor = tokio::runtime::Builder::new_current_thread().enable_time().max_blocking_threads(16).build()?;
        let resources = Resources {
            link,
            ticker: Ticker::start(link, pipes.input.try_clone()?)?,
            executor,
            grants,
            scratch: folders.next().transpose()?.map(Scratch::new),
            is_dedicated: setup.is_dedicated,
            footprint: footprint.map(|footprint| &*Box::leak(Box::new(footprint))),
            kept: Default::default(),
        };
        Ok(Self { descriptors, resources })
    }

    /// Serves until the host closes the pipe.
    pub(crate) fn serve(mut self, decoder: Decoder, mut runtimes: Runtimes) -> Result<(), FrameError> {
        let link = self.resources.link;
        link.resume(decoder);
        let executor = self.resources.executor.handle().clone();
        let _context = executor.enter();

        let mut plugins: Plugins = BTreeMap::new();
        // The plugins that reuse instances, with the one that ran last at the back.
        let mut reusing = VecDeque::new();
        let no_extras = Extras::default();
        // The plugin of the last job, and perhaps a store for its next.
        let (mut last, mut ready) = (None, None);
        loop {
            let is_resting = link.is_resting();
            if is_resting {
                self.resources.ticker.park();
            }
            let message = link.receive(is_resting)?;
            let is_repeat =
                matches!(&message, ToWorker::Job(order) if last.replace(order.plugin) == Some(order.plugin));
            let store = ready.take().filter(|_| is_repeat);
            match message {
                ToWorker::Load(id) => {
                    let setup: PluginSetup =
                        postcard::from_bytes(&link.take_bulk()).map_err(|_| FrameError::Malformed)?;
                    let mut files =
                        fd::receive_descriptors(self.descriptors.as_fd(), 1 + usize::from(setup.has_image))?;
                    let artifacts = Artifacts { code: files.remove(0), image: files.pop() };
                    let plugin = Plugin::load(&mut runtimes, setup, &artifacts);
                    plugins.insert(id, plugin.map_err(|error| Failure::Load(clip(format!("{error:#}").as_bytes()))));
                }
                ToWorker::Unload(id) => drop(plugins.remove(&id)),
                ToWorker::Forget(id) => drop(self.resources.kept.remove(&id)),
                ToWorker::Job(order) => {
                    let extras = order.extras.as_deref().unwrap_or(&no_extras);
                    if !link.claim(&order, extras) {
                        continue;
                    }
                    if reusing.back() != Some(&order.plugin) {
                        limit_lasting_instances(&mut plugins, &mut reusing, order.plugin);
                    }
                    match plugins.get_mut(&order.plugin).ok_or(FrameError::Malformed)? {
                        Ok(plugin) => {
                            let may_make_ready = job::run(&mut self.resources, plugin, store, &order, extras);
                            if may_make_ready && is_repeat && link.is_idle() {
                                ready = job::make_ready(&self.resources, plugin);
                            }
                        }
                        Err(failure) => {
                            let (verdict, usage) = (Err(failure.clone()), Measures::default());
                            let report = Report { seq: order.seq, verdict, usage, attachments: None };
                            link.report(report, [&[]; 2]);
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
