"""What a process has imported, and so would keep as it was if the file changed.

This is imported before pytest starts. pytest warns of any plugin that is loaded by then, so it stays light.
"""

import os
import sys


def loaded_files() -> frozenset[str]:
    modules = (module for module in list(sys.modules.values()) if type(module) is type(sys))
    files = (vars(module).get("__file__") for module in modules)
    return frozenset(os.path.abspath(file) for file in files if isinstance(file, str))
