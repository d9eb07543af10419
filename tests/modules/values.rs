//! Values survive the trip, or the error says why not.

use crate::fixture::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use wexec::RawJson;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Point {
    x: f64,
    label: Option<String>,
}

#[test]
fn self_describing_types_round_trip_by_default() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Either {
        Number(u64),
        Text(String),
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Record {
        any: Value,
        #[serde(flatten)]
        rest: BTreeMap<String, Either>,
    }

    let probe = probe(&pool(1));
    let rest = [("a".to_owned(), Either::Number(u64::MAX)), ("b".to_owned(), Either::Text("\0é𝄞".to_owned()))].into();
    let record = Record { any: json!({"deep": [null, true, -1.5]}), rest };
    assert_eq!(probe.call::<_, Record>("value", &record).unwrap(), record);
    // The plugin has an optional field that this side has not heard of.
    let points: Vec<BTreeMap<String, Option<f64>>> = probe.call("points", &json!([{"x": 2.0}])).unwrap();
    assert_eq!(points[0]["x"], Some(2.0));
}

#[test]
fn finite_floats_round_trip_bit_for_bit() {
    let mut random = Random(2);
    let edges = [0.0, -0.0, f64::MIN_POSITIVE, 5e-324, f64::MAX, f64::MIN, 0.1 + 0.2];
    let floats = (0..50_000).map(|_| f64::from_bits(random.next())).filter(|x| x.is_finite()).chain(edges);
    let points: Vec<_> = floats.map(|x| Point { x, label: None }).collect();
    let bits = |points: &[Point]| points.iter().map(|point| point.x.to_bits()).collect::<Vec<_>>();
    let function = probe(&pool(1)).function::<[Point], Vec<Point>>("points").unwrap();
    assert!(bits(&function.call(&points).unwrap()) == bits(&points));
    assert!(bits(&function.postcard().call(&points).unwrap()) == bits(&points));
}

#[test]
fn postcard_explains_types_that_have_drifted() {
    let probe = probe(&pool(1));
    let points = vec![Point { x: 1.0, label: Some("a".to_owned()) }];
    let failures = [
        probe.function::<_, ()>("points").unwrap().postcard().call(&vec![1.0_f64]).unwrap_err(),
        probe.function::<_, ()>("points").unwrap().postcard().call(&(&points, 1_u8)).unwrap_err(),
        probe.function::<_, (Vec<Point>, u8)>("points").unwrap().postcard().call(&points).unwrap_err(),
        probe.function::<_, Vec<f64>>("points").unwrap().postcard().call(&points).unwrap_err(),
    ];
    let statuses = [Status::InvalidInput, Status::InvalidInput, Status::InvalidOutput, Status::InvalidOutput];
    for ((error, status), cause) in failures.iter().zip(statuses).zip(["end too early", "left over"].repeat(2)) {
        assert_eq!(error.status(), status);
        assert_mentions(error, &[cause, "exactly the same type"]);
    }
}

#[test]
fn a_value_that_does_not_fit_names_its_field() {
    let probe = probe(&pool(1));
    let error = probe.call::<_, Value>("points", &json!([{"x": 1}, {"x": "two"}])).unwrap_err();
    assert_eq!(error.status(), Status::InvalidInput);
    assert_mentions(error, &["`[1].x`"]);
    let error = probe.call::<_, Point>("value", &json!({"x": 1, "label": 2})).unwrap_err();
    assert_eq!(error.status(), Status::InvalidOutput);
    assert_mentions(error, &["`label`"]);
}

#[test]
fn raw_json_passes_through_and_is_checked() {
    let pool = pool(1);
    let json = RawJson::new(r#"{"z": 123456789012345678901234567890, "a": 1.10}"#).unwrap();
    assert_eq!(probe(&pool).call::<_, RawJson>("verbatim", &json).unwrap(), json);
    let forged = pool.load(wat("forger")).unwrap().call::<_, RawJson>("two_records", &());
    assert_eq!(forged.unwrap_err().status(), Status::InvalidOutput);
}

#[test]
fn a_hundred_megabytes_echo_intact() {
    let plugin = pool(1).plugin(guest("probe")).limits(Limits::default().max_output(Limit::Unlimited)).load().unwrap();
    let block: Vec<u8> = (0..1_000_003_u32).map(|index| (index % 251) as u8).collect();
    let bytes = Bytes::from(block.repeat(100));
    assert!(plugin.call::<_, Bytes>("echo", &bytes).unwrap() == bytes);
}

#[test]
fn long_and_short_values_follow_each_other_whether_or_not_they_are_read() {
    use wexec_wire::frame::LONG_BULK;
    let unread = r#"(module (func (export "wexec_abi_1")) (func (export "wexec_fn_ignore") (param i32 i32)))"#;
    let lens = [9, LONG_BULK - 1, LONG_BULK, 0, LONG_BULK + 1, 9, 3 * LONG_BULK, LONG_BULK, 1];
    let inputs = lens.map(|len| Bytes::from((0..len).map(|at| (at % 251) as u8).collect::<Vec<_>>()));
    for is_first_unread in [false, true] {
        let pool = pool(1);
        let (echo, unread) = (probe(&pool).function::<Bytes, Bytes>("echo").unwrap(), pool.plugin_bytes(unread).load());
        let ignore = || unread.as_ref().unwrap().call::<_, ()>("ignore", &inputs[6]).unwrap();
        if is_first_unread {
            ignore();
        }
        let jobs = inputs.each_ref().map(|input| echo.submit(input));
        assert!(jobs.map(|job| job.wait().into_result().unwrap()) == inputs);
        ignore();
        assert!(echo.map(&inputs).map(|outcome| outcome.into_result().unwrap()).eq(inputs.clone()));
        assert_eq!((pool.stats().starts, pool.stats().restarts), (1, 0));
    }
}

#[test]
fn a_worker_that_dies_with_a_long_input_unread_is_reported_as_killed_and_raises_no_signal() {
    in_own_process(|| {
        die_of_broken_pipes();
        let module = r#"(module (import "wexec_host" "f" (func $f (param i32 i32) (result i64)))
            (memory (export "memory") 1) (func (export "wexec_abi_1"))
            (func (export "wexec_fn_spin") (param i32 i32) (drop (call $f (i32.const 0) (i32.const 0))) (loop (br 0))))"#;
        let (pool, (started, has_started)) = (pool(1), std::sync::mpsc::channel());
        let plugin = pool.plugin_bytes(module).host_fn("f", move |_: &wexec::HostCall, _: Bytes| Ok(started.send(())?));
        let job = plugin.load().unwrap().function::<Bytes, ()>("spin").unwrap().submit(&vec![0; 16 << 20].into());
        has_started.recv().unwrap();
        signal(only_worker(&pool), Signal::SIGKILL);
        assert_mentions(job.wait().into_result().unwrap_err(), &[KILLED]);
    });
}

#[test]
fn a_reactor_is_initialized_once_for_each_instance_and_takes_numbers() {
    let reactor = r#"(module (global $count (mut i64) (i64.const 0))
        (func (export "_initialize") (global.set $count (i64.add (global.get $count) (i64.const 1))))
        (func (export "scale") (param f64 i32) (result f64 i64) (f64.mul (local.get 0) (f64.convert_i32_s (local.get 1))) (global.get $count)))"#;
    let plugin = pool(1).plugin_bytes(reactor).reuse_instances(true).load().unwrap();
    for _ in 0..2 {
        assert_eq!(plugin.call::<_, (f64, u8)>("scale", &(1.5, -2)).unwrap(), (-3.0, 1));
    }
    assert_mentions(plugin.call::<_, Value>("scale", &(1.5, 0.5)).unwrap_err(), &["argument 2", "i32"]);
}
