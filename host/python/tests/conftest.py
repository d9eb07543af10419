import shutil
import sys
import tempfile
import uuid
from pathlib import Path

import pytest
import wexec
from support import EMULATED, PATIENCE, WINDOWS, guest

# Each mark, with whether its tests cannot hold here. Its argument is the reason.
MARKS = {"not_on_windows": WINDOWS, "not_under_wine": EMULATED, "only_on_linux": sys.platform != "linux"}


def pytest_configure(config):
    for name in MARKS:
        config.addinivalue_line("markers", f"{name}(reason)")


def pytest_runtest_setup(item):
    for mark in item.iter_markers():
        if MARKS.get(mark.name):
            pytest.skip(*mark.args)


if WINDOWS:

    @pytest.fixture
    def tmp_path():
        """In an elevated process, pytest's own is open only to administrators, and a worker is none."""
        path = Path(tempfile.gettempdir(), uuid.uuid4().hex)
        path.mkdir()
        yield path
        shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def pool():
    pool = wexec.Pool(workers=2, timeout=PATIENCE)
    yield pool
    pool.close(cancel=True)


@pytest.fixture
def probe(pool):
    return pool.load(guest("probe"))


@pytest.fixture
def python(pool):
    return pool.python()


@pytest.fixture
def session(pool):
    with pool.session("python") as session:
        yield session


@pytest.fixture(params=["python", "javascript"])
def language(request):
    return request.param
