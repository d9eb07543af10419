//! The clients that people use, from `tests/data/server`, and programs as Dify sends them.

use super::http::*;
use crate::fixture::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::process::Command;

fn python_client(script: &str) -> Command {
    let mut python = Command::new("python3");
    python.arg("-B").arg(root().join("tests/data/server").join(script)).envs(folders()).env("NO_PROXY", "127.0.0.1");
    python.env("PYTHONPATH", from_pip(&["mcp==2.4.1", "sandbox-fusion==0.3.7"]));
    python
}

fn with_packages(flags: &[&str]) -> Server {
    in_each_language([(); 2]).for_each(drop);
    let packages = from_pip(&["jinja2==3.1.6", "pytest==9.2.0"]);
    Server::start(&[&["--packages", packages.to_str().unwrap()], flags].concat())
}

#[test]
#[cfg_attr(any(no_clang, no_pip), ignore = "needs clang, llvm-ar and python3 with pip")]
fn the_client_of_sandbox_fusion_gets_its_verdicts() {
    let folder = folder();
    let keys = write(&folder, "keys.json", r#"[{"tenant": "trainer", "keys": ["secret"]}]"#);
    let server = with_packages(&["--keys", &keys, "--timeout", "60s", "--memory", "256MiB"]);
    python_client("fusion_client.py").arg(format!("http://any:secret@{}", server.address)).finish().exits(0);
}

#[test]
#[cfg_attr(any(no_clang, no_pip), ignore = "needs clang, llvm-ar and python3 with pip")]
fn the_mcp_client_runs_code_on_both_transports() {
    in_each_language([(); 2]).for_each(drop);
    let (folder, modules, shop) = (folder(), folder(), python_client("shop.py"));
    write(&modules, "text.py", "def count(text: str):\n  'Counts words.'\n  return len(text.split())");
    let (arguments, variables) = (Vec::from_iter(shop.get_args().map(|it| it.to_str())), shop.get_envs());
    let variables: Value = variables.map(|(name, value)| (name.to_str().unwrap(), value.unwrap().to_str())).collect();
    let servers = json!({"mcpServers": {"shop": {"command": "python3", "args": arguments, "env": variables}, "far": {"url": ""}}});
    let flags = ["--tools-from", &write(&folder, "mcp.json", servers.to_string()), "--modules", &within(&modules, "")];
    let flags = [&flags[..], &["--timeout", "10m", "--max-sessions", "3"]].concat();

    let server = Server::start(&flags);
    for revision in ["legacy", "2026-07-28"] {
        python_client("mcp_client.py").args([revision, &format!("{}/mcp", server.url())]).finish().exits(0);
        python_client("mcp_client.py").arg(revision).arg(binary()).arg("mcp").args(&flags).finish().exits(0);
    }
    let absent = write(&folder, "absent.json", r#"{"mcpServers": {"gone": {"command": "/nowhere", "env": {}}}}"#);
    assert_mentions(wexec(&["mcp", "--tools-from", &absent]).finish().exits(2).stderr, &["`gone`", "/nowhere"]);
    wexec(&["mcp"]).finish().exits(0);
}

#[test]
#[cfg_attr(any(no_clang, no_node), ignore = "needs clang, llvm-ar and Node 22.22")]
fn the_manuals_curl_lines_and_nodes_fetch_work() {
    in_each_language([(); 2]).for_each(drop);
    let server = Server::start(&[]);
    let manual = std::fs::read_to_string(root().join("docs/serving.md")).unwrap();
    let blocks = manual.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let script: String = blocks.filter(|block| block.contains("curl")).collect();
    let script = format!("set -e; export no_proxy='*'\n{}", script.replace("localhost:8080", &server.address));
    let folder = folder();
    write(&folder, "sales.csv", "item,sold\ntea,3\n");
    write(&folder, "jobs.jsonl", r#"{"source": "console.log('in a batch')", "language": "javascript"}"#);
    let printed = shell(&script, &[]).current_dir(&folder).finish().exits(0).stdout;
    assert_mentions(printed, &[r#""stdout":"3\n""#, "in a batch", r#""display":"['item,sold', 'tea,3']""#]);

    let mut node = Command::new(env!("WEXEC_TEST_NODE"));
    node.arg(root().join("tests/data/server/fetch.mjs")).arg(server.url()).finish().exits(0);
}

#[test]
#[cfg_attr(any(no_clang, no_pip), ignore = "needs clang, llvm-ar and python3 with pip")]
fn programs_of_difys_shape_give_their_results() {
    let server = with_packages(&["--timeout", "10s"]);
    let run = |language: &str, code: &str| {
        let request = json!({"language": language, "code": code, "preload": "", "enable_network": true});
        server.ask("POST /v1/sandbox/run", &[JSON, "X-Api-Key: dify-sandbox"], request.to_string()).json()
    };
    let inputs = BASE64_STANDARD.encode(r#"{"name": "Zoë"}"#);
    let in_python = |main: &str| {
        format!(
            "{main}\nimport json\nfrom base64 import b64decode\ninputs = json.loads(b64decode('{inputs}').decode('utf-8'))\n\
             print(f'''<<RESULT>>{{json.dumps(main(**inputs), ensure_ascii=False)}}<<RESULT>>''')"
        )
    };
    let template = "import jinja2\ndef main(**inputs): return jinja2.Template('Hi {{ name }}').render(**inputs)";
    let in_node = format!(
        "function main({{ name }}) {{ greeting = 'Hi ' + name; return greeting }}\n\
         var inputs = JSON.parse(Buffer.from('{inputs}', 'base64').toString('utf-8'))\n\
         console.log(`<<RESULT>>${{JSON.stringify(main(inputs))}}<<RESULT>>`)"
    );
    let uses_a_file = "def main(name):\n  open('a', 'w').write(name)\n  return 'Hi ' + open('a').read()";
    for (language, code) in [("python3", in_python(uses_a_file)), ("python3", in_python(template)), ("nodejs", in_node)]
    {
        let data = json!({"stdout": "<<RESULT>>\"Hi Zoë\"<<RESULT>>\n", "stderr": "", "error": "", "exit_code": 0});
        assert_eq!(run(language, &code), json!({"code": 0, "message": "success", "data": data}));
    }
    for (code, error) in [("1 / 0", "ZeroDivisionError"), ("def", "SyntaxError"), ("exit(3)", "3")] {
        let data = run("python3", code)["data"].take();
        assert_mentions(&data["error"], &[error]);
        assert_ne!(data["exit_code"], 0);
    }
    let refusal = run("ruby", "1");
    assert_eq!((&refusal["code"], &refusal["data"]), (&json!(-400), &Value::Null));
    assert_mentions(&refusal["message"], &["python3 and nodejs"]);
    assert_eq!(server.ask("GET /health", &[], "").json(), "ok");
}
