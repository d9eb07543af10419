//! The first release on either side of a real server, by the bytes that it wrote.

use crate::fixture::nats::*;
use crate::fixture::*;
use async_nats::HeaderMap;
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::{Context, Message};
use futures_util::StreamExt;

fn pinned(name: &str) -> Vec<u8> {
    std::fs::read(root().join("host/cluster/tests/data/nats-1").join(name)).unwrap()
}

fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    pairs.iter().for_each(|&(name, value)| headers.insert(name, value));
    headers
}

fn header(message: &Message, name: &str) -> String {
    message.headers.as_ref().and_then(|headers| headers.get(name)).map(ToString::to_string).unwrap_or_default()
}

async fn messages(context: &Context, stream: &str, consumer: &str) -> pull::Stream {
    let config = pull::Config { durable_name: Some(consumer.to_owned()), ..Default::default() };
    context.create_consumer_on_stream(config, stream).await.unwrap().messages().await.unwrap()
}

/// An outcome as the first release reads it: status, output, wall, cpu, memory, refusal, fuel, attempts and details.
type Verdict = (u32, u32, Duration, Duration, u64, bool, Option<u64>, u32, Option<Details>);
type Details = (Option<String>, Option<u8>, Option<String>, Vec<u8>, Vec<u8>, Vec<(String, Vec<u8>)>);

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_machine_answers_the_chunk_of_a_released_client_in_its_format() {
    let server = Server::start(&["-js"]);
    let _machine = server.serve(&[]);
    server.with(async |context| {
        let offer = context.client().request("wexec.ping", "".into()).await.unwrap();
        let (workers, _): (usize, [Option<Option<u64>>; 11]) = postcard::from_bytes(&offer.payload).unwrap();
        assert_eq!((workers, offer.headers.unwrap().get("Wexec-Format").unwrap().as_str()), (1, "1"));

        // The chunk allows its module nine bytes.
        let objects = context.get_object_store("wexec").await.unwrap();
        objects.put(&*format!("module-{}", "07".repeat(32)), &mut &b"ten bytes."[..]).await.unwrap();
        let mut outcomes = messages(&context, "WEXEC_OUTCOMES", "old").await;
        let mut ask = async |format| {
            let headers = headers(&[("Wexec-Format", format), ("Wexec-Chunk", "4")]);
            context.publish_with_headers("wexec.jobs.old", headers, pinned("chunk.bin").into()).await.unwrap();
            outcomes.next().await.unwrap().unwrap()
        };
        let answer = ask("1").await;
        assert_eq!([header(&answer, "Wexec-Format"), header(&answer, "Wexec-Chunk")], ["1", "4"]);
        let part: Vec<(u64, Verdict)> = postcard::from_bytes(&answer.payload).unwrap();
        assert_eq!(
            part.iter().map(|(job, verdict)| (*job, verdict.0)).collect::<Vec<_>>(),
            [0, 1, 2, 3, 300].map(|job| (job, 17))
        );
        assert_mentions(part[0].1.8.as_ref().unwrap().0.as_ref().unwrap(), &["m.wasm", "max-module"]);
        assert_mentions(
            header(&ask("2").await, "Wexec-Refusal"),
            &["format 2", "upgrade wexec on the serving machine"],
        );
    });
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_client_reads_a_released_machine_and_says_when_to_upgrade_that() {
    let server = Server::start(&["-js"]);
    // This makes the streams.
    server.map(&[]).finish().exits(0);
    server.with(async |context| {
        let client = context.client();
        let mut pings = client.subscribe("wexec.ping").await.unwrap();
        tokio::spawn(async move {
            while let Some(ping) = pings.next().await {
                let (headers, offer) = (headers(&[("Wexec-Format", "1")]), pinned("offer.bin"));
                client.publish_with_headers(ping.reply.unwrap(), headers, offer.into()).await.unwrap();
            }
        });
        let mut chunks = messages(&context, "WEXEC_JOBS", "serve").await;
        let machine = context.clone();
        tokio::spawn(async move {
            while let Some(Ok(chunk)) = chunks.next().await {
                let (number, format) = (header(&chunk, "Wexec-Chunk"), header(&chunk, "Wexec-Format"));
                let mut headers = headers(&[("Wexec-Format", "1"), ("Wexec-Chunk", &number)]);
                if format != "1" {
                    headers.insert(
                        "Wexec-Refusal",
                        format!("unreadable it speaks format 1, and the client format {format}"),
                    );
                }
                let subject = chunk.subject.replace("jobs", "outcomes");
                machine.publish_with_headers(subject, headers, pinned("part.bin").into()).await.unwrap().await.unwrap();
                chunk.ack().await.unwrap();
            }
        });
        let run = async |mut command: std::process::Command, input: String| {
            tokio::task::spawn_blocking(move || command.feed(input)).await.unwrap()
        };
        let lines = run(server.map(&[]), "[]\n".repeat(21)).await.exits(1).lines();
        assert_eq!((&lines[0]["output"], &lines[6]["exit_code"]), (&json!({"a": 1.1}), &json!(3)));
        assert_mentions(&lines[19], &["load_error", "upgrade wexec on the serving machine"]);
        for later in [json!({"tenant": "a"}), json!({"collect": ["*"]}), json!({"limits": {"queue_timeout": 1}})] {
            let mut job = later;
            job["module"] = json!(guest("tool"));
            let line = run(wexec(&["batch", "--nats", &server.url()]), job.to_string()).await.exits(1).line();
            assert_mentions(&line["error"], &["format 1.1", "upgrade wexec on the serving machine"]);
        }
        let job = json!({"source": "pass", "language": "python", "engine": "python"}).to_string();
        let line = run(wexec(&["batch", "--nats", &server.url()]), job).await.exits(1).line();
        assert_mentions(&line["error"], &["format 1.2", "upgrade wexec on the serving machine"]);
        let status = run(wexec(&["status", "--nats", &server.url()]), String::new()).await.exits(0).stdout;
        assert_mentions(status, &["first release", "200 workers"]);

        // That release reads objects with the client library.
        let name = format!("module-{}", blake3::hash(&std::fs::read(guest("probe")).unwrap()));
        let (mut object, mut module) =
            (context.get_object_store("wexec").await.unwrap().get(name).await.unwrap(), Vec::new());
        tokio::io::AsyncReadExt::read_to_end(&mut object, &mut module).await.unwrap();
        assert!(module == std::fs::read(guest("probe")).unwrap());
    });
}
