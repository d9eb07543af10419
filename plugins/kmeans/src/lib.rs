//! k-means over points that are sharded across a team. Only the centres' sums travel, once in each round.
//!
//! ```text
//! wexec team kmeans.wasm -n 4 -f demo -i '{"points": 100000, "k": 3, "rounds": 20}'
//! ```

use serde::{Deserialize, Serialize};
use std::sync::Mutex;
use wexec_guest::export;
use wexec_guest::team::{self, Reduce, Scope};

const DIMENSIONS: usize = 2;
type Point = [f64; DIMENSIONS];

static SHARD: Mutex<Vec<Point>> = Mutex::new(Vec::new());

/// Keeps this worker's points for later calls.
#[export]
fn load(points: Vec<Point>) {
    *SHARD.lock().unwrap() = points;
}

#[derive(Deserialize)]
struct Fit {
    k: usize,
    rounds: usize,
}

#[derive(Debug, Serialize)]
struct Cluster {
    centre: Point,
    points: u64,
}

/// Clusters the points of all workers, starting from the first `k` of worker 0. Every worker returns the same.
#[export]
fn fit(Fit { k, rounds }: Fit) -> anyhow::Result<Vec<Cluster>> {
    let shard = SHARD.lock().unwrap();
    let first = team::broadcast(Scope::Team, shard[..k.min(shard.len())].as_flattened())?;
    let mut clusters: Vec<_> = first.as_chunks().0.iter().map(|&centre| Cluster { centre, points: 0 }).collect();
    anyhow::ensure!(k > 0 && clusters.len() == k, "`k` must be from 1 to the number of points of worker 0");

    for _ in 0..rounds {
        // For each cluster, the sums of its points' coordinates, and then their number.
        let mut sums = vec![[0.0; DIMENSIONS + 1]; k];
        for point in shard.iter() {
            let sum = &mut sums[nearest(&clusters, point)];
            sum.iter_mut().zip(point.iter().chain([&1.0])).for_each(|(sum, value)| *sum += value);
        }
        team::all_reduce(Scope::Team, Reduce::Sum, sums.as_flattened_mut())?;
        for (cluster, [coordinates @ .., count]) in clusters.iter_mut().zip(sums) {
            cluster.points = count as u64;
            if count > 0.0 {
                cluster.centre = coordinates.map(|sum| sum / count);
            }
        }
    }
    Ok(clusters)
}

fn nearest(clusters: &[Cluster], point: &Point) -> usize {
    let distance = |cluster: &Cluster| cluster.centre.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
    let distances = clusters.iter().map(distance).enumerate();
    distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}

#[derive(Deserialize)]
struct Demo {
    points: usize,
    #[serde(flatten)]
    fit: Fit,
}

/// Makes up this worker's share of `points` around `k` centres on a diagonal, and fits them.
#[export]
fn demo(demo: Demo) -> anyhow::Result<Vec<Cluster>> {
    let share = |worker: usize| (demo.points as u64 * worker as u64 / team::num_workers() as u64) as usize;
    let point = |index: usize| {
        let centre = (index % demo.fit.k.max(1)) as f64 * 10.0;
        [0.754_877_666, 0.569_840_291].map(|step: f64| centre + (index as f64 * step).fract() - 0.5)
    };
    load((share(team::worker_id())..share(team::worker_id() + 1)).map(point).collect());
    fit(demo.fit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_team_of_one_finds_the_centres() {
        load(vec![[0.0, 0.0], [9.0, 9.0], [2.0, 0.0], [9.0, 7.0]]);
        let clusters = fit(Fit { k: 2, rounds: 3 }).unwrap();
        assert_eq!([clusters[0].centre, clusters[1].centre], [[1.0, 0.0], [9.0, 8.0]]);
    }
}
