"""Names that say what a test checks.

A name is the function under test and a phrase. Each phrase is read off the test or off the branch that it
took, so it is true of that test. None is empty: the bare name of the function is the last resort.
"""

import ast
import builtins
import re
from collections.abc import Iterator

from pytest_llmgen._core.records import Goal
from pytest_llmgen._python.explore.skeleton import positional_names
from pytest_llmgen._python.prove.case import Case, TestDef, checks, is_expectation, test_of
from pytest_llmgen._python.prove.scope import Scope
from pytest_llmgen._python.prove.steps import is_literal, subject_of
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.source.index import CONSTRUCTORS
from pytest_llmgen._python.source.records import Function
from pytest_llmgen._python.source.syntax import FunctionNode, called_name

_MAX_WORDS = 7
_MAX_LENGTH = 72
# These speak of the tool or count attempts; they say nothing about behaviour.
_EMPTY_WORDS = re.compile(
    r"(^|_)(cover\w*|lines?_\d+|branch(es)?|mutants?|execut\w+|case_?\d+|example)(_|$)|_\d$"
)
# The keywords of these calls are no options of the code under test.
_SCAFFOLDING = re.compile(r"autospec|\b(monkey)?patch\b|\bpytest\.|\b(timedelta|datetime|dict)$")
_FINDS_NOTHING = re.compile(r" (is None|== (''|\[\]|\{\}|\(\)))$")
_DANGLING = {
    "a",
    "an",
    "the",
    "be",
    "is",
    "are",
    "of",
    "to",
    "for",
    "from",
    "in",
    "or",
    "and",
    "must",
    "not",
    "at",
}
_RELATIONS: dict[type[ast.cmpop], tuple[str, str]] = {
    ast.Eq: ("is", "is not"),
    ast.NotEq: ("is not", "is"),
    ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"),
    ast.Lt: ("is below", "is at least"),
    ast.LtE: ("is at most", "is above"),
    ast.Gt: ("is above", "is at most"),
    ast.GtE: ("is at least", "is below"),
    ast.In: ("is in", "is not in"),
    ast.NotIn: ("is not in", "is in"),
}

_Argument = tuple[str, ast.expr]
"""A parameter of the function under test, and what the test passes for it."""


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).strip("_").lower()


def subject_name(function: Function) -> str:
    """Never empty, though a function may be called `_`, as the cases of `singledispatch` are."""
    *owners, name = function.qualname.split(".")
    if owners and (function.kind == "nested" or name in CONSTRUCTORS):
        parts = owners[-1:]
    else:
        parts = [*owners[-1:], name]
    own = "_".join(filter(None, map(snake_case, parts)))
    return own or snake_case(function.module.rpartition(".")[2]) or "function"


def names_for(
    case: Case, home: Function, kept_for: frozenset[Goal], reached: frozenset[Goal], scope: Scope
) -> tuple[str, ...]:
    """Best first, without the `test_` prefix. Those after the function's bare name only beat a number."""
    test = test_of(case.tree())
    subject = subject_name(home)
    given = snake_case(test.name.removeprefix("test"))
    short = snake_case(home.qualname.rpartition(".")[2])
    words = {word for word in given.split("_") if word and not word.isdigit()}
    says_more = words - set(subject.split("_")) - {short, "init", "function", "method"}
    names = [given] if case.named and says_more and not _EMPTY_WORDS.search(given) else []
    if names and short not in given and subject not in given:
        owner = subject.removesuffix(short)
        names = [f"{subject}_{given.removeprefix(owner)}", given]
    if not short:
        names += _dispatched_names(scope.index.node(home))
    conditions = list(_conditions(home, kept_for, reached, scope, raising=_raises(test) is not None))
    arguments = list(_arguments(test, home, scope))
    phrases = ["_".join(_words(phrase)) for phrase in _phrases(test, conditions, arguments)]
    phrases = [phrase for phrase in phrases if phrase and not f"_{short}".endswith(f"_{phrase}")]
    # Where the class's name makes it too long, the method's alone will do.
    heads = [subject, short] if short and len(subject) > _MAX_LENGTH // 2 else [subject]
    names += [f"{head}_{phrase}" for phrase in phrases for head in heads]
    spare = ["_".join([subject, *_words(phrase)]) for phrase in _values_passed(arguments)]
    fitting = (name for name in (*names, subject, *spare) if len(name) <= _MAX_LENGTH or name == subject)
    return tuple(dict.fromkeys(fitting))


def _dispatched_names(function: FunctionNode) -> list[str]:
    """For `@area.register(Circle)`, or the same with a hint: `area_with_circle`."""
    hints = [each.annotation for each in function.args.args if each.annotation]
    for decorator in function.decorator_list:
        kinds = decorator.args if isinstance(decorator, ast.Call) else hints
        match decorator.func if isinstance(decorator, ast.Call) else decorator:
            case ast.Attribute(value=ast.Name(id=generic) | ast.Attribute(attr=generic), attr="register"):
                words = _words(snake_case(ast.unparse(kinds[0]))) if kinds else []
                if words and snake_case(generic):
                    return ["_".join([snake_case(generic), "with", *words])]
    return []


def _raises(test: TestDef) -> ast.Call | None:
    calls = (item.context_expr for check in checks(test) if is_expectation(check) for item in check.items)
    return next(
        (call for call in calls if isinstance(call, ast.Call) and called_name(call) == "raises"), None
    )


def _phrases(test: TestDef, conditions: list[str], arguments: list[_Argument]) -> Iterator[str]:
    remarkable = {name: kind for name, value in arguments if (kind := _kind_of(value))}
    inputs = {name: f"{kind} {name if len(name) > 1 else 'input'}" for name, kind in remarkable.items()}
    if raises := _raises(test):
        yield from (f"raises when {condition}" for condition in conditions[:1])
        error = ast.unparse(raises.args[0]).rpartition(".")[2] if raises.args else ""
        # Of several arguments, the odd one need not be the one that is refused.
        blamed = [name for name in inputs if len(arguments) == 1 or name in ast.unparse(raises).lower()]
        yield from (f"rejects {inputs[name]}" for name in blamed[:1])
        for keyword in raises.keywords:
            words = _words(str(keyword.value.value))[:5] if isinstance(keyword.value, ast.Constant) else []
            while words and words[-1] in _DANGLING:
                words.pop()
            yield from [f"raises {' '.join(words)}"] if words else []
        yield f"raises {snake_case(error)}"
        return
    yield from (f"when {condition}" for condition in conditions[:2])
    calls = [
        node for node in ast.walk(test) if isinstance(node, ast.Call) and called_name(node)[:1].islower()
    ]
    calls = [call for call in calls if not _SCAFFOLDING.search(ast.unparse(call.func))]
    options = [keyword.arg for call in calls for keyword in call.keywords if keyword.arg]
    if 0 < len(options) <= 2:
        yield f"with {' and '.join(options)}"
    yield from (f"with {text}" for text in list(inputs.values())[:2])
    yield from _outcomes(test)


def _outcomes(test: TestDef) -> Iterator[str]:
    asserted = [check for check in checks(test) if isinstance(check, ast.Assert)]
    # `test_parse_params` would be a poor name for a test that finds no params.
    telling = [check for check in asserted if not _FINDS_NOTHING.search(ast.unparse(check))]
    subjects = [subject_of(check) for check in telling]
    attributes = list(dict.fromkeys(each.attr for each in subjects if isinstance(each, ast.Attribute)))
    if attributes := [name for name in attributes if name != "call_count"]:
        yield " and ".join(attributes[-2:])
    for other in asserted:
        if other not in telling and isinstance(subject := subject_of(other), ast.Attribute):
            yield f"has no {subject.attr}"
    for check in checks(test):
        text = ast.unparse(check)
        if called := re.search(r"(\w+)\.(assert_not_called|call_count == 0$)", text):
            yield f"does not call {called[1]}"
        elif called := re.search(r"(\w+)\.(assert_called|call_count)", text):
            yield f"calls {called[1]}"
        elif "readouterr" in text:
            yield "prints nothing" if text.endswith("== ''") else "prints"
        elif text.startswith("with pytest.warns"):
            yield "warns"
        elif len(asserted) == 1 and (
            result := re.search(r"\) (?:is (None|True|False)|== (''|\[\]|\{\}))$", text)
        ):
            yield f"returns {result[1] or 'empty'}"


def _arguments(test: TestDef, home: Function, scope: Scope) -> Iterator[_Argument]:
    parameters = positional_names(scope.index.node(home))
    for call in ast.walk(test):
        if isinstance(call, ast.Call) and called_name(call) in home.qualname.split(".")[-2:]:
            if called_name(call) != home.qualname.rpartition(".")[2] and not home.qualname.endswith(
                "__init__"
            ):
                continue
            passed = [*zip(parameters, call.args, strict=False), *((k.arg, k.value) for k in call.keywords)]
            yield from ((name, value) for name, value in passed if name)


def _values_passed(arguments: list[_Argument]) -> Iterator[str]:
    """Options first, since they come last in a call."""
    for name, value in reversed(arguments):
        if re.fullmatch(r"'?\w{1,20}'?", text := ast.unparse(value), re.ASCII) and is_literal(value):
            yield f"with {name} {text}"
        elif isinstance(value, ast.Call | ast.List | ast.Dict | ast.Tuple | ast.Set):
            kind = called_name(value) if isinstance(value, ast.Call) else type(value).__name__
            yield f"with {snake_case(kind)} as {name}"


def _kind_of(argument: ast.expr) -> str | None:
    """What is remarkable about it, as "empty" in "empty text"."""
    if not is_literal(argument):
        return None
    if (value := ast.literal_eval(argument)) is None:
        return "no"
    if isinstance(value, str) and value:
        kinds = {
            "blank": value.isspace(),
            "multiline": "\n" in value.strip(),
            "non ascii": not value.isascii(),
            "padded": value != value.strip(),
        }
        return next((kind for kind, applies in kinds.items() if applies), None)
    if type(value) in (int, float):
        return "zero" if value == 0 else "negative" if value < 0 else None
    return "empty" if value in ("", b"", [], {}, ()) else None


def _conditions(
    home: Function, kept_for: frozenset[Goal], reached: frozenset[Goal], scope: Scope, *, raising: bool
) -> Iterator[str]:
    """The conditions that set this test apart, innermost and last first."""
    names = sorted(scope.by_function(reached if raising else kept_for), key=lambda name: name != home.name)
    if not raising:  # a callee's parameter may share a name with ours, and get another value
        names = [name for name in names if name == home.name or name.startswith(f"{home.name}.")]
    known = {node.arg for node in ast.walk(scope.index.node(home).args) if isinstance(node, ast.arg)}
    for function in (scope.index.functions[name] for name in names):
        node = scope.index.node(function)
        if any(isinstance(n, ast.Call) and ast.unparse(n.func) == node.name for n in ast.walk(node)):
            continue  # its own call of itself may be what took the branch

        def among(goals: frozenset[Goal], block: list[ast.stmt], path: str = function.path) -> bool:
            return bool(block) and Place(path, block[0].lineno).goal in goals

        guards = sorted((n for n in ast.walk(node) if isinstance(n, ast.If)), key=lambda guard: -guard.lineno)
        for guard in guards:
            for truth, block in ((True, guard.body), (False, guard.orelse)):
                ends_in_raise = bool(block) and isinstance(block[-1], ast.Raise)
                telling = ends_in_raise and among(reached, block[-1:]) if raising else among(kept_for, block)
                is_elif = not truth and len(block) == 1 and isinstance(block[0], ast.If)
                if (
                    telling
                    and not is_elif
                    and _is_about(guard.test, known)
                    and (clause := _clause(guard.test, truth))
                ):
                    if len(_words(clause)) <= _MAX_WORDS:
                        yield clause


def _is_about(condition: ast.expr, parameters: set[str]) -> bool:
    """It speaks only of what the caller passes. A local variable means nothing to a reader of the test."""
    callees = {node.func for node in ast.walk(condition) if isinstance(node, ast.Call)}
    names = {node.id for node in ast.walk(condition) if isinstance(node, ast.Name) and node not in callees}
    variables = {name for name in names if name.islower() and not hasattr(builtins, name)}
    return bool(names & parameters) and variables <= parameters


def _clause(test: ast.expr, truth: bool) -> str | None:
    no = "" if truth else "not "
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return _clause(operand, not truth)
        case ast.BoolOp(op=op, values=values):
            clauses = [_clause(value, truth) for value in values]
            if isinstance(op, ast.And) == truth:
                return clauses[-1]
            nouns = {clause.partition(" ")[0] if clause else None for clause in clauses}
            return f"{nouns.pop()} is invalid" if len(nouns) == 1 and None not in nouns else None
        case ast.Compare(
            left=ast.Call(func=ast.Name(id="len"), args=[sized]),
            ops=[ast.Eq()],
            comparators=[ast.Constant(value=0)],
        ):
            return (noun := _noun(sized)) and f"{noun} is {no}empty"
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            if (one := _noun(left)) and (other := _noun(right)) and one != other:
                return f"{one} {_RELATIONS[type(op)][not truth]} {other}"
        case ast.Compare(comparators=[middle, _]):
            return (noun := _noun(middle)) and f"{noun} is {'in' if truth else 'out of'} range"
        case ast.Call(args=[value, kind]) if "isinstance" in called_name(test):
            return f"{_noun(value) or 'value'} is {no}{name}" if (name := _noun(kind)) else None
        case ast.Call(args=[value, *_]) if called_name(test).lstrip("_").startswith("is_"):
            return f"{_noun(value) or 'value'} is {no}{called_name(test).lstrip('_').removeprefix('is_')}"
        case ast.Name() | ast.Attribute() if noun := _noun(test):
            if noun.startswith(("is_", "has_")) or noun.endswith("ed"):
                return no + noun.removeprefix("is_")
            return f"{noun} is {'set' if truth else 'unset'}"
    return None


def _noun(node: ast.expr) -> str | None:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) if not name.endswith("__"):
            return snake_case(name) if len(name) > 2 or name == "n" else None
        case ast.Constant(value=value) if value is None or isinstance(value, int | str):
            return "empty" if value == "" else "_".join(_words(str(value))) or None
        case ast.Call(func=ast.Name(id="len"), args=[sized]):
            return (noun := _noun(sized)) and f"{noun}_length"
    return None


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower().replace("'", ""))
