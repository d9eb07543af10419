import pytest
import wexec
from support import PATIENCE, guest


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
