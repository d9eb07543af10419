//! The Python engine is CPython, with its standard library.

use crate::fixture::*;
use std::process::Command;
use wexec::{PluginBuilder, RawJson};

fn python(source: &str) -> PluginBuilder {
    build_engine(Language::Python);
    pool(1).script(Language::Python, source).limits(Limits::default().timeout(4 * PATIENCE))
}

#[track_caller]
fn printed(script: PluginBuilder) -> String {
    let outcome = script.load().unwrap().command().run();
    assert_eq!(outcome.status(), Status::Ok, "{}", String::from_utf8_lossy(outcome.stderr()));
    String::from_utf8(outcome.stdout().to_vec()).unwrap()
}

#[test]
fn every_standard_module_imports_but_those_that_the_manual_lists() {
    let source = "
import importlib, sys, warnings
warnings.simplefilter('ignore')
for name in sorted(sys.stdlib_module_names - {'antigravity', 'this'}):
    try:
        name.startswith('_') or importlib.import_module(name)
    except ImportError:
        print(name)";
    let manual = std::fs::read_to_string(root().join("docs/scripts.md")).unwrap();
    let listed = manual.split_once("These modules are absent:").unwrap().1.split_once('.').unwrap().0;
    assert_eq!(
        printed(python(source)).lines().collect::<Vec<_>>(),
        listed.split('`').skip(1).step_by(2).collect::<Vec<_>>()
    );
}

#[test]
fn the_standard_library_does_real_work_with_no_grant() {
    let source = r#"
import asyncio, dataclasses, datetime, decimal, hashlib, json, logging, re, sqlite3, statistics, unicodedata, zlib
import xml.etree.ElementTree as xml

@dataclasses.dataclass
class Order:
    item: str
    price: decimal.Decimal

db = sqlite3.connect(":memory:")
db.execute("create table t (n)")
db.executemany("insert into t values (?)", [(n,) for n in range(101)])

async def both():
    async with asyncio.timeout(60):
        return await asyncio.gather(asyncio.sleep(0.002, 1), asyncio.sleep(0.001, 2))

print(Order("tea", decimal.Decimal("0.1") * 3), json.dumps(re.findall(r"\w+", "a é")), db.execute("select sum(n) from t").fetchone())
print(datetime.date(2024, 2, 28) + datetime.timedelta(1), hashlib.sha256(b"abc").hexdigest()[:8], zlib.decompress(zlib.compress(b"z")))
print(asyncio.run(both()), statistics.mean([1, 2]), unicodedata.name("€"), xml.fromstring("<a b='c'/>").attrib, "é".encode("cp1252"))
"#;
    let expected = r#"Order(item='tea', price=Decimal('0.3')) ["a", "\u00e9"] (5050,)
2024-02-29 ba7816bf b'z'
[1, 2] 1.5 EURO SIGN {'b': 'c'} b'\xe9'
"#;
    assert_eq!(printed(python(source)), expected);
}

#[test]
fn what_wasi_cannot_do_raises_an_ordinary_exception() {
    let source = "
import asyncio, os, socket, subprocess, threading, urllib.request
for attempt in [
    socket.socket,
    lambda: urllib.request.urlopen('http://localhost'),
    lambda: subprocess.run(['ls']),
    lambda: threading.Event().wait(),
    lambda: asyncio.run(asyncio.Event().wait()),
    lambda: open('/etc/passwd'),
    lambda: os.listdir('/usr/lib/python3.14'),
]:
    try:
        attempt()
    except (OSError, RuntimeError):
        print('raised')";
    assert_eq!(printed(python(source)), "raised\n".repeat(7));
}

#[test]
fn large_integers_and_every_plane_survive_an_echo() {
    let echo = python("def echo(x): return x").load().unwrap().function::<RawJson, RawJson>("echo").unwrap();
    let planes: String = (0..=16).map(|plane| char::from_u32((plane << 16) + 0x4e2d).unwrap()).collect();
    for json in
        [format!("[-{},18446744073709551617,0.1]", "9".repeat(5000)), format!("\"{planes}\""), r#""\ud800""#.into()]
    {
        assert_eq!(echo.call(&RawJson::new(&json).unwrap()).unwrap().as_str(), json);
    }
}

#[test]
fn a_seed_that_the_top_level_chooses_holds_in_every_job() {
    let script = python("import random\nrandom.seed(42)\ndef draw(): return random.random()").load().unwrap();
    assert_eq!([(); 2].map(|()| script.call::<_, f64>("draw", &()).unwrap()), [0.639_426_798_457_883_7; 2]);
}

#[test]
fn recursion_goes_as_deep_as_contest_programs_need() {
    let source = "
import functools, sys
sys.setrecursionlimit(10**6)
def plain(n): return n and plain(n - 1) + 1
@functools.cache
def cached(n): return n and cached(n - 1) + 1
chain = None
for _ in range(1_000_000): chain = (chain,)
del chain
try:
    cached(10**6)
except RecursionError:
    print(plain(200_000), cached(2_000))";
    assert_eq!(printed(python(source)), "200000 2000\n");
}

#[test]
#[cfg_attr(no_pip, ignore = "needs python3 with pip")]
fn a_package_from_pypi_imports_from_a_granted_folder() {
    let packages = store("python-packages");
    if !packages.join("markdown").exists() {
        succeed(
            Command::new("python3")
                .args(["-m", "pip", "install", "--no-compile", "markdown==3.7", "--target"])
                .arg(&packages),
        );
    }
    let source =
        "import markdown\ndef render(text): return markdown.markdown(text, extensions=['markdown.extensions.tables'])";
    let script = python(source).dir(&packages, "/packages").env("PYTHONPATH", "/packages").load().unwrap();
    assert_mentions(
        script.call::<_, String>("render", "# Tea\n\na | b\n--|--\n1 | *2*").unwrap(),
        &["<h1>Tea</h1>", "<td><em>2</em></td>"],
    );
    assert_mentions(
        python(source).load().unwrap().call::<_, ()>("render", "").unwrap_err(),
        &["No module named 'markdown'"],
    );
}
