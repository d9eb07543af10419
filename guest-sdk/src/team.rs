//! One computation on many workers, each with a lasting instance of this plugin.
//!
//! Workers are numbered from 0 and split, in order, into groups of equal size. A collective is over a [`Scope`]: all
//! workers in it have to call it, with the same type of element, and its root is the first of them. If they cannot all
//! get there, each gets an error that says who waited for what. Outside a team, a plugin is a team of one.
//!
//! ```
//! use wexec_guest::team::{self, Reduce, Scope};
//!
//! /// The mean of the numbers of all workers.
//! #[wexec_guest::export]
//! fn mean(shard: Vec<f64>) -> Result<f64, team::TeamError> {
//!     let mut totals = [shard.iter().sum(), shard.len() as f64];
//!     team::all_reduce(Scope::Team, Reduce::Sum, &mut totals)?;
//!     Ok(totals[0] / totals[1])
//! }
//! # assert_eq!(mean(vec![1.0, 2.0]), Ok(1.5));
//! ```

use crate::abi;
use std::fmt;

/// Who takes part in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// All workers.
    Team = 0,
    /// Those of the caller's group.
    Group = 1,
}

/// How [`all_reduce`] combines elements. Integer sums and products wrap, and an integer mean is rounded towards zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Reduce {
    Sum = 0,
    Product = 1,
    Min = 2,
    Max = 3,
    Mean = 4,
}

/// Why a step of the team could not be taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TeamError(String);

impl fmt::Display for TeamError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for TeamError {}

/// The numbers that workers exchange: integers of up to 64 bits, `f32` and `f64`.
pub trait Element: Copy + Default + sealed::Number {}

mod sealed {
    /// Only primitive numbers have this, so any bytes are a value of it.
    pub trait Number {
        const CODE: u32;
    }
}

macro_rules! elements {
    ($($type:ty = $code:literal)*) => {$(
        impl Element for $type {}
        impl sealed::Number for $type {
            const CODE: u32 = $code;
        }
    )*};
}

elements!(u8 = 0 i8 = 1 u16 = 2 i16 = 3 u32 = 4 i32 = 5 u64 = 6 i64 = 7 f32 = 8 f64 = 9);

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Barrier = 0,
    Broadcast = 1,
    Scatter = 2,
    Gather = 3,
    AllGather = 4,
    AllReduce = 5,
    Send = 6,
    Receive = 7,
}

fn step<T: Element>(operation: Operation, scope: Scope, detail: usize, data: &[T]) -> Result<Vec<T>, TeamError> {
    // No team is so large, and the host then says that there is no such worker.
    let detail = detail.min(0xff_ffff) as u32;
    abi::team_call(operation, scope as u32, T::CODE | detail << 8, data).map_err(TeamError)
}

/// This worker's number in the team, from 0.
pub fn worker_id() -> usize {
    abi::team_info(0)
}

/// The size of the team.
pub fn num_workers() -> usize {
    abi::team_info(1)
}

/// How many groups the team has.
pub fn num_groups() -> usize {
    abi::team_info(2)
}

fn group_size() -> usize {
    num_workers() / num_groups()
}

/// The number of this worker's group, from 0.
pub fn group() -> usize {
    worker_id() / group_size()
}

/// This worker's number in its group, from 0.
pub fn rank() -> usize {
    worker_id() % group_size()
}

/// Waits until all have come here.
pub fn barrier(scope: Scope) -> Result<(), TeamError> {
    step::<u8>(Operation::Barrier, scope, 0, &[]).map(drop)
}

fn is_root(scope: Scope) -> bool {
    if scope == Scope::Team { worker_id() == 0 } else { rank() == 0 }
}

/// Gives everyone the root's `data`. That of the others is ignored.
pub fn broadcast<T: Element>(scope: Scope, data: &[T]) -> Result<Vec<T>, TeamError> {
    step(Operation::Broadcast, scope, 0, if is_root(scope) { data } else { &[] })
}

/// Gives everyone an equal part of the root's `data`, in worker order. That of the others is ignored.
pub fn scatter<T: Element>(scope: Scope, data: &[T]) -> Result<Vec<T>, TeamError> {
    step(Operation::Scatter, scope, 0, if is_root(scope) { data } else { &[] })
}

/// Gives the root, and only it, everyone's `data` in worker order. All must have the same length.
pub fn gather<T: Element>(scope: Scope, data: &[T]) -> Result<Option<Vec<T>>, TeamError> {
    step(Operation::Gather, scope, 0, data).map(|all| is_root(scope).then_some(all))
}

/// Gives everyone everyone's `data`, in worker order. All must have the same length.
pub fn all_gather<T: Element>(scope: Scope, data: &[T]) -> Result<Vec<T>, TeamError> {
    step(Operation::AllGather, scope, 0, data)
}

/// Replaces each element of `data` by its reduction over all workers. All must have the same length.
///
/// Elements are combined in worker order, so floats come out the same, bit for bit, on every worker and every run.
pub fn all_reduce<T: Element>(scope: Scope, reduce: Reduce, data: &mut [T]) -> Result<(), TeamError> {
    step(Operation::AllReduce, scope, reduce as usize, data).map(|reduced| data.copy_from_slice(&reduced))
}

/// Sends `data` to the worker `to`. It only waits while 1024 messages of this worker, or 64 MiB, are not yet received.
pub fn send<T: Element>(to: usize, data: &[T]) -> Result<(), TeamError> {
    step(Operation::Send, Scope::Team, to, data).map(drop)
}

/// Waits for the next message that the worker `from` sends here, in this call of the team or an earlier one.
pub fn recv<T: Element>(from: usize) -> Result<Vec<T>, TeamError> {
    step(Operation::Receive, Scope::Team, from, &[])
}

/// Sends `data` to the worker of the same rank in the next group.
pub fn send_to_next_group<T: Element>(data: &[T]) -> Result<(), TeamError> {
    if group() + 1 == num_groups() {
        return Err(TeamError(format!("worker {} is in the last group, so there is no next one", worker_id())));
    }
    send(worker_id() + group_size(), data)
}

/// Waits for the next message from the worker of the same rank in the previous group.
pub fn recv_from_prev_group<T: Element>() -> Result<Vec<T>, TeamError> {
    let first = || TeamError(format!("worker {} is in the first group, so there is no previous one", worker_id()));
    recv(worker_id().checked_sub(group_size()).ok_or_else(first)?)
}
