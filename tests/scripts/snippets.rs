//! Interpreters, which evaluate snippets.

use crate::fixture::*;
use wexec::Snippet;

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_snippet_has_inputs_host_functions_and_await_and_gives_its_last_expression() {
    let python =
        ["y = x * 2\ny + 1", "y = 1", "import asyncio\nawait asyncio.sleep(0.001)\ndouble(x)", "'y' in globals()"];
    let javascript = [
        "let y = x * 2\ny + 1",
        "let y = 1",
        "await new Promise((go) => setTimeout(go, 1))\ndouble(x)",
        "typeof y !== 'undefined'",
    ];
    for (language, snippets) in in_each_language([python, javascript]) {
        let interpreter = pool(1).interpreter(language).host_fn("double", |_, n: u8| Ok(2 * n)).load().unwrap();
        let eval = |code| interpreter.call::<_, Value>("eval", &Snippet::new(code).input("x", &20));
        assert_eq!(snippets.map(|code| eval(code).unwrap()), [json!(41), json!(null), json!(40), json!(false)]);

        let error = eval("1\n2 +* 3").unwrap_err();
        assert_eq!(error.status(), Status::Error);
        assert_mentions(format!("{error} {:?}", error.backtrace()), &["SyntaxError", "<snippet-1>", "2"]);
        let not_json = Snippet::new("x").input("x", &f64::NAN);
        assert_mentions(interpreter.call::<_, ()>("eval", &not_json).unwrap_err(), &["`x`", "NaN"]);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn one_runaway_snippet_does_not_cost_the_variables() {
    let python = [
        "xs = [1]",
        "xs.append(2)\nwhile True: pass",
        "while True: xs.append(bytes(1 << 20))",
        "def f(): xs.append(2); f()\nf()",
        "xs.append(3); 1 / 0",
        "xs + [len(bytes(1 << 24))]",
    ];
    let javascript = [
        "const xs = [1]",
        "xs.push(2); for (;;);",
        "for (;;) xs.push(new Uint8Array(1 << 20))",
        "const f = () => xs.push(2) + f(); f()",
        "xs.push(3); null.x",
        "[...xs, new Uint8Array(1 << 24).length]",
    ];
    for (language, [define, spin, hog, recurse, fail, read]) in in_each_language([python, javascript]) {
        let interpreter = pool(1).interpreter(language).limits(Limits::default().memory(48 << 20)).load().unwrap();
        let repl = interpreter.instance().unwrap().rollback(true).function::<Snippet, Value>("eval").unwrap();
        let run = |code, millis| repl.job(&Snippet::new(code)).limits(timeout(millis)).run().status();
        assert_eq!([run(define, 60_000), run(spin, 200)], [Status::Ok, Status::Timeout]);
        assert_eq!(
            [hog, recurse, fail].map(|code| run(code, 60_000)),
            [Status::MemoryLimit, Status::StackOverflow, Status::Error]
        );
        // An exception is no runaway, so what came before it stays.
        assert_eq!(repl.call(&Snippet::new(read)).unwrap(), json!([1, 3, 1 << 24]));
    }
}
