"""From what a run consulted, and the globals that it used, to what the test must settle."""

import ast
import os
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import PurePath

from pytest_llmgen._python.prove.observation import Dependency
from pytest_llmgen._python.prove.pins import STAND_IN, pins_for, replacing
from pytest_llmgen._python.source.syntax import root_name
from pytest_llmgen._python.worker.inherited import Inherited
from pytest_llmgen._python.worker.project import Arcs, Project
from pytest_llmgen._python.worker.reads import Read
from pytest_llmgen._sandbox.consults import PERSONAL_VARIABLES, Consult, Kind
from pytest_llmgen._sandbox.outside import Outside

_SCALARS = (str, bytes, int, float, bool, type(None))
_MISSING = object()
_PATCHED = re.compile(r"(?:setattr|patch|patch\.object)\((?:[\w.]+, '|'[\w.]+\.)(\w+)'")


@dataclass(frozen=True)
class _Global:
    """One that a line has read."""

    name: str
    """Dotted, as `monkeypatch.setattr` takes it. Empty where it is reached through an object."""
    value: object
    consults: frozenset[Consult]


def dependencies(
    asked: set[Consult],
    asked_once: set[Consult],
    arcs: Arcs,
    project: Project,
    inherited: Inherited,
    test: str,
    shown: str = "",
) -> tuple[Dependency, ...]:
    """`asked_once` was not asked in a second run. Its answer is cached, so a pin would come too late.

    `shown` are the values that the run gave.
    """
    inherited.update()
    used = [each for each in _globals_used(arcs, project, inherited) if not _is_patched(each.name, test)]
    found = [_of_call(consult, used) for consult in asked]
    found += [_unpinnable(consult) for consult in asked_once]
    for each in (each for each in used if each.consults):
        if stand_in := each.name and _stand_in(each):
            found.append(Dependency(str(min(each.consults, key=str)), (replacing(each.name, stand_in),)))
        else:
            found += (_unpinnable(consult, is_plain=_is_plain(each.value)) for consult in each.consults)
    if _names_the_checkout(used, f"{test} {shown}"):
        found.append(Dependency("the name of the project's folder"))
    return tuple(sorted(set(found), key=repr))


def _names_the_checkout(used: list[_Global], text: str) -> bool:
    """The code has used its own location, and a folder above the project turns up in a check or a result."""
    root = Outside.installed().askers.root
    values = (each.value for each in used if isinstance(each.value, PurePath) or type(each.value) is str)
    if not any(str(value).startswith(str(root)) or _leads_to(value, str(root)) for value in values):
        return False
    quoted = " ".join(re.findall(r"'[^'\n]*'", re.sub(r"monkeypatch\..*", "", text)))
    return any(
        re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", quoted)
        for name in root.parts[-2:]
        if name != root.anchor
    )


def _is_patched(dotted_name: str, test: str) -> bool:
    name = dotted_name.rpartition(".")[2]
    return any(found[1] == name for found in _PATCHED.finditer(test))


def _of_call(consult: Consult, used: list[_Global]) -> Dependency:
    pins = pins_for(consult)
    # Such as `EXPORTS = ROOT / "exports"`: the test can point it at its own folder.
    named = [each for each in used if each.name and not each.name.endswith("__file__")]
    leading = [each for each in named if consult.path and _leads_to(each.value, consult.path)]
    if leading and not pins:
        nearest = max(leading, key=lambda each: (len(str(each.value)), each.name))
        pins = (replacing(nearest.name, _in_tmp_path(nearest.value)),)
    is_draw = consult.kind is Kind.DRAW
    return Dependency(
        str(consult),
        pins,
        (consult.firm or consult.answer == "read") and not is_draw,
        is_draw,
        consult.is_private,
        consult,
    )


def _unpinnable(consult: Consult, *, is_plain: bool = False) -> Dependency:
    """A settings object is the same until someone configures it, unless it asked about the machine."""
    discloses = consult.answer == "read"
    is_made_up = consult.is_private or consult.answer in ("set", "required")
    is_personal = consult.kind is Kind.MACHINE or consult.name in PERSONAL_VARIABLES
    return Dependency(str(consult), firm=is_plain or is_personal or discloses, is_made_up=is_made_up)


def _stand_in(used: _Global) -> str | None:
    """A value that owes nothing to this machine."""
    value = used.value
    if isinstance(value, PurePath) or (type(value) is str and os.path.isabs(value)):
        return _in_tmp_path(value)
    is_default = all(each.kind is Kind.VARIABLE and each.answer == "unset" for each in used.consults)
    if is_default and type(value) in _SCALARS:
        return repr(value)
    if type(value) in (int, float) and Consult(Kind.CLOCK) not in used.consults:
        return repr(type(value)(4))  # type: ignore[call-arg]
    return {str: repr(STAND_IN), bytes: repr(STAND_IN.encode()), bool: "False", type(None): "None"}.get(
        type(value)
    )


def _in_tmp_path(value: object) -> str:
    """The file's own name may be private, so only its kind is kept."""
    suffix = PurePath(str(value)).suffix
    path = f"tmp_path / {STAND_IN + suffix!r}" if suffix[1:].isalpha() and len(suffix) < 6 else "tmp_path"
    return f"str({path})" if type(value) is str else path


def _leads_to(value: object, path: str) -> bool:
    is_path = (isinstance(value, PurePath) or type(value) is str) and os.path.isabs(str(value))
    return is_path and "\0" not in str(value) and PurePath(path).is_relative_to(os.path.realpath(str(value)))


def _is_plain(value: object) -> bool:
    """A single value such as a date, and no object or table of settings."""
    return type(value) in _SCALARS or type(value).__module__ == "datetime"


def _globals_used(arcs: Arcs, project: Project, inherited: Inherited) -> Iterator[_Global]:
    for path, pairs in arcs.items():
        file = project.file(path)
        lines = {line for _, line in pairs if line > 0}
        functions = {
            scope for line in lines for scope in file.scopes(line) if not isinstance(scope, ast.ClassDef)
        }
        if (module := inherited.module_of(file.filename)) is None:
            continue
        for function in functions:
            reads = file.reads[function]
            # Its defaults were computed on import.
            yield _Global("", _MISSING, frozenset(inherited.globals[module].get(function.name, ())))
            for line in lines & reads.by_line.keys():
                for node in reads.by_line[line]:
                    name, value = _resolve(node, module, reads.local)
                    yield _Global(name, value, frozenset(inherited.of(module, node)))


def _resolve(node: Read, module: str, local: Collection[str]) -> tuple[str, object]:
    namespace = vars(sys.modules[module])
    if isinstance(node, ast.Name):
        return f"{module}.{node.id}", namespace.get(node.id, _MISSING)
    is_of_a_global = isinstance(node.value, ast.Name) and node.value.id not in local
    holder = namespace.get(root_name(node)) if is_of_a_global else None
    if type(holder) is type(sys):
        return f"{vars(holder)['__name__']}.{node.attr}", vars(holder).get(node.attr, _MISSING)
    if issubclass(type(holder), type):
        return f"{module}.{ast.unparse(node)}", vars(holder).get(node.attr, _MISSING)
    return "", _MISSING
