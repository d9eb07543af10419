//! What a call of a team takes.

use super::Team;
use crate::error::JobError;
use crate::job::JobBuilder;
use crate::pool::Supervisor;
use crate::value::{Bytes, Input, Payload};
use crate::wire::message::{Codec, KeptId, PluginId};
use std::fmt;
use std::sync::Arc;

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

    pub(super) fn jobs(&self, team: &Team, name: &str) -> Result<Vec<JobBuilder<Payload>>, JobError> {
        let (inputs, workers) =
            (self.0.as_ref().map_err(|why| JobError::InvalidInput(why.clone()))?, team.members.len());
        let job = |worker: usize| {
            let function = team.members[worker].function::<Bytes, Payload>(name)?;
            match inputs {
                Inputs::Same(input) => Ok(function.job(input)),
                Inputs::Each(each) if each.len() == workers => Ok(function.job(&each[worker])),
                Inputs::Each(each) => {
                    Err(JobError::InvalidInput(format!("there are {} inputs for {workers} workers", each.len())))
                }
                Inputs::Kept(kept) => kept
                    .id_in(team)
                    .map(|id| function.job(&Bytes::default()).options(|it| it.extras.kept_input = Some(id))),
            }
        };
        (0..workers).map(job).collect()
    }

    pub(super) fn into_kept(self) -> Vec<Kept> {
        if let Ok(Inputs::Kept(kept)) = self.0 { vec![kept] } else { Vec::new() }
    }
}

/// The results of [`Team::keep`], each on the worker that made it. They are freed when the last clone is dropped and
/// the calls that take them have ended.
#[derive(Clone)]
pub struct Kept(Arc<Results>);

struct Results {
    id: KeptId,
    supervisor: Arc<Supervisor>,
    members: Vec<PluginId>,
}

impl Kept {
    pub(super) fn new(team: &Team) -> Self {
        let (supervisor, members) =
            (team.supervisor().clone(), team.members.iter().map(|member| member.spec().id).collect());
        Self(Arc::new(Results { id: KeptId(supervisor.next_id()), supervisor, members }))
    }

    pub(super) fn id(&self) -> KeptId {
        self.0.id
    }

    pub(super) fn id_in(&self, team: &Team) -> Result<KeptId, JobError> {
        let is_ours =
            Arc::ptr_eq(&self.0.supervisor, team.supervisor()) && self.0.members[0] == team.members[0].spec().id;
        is_ours
            .then_some(self.0.id)
            .ok_or_else(|| JobError::InvalidInput("the results are kept by another team".to_owned()))
    }
}

impl Drop for Results {
    fn drop(&mut self) {
        self.supervisor.with(|state| self.members.iter().for_each(|&member| state.forget(member, self.id)));
    }
}

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kept").field(&self.0.id.0).finish()
    }
}
