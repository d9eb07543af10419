//! What a call of a team takes.

use super::Team;
use crate::spec::{Bytes, Input, JobError, Payload};
use crate::submit::{Draft, KeptResults};
use std::fmt;
use std::sync::Arc;
use wexec_wire::message::Codec;

/// The input of a team's call: `&value` for all workers, [`TeamInput::each`], or `&kept`.
#[derive(Debug)]
pub struct TeamInput(Result<Inputs, String>);

#[derive(Debug)]
enum Inputs {
    Same(Bytes),
    Each(Vec<Bytes>),
    Kept(Kept),
}

impl<I: Input + ?Sized> From<&I> for TeamInput {
    fn from(input: &I) -> Self {
        Self(input.encode(Codec::Json).map(Inputs::Same))
    }
}

impl From<&Kept> for TeamInput {
    fn from(kept: &Kept) -> Self {
        Self(Ok(Inputs::Kept(kept.clone())))
    }
}

impl TeamInput {
    /// One input for each worker, in worker order.
    pub fn each<'a, I: Input + ?Sized + 'a>(inputs: impl IntoIterator<Item = &'a I>) -> Self {
        Self(inputs.into_iter().map(|input| input.encode(Codec::Json)).collect::<Result<_, _>>().map(Inputs::Each))
    }

    pub(super) fn jobs(&self, team: &Team, name: &str) -> Result<Vec<Draft>, JobError> {
        let (inputs, workers) =
            (self.0.as_ref().map_err(|why| JobError::InvalidInput(why.clone()))?, team.members.len());
        let job = |worker: usize| {
            let function = team.members[worker].function::<Bytes, Payload>(name)?;
            match inputs {
                Inputs::Same(input) => Ok(function.job(input).draft),
                Inputs::Each(each) if each.len() == workers => Ok(function.job(&each[worker]).draft),
                Inputs::Each(each) => {
                    Err(JobError::InvalidInput(format!("there are {} inputs for {workers} workers", each.len())))
                }
                Inputs::Kept(kept) => {
                    let mut job = function.job(&Bytes::default()).draft;
                    job.choices().options.extras.kept_input = Some(team.ledger.id_of(&kept.0)?);
                    Ok(job)
                }
            }
        };
        (0..workers).map(job).collect()
    }

    pub(super) fn into_kept(self) -> Vec<Arc<KeptResults>> {
        if let Ok(Inputs::Kept(kept)) = self.0 { vec![kept.0] } else { Vec::new() }
    }
}

/// The results of [`Team::keep`], each on the worker that made it. They are freed when the last clone is dropped and
/// the calls that take them have ended.
#[derive(Clone)]
pub struct Kept(pub(super) Arc<KeptResults>);

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kept").field(&self.0.id.0).finish()
    }
}
