//! A worker's main loop.

use super::engine::{MAX_LASTING, Runtimes};
use super::entry::Pipes;
use super::job::{self, Workplace};
use super::link::Link;
use super::plugin::Plugin;
use super::scratch::Scratch;
use super::ticker::Ticker;
use crate::sys::fd;
use crate::sys::memory::{Footprint, Shared};
use crate::text::clip;
use crate::wire::frame::{Decoder, FrameError};
use crate::wire::message::{Extras, Failure, FromWorker, Measures, PluginId, Report, Seat, ToWorker, WorkerSetup};
use crate::wire::{DESCRIPTORS_FD, REPLIES_FD};
use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;

type Plugins = BTreeMap<PluginId, Result<Plugin, Failure>>;

pub(super) struct Worker {
    descriptors: File,
    place: Workplace,
}

impl Worker {
    /// Makes all that needs a thread or a system call which the filter will refuse.
    pub(super) fn start(
        pipes: &Pipes,
        setup: &WorkerSetup,
        seat: Seat,
        footprint: Option<Footprint>,
    ) -> io::Result<Self> {
        let (replies, descriptors) = (fd::inherited(REPLIES_FD)?, fd::inherited(DESCRIPTORS_FD)?);
        fd::set_nonblocking(&replies)?;
        let control = Shared::map(&fd::receive_descriptor(descriptors.as_fd())?)?;
        let files = [pipes.input.try_clone()?, pipes.output.try_clone()?, replies];
        let link = &*Box::leak(Box::new(Link::new(control, files, seat, setup.patience)));
        // Without I/O, so that it opens no socket whichever features of tokio the embedder has.
        let executor = tokio::runtime::Builder::new_current_thread().enable_time().max_blocking_threads(16).build()?;
        let place = Workplace {
            link,
            ticker: Ticker::start(link, pipes.input.try_clone()?)?,
            executor,
            scratch: setup.scratch.as_ref().map(|path| Scratch::open(path.as_ref())).transpose()?,
            footprint: footprint.map(|footprint| &*Box::leak(Box::new(footprint))),
            kept: Default::default(),
        };
        Ok(Self { descriptors, place })
    }

    /// Serves until the host closes the pipe.
    pub(super) fn serve(mut self, decoder: Decoder) -> Result<(), FrameError> {
        let link = self.place.link;
        link.resume(decoder);
        let executor = self.place.executor.handle().clone();
        let _context = executor.enter();
        let mut runtimes = Runtimes::default();
        let mut plugins: Plugins = BTreeMap::new();
        // The plugins that reuse instances, with the one that ran last at the back.
        let mut reusing = VecDeque::new();
        let no_extras = Extras::default();
        loop {
            match link.receive()? {
                ToWorker::Load(id, setup) => {
                    let artifact = fd::receive_descriptor(self.descriptors.as_fd())?;
                    let plugin = Plugin::load(&mut runtimes, setup, &artifact);
                    plugins.insert(id, plugin.map_err(|error| Failure::Load(clip(format!("{error:#}").as_bytes()))));
                }
                ToWorker::Unload(id) => drop(plugins.remove(&id)),
                ToWorker::Forget(id) => drop(self.place.kept.remove(&id)),
                ToWorker::Job(order) => {
                    let extras = order.extras.as_deref().unwrap_or(&no_extras);
                    if !link.claim(order.seq, order.limits, extras) {
                        continue;
                    }
                    if reusing.back() != Some(&order.plugin) {
                        make_room(&mut plugins, &mut reusing, order.plugin);
                    }
                    match plugins.get_mut(&order.plugin).ok_or(FrameError::Malformed)? {
                        Ok(plugin) => job::run(&mut self.place, plugin, &order, extras),
                        Err(failure) => {
                            let (verdict, usage) = (Err(failure.clone()), Measures::default());
                            let report = Report { seq: order.seq, verdict, usage, collected: Vec::new() };
                            link.send(&FromWorker::Done(report), [&[]; 2]);
                        }
                    }
                }
            }
        }
    }
}

/// Keeps the instances of too many plugins from filling the allocator's pool before a job of `next`.
fn make_room(plugins: &mut Plugins, reusing: &mut VecDeque<PluginId>, next: PluginId) {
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
