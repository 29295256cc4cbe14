"""`python -I -S launch.py FOLDER MODULE` runs one of our modules with the packages in FOLDER, and no others.

pytest_llmgen is loaded from where this file lies. The folder above it cannot go on `sys.path`, since that is
the project's site-packages. So whatever MODULE imports of ours may need only the standard library and FOLDER.
"""

import importlib.util
import runpy
import site
import sys
from pathlib import Path


def main(folder: str, module: str) -> None:
    site.addsitedir(folder)
    spec = importlib.util.spec_from_file_location("pytest_llmgen", Path(__file__).parents[2] / "__init__.py")
    assert spec and spec.loader
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
