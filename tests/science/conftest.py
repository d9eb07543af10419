"""The tests of the engine `python-science`. `cargo xtask test-science` runs them on the installed wheels."""

import pytest
import wexec


@pytest.fixture(scope="session")
def pool():
    with wexec.Pool(timeout=120) as pool:
        yield pool


@pytest.fixture(scope="session")
def science(pool):
    return pool.python(engine="python-science", preload=["pandas"], scratch="/")
