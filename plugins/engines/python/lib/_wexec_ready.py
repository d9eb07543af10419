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

# Those that the script has not imported.
waiting: dict[str, ModuleType] = {}


def prepare() -> None:
    """One that the image has imported anyway stays as it is."""
    names = [name for name in IMPORTS if name not in sys.modules]
    for name in names:
        __import__(name)
    waiting.update((name, sys.modules.pop(name)) for name in names)
    if "random" in waiting:
        _wexec_random.unseeded.pop(id(waiting["random"]._inst))


def hand_out(name: str) -> None:
    """Does what running the module would."""
    module = waiting.pop(name)
    if name == "random":
        module.seed()
    for other in IMPORTS[name]:
        if other in waiting:
            sys.modules.setdefault(other, waiting[other])
            hand_out(other)
