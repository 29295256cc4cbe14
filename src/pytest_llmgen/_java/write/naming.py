"""Names for our own tests: the method, what comes of the call, and what is special about its input."""

import re
from collections.abc import Collection, Iterator, Sequence

from pytest_llmgen._java.prove.case import EMPTY, Case, Step, capitalised
from pytest_llmgen._java.source import syntax
from pytest_llmgen._java.source.index import Method

_MOST_CONDITIONS = 2
_LONGEST_VALUES = 24
_GETTER = re.compile(r"(\w+|new .*\)|\w+\.\w+\(.*\))\.(?:get(?=[A-Z])|is(?=[A-Z]))?(\w+)\(\)")
_WRAPPED = re.compile(r"(?:new Big\w+|\w+\.valueOf)\(\"?(.*?)\"?\)|\([\w.[\]]+\) (.*)")
_SPECIAL = {
    "Null": r"null",
    "Empty": EMPTY.pattern,
    "Zero": r"0(\.0)?[Lf]?|\w+\.ZERO",
    "NaN": r"\w+\.NaN",
    "Infinite": r"\w+\.\w+_INFINITY",
    "Negative": r"-\d.*|\w+\.MIN_VALUE",
    "Large": r"\d{6,}.*|\w+\.MAX_VALUE|.*\.pow\(\d+\)",
}


def name_for(case: Case, taken: Collection[str], neighbours: Sequence[Method] = ()) -> str:
    """The plainest that is free, with a number only as a last resort. `neighbours` are of the same file."""
    names = list(_names(case, neighbours))
    return next((name for name in names if name not in taken), syntax.unused(names[0], taken.__contains__))


def _names(case: Case, neighbours: Sequence[Method]) -> Iterator[str]:
    method = case.method
    calls = re.findall(r"\.(\w+)\(", " ".join(step.subject.partition("(")[0] + "(" for step in case.steps))
    is_own = re.search(rf"\b{re.escape(method.called)}[(<]", case.body) or not calls
    called = method.called if is_own else calls[-1]
    subject = "constructor" if method.member == "new" and is_own else called
    arguments = _arguments(case, called)
    labels = [name for _, name in method.parameters] if is_own else []
    condition = _condition(arguments, labels)
    if called == "equals" and len(arguments) == 1 and not condition:
        condition = _rival(case, arguments[0], neighbours)
    outcome = _outcome(case, called, arguments)
    if outcome == f"Sets{called.removeprefix('set')}":
        outcome = "StoresValue"
    if outcome.startswith("Throws") and condition:
        outcome = "Throws"
    if condition:
        head = f"{subject}{outcome}For{condition}" if outcome else f"{subject}Handles{condition}"
    else:
        head = subject + (outcome or _result(case))
    yield head
    if "#" in method.name and method.parameters and is_own:
        yield from (f"{subject}With{each}{head.removeprefix(subject)}" for each in _overloads(case))
    if state := _state_before(case):
        yield head + state
    values = [_word(each) for each in arguments]
    if values and all(values) and len("".join(values)) <= _LONGEST_VALUES:
        yield f"{subject}{outcome or _result(case)}For{'And'.join(values)}"
    yield from (f"{head}With{each}" for each in _varied(arguments, labels))


def _outcome(case: Case, called: str, arguments: Sequence[str]) -> str:
    checks = [step for step in case.steps if step.oracle]
    if throws := next((step for step in checks if step.kind == "throws"), None):
        return f"Throws{throws.expected.rpartition('.')[2]}"
    last = checks[-1]
    if last.kind == "check":
        verified = re.search(r"verify\(.*?\)\.(\w+)", last.code)
        return f"Calls{capitalised(verified[1])}" if verified else ""
    holder = last.subject.partition(".")[0]
    if holder.startswith("result") and case.method.member != "new":
        return ""
    if holder in case.variables and f".{called}(" not in last.subject:
        return _change(case, checks, holder)
    if (getter := _GETTER.fullmatch(last.subject)) and getter[2] != called and called in getter[1]:
        if case.method.member == "new" and not case.method.parameters:
            return "SetsDefaults"
        is_fluent = case.method.member == "new" or getter[1].partition(".")[0] in case.variables
        return f"Sets{capitalised(getter[2])}" if is_fluent and getter[2] != "toString" else ""
    call = syntax.expression(last.subject)
    if not last.subject.isidentifier() and not (call and syntax.field(call, "name") == called):
        return ""
    word = _word(last.expected) if len(checks) == 1 else ""
    if word:
        return f"Returns{word}"
    expected = last.expected.replace("List.of(", "Arrays.asList(")
    if expected in arguments:
        return "ReturnsItsInput"
    is_given = any(expected in step.plain for step in case.steps if not step.oracle)
    return "ReturnsGivenValue" if is_given and not arguments else ""


def _change(case: Case, checks: Sequence[Step], holder: str) -> str:
    """Of checks that read an object after the call."""
    found = (re.match(rf"{holder}\.(?:get(?=[A-Z])|is(?=[A-Z]))?(\w+)", step.subject) for step in checks)
    getters = list(dict.fromkeys(capitalised(each[1]) for each in found if each))
    if holder.startswith("out") and getters[:1] in (["ToString"], ["ToByteArray"]):
        return "WritesOutput"
    if case.method.member == "new" and not case.method.parameters:
        return "SetsDefaults"
    if getters and len(getters) <= _MOST_CONDITIONS and "ToString" not in getters:
        return "Sets" + "And".join(getters)
    if case.method.member == "new":
        return "SetsFields"
    is_argument = any(holder == name for _, name in case.method.parameters)
    return f"Updates{capitalised(holder) if is_argument else 'State'}"


def _result(case: Case) -> str:
    """Where the value cannot be put in a word, its type stands for it."""
    result = next((step for step in case.steps if step.variable.startswith("result")), None)
    declared = re.search(
        rf"([\w$]+)(<.*>)?((?:\[])*)\s+{re.escape(case.method.member)}\s*\(", case.method.source
    )
    if result:
        return "Returns" + capitalised(re.sub(r"<.*|\w+\.", "", result.type).replace("[]", "Array"))
    if declared and declared[1] == "void":
        return "TakesEffect"
    if declared and len(declared[1]) > 1 and case.method.member != "new":
        return "Returns" + capitalised(declared[1]) + "Array" * bool(declared[3])
    return "ReturnsValue"


def _arguments(case: Case, called: str) -> list[str]:
    """Of the call that throws, or else of the last. A variable's value stands for it until it is filled."""
    code = next((step.plain for step in case.steps if step.kind == "throws"), case.body)
    calls = syntax.descendants(syntax.parse(code), "method_invocation", "object_creation_expression")
    own = [
        call
        for call in calls
        if re.sub(r"<.*|\w+\.", "", syntax.field(call, "name") or syntax.field(call, "type")) == called
    ]
    given = syntax.parts(own[-1].child_by_field_name("arguments")) if own else []
    filled = {step.code.partition(".")[0] for step in case.steps if step.kind == "other"}
    values = {step.variable: step.subject for step in case.steps if step.variable not in filled}
    return [values.get(each, each) for each in map(syntax.text, given)]


def _condition(arguments: Sequence[str], labels: Sequence[str]) -> str:
    """What is special about them, as in `NegativeCount`."""
    found = []
    for at, value in enumerate(map(_unwrapped, arguments)):
        kind = next((kind for kind, form in _SPECIAL.items() if re.fullmatch(form, value)), "")
        label = _label(labels[min(at, len(labels) - 1)], at, labels) if labels else "Input"
        if kind in ("Null", "Zero", "NaN") and len(arguments) == 1:
            found.append(kind)
        elif kind:
            found.append(kind + label)
    if not found and len(arguments) > 1 and len(set(arguments)) == 1:
        return "EqualArguments"
    return "And".join(list(dict.fromkeys(found))[:_MOST_CONDITIONS])


def _rival(case: Case, other: str, neighbours: Sequence[Method]) -> str:
    """How the argument of `equals` stands to the object."""
    made = next((step for step in case.steps if step.type.partition("<")[0] == case.method.owner), None)
    mine, theirs = syntax.expression(made.subject) if made else None, syntax.expression(other)
    if not made or not mine or not theirs:
        return ""
    if f"{made.variable}.equals({made.variable})" in case.body:
        return "Itself"
    if other == made.subject:
        return "SameValues"
    if other.partition("(")[0] != made.subject.partition("(")[0]:
        return "OtherType" if other.startswith('"') else "OtherValue"
    first, second = ([*map(syntax.text, syntax.parts(each.children[-1]))] for each in (mine, theirs))
    makers = [each for each in neighbours if re.search(rf"\b{re.escape(each.called)}(<>)?\(", other)]
    names = next((each.parameters for each in makers if len(each.parameters) == len(first)), ())
    differing = (name for (_, name), a, b in zip(names, first, second, strict=False) if a != b)
    return "Other" + capitalised(next(differing, "value"))


def _label(name: str, at: int, labels: Sequence[str]) -> str:
    """A parameter's name, unless that is a mere letter."""
    if len(name) > 1:
        return "".join(map(capitalised, re.findall(r"[^\W_]+", name)))
    return "Input" if len(labels) == 1 else ("FirstArgument", "SecondArgument", "Argument")[min(at, 2)]


def _overloads(case: Case) -> list[str]:
    """By the type of the first parameter, and by the name of the last."""
    (kind, _), (_, name) = case.method.parameters[0], case.method.parameters[-1]
    plain = capitalised(re.sub(r"\[]|\.\.\.", "Array", re.sub(r"<.*>|\w+\.(?=\w)", "", kind)))
    return [_label(name, 0, ()), plain] if len(case.method.parameters) > 1 and len(name) > 1 else [plain]


def _state_before(case: Case) -> str:
    """The last call that prepared an object, as in `AfterAdd`."""
    found = (
        re.match(r"\w+\.(\w+)\((.*)\);?$", step.plain) for step in case.steps[:-1] if step.kind == "other"
    )
    calls = [each for each in found if each]
    special = (_condition([call[2]], []) for call in calls)
    return f"After{capitalised(calls[-1][1])}{next(filter(None, special), '')}" if calls else ""


def _varied(arguments: Sequence[str], labels: Sequence[str]) -> Iterator[str]:
    """Single arguments that can be put in a word, and lists of one item."""
    for at, (value, name) in enumerate(zip(arguments, labels, strict=False)):
        if re.fullmatch(r"(new \w+\[] )?\{[^,]+}|(new \w+<>\()?Arrays\.asList\([^,]+\)", value):
            yield f"SingleItemIn{_label(name, at, labels)}"
        elif word := _word(value):
            yield _label(name, at, labels) + word


def _unwrapped(value: str) -> str:
    found = _WRAPPED.fullmatch(value)
    return found[1] or found[2] or value if found else value


def _word(value: str) -> str:
    """A value as part of a name. Empty where it would not read well, as a text or a fraction does not."""
    value = _unwrapped(value)
    if EMPTY.fullmatch(value):
        return "Empty"
    if number := re.fullmatch(r"(-?)(\d{1,4})(\.0)?[Lf]?", value):
        return "Minus" * bool(number[1]) + ("Zero" if number[2] == "0" else number[2])
    if power := re.fullmatch(r"\w+\.([A-Z]+)\.pow\((\d+)\)", value):
        return f"{power[1].title()}ToThe{power[2]}"
    constant = re.fullmatch(r"(?:\w+\.)+([A-Z][A-Z_0-9]*|NaN)|(?:\w+ -> )?(true|false|null)", value)
    word = constant[1] or constant[2] if constant else ""
    return word if word == "NaN" else word.title().replace("_", "")
