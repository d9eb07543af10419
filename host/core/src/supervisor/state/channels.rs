//! The channels to all workers. Most of a large pool is idle, so whatever is done at each step is done only to those
//! that are attended: the channels that have been asked for since they were last quiet.

use crate::supervisor::scheduler::WorkerId;
use crate::supervisor::worker::channel::Channel;
use crate::sync::IdMap;
use std::ops::{Index, IndexMut};

/// The index of an attended channel holds until [`Channels::leave_quiet`] or [`Channels::remove`].
#[derive(Default)]
pub(super) struct Channels {
    /// The attended ones come first.
    all: Vec<Channel>,
    attended: usize,
    indices: IdMap<WorkerId, usize>,
}

impl Channels {
    pub(super) fn insert(&mut self, channel: Channel) {
        let worker = channel.id;
        self.indices.insert(worker, self.all.len());
        self.all.push(channel);
        self.attend(worker);
    }

    /// Returns the index of a worker's channel, which is attended from now on.
    pub(super) fn attend(&mut self, worker: WorkerId) -> Option<usize> {
        let index = *self.indices.get(&worker)?;
        if index < self.attended {
            return Some(index);
        }
        self.swap(index, self.attended);
        self.attended += 1;
        Some(self.attended - 1)
    }

    pub(super) fn attended(&self) -> &[Channel] {
        &self.all[..self.attended]
    }

    pub(super) fn all(&self) -> &[Channel] {
        &self.all
    }

    /// Runs `is_quiet` on each attended channel, and stops attending to those for which it holds.
    pub(super) fn leave_quiet(&mut self, mut is_quiet: impl FnMut(&mut Channel) -> bool) {
        for index in (0..self.attended).rev() {
            if is_quiet(&mut self.all[index]) {
                self.attended -= 1;
                self.swap(index, self.attended);
            }
        }
    }

    /// Takes out an attended channel.
    pub(super) fn remove(&mut self, index: usize) -> Channel {
        let last = self.all.len() - 1;
        self.attended -= 1;
        self.swap(index, self.attended);
        self.swap(self.attended, last);
        self.indices.remove(&self.all[last].id);
        self.all.remove(last)
    }

    pub(super) fn take_all(&mut self) -> Vec<Channel> {
        std::mem::take(self).all
    }

    fn swap(&mut self, one: usize, other: usize) {
        if one != other {
            self.all.swap(one, other);
            self.indices.extend([one, other].map(|index| (self.all[index].id, index)));
        }
    }
}

impl Index<usize> for Channels {
    type Output = Channel;

    fn index(&self, index: usize) -> &Channel {
        &self.all[index]
    }
}

impl IndexMut<usize> for Channels {
    fn index_mut(&mut self, index: usize) -> &mut Channel {
        &mut self.all[index]
    }
}
