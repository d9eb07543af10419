//! What `pip install --target` has left runs as its manual says.

use crate::fixture::*;
use std::path::{Path, PathBuf};
use wexec::PluginBuilder;

fn popular() -> PathBuf {
    from_pip(&[
        "beautifulsoup4==4.15.0",
        "jinja2==3.1.6",
        "networkx==3.4.2",
        "openpyxl==3.1.5",
        "pytest==9.2.0",
        "python-dateutil==2.9.0.post0",
        "sympy==1.14.0",
    ])
}

fn script(pool: &Pool, packages: &Path, source: &str) -> PluginBuilder {
    build_engine(Language::Python);
    pool.script(Language::Python, source).packages(packages).limits(Limits::default().timeout(PATIENCE))
}

#[track_caller]
fn printed(script: PluginBuilder) -> String {
    let outcome = script.load().unwrap().command().run();
    assert_eq!(outcome.status(), Status::Ok, "{}", String::from_utf8_lossy(outcome.stderr()));
    String::from_utf8(outcome.stdout().to_vec()).unwrap()
}

/// Each with what it prints in CPython.
const EXAMPLES: [(&str, &str); 6] = [
    (
        "from sympy import *\nx = symbols('x')\nprint(integrate(sin(x) * exp(x), x), solve(x**2 - 2, x))",
        "exp(x)*sin(x)/2 - exp(x)*cos(x)/2 [-sqrt(2), sqrt(2)]\n",
    ),
    (
        "import networkx as nx
G = nx.Graph(); G.add_weighted_edges_from([('A', 'B', 4), ('B', 'D', 2), ('A', 'C', 3), ('C', 'D', 4)])
print(nx.shortest_path(G, 'A', 'D', weight='weight'))",
        "['A', 'B', 'D']\n",
    ),
    (
        "import datetime, openpyxl
book = openpyxl.Workbook(); book.active.append([42, datetime.datetime(2020, 1, 2)]); book.save('sample.xlsx')
print(list(openpyxl.load_workbook('sample.xlsx').active.values))",
        "[(42, datetime.datetime(2020, 1, 2, 0, 0))]\n",
    ),
    (
        "import jinja2\nprint(jinja2.Environment(autoescape=True).from_string('Hello {{ name }}!').render(name='<b>'))",
        "Hello &lt;b&gt;!\n",
    ),
    (
        "from dateutil import parser, relativedelta, tz
now = parser.parse('Sat Oct 11 17:13:46 UTC 2003') + relativedelta.relativedelta(months=1)
print(now.astimezone(tz.gettz('Europe/Paris')))",
        "2003-11-11 18:13:46+01:00\n",
    ),
    (
        "from bs4 import BeautifulSoup\nprint(BeautifulSoup('<p>Some<b class=x>bad<i>HTML', 'html.parser').select('b.x i'))",
        "[<i>HTML</i>]\n",
    ),
];

const PYTEST: &str = r#"
import pathlib, pytest
pathlib.Path('test_sum.py').write_text("""
def test_right(tmp_path): print('unseen'); assert tmp_path.is_dir()
def test_wrong(): print('captured'); assert [2 + 2] == [5]""")
print('ended with', int(pytest.main([])))"#;

#[test]
#[cfg_attr(no_pip, ignore = "needs python3 with pip")]
fn popular_packages_do_their_first_examples() {
    let (pool, packages) = (pool(2), popular());
    for (source, expected) in EXAMPLES {
        let script = script(&pool, &packages, source);
        assert_eq!(printed(if source.contains("save") { script.scratch("/") } else { script }), expected);
    }
    let adds = "import sys, sympy\nbefore = set(sys.modules)\nprint(sympy.Symbol('x') + 1, set(sys.modules) - before)";
    assert_eq!(printed(script(&pool, &packages, adds).preload(["sympy"])), "x + 1 set()\n");
    let report = printed(script(&pool, &packages, PYTEST).scratch("/"));
    assert_mentions(&report, &["1 failed, 1 passed", "assert [4] == [5]", "Captured stdout call", "ended with 1"]);
    assert!(!report.contains("unseen"), "{report}");
}

/// Says whether importing `shop` had to compile it.
const IMPORT_SHOP: &str = "
import sys
sys.addaudithook(lambda event, details: event == 'compile' and print('compiled', details[1]))
import shop
print(shop.price(), shop.price.__code__.co_filename)";

#[test]
fn bytecode_is_made_once_and_never_outlives_its_source() {
    let (packages, copy, first) = (folder(), folder(), pool(1));
    for folder in [&packages, &copy] {
        write(folder, "shop.py", "def price(): return 1201");
        write(folder, "broken.py", "def");
    }
    let run = |pool: &Pool, folder: &Path| printed(script(pool, folder, IMPORT_SHOP));
    assert_eq!(run(&first, packages.path()), "1201 /site-packages/shop.py\n");
    assert_eq!(std::fs::read_dir(&packages).unwrap().count(), 2);

    // Another folder with the same files needs no worker to compile them.
    let second = pool(1);
    assert_eq!(run(&second, copy.path()), "1201 /site-packages/shop.py\n");
    assert_eq!(second.stats().starts, 1);

    write(&packages, "shop.py", "def price(): return 1202");
    assert_eq!(run(&first, packages.path()), "compiled /site-packages/shop.py\n1202 /site-packages/shop.py\n");
    assert_eq!(run(&pool(1), packages.path()), "1202 /site-packages/shop.py\n");
}

#[test]
fn packages_are_searched_in_order_and_cannot_be_written() {
    let (one, two) = (folder(), folder());
    write(&one, "both.py", "place = 1");
    write(&two, "both.py", "place = 2");
    write(&two, "only.py", "place = 2");
    build_engine(Language::Python);
    let source = "import both, only\nprint(both.place, only.place)\nopen(only.__file__, 'a')";
    let flags = ["--packages", &within(&one, ""), "--packages", &within(&two, "")];
    let run = wexec(&["run", &write(&one, "main.py", source)]).args(flags).finish().exits(1);
    assert_eq!(run.stdout, "1 2\n");
    assert_mentions(run.stderr, &["PermissionError", "/site-packages-2/only.py"]);

    let no_script = wexec(&["run", &wat("spin")]).args(flags).finish();
    assert_mentions(no_script.stderr, &["only a script can have packages"]);
    let missing = script(&pool(1), &one.path().join("missing"), "").load().unwrap_err();
    assert_mentions(missing, &["missing", "(os error 2)"]);
}

#[test]
fn a_native_extension_is_named_and_a_pure_fallback_is_used() {
    let packages = folder();
    std::fs::create_dir(packages.path().join("fast")).unwrap();
    let fallback = "try:\n    from ._speed import way\nexcept ImportError:\n    way = 'pure'";
    for (name, text) in [
        ("fast/__init__.py", fallback),
        ("fast/_speed.cpython-312-x86_64-linux-gnu.so", ""),
        ("fast/twin.abi3.so", ""),
        ("fast/twin.py", "way = 'twin'"),
    ] {
        write(&packages, name, text);
    }
    let source = "
import fast.twin, importlib.util
print(fast.way, fast.twin.way, importlib.util.find_spec('fast._speed'))
try: from fast import _speed
except ImportError as error: print(error)";
    let text = printed(script(&pool(1), packages.path(), source));
    assert_mentions(text, &["pure twin None\n", "`fast._speed` is a native extension", "x86_64-linux-gnu.so"]);
}
