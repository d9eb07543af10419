//! Looks for the tools that some tests need. For each that is missing it sets a `cfg`, which has those tests ignored.
//!
//! With `WEXEC_TEST_ALL` set it sets none, and such a test fails. With `WEXEC_TEST_PREBUILT` set, the tests use none of
//! the tools.

use std::env;
use std::path::Path;
use std::process::Command;

fn runs(program: &str, arguments: &[&str]) -> bool {
    Command::new(program).args(arguments).output().is_ok_and(|output| output.status.success())
}

fn has_target(target: &str) -> bool {
    let found = Command::new("rustc").args(["--print", "target-libdir", "--target", target]).output();
    found.is_ok_and(|found| Path::new(String::from_utf8_lossy(&found.stdout).trim_end()).is_dir())
}

/// The one that `variable` names, or else `usual`. The tests get it under the same name.
fn program(variable: &str, usual: &str) -> String {
    let program = env::var(variable).unwrap_or(usual.to_owned());
    println!("cargo::rustc-env={variable}={program}");
    println!("cargo::rerun-if-env-changed={variable}");
    program
}

fn main() {
    // Debian puts it where only root's `PATH` looks.
    let usual = if Path::new("/usr/sbin/nats-server").exists() { "/usr/sbin/nats-server" } else { "nats-server" };
    let nats = program("WEXEC_TEST_NATS", usual);
    let (cpython, node) = (program("WEXEC_TEST_CPYTHON", "python3.14"), program("WEXEC_TEST_NODE", "node"));

    let tools = [
        ("no_clang", runs("clang", &["--version"]) && runs("llvm-ar", &["--version"])),
        ("no_cpython", runs(&cpython, &["-c", "import sys; assert sys.version_info[:2] == (3, 14)"])),
        ("no_nats", runs(&nats, &["--version"])),
        ("no_node", runs(&node, &["-e", "assert(process.version.startsWith('v22.22.'))"])),
        ("no_npm", runs("npm", &["--version"])),
        ("no_openssl", runs("openssl", &["version"])),
        ("no_pip", runs("python3", &["-m", "pip", "--version"])),
        ("no_script", runs("script", &["--version"])),
        ("no_strace", runs("strace", &["-o", "/dev/null", "true"])),
        ("no_wasi_libc", Path::new("/usr/lib/wasm32-wasi/libc.a").exists()),
        ("no_wasip2", has_target("wasm32-wasip2")),
    ];
    println!("cargo::rerun-if-env-changed=WEXEC_TEST_PREBUILT");
    let is_prebuilt = env::var_os("WEXEC_TEST_PREBUILT").is_some();
    for (cfg, is_there) in tools {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        if is_prebuilt {
            // What these two make is there already.
            if !["no_clang", "no_wasip2"].contains(&cfg) {
                println!("cargo::rustc-cfg={cfg}");
            }
        } else if !is_there {
            // A file that does not exist has cargo look again at each build, until the tool has been installed.
            println!("cargo::rerun-if-changed={cfg}");
            if env::var_os("WEXEC_TEST_ALL").is_none() {
                println!("cargo::rustc-cfg={cfg}");
            }
        }
    }
}
