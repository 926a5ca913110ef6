"""A process that runs on-demand functions for libtiffin: `python -m tiffin._worker FD REPO`."""

from __future__ import annotations

import os
import sys
import threading
import time

from tiffin import _feast, _native


def _leave_with(parent: int) -> None:
    """An idle worker sees its socket close. This is for one that is in the middle of a call."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def main(socket: str, repo_path: str = ".") -> None:
    os.set_inheritable(int(socket), False)
    os.chdir(repo_path)
    sys.stdout = sys.stderr  # The same file already, but this one is not held back in a buffer.
    _feast.install()
    threading.Thread(target=_leave_with, args=(os.getppid(),), daemon=True).start()
    _native.serve_worker(int(socket))
    os._exit(0)  # The parent is waiting, and Python takes its time over pandas' modules.


if __name__ == "__main__":
    main(*sys.argv[1:])
