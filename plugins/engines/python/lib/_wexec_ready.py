"""Modules that have run in the engine's image, but that a script only has once it imports them.

Until then they are not in `sys.modules`. So a file of the script's with the same name still comes first, and only the
jobs that use `random` pay for its seed.
"""

import _wexec_random
import sys
from types import ModuleType

# Each has those of the others that it imports. All make every snapshot larger.
IMPORTS = {
    "numbers": [],
    "decimal": ["numbers"],
    "fractions": ["numbers"],
    "random": [],
    "statistics": ["decimal", "fractions", "random"],
}

# Each as the others have imported it.
originals: dict[str, ModuleType] = {}
# Those that the script has not imported.
waiting: dict[str, ModuleType] = {}


def prepare() -> None:
    """One that the image has imported anyway stays as it is."""
    names = [name for name in IMPORTS if name not in sys.modules]
    for name in names:
        __import__(name)
    originals.update((name, sys.modules[name]) for name in IMPORTS)
    waiting.update((name, sys.modules.pop(name)) for name in names)
    if "random" in waiting:
        _wexec_random.unseeded.pop(id(waiting["random"]._inst))


def find(name: str) -> ModuleType | None:
    """Returns `None` if it has to run, as when the script has its own version of a module that it imports."""
    if name in waiting and all(__import__(other) is originals[other] for other in IMPORTS[name]):
        return waiting.get(name)
    return None


def hand_out(module: ModuleType) -> bool:
    """Does what running `module` would, if it is one of these."""
    name = module.__name__
    if waiting.get(name) is not module:
        return False
    del waiting[name]
    if name == "random":
        module.seed()
    return True
