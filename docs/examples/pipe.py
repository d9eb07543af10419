"""Drives `wexec batch` as a co-process: write a line, read a line. Usage: pipe.py wordcount.wasm"""

import json
import subprocess
import sys

with subprocess.Popen(["wexec", "batch"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as wexec:
    assert wexec.stdout
    for text in ["one two three", ""]:
        job = {"module": sys.argv[1], "input": {"text": text}, "limits": {"timeout": "2s"}}
        print(json.dumps(job), file=wexec.stdin, flush=True)
        outcome = json.loads(wexec.stdout.readline())
        print(outcome["status"], outcome["output"]["words"])
