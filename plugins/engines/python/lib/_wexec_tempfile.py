"""Has `tempfile` use the scratch folder, or say that there is none."""

import _wexec_random
import os
from _wexec import fact
from _wexec_abi import SCRATCH
from typing import Any


def adapt(module: Any) -> None:
    usual_candidates, usual_default = module._candidate_tempdir_list, module._get_default_tempdir

    def candidates() -> list[str]:
        """Only a folder that the environment names comes before the scratch folder."""
        folders: list[str] = usual_candidates()
        if (scratch := fact(SCRATCH)) is not None:
            named = sum(bool(os.environ.get(name)) for name in ("TMPDIR", "TEMP", "TMP"))
            folders.insert(named, os.path.join("/", scratch.decode()))
        return folders

    def default_folder(dirlist: list[str] | None = None) -> Any:
        try:
            return usual_default(dirlist)
        except FileNotFoundError as error:
            if fact(SCRATCH) is not None:
                raise
            raise FileNotFoundError(error.errno, f"{error.strerror}; give the job one with `--scratch /tmp`") from None

    module._candidate_tempdir_list, module._get_default_tempdir = candidates, default_folder
    _wexec_random.tempfile_modules.append(module)
