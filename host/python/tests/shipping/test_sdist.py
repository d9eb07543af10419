"""The sdist, which `cargo xtask test` has built from the checkout, and again from itself."""

import os
import tarfile
from pathlib import Path

import pytest
import wexec
from support import ROOT

pytestmark = pytest.mark.only_on_linux("the sdist is built only there")

NAME = f"wexec-{wexec.__version__}"


def contents(build):
    with tarfile.open(Path(os.environ["WEXEC_TEST_SDISTS"], build, f"{NAME}.tar.gz")) as archive:
        assert all(entry.isfile() for entry in archive)
        return {entry.name.removeprefix(f"{NAME}/"): archive.extractfile(entry).read() for entry in archive}


def test_the_sdist_has_the_sources_and_nothing_that_was_built():
    files = contents("first")
    assert f"Name: wexec\nVersion: {wexec.__version__}\n".encode() in files["PKG-INFO"]
    assert {"pyproject.toml", "Cargo.lock", "host/python/backend.py", "host/cli/templates/.gitignore.in"} < set(files)
    for path in ("host/worker/build.rs", "guest-sdk/src/lib.rs", "plugins/engines/.cargo/config.toml"):
        assert files[path] == (ROOT / path).read_bytes()
    assert not [name for name in files if {"target", "__pycache__", ".git"} & set(name.split("/"))]


def test_the_sdist_builds_itself():
    assert contents("second") == contents("first")
