//! A host that forks.

use crate::fixture::*;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use std::collections::BTreeSet;
use wexec::{JobError, LoadError, PoolError};
use wexec_sys::HostEnd;
use wexec_sys::process::exit_now;

#[test]
fn a_fork_is_refused_and_dropping_what_it_inherited_harms_no_worker() {
    guest("probe");
    in_own_process(|| {
        let pool = pool(1);
        let (plugin, sleeper) = (probe(&pool), HostEnd::launch("/bin/sleep".as_ref(), &["sleep".into(), "600".into()]));
        let (mut counter, sleeper) = (plugin.instance().unwrap(), sleeper.unwrap());
        let job = act(&plugin).submit(&json!(["spin"]));
        eventually("the job runs", || pool.stats().busy == 1);
        let workers = pool.stats().workers;

        // SAFETY: the child only uses wexec and the allocator, which glibc keeps usable after a fork.
        let ForkResult::Parent { child } = (unsafe { fork() }).unwrap() else {
            let checks = std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || {
                assert!(matches!(counter.call::<_, u64>("count", &()), Err(JobError::Pool(PoolError::Forked))));
                assert!(matches!(pool.load(guest("probe")), Err(LoadError::Pool(PoolError::Forked))));
                assert_mentions(job.wait().error_message().unwrap(), &["forked"]);
                assert_mentions(act(&plugin).map([json!([])]).next().unwrap().error_message().unwrap(), &["forked"]);
                drop((counter, plugin, pool, sleeper));
                assert_eq!(probe(&self::pool(1)).call::<_, u64>("count", &()).unwrap(), 1);
            }));
            exit_now(checks.is_err().into())
        };
        assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
        assert_eq!(counter.call::<_, u64>("count", &()).unwrap(), 1);
        assert!(is_alive(sleeper.child.pid()) && !job.is_finished());
        assert_eq!(BTreeSet::from_iter(pool.stats().workers), BTreeSet::from_iter(workers));
    });
}
