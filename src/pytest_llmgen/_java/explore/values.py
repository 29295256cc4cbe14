"""Java expressions of a type, for calls that nobody has written. The first of each list is the usual one."""

import itertools
import random
import re
from collections.abc import Sequence
from typing import Any

from pytest_llmgen._java.context import around
from pytest_llmgen._java.source.index import Method
from pytest_llmgen._java.source.project import Project

FOLDER = "tempDir"
FRACTIONS = ["2.5", "0.0", "-1.5", "1.0", "Double.NaN", "Double.POSITIVE_INFINITY"]
TEXTS = ['"abc"', '""', '"a b"', '"42"']
CHARACTERS = ["'a'", "'0'", "' '"]
STREAMS = {"IntStream": "int", "LongStream": "long", "DoubleStream": "double", "Stream": ""}

_MOST_ROWS = 24
_DEEPEST = 2
_MOST_MADE = 4
_ABSTRACT = ("interface", "abstract class")
_WHOLE = ["3", "0", "1", "-1", "10"]
# A folder, a file that is missing, one with a line in it, and a folder with that file.
_WRITTEN = f'Files.write({FOLDER}.resolve("a.txt"), "abc".getBytes())'
_PATHS = [FOLDER, f'{FOLDER}.resolve("a.txt")', _WRITTEN, f"{_WRITTEN}.getParent()"]
_LINES = ['"a b\\nc"', '""']
_CAUSES = ['new RuntimeException("cause")']
_VALUES = {
    "int": _WHOLE,
    "long": [f"{each}L" for each in _WHOLE],
    "short": [f"(short) {each}" for each in _WHOLE],
    "byte": [f"(byte) {each}" for each in _WHOLE],
    "double": FRACTIONS,
    "float": ["2.5f", "0.0f", "-1.5f", "Float.NaN"],
    "boolean": ["true", "false"],
    "char": CHARACTERS,
    "Number": _WHOLE,
    # They are there for numbers that no long holds, or no double.
    "BigInteger": [
        *(f"BigInteger.valueOf({n})" for n in _WHOLE),
        *(f"BigInteger.TEN.pow({n})" for n in (30, 400)),
    ],
    "BigDecimal": [f'new BigDecimal("{each}")' for each in ("2.50", "0", "-1", "1000")],
    "LocalDate": ["LocalDate.of(2024, 2, 29)", "LocalDate.of(2023, 12, 31)"],
    "Instant": ['Instant.parse("2024-02-29T12:00:00Z")'],
    "Duration": ["Duration.ofMinutes(90)", "Duration.ZERO"],
    "Clock": ['Clock.fixed(Instant.parse("2024-02-29T12:00:00Z"), ZoneOffset.UTC)'],
    "Path": _PATHS,
    "File": [f"{each}.toFile()" for each in _PATHS],
    "Locale": ["Locale.US"],
    "Charset": ["StandardCharsets.UTF_8"],
    "Pattern": ['Pattern.compile("b")'],
    "Class": ["String.class"],
    "Reader": [f"new StringReader({each})" for each in _LINES],
    "InputStream": [f"new ByteArrayInputStream({each}.getBytes(StandardCharsets.UTF_8))" for each in _LINES],
    "Writer": ["new StringWriter()"],
    "OutputStream": ["new ByteArrayOutputStream()"],
    "Comparator": ["Comparator.naturalOrder()", "Comparator.reverseOrder()"],
    "Predicate": ["it -> true", "it -> false"],
    "BiPredicate": ["Objects::equals"],
    "Consumer": ["it -> {}"],
    "Runnable": ["() -> {}"],
    "UnaryOperator": ["it -> it"],
    "Appendable": ["new StringBuilder()"],
    "StringBuilder": ["new StringBuilder()"],
    **dict.fromkeys(("Throwable", "Exception", "RuntimeException"), _CAUSES),
    **dict.fromkeys(("String", "CharSequence", "Object"), TEXTS),
}
_UNBOXED = {"Integer": "int", "Character": "char"} | {x.title(): x for x in _VALUES if x.islower()}
# Ordinary literals, each with the next: for a second parameter, or for the items of a list.
_NEXT = {
    each: following
    for row in (
        ("3", "5", "8", "12", "20"),
        ("3L", "5L", "8L", "12L", "20L"),
        ("2.5", "4.0", "7.5", "12.0"),
        ("2.5f", "4.0f", "7.5f", "12.0f"),
        ("'a'", "'b'", "'c'"),
        ("true", "false", "true"),
        ('"abc"', '"de"', '"fghi"', '"j"', '"klm"'),
        ('"b"', '"d"', '"e"'),
    )
    for each, following in itertools.pairwise(row)
}
_ORDINARY = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, _NEXT))})(?![\w.])")
# A text is better with what the method looks for in it.
_SOUGHT = re.compile(
    r'\.(replace|split|contains|indexOf|lastIndexOf|startsWith|endsWith)\("((?:\\[nt]|[^"\\]){1,8})"'
)
_FILE_TYPES = re.compile(r"\b(File(Reader|Writer|\w+Stream|s)?|Paths?)\b")
_LETTERS = ['"a"', '"b"', '"c"']
_BY_NAME = (
    ("String", r".*(path|dir|directory|folder|file|filename)", [f"{each}.toString()" for each in _PATHS]),
    ("String", r".*(separator|delimiter)", ['","']),
    ("char", r".*(separator|delimiter)", ["','"]),
    # Within the usual text or list.
    ("int", r"(to|end)(index)?", ["2"]),
    ("int", r".*(index|position|offset)|from|start", ["1"]),
)

Parameters = Sequence[tuple[str, str]]
"""Types and names."""


class Values:
    """For one method: what a type's name means depends on where it stands."""

    def __init__(self, project: Project, method: Method) -> None:
        self._project, self._method = project, method
        self.outlines: dict[str, dict[str, Any]] = {}
        """By the type's name within its package."""
        self._known: dict[tuple[str, int], list[str]] = {}
        self._learn_from(method)

    def for_parameters(self, parameters: Parameters, depth: int = 0, unlike: str = "") -> list[list[str]]:
        """Each gets a usual value of its own, or a test could not tell them apart. It is not in `unlike`."""
        taken: list[str] = []
        result = []
        for kind, name in parameters:
            values = [*self._special(kind, name, depth), *self.of(kind, depth)]
            alike = [values[0]]
            for _ in range(_MOST_MADE):
                alike.append(_ORDINARY.sub(lambda literal: _NEXT[literal[0]], alike[-1]))
            free = (
                each
                for each in (*alike, *values)
                if each not in taken and not re.search(rf"(?<![\w.]){re.escape(each)}(?![\w.])", unlike)
            )
            taken.append(next(free, values[0]))
            result.append(list(dict.fromkeys([taken[-1], *values[1:], values[0]])))
        return result

    def of(self, kind: str, depth: int = 0) -> list[str]:
        if (kind, depth) not in self._known:
            self._known[kind, depth] = self._of(_bound(kind).replace("...", "[]"), depth)
        return list(self._known[kind, depth])

    def _of(self, kind: str, depth: int) -> list[str]:
        raw, arguments = _split(kind)
        # The project may have a `Path` or a `Reader` of its own.
        if raw in self.outlines and not kind.endswith("[]"):
            return self._objects(raw, depth) or ["null"]
        if self._is_sequence(kind):
            items = self._items(kind, depth)
            return [self._sequence(kind, items[:count]) for count in (3, 0, 1)]
        if known := _VALUES.get(_UNBOXED.get(raw, raw)):
            return known + ["null"] * (known is TEXTS and depth == 0)
        if len(raw) == 1:
            return TEXTS
        inside = [self.of(each, depth + 1)[0] for each in arguments or ["String", "String"]]
        generic = {
            "Optional": [f"Optional.of({inside[0]})", "Optional.empty()"],
            "Map": [f"Collections.singletonMap({inside[0]}, {inside[-1]})", "new HashMap<>()"],
            "Supplier": [f"() -> {inside[0]}"],
            "Function": [f"it -> {inside[-1]}"],
        }
        return generic.get(raw, ["null"])

    def declared(self, kind: str) -> str:
        """As the type of a variable. Our values stand for a type variable with a `String`."""
        plain = re.sub(r"\? (extends|super) ", "", kind.replace("...", "[]"))
        plain = re.sub(r"\b[A-Z]\b|\?", "String", plain).replace(",", ", ")
        count = self.outlines[plain]["variables"] if plain in self.outlines else 0
        return f"{plain}<{', '.join(['String'] * count)}>" if count else plain

    def _special(self, kind: str, name: str, depth: int) -> list[str]:
        """What a parameter's name or the method's code asks for."""
        for own, form, values in _BY_NAME:
            if own == kind and re.fullmatch(form, name, re.IGNORECASE):
                # Where nothing can open it, a file's name is a text like any other.
                has_files = not depth and _FILE_TYPES.search(
                    self._project.index.files[self._method.path].text
                )
                return [each for each in values if has_files or FOLDER not in each]
        if kind != "String" or depth or not (sought := _SOUGHT.search(self._method.source)):
            return []
        form = {"startsWith": '"{}abc"', "endsWith": '"abc{}"'}.get(sought[1], '"a{}b"')
        return [form.format(sought[2])]

    def _learn_from(self, method: Method) -> None:
        for name in around(self._project, self._project.uses(method.name)["types"]):
            self.outlines.setdefault(self._project.outlines[name]["name"], self._project.outlines[name])

    def _is_sequence(self, kind: str) -> bool:
        collections = ("List", "Collection", "Iterable", "Iterator", "Set", *STREAMS)
        return kind.endswith(("[]", "...")) or _split(kind)[0] in collections

    def _items(self, kind: str, depth: int) -> list[str]:
        """Out of order, with neither the least nor the greatest first."""
        raw, arguments = _split(kind)
        item = kind[:-2] if kind.endswith("[]") else STREAMS.get(raw) or next(iter(arguments), "String")
        usual = self.of(item, depth + 1)[0]
        if usual == TEXTS[0]:
            return _LETTERS
        if _NEXT.get(_NEXT.get(usual, ""), usual) != usual:
            return [_NEXT[usual], usual, _NEXT[_NEXT[usual]]]
        if usual == "null":
            return []
        return [each[0] for each in self.for_parameters([(item, "")] * 2, depth + 1)]

    def _sequence(self, kind: str, items: Sequence[str]) -> str:
        raw, inside = _split(kind)[0], ", ".join(items)
        if kind.endswith("[]"):
            return f"new {re.sub('<.*>', '', self.declared(kind))} {{{inside}}}"
        if raw in STREAMS:
            return f"{raw}.of({inside})"
        made = f"Arrays.asList({inside})" if items else "Collections.emptyList()"
        if raw == "Iterator":
            return f"{made}.iterator()" if items else "Collections.emptyIterator()"
        if raw == "Set":
            return f"new LinkedHashSet<>({made if items else ''})"
        return made

    def _objects(self, name: str, depth: int) -> list[str]:
        outline = self.outlines.get(name)
        if outline is None or depth > _DEEPEST:
            return []
        constants = [f"{name}.{constant}" for constant in outline["constants"]]
        if outline["kind"] == "enum":
            return constants
        made = _mixed([constants, *self._made(outline, depth)])
        made = made or _mixed([self._objects(kind, depth) for kind in self._subclasses(outline)])
        if outline["kind"] in _ABSTRACT and self._project.has_mockito:
            mock = f"mock({name}.class{', CALLS_REAL_METHODS' * (name == self._method.owner)})"
            # An interface's real objects may be what reaches outside.
            return [mock] if not made or self._is_collaborator(outline) else made
        return made

    def _is_collaborator(self, outline: dict[str, Any]) -> bool:
        is_open = not outline["permits"] and not outline["makers"] and not outline["constants"]
        return is_open and outline["kind"] == "interface" and outline["name"] != self._method.owner

    def _made(self, outline: dict[str, Any], depth: int) -> list[list[str]]:
        """By the simplest maker and by the fullest, of those for which there are values."""
        found = []
        for head, parameters in sorted(map(maker, outline["makers"]), key=lambda each: len(each[1])):
            if not any(_split(kind)[0] == outline["name"] for kind, _ in parameters):
                diamond = "<>" * (outline["variables"] > 0 and head.startswith("new "))
                rows = sample(self.for_parameters(parameters, depth + 1))[:_MOST_MADE]
                found.append([f"{head}{diamond}({listed(parameters, row)})" for row in rows])
        usable = [made for made in found if not re.search(rf"\b(null|{FOLDER})\b", made[0])] or found
        return usable[:1] + usable[1:][-1:]

    def _subclasses(self, outline: dict[str, Any]) -> list[str]:
        if outline["permits"] or outline["kind"] not in _ABSTRACT:
            return list(outline["permits"])
        name = outline["name"].rpartition(".")[2]
        extends = re.compile(rf"\b(extends|implements)\b.*\b{re.escape(name)}\b")
        found: dict[str, Method] = {}
        for method in (each for each in self._project.index.methods.values() if name in each.headers[-1]):
            header = re.sub(r"<.*?>+", "", method.headers[-1])
            is_visible = method.package == self._method.package or "public " in header
            is_concrete = not re.search(r"\b(abstract|interface|private)\b", header)
            # A namesake would be taken for the type itself.
            if is_visible and is_concrete and not method.standing and method.owner != outline["name"]:
                if extends.search(header) and len(found) < _MOST_MADE:
                    found.setdefault(method.owner, method)
        for method in found.values():
            self._learn_from(method)
        return list(found)


def maker(signature: str) -> tuple[str, list[tuple[str, str]]]:
    """From `new Cart(Map<String,Item> items) throws X`. javac puts no space after a comma within a type."""
    head, _, rest = signature.rpartition("(")
    declared = filter(None, rest.partition(")")[0].split(", "))
    return head, [(each.rpartition(" ")[0], each.rpartition(" ")[2]) for each in declared]


def listed(parameters: Parameters, arguments: Sequence[str]) -> str:
    """The items of a variable argument stand without their array, unless there are none."""
    if not arguments or not (kind := parameters[-1][0]).endswith("..."):
        return ", ".join(arguments)
    *fixed, last = arguments
    if spread := re.fullmatch(r"new [\w.]+\[] \{(.+)}", last):
        last = spread[1]
    elif last == "null":
        # Without the cast javac warns, which many builds take for an error.
        last = f"({kind.replace('...', '[]')}) null"
    return ", ".join([*fixed, last])


def sample(options: Sequence[Sequence[str]]) -> list[list[str]]:
    """The usual values, then each other value alone, then some mixtures."""
    usual = [each[0] for each in options]
    single = [
        [*usual[:at], each[rank], *usual[at + 1 :]]
        for rank in range(1, _MOST_ROWS)
        for at, each in enumerate(options)
        if rank < len(each)
    ]
    chance = random.Random(0)
    mixed = [[chance.choice(each) for each in options] for _ in range(_MOST_ROWS)]
    return [list(row) for row in dict.fromkeys(map(tuple, [usual, *single, *mixed]))][:_MOST_ROWS]


def _mixed(lists: Sequence[Sequence[str]]) -> list[str]:
    """The first of each list, then the second of each, and so on."""
    return [each[rank] for rank in range(_MOST_MADE) for each in lists if rank < len(each)]


def _bound(kind: str) -> str:
    return re.sub(r"^\? (extends|super) ", "", kind)


def _split(kind: str) -> tuple[str, list[str]]:
    """A type's name and its arguments."""
    raw, _, inside = kind.removesuffix(">").partition("<")
    arguments, depth = [""], 0
    for character in inside:
        depth += (character == "<") - (character == ">")
        if character == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    return raw, [each.strip() for each in arguments if each]
