//! Jobs and batches, and the server's description of itself.

use super::http::*;
use crate::fixture::nats::{self, drain};
use crate::fixture::*;
use base64::prelude::{BASE64_STANDARD, Engine};

#[test]
fn a_module_is_a_name_in_the_folder_or_comes_in_the_request() {
    build_engine(Language::Python);
    let (modules, outside) = (modules(), folder());
    let secret = write(&outside, "secret.py", "print(1)");
    write(&modules, "notes.txt", "kept");
    let server = Server::start(&["--modules", &within(&modules, ""), "--timeout", "50s", "--env", "A=b"]);

    let mut job = acting(json!([{"return": 7}]));
    job["id"] = json!(["mine"]);
    let outcome = server.post("/v1/run", job).json();
    assert_eq!((&outcome["id"], &outcome["status"], &outcome["output"]), (&json!(["mine"]), &json!("ok"), &json!(7)));
    let source = json!({"source": "import os; print(os.environ['A'], input())", "language": "python", "stdin": "é"});
    let saved_on_windows = format!("\u{feff}{source:#}").replace('\n', "\r\n");
    assert_eq!(server.ask("POST /v1/run", &[JSON], saved_on_windows).json()["stdout"], "b é\n");
    let inline = json!({"module_base64": BASE64_STANDARD.encode(command("unreachable"))});
    assert_eq!(server.post("/v1/run", inline).json()["status"], "trap");

    let beside = format!("../{}/secret.py", outside.path().file_name().unwrap().display());
    for name in [&*secret, &beside, "notes.txt", "", ".."] {
        server.post("/v1/run", json!({"module": name})).is_refusal(404, &["there are: probe.wasm"]);
    }
    let job = json!({"module": "probe", "limits": {"timeout": "none"}});
    server.post("/v1/run", job).is_refusal(400, &["above the `--timeout` of the server, 50s"]);
    server.post("/v1/run", json!({"module": "probe", "dir": "/"})).is_refusal(400, &["unknown field `dir`"]);
    server.ask("POST /v1/run", &[JSON], "{").is_refusal(400, &["EOF"]);
    server.ask("GET /v1/run", &[], "").is_refusal(405, &["method"]);
    server.ask("GET /v2", &[], "").is_refusal(404, &["/openapi.json"]);
    assert_eq!(server.metric("wexec_jobs_total{status=\"ok\"}", &[]), 2);
}

#[test]
fn a_batch_answers_each_line_as_it_comes_and_in_order() {
    let modules = modules();
    let server = Server::start(&["--modules", &within(&modules, ""), "--max-body", "100kB"]);
    let mut connection = server.connect();
    connection.write(head("POST /v1/batch", &[JSON, "Transfer-Encoding: chunked"]));
    connection.write_chunk(&format!("{}\n", acting(json!([{"return": "first"}]))));
    assert_mentions(connection.head(), &["200 ok", "application/x-ndjson"]);
    assert_eq!(serde_json::from_slice::<Value>(&connection.chunk()).unwrap()["output"], "first");

    let mut polite = server.connect();
    polite.write(head("POST /v1/batch", &[JSON, "Content-Length: 2", "Expect: 100-continue"]));
    assert_mentions(polite.head(), &["100 continue"]);
    polite.write("{}");
    assert_eq!(polite.reply().json()["status"], "invalid_input");

    let jobs =
        (0..3000).map(|n| format!("{}\r\n", acting(json!([{"sleep_ms": u8::from(n % 500 == 0)}, {"return": n}]))));
    let body = jobs.collect::<String>() + "\nnonsense\n{\"id\": 7, \"module\": \"other\"}\n" + &" ".repeat(100_001);
    let mut curl = std::process::Command::new("curl");
    curl.args(["-sS", "--noproxy", "*", "-H", JSON, "--data-binary", "@-", &format!("{}/v1/batch", server.url())]);
    let lines = curl.feed(body).lines();
    assert!((0..3000).all(|n| lines[n]["index"] == n && lines[n]["output"] == n));
    let [nonsense, missing, long] = &lines[3000..] else { panic!("{:?}", &lines[3000..]) };
    assert_eq!(
        (&nonsense["status"], &nonsense["line"], &missing["id"]),
        (&json!("invalid_input"), &json!(3002), &json!(7))
    );
    assert_mentions(&long["error"], &["--max-body", "no later line was read"]);
}

#[test]
fn openapi_has_every_route_and_every_field_of_an_outcome() {
    build_engine(Language::Python);
    let server = Server::start(&[]);
    let api = server.ask("GET /openapi.json", &[], "").json();
    let paths = api["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 18);
    for (path, method) in paths.iter().flat_map(|(path, it)| it.as_object().unwrap().keys().map(move |key| (path, key)))
    {
        let reply = server.ask(&format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], "")), &[JSON], "");
        assert!(reply.status != 405 && !reply.text().contains("there is no route"), "{method} {path}");
    }
    for reference in api.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(api.pointer(reference.split('"').next().unwrap()).is_some(), "{reference:.50}");
    }

    let schemas = &api["components"]["schemas"];
    assert!(schemas["Job"]["properties"]["stdin_base64"].is_object());
    let source = "import os; open('a', 'w'); open('b', 'wb').write(b'\\xff'); print(1); os.write(2, b'\\xff'); exit(3)";
    let job = json!({"id": 1, "source": source, "language": "python", "collect": ["a", "b", "c"]});
    let outcome = server.post("/v1/batch", job).json();
    for (schema, object, len) in [("Outcome", &outcome, 12), ("Usage", &outcome["usage"], 4)] {
        let fields: Vec<_> = object.as_object().unwrap().keys().collect();
        assert!(
            fields.len() == len && fields.iter().all(|it| schemas[schema]["properties"].get(it).is_some()),
            "{object}"
        );
    }
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn one_machine_serves_both_http_and_nats() {
    let (nats, modules) = (nats::Server::start(&["-js"]), modules());
    let server = Server::start(&["--nats", &nats.url(), "--modules", &within(&modules, "")]);
    assert_eq!(server.post("/v1/run", acting(json!([]))).json()["status"], "ok");
    nats.map(&[]).feed("[]").exits(0);
    server.await_metric("wexec_jobs_total{status=\"ok\"}", 2);
    assert_eq!(drain(server.running), 1);
}
