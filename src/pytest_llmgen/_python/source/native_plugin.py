"""A pytest plugin for trial workers: it puts the stand-ins of `native.py` in place."""

import ast
import importlib
import json
import os
from pathlib import Path
from typing import Any

from pytest_llmgen._python.source.native import VARIABLE


def pytest_sessionstart() -> None:
    for module_name, name, file in json.loads(os.environ[VARIABLE]):
        module = importlib.import_module(module_name)
        real = getattr(module, name)
        body = ast.parse(Path(file).read_text("utf-8")).body
        definition = next(node for node in reversed(body) if getattr(node, "name", None) == name)
        namespace: dict[str, Any] = {"__name__": module_name, "native_code": real}
        exec(compile(ast.Module([definition], []), file, "exec"), namespace)
        # Such as `numpy.add.reduce`.
        for attribute in (each for each in dir(real) if not each.startswith("_")):
            setattr(namespace[name], attribute, getattr(real, attribute, None))
        setattr(module, name, namespace[name])
