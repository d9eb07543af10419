"""Keeps the generators of the standard library from giving all copies of one state the same numbers."""

import functools
from _weakref import ref
from typing import Any

# Each generator that a job must not inherit, by its id: that of the module `random`, and those that preloaded modules
# have made. One for which a seed has been chosen is left out.
unseeded: dict[int, Any] = {}
# The other generators without a chosen seed, which only a twin or a restored instance must not inherit.
made_later: dict[int, ref[Any]] = {}
# Those that the next job has to seed.
due: list[Any] = []
tempfile_modules: list[Any] = []
is_preloading = False
# Whether modules are being preloaded, or a top level is running.
is_before_snapshot = False


def watch_random(module: Any) -> None:
    original, shared = module.Random.seed, module._inst

    @functools.wraps(original)
    def seed(self: Any, a: object = None, version: int = 2) -> None:
        if a is not None:
            note_chosen_seed(self)
        elif is_preloading or self is shared:
            unseeded[id(self)] = self
        else:
            note_made_later(self, self)
        original(self, a, version)

    original_setstate = module.Random.setstate

    @functools.wraps(original_setstate)
    def setstate(self: Any, state: object) -> None:
        # That is how a copy is made. Libraries also put back the state of the module's own, which chooses no seed.
        original_setstate(self, state)
        made_later.pop(id(self), None)

    unseeded[id(shared)] = shared
    module.Random.seed, module.Random.setstate = seed, setstate
    module.seed, module.setstate = shared.seed, shared.setstate


def note_chosen_seed(generator: object) -> None:
    unseeded.pop(id(generator), None)
    made_later.pop(id(generator), None)


def note_made_later(generator: object, seeder: object) -> None:
    """`seeder` has the method `seed`. It must not outlive `generator`."""
    key, known = id(generator), made_later
    known[key] = ref(seeder, lambda _: known.pop(key, None))


def before_snapshot() -> None:
    global is_before_snapshot
    is_before_snapshot = False
    due[:] = unseeded.values()
    for module in tempfile_modules:
        # It makes a new generator when it next needs a name.
        module._name_sequence = None


def reseed() -> None:
    """For a twin or a restored instance."""
    before_snapshot()
    due.extend(it for weak in [*made_later.values()] if (it := weak()) is not None)
    after_snapshot()


def after_snapshot() -> None:
    while due:
        due.pop().seed()
