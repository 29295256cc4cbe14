"""Names for our own tests. Each says only what its test checks."""

import re
from collections.abc import Collection, Sequence

from pytest_llmgen._java.prove.case import Case, Step, capitalised
from pytest_llmgen._java.source import syntax

_LONGEST_VALUE = 24
_GETTER = re.compile(r"(\w+|new .*\))\.(?:get(?=[A-Z])|is(?=[A-Z]))?(\w+)\(\)")
# What says nothing in a value: how it is made, and its suffix.
_NOISE = re.compile(
    r"new \w+(\[])?|\((byte|short)\)|\b[A-Z]\w*\.(of|valueOf|parse|asList)?|(?<=\d)([Lf]|\.0f?)(?![\d.])"
)


def name_for(case: Case, taken: Collection[str]) -> str:
    """The plainest that is free. The input tells alike tests apart, and a number only where it cannot."""
    method = case.method
    calls = re.findall(r"\.(\w+)\(", " ".join(step.subject.partition("(")[0] + "(" for step in case.steps))
    called = method.called if f"{method.called}(" in case.body or not calls else calls[-1]
    subject = "constructor" if method.member == "new" and called == method.called else called
    outcome, given = _outcome(case, called), _input(case, called)
    names = [f"{subject}{outcome}"] if outcome else []
    if given:
        names.append(f"{subject}{outcome}For{given}")
    if "#" in method.name and method.parameters and called == method.called:
        kind = re.sub(r"<.*>|\w+\.(?=\w)", "", method.parameters[0][0])
        overload = capitalised(re.sub(r"\[]|\.\.\.", "Array", kind))
        names.append(f"{subject}With{overload}{outcome}")
    names = names or [f"{subject}ReturnsRecordedValue"]
    return next((name for name in names if name not in taken), syntax.unused(names[0], taken.__contains__))


def _outcome(case: Case, called: str) -> str:
    checks = [step for step in case.steps if step.oracle]
    if throws := next((step for step in checks if step.kind == "throws"), None):
        return f"Throws{throws.expected.rpartition('.')[2]}"
    last = checks[-1]
    if last.kind == "check":
        verified = re.search(r"verify\(.*?\)\.(\w+)", last.code)
        return f"Calls{capitalised(verified[1])}" if verified else ""
    getter = _GETTER.fullmatch(last.subject)
    if getter and not last.subject.endswith(f".{called}()"):
        return _state(case, checks, getter[1])
    value = _words(last.expected) if len(checks) == 1 else ""
    return f"Returns{value}" if value else ""


def _state(case: Case, checks: Sequence[Step], holder: str) -> str:
    """Of checks that read the getters of one object."""
    found = (_GETTER.fullmatch(step.subject) for step in checks)
    getters = [capitalised(each[2]) for each in found if each and each[1] == holder]
    made = next((step for step in case.steps if step.variable == holder), None)
    kind = re.sub(r"\W", "", made.type.partition("<")[0].rpartition(".")[2]) if made else ""
    if holder.startswith("result") and case.method.member != "new":
        return f"Returns{capitalised(kind)}"
    if len(getters) > 2:
        return "SetsFields" if case.method.member == "new" else f"Updates{capitalised(kind)}"
    return "Sets" + "And".join(dict.fromkeys(getters))


def _input(case: Case, called: str) -> str:
    """The arguments of the last call, where they are short and plain."""
    calls = syntax.descendants(syntax.parse(case.body), "method_invocation", "object_creation_expression")
    own = [call for call in calls if (syntax.field(call, "name") or syntax.field(call, "type")) == called]
    arguments = syntax.parts(own[-1].child_by_field_name("arguments")) if own else []
    words = [_words(syntax.text(each)) for each in arguments if each.type != "identifier"]
    joined = "And".join(words)
    return joined if all(words) and len(joined) <= _LONGEST_VALUE else ""


def _words(value: str) -> str:
    """A value as part of a name. Empty where it would not read well."""
    plain = _NOISE.sub("", value).strip()
    if plain in ('""', "()", "{}"):
        return "Empty"
    plain = re.sub(r"(?<![\w\"])-(?=\d)", " Minus ", re.sub(r"(?<=\d)\.(?=\d)", " Point ", plain))
    parts = re.findall(r"[A-Za-z0-9]+", plain)
    words = "".join(part.title() if part.isupper() else capitalised(part) for part in parts)
    # Numbers that follow each other would read as one.
    is_plain = len(words) <= _LONGEST_VALUE and not re.search(r"\d{6}|\dE-?\d|\d\W+\d", plain)
    return words if is_plain else ""
