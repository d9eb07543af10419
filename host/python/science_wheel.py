"""Builds the wheel `wexec-science`, which has only that engine and fits any platform.

Its arguments are a `wexec` that has been built, and the folder for the wheel.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from backend import add_files, build_engines

# An engine only runs in the release that built it. Its files join those of that package.
METADATA = """\
Metadata-Version: 2.4
Name: wexec-science
Version: {version}
Summary: The engine of wexec that has numpy and pandas
Requires-Dist: wexec=={version}
Requires-Python: >=3.10

Install it as `wexec[science]`. The licences of what it contains are in the engine's folder `licenses`.
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: wexec\nRoot-Is-Purelib: false\nTag: py3-none-any\n"


def build(binary: Path, folder: Path) -> None:
    files = build_engines(binary.parents[1], binary, ["python-science"])
    version = subprocess.check_output([binary, "--version"], text=True).split()[1]
    about = f"wexec_science-{version}.dist-info"
    with tempfile.TemporaryDirectory() as temporary:
        for name, text in (("METADATA", METADATA.format(version=version)), ("WHEEL", WHEEL)):
            files[f"{about}/{name}"] = Path(temporary, name)
            Path(temporary, name).write_text(text)
        with zipfile.ZipFile(empty := Path(temporary, "empty.whl"), "w") as archive:
            archive.writestr(f"{about}/RECORD", f"{about}/RECORD,,\n")
        add_files(empty, folder / f"wexec_science-{version}-py3-none-any.whl", files)


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:]))
