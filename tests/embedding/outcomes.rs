//! Every job ends in exactly one outcome, with the right status and message.

use crate::fixture::*;
use wexec::JobError;

#[test]
fn one_worker_serves_a_value_an_error_a_panic_a_trap_and_a_value() {
    let pool = pool(1);
    let act = act(&probe(&pool));
    let steps =
        [json!({"return": 1}), json!({"fail": "no"}), json!({"panic": "ouch"}), json!("trap"), json!({"return": 2})];
    let [first, error, panic, trap, last] = steps.map(|step| act.job(&json!([step])).run());
    for outcome in [&first, &error, &panic, &trap, &last] {
        assert_eq!(outcome.worker_pid(), Some(only_worker(&pool)));
    }
    assert_eq!([error.status(), panic.status(), trap.status()], [Status::Error, Status::Panic, Status::Trap]);
    assert_eq!(error.into_result().unwrap_err().to_string(), "it was told to fail: no");

    let Err(JobError::Panic { message, file, line }) = panic.into_result() else { panic!() };
    let source = std::fs::read_to_string(root().join("plugins").join(file)).unwrap();
    assert_eq!(message, "ouch");
    assert_mentions(source.lines().nth(line as usize - 1).unwrap(), &["Step::Panic(message) => panic!"]);

    let trap = trap.into_result().unwrap_err();
    assert_mentions(&trap, &["unreachable"]);
    assert_mentions(trap.backtrace().unwrap(), &["probe::abort_on_purpose\n"]);
    assert_eq!([first, last].map(|outcome| outcome.into_result().unwrap()), [json!(1), json!(2)]);
}

#[test]
fn each_case_gives_what_its_first_lines_say() {
    for (name, status, code) in [
        ("browser-imports", "load_error", 126),
        ("exit-200", "exit", 200),
        ("flood", "output_limit", 137),
        ("grow-and-recover", "ok", 0),
        ("grow-then-abort", "memory_limit", 137),
        ("print-then-sleep", "timeout", 124),
        ("recurse", "stack_overflow", 134),
        ("spin-in-start", "timeout", 124),
        ("spin", "timeout", 124),
    ] {
        let limit = if status == "timeout" { "300ms" } else { "60s" };
        let line = wexec(&["run", &wat(name), "--json", "--timeout", limit, "--max-output", "3MiB"])
            .finish()
            .exits(code)
            .line();
        assert_eq!(line["status"], status, "{name}");
        match name {
            "browser-imports" => assert_mentions(&line["error"], &["__wbindgen_describe", "env::now", "wasm-bindgen"]),
            "exit-200" => assert_eq!(line["exit_code"], 200),
            "flood" => assert_eq!(line["stdout"].as_str().unwrap().len(), 3 << 20),
            "grow-and-recover" => assert_eq!(line["usage"]["memory_refused"], true),
            "print-then-sleep" => assert_eq!(line["stdout"], "before\n"),
            _ => assert!(line["usage"]["memory_bytes"].as_u64() >= Some(65536), "{line}"),
        }
    }
    for stack in ["1", "64KiB", "100MiB"] {
        assert_eq!(
            wexec(&["run", &wat("recurse"), "--json", "--stack", stack]).finish().line()["status"],
            "stack_overflow"
        );
    }
}

#[test]
fn the_epoch_stops_a_loop_and_the_same_worker_serves_the_next_job() {
    let pool = pool(1);
    let act = act(&probe(&pool));
    for endless in [json!("spin"), json!({"sleep_ms": 3_600_000})] {
        let stopped = act.job(&json!([{"print": "step 1"}, endless])).limits(timeout(200)).run();
        assert_eq!((stopped.status(), stopped.stdout()), (Status::Timeout, &b"step 1\n"[..]));
        assert!(stopped.usage().wall >= ms(200));
        assert_eq!(act.job(&json!([])).run().worker_pid(), stopped.worker_pid());
    }
}

#[test]
fn jobs_that_end_at_their_deadline_each_get_their_own_outcome() {
    let pool = pool(2);
    let spin =
        pool.plugin(guest("probe")).limits(timeout(1)).load().unwrap().function::<u64, u64>("spin_micros").unwrap();
    let inputs: Vec<u64> = (0..4000).map(|index| if index % 4 == 0 { index % 50 } else { 850 + index % 200 }).collect();
    let outcomes: Vec<_> = spin.map(&inputs).collect();
    assert_eq!(outcomes.len(), inputs.len());
    for (input, outcome) in inputs.iter().zip(&outcomes) {
        // Being late is exactly what makes a timeout, so a verdict that belonged to a neighbour would show.
        match outcome.result() {
            Ok(echo) => assert!(echo == input && outcome.usage().wall <= ms(1)),
            Err(error) => assert!(error.status() == Status::Timeout && outcome.usage().wall > ms(1), "{outcome:?}"),
        }
    }
    assert!([Status::Ok, Status::Timeout].iter().all(|&status| outcomes.iter().any(|it| it.status() == status)));
}

#[test]
fn no_bytes_that_a_guest_prints_harm_results_or_framing() {
    let pool = pool(1);
    let mut random = Random(1);
    let noise: Vec<Vec<u8>> = [0, 1, 7, 8, 9, 4096, 300_000]
        .repeat(4)
        .iter()
        .map(|&len| (0..len).map(|_| random.next() as u8).collect())
        .collect();
    let inputs = noise.iter().map(|bytes| json!([{"print_bytes": bytes}, {"return": bytes.len()}]));
    for (bytes, outcome) in noise.iter().zip(act(&probe(&pool)).map(inputs)) {
        assert!(outcome.stdout() == bytes && outcome.stderr() == bytes);
        assert_eq!(outcome.into_result().unwrap(), bytes.len());
    }
    assert_eq!(pool.stats().restarts, 0);
}

#[test]
fn a_pointer_outside_the_memory_is_a_trap() {
    let pool = pool(1);
    let forger = pool.load(wat("forger")).unwrap();
    for name in ["wild_pointer", "wild_length", "wild_input"] {
        let error = forger.call::<_, Bytes>(name, "input").unwrap_err();
        assert_eq!(error.status(), Status::Trap);
        assert_mentions(error, &["outside the guest's memory"]);
    }
    assert!(kibibytes(only_worker(&pool), "VmHWM") < 512 << 10);
}

#[test]
fn running_off_the_stack_in_linear_memory_is_a_stack_overflow() {
    let error = act(&probe(&pool(1))).call(&json!(["recurse"])).unwrap_err();
    assert_eq!(error.status(), Status::StackOverflow);
    assert_mentions(error, &["-z stack-size"]);
    let stray = pool(1).plugin_bytes(command("(drop (i32.load (i32.const 70000)))")).load().unwrap();
    assert_eq!(stray.command().run().status(), Status::Trap);
}

#[test]
fn exit_codes_are_kept_within_a_byte() {
    let tool = pool(1).load(guest("tool")).unwrap();
    assert_eq!(tool.command().args(["exit", "0"]).run().status(), Status::Ok);
    assert_eq!(act(&probe(&pool(1))).call(&json!([{"exit": 0}])).unwrap(), Value::Null);
    for (given, expected) in [("1", 1), ("255", 255), ("256", 255), ("4294967295", 255)] {
        let result = tool.command().args(["exit", given]).run().into_result();
        assert!(matches!(result, Err(JobError::Exit { code }) if code == expected), "{result:?}");
    }
}

#[test]
fn a_program_without_the_sdk_still_tells_its_panic() {
    let error = pool(1).load(guest("tool")).unwrap().command().args(["dance"]).run().into_result().unwrap_err();
    assert_eq!(error.status(), Status::Panic);
    assert_mentions(error, &["src/main.rs:", ": there is no step `dance`"]);
}
