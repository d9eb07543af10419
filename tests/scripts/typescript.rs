//! TypeScript runs wherever JavaScript does, and errors point into its own source.

use crate::fixture::*;
use wexec::Snippet;

const SHOP: &str = "\
interface Order {
  price: number;
}

enum Size { Small = 1, Large }

export function total({ price }: Order, size: Size = Size.Large): number {
  if (price < 0) throw new RangeError('negative');
  return price * size;
}";

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_function_is_called_and_its_backtrace_has_the_line_of_the_source() {
    build_engine(Language::JavaScript);
    let script = pool(1).script(Language::TypeScript, SHOP).load().unwrap();
    assert_eq!(script.call::<_, u32>("total", &json!({"price": 3})).unwrap(), 6);
    let error = script.call::<_, u32>("total", &json!({"price": -1})).unwrap_err();
    assert_mentions(error.backtrace().unwrap(), &["at total (script.ts:8:"]);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn files_are_imported_as_typescript_itself_would() {
    build_engine(Language::JavaScript);
    let folder = folder();
    write(&folder, "shop.ts", SHOP.replace("interface", "export interface"));
    let run = |source: &str| {
        write(&folder, "main.mts", source);
        wexec(&["run", "main.mts", "--dir", "."]).current_dir(&folder).finish()
    };
    for specifier in ["./shop", "./shop.js", "./shop.ts"] {
        let source =
            format!("import {{ Order, total }} from '{specifier}'; console.log(total({{ price: 2 }} as Order))");
        assert_eq!(run(&source).exits(0).stdout, "4\n");
    }
    let failed = run("import { total } from './shop.ts';\ntype A = 1;\n\ntotal({ price: -1 })").exits(1);
    assert_mentions(failed.stderr, &["RangeError: negative", "/shop.ts:8:", "main.mts:4:"]);
    write(&folder, "shop.ts", "\nexport const total: = 1");
    assert_mentions(run("import './shop.ts'").exits(1).stderr, &["SyntaxError", "/shop.ts:2:21"]);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_syntax_error_fails_the_load_and_names_its_place() {
    build_engine(Language::JavaScript);
    let load = |source| pool(1).script(Language::TypeScript, source).load().unwrap_err();
    assert_mentions(load("type A = 1;\nlet x: = 2"), &["SyntaxError", "at line 2 column 8"]);
    // Only QuickJS finds this one, in what is left of the source.
    assert_mentions(load("type A = 1;\n\ntype B = 2;\nlet a: A;\nlet a: B;"), &["SyntaxError", "at line 5 "]);
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn it_is_a_language_of_snippets_and_of_batch_lines() {
    build_engine(Language::JavaScript);
    let mut instance = pool(1).interpreter(Language::TypeScript).load().unwrap().instance().unwrap();
    let mut eval = |code: &str| instance.call::<_, Value>("eval", &Snippet::new(code).input("n", &2));
    assert_eq!(eval("enum E { A = 5 }; const add = (a: number): number => a + n; add(E.A)").unwrap(), 7);
    assert_eq!(eval("await Promise.resolve<number>(add(1))").unwrap(), 3);
    let error = eval("type A = 1;\n\nthrow new Error('no' as string)").unwrap_err();
    assert_mentions(error.backtrace().unwrap(), &["<snippet-3>:3:"]);

    // As `tsc` would have it, this has both `import` and `require`.
    let source = "import { sep } from 'path'; if (require.main === module) console.log(require('util').format('%d', sep.length + 3))";
    let line = json!({"language": "typescript", "source": source});
    assert_eq!(wexec(&["batch"]).feed(line.to_string()).exits(0).lines()[0]["stdout"], "4\n");
}
