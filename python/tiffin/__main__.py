"""Runs a program that imports `feast` on Tiffin.

    python -m tiffin script.py [ARGUMENT...]
    python -m tiffin -m module [ARGUMENT...]

Any other arguments go to the `tiffin` command.
"""

from __future__ import annotations

import os
import runpy
import sys
from pathlib import Path

from tiffin import _feast

_PACKAGE = Path(__file__).parent


def _stand_in_for_feast() -> None:
    stand_in = str(_PACKAGE / "_feast" / "stand_in")
    _feast.install()
    sys.path.insert(1, stand_in)
    os.environ["PATH"] = os.pathsep.join([stand_in, *os.get_exec_path()])


def main(arguments: list[str]) -> None:
    os.environ.setdefault("TIFFIN_PYTHON", sys.executable)
    if arguments in ([], ["-m"]):
        sys.exit(__doc__)
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        _stand_in_for_feast()
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif arguments[0].endswith(".py") or os.path.isfile(arguments[0]):
        script = Path(arguments[0])
        if not script.is_file():
            sys.exit(f"tiffin: there is no script {script}")
        sys.argv = arguments
        # As `python script.py` does, in place of the working directory that -m put there.
        sys.path[: sys.path[0] == os.getcwd()] = [str(script.resolve().parent)]
        _stand_in_for_feast()
        runpy.run_path(str(script.absolute()), run_name="__main__")
    else:
        os.execv(_PACKAGE / "libexec" / "tiffin", ["tiffin", *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
