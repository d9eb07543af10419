"""Uses the server at the URL that it is given, with SandboxFusion's client, and then as verl does."""

import asyncio
import base64
import sys

import requests
from sandbox_fusion import RunCodeRequest, run_code, run_code_async

URL = sys.argv[1]


def run(code, language="python", **options):
    return run_code(RunCodeRequest(code=code, language=language, **options), URL, max_attempts=1)


def verdict(response):
    return response.status.value, response.run_result.status.value, response.run_result.return_code


def post(**request):
    return requests.post(f"{URL}/run_code", json=request)


assert requests.get(f"{URL}/v1/ping").json() == "pong"
for language, code in {
    "python": "print(int(input()) * 2)",
    "nodejs": "console.log(require('fs').readFileSync(0, 'utf8') * 2)",
    "typescript": "import fs from 'fs'; const n: number = +fs.readFileSync(0, 'utf8'); console.log(n * 2)",
}.items():
    response = run(code, language, stdin="21")
    assert (verdict(response), response.run_result.stdout) == (("Success", "Finished", 0), "42\n"), response

for code, expected, word in [
    ("exit(3)", ("Failed", "Finished", 3), ""),
    ("assert 1 == 2", ("Failed", "Finished", 1), "AssertionError"),
    ("def", ("Failed", "Finished", 1), "SyntaxError"),
    ("bytearray(10**9)", ("Failed", "Finished", 137), "memory"),
]:
    response = run(code)
    assert verdict(response) == expected and word in response.run_result.stderr and not response.message, response
response = run("print('begun')\nwhile True: pass", run_timeout=2)
assert (verdict(response), response.run_result.stdout) == (("Failed", "TimeLimitExceeded", None), "begun\n"), response
assert len(run("print('a' * 3_000_000)").run_result.stdout) == 1 << 20

files = {"lib/shop.py": base64.b64encode(b"price = b'\\xff'").decode(), "skipped": None}
response = run("from lib.shop import price; open('out', 'wb').write(price)", files=files, fetch_files=["./out", "none"])
assert response.files == {"./out": "/w=="}, response
assert verdict(run("def test_it(): assert 1", "pytest", run_timeout=60)) == ("Success", "Finished", 0)
response = run("def test_it(): assert [1] == [2]", "pytest", run_timeout=60)
assert verdict(response) == ("Failed", "Finished", 1) and "1 failed" in response.run_result.stdout, response

for request, word in [
    ({"code": "", "language": "cpp"}, "python, nodejs, typescript, pytest"),
    ({"language": "python"}, "code"),
    ({"code": "", "language": "python", "run_timeout": 61}, "--timeout"),
    ({"code": "", "language": "python", "files": {"../a": ""}}, "../a"),
]:
    refusal = post(**request)
    assert refusal.status_code == 422 and word in refusal.json()["detail"][0]["msg"], refusal.text
as_verl = {
    "compile_timeout": 10,
    "run_timeout": 10,
    "stdin": None,
    "memory_limit_MB": 64,
    "files": {},
    "fetch_files": [],
}
assert post(code="bytearray(10**8)", language="python", **as_verl).json()["status"] == "Failed"


async def many():
    programs = [RunCodeRequest(code=f"print({n})", language="python") for n in range(64)]
    return await asyncio.gather(*(run_code_async(program, URL, max_attempts=1) for program in programs))


assert [int(response.run_result.stdout) for response in asyncio.run(many())] == list(range(64))
