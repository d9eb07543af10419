use super::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

#[derive(Clone, Debug)]
enum Step {
    /// Sends jobs of this size while there is room.
    Fill(usize),
    /// Gives an outcome to any job that was ever sent, so some get two.
    End {
        job: Index,
        bytes: usize,
        has_failed: bool,
    },
    Read,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let bytes = || prop_oneof![9 => 0..20_usize, 1 => 0..3000_usize];
    let end = (any::<Index>(), bytes(), prop::bool::weighted(0.2));
    let end = end.prop_map(|(job, bytes, has_failed)| Step::End { job, bytes, has_failed });
    vec(prop_oneof![1 => bytes().prop_map(Step::Fill), 5 => end, 1 => Just(Step::Read)], 0..200)
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn each_job_is_read_once_and_in_order_and_the_bounds_hold(
        steps in steps(),
        workers in 1..4_usize,
        is_ordered: bool,
        max_failures in prop::option::of(1..6_usize),
    ) {
        let mut window = Admission::new(Bounds { workers, first_jobs: 2 * workers, max_jobs: 16, max_bytes: 1000 });
        if !is_ordered {
            window.read_in_any_order();
        }
        if let Some(failures) = max_failures {
            window.close_after_failures(failures);
        }
        let (mut sent, mut ended, mut read, mut failures) = (0, Vec::new(), Vec::new(), 0);
        for step in steps {
            match step {
                Step::Fill(bytes) => while window.has_room() {
                    let held = sent as usize - read.len();
                    prop_assert!(held < workers || held < 16 && window.bytes() < 1000);
                    prop_assert!(max_failures.is_none_or(|most| failures < most));
                    window.insert(sent, sent, bytes);
                    sent += 1;
                },
                Step::End { job, bytes, has_failed } if sent > 0 => {
                    let job = job.index(sent as usize) as u64;
                    let is_first = !ended.contains(&job);
                    prop_assert_eq!(window.end(job, is_first, bytes, has_failed).is_some(), is_first);
                    if is_first {
                        ended.push(job);
                        failures += usize::from(has_failed);
                    }
                }
                Step::End { .. } => {}
                Step::Read => read.extend(std::iter::from_fn(|| window.pop())),
            }
            prop_assert_eq!(window.running(), sent as usize - ended.len());
            // Even if all that are running fail, only one for each other worker is too many.
            prop_assert!(max_failures.is_none_or(|most| failures + window.running() < most + workers));
            prop_assert!(!window.is_empty() || window.has_room() || window.is_closed());
        }
        for job in window.unfinished().collect::<Vec<_>>() {
            window.end(job, true, 0, false);
            ended.push(job);
        }
        read.extend(std::iter::from_fn(|| window.pop()));
        let expected = if is_ordered { (0..sent).collect() } else { ended };
        prop_assert_eq!(read, expected.into_iter().map(|job| (job, true)).collect::<Vec<_>>());
        prop_assert_eq!(window.bytes(), 0);
    }
}

#[test]
fn a_large_outcome_slows_the_sending_of_small_jobs() {
    let mut window = Admission::new(Bounds { workers: 1, first_jobs: 100, max_jobs: 100, max_bytes: 1000 });
    window.insert(0, (), 0);
    window.end(0, (), 400, false);
    window.pop();
    let admitted = (1..).take_while(|&job| window.has_room().then(|| window.insert(job, (), 0)).is_some());
    assert_eq!(admitted.count(), 3);
}
