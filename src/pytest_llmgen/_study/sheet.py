"""A CSV table of labels and numbers, as a program or a spreadsheet saves it."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_llmgen._core.errors import SettingsError

_MOST_BYTES = 5_000_000
_MOST_TREATMENTS = 40
_DELIMITERS = ",;\t|"
_MISSING = {"", "-", "\N{EN DASH}", "#n/a", "n/a", "na", "nan", "null"}
_SUMMARY_ROW = re.compile(r"(grand |sub)?totals?|sum|average|avg|mean|median", re.IGNORECASE)
_DECORATION = re.compile(r"[\s%$€£'\N{RIGHT SINGLE QUOTATION MARK}]")
# By decimal mark. The other mark may group the thousands.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)(e[+-]?\d+)?", re.I
    )
    for mark, group in (".,", ",.")
}

_Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    labels: dict[str, list[str]]
    treatments: dict[str, list[float]]
    notes: list[str]


def read_sheet(path: Path, label_names: Collection[str]) -> Sheet:
    try:
        return _sheet(_read(path), label_names)
    except (SettingsError, csv.Error) as error:
        raise SettingsError(f"{path}: {error}") from None


def _read(path: Path) -> str:
    with path.open("rb") as stream:
        content = stream.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise SettingsError(f"it is larger than {_MOST_BYTES // 10**6} MB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError('it is not UTF-8 text; save it as "CSV UTF-8"') from None


def _sheet(text: str, label_names: Collection[str]) -> Sheet:
    delimiter = max(_DELIMITERS, key=lambda delimiter: _fit(_lines(text, delimiter)))
    header, body, notes = _table(_lines(text, delimiter))
    if unknown := [name for name in label_names if name not in header]:
        raise SettingsError(f"there is no column {unknown[0]}; there are {', '.join(filter(None, header))}")
    columns = {name: [cells[at] for _, cells in body] for at, name in enumerate(header) if name}
    numeric = [name for name, cells in columns.items() if name not in label_names and _is_numeric(cells)]
    if not 2 <= len(numeric) <= _MOST_TREATMENTS:
        raise SettingsError(f"it has {len(numeric)} numeric columns, and needs from 2 to {_MOST_TREATMENTS}")
    numbers = [number for number, _ in body]
    given = [
        (line, name, cell)
        for name in numeric
        for line, cell in zip(numbers, columns[name], strict=True)
        if not _is_missing(cell)
    ]
    mark = _decimal_mark(given, delimiter)
    whole = [at for at in range(len(body)) if not any(_is_missing(columns[name][at]) for name in numeric)]
    if not whole:
        raise SettingsError(
            "no row has a number in every numeric column; name a column with --label to skip it"
        )
    if gaps := sorted(set(numbers) - {numbers[at] for at in whole}):
        notes.append(f"Left out, since a number is missing: {_listed(gaps)}.")
    return Sheet(
        {name: [cells[at] for at in whole] for name, cells in columns.items() if name not in numeric},
        {name: [_value(columns[name][at], mark) for at in whole] for name in numeric},
        notes,
    )


def _lines(text: str, delimiter: str) -> list[_Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    lines = [(reader.line_num, [" ".join(cell.split()) for cell in cells]) for cells in reader]
    return [line for line in lines if any(line[1])]


def _fit(lines: Sequence[_Line]) -> tuple[int, int]:
    """The right delimiter splits the most lines alike, and leaves the most numbers whole."""
    widths = Counter(len(cells) for _, cells in lines if len(cells) > 1)
    return max(widths.values(), default=0), sum(_is_number(cell) for _, cells in lines for cell in cells)


def _table(lines: Sequence[_Line]) -> tuple[list[str], list[_Line], list[str]]:
    """The header and the rows, without titles, footnotes and totals."""
    widest = max((_filled(cells) for _, cells in lines), default=0)
    # The corner above the labels may be blank.
    start = next((at for at, (_, cells) in enumerate(lines) if _filled(cells) >= max(2, widest - 1)), None)
    if start is None or start == len(lines) - 1:
        raise SettingsError("it holds no table with a header, two columns and a row")
    number, header = lines[start]
    [(twin, count)] = Counter(filter(None, header)).most_common(1)
    if count > 1:
        raise SettingsError(f"the header, line {number}, names {twin} more than once")
    body, notes, others = [], [], []
    if any(map(_is_number, header)):
        notes.append(f"Line {number} is taken for the header, though it holds numbers.")
    for number, cells in lines[start + 1 :]:
        cells = cells + [""] * (len(header) - len(cells))
        words = [cell for cell in cells if cell and not _is_number(cell)]
        is_note = _filled(cells) == 1 and words
        if (
            is_note
            or cells == header
            or (words and all(_SUMMARY_ROW.fullmatch(w.rstrip(":")) for w in words))
        ):
            others.append(number)
        elif any(cells[len(header) :]):
            raise SettingsError(f"line {number} has more cells than the header")
        else:
            body.append((number, cells))
    if others:
        notes.append(f"Left out as a total, a note or a second header: {_listed(others)}.")
    if any(not name and any(cells[at] for _, cells in body) for at, name in enumerate(header)):
        notes.append("A column without a name is left out.")
    return header, body, notes


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _is_numeric(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells if not _is_missing(cell)]
    return bool(given) and 2 * sum(map(_is_number, given)) >= len(given)


def _is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_bare(cell)) for pattern in _NUMBERS.values())


def _bare(cell: str) -> str:
    """Accountants put a negative number in brackets."""
    return re.sub(r"^\((.+)\)$", r"-\1", _DECORATION.sub("", cell).replace("\N{MINUS SIGN}", "-"))


def _decimal_mark(given: Sequence[tuple[int, str, str]], delimiter: str) -> str:
    marks = set(_NUMBERS)
    for line, name, cell in given:
        fitting = {mark for mark in marks if _NUMBERS[mark].fullmatch(_bare(cell))}
        if not fitting and _is_number(cell):
            raise SettingsError(
                f"line {line}, column {name}: {cell} has another decimal mark than the others"
            )
        if not fitting or not math.isfinite(_value(cell, min(fitting))):
            raise SettingsError(
                f"line {line}, column {name}: {cell} is no number; correct it, or pass --label {name}"
            )
        marks = fitting
    # Where the decimal mark is a comma, spreadsheets separate cells with something else.
    if len(marks) > 1 and delimiter != ",":
        for line, name, cell in given:
            if _value(cell, ".") != _value(cell, ","):
                raise SettingsError(
                    f"line {line}, column {name}: {cell} may have decimals or thousands; "
                    "save the table without thousands separators, or with another number of decimals"
                )
    return "." if "." in marks else ","


def _value(cell: str, mark: str) -> float:
    return float(_bare(cell).replace("," if mark == "." else ".", "").replace(mark, "."))


def _listed(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:10]))}{more}"
