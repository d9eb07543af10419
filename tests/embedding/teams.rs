//! One plugin on many workers.

use crate::fixture::*;
use wexec::{JobError, Team, TeamInput};

const SHAPES: [(usize, usize); 8] = [(1, 1), (2, 1), (2, 2), (4, 1), (4, 2), (6, 1), (6, 2), (6, 3)];

/// A deadlock that went unnoticed would hang the test, rather than pass as a timeout.
fn crew(pool: &Pool) -> Plugin {
    pool.plugin(guest("crew")).limits(Limits::default().timeout(Limit::Unlimited)).load().unwrap()
}

fn steps(team: &Team, each: &[Value]) -> Result<Vec<Value>, JobError> {
    team.call("steps", TeamInput::each(each))
}

#[test]
fn each_collective_equals_a_plain_computation() {
    let crew = crew(&pool(1));
    for ((workers, groups), len, in_group) in
        SHAPES.into_iter().flat_map(|it| [(it, 0, false), (it, 12, false), (it, 12, true)])
    {
        let (team, size) =
            (crew.team(workers).groups(groups).start().unwrap(), if in_group { workers / groups } else { workers });
        let integers =
            |worker: usize| -> Vec<i64> { (0..len).map(|at| ((worker * 31 + at * 17) % 23) as i64 - 9).collect() };
        let floats = |worker: usize| -> Vec<f64> {
            integers(worker).iter().map(|&n| n as f64 * 10_f64.powi(worker as i32 * 3) / 7.0).collect()
        };
        let script = |me| {
            let mut script =
                vec![json!(if in_group { "in_group" } else { "barrier" }), json!("seat"), json!("barrier")];
            script.extend(["broadcast", "scatter", "gather", "all_gather"].map(|name| json!({name: integers(me)})));
            script.extend(
                (0..5).flat_map(|how| [json!({"integers": [how, integers(me)]}), json!({"floats": [how, floats(me)]})]),
            );
            json!(script)
        };
        let expected = |me: usize| {
            let (root, part, group_size) = (me / size * size, len / size, workers / groups);
            let all: Vec<_> = (root..root + size).flat_map(integers).collect();
            let mut expected =
                vec![json!(null), json!([me, workers, groups, me / group_size, me % group_size]), json!(null)];
            expected.extend([
                json!(integers(root)),
                json!(integers(root)[(me - root) * part..][..part]),
                json!((me == root).then_some(&all)),
                json!(all),
            ]);
            macro_rules! reduced {
                ($of:expr, $type:ty, $how:expr) => {{
                    let combine = [|a, b| a + b, |a, b| a * b, <$type>::min, <$type>::max, |a, b| a + b][$how];
                    let totals =
                        (0..len).map(|at| (root..root + size).map(|worker| $of(worker)[at]).reduce(combine).unwrap());
                    json!(totals.map(|total| if $how == 4 { total / size as $type } else { total }).collect::<Vec<_>>())
                }};
            }
            expected.extend((0..5).flat_map(|how: usize| [reduced!(integers, i64, how), reduced!(floats, f64, how)]));
            json!(expected)
        };
        let results = steps(&team, &(0..workers).map(script).collect::<Vec<_>>()).unwrap();
        assert_eq!(results, (0..workers).map(expected).collect::<Vec<_>>(), "{workers} workers in {groups} groups");
    }
}

#[test]
fn collectives_carry_32_megabytes() {
    let crew = crew(&pool(1));
    for (workers, groups) in SHAPES {
        let wrong: Vec<Vec<String>> =
            crew.team(workers).groups(groups).start().unwrap().call("large", &(4_000_008, groups > 1)).unwrap();
        assert_eq!(wrong, vec![[""; 0]; workers]);
    }
}

#[test]
fn outside_a_team_a_plugin_is_a_team_of_one() {
    let pool = pool(1);
    let alone: Value =
        crew(&pool).call("steps", &json!(["seat", "barrier", {"gather": [1]}, {"floats": [4, [2.5]]}])).unwrap();
    assert_eq!(alone, json!([[0, 1, 1, 0, 0], null, [1], [2.5]]));
    let pinned = crate::modules::abi::pinned(&pool);
    assert_eq!(*pinned.call::<_, Bytes>("roll_call", &()).unwrap(), [0]);
    assert_eq!(*pinned.team(3).start().unwrap().call::<Bytes>("roll_call", &()).unwrap()[2], [0, 1, 2]);
}

#[test]
fn groups_form_a_pipeline_over_queued_calls() {
    let team = crew(&pool(1)).team(4).groups(2).start().unwrap();
    let batch = |n: i32| [json!([{"forward": [n]}]), json!([{"forward": [-n]}]), json!(["take"]), json!(["take"])];
    let jobs: Vec<_> = (0..50).map(|n| team.submit::<Value>("steps", TeamInput::each(&batch(n)))).collect();
    team.sync().unwrap();
    for (n, job) in (0..).zip(jobs) {
        assert_eq!(job.wait().unwrap()[2..], [json!([[n]]), json!([[-n]])]);
    }
}

#[test]
fn results_stay_on_the_workers_until_they_are_dropped() {
    let pool = pool(1);
    let (crew, stranger) = (crew(&pool), crew(&pool).team(1).start().unwrap());
    let team = crew.team(2).start().unwrap();
    let twice = team.keep("double", &team.keep("double", TeamInput::each(&[1, 2])));
    assert_eq!((team.call::<i32>("double", &twice).unwrap(), team.fetch::<i32>(&twice, 1).unwrap()), (vec![8, 16], 8));
    assert_mentions(team.fetch::<i32>(&twice, 2).unwrap_err(), &["no worker 2"]);
    assert_mentions(stranger.call::<i32>("double", &twice).unwrap_err(), &["another team"]);

    let failed = team.keep("double", "no number");
    assert_eq!(team.sync().unwrap_err().status(), Status::InvalidInput);
    assert_mentions(team.call::<i32>("double", &failed).unwrap_err(), &["was to leave this result failed"]);
    team.sync().unwrap();

    let worker = team.submit::<i32>("double", &1).outcomes()[0].worker_pid().unwrap();
    for _ in 0..40 {
        drop(team.keep("zeros", &(20 << 20)));
    }
    team.sync().unwrap();
    assert!(kibibytes(worker, "VmHWM") < 300 << 10);
}

#[test]
fn what_is_uneven_is_a_clear_error() {
    let crew = crew(&pool(1));
    assert_mentions(crew.team(4).groups(3).start().unwrap_err(), &["4 workers do not divide into 3"]);
    assert!(crew.team(0).start().is_err() && crew.team(2).groups(0).start().is_err());
    let team = crew.team(2).groups(2).start().unwrap();
    assert_mentions(steps(&team, &[json!([])]).unwrap_err(), &["1 inputs for 2 workers"]);
    for (step, cause) in [
        (json!({"scatter": [1, 2, 3]}), "cannot split 3 elements"),
        (json!({"forward": []}), "last group"),
        (json!({"recv": 2}), "no worker 2"),
    ] {
        assert_mentions(team.call::<Value>("steps", &[step]).unwrap_err(), &[cause]);
    }
}

#[test]
fn waiting_in_vain_is_an_error_that_says_who_waited_for_what() {
    let team = crew(&pool(1)).team(3).start().unwrap();
    let gather = |data: Value| json!([{"all_gather": data}]);
    let cases: [([Value; 3], &[&str]); 6] = [
        (
            [json!(["barrier"]), gather(json!([])), json!(["barrier"])],
            &["worker 1 waited in `all_gather`", "waited in `barrier` over workers 0 to 2 for worker 1"],
        ),
        (
            [gather(json!([1])), gather(json!([1])), gather(json!([1, 2]))],
            &["worker 0 passed 1 elements and worker 2 passed 2"],
        ),
        ([json!(["barrier"]), json!([]), json!(["barrier"])], &["for worker 1, which had returned"]),
        (
            [1, 2, 0].map(|from| json!([{"recv": from}])),
            &["worker 0 waited in `recv` for worker 1", "worker 2 waited in `recv` for worker 0"],
        ),
        ([json!([{"flood": [1, 1]}]), json!([]), json!([])], &["worker 0 waited in `send`", "not yet received"]),
        ([json!([]), json!([{"flood": [2, 8 << 20]}]), json!([])], &["worker 1 waited in `send`"]),
    ];
    for (each, parts) in cases {
        let error = steps(&team, &each).unwrap_err();
        assert_eq!(error.status(), Status::Error);
        assert_mentions(error, parts);
        team.call::<Value>("steps", &["barrier"]).unwrap();
    }
}

#[test]
fn a_lost_worker_ends_the_call_on_all_and_breaks_only_its_team() {
    let (pool, stage) = (pool(1), Stage::new());
    for (fate, status) in [("panic", Status::Panic), ("kill", Status::Crashed), ("timeout", Status::Timeout)] {
        let limits = if fate == "timeout" { timeout(500) } else { Limits::default().timeout(Limit::Unlimited) };
        let plugin = pool.plugin(guest("crew")).dir_rw(stage.0.path(), "/").limits(limits).load().unwrap();
        let team = plugin.team(3).start().unwrap();
        let pids: Vec<_> =
            team.submit::<Value>("steps", &[""; 0]).outcomes().iter().map(|it| it.worker_pid().unwrap()).collect();
        let victim = json!([{"touch": format!("/{fate}")}, if fate == "panic" { "panic" } else { "spin" }]);
        let bystander = json!([if fate == "timeout" { "barrier" } else { "spin" }]);
        let job = team.submit::<Value>("steps", TeamInput::each(&[json!(["barrier"]), victim, bystander]));
        let queued = team.submit::<i32>("double", &1);
        stage.await_file(fate);
        if fate == "kill" {
            signal(pids[1], Signal::SIGKILL);
        }
        let error = job.wait().unwrap_err();
        assert!(matches!(error, JobError::Team { worker_id: 1, .. }) && error.status() == status, "{error:?}");
        await_death(&pids);
        for later in [queued.wait().unwrap_err(), team.call::<i32>("double", &1).unwrap_err(), team.sync().unwrap_err()]
        {
            assert!(team.is_broken() && later.status() == Status::StateLost, "{later:?}");
            assert_mentions(later, &["worker 1"]);
        }
        assert_eq!(plugin.call::<_, i32>("double", &2).unwrap(), 4);
    }
}

#[test]
fn the_team_command_prints_a_line_for_each_worker() {
    let demo = |workers| {
        wexec(&[
            "team",
            &guest("kmeans"),
            "-n",
            workers,
            "-f",
            "demo",
            "-i",
            r#"{"points": 9000, "k": 3, "rounds": 5}"#,
        ])
        .finish()
    };
    let lines = demo("4").exits(0).lines();
    assert!(
        lines.len() == 4 && (0..4).all(|id| lines[id]["worker_id"] == id && lines[id]["output"] == lines[0]["output"])
    );
    for (cluster, centre) in lines[0]["output"].as_array().unwrap().iter().zip([0.0, 10.0, 20.0]) {
        assert!(
            cluster["points"] == 3000 && (cluster["centre"][0].as_f64().unwrap() - centre).abs() < 0.01,
            "{cluster}"
        );
    }
    assert_mentions(demo("0").exits(2).stderr, &["from 1 to"]);
    let broken = wexec(&["team", &guest("crew"), "-n", "2", "-f", "steps", "-i", r#"["panic"]"#]).finish().exits(134);
    assert!(broken.statuses().len() == 2 && broken.statuses().contains(&"panic".to_owned()));
}
