//! A plugin that takes the steps of a team as it is told.

use serde::Deserialize;
use serde_json::{Value, json};
use wexec_guest::team::{self, Reduce, Scope};
use wexec_guest::{Bytes, export};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    /// Makes later collectives be over the group.
    InGroup,
    Seat,
    Barrier,
    Broadcast(Vec<i32>),
    Scatter(Vec<i32>),
    Gather(Vec<i32>),
    AllGather(Vec<i32>),
    Integers(usize, Vec<i64>),
    Floats(usize, Vec<f64>),
    Send(usize, Vec<i32>),
    Recv(usize),
    Forward(Vec<i32>),
    Take,
    /// Sends messages of this many bytes without end.
    Flood(usize, usize),
    Panic,
    Spin,
    Touch(String),
}

const REDUCTIONS: [Reduce; 5] = [Reduce::Sum, Reduce::Product, Reduce::Min, Reduce::Max, Reduce::Mean];

/// Returns what each step gave.
#[export]
fn steps(steps: Vec<Step>) -> anyhow::Result<Vec<Value>> {
    let mut scope = Scope::Team;
    let take = |step| {
        Ok(match step {
            Step::InGroup => {
                scope = Scope::Group;
                Value::Null
            }
            Step::Seat => {
                json!([team::worker_id(), team::num_workers(), team::num_groups(), team::group(), team::rank()])
            }
            Step::Barrier => json!(team::barrier(scope)?),
            Step::Broadcast(data) => json!(team::broadcast(scope, &data)?),
            Step::Scatter(data) => json!(team::scatter(scope, &data)?),
            Step::Gather(data) => json!(team::gather(scope, &data)?),
            Step::AllGather(data) => json!(team::all_gather(scope, &data)?),
            Step::Integers(how, mut data) => json!(team::all_reduce(scope, REDUCTIONS[how], &mut data).map(|()| data)?),
            Step::Floats(how, mut data) => json!(team::all_reduce(scope, REDUCTIONS[how], &mut data).map(|()| data)?),
            Step::Send(to, data) => json!(team::send(to, &data)?),
            Step::Recv(from) => json!(team::recv::<i32>(from)?),
            Step::Forward(data) => json!(team::send_to_next_group(&data)?),
            Step::Take => json!(team::recv_from_prev_group::<i32>()?),
            Step::Flood(to, len) => loop {
                team::send(to, &vec![0_u8; len])?;
            },
            Step::Panic => panic!("on purpose"),
            Step::Spin => loop {
                std::hint::spin_loop();
            },
            Step::Touch(path) => json!(std::fs::write(path, "")?),
        })
    };
    steps.into_iter().map(take).collect()
}

fn pattern(worker: usize, len: usize) -> impl Iterator<Item = u64> {
    (0..len as u64).map(move |index| index * 7 + worker as u64)
}

/// Runs each collective on `len` numbers, and names those that differ from the plain computation.
#[export]
fn large((len, in_group): (usize, bool)) -> anyhow::Result<Vec<&'static str>> {
    let (me, size) = (team::worker_id(), team::num_workers() / if in_group { team::num_groups() } else { 1 });
    let (scope, root) = (if in_group { Scope::Group } else { Scope::Team }, me / size * size);
    let (mut mine, part): (Vec<_>, _) = (pattern(me, len).collect(), len / size);
    let joined = || (root..root + size).flat_map(|worker| pattern(worker, part));
    let sum = |index| (root..root + size).map(|worker| index * 7 + worker as u64).sum();
    let checks = [
        ("broadcast", team::broadcast(scope, &mine)?.into_iter().eq(pattern(root, len))),
        (
            "scatter",
            team::scatter(scope, &mine)?.into_iter().eq(pattern(root, len).skip((me - root) * part).take(part)),
        ),
        ("gather", team::gather(scope, &mine[..part])?.map_or(me != root, |all| all.into_iter().eq(joined()))),
        ("all_gather", team::all_gather(scope, &mine[..part])?.into_iter().eq(joined())),
        (
            "all_reduce",
            team::all_reduce(scope, Reduce::Sum, &mut mine)
                .map(|()| mine.into_iter().eq((0..len as u64).map::<u64, _>(sum)))?,
        ),
    ];
    Ok(checks.into_iter().filter(|(_, is_equal)| !is_equal).map(|(name, _)| name).collect())
}

/// Sums `len` floats over the team, `rounds` times, and returns the first of the last sum.
#[export]
fn reduce_often((len, rounds): (usize, usize)) -> anyhow::Result<f64> {
    let mut data = vec![0.0; len];
    for _ in 0..rounds {
        data[0] = 1.0;
        team::all_reduce(Scope::Team, Reduce::Sum, &mut data)?;
    }
    Ok(data[0])
}

#[export]
fn zeros(len: usize) -> Bytes {
    vec![0; len].into()
}

#[export]
fn double(number: i32) -> i32 {
    2 * number
}
