//! Sessions from Rust. The tests of the Python package have what steps do in each language.

use crate::fixture::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tokio::sync::Barrier;
use wexec::{HostCall, HostError, JobError, Session, Snippet, Step};

const GATHER: [&str; 2] = [
    "import asyncio; sum(await asyncio.gather(*map(meet, range(128))))",
    "(await Promise.all([...Array(128).keys()].map((i) => meet(i)))).reduce((a, b) => a + b)",
];

fn session(language: Language, limits: Limits) -> Session {
    build_engine(language);
    pool(1).interpreter(language).limits(limits).load().unwrap().session().unwrap()
}

#[tokio::test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
async fn async_host_functions_overlap_and_all_are_dropped_with_their_step() {
    for (language, code) in in_each_language(GATHER) {
        let barrier = Arc::new(Barrier::new(64));
        let meet = move |_: HostCall, n: u32| {
            let barrier = barrier.clone();
            async move { Ok((barrier.wait().await, n).1) }
        };
        let interpreter = pool(1).interpreter(language).host_fn_async("meet", meet).load_async().await.unwrap();
        let session = interpreter.session_async().await.unwrap();
        assert_eq!(session.run_code_async(&code.into()).await.output::<u32>().unwrap(), 8128);

        let (sender, mut open) = tokio::sync::mpsc::unbounded_channel();
        session.add_host_fn_async("meet", move |_: HostCall, _: u32| {
            let (held, dropped) = tokio::sync::oneshot::channel::<()>();
            sender.send(dropped).unwrap();
            async move { Ok((std::future::pending::<()>().await, drop(held))) }
        });
        let (step, mut calls) = (session.job(&code.into()).submit(), Vec::new());
        while calls.len() < 64 {
            open.recv_many(&mut calls, 64).await;
        }
        step.cancel();
        assert_eq!(Step::from(step.await).outcome().status(), Status::Cancelled);
        for call in calls {
            call.await.unwrap_err();
        }
        assert_eq!(session.run_code_async(&"1 + 1".into()).await.display(), Some("2"));
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn values_are_tagged_json_and_a_host_function_can_stop_or_raise_a_class() {
    let sets = ["{n, *seen}", "new Set([n, ...seen])"];
    for (language, code) in in_each_language(sets) {
        let session = session(language, Limits::default());
        let set = |items| json!({"$wexec": "set", "value": items});
        let step = session.run_code(Snippet::new(code).input("n", &1).input("seen", &set(json!([2]))));
        assert_eq!(step.output::<Value>().unwrap(), set(json!([1, 2])));
        let step = session.run_code(Snippet::new("1").input("n", &json!({"$wexec": "code", "value": ""})));
        assert_eq!(step.outcome().status(), Status::InvalidInput, "{}", step.text());

        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        session.add_host_fn("answer", move |_: &HostCall, n: i32| -> Result<(), _> {
            counted.fetch_add(1, SeqCst);
            Err(if n < 0 { HostError::with_class("TypeError", "negative") } else { HostError::stop(&[n]) })
        });
        session.document_host_fn("answer", "(n: int)", "Ends it.");
        assert_mentions(session.describe(), &["answer(n: int)", "Ends it."]);
        assert_mentions(session.run_code("answer(-1)").text(), &["TypeError: negative"]);
        let step = session.run_code("n = 7; answer(n); answer(0)");
        assert_eq!((step.is_stopped(), step.output::<[i32; 1]>().unwrap(), calls.load(SeqCst)), (true, [7], 2));
        assert_eq!(session.run_code("n").text(), "7");
    }
    assert_mentions(pool(1).script(Language::Python, "").load().unwrap().session().unwrap_err(), &["no interpreter"]);
}

#[test]
fn the_host_follows_no_link_out_of_the_folder() {
    let (session, outside) = (session(Language::Python, Limits::default()), folder());
    let secret = write(&outside, "secret", "kept");
    let up = "../".repeat(20);
    let code =
        format!("import os; os.symlink('{up}{secret}', 'file'); os.symlink('{up}{}', 'folder')", within(&outside, ""));
    session.run_code(code).output::<()>().unwrap();

    assert_eq!(session.list_files().unwrap(), [""; 0]);
    assert_eq!([session.read_file("file").unwrap(), session.read_file("folder/secret").unwrap()], [None, None]);
    for path in ["folder/secret", "../secret", &secret] {
        assert!(matches!(session.write_file(path, "lost"), Err(JobError::InvalidInput(_))), "{path}");
    }
    session.write_file("file", "own").unwrap();
    assert_eq!((read(&outside, "secret"), session.read_file("file").unwrap()), ("kept".into(), Some("own".into())));
}

#[test]
fn the_folder_stays_under_its_limit_and_keeps_what_earlier_steps_left() {
    let session = session(Language::Python, Limits::default().max_disk(1 << 20));
    session.write_file("log", vec![b'a'; 600 << 10]).unwrap();
    session.write_file("log", vec![b'b'; 600 << 10]).unwrap();
    assert_eq!(session.write_file("more", vec![0; 600 << 10]).unwrap_err().status(), Status::DiskLimit);
    session
        .run_code("import os\nx = 1\nos.mkdir('empty')\nfor i in range(50): open(f'{i}', 'w').close()")
        .output::<()>()
        .unwrap();

    for code in [
        "x = 2; os.rename('log', 'moved'); open('moved', 'ab').write(bytes(2 << 20))",
        "os.makedirs('a/b')\nwhile True: open('a/b/new', 'ab').write(bytes(99999))",
    ] {
        let step = session.run_code(code);
        assert_mentions(step.text(), &["disk_limit", "undone"]);
        assert!(session.read_file("moved").unwrap() == Some(vec![b'b'; 600 << 10].into()));
    }
    assert_eq!(session.run_code("x, len(os.listdir())").text(), "(1, 52)");
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn the_command_line_has_rich_values_too() {
    let sources = [("a.py", "def f(it): return it + b'!'"), ("a.js", "exports.f = (it) => Uint8Array.of(...it, 33)")];
    for (_, (name, source)) in in_each_language(sources) {
        let (folder, input) = (folder(), r#"{"$wexec":"bytes","value":"YQ=="}"#);
        let run = wexec(&["run", &write(&folder, name, source), "-f", "f", "-i", input, "--rich-values"]).finish();
        assert_eq!(run.exits(0).stdout, "{\"$wexec\":\"bytes\",\"value\":\"YSE=\"}\n");
    }
}
