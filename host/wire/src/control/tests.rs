use super::*;
use proptest::collection::vec;
use proptest::prelude::*;
use wexec_sys::Shared;

fn page() -> Shared<Control> {
    Shared::create().unwrap().0
}

fn take(page: &Control, seq: Seq, printed: &mut Vec<(Stdio, u8)>) {
    page.make_room(seq, |stream, bytes| printed.extend(bytes.iter().map(|&byte| (stream, byte))));
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn output_keeps_its_bytes_and_order_wherever_the_ring_starts(
        start in prop_oneof![any::<u32>(), u32::MAX - 100..],
        writes in vec((any::<bool>(), prop_oneof![9 => 0..20_usize, 1 => 0..300_000_usize], any::<bool>()), 0..12),
    ) {
        let (page, seq) = (page(), Seq(7));
        page.ring_read.store(start, Relaxed);
        page.ring_written.store(start, Relaxed);
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for (is_error, len, host_looks) in writes {
            let stream = if is_error { Stdio::Err } else { Stdio::Out };
            let bytes: Vec<u8> = (sent.len()..sent.len() + len).map(|at| (at % 251) as u8).collect();
            sent.extend(bytes.iter().map(|&byte| (stream, byte)));
            let mut rest = &bytes[page.print(seq, stream, &bytes)..];
            while !rest.is_empty() {
                take(&page, seq, &mut received);
                rest = &rest[page.print(seq, stream, rest)..];
            }
            if host_looks {
                take(&page, seq, &mut received);
            }
        }
        take(&page, seq, &mut received);
        prop_assert!(received == sent);
    }

    #[test]
    fn a_forged_ring_yields_no_empty_record_and_no_more_than_it_holds(
        counters: [u32; 2],
        headers in vec(prop_oneof![0..40_u64, 0..1_u64 << 20, any::<u64>()], 1..8),
    ) {
        let page = page();
        page.ring_read.store(counters[0], Relaxed);
        page.ring_written.store(counters[1], Relaxed);
        for (word, &header) in page.ring.iter().zip(headers.iter().cycle()) {
            word.store(header, Relaxed);
        }
        let mut lengths = Vec::new();
        page.take_printed(Seq(0), |_, bytes| lengths.push(bytes.len()));
        prop_assert!(!lengths.contains(&0));
        prop_assert!(lengths.iter().map(|len| WORD + len).sum::<usize>() <= RING * WORD);
    }
}

#[test]
fn the_output_of_the_next_job_is_left_for_it() {
    let (page, mut printed) = (page(), Vec::new());
    page.print(Seq(0), Stdio::Out, b"a");
    page.print(Seq(1), Stdio::Out, b"b");
    take(&page, Seq(0), &mut printed);
    assert_eq!(printed, [(Stdio::Out, b'a')]);
    take(&page, Seq(1), &mut printed);
    assert_eq!(printed[1..], [(Stdio::Out, b'b')]);
}

#[test]
fn of_claiming_a_job_and_taking_it_back_exactly_one_succeeds() {
    let page = page();
    for round in 0..200 {
        let window = || (0..WINDOW as u64).map(|index| Seq(round * WINDOW as u64 + index));
        window().for_each(|seq| page.offer(seq));
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| window().map(|seq| page.claim(seq)).collect::<Vec<_>>());
            let left: Vec<_> = window().map(|seq| !page.take_back(seq)).collect();
            assert_eq!(worker.join().unwrap(), left);
        });
    }
}

#[test]
fn a_job_that_was_taken_back_cannot_claim_the_slot_of_a_later_one() {
    let (page, early, late) = (page(), Seq(3), Seq(3 + WINDOW as u64));
    page.offer(early);
    assert!(page.take_back(early));
    page.offer(late);
    assert!(!page.claim(early) && page.claim(late));
    page.cancel(late);
    assert!(page.is_cancelled(late) && !page.is_cancelled(early));
}

#[test]
fn a_posted_report_goes_to_the_host_or_back_to_the_worker_but_never_to_both() {
    let (control, _) = Shared::<Control>::create().unwrap();
    let take = |seq| control.take_posted(seq, &mut [0; MAX_POSTED]).map(<[u8]>::to_vec);
    for (seq, len) in [(Seq(0), 1), (Seq(1), 9), (Seq(WINDOW as u64), MAX_POSTED)] {
        let report: Vec<_> = (0..len).map(|index| index as u8).collect();
        assert_eq!(take(seq), None);
        control.post(seq, &report);
        assert_eq!(take(Seq(seq.0 + WINDOW as u64)), None);
        assert_eq!((take(seq), control.retract(seq)), (Some(report.clone()), false));

        control.post(seq, &report);
        control.set_polled(true);
        assert!(!control.retract(seq));
        control.set_polled(false);
        assert_eq!((control.retract(seq), take(seq)), (true, None));
    }
}
