"""Short forms of definitions: enough to call a function or to construct a class."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence

from pytest_llmgen._core.secrets import mask_secrets
from pytest_llmgen._python.context.symbols import Resolver, Symbol
from pytest_llmgen._python.source.index import CONSTRUCTORS
from pytest_llmgen._python.source.syntax import FunctionNode, assigned, is_decorated, scope_statements

_VALUE_CHARACTERS = 320
_SIGNATURE_CHARACTERS = 400
_SUMMARY_CHARACTERS = 100
_FIELDS = 14
_CALLING_STYLES = ("property", "cached_property", "classmethod", "staticmethod", "abstractmethod")
_CONTEXT_MANAGERS = ("contextmanager", "asynccontextmanager")
INDENT = "    "


def clip(code: str, characters: int) -> str:
    """Masks first: half a secret is no longer recognised."""
    code = mask_secrets(code)
    return code if len(code) <= characters else code[:characters] + "..."


def header(node: FunctionNode | ast.ClassDef) -> str:
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(ast.unparse(base) for base in (*node.bases, *node.keywords))
        return (
            clip(f"class {node.name}({bases})" if bases else f"class {node.name}", _SIGNATURE_CHARACTERS)
            + ":"
        )
    keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    return f"{keyword} {node.name}({clip(ast.unparse(node.args), _SIGNATURE_CHARACTERS)}){returns}:"


def signature(node: FunctionNode, *, summary: bool = True) -> str:
    marks = [f"@{name}\n" for name in (*_CALLING_STYLES, *_CONTEXT_MANAGERS) if is_decorated(node, name)]
    return "".join(marks) + f"{header(node)} ...{_summary(node) if summary else ''}"


def _summary(node: FunctionNode | ast.ClassDef) -> str:
    paragraph = re.split(r"\n[\n:]", ast.get_docstring(node) or "")[0]
    sentence = " ".join(paragraph.split()).split(". ")[0]
    return f"  # {clip(sentence, _SUMMARY_CHARACTERS)}" if sentence else ""


def assignment(symbol: Symbol) -> str:
    node = symbol.node
    assert node is not None
    # One line of source keeps its raw strings, which regular expressions need to stay readable.
    is_one_line = node.lineno == node.end_lineno
    code = symbol.module.lines[node.lineno - 1].strip() if is_one_line else ast.unparse(node)
    if isinstance(node, ast.Assign) and isinstance(node.value, ast.Name) and symbol.method:
        hints = {one.arg: one.annotation for one in ast.walk(symbol.method.args) if isinstance(one, ast.arg)}
        if hint := hints.get(node.value.id):
            code = f"self.{symbol.name}: {ast.unparse(hint)}"
    return clip(code, _VALUE_CHARACTERS)


def class_header(node: ast.ClassDef) -> str:
    marks = "".join(f"@{clip(ast.unparse(one), _SUMMARY_CHARACTERS)}\n" for one in node.decorator_list)
    return marks + header(node) + _summary(node)


def construction(resolver: Resolver, symbol: Symbol) -> list[Symbol]:
    """The members that say how to get an instance: its constructor, or the fields that stand in for one."""
    fields: list[Symbol] = []
    for owner in resolver.lineage(symbol):
        members = list(_members(owner))
        constructors = [one for one in members if one.name in ("__init__", "__new__")]
        if constructors and not fields:
            return constructors[-1:]
        if owner.module.is_own or owner is symbol:
            own = [one for one in members if assigned(one.node or ast.Pass()) and _is_field(one)]
            fields = [one for one in own if all(one.name != known.name for known in fields)] + fields
    return fields[:_FIELDS]


def _is_field(member: Symbol) -> bool:
    return not member.name.startswith("_") or isinstance(member.node, ast.AnnAssign)


def _members(owner: Symbol) -> Iterator[Symbol]:
    for node in scope_statements(getattr(owner.node, "body", ())):
        names = [target.id for target in assigned(node) if isinstance(target, ast.Name)]
        if isinstance(node, FunctionNode):
            names = [node.name]
        yield from (Symbol(owner.module, name, node, owner) for name in names[:1])


def to_implement(owner: Symbol) -> list[Symbol]:
    """The methods that a subclass or a stand-in must have."""
    is_protocol = any("Protocol" in ast.unparse(base) for base in getattr(owner.node, "bases", ()))
    methods = [(one, one.node) for one in _members(owner) if isinstance(one.node, FunctionNode)]
    return [one for one, node in methods if is_protocol or is_decorated(node, "abstractmethod")][:_FIELDS]


def describe(symbol: Symbol) -> str:
    """A function or a variable."""
    if isinstance(symbol.node, FunctionNode):
        return signature(symbol.node, summary=symbol.name not in CONSTRUCTORS)
    if isinstance(symbol.node, ast.ClassDef):
        return describe_class(symbol.node, ())
    return assignment(symbol)


def describe_class(node: ast.ClassDef, members: Sequence[Symbol]) -> str:
    if not members:
        return f"{header(node)} ...{_summary(node)}"
    return "\n".join([class_header(node), *(textwrap.indent(describe(one), INDENT) for one in members)])
