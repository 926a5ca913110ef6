"""What `import feast` finds in a process that multiprocessing spawns for a script on Tiffin.

Such a process gets its parent's `sys.path`, but not its import hooks.
"""

import importlib
import sys

from tiffin import _feast

_feast.install()
del sys.modules["feast"]
importlib.import_module("feast")
