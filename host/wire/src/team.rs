//! What a guest asks for with `team_call`, checked and given names. `docs/abi.md` has the numbers.

mod reduce;

pub use reduce::{Element, Reduction};

use crate::message::TeamCall;
use bytes::Bytes;
use std::fmt;
use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Among these workers, of which the first is the root.
    Together(Collective, Element, Range<usize>),
    Send(Element, usize),
    Receive(Element, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    Barrier,
    Broadcast,
    Scatter,
    Gather,
    AllGather,
    AllReduce(Reduction),
}

/// The parts of a reply, or the text of an error.
pub type Answer = Result<Vec<Bytes>, String>;

impl Step {
    pub fn parse(call: TeamCall, len: usize, worker: usize, workers: usize, group_size: usize) -> Result<Self, String> {
        let unknown = || format!("`team_call` does not know {call:?}");
        let (element, rest) = (Element::from_code(call.detail & 0xff).ok_or_else(unknown)?, call.detail >> 8);
        if !len.is_multiple_of(element.size()) {
            return Err(format!("{len} bytes are not a whole number of `{element}`"));
        }
        let first = worker / group_size * group_size;
        let among = [0..workers, first..first + group_size].into_iter().nth(call.scope as usize).ok_or_else(unknown)?;
        let peer = || match rest as usize {
            peer if peer == worker => Err(format!("worker {worker} cannot exchange messages with itself")),
            peer if peer >= workers => Err(format!("a team of {workers} has no worker {peer}")),
            peer => Ok(peer),
        };
        let collective = match call.operation {
            0 => Collective::Barrier,
            1 => Collective::Broadcast,
            2 => Collective::Scatter,
            3 => Collective::Gather,
            4 => Collective::AllGather,
            5 => Collective::AllReduce(Reduction::from_code(rest).ok_or_else(unknown)?),
            6 => return Ok(Self::Send(element, peer()?)),
            7 => return Ok(Self::Receive(element, peer()?)),
            _ => return Err(unknown()),
        };
        Ok(Self::Together(collective, element, among))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Together(collective, element, among) => {
                let among = format!("workers {} to {}", among.start, among.end - 1);
                match collective {
                    Collective::Barrier => write!(f, "`barrier` over {among}"),
                    Collective::AllReduce(reduction) => {
                        write!(f, "`all_reduce` ({reduction:?} of `{element}`) over {among}")
                    }
                    other => write!(f, "`{}` (of `{element}`) over {among}", other.name()),
                }
            }
            Self::Send(..) => f.write_str("`send`, with too many of its messages not yet received,"),
            Self::Receive(..) => f.write_str("`recv`"),
        }
    }
}

impl Collective {
    fn name(self) -> &'static str {
        match self {
            Self::Barrier => "barrier",
            Self::Broadcast => "broadcast",
            Self::Scatter => "scatter",
            Self::Gather => "gather",
            Self::AllGather => "all_gather",
            Self::AllReduce(_) => "all_reduce",
        }
    }

    /// Turns what the workers from `root` on have passed into what each of them gets.
    pub fn combine(self, element: Element, root: usize, passed: Vec<Bytes>) -> Result<Vec<Vec<Bytes>>, String> {
        let (count, len, name) = (passed.len(), passed[0].len(), self.name());
        let elements = |bytes: usize| bytes / element.size();
        let odd = passed.iter().position(|bytes| bytes.len() != len);
        if let Some(odd) = odd.filter(|_| matches!(self, Self::Gather | Self::AllGather | Self::AllReduce(_))) {
            let (first, other) = (elements(len), elements(passed[odd].len()));
            return Err(format!(
                "`{name}` needs equal lengths, but worker {root} passed {first} elements and worker {} passed {other}",
                root + odd
            ));
        }
        Ok(match self {
            Self::Barrier => vec![Vec::new(); count],
            Self::Broadcast => vec![vec![passed[0].clone()]; count],
            Self::Scatter if !elements(len).is_multiple_of(count) => {
                return Err(format!("`scatter` cannot split {} elements evenly among {count} workers", elements(len)));
            }
            Self::Scatter => {
                (0..count).map(|rank| vec![passed[0].slice(rank * len / count..(rank + 1) * len / count)]).collect()
            }
            Self::Gather => [passed].into_iter().chain(vec![Vec::new(); count - 1]).collect(),
            Self::AllGather => vec![passed; count],
            Self::AllReduce(reduction) => vec![vec![reduce::reduce(element, reduction, passed)]; count],
        })
    }
}

/// Answers a job that is in no team, and so is a team of one. Whatever it does with itself, it gets back what it passed.
pub fn alone(call: TeamCall, argument: &[u8]) -> Result<Vec<u8>, String> {
    match Step::parse(call, argument.len(), 0, 1, 1)? {
        Step::Together(Collective::Barrier, ..) => Ok(Vec::new()),
        Step::Together(..) => Ok(argument.to_vec()),
        Step::Send(..) | Step::Receive(..) => Err("a team of one has no other worker".to_owned()),
    }
}
