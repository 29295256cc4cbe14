"""Which function a test is about. It also runs helpers, and may never name its subject, as with a route."""

import ast
import re
from collections.abc import Collection, Mapping

from pytest_llmgen._core.records import Goal
from pytest_llmgen._python.prove.authored import AuthoredTest
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import text_of


def subject_of_test(
    test: AuthoredTest,
    reach: Mapping[str, frozenset[Goal]],
    entries: Collection[Place],
    asked_about: Collection[str],
    scope: Scope,
) -> Function:
    """Its author's names say most. Then come its URLs or command words, its new lines, and its way in."""
    tree = ast.parse(test.source)
    called = {function.name for function in scope.called(tree, reach, [test.function_in(tree)]).values()}
    entered = {function.name for function in scope.entered(entries) if function.kind != "nested"}
    # A view is entered through its decorators.
    plain = (each for each in map(scope.index.functions.__getitem__, reach) if each.kind == "function")
    entered |= {each.name for each in plain if scope.index.node(each).decorator_list}
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    in_name, in_class = _words(test.name), _words(test.owner.name if test.owner else "")
    in_texts = _words(" ".join(filter(None, map(text_of, ast.walk(test.function_in(tree))))))
    # `TestCartView` is about the module that defines `CartView`, even where a base class does all the work.
    namesake = re.sub(r"^Test|Tests?(Case)?$", "", test.owner.name) if test.owner else ""
    paths = {scope.index.functions[name].path for name in reach} if namesake else set()
    with_namesake = {path for path in paths if re.search(rf"(?m)^class {namesake}\b", scope.index.text(path))}

    def evidence(function: Function) -> tuple[int, int, str]:
        *outer, own = map(_words, function.qualname.split("."))
        gain = len(reach[function.name] & scope.goals)
        named_parts = [words for words in (own, *outer) if words <= in_name | in_class]
        points = 2 * len(set().union(*named_parts))
        points += 2 * bool(outer and outer[0] == in_class)
        points += 6 * (function.path in with_namesake)
        points += _words(function.module.rpartition(".")[2]) <= in_name | in_class
        points += 2 * (function.name in entered)
        points += function.module in imported
        points += function.name in asked_about
        points += function.name in called
        points += 2 * (gain > 0)
        points += 3 * (gain > 0 and own <= in_texts)
        return points, gain, function.name

    return max((scope.index.functions[name] for name in reach), key=evidence)


def _words(name: str) -> frozenset[str]:
    """Of `snake_case` or `CamelCase`, in the singular."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", name)
    return frozenset(word.lower().removesuffix("s") for word in words) - {"test"}
