//! What `map` reads besides one file of JSON: tables, compressed files, other encodings, several inputs and folders.

use crate::fixture::*;
use std::fs;
use tempfile::TempDir;

fn gzip(folder: &TempDir, name: &str) {
    if cfg!(windows) {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        std::io::copy(&mut fs::File::open(within(folder, name)).unwrap(), &mut encoder).unwrap();
        write(folder, &format!("{name}.gz"), encoder.finish().unwrap());
    } else {
        shell(r#"gzip -kf "$1""#, &[name]).current_dir(folder).finish().exits(0);
    }
}

#[test]
fn a_table_gives_the_results_of_its_json_however_it_is_saved() {
    let folder = folder();
    let expected = "{\"x\":12.5,\"label\":\"é; \\\"a\\\"\\nb\"}\n{\"x\":-3.0,\"label\":\"007\"}\n";
    let (commas, semicolons) = (
        "x,label\n12.5,\"é; \"\"a\"\"\nb\"\n-3,007\n",
        "\u{feff}x;label\r\n12,5;\"é; \"\"a\"\"\nb\"\r\n;\r\n-3;007\r\n",
    );
    write(&folder, "a.csv", commas);
    write(&folder, "excel.CSV", semicolons);
    write(&folder, "a.tsv", commas.replace(',', "\t"));
    write(&folder, "a.csv.zst", zstd::encode_all(commas.as_bytes(), 0).unwrap());
    write(&folder, "unicode.txt", semicolons.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    write(&folder, "latin.csv", commas.chars().map(|c| c as u8).collect::<Vec<_>>());
    gzip(&folder, "a.csv");
    for input in [
        "a.csv",
        "excel.CSV",
        "a.tsv",
        "a.csv.gz",
        "a.csv.zst",
        "unicode.txt --input-format csv",
        "latin.csv --encoding windows-1252",
        "excel.CSV --encoding windows-1252",
        "--input-format csv",
    ] {
        let finished = map_in(&folder, "point", &format!("{input} --types x=number --values -q")).feed(commas).exits(0);
        assert_eq!((&*finished.stdout, &*finished.stderr), (expected, ""), "{input}");
    }
    let lines = map_in(&folder, "point", "latin.csv --types x=number").finish().exits(1).lines();
    assert_mentions(&lines[0]["error"], &["`label`", "--encoding"]);
    assert_eq!(lines[1]["status"], "ok");
    // A function that takes bytes goes on getting lines.
    assert_eq!(map_in(&folder, "echo", "a.csv").finish().exits(0).lines()[0]["output"], "x,label");
}

#[test]
fn cells_are_strings_unless_types_converts_them() {
    let folder = folder();
    write(&folder, "a.csv", "x;paid;note\n1;TRUE;\n;;5\n1.234;no;a\n2;maybe;b\n");
    let untyped = map_in(&folder, "verbatim", "a.csv").finish().exits(0).lines();
    assert_eq!(untyped[0]["output"], json!({"x": "1", "paid": "TRUE", "note": ""}));
    let typed = map_in(&folder, "verbatim", "a.csv --types x=number,paid=bool --id /note").finish().exits(1).lines();
    assert_eq!(typed[0]["output"], json!({"x": 1, "paid": true, "note": ""}));
    assert_eq!((&typed[1]["output"], &typed[1]["id"]), (&json!({"x": null, "paid": null, "note": "5"}), &json!("5")));
    assert_mentions(&typed[2], &["invalid_input", "\"line\":4", "`1.234`", "`x`", "ambiguous"]);
    assert_mentions(&typed[3], &["invalid_input", "`maybe`", "`paid`"]);
    assert_mentions(&map_in(&folder, "point", "a.csv").finish().exits(1).lines()[0], &["invalid_input", "--types"]);
    assert_mentions(map_in(&folder, "point", "a.csv --types y=bool").finish().exits(2).stderr, &["`y`", "`paid`"]);
    assert_mentions(map_in(&folder, "point", "a.csv --types x=date").finish().exits(2).stderr, &["price=number"]);
}

#[test]
fn failed_rows_are_ready_to_run_again() {
    let folder = folder();
    let long = "9".repeat(200);
    write(&folder, "a.csv", [&b"x;label\n1;a\nn/a;\"\xe9\nb\"\n2\n"[..], long.as_bytes(), b";c\n"].concat());
    let flags = "--types x=number --encoding latin1 --max-input 100";
    map_in(&folder, "point", &format!("a.csv {flags} --failed again.csv")).finish().exits(1);
    assert_eq!(read(&folder, "again.csv"), format!("\u{feff}x;label\nn/a;\"é\nb\"\n2\n{long};c\n"));
    let again = map_in(&folder, "verbatim", "again.csv --encoding latin1").finish().exits(1).lines();
    assert_eq!(again[0]["output"], json!({"x": "n/a", "label": "é\nb"}));

    // Tables with different headers cannot share one.
    write(&folder, "b.csv", "x,label\n1,a\n");
    write(&folder, "c.csv", "label,x\nb,2\n3\n");
    map_in(&folder, "point", "b.csv c.csv --failed mixed").finish().exits(1);
    assert_eq!(read(&folder, "mixed"), "{\"x\":\"1\",\"label\":\"a\"}\n{\"label\":\"b\",\"x\":\"2\"}\n3\n");
    write(&folder, "empty.csv", "");
    write(&folder, "bars.csv", "sep=|\nx|label\nno|a\n");
    for (name, kept) in [("f.csv", "sep=|\nx|label\nno|a\n"), ("f.jsonl", "{\"x\":\"no\",\"label\":\"a\"}\n")] {
        map_in(&folder, "point", &format!("empty.csv bars.csv --types x=number --failed {name}")).finish().exits(1);
        assert_eq!(read(&folder, name), kept);
    }
}

#[test]
fn several_inputs_are_read_in_turn_and_a_failure_names_its_file() {
    let folder = folder();
    write(&folder, "a.jsonl", "1\n{\n");
    write(&folder, "b.csv", "k\nv\n");
    write(&folder, "title.csv", "Orders\nk,l\n1,2\n3,4\n");
    gzip(&folder, "a.jsonl");
    let lines = map_in(&folder, "value", "b.csv - a.jsonl.gz").feed("7").exits(1).lines();
    assert_eq!(
        lines.iter().map(|line| &line["output"]).take(3).collect::<Vec<_>>(),
        [&json!({"k": "v"}), &json!(7), &json!(1)]
    );
    assert_eq!(
        (&lines[3]["index"], &lines[3]["file"], &lines[3]["line"]),
        (&json!(3), &json!("a.jsonl.gz"), &json!(2))
    );
    for (flags, cause) in [("b.csv title.csv", "`title.csv`"), ("b.csv nothing", "`nothing`"), ("b.csv .", "--files")] {
        let refused = map_in(&folder, "value", flags).finish().exits(2);
        assert!(refused.stdout.is_empty() && refused.stderr.contains(cause), "{refused:?}");
    }
    assert_mentions(
        map_in(&folder, "value", "a.jsonl b.csv -o b.csv --overwrite").finish().exits(2).stderr,
        &["the input"],
    );
}

#[test]
fn a_run_over_compressed_tables_resumes_unless_a_header_has_changed() {
    let folder = folder();
    for (name, start) in [("a.csv", 0), ("b.csv", 500)] {
        let rows: String =
            (start..start + 500).map(|n| if n % 400 == 7 { "x\n".into() } else { format!("{n}\n") }).collect();
        write(&folder, name, format!("x\n{rows}"));
    }
    gzip(&folder, "b.csv");
    let run = |flags: &str| {
        map_in(&folder, "point", &format!("a.csv b.csv.gz --types x=number --values --output-format csv {flags}"))
            .finish()
    };
    run("-o whole.csv --failed whole-failed.csv").exits(1);
    run("-o out.csv --failed failed.csv --max-failures 2").exits(3);
    assert!(read(&folder, "out.csv").len() < read(&folder, "whole.csv").len());
    let original = read(&folder, "a.csv");
    write(&folder, "a.csv", original.replacen('x', "x,", 1));
    assert_mentions(run("-o out.csv --failed failed.csv --resume").exits(2).stderr, &["input has changed"]);
    write(&folder, "a.csv", original);
    assert_mentions(run("-o out.csv --failed failed.csv --resume --flatten").exits(2).stderr, &["--flatten"]);
    run("-o out.csv --failed failed.csv --resume").exits(1);
    assert_eq!(read(&folder, "out.csv"), read(&folder, "whole.csv"));
    assert_eq!(read(&folder, "failed.csv"), "x\nx\nx\nx\n");
}

#[test]
fn compressed_input_that_is_cut_or_joined_is_never_misread() {
    let folder = folder();
    write(&folder, "a", (0..400_000).map(|n| format!("{n}\n")).collect::<String>());
    write(&folder, "b", "1\n");
    ["a", "b"].iter().for_each(|name| gzip(&folder, name));
    let [a, b] = ["a.gz", "b.gz"].map(|name| fs::read(folder.path().join(name)).unwrap());
    assert_eq!(map_in(&folder, "value", "--values").feed([&b[..], &b].concat()).exits(0).stdout, "1\n1\n");
    let cut = map_in(&folder, "value", "--values --reuse").feed(&a[..20_000]).exits(2);
    assert_mentions(&cut.stderr, &["gzip", "cut short"]);
    assert!(!cut.stdout.is_empty() && cut.stdout.lines().zip(0..).all(|(line, n)| line == n.to_string()));
}

#[test]
fn a_compression_bomb_meets_the_input_limit() {
    let folder = folder();
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    let gzipped = |bytes: &[u8]| {
        write(&folder, "part", bytes);
        gzip(&folder, "part");
        fs::read(folder.path().join("part.gz")).unwrap()
    };
    for (name, pack) in [("bomb.zst", &zstd as &dyn Fn(&[u8]) -> Vec<u8>), ("bomb.gz", &gzipped)] {
        // 64 GiB of one character.
        write(&folder, name, [pack(b"1\n2\n"), pack(&vec![b'1'; 64 << 20]).repeat(1024)].concat());
        let finished = map_in(&folder, "value", &format!("{name} --max-input 1MiB")).finish().exits(2);
        assert_eq!(finished.statuses(), ["ok", "ok", "invalid_input"]);
        assert_mentions(&finished.lines()[2]["error"], &["max-input"]);
        assert_mentions(finished.stderr, &["--max-input", "not read"]);
    }

    // One that is merely long fails alone.
    write(&folder, "long", format!("{}\n3\n", "1".repeat(3 << 20)));
    gzip(&folder, "long");
    assert_eq!(
        map_in(&folder, "value", "long.gz --max-input 1MiB").finish().exits(1).statuses(),
        ["invalid_input", "ok"]
    );
}

#[test]
fn each_file_of_a_folder_is_a_record() {
    let folder = folder();
    fs::create_dir_all(folder.path().join("in/sub")).unwrap();
    for (name, contents) in [
        ("b.json", &b"\xef\xbb\xbf{\r\n\"a\": 1}"[..]),
        ("a", b"\xff\n"),
        ("sub/c", b"[]"),
        (".DS_Store", b""),
        ("z", &[b'1'; 99]),
    ] {
        write(&folder, &format!("in/{name}"), contents);
    }
    let native = |paths: &str| paths.replace('/', std::path::MAIN_SEPARATOR_STR);
    let bytes = map_in(&folder, "echo", "--files in").finish().exits(0);
    assert_eq!(
        bytes.lines().iter().map(|line| line["id"].as_str().unwrap()).collect::<Vec<_>>(),
        ["in/a", "in/b.json", "in/sub/c", "in/z"].map(native)
    );
    assert_eq!(bytes.lines()[0]["output_base64"], "/wo=");
    assert_mentions(bytes.stderr, &[".DS_Store"]);

    map_in(&folder, "value", "--files in --max-input 50 -o in/out --failed in/failed").finish().exits(1);
    let lines = json_lines(&read(&folder, "in/out"));
    assert_eq!((lines.len(), &lines[1]["output"], &lines[3]["file"]), (4, &json!({"a": 1}), &json!(native("in/z"))));
    assert_eq!(read(&folder, "in/failed"), native("in/a\nin/z\n"));
    assert_eq!(map_in(&folder, "value", "--files in/b.json --text").finish().line()["output"], "{\n\"a\": 1}");
    let copied = wexec(&["map", &wat("copy-stdin"), "--files", "in/sub"]).current_dir(&folder).finish().exits(0);
    assert_eq!(copied.line()["stdout"], "[]");
}
