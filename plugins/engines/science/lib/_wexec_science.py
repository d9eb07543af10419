"""Starts what only the engine `python-science` has. It runs when that is built."""

import _wexec_random
import sys
from _wexec_bundle import Bundle
from importlib import import_module
from importlib.machinery import PathFinder
from typing import Any

# numpy imports the last three on first use, which each job would pay for.
IN_IMAGE = ["numpy", "numpy.fft", "numpy.ma", "numpy.random"]
FEW = 16
# The count of references to an attribute while it is an argument.
HELD_ONLY_HERE = 2


def prepare(library: Any) -> None:
    library.bundle = Bundle(library)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), library.bundle)
    *_, random = map(import_module, IN_IMAGE)
    watch_generators(random)
    _wexec_random.before_snapshot()


class Unseeded:
    """A bit generator of numpy's that each job, twin or restored instance seeds anew."""

    def __init__(self, generator: Any, shared: Any) -> None:
        self.generator, self.shared = generator, shared

    def seed(self) -> None:
        if self.generator is self.shared._bit_generator and hasattr(self.generator, "_legacy_seeding"):
            # That also drops the normal number that it may hold ready.
            self.shared.seed()
        # A `Philox` has none if its key was chosen.
        elif self.generator.seed_seq is not None or hasattr(self.generator, "_legacy_seeding"):
            self.generator.__init__()


def watch_generators(random: Any) -> None:
    """The hook for this is in `patches/numpy/4-seeding.patch`."""
    shared, unseeded = random.mtrand._rand, _wexec_random.unseeded

    # A bit generator has no weak references, so this holds them, and now and then drops those that nothing else holds.
    held: dict[int, Unseeded] = {}
    most = FEW

    def note_seeding(generator: Any, is_chosen: bool) -> None:
        nonlocal held, most
        if is_chosen:
            _wexec_random.note_chosen_seed(generator)
            held.pop(id(generator), None)
        elif _wexec_random.is_before_snapshot:
            unseeded[id(generator)] = Unseeded(generator, shared)
        elif id(generator) not in held and id(generator) not in unseeded:
            if len(held) >= most:
                held = {key: it for key, it in held.items() if sys.getrefcount(it.generator) > HELD_ONLY_HERE}
                most = FEW + 2 * len(held)
            held[id(generator)] = Unseeded(generator, shared)
            _wexec_random.note_made_later(generator, held[id(generator)])

    unseeded[id(shared._bit_generator)] = Unseeded(shared._bit_generator, shared)
    random.bit_generator._watcher = note_seeding
