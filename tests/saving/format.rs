//! The stored format: what releases have written, and what nobody should have.

use super::text;
use crate::fixture::*;
use wexec::JobError;

fn data(name: &str) -> Vec<u8> {
    std::fs::read(root().join("tests/data/saved-1").join(name)).unwrap()
}

/// A state as `docs/saving.md` specifies it, with its module and its body unpacked.
#[derive(Clone)]
struct Parts([Vec<u8>; 3]);

impl Parts {
    fn of(state: &[u8]) -> Self {
        let mut rest = &state[40..];
        let [manifest, module, body] = [16, 24, 32]
            .map(|at| rest.split_off(..u64::from_le_bytes(*state[at..].first_chunk().unwrap()) as usize).unwrap());
        Self([manifest.to_vec(), zstd::decode_all(module).unwrap(), zstd::decode_all(body).unwrap()])
    }

    fn join(&self) -> Vec<u8> {
        let [manifest, module, body] = &self.0;
        seal([manifest.clone(), zstd::encode_all(&module[..], 1).unwrap(), zstd::encode_all(&body[..], 1).unwrap()])
    }
}

fn seal(parts: [Vec<u8>; 3]) -> Vec<u8> {
    let lens = parts.each_ref().map(|part| (part.len() as u64).to_le_bytes());
    let state = [&b"wexec-state\n\x01\0\0\0"[..], lens.as_flattened(), &parts.concat()].concat();
    [&state[..], blake3::hash(&state).as_bytes()].concat()
}

/// A session of the engine in wasm text, as `change` leaves its manifest and its contents.
fn session(change: impl FnOnce(&mut Value)) -> Parts {
    let (mut all, engine): (Value, _) = (serde_json::from_slice(&data("session.json")).unwrap(), data("engine.wat"));
    all["manifest"]["module_len"] = engine.len().into();
    let mut files = &b"0123456789gone"[..];
    if cfg!(windows) {
        // Wine can make neither the symlink nor the file that is open and removed.
        all["contents"]["files"]["entries"].as_array_mut().unwrap().truncate(3);
        all["contents"]["files"]["descriptors"]["9"] = json!("stale");
        files = &files[..10];
    }
    change(&mut all);
    let contents = all["contents"].to_string();
    let mut block = br#"{"display":"...","value":null}"#.to_vec();
    block.resize(4096, 0);
    let len = (contents.len() as u32).to_le_bytes();
    Parts([
        all["manifest"].to_string().into(),
        engine,
        [&len, contents.as_bytes(), files, &[0; 4], &block, &[0xff; 4]].concat(),
    ])
}

fn restore_session(pool: &Pool, parts: &Parts) -> Result<wexec::Session, JobError> {
    pool.restore(parts.join()).host_fn("price", |_: &wexec::HostCall, (): ()| Ok(1)).load()?.session()
}

#[test]
fn the_first_format_still_opens() {
    let pool = pool(1);
    let mut counter = pool.restore(data("counter.wexec-state")).load().unwrap().instance().unwrap();
    assert_eq!(counter.call::<_, Value>("count", &()).unwrap(), json!([3, 30, 0, 1.5, 4]));
    assert_eq!(Parts::of(&counter.save().unwrap()).0[1], data("counter.wat"));

    // Its engine imports all of the engine ABI 1.
    let session = restore_session(&pool, &session(|_| {})).unwrap();
    assert_eq!([(); 2].map(|()| text(&session, "")), ["234", "567"]);
    assert_eq!(session.list_files().unwrap(), ["a/digits", "hard"]);
    assert_mentions(session.describe(), &["def price() -> int", "Gives a price."]);
}

#[test]
fn a_state_that_is_not_whole_says_what_is_wrong() {
    let (pool, state) = (pool(1), data("counter.wexec-state"));
    let error = |state: &[u8]| pool.restore(state).load().unwrap_err().to_string();
    for len in 1..state.len() {
        assert_mentions(error(&state[..len]), &["cannot load `saved state`", "cut short"]);
    }
    let changed = |at: usize| {
        let mut state = state.clone();
        state[at] ^= 2;
        error(&state)
    };
    (40..state.len()).step_by(7).for_each(|at| assert_mentions(changed(at), &["damaged", "checksum"]));
    assert_mentions(changed(12), &["version 3", "upgrade"]);
    assert_mentions(error(b""), &["empty"]);
    assert_mentions(error(b"(module)"), &["not a state"]);
    assert_mentions(error(&[&state[..], b"\n"].concat()), &["damaged", "should have"]);
    assert_mentions(pool.plugin_bytes(state.clone()).load().unwrap_err(), &["saved state", "`restore`"]);
    let large = pool.restore(seal([Vec::new(), Vec::new(), vec![0; 60 << 20]]));
    assert_mentions(
        large.limits(Limits::default().memory(1 << 20).max_disk(0)).load().unwrap_err(),
        &["60 MiB", "limits"],
    );
}

#[test]
fn a_state_gives_a_guest_nothing_that_it_could_not_have_had() {
    let (pool, outside) = (pool(1), folder());
    let secret = write(&outside, "secret", "abcdef");
    let restore = |pointer: &str, value: Value| {
        restore_session(&pool, &session(|all| *all.pointer_mut(pointer).unwrap() = value))
    };
    let up = format!("{}{secret}", "../".repeat(20));
    for (pointer, value, why) in [
        ("/contents/files/entries/1/path", json!("../digits"), "leaves the folder"),
        ("/contents/files/entries/1/path", json!("/digits"), "leaves the folder"),
        ("/contents/files/entries/1/path", json!(secret), "damaged"),
        ("/contents/files/entries/0/kind", json!({"symlink": outside.path()}), "damaged"),
        ("/contents/files/entries/0/kind", json!({"symlink": ".."}), "damaged"),
        ("/contents/files/entries/2/kind", json!({"link": up}), "damaged"),
        ("/contents/files/entries/1/kind", json!({"file": 1_u64 << 40}), "scratch folder"),
        ("/contents/memories", json!([60_000]), "memory"),
        ("/contents/values/globals", json!([{"f64": 0}]), "damaged"),
        ("/manifest/module_len", json!(10), "another length"),
        ("/manifest/module_len", json!(1_u64 << 40), "max-module"),
        ("/manifest/script/engine_abi", json!(2), "upgrade"),
        ("/manifest/script/language", json!("ruby"), "upgrade"),
    ] {
        assert_mentions(restore(pointer, value).unwrap_err(), &[why]);
    }
    let opened = json!({"rights": 2, "cursor": {"position": 0, "flags": 0}});
    for descriptor in [
        json!({"in_scratch": {"path": secret, "opened": opened}}),
        json!({"in_scratch": {"path": up, "opened": opened}}),
        json!({"in_folder": {"folder": outside.path(), "path": "secret", "inode": 0, "opened": opened}}),
        json!({"folder": outside.path()}),
    ] {
        assert_eq!(text(&restore("/contents/files/descriptors/4", descriptor).unwrap(), ""), "...");
    }
    assert_eq!(outside.path().read_dir().unwrap().count(), 1);
}

#[test]
fn no_change_to_a_state_with_a_right_checksum_breaks_a_process() {
    let (pool, mut random, mut outcomes) = (pool(1), Random(31), [0; 2]);
    let originals = [session(|_| {}), Parts::of(&data("counter.wexec-state"))];
    for round in 0..rounds(400) as usize {
        let mut parts = originals[round % 2].clone();
        let part = &mut parts.0[[0, 2, 2, 2][random.below(4) as usize]];
        let json_end = part.iter().take(2000).rposition(|&byte| byte == b'}').unwrap();
        for _ in 0..=random.below(2) {
            let at = random.below(part.len().min(json_end + 40) as u64) as usize;
            let digit = (at..part.len()).find(|&at| part[at].is_ascii_digit()).unwrap_or(at);
            match random.below(12) {
                0 => part[at] = random.next() as u8,
                1 => part.truncate(at + 1),
                2 => part.extend(random.next().to_le_bytes()),
                _ => part[digit] = b'0' + random.below(10) as u8,
            }
        }
        let mut state = parts.join();
        if round % 10 == 0 {
            // The same for the bytes that are compressed.
            let (at, len) = (state.len() - 33 - random.below(600) as usize, state.len() - 32);
            state[at] = random.next() as u8;
            state = [&state[..len], blake3::hash(&state[..len]).as_bytes()].concat();
        }
        let loaded =
            pool.restore(state).host_fn("price", |_: &wexec::HostCall, (): ()| Ok(1)).load().map_err(JobError::from);
        let status = match loaded {
            Ok(plugin) if round % 2 == 0 => {
                plugin.session().and_then(|it| it.fork()).map(|it| it.run_code("").outcome().status())
            }
            Ok(plugin) => plugin.instance().and_then(|it| it.save()).map(|_| Status::Ok),
            Err(error) => Err(error),
        };
        let status = status.unwrap_or_else(|error| {
            assert!(!error.to_string().contains("the compiler"), "round {round}: {error}");
            error.status()
        });
        assert!(
            ![Status::Crashed, Status::InternalError, Status::StateLost].contains(&status),
            "round {round}: {status}"
        );
        outcomes[usize::from(status == Status::Ok)] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > rounds(40)), "{outcomes:?}");
}
