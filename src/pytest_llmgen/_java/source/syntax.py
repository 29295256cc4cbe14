"""tree-sitter, in the few shapes that the other modules need."""

import re
from collections.abc import Callable, Iterator, Mapping

import tree_sitter_java
from tree_sitter import Language, Node, Parser

TYPES = frozenset(
    f"{kind}_declaration" for kind in ("class", "interface", "enum", "record", "annotation_type")
)
COMMENTS = ("line_comment", "block_comment")

_JAVA = Language(tree_sitter_java.language())
# The grammar rejects an annotation before `...`. It is blanked, so that every offset stays.
_ANNOTATED_VARARGS = re.compile(rb"(?:@[\w.]+\s*)+(?=\.\.\.)")
_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"""|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])+\'|//[^\n]*|/\*.*?\*/'
    r"|(?:\.|::)\s*[A-Za-z_$][\w$]*|\d[\w.]*|(?P<name>(?:[^\W\d]|\$)[\w$]*)",
    re.DOTALL,
)


def parse(source: str) -> Node:
    readable = _ANNOTATED_VARARGS.sub(lambda found: re.sub(rb"\S", b" ", found[0]), source.encode())
    return Parser(_JAVA).parse(readable).root_node


def expression(source: str) -> Node | None:
    root = parse(f"Object it = {source};")
    declarator = next(descendants(root, "variable_declarator"), None)
    return None if root.has_error or declarator is None else declarator.child_by_field_name("value")


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type not in COMMENTS] if node else []


def descendants(node: Node, *kinds: str) -> Iterator[Node]:
    """In source order, with the node itself."""
    stack = [node]
    while stack:
        current = stack.pop()
        if current.type in kinds:
            yield current
        stack.extend(reversed(current.children))


def modifiers(node: Node) -> set[str]:
    """Keywords, and annotations as `@Name`."""
    holder = next((child for child in node.children if child.type == "modifiers"), None)
    return {
        "@" + field(each, "name").rpartition(".")[2] if "annotation" in each.type else text(each)
        for each in (holder.children if holder else ())
    }


def members(declaration: Node) -> list[Node]:
    """Of a type, in an enum too."""
    body = parts(declaration.child_by_field_name("body"))
    return [
        member
        for each in body
        for member in (parts(each) if each.type == "enum_body_declarations" else [each])
    ]


def tokens(node: Node) -> str:
    """The code without its comments and layout."""
    found, stack = [], [node]
    while stack:
        current = stack.pop()
        if current.child_count and current.type != "string_literal":
            stack.extend(reversed(current.children))
        elif current.type not in COMMENTS:
            found.append(text(current).replace("\r\n", "\n"))
    return " ".join(found)


def names(code: str) -> list[str]:
    """The identifiers that no dot precedes, outside strings and comments."""
    return [token["name"] for token in _TOKEN.finditer(code) if token["name"]]


def renamed(code: str, new: Mapping[str, str], *, calls: bool = False) -> str:
    """Variables and types, or else methods: Java keeps their names apart."""

    def replacement(token: re.Match[str]) -> str:
        is_call = code[token.end() :].lstrip().startswith("(")
        is_call = is_call and not code[: token.start()].rstrip().endswith("new")
        return new.get(token["name"], token[0]) if is_call == calls else token[0]

    return _TOKEN.sub(replacement, code) if new else code


def unused(stem: str, is_taken: Callable[[str], bool]) -> str:
    name, number = stem, 1
    while is_taken(name):
        number += 1
        name = f"{stem}_{number}" if stem[-1].isdigit() else f"{stem}{number}"
    return name


def is_literal(node: Node) -> bool:
    if node.type == "unary_expression":
        return is_literal(parts(node)[0])
    return node.type.endswith("_literal") or node.type in ("true", "false")


def dedented(node: Node) -> str:
    """Its later lines lose the indentation of its first."""
    return re.sub(rf"\n[ \t]{{0,{node.start_point.column}}}", "\n", text(node).replace("\r\n", "\n"))
