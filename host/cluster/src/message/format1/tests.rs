//! The files were written by the first release's own types. They must never change.

use super::*;

const CHUNK: &[u8] = include_bytes!("../../../tests/data/nats-1/chunk.bin");
const PART: &[u8] = include_bytes!("../../../tests/data/nats-1/part.bin");
const OFFER: &[u8] = include_bytes!("../../../tests/data/nats-1/offer.bin");

fn limits() -> Limits {
    let times = Limits::default().timeout(Duration::from_millis(1500)).cpu_time(Duration::from_nanos(2));
    let sizes = times.fuel(3).memory(4).stack(5).max_output(6).max_disk(7).max_input(8).max_module(9);
    sizes.compile_timeout(Duration::from_nanos(10)).compile_memory(11)
}

#[test]
fn a_chunk_has_the_released_bytes() {
    let target = spec::Target {
        name: "m.wasm".into(),
        digest: [7; 32],
        function: Some("f".into()),
        args: vec!["a".into(), "é".into()],
        env: vec![("K".into(), "v".into())],
        config: vec![("lang".into(), "en".into())],
        files: vec![("in".into(), vec![0, 255].into())],
        collect: vec!["out".into()],
        limits: limits(),
        plugin_limits: Limits::default().memory(64),
        reuse: true,
        retries: 300,
        wants_scratch: false,
        engine: None,
        preload: Vec::new(),
        tenant: None,
    };
    let jobs = vec![
        (0, 0, JobInput::None),
        (1, 0, JobInput::Json("1".into())),
        (2, 0, JobInput::Field("2".into())),
        (3, 0, JobInput::Line("a".into())),
        (300, 0, JobInput::Raw(vec![255].into())),
    ];
    let chunk = Chunk { targets: vec![Arc::new(target)], jobs };
    assert_eq!(chunk.encode().unwrap(), CHUNK);
    assert_eq!(Chunk::decode(CHUNK), Some(chunk));
}

#[test]
fn modules_to_preload_follow_all_that_an_earlier_release_reads() {
    let chunk = |preload: &[&str]| {
        let preload = preload.iter().map(|&name| name.to_owned()).collect();
        let target = spec::Target { preload, tenant: Some("acme".into()), ..spec::Target::default() };
        Chunk { targets: vec![Arc::new(target)], jobs: vec![(0, 0, JobInput::None)] }
    };
    let bytes = chunk(&["statistics"]).encode().unwrap();
    assert!(bytes.starts_with(&chunk(&[]).encode().unwrap()));
    assert_eq!(Chunk::decode(&bytes), Some(chunk(&["statistics"])));
}

#[test]
fn an_engine_travels_with_its_target() {
    let target = spec::Target { engine: Some("python-science".into()), ..spec::Target::default() };
    let chunk = Chunk { targets: vec![Arc::default(), Arc::new(target)], jobs: vec![(0, 1, JobInput::None)] };
    assert_eq!(Chunk::decode(&chunk.encode().unwrap()), Some(chunk));
}

#[test]
fn an_offer_has_the_released_bytes() {
    let offer = Offer { workers: 200, ceilings: limits().timeout(Limit::Unlimited) };
    assert_eq!(offer.encode().unwrap(), OFFER);
    assert_eq!(Offer::decode(OFFER), Ok(offer));
}

#[test]
fn outcomes_have_the_released_bytes() {
    let part = decode_part(PART).unwrap();
    let line = |job: usize| {
        let mut line = Vec::new();
        spec::push_line(
            &mut line,
            &part[job].1,
            Default::default(),
            spec::LineOptions { usage: job == 6, attempts: job == 6 },
        );
        String::from_utf8(line).unwrap().trim_end().to_owned()
    };
    assert_eq!(line(0), r#"{"status":"ok","output":{"a":1.10}}"#);
    assert_eq!(line(1), r#"{"status":"ok","output_base64":"AP8="}"#);
    assert_eq!(line(2), r#"{"status":"ok","stdout":"o","stderr":"e","files":{"out":"f"}}"#);
    let usage =
        r#"{"wall_ms":1000.002,"cpu_ms":0.003,"queued_ms":0.000,"memory_bytes":65536,"memory_refused":true,"fuel":77}"#;
    assert_eq!(line(6), format!(r#"{{"status":"exit","error":"exit","exit_code":3,"attempts":2,"usage":{usage}}}"#));
    assert_eq!(line(8), r#"{"status":"trap","error":"trap","backtrace":"  0: f"}"#);
    // The text of each failure is the name of its status.
    assert_eq!(part.len(), 3 + 18);
    assert!(part[3..].iter().all(|(_, it)| it.error_message().as_deref() == Some(it.status().as_str())));
    assert_eq!(encode_part(part).unwrap(), PART);
}

#[test]
fn every_status_has_a_place() {
    assert!(spec::STATUSES.iter().all(|status| STATUSES.contains(status)));
}

#[test]
fn later_limits_and_tenants_follow_the_released_bytes() {
    let mut chunk = Chunk::decode(CHUNK).unwrap();
    Arc::make_mut(&mut chunk.targets[0]).plugin_limits.init_timeout = Duration::from_secs(9).into();
    Arc::make_mut(&mut chunk.targets[0]).tenant = Some("acme".into());
    assert!(chunk.encode().unwrap().starts_with(CHUNK));
    assert_eq!(Chunk::decode(&chunk.encode().unwrap()), Some(chunk));

    let offer = Offer { workers: 200, ceilings: limits().timeout(Limit::Unlimited).init_timeout(Limit::Unlimited) };
    assert!(offer.encode().unwrap().starts_with(OFFER));
    assert_eq!(Offer::decode(&offer.encode().unwrap()), Ok(offer));
}
