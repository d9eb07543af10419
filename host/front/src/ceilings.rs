//! The limits of a machine that runs the jobs of others. Those jobs may lower them, but not raise them.

use crate::spec::Target;
use crate::spec::limit_table::{self, LIMITS, LimitInfo};
use wexec_core::{Limit, Limits};

/// A limit that is higher than its ceiling.
pub struct Excess {
    limit: &'static LimitInfo,
    own: Limit<u64>,
    most: Limit<u64>,
}

impl Excess {
    /// Names both numbers. `owner` is who set the ceiling.
    pub fn explain(&self, owner: &str) -> String {
        let [own, most] = [self.own, self.most].map(|it| limit_table::spell(self.limit.unit, it));
        format!("its limit, {own}, is above the `--{}` of {owner}, {most}", self.limit.flag())
    }
}

/// Finds a limit that is higher in `limits` than in `ceilings`.
pub fn first_above(limits: &Limits, ceilings: &Limits) -> Option<Excess> {
    // An `init` that has no limit of its own has that of a job.
    let ceilings = &ceilings.init_timeout(ceilings.init_timeout.or(ceilings.timeout));
    let is_above = |limit: &&LimitInfo| match ((limit.get)(limits), (limit.get)(ceilings)) {
        (Limit::Value(own), Limit::Value(most)) => own > most,
        (Limit::Unlimited, Limit::Value(_)) => true,
        _ => false,
    };
    LIMITS.iter().find(is_above).map(|limit| Excess { limit, own: (limit.get)(limits), most: (limit.get)(ceilings) })
}

/// Finds a limit of `target`, or of its plugin, that is above its ceiling.
pub fn excess_of(target: &Target, ceilings: &Limits) -> Option<Excess> {
    [target.limits, target.plugin_limits].iter().find_map(|limits| first_above(limits, ceilings))
}

/// The most bytes that the module of `target` may have.
pub fn module_bytes(target: &Target, ceilings: &Limits) -> u64 {
    limit_table::module_bytes(target.limits.or(target.plugin_limits).or(*ceilings))
}
