use super::*;
use proptest::collection::vec;
use proptest::prelude::*;
use wexec_wire::message::{ArgumentShape, Measures, ResultKind};

const FACTS: Facts = Facts { seq: Seq(5), is_taken: true, output_limit: 1000, files_to_collect: 2, replies_sent: 0 };

fn done(seq: u64, attachments: Attachments) -> FromWorker {
    let (verdict, attachments) = (Ok(ResultKind::Value), Some(Box::new(attachments)));
    FromWorker::Done(Report { seq: Seq(seq), verdict, usage: Measures::default(), attachments })
}

#[derive(Clone, Debug)]
enum Step {
    Call,
    Log(usize),
    LogLimit,
    Print(usize),
    /// The host answers a call, and the reply stays in its outbox.
    Reply,
    /// The worker reads all replies.
    Read,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        2 => Just(Step::Call),
        2 => (0..300_usize).prop_map(Step::Log),
        1 => Just(Step::LogLimit),
        1 => (1..300_usize).prop_map(Step::Print),
        6 => Just(Step::Reply),
        3 => Just(Step::Read),
    ];
    vec(step, 0..60)
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn a_worker_is_refused_exactly_when_it_would_make_the_host_hold_too_much(steps in steps()) {
        let mut protocol = Protocol::default();
        let (mut unanswered, mut unread, mut logged, mut notices, mut printed) = (0, 0, 0, 0, 0);
        let mut replies = 0;
        for step in steps {
            let (call, len, is_late) = match step {
                Step::Reply if unanswered > 0 => {
                    (unanswered, unread, replies) = (unanswered - 1, unread + 1, replies + 1);
                    protocol.replied(0, replies);
                    continue;
                }
                Step::Reply => continue,
                Step::Read => {
                    unread = 0;
                    continue;
                }
                Step::Print(len) => {
                    printed += len;
                    prop_assert_eq!(protocol.check_printed(len, 1000).is_ok(), printed <= 1000);
                    continue;
                }
                Step::Call => (Call::ReadStdin, 0, false),
                Step::Log(len) => {
                    logged += len + 64;
                    (Call::Log { level: 1 }, len, notices > 0)
                }
                Step::LogLimit => {
                    notices += 1;
                    (Call::LogLimit, 0, notices > 1)
                }
            };
            unanswered += 1;
            let facts = Facts { replies_sent: replies - unread, ..FACTS };
            let is_accepted = protocol.check(&FromWorker::Call(0, call), len, &facts).is_ok();
            prop_assert_eq!(is_accepted, unanswered + unread <= 4 && logged <= 1000 && !is_late);
            if !is_accepted {
                break;
            }
        }
    }

    #[test]
    fn the_files_of_an_accepted_report_lie_within_its_frame(
        lengths in vec(prop_oneof![0..60_u64, u64::MAX - 60..], 1..4),
        bulk_len in 0..100_usize,
    ) {
        let fits = lengths.iter().map(|&len| u128::from(len)).sum::<u128>() <= bulk_len as u128;
        let files = lengths[1..].iter().map(|&len| ("a".to_owned(), len)).collect();
        let report = done(5, Attachments { files, profile_len: lengths[0], ..Attachments::default() });
        prop_assert_eq!(Protocol::default().check(&report, bulk_len, &FACTS).is_ok(), fits);
    }
}

#[test]
fn a_report_must_be_of_the_first_job_and_that_must_have_been_taken() {
    let check = |seq, facts| Protocol::default().check(&done(seq, Attachments::default()), 0, &facts);
    assert_eq!(check(5, FACTS), Ok(()));
    assert_eq!(check(6, FACTS), Err(Violation::WrongJob));
    assert_eq!(check(5, Facts { is_taken: false, ..FACTS }), Err(Violation::NotTaken));
}

#[test]
fn replies_that_have_left_the_host_no_longer_count() {
    let (mut protocol, call) = (Protocol::default(), FromWorker::Call(0, Call::ReadStdin));
    for replies_sent in 0..100 {
        assert_eq!(protocol.check(&call, 0, &Facts { replies_sent, ..FACTS }), Ok(()));
        protocol.replied(0, replies_sent + 1);
    }
}

#[test]
fn calls_that_overlap_are_bounded_in_number_and_by_their_arguments_together() {
    let shape = ArgumentShape { overlaps: true, ..ArgumentShape::default() };
    let accepted = |len| {
        let mut protocol = Protocol::default();
        let call = |number| FromWorker::Call(number, Call::HostFn(String::new(), shape));
        (0..100).take_while(|&number| protocol.check(&call(number), len, &FACTS).is_ok()).count()
    };
    assert_eq!([1, 100, 1001].map(accepted), [64, 10, 0]);
}

#[test]
fn a_report_names_only_files_that_were_asked_for_inside_the_folder() {
    let check = |path: &str, unmatched: &[usize], files_to_collect| {
        let (files, unmatched) = (vec![(path.to_owned(), 0)], unmatched.to_vec());
        let report = done(5, Attachments { files, unmatched, ..Attachments::default() });
        Protocol::default().check(&report, 0, &Facts { files_to_collect, ..FACTS })
    };
    assert_eq!(check("a/b", &[0, 1], 2), Ok(()));
    for (unmatched, asked) in [(&[][..], 0), (&[2], 2), (&[0, 0], 2)] {
        assert_eq!(check("a", unmatched, asked), Err(Violation::UnwantedFiles));
    }
    for path in ["/etc/passwd", "a/../../b", ""] {
        assert_eq!(check(path, &[], 1), Err(Violation::PathLeavesFolder));
    }
}
