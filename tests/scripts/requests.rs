//! Programs that make HTTP requests do what they do natively. `SERVER` in a case is the URL of a server on loopback.

use super::cases::*;
use crate::fixture::web::WebServer;
use crate::fixture::*;
use std::process::Command;
use wexec::PluginBuilder;

fn check(
    file: &str,
    name: &str,
    native: impl Fn() -> Command,
    grant: impl Fn(PluginBuilder) -> PluginBuilder,
) -> usize {
    let (server, pool) = (WebServer::plain(), pool(1));
    compare(&format!("requests/{file}"), name, |case| {
        let folder = folder();
        let path = write(&folder, case.name, case.source.replace("SERVER", &server.url("")));
        [natively(native().arg(&path)), in_wexec(grant(pool.plugin(&path).allow_host(&server.host)))]
    })
}

#[test]
#[cfg_attr(no_node, ignore = "needs Node 22.22")]
fn fetch_and_its_classes_do_what_they_do_in_node() {
    build_engine(Language::JavaScript);
    assert!(check("fetch.txt", "main.mjs", || Command::new(env!("WEXEC_TEST_NODE")), |script| script) >= 10);
}

#[test]
#[cfg_attr(any(no_cpython, no_pip), ignore = "needs CPython 3.14, and python3 with pip")]
fn pythons_clients_do_what_they_do_in_cpython() {
    build_engine(Language::Python);
    let packages = python_clients();
    let native = || {
        let mut python = Command::new("env");
        python.arg(format!("PYTHONPATH={}", packages.display())).args([env!("WEXEC_TEST_CPYTHON"), "-B"]);
        python
    };
    assert!(check("python.txt", "main.py", native, |script| script.packages(&packages)) >= 8);
}
