//! The functions of a component take and return JSON by their WIT types.

use crate::fixture::*;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use wexec::{HostCall, HostError, JobError, ModuleKind, PluginBuilder};

fn typed(pool: &Pool) -> PluginBuilder {
    let price = |_: &HostCall, (item, count): (String, f64)| {
        if item == "tea" { Ok(1.25 * count) } else { Err(HostError::new("sold out")) }
    };
    let check = |_: &HostCall, item: String| if item == "tea" { Ok(()) } else { Err(HostError::new("locked")) };
    let scramble = |_: &HostCall, data: Bytes| Ok(Bytes::from(&data[..1]));
    let builder = pool.plugin(component("typed")).host_fn("price", price).host_fn("store#check", check);
    builder.host_fn("test:typed/store@1.0.0#scramble", scramble)
}

fn call(plugin: &Plugin, name: &str, input: Value) -> Result<Value, JobError> {
    plugin.call(name, &input)
}

fn everything() -> impl Strategy<Value = Value> {
    let floats = (prop::num::f32::NORMAL | prop::num::f32::ZERO, prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL);
    let numbers =
        (any::<(u8, i8, u16, i16, u32, i32, u64, i64)>(), floats).prop_map(|((a, b, c, d, e, f, g, h), (i, j))| {
            let i: f64 = i.to_string().parse().unwrap();
            json!({"a": a, "b": b, "c": c, "d": d, "e": e, "f": f, "g": g, "h": h, "i": i, "j": j})
        });
    let colour = || prop::sample::select(vec!["red", "light-blue"]);
    let rights = prop::sample::subsequence(vec!["read", "write", "run-as-root"], 0..=3);
    let shape = prop_oneof![
        Just(json!("point")),
        prop::num::f64::NORMAL.prop_map(|radius| json!({"circle": radius})),
        any::<Vec<(i32, i32)>>().prop_map(|corners| json!({"polygon": corners})),
    ];
    let plain = any::<(bool, char, String, Option<String>, (u8, Option<Vec<u8>>), Result<(), ()>)>();
    (numbers, plain, colour(), rights, prop::collection::vec(shape, 0..4), prop::result::maybe_ok(colour(), any::<String>())).prop_map(
        |(numbers, (is_set, letter, name, nickname, pair, bare), colour, rights, shapes, attempt)| {
            let mut value = json!({"numbers": numbers, "is-set": is_set, "letter": letter, "full-name": name, "nickname": nickname});
            let more = json!({"colour": colour, "rights": rights, "shapes": shapes, "pair": pair, "attempt": attempt, "bare": bare});
            value.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            value
        },
    )
}

fn runner() -> TestRunner {
    TestRunner::new(Config { cases: 300, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Config::default() })
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the wasm32-wasip2 target")]
fn values_of_every_type_come_back_as_they_went() {
    let builder = typed(&pool(1));
    let plugin = builder.load().unwrap();
    let check = |value: Value| {
        prop_assert_eq!(call(&plugin, "echo", value.clone()).unwrap(), value);
        Ok(())
    };
    runner().run(&everything(), check).unwrap();
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the wasm32-wasip2 target")]
fn a_value_that_does_not_fit_is_invalid_input_with_its_path() {
    let builder = typed(&pool(1));
    let (plugin, valid) = (builder.load().unwrap(), everything().new_tree(&mut runner()).unwrap().current());
    for (pointer, wrong, parts) in [
        ("/numbers/a", json!(256), ["`numbers.a`", "expected u8"]),
        ("/numbers/g", json!(-1), ["`numbers.g`", "expected u64"]),
        ("/numbers/f", json!(1.5), ["`numbers.f`", "expected i32"]),
        ("/numbers/i", json!(1e39), ["`numbers.i`", "out of range"]),
        ("/numbers", json!({"a": 1}), ["`numbers`", "missing field `b`"]),
        ("/letter", json!("ab"), ["`letter`", "a character"]),
        ("/colour", json!("green"), ["`colour`", "`red`, `light-blue`"]),
        ("/rights", json!(["fly"]), ["`rights`", "unknown flag `fly`"]),
        ("/shapes", json!(["point", {"polygon": [[1, "2"]]}]), ["`shapes[1].polygon[0][1]`", "expected i32"]),
        ("/shapes", json!(["circle"]), ["`shapes[0]`", "holds a value"]),
        ("/shapes", json!([{"circle": 1, "point": null}]), ["`shapes[0]`", "only key"]),
        ("/pair", json!([1, null, 3]), ["`pair`", "array of 2"]),
    ] {
        let mut value = valid.clone();
        *value.pointer_mut(pointer).unwrap() = wrong;
        let error = call(&plugin, "echo", value).unwrap_err();
        assert_eq!(error.status(), Status::InvalidInput);
        assert_mentions(error, &parts);
    }
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the wasm32-wasip2 target")]
fn parameters_results_bytes_and_names_follow_the_manual() {
    let builder = typed(&pool(1));
    let plugin = builder.load().unwrap();
    for (name, input) in [
        ("add", json!([3, 4])),
        ("values#add", json!({"first-term": 3, "second_term": 4, "other": 0})),
        ("test:typed/values#add", json!({"firstTerm": 7})),
        ("test:typed/values@1.0.0#add", json!([7, null])),
        ("parse", json!("7")),
    ] {
        assert_eq!(call(&plugin, name, input).unwrap(), 7);
    }
    for (name, input, status, text) in [
        ("add", json!([200, 200]), Status::Error, r#"{"circle":0.5}"#),
        ("add", json!(3), Status::InvalidInput, "`first-term`, `second-term`"),
        ("parse", json!("x"), Status::Error, "`x` is no number"),
        ("divide", json!([1, 0]), Status::InvalidOutput, "`inf`"),
        ("misbehave", json!("panic"), Status::Panic, "it was told to"),
        ("[constructor]counter", json!(null), Status::LoadError, "not callable"),
        ("store#add", json!(null), Status::LoadError, "has no function"),
    ] {
        let error = call(&plugin, name, input).unwrap_err();
        assert_eq!(error.status(), status, "{error}");
        assert_mentions(error, &[text]);
    }
    assert_eq!(plugin.call::<Bytes, Bytes>("reverse", &b"\xff\0a".into()).unwrap(), b"a\0\xff".into());
    assert_eq!(plugin.call::<Bytes, Value>("summarize", &b"\x01\xfe".into()).unwrap(), json!([2, 254]));
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the wasm32-wasip2 target")]
fn imports_are_host_functions_and_instances_can_last() {
    let pool = pool(1);
    let builder = typed(&pool);
    let missing = pool.load(component("typed")).unwrap_err();
    assert_mentions(missing, &["needs the host functions", "`test:typed/store@1.0.0#price`"]);
    let (fresh, reused) = (builder.clone().load().unwrap(), builder.clone().reuse_instances(true).load().unwrap());
    assert_eq!(call(&fresh, "shop", json!("tea")).unwrap(), "Ok(2.5) Ok(()) [116]");
    assert_eq!(call(&fresh, "shop", json!("gin")).unwrap(), r#"Err("sold out") Err(1) [103]"#);
    let wrong = builder.host_fn("price", |_: &HostCall, _: Value| Ok("free")).load().unwrap();
    assert_mentions(
        call(&wrong, "shop", json!("tea")).unwrap_err(),
        &["#price` returned a value that does not fit", "f64"],
    );

    let mut instance = fresh.instance().unwrap();
    for expected in 1..4 {
        assert_eq!([&fresh, &reused].map(|plugin| plugin.call::<_, u32>("count", &()).unwrap()), [1, expected]);
        assert_eq!(instance.call::<_, u32>("parse", "x").unwrap_err().status(), Status::Error);
        assert_eq!(instance.call::<_, u32>("count", &()).unwrap(), expected);
    }
    assert_mentions(instance.rollback(true).call::<_, u32>("count", &()).unwrap_err(), &["cannot be rolled back"]);
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the wasm32-wasip2 target")]
fn huge_lists_and_long_sleeps_end_only_their_job() {
    let pool = pool(1);
    let builder = typed(&pool);
    let plugin = builder.load().unwrap();
    let status = |name, input: Value, limits| {
        plugin.function::<Value, Bytes>(name).unwrap().job(&input).limits(limits).run().status()
    };
    let (default, small) = (Limits::default(), Limits::default().memory(16 << 20));
    assert_eq!(status("zeros", json!(50_000_000), default), Status::OutputLimit);
    assert_eq!(status("zeros", json!(1000), default.max_output(1000)), Status::OutputLimit);
    assert_eq!(status("zeros", json!(500_000_000), default), Status::MemoryLimit);
    assert_eq!(status("blank", json!(100_000_000), default), Status::OutputLimit);
    assert_eq!(status("blank", json!(30_000_000), default), Status::Ok);
    assert_eq!(status("total", json!(vec![0; 1_000_000]), small), Status::MemoryLimit);
    assert_eq!(status("total", json!(vec![0; 100_000]), small), Status::Ok);
    assert_eq!(status("misbehave", json!("sleep"), timeout(200)), Status::Timeout);
    assert_eq!(pool.stats().restarts, 0);
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the wasm32-wasip2 target")]
fn inspect_shows_wit_without_compiling_and_a_worker_maps_the_artifact() {
    let pool = builder(1).cache(None).build().unwrap();
    let module = component("typed");
    let info = pool.inspect(&module).unwrap();
    assert_eq!((info.kind, info.host_functions.len(), pool.stats().compilations), (ModuleKind::LibraryComponent, 3, 0));
    assert_mentions(
        wexec(&["inspect", &module]).finish().exits(0).stdout,
        &[
            "values@1.0.0#add: func(first-term: u8, second-term: option<u8>) -> result<u8, shape>",
            "variant shape { point, circle(f64), polygon(list<tuple<s32, s32>>) }",
            "[constructor]counter: func() -> counter\n    Not callable",
        ],
    );
    for builder in [typed(&pool), typed(&pool).scratch("/")] {
        // Dropping it would unmap the artifact.
        let count = builder.load().unwrap().function::<(), u32>("count").unwrap();
        let worker = count.job(&()).run().worker_pid().unwrap();
        // Only root may read the maps of a worker, and only Linux has a path by which wasmtime can map a component.
        if cfg!(target_os = "linux")
            && !IS_POSIX
            && let Ok(maps) = std::fs::read_to_string(format!("/proc/{worker}/maps"))
        {
            assert!(maps.lines().any(|line| line.contains("r-xp") && line.contains("wexec-artifact")), "{maps}");
        }
    }
}

#[test]
fn wasi_0_3_is_refused_by_name() {
    for module in [
        r#"(component (import "wasi:cli/stdout@0.3.0" (instance (export "write-via-stream" (func (param "data" (stream u8)))))))"#,
        r#"(component (instance) (export "wasi:cli/run@0.3.0" (instance 0)))"#,
    ] {
        assert_mentions(pool(1).plugin_bytes(module).load().unwrap_err(), &["@0.3.0`", "WASI 0.3", "wasm32-wasip2"]);
    }
}

/// Runs a build of `shop.wit`.
fn check_shop(module: &str) -> PluginBuilder {
    let price = |_: &HostCall, item: String| Ok(item.len() as f64 / 2.0);
    let builder =
        pool(1).plugin(module).limits(Limits::default().compile_timeout(Limit::Unlimited)).host_fn("price", price);
    let plugin = builder.clone().load().unwrap();
    assert_eq!(
        call(&plugin, "total", json!([{"item": "tea", "count": 3}, {"item": "é", "count": 1, "note": "x"}])).unwrap(),
        5.5
    );
    assert!(matches!(call(&plugin, "total", json!([])), Err(JobError::Error(text)) if text == "there are no orders"));
    builder
}

#[test]
#[cfg_attr(no_pip, ignore = "needs python3 with pip")]
fn a_component_of_componentize_py_runs() {
    let tools = from_pip(&["componentize-py==0.25.1"]);
    let script = r#"PYTHONPATH="$1" "$1/bin/componentize-py" -d shop.wit -w shop componentize shop -o out.wasm"#;
    _ = check_shop(&built_with(&tools, &["shop.wit", "shop.py"], script));
}

#[test]
#[cfg_attr(no_npm, ignore = "needs npm")]
fn a_component_of_jco_runs_and_needs_a_grant_to_make_a_request() {
    let tools = from_npm(&["@bytecodealliance/jco@1.42.0", "@bytecodealliance/componentize-js@0.23.0"]);
    let script = r#""$1/node_modules/.bin/jco" componentize shop.js --wit shop.wit -o out.wasm"#;
    let (module, server) = (built_with(&tools, &["shop.wit", "shop.js"], script), web::WebServer::plain());
    let (builder, url) = (check_shop(&module), json!(server.url("/echo")));
    let refused = call(&builder.clone().load().unwrap(), "download", url.clone()).unwrap_err();
    assert_mentions(refused, &["`wasi:http`", "no network", "`--allow-host`"]);
    let body = call(&builder.allow_host(&server.host).load().unwrap(), "download", url).unwrap();
    assert_eq!((json_lines(body.as_str().unwrap()), &server.last()["body"]), (vec![server.last()], &json!("from jco")));
}

#[test]
fn a_field_is_matched_exactly_before_it_is_matched_loosely() {
    let component = r#"(component
      (core module $m (func (export "f") (param i32 i32) (result i32) (i32.sub (local.get 0) (local.get 1))))
      (core instance $i (instantiate $m))
      (type $plain (record (field "id" u32) (field "user-id" u32))) (export $r "r" (type $plain))
      (func (export "f") (param "x" $r) (result u32) (canon lift (core func $i "f"))))"#;
    let plugin = pool(1).plugin_bytes(component).load().unwrap();
    let call = |json: &str| plugin.call::<_, u32>("f", &wexec::RawJson::new(json).unwrap());
    for json in [
        r#"{"_id": "64b7", "id": 7, "userId": 2}"#,
        r#"{"id": 7, "_id": 9, "user_id": 2}"#,
        r#"{"user_id": [], "ID": 7, "user-id": 2}"#,
    ] {
        assert_eq!(call(json).unwrap(), 5, "{json}");
    }
    assert_mentions(call(r#"{"id": 7, "userId": 1, "user_id": 2}"#).unwrap_err(), &["duplicate field `user_id`"]);
    assert_mentions(call(r#"{"_id": "64b7", "id": 7}"#).unwrap_err(), &["missing field `user-id`"]);
}
