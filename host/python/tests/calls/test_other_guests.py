import io
from pathlib import Path

from support import guest

USES_HOST = b"""(module
  (import "extism:host/env" "input_offset" (func $input (result i64)))
  (import "extism:host/env" "length" (func $length (param i64) (result i64)))
  (import "extism:host/env" "output_set" (func $output (param i64 i64)))
  (import "extism:host/user" "one" (func $one (param i64) (result i64)))
  (import "extism:host/user" "two" (func $two (param i64 i64) (result i64)))
  (func (export "f") (local i64)
    (call $output (local.tee 0 (call $two (call $input) (call $one (call $input)))) (call $length (local.get 0)))))"""


def test_an_extism_plugin_and_its_host_functions_deal_in_bytes(pool):
    assert pool.load(guest("for_extism"), config={"greeting": "Hi"}).call("greet", "Zoë") == "Hi, Zoë!".encode()
    plugin = pool.load(USES_HOST, host_functions={"one": lambda data: data.hex(), "two": lambda a, b: a + b})
    assert (plugin.info.kind, plugin.call("f", b"\xff")) == ("extism", b"\xffff")


def test_a_component_takes_values_and_calls_host_functions(pool):
    module = Path(str(guest("typed")).replace("wasip1", "wasip2"))
    functions = {"price": lambda item, count: len(item) * count, "check": lambda _: None, "scramble": bytes.upper}
    plugin = pool.load(module, host_functions=functions)
    assert plugin.call("add", {"first_term": 1, "second_term": 2}) == 3
    assert plugin.call("reverse", "ab") == b"ba"
    assert plugin.call("shop", "a") == "Ok(2.0) Ok(()) [65]"


def test_an_outcome_has_frames_a_profile_and_what_was_collected(pool, tmp_path):
    path = tmp_path / "slow.wat"
    path.write_text('(module (func $slow (export "_start") (loop (br 0))))')
    outcome = pool.load(path).run(cpu_time=0.05, profile=True, files={"d/a": "1"}, collect=["d", "*.txt"])
    assert (outcome.status, outcome.backtrace) == ("cpu_limit", "  0: slow")
    assert (outcome.files, outcome.unmatched) == ({"d/a": b"1"}, ["*.txt"])
    assert b'"slow"' in outcome.profile


def test_a_binary_file_as_stdin_has_its_size_and_can_seek(pool, tmp_path):
    (tmp_path / "in").write_bytes(b"title\n" + b"x" * 200_000)
    source = "import os\nprint(len(os.read(0, os.fstat(0).st_size)), os.pread(0, 5, 0))"
    with open(tmp_path / "in", "rb") as file:
        file.readline()
        assert pool.script("python", source).run(stdin=file).stdout == b"200000 b'title'\n"


def test_a_job_that_has_read_a_stream_is_not_retried(pool):
    script = pool.script("python", "import time\ninput()\ntime.sleep(600)", timeout=1)
    outcome = script.run(stdin=io.BytesIO(b"line\n"), retries=1)
    assert (outcome.status, outcome.attempts) == ("timeout", 1)
    assert "not retried" in outcome.error
