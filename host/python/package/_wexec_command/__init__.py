"""The `wexec` command. It is apart from the package, because importing that takes longer than most runs."""

import os
import signal
import sys


def main() -> None:
    package = os.path.join(os.path.dirname(os.path.dirname(__file__)), "wexec")
    if not os.environ.get("WEXEC_ENGINE_DIR"):
        os.environ["WEXEC_ENGINE_DIR"] = os.path.join(package, "engines")
    if sys.platform == "win32":
        import subprocess

        # Windows has no `exec`. The console tells the program of Ctrl-C too, and this process waits for what it does.
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)
        sys.exit(subprocess.call([os.path.join(package, "bin", "wexec.exe"), *sys.argv[1:]]))
    else:
        # Python ignores these, and the program would inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execv(os.path.join(package, "bin", "wexec"), ["wexec", *sys.argv[1:]])
