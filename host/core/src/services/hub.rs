//! Where the workers of a team meet: matches their steps, holds their messages, and sees when they wait in vain.
//!
//! Calls are numbered, and one worker may be calls ahead of another. `R` is the way back to a worker that waits.

use bytes::Bytes;
use std::collections::{BTreeMap, VecDeque};
use wexec_wire::team::{Answer, Collective, Element, Step};

/// A `send` waits while this much of its worker's earlier messages has not been received.
const MAX_UNRECEIVED_BYTES: usize = 64 << 20;
const MAX_UNRECEIVED: usize = 1024;

pub(crate) struct Hub<R> {
    workers: Vec<Worker<R>>,
    /// The calls in which workers have waited in vain, and how. All their later steps fail too, since a worker that
    /// gave up on one step must not pair its next with another's first.
    deadlocked: BTreeMap<u64, String>,
}

struct Worker<R> {
    /// It has returned from all calls before this one.
    call: u64,
    waiting: Option<Waiting<R>>,
    sent: VecDeque<Message>,
}

struct Waiting<R> {
    step: Step,
    bytes: Bytes,
    replier: R,
}

struct Message {
    to: usize,
    call: u64,
    element: Element,
    bytes: Bytes,
}

/// Workers that can go on.
pub(crate) enum Release<R> {
    One(R, Answer),
    All { collective: Collective, element: Element, root: usize, passed: Vec<Bytes>, repliers: Vec<R> },
}

impl<R> Release<R> {
    pub(crate) fn bytes_to_combine(&self) -> usize {
        match self {
            Self::All { collective: Collective::AllReduce(_), passed, .. } => passed.iter().map(Bytes::len).sum(),
            _ => 0,
        }
    }

    pub(crate) fn answers(self) -> Vec<(R, Answer)> {
        match self {
            Self::One(replier, answer) => vec![(replier, answer)],
            Self::All { collective, element, root, passed, repliers } => {
                match collective.combine(element, root, passed) {
                    Ok(each) => repliers.into_iter().zip(each.into_iter().map(Ok)).collect(),
                    Err(why) => repliers.into_iter().map(|replier| (replier, Err(why.clone()))).collect(),
                }
            }
        }
    }
}

impl<R> Hub<R> {
    pub(crate) fn new(workers: usize) -> Self {
        let workers = (0..workers).map(|_| Worker { call: 0, waiting: None, sent: VecDeque::new() });
        Self { workers: workers.collect(), deadlocked: BTreeMap::new() }
    }

    pub(crate) fn arrive(&mut self, id: usize, call: u64, step: Step, bytes: Bytes, replier: R) -> Vec<Release<R>> {
        let worker = &mut self.workers[id];
        if worker.waiting.is_some() || call < worker.call {
            return vec![Release::One(replier, Err("a worker takes one step at a time".to_owned()))];
        }
        (worker.call, worker.waiting) = (call, Some(Waiting { step, bytes, replier }));
        self.settle()
    }

    /// The worker has returned from `call`.
    pub(crate) fn leave(&mut self, id: usize, call: u64) -> Vec<Release<R>> {
        let worker = &mut self.workers[id];
        let left = worker.waiting.take_if(|_| worker.call <= call).map(|it| Release::One(it.replier, Ok(Vec::new())));
        worker.call = worker.call.max(call + 1);
        let oldest = self.workers.iter().map(|worker| worker.call).min().unwrap_or(0);
        self.deadlocked.retain(|&call, _| call >= oldest);
        left.into_iter().chain(self.settle()).collect()
    }

    /// Follows who waits for whom, from `id` to a worker that does not wait.
    pub(crate) fn straggler(&self, id: usize) -> usize {
        let chain = std::iter::successors(Some(id), |&id| self.awaited(id).first().copied());
        chain.take(self.workers.len()).last().unwrap_or(id)
    }

    fn settle(&mut self) -> Vec<Release<R>> {
        let mut releases = Vec::new();
        loop {
            let before = releases.len();
            for id in 0..self.workers.len() {
                self.try_step(id, &mut releases);
            }
            if releases.len() == before {
                let Some((call, why)) = self.find_deadlock() else { return releases };
                self.deadlocked.insert(call, why);
            }
        }
    }

    fn is_in(&self, id: usize, call: u64, step: &Step) -> bool {
        self.workers[id].call == call && self.workers[id].waiting.as_ref().is_some_and(|it| it.step == *step)
    }

    fn try_step(&mut self, id: usize, releases: &mut Vec<Release<R>>) {
        let call = self.workers[id].call;
        let Some(step) = self.workers[id].waiting.as_ref().map(|waiting| waiting.step.clone()) else { return };
        let answer = match step {
            _ if self.deadlocked.contains_key(&call) => Err(self.deadlocked[&call].clone()),
            Step::Together(collective, element, ref among) => {
                if id == among.start && among.clone().all(|other| self.is_in(other, call, &step)) {
                    let all = self.workers[among.clone()].iter_mut().filter_map(|worker| worker.waiting.take());
                    let (passed, repliers) = all.map(|waiting| (waiting.bytes, waiting.replier)).unzip();
                    releases.push(Release::All { collective, element, root: id, passed, repliers });
                }
                return;
            }
            Step::Send(element, to) => {
                let Worker { sent, waiting, .. } = &mut self.workers[id];
                if sent.len() >= MAX_UNRECEIVED
                    || sent.iter().map(|it| it.bytes.len()).sum::<usize>() >= MAX_UNRECEIVED_BYTES
                {
                    return;
                }
                sent.extend(waiting.as_mut().map(|it| Message {
                    to,
                    call,
                    element,
                    bytes: std::mem::take(&mut it.bytes),
                }));
                Ok(Vec::new())
            }
            Step::Receive(element, from) => {
                // Not one from a later call, which would be there or not depending on timing.
                let sent = &mut self.workers[from].sent;
                match sent.iter().position(|it| it.to == id && it.call <= call).and_then(|index| sent.remove(index)) {
                    Some(message) if message.element == element => Ok(vec![message.bytes]),
                    Some(other) => {
                        Err(format!("worker {id} expected `{element}`, but worker {from} sent `{}`", other.element))
                    }
                    None => return,
                }
            }
        };
        releases.extend(self.workers[id].waiting.take().map(|waiting| Release::One(waiting.replier, answer)));
    }

    /// The workers that `id` waits for: all of them, or for a `send`, any.
    fn awaited(&self, id: usize) -> Vec<usize> {
        let worker = &self.workers[id];
        match worker.waiting.as_ref().map(|waiting| &waiting.step) {
            None => Vec::new(),
            Some(step @ Step::Together(_, _, among)) => {
                among.clone().filter(|&other| !self.is_in(other, worker.call, step)).collect()
            }
            Some(Step::Send(..)) => {
                (0..self.workers.len()).filter(|&other| worker.sent.iter().any(|it| it.to == other)).collect()
            }
            Some(&Step::Receive(_, from)) => vec![from],
        }
    }

    /// Returns the earliest call in which some workers can never go on, and who waits for what.
    fn find_deadlock(&self) -> Option<(u64, String)> {
        let awaited: Vec<_> = (0..self.workers.len()).map(|id| self.awaited(id)).collect();
        let has_returned = |other: usize, id: usize| self.workers[other].call > self.workers[id].call;
        // Start from all that wait, and strike out those that may yet go on.
        let mut is_stuck: Vec<_> = self.workers.iter().map(|worker| worker.waiting.is_some()).collect();
        loop {
            let may_go_on = |&id: &usize| {
                let mut may_come = awaited[id].iter().map(|&other| !is_stuck[other] && !has_returned(other, id));
                match self.workers[id].waiting.as_ref().map(|waiting| &waiting.step) {
                    Some(Step::Send(..)) => may_come.any(|it| it),
                    _ => may_come.all(|it| it),
                }
            };
            let freed: Vec<_> = (0..is_stuck.len()).filter(|&id| is_stuck[id]).filter(may_go_on).collect();
            if freed.is_empty() {
                break;
            }
            for id in freed {
                is_stuck[id] = false;
            }
        }
        let stuck = || self.workers.iter().enumerate().filter(|&(id, _)| is_stuck[id]);
        let call = stuck().map(|(_, worker)| worker.call).min()?;
        let describe = |(id, worker): (usize, &Worker<R>)| {
            let other = *awaited[id].iter().find(|&&other| is_stuck[other] || has_returned(other, id))?;
            let fate = if has_returned(other, id) { ", which had returned" } else { "" };
            Some(format!("worker {id} waited in {} for worker {other}{fate}", worker.waiting.as_ref()?.step))
        };
        let waits: Vec<_> = stuck().filter(|(_, worker)| worker.call == call).filter_map(describe).take(16).collect();
        Some((call, format!("the team is stuck: {}", waits.join("; "))))
    }
}

#[cfg(test)]
mod tests;
