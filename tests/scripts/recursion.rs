//! `--stack` alone limits how deep a script recurses.

use crate::fixture::*;

/// Each takes its depth as its input, and returns it.
const PYTHON: &str = "
import functools, json, pickle, sys
sys.setrecursionlimit(10**7)
@functools.cache
def cached(n): return n and cached(n - 1) + 1
def summed(n): return n and sum(summed(n - 1) for _ in [0]) + 1
def chain(n):
    yield 1
    if n > 1: yield from [sum(chain(n - 1))]
def generators(n): return sum(chain(n))
def data(n):
    nested = []
    for _ in range(n - 1): nested = [nested]
    assert json.loads(json.dumps(nested)) == pickle.loads(pickle.dumps(nested))
    return json.dumps(nested).count('[')
def closed(n):
    def nested(n): yield from nested(n - 1) if n else [1]
    for _ in nested(n): return n
def tuples(n):
    nested = ()
    for _ in range(n): nested = (nested,)
    return pickle.dumps(nested).count(pickle.TUPLE1) and n
def caught(n):
    try: cached(10**7)
    except RecursionError: return cached(n)";
const JAVASCRIPT: &str = "
export const cached = (n) => n && cached(n - 1) + 1;
export const summed = (n) => n && [n - 1].map(summed)[0] + 1;
function* chain(n) { yield n > 1 ? chain(n - 1).next().value + 1 : 1 }
export const generators = (n) => chain(n).next().value;
export const data = (n) => { let nested = JSON.parse('['.repeat(n) + ']'.repeat(n)), depth = 0; while (nested) [nested, depth] = [nested[0], depth + 1]; return depth };
export function caught(n) { try { cached(1e9) } catch (error) { return error instanceof RangeError && cached(n) } }";

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn by_default_it_goes_deeper_than_natively_and_the_error_can_be_caught() {
    for (language, source) in in_each_language([PYTHON, JAVASCRIPT]) {
        let script = pool(1).script(language, source).load().unwrap();
        // CPython 3.14 and Node 22 reach at most 11,000 with the first, and 8,300 with the others.
        for (function, depth) in
            [("cached", 15_000), ("caught", 15_000), ("summed", 9000), ("generators", 9000), ("data", 9000)]
        {
            let result = script.call::<_, u32>(function, &depth).map_err(|error| error.to_string());
            assert_eq!(result, Ok(depth), "{language}: {function}");
        }
        assert_eq!(script.call::<_, u32>("cached", &300_000).unwrap_err().status(), Status::StackOverflow);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_larger_stack_goes_deeper_and_costs_a_short_job_nothing() {
    for (language, source) in in_each_language([PYTHON, JAVASCRIPT]) {
        let load =
            |limits: Limits| pool(1).script(language, source).limits(limits.timeout(4 * PATIENCE)).load().unwrap();
        let (usual, large) = (load(Limits::default()), load(Limits::default().stack(1 << 30)));
        for function in ["cached", "summed", "generators"] {
            let result = large.call::<_, u32>(function, &300_000).map_err(|error| error.to_string());
            assert_eq!(result, Ok(300_000), "{language}: {function}");
        }
        let memory = |script: &Plugin| script.function::<u32, u32>("cached").unwrap().job(&1).run().usage().memory;
        assert_eq!(memory(&large), memory(&usual));
    }
}

#[test]
fn recursion_inside_the_interpreter_follows_the_stack_too() {
    build_engine(Language::Python);
    let limits = Limits::default().stack(1 << 30).timeout(4 * PATIENCE);
    let script = pool(1).script(Language::Python, PYTHON).limits(limits).load().unwrap();
    for function in ["closed", "tuples"] {
        assert_eq!(script.call::<_, u32>(function, &100_000).map_err(|error| error.to_string()), Ok(100_000));
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_stack_that_the_memory_limit_ends_says_so() {
    for (language, source) in in_each_language([PYTHON, JAVASCRIPT]) {
        let script = pool(1).script(language, source).limits(Limits::default().stack(512 << 20).memory(32 << 20));
        let outcome = script.load().unwrap().function::<u32, u32>("cached").unwrap().job(&300_000).run();
        assert_mentions(outcome.error_message().unwrap(), &["its 32 MiB limit"]);
    }
}

#[test]
fn deep_nesting_in_a_source_runs_or_is_named() {
    build_engine(Language::Python);
    let pool = pool(1);
    let branches: String = (1..1500).map(|n| format!("elif x == {n}: pass\n")).collect();
    for source in
        [format!("x = 0\nif x: pass\n{branches}"), format!("def f(x=1{0}): pass\nx = 1{0}", "+1".repeat(5000))]
    {
        assert_eq!(pool.script(Language::Python, source).load().unwrap().command().run().status(), Status::Ok);
    }
    let nested = format!("{}1{}", "(".repeat(150), ")".repeat(150));
    assert_mentions(pool.script(Language::Python, &*nested).load().unwrap_err(), &["nested too deeply"]);
    let outcome = pool.script(Language::Python, format!("eval({nested:?})")).load().unwrap().command().run();
    assert_eq!(outcome.status(), Status::Exit);
    assert_mentions(String::from_utf8_lossy(outcome.stderr()), &["too complex to parse"]);
}

#[test]
fn recursion_in_a_call_back_into_a_component_is_a_stack_overflow() {
    let run =
        wexec(&["run", &wat("recurse-in-realloc"), "-f", "f", "-i", "50000", "--stack", "2MiB", "--json"]).finish();
    assert_eq!(run.exits(134).line()["status"], "stack_overflow");
}
