//! Handing work and values between threads.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// Locks `mutex`. No code of the embedder's runs under these locks, so poison tells nothing.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`, which may reach the embedder's code, on a thread that has to go on. The panic hook tells of a panic.
pub(crate) fn contain(work: impl FnOnce()) {
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
}

/// A map whose keys are numbers that the pool counts out, so that no guest can choose them.
pub(crate) type IdMap<K, V> = HashMap<K, V, BuildHasherDefault<IdHasher>>;

#[derive(Default)]
pub(crate) struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, id: u64) {
        self.0 = (self.0 ^ id).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Remembers whom to wake. A thread that is polling passes a waker that does nothing, which costs nothing to keep.
pub(crate) fn register(slot: &mut Option<Waker>, context: &Context<'_>) {
    if !slot.as_ref().is_some_and(|waker| waker.will_wake(context.waker())) {
        *slot = Some(context.waker().clone());
    }
}

/// A place for one value that another thread will provide.
pub(crate) struct Slot<T>(Mutex<(Option<T>, Option<Waker>)>);

impl<T> Slot<T> {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new((None, None))))
    }

    pub(crate) fn fill(&self, value: T) {
        let mut slot = lock(&self.0);
        slot.0 = Some(value);
        let waker = slot.1.take();
        drop(slot);
        waker.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn is_filled(&self) -> bool {
        lock(&self.0).0.is_some()
    }

    pub(crate) fn poll(&self, context: &Context<'_>) -> Poll<T> {
        let (value, waker) = &mut *lock(&self.0);
        value.take().map_or_else(
            || {
                register(waker, context);
                Poll::Pending
            },
            Poll::Ready,
        )
    }
}

type Task = Box<dyn FnOnce() + Send>;

/// Threads for whatever may block: host functions, streams and loading. A task does not wait for another to end
/// unless there are very many.
#[derive(Default)]
pub(crate) struct Threads {
    state: Mutex<Crew>,
    work: Condvar,
}

#[derive(Default)]
struct Crew {
    tasks: VecDeque<Task>,
    idle: usize,
    alive: usize,
    dismissed: bool,
}

impl Threads {
    const MOST: usize = 512;
    const LINGER: Duration = Duration::from_secs(2);

    pub(crate) fn run(self: &Arc<Self>, task: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut crew = lock(&self.state);
        if crew.idle <= crew.tasks.len() && crew.alive < Self::MOST {
            let threads = self.clone();
            match std::thread::Builder::new().name("wexec-task".to_owned()).spawn(move || threads.serve()) {
                Ok(_) => crew.alive += 1,
                Err(error) if crew.alive == 0 => return Err(error),
                Err(_) => {}
            }
        }
        crew.tasks.push_back(Box::new(task));
        drop(crew);
        self.work.notify_one();
        Ok(())
    }

    /// Lets the threads go as soon as they have nothing to do.
    pub(crate) fn dismiss(&self) {
        lock(&self.state).dismissed = true;
        self.work.notify_all();
    }

    fn serve(&self) {
        let mut crew = lock(&self.state);
        loop {
            crew.idle += 1;
            let has_nothing = |crew: &mut Crew| crew.tasks.is_empty() && !crew.dismissed;
            crew =
                self.work.wait_timeout_while(crew, Self::LINGER, has_nothing).unwrap_or_else(PoisonError::into_inner).0;
            crew.idle -= 1;
            let Some(task) = crew.tasks.pop_front() else { break };
            drop(crew);
            contain(task);
            crew = lock(&self.state);
        }
        crew.alive -= 1;
    }
}
