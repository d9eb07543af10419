//! Drives the scheduler through seeded orders of events, and through simulated time.

use super::model::{DEDICATED, Model, Work, home, settings};
use super::*;
use proptest::prelude::*;

const PLUGINS: u64 = 8;

#[derive(Clone, Debug)]
enum Step {
    Submit { plugin: u64, bulk: bool, count: u16, bytes: usize },
    Cancel(usize),
    Expect(u64),
    Quota { plugin: u64, max_running: usize, max_queued: usize },
    Progress(usize, u8),
    SetInCall(usize, bool),
    Measure(usize, u64),
    Crash(usize),
    Wait(u64),
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn computing(takes: Duration) -> Work {
    Work { takes, waits: false }
}

fn single(plugin: u64) -> Lane {
    (PluginId(plugin), Traffic::Single)
}

fn take(model: &mut Model, step: Step) {
    let pick = |index: usize| model.processes.keys().nth(index % model.processes.len().max(1)).copied();
    match step {
        Step::Submit { plugin, bulk, count, bytes } => {
            let traffic = if bulk && plugin != DEDICATED { Traffic::Bulk } else { Traffic::Single };
            for _ in 0..count {
                model.submit((PluginId(plugin), traffic), bytes, computing(Duration::from_micros(5)));
            }
        }
        Step::Cancel(index) => {
            let chosen = model.open.iter().nth(index % model.open.len().max(1));
            if let Some((&job, &(lane, _))) = chosen.filter(|(job, _)| !model.is_held(**job)) {
                model.end(job);
                model.tell(Event::Withdrawn { job, lane });
            }
        }
        Step::Expect(DEDICATED) => {}
        Step::Expect(plugin) => model.tell(Event::Expected(home(plugin).0, model.terms(home(plugin).1))),
        Step::Quota { plugin, max_running, max_queued } => {
            model.set_quota(Terms { tenant: home(plugin).1, max_running, max_queued });
        }
        Step::Wait(millis) => model.now += ms(millis),
        Step::Progress(index, _) | Step::SetInCall(index, _) | Step::Measure(index, _) | Step::Crash(index) => {
            let Some(worker) = pick(index) else { return };
            match step {
                Step::Progress(_, jobs) => model.progress(worker, jobs),
                Step::SetInCall(_, is_in_call) => model.set_in_call(worker, is_in_call),
                Step::Measure(_, bytes) => model.tell(Event::Measured { worker, bytes }),
                _ => model.crash(worker),
            }
        }
    }
    model.settle();
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let count = prop_oneof![4 => 1..4_u16, 1 => 100..400_u16];
    let bytes = prop_oneof![9 => 0..100_usize, 1 => Just(1 << 20)];
    let step = prop_oneof![
        4 => (0..PLUGINS, any::<bool>(), count, bytes).prop_map(|(plugin, bulk, count, bytes)| Step::Submit { plugin, bulk, count, bytes }),
        1 => any::<usize>().prop_map(Step::Cancel),
        1 => (0..PLUGINS).prop_map(Step::Expect),
        1 => (0..PLUGINS, 1..3_usize, 0..5_usize).prop_map(|(plugin, max_running, max_queued)| Step::Quota { plugin, max_running, max_queued }),
        8 => (any::<usize>(), prop_oneof![Just(0), any::<u8>()]).prop_map(|(worker, jobs)| Step::Progress(worker, jobs)),
        5 => (any::<usize>(), prop::bool::weighted(0.7)).prop_map(|(worker, is_in_call)| Step::SetInCall(worker, is_in_call)),
        1 => (any::<usize>(), 0..900_u64).prop_map(|(worker, bytes)| Step::Measure(worker, bytes)),
        1 => any::<usize>().prop_map(Step::Crash),
        3 => prop_oneof![4 => 0..20_u64, 1 => 0..2000_u64].prop_map(Step::Wait),
    ];
    prop::collection::vec(step, 0..120)
}

/// Lets time pass while each of `busy` plugins always has jobs queued.
fn keep_busy(model: &mut Model, busy: &[(u64, Work)], millis: u64) {
    for _ in 0..millis {
        for &(plugin, work) in busy {
            while model.scheduler.plugins[&PluginId(plugin)].lanes[Traffic::Bulk as usize].len() < 24 {
                model.submit((PluginId(plugin), Traffic::Bulk), 1, work);
            }
        }
        model.tick();
    }
}

/// How many milliseconds a call of `plugin` takes meanwhile.
fn time_of_call(model: &mut Model, busy: &[(u64, Work)], plugin: u64) -> u64 {
    let call = model.submit(single(plugin), 1, Work::default()).unwrap();
    let has_ended = |_: &u64| {
        keep_busy(model, busy, 1);
        !model.open.contains_key(&call)
    };
    (1..2000).find(has_ended).expect("the call starves")
}

fn lengths() -> impl Strategy<Value = Duration> {
    prop_oneof![Just(Duration::from_micros(500)), (1..30_u64).prop_map(ms)]
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn every_job_ends_once_and_no_bound_is_passed_whatever_the_order_of_events(
        steps in steps(),
        (workers, max_waiting, more_processes) in (1..4_usize, 0..3_usize, 0..6_usize),
        jobs_per_worker in prop_oneof![Just(u64::MAX), 20..300_u64],
    ) {
        let mut model = Model::new(Settings { jobs_per_worker, ..settings(workers, max_waiting, workers + more_processes) }, PLUGINS);
        steps.into_iter().for_each(|step| take(&mut model, step));
        for _ in 0..20_000 {
            if model.open.is_empty() {
                break;
            }
            model.tick();
        }
        prop_assert!(model.open.is_empty(), "{} jobs never ran", model.open.len());

        // Nothing is kept of what has gone.
        (0..PLUGINS).for_each(|plugin| model.tell(Event::Closed(PluginId(plugin))));
        for _ in 0..10 {
            model.now += ms(1000);
            model.tick();
        }
        prop_assert!(model.processes.is_empty() && model.scheduler.groups.is_empty());
        prop_assert!(!(0..PLUGINS).any(|plugin| model.scheduler.knows_tenant(home(plugin).1)));
    }
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    /// Tenant 0 has three plugins in two domains, and the others one each.
    #[test]
    fn tenants_get_equal_time_whatever_their_jobs_and_plugins(
        takes in [lengths(), lengths(), lengths(), lengths(), lengths()],
        (workers, more_processes) in (1..4_usize, prop_oneof![0..3_usize, Just(20)]),
    ) {
        let mut model = Model::new(settings(workers, 0, workers + more_processes), PLUGINS);
        let busy: Vec<_> = [0, 1, 2, 3, 5].into_iter().zip(takes.map(computing)).collect();
        keep_busy(&mut model, &busy, 4000);
        let used = [0, 3, 5].map(|tenant| model.used[&TenantId(tenant)].as_secs_f64());
        let (least, most) = (used.into_iter().fold(f64::MAX, f64::min), used.into_iter().fold(0.0, f64::max));
        prop_assert!(most < 1.2 * least, "{used:?}");
        prop_assert!(used.iter().sum::<f64>() > 0.8 * 4.0 * workers as f64, "too much time is lost: {used:?}");
    }

    #[test]
    fn no_tenant_or_plugin_starves_behind_busy_ones(
        takes in [lengths(), lengths(), lengths()],
        waits in any::<[bool; 3]>(),
        (workers, max_waiting, more_processes) in (1..4_usize, 0..4_usize, 0..8_usize),
        quota in prop_oneof![1..3_usize, Just(usize::MAX)],
    ) {
        let mut model = Model::new(settings(workers, max_waiting, workers + more_processes), PLUGINS);
        model.set_quota(Terms { max_running: quota, ..model.terms(TenantId(0)) });
        let busy: Vec<_> = [0, 3, 5].into_iter().zip(takes.into_iter().zip(waits).map(|(takes, waits)| Work { takes, waits })).collect();
        for plugin in [0, 1, 2, 3, 6, 7] {
            keep_busy(&mut model, &busy, 200);
            let took = time_of_call(&mut model, &busy, plugin);
            prop_assert!(took < 500, "a call of {plugin} took {took} ms");
        }
    }
}

#[test]
fn a_quiet_tenant_waits_for_one_job_of_a_busy_one() {
    let (mut model, busy) = (Model::new(settings(2, 0, 8), PLUGINS), [(0, computing(ms(10)))]);
    time_of_call(&mut model, &busy, 3);
    for pause in 1..40 {
        keep_busy(&mut model, &busy, pause);
        assert!(time_of_call(&mut model, &busy, 3) <= 11);
    }
}

#[test]
fn a_thousand_tenants_start_one_worker_each() {
    let mut model = Model::new(settings(4, 0, 2000), 1005);
    for plugin in (0..20).flat_map(|_| 5..1005) {
        model.submit(single(plugin), 1, computing(Duration::from_micros(10)));
    }
    model.scheduler.settings.idle_timeout = Duration::MAX;
    while !model.open.is_empty() {
        model.tick();
    }
    assert!((1000..1010).contains(&model.starts), "{}", model.starts);
}

#[test]
fn the_least_recently_used_worker_makes_way() {
    let mut model = Model::new(settings(1, 0, 3), PLUGINS);
    for plugin in [3, 5, 6, 3, 7] {
        time_of_call(&mut model, &[], plugin);
    }
    let domains: Vec<_> = model.processes.values().map(|process| process.domain).collect();
    assert_eq!(domains, [3, 6, 7].map(Domain::Shared));
}

#[test]
fn jobs_that_wait_for_a_host_function_let_others_start() {
    let mut model = Model::new(settings(2, 64, 100), PLUGINS);
    for _ in 0..200 {
        model.submit(single(3), 1, Work { takes: ms(100), waits: true });
    }
    let mut most = 0;
    while !model.open.is_empty() {
        model.tick();
        most = most.max(model.busy(None).count());
    }
    assert!(most == 66 && model.now < ms(600), "{most} at once, in {:?}", model.now);
}

#[test]
fn jobs_fail_once_workers_have_failed_to_start_a_few_times() {
    let mut model = Model::new(settings(1, 0, 1), PLUGINS);
    take(&mut model, Step::Submit { plugin: 0, bulk: false, count: 2, bytes: 1 });
    for _ in 0..START_TRIES {
        assert_eq!((model.processes.len(), model.open.len()), (1, 2));
        [Step::Crash(0), Step::Progress(0, 0), Step::Wait(1000)].into_iter().for_each(|step| take(&mut model, step));
    }
    assert_eq!(model.failed, [Unrunnable::NoWorkerStarts; 2]);
    assert!(model.processes.is_empty());
}
