"""A warm CPython that forks for each program, and confines nothing. Each line on stdin is a program, as JSON."""

import json
import os
import sys

# The programs import these, so a warm interpreter has them.
for name in ("collections", "math", "typing"):
    __import__(name)

for line in sys.stdin:
    if (child := os.fork()) == 0:
        exec(json.loads(line), {"__name__": "__main__"})
        sys.stdout.flush()
        os._exit(0)
    if os.waitpid(child, 0)[1] != 0:
        sys.exit("a program has failed")
