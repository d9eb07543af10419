//! Guests call back into the embedder.

use crate::fixture::*;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use wexec::{HostCall, HostError, PluginBuilder};

fn caller(pool: &Pool) -> PluginBuilder {
    pool.plugin(guest("caller"))
        .host_fn("repeat", |_: &HostCall, (byte, times): (u8, usize)| Ok(Bytes::from(vec![byte; times])))
}

#[test]
fn a_host_function_is_typed_and_sees_its_job() {
    struct User(&'static str);
    let lookup = |call: &HostCall, key: String| {
        assert!(call.deadline().unwrap() > std::time::Instant::now() && !call.is_cancelled());
        Ok(call.data::<User>().map(|user| format!("{key} of {}", user.0)))
    };
    let plugin = caller(&pool(1)).host_fn("lookup", lookup).load().unwrap();
    let ask = plugin.function::<str, Option<String>>("ask").unwrap();
    assert_eq!(ask.job("name").data(User("ann")).run().into_result().unwrap().unwrap(), "name of ann");
    assert!(ask.map(["name"; 500]).all(|outcome| outcome.into_result().unwrap().is_none()));
    assert_eq!(plugin.call::<_, usize>("measure", &20_000_000).unwrap(), 20_000_000);
}

#[test]
fn an_error_or_a_panic_reaches_the_guest_as_an_error() {
    let lookup = |_: &HostCall, key: String| match &*key {
        "panic" => panic!("secret"),
        "chain" => Err(anyhow::anyhow!("cause").context("effect"))?,
        _ => Ok(key.parse::<u8>()?),
    };
    let plugin = caller(&pool(1)).host_fn("lookup", lookup).load().unwrap();
    for (key, text) in [
        ("panic", "the host function panicked"),
        ("chain", "effect: cause"),
        ("x", "invalid digit"),
        ("1", "does not fit"),
    ] {
        let error = plugin.call::<_, Value>("ask", key).unwrap_err();
        assert_eq!(error.status(), Status::Error);
        assert_mentions(error, &[text]);
    }
}

#[test]
fn host_calls_are_answered_while_nobody_reads_the_stream() {
    let (pool, calls) = (pool(1), Arc::new(AtomicUsize::new(0)));
    let counter = calls.clone();
    let plugin =
        caller(&pool).host_fn("lookup", move |_: &HostCall, _: String| Ok(counter.fetch_add(1, SeqCst).to_string()));
    let (mut jobs, mut outcomes) = pool.stream();
    // One call for each tick of the supervisor would take several times the default timeout.
    jobs.send((), plugin.load().unwrap().function::<u32, ()>("pester").unwrap().job(&10_000)).unwrap();
    eventually("all calls", || calls.load(SeqCst) == 10_000);
    assert_eq!(outcomes.next().unwrap().unwrap().1.status(), Status::Ok);
}

#[test]
fn a_missing_host_function_is_a_load_error_that_names_it() {
    let error = caller(&pool(1)).load().unwrap_err();
    assert_eq!(error.status(), Status::LoadError);
    assert_mentions(error, &["`lookup`"]);
}

#[test]
fn a_slow_host_function_holds_up_neither_its_deadline_nor_other_jobs() {
    let ((release, released), (tell, told)) = (mpsc::channel::<()>(), mpsc::channel());
    let released = Mutex::new(released);
    let lookup = move |call: &HostCall, key: String| {
        if key == "slow" {
            released.lock().unwrap().recv()?;
            tell.send(call.is_cancelled())?;
        }
        Ok(key)
    };
    let pool = pool(1);
    let ask = caller(&pool).host_fn("lookup", lookup).load().unwrap().function::<str, String>("ask").unwrap();
    assert_eq!(ask.job("slow").limits(timeout(300)).run().status(), Status::Timeout);
    assert_eq!(ask.call("quick").unwrap(), "quick");
    release.send(()).unwrap();
    assert_eq!(told.recv_timeout(PATIENCE), Ok(true));
    assert_eq!(ask.call("not the late reply").unwrap(), "not the late reply");
}

#[tokio::test(flavor = "current_thread")]
async fn an_async_host_function_runs_on_the_runtime_and_is_dropped_with_its_job() {
    let (guard, mut dropped) = tokio::sync::mpsc::channel::<()>(1);
    let (guard, thread) = (Mutex::new(Some(guard)), std::thread::current().id());
    let lookup = move |_: HostCall, key: String| {
        let guard = guard.lock().unwrap().take_if(|_| key == "never");
        async move {
            if let Some(_guard) = guard {
                std::future::pending::<()>().await;
            }
            tokio::time::sleep(ms(1)).await;
            if std::thread::current().id() == thread { Ok(key) } else { Err(HostError::new("on another thread")) }
        }
    };
    let plugin = caller(&pool(1)).host_fn_async("lookup", lookup).load_async().await.unwrap();
    let ask = plugin.function::<str, String>("ask").unwrap();
    assert_eq!(ask.call_async("soon").await.unwrap(), "soon");
    assert_eq!(ask.job("never").limits(timeout(300)).submit().await.status(), Status::Timeout);
    assert_eq!(tokio::time::timeout(PATIENCE, dropped.recv()).await, Ok(None));
}

#[test]
fn an_async_host_function_needs_no_runtime() {
    let lookup = async |_: HostCall, key: String| {
        tokio::time::sleep(ms(1)).await;
        Ok(key)
    };
    assert_eq!(
        caller(&pool(1)).host_fn_async("lookup", lookup).load().unwrap().call::<_, String>("ask", "a").unwrap(),
        "a"
    );
}

#[test]
fn guest_logs_and_pool_events_reach_tracing() {
    in_own_process(|| {
        let log = tempfile::NamedTempFile::new().unwrap();
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(log.reopen().unwrap()).init();
        let pool = pool(1);
        act(&probe(&pool)).call(&json!([{"log": "from the guest"}])).unwrap();
        signal(only_worker(&pool), Signal::SIGKILL);
        let text = || std::fs::read_to_string(log.path()).unwrap();
        eventually("the loss to be logged", || text().contains(&format!("a worker {KILLED}")));
        assert_mentions(
            text(),
            &["INFO wexec::guest: from the guest", "a worker started", "status=\"ok\"", "queued=0"],
        );
    });
}

#[test]
fn a_module_reaches_only_the_host_functions_that_inspect_lists() {
    let pool = pool(1);
    let load = |module: String| pool.plugin_bytes(module).host_fn("note", |_, (): ()| Ok(())).load();
    let import = r#"(import "wexec_engine" "call_host" (func (param i32 i32 i32 i32 i32) (result i64)))"#;
    let refused = load(format!(r#"(module {import} (func (export "_start")))"#)).unwrap_err();
    assert_mentions(refused, &["`wexec_engine::call_host`, which wexec does not provide"]);
    let disguised = load(format!(r#"(module {import} (func (export "wexec_engine_start")))"#)).unwrap_err();
    assert_mentions(disguised, &["it is an engine"]);

    let both = r#"(module (import "extism:host/user" "a" (func)) (import "wexec_host" "b" (func (param i32 i32) (result i64)))"#;
    for exports in ["", r#"(func (export "wexec_abi_1"))"#] {
        assert_eq!(pool.plugin_bytes(format!("{both} {exports})")).inspect().unwrap().host_functions, ["a", "b"]);
    }
}
