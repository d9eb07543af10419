//! Runs random programs on a hub, in seeded orders of arrival.

use super::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use wexec_wire::team::Reduction;

const WORKERS: usize = 3;

/// What each worker got at each of its steps. A worker returns at its first error.
type Transcript = Vec<Vec<Result<Vec<u8>, ()>>>;

/// Each worker passes one byte, its id plus one. It fails if a worker is left waiting.
fn run(programs: &[Vec<Step>], order: &[Index]) -> Transcript {
    let (mut hub, mut transcript): (_, Transcript) = (Hub::new(WORKERS), vec![Vec::new(); WORKERS]);
    let (mut ready, mut returned): (Vec<_>, _) = ((0..WORKERS).collect(), 0);
    let mut order = order.iter().cycle();
    while !ready.is_empty() {
        let id = ready.swap_remove(order.next().unwrap().index(ready.len()));
        let releases = match programs[id].get(transcript[id].len()).filter(|_| transcript[id].iter().all(Result::is_ok))
        {
            Some(step) => hub.arrive(id, 0, step.clone(), vec![id as u8 + 1].into(), id),
            None => {
                returned += 1;
                hub.leave(id, 0)
            }
        };
        for (id, answer) in releases.into_iter().flat_map(Release::answers) {
            assert!(!ready.contains(&id), "worker {id} was answered twice");
            transcript[id].push(answer.map(|parts| parts.concat()).map_err(drop));
            ready.push(id);
        }
    }
    assert_eq!(returned, WORKERS, "a worker waits for ever");
    transcript
}

fn sum() -> Step {
    Step::Together(Collective::AllReduce(Reduction::Sum), Element::U8, 0..WORKERS)
}

fn any_program(id: usize) -> impl Strategy<Value = Vec<Step>> {
    let peer = move || (1..WORKERS).prop_map(move |distance| (id + distance) % WORKERS);
    let step = prop_oneof![
        Just(sum()),
        Just(Step::Together(Collective::Barrier, Element::U8, 0..WORKERS)),
        peer().prop_map(|to| Step::Send(Element::U8, to)),
        peer().prop_map(|from| Step::Receive(Element::U8, from)),
    ];
    vec(step, 0..6)
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn programs_that_match_get_their_values_in_any_order(
        script in vec(prop::option::of((0..WORKERS, 1..WORKERS)), 0..12),
        order in vec(any::<Index>(), 1..20),
    ) {
        let (mut programs, mut expected): (_, Transcript) = (vec![Vec::new(); WORKERS], vec![Vec::new(); WORKERS]);
        let mut add = |id: usize, step, value| {
            programs[id].push(step);
            expected[id].push(Ok(value));
        };
        for message in script {
            match message {
                Some((from, distance)) => {
                    let to = (from + distance) % WORKERS;
                    add(from, Step::Send(Element::U8, to), vec![]);
                    add(to, Step::Receive(Element::U8, from), vec![from as u8 + 1]);
                }
                None => (0..WORKERS).for_each(|id| add(id, sum(), vec![6])),
            }
        }
        prop_assert_eq!(run(&programs, &order), expected);
    }

    #[test]
    fn no_worker_waits_for_ever_and_whether_a_call_fails_does_not_depend_on_timing(
        programs in [any_program(0), any_program(1), any_program(2)],
        orders in [vec(any::<Index>(), 1..20), vec(any::<Index>(), 1..20)],
    ) {
        let [first, second] = orders.map(|order| run(&programs, &order).concat().contains(&Err(())));
        prop_assert_eq!(first, second);
    }
}
