//! The control page: memory that the host shares with one worker, since a busy worker does not read its pipe.
//!
//! The worker can write anything here at any time, so the host's side uses nothing that it reads as an index or a
//! length without bounding it.

use serde::{Deserialize, Serialize};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};
use std::time::Duration;
use wexec_sys::clock::monotonic;
use wexec_sys::{Shareable, SharedDoorbell};

/// How far apart the oldest and the newest job that a worker holds can be.
pub const WINDOW: usize = 256;

/// The size of the ring for guest output, in words.
const RING: usize = 32 << 10;
const WORD: usize = size_of::<u64>();
/// The size of a place for a report, in words. The first has the job's number and the report's length.
const POST: usize = 64;
/// The longest report that can be posted.
pub const MAX_POSTED: usize = (POST - 1) * WORD;

/// Numbers the jobs that are offered to one worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seq(pub u64);

/// One of a guest's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdio {
    Out = 0,
    Err = 1,
}

#[derive(Clone, Copy)]
enum Claim {
    TakenBack,
    Offered,
    Claimed,
    Cancelled,
}

/// A counter that one side writes and the other polls, on a cache line of its own.
#[repr(C, align(64))]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn get(&self) -> u64 {
        self.0.load(Acquire)
    }

    pub fn add(&self, count: usize) {
        self.0.store(self.0.load(Relaxed).wrapping_add(count as u64), Release);
    }
}

/// What is known of the running job even if its worker is killed.
#[repr(C, align(64))]
pub struct Progress {
    /// When it was claimed, in nanoseconds on the clock of [`Control::now`].
    pub started: AtomicU64,
    /// The worker's CPU time then, and at the last tick, in nanoseconds.
    pub cpu_at_start: AtomicU64,
    pub cpu: AtomicU64,
    pub memory: AtomicU64,
    pub fuel: AtomicU64,
}

#[repr(C)]
pub struct Control {
    /// How many bytes each side has put in its pipe. They let the other side poll without a system call.
    pub sent_to_worker: Counter,
    pub sent_to_host: Counter,
    pub progress: Progress,
    /// A job's [`Seq`] and [`Claim`], at its `Seq` modulo the window.
    claims: [AtomicU64; WINDOW],
    /// How many words have been put in and taken out of the ring, wrapping.
    ring_written: AtomicU32,
    ring_read: SharedDoorbell,
    /// Set while a message that asks the host to empty the ring is on its way.
    ring_announced: AtomicU32,
    /// Records of guest output: a word with the job, the stream and the length, and then the bytes.
    ring: [AtomicU64; RING],
    /// One more than the [`Seq`] of the last report that was posted.
    pub posts: Counter,
    /// Whether a thread of the host is polling, and will look at the posts before it stops.
    is_polled: Counter,
    /// Short reports, at their [`Seq`] modulo the window. Unlike the pipe, they cost neither side a system call, but they
    /// wake nobody.
    posted: [[AtomicU64; POST]; WINDOW],
    /// For how many nanoseconds the host has had its children stopped.
    suspended: AtomicU64,
}

// SAFETY: every field is an atomic integer, or made of them.
unsafe impl Shareable for Control {}

fn claim_word(seq: Seq, claim: Claim) -> u64 {
    seq.0 << 2 | claim as u64
}

fn post_header(seq: Seq, len: usize) -> u64 {
    seq.0 << 16 | len as u64
}

/// The last is filled up with zeros.
fn words_of(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let ((words, rest), mut last) = (bytes.as_chunks(), [0; WORD]);
    last[..rest.len()].copy_from_slice(rest);
    words.iter().copied().chain((!rest.is_empty()).then_some(last)).map(u64::from_le_bytes)
}

impl Control {
    fn slot(&self, seq: Seq) -> &AtomicU64 {
        &self.claims[seq.0 as usize % WINDOW]
    }

    /// Starting a job and taking it back are this one exchange, so exactly one of them succeeds.
    fn settle(&self, seq: Seq, claim: Claim) -> bool {
        let offered = claim_word(seq, Claim::Offered);
        self.slot(seq).compare_exchange(offered, claim_word(seq, claim), AcqRel, Acquire).is_ok()
    }

    fn ring_word(&self, position: u32) -> &AtomicU64 {
        &self.ring[position as usize % RING]
    }
}

/// The host's side.
impl Control {
    /// The worker must be stopped, or have had no job.
    pub fn set_suspended(&self, total: Duration) {
        self.suspended.store(total.as_nanos() as u64, SeqCst);
    }

    pub fn offer(&self, seq: Seq) {
        self.slot(seq).store(claim_word(seq, Claim::Offered), Release);
    }

    /// Returns whether the job is the host's again. If not, the worker has started it.
    pub fn take_back(&self, seq: Seq) -> bool {
        self.settle(seq, Claim::TakenBack)
    }

    pub fn is_claimed(&self, seq: Seq) -> bool {
        self.slot(seq).load(Acquire) != claim_word(seq, Claim::Offered)
    }

    /// Asks the worker to stop a job that it has started.
    pub fn cancel(&self, seq: Seq) {
        self.slot(seq).store(claim_word(seq, Claim::Cancelled), Release);
    }

    /// After unsetting this, the host has to look at the posts once more.
    pub fn set_polled(&self, is_polled: bool) {
        self.is_polled.0.store(is_polled.into(), Relaxed);
        if !is_polled {
            fence(SeqCst);
        }
    }

    /// Takes the report of the job `seq`, if that has been posted. It is copied to `room`.
    pub fn take_posted<'a>(&self, seq: Seq, room: &'a mut [u8; MAX_POSTED]) -> Option<&'a [u8]> {
        // Looking would fault in a page that a worker with few jobs never uses.
        if self.posts.get() <= seq.0 {
            return None;
        }
        let [header, words @ ..] = &self.posted[seq.0 as usize % WINDOW];
        let found = header.load(Acquire);
        let len = (found as u16 as usize).min(MAX_POSTED);
        if len == 0 || found != post_header(seq, len) {
            return None;
        }
        for (bytes, word) in room.as_chunks_mut().0.iter_mut().zip(&words[..len.div_ceil(WORD)]) {
            *bytes = word.load(Relaxed).to_le_bytes();
        }
        // The worker may be taking it back.
        (header.swap(0, AcqRel) == found).then_some(&room[..len])
    }

    /// Takes what the job `seq` has printed out of the ring.
    pub fn take_printed(&self, seq: Seq, mut each: impl FnMut(Stdio, &[u8])) {
        let start = self.ring_read.load(Relaxed);
        let available = self.ring_written.load(Acquire).wrapping_sub(start).min(RING as u32);
        let (mut taken, mut bytes) = (0, Vec::new());
        while taken < available {
            let at = start.wrapping_add(taken);
            let header = self.ring_word(at).load(Relaxed);
            let len = (header as u32 >> 1) as usize;
            let words = len.div_ceil(WORD) as u32;
            // A record that is empty would cost the host something, and count for nothing against the output limit.
            if (header >> 32) as u32 != seq.0 as u32 || len == 0 || words >= available - taken {
                break;
            }
            bytes.resize(words as usize, [0; WORD]);
            let mut at = at;
            for word in &mut bytes {
                at = at.wrapping_add(1);
                *word = self.ring_word(at).load(Relaxed).to_le_bytes();
            }
            each(if header & 1 == 0 { Stdio::Out } else { Stdio::Err }, &bytes.as_flattened()[..len]);
            taken += 1 + words;
        }
        if taken > 0 {
            self.ring_read.store(start.wrapping_add(taken), Release);
        }
    }

    /// Answers an announcement: does what [`Control::take_printed`] does, and lets a waiting worker go on.
    pub fn make_room(&self, seq: Seq, each: impl FnMut(Stdio, &[u8])) {
        self.ring_announced.swap(0, SeqCst);
        self.take_printed(seq, each);
        self.ring_read.ring();
    }
}

/// The worker's side.
impl Control {
    /// The clock of jobs: the monotonic one, without the time for which the pool was suspended. A stop takes a moment to
    /// arrive, so this can go back by that much.
    pub fn now(&self) -> Duration {
        loop {
            let (suspended, now) = (self.suspended.load(Acquire), monotonic());
            // The worker may have been stopped between the two readings.
            if self.suspended.load(Acquire) == suspended {
                return now.saturating_sub(Duration::from_nanos(suspended));
            }
        }
    }

    /// Returns whether the worker may start the job. If not, the host has taken it back.
    pub fn claim(&self, seq: Seq) -> bool {
        self.settle(seq, Claim::Claimed)
    }

    pub fn is_cancelled(&self, seq: Seq) -> bool {
        self.slot(seq).load(Relaxed) == claim_word(seq, Claim::Cancelled)
    }

    /// Posts the report of the job `seq`, which is at most [`MAX_POSTED`] long.
    pub fn post(&self, seq: Seq, report: &[u8]) {
        let [header, words @ ..] = &self.posted[seq.0 as usize % WINDOW];
        for (word, bytes) in words.iter().zip(words_of(report)) {
            word.store(bytes, Relaxed);
        }
        header.store(post_header(seq, report.len()), Release);
        self.posts.0.store(seq.0 + 1, Release);
    }

    /// Whether the host may be polling. This is only a hint.
    pub fn seems_polled(&self) -> bool {
        self.is_polled.get() != 0
    }

    /// Takes a report back, unless the host has it or is sure to see it. Returns whether it did.
    pub fn retract(&self, seq: Seq) -> bool {
        fence(SeqCst);
        !self.seems_polled() && self.posted[seq.0 as usize % WINDOW][0].swap(0, AcqRel) != 0
    }

    /// Puts as much of `bytes` in the ring as fits, and returns how much that was.
    pub fn print(&self, seq: Seq, stream: Stdio, bytes: &[u8]) -> usize {
        let start = self.ring_written.load(Relaxed);
        let free = RING.saturating_sub(start.wrapping_sub(self.ring_read.load(Acquire)) as usize);
        let bytes = &bytes[..bytes.len().min(free.saturating_sub(1) * WORD)];
        if bytes.is_empty() {
            return 0;
        }
        self.ring_word(start).store(seq.0 << 32 | (bytes.len() as u64) << 1 | stream as u64, Relaxed);
        let mut at = start.wrapping_add(1);
        for word in words_of(bytes) {
            self.ring_word(at).store(word, Relaxed);
            at = at.wrapping_add(1);
        }
        self.ring_written.store(at, Release);
        bytes.len()
    }

    /// Returns whether the host needs a message to look at the ring, because none is on its way.
    pub fn announce(&self) -> bool {
        self.ring_announced.swap(1, SeqCst) == 0
    }

    /// Forgets an announcement that was made for an earlier job.
    pub fn forget_announcement(&self) {
        if self.ring_announced.load(Relaxed) != 0 {
            self.ring_announced.store(0, SeqCst);
        }
    }

    /// Sleeps if the ring is full, for at most `timeout`.
    pub fn wait_for_room(&self, timeout: Duration) {
        let read = self.ring_read.load(Acquire);
        if self.ring_written.load(Relaxed).wrapping_sub(read) as usize >= RING - 1 {
            self.ring_read.wait(read, Some(timeout));
        }
    }
}

#[cfg(test)]
mod tests;
