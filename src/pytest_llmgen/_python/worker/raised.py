"""Who raised an exception, and whether on purpose."""

import dis
import re
from collections.abc import Collection
from contextlib import suppress
from types import TracebackType

from pytest_llmgen._python.prove.observation import Raised
from pytest_llmgen._python.source.goals import Place
from pytest_llmgen._python.worker.project import Project
from pytest_llmgen._python.worker.values import Unwritable, Writer
from pytest_llmgen._python.worker.volatile import Volatile

PROBE = "llmgen_probe"
"""The global through which an instrumented test reports. It also marks the test's own frames."""

_SUMMARY_LENGTH = 200
_PROGRAMMING_ERRORS = (
    ZeroDivisionError,
    IndexError,
    KeyError,
    AttributeError,
    TypeError,
    NameError,
    RecursionError,
    StopIteration,
)
# Other ValueErrors, as from int("x"), are how Python code ordinarily refuses input.
_CARELESS_VALUE_ERROR = re.compile(r"values to unpack|empty (sequence|range)|argument is empty")


def describe_raised(
    error: BaseException,
    project: Project,
    writer: Writer,
    volatile: Volatile,
    allowed_arguments: Collection[object] | None,
) -> Raised:
    """`allowed_arguments` are those of the last call into the project, if its hints allow them."""
    frames = _frames(error)
    ours = [frame for frame in frames if _is_project(frame, project)]
    traced = [frame for frame in ours if project.paths[frame.tb_frame.f_code.co_filename]]
    kind = type(error)
    text = ""
    with suppress(Exception):
        text = volatile.safe_prefix(str(error).partition("\n")[0])
        if isinstance(error, KeyError) and " " in text:  # it shows a message as it would a key: in quotes
            text = text.strip(text[0]) if text[0] in "'\"" else text
    spelling = None
    with suppress(Unwritable):
        spelling = writer.name(kind)
    raised_by_project = bool(ours) and ours[-1] is frames[-1] and _is_raise(frames[-1])
    deliberate = raised_by_project or isinstance(error, SystemExit) or project.owns(kind.__module__)
    last_globals = frames[-1].tb_frame.f_globals if frames else {}
    injected = PROBE in last_globals or last_globals.get("__name__") == "unittest.mock"
    accident = bool(ours) and not deliberate and not injected
    return Raised(
        kind=kind.__name__,
        bases=frozenset(cls.__name__ for cls in kind.__mro__),
        summary=f"{kind.__name__}: {text}".rstrip(": ")[:_SUMMARY_LENGTH],
        spelling=spelling,
        imports=frozenset(writer.imports),
        message=_own_wording(text, error, project) if raised_by_project else "",
        exit_code=error.code if isinstance(error, SystemExit) and isinstance(error.code, int) else None,
        source="test" if not ours else "accident" if accident else "injected" if injected else "deliberate",
        place=_place(traced[-1], project) if traced else None,
        is_crash=accident
        and allowed_arguments is not None
        and _is_careless(error, ours[0], allowed_arguments),
    )


def _frames(error: BaseException) -> list[TracebackType]:
    frames, traceback = [], error.__traceback__
    while traceback is not None:
        frames.append(traceback)
        traceback = traceback.tb_next
    return frames


def _is_project(traceback: TracebackType, project: Project) -> bool:
    frame = traceback.tb_frame
    if PROBE in frame.f_globals:
        return False
    return bool(project.paths[frame.f_code.co_filename]) or project.owns(frame.f_globals.get("__name__"))


def _is_raise(traceback: TracebackType) -> bool:
    return traceback.tb_frame.f_code.co_code[traceback.tb_lasti] == dis.opmap["RAISE_VARARGS"]


def _place(traceback: TracebackType, project: Project) -> Place:
    return Place(project.paths[traceback.tb_frame.f_code.co_filename] or "", traceback.tb_lineno)


def _own_wording(text: str, error: BaseException, project: Project) -> str:
    """Without the text of another library's error that the message repeats."""
    cause = error.__cause__ or error.__context__
    if cause is None or project.owns(type(cause).__module__) or isinstance(cause, KeyError):
        return text
    foreign = str(cause).partition("\n")[0]
    return text.partition(foreign)[0] if foreign else text


def _is_careless(error: BaseException, entry: TracebackType, arguments: Collection[object]) -> bool:
    if entry.tb_frame.f_code.co_name in ("__getitem__", "__delitem__", "__getattr__", "__next__", "pop"):
        return False  # raising is these methods' protocol
    if isinstance(error, KeyError) and any(
        error.args[:1] == (a,) for a in arguments if type(a) in (str, int)
    ):
        return False  # the conventional answer to a key that is not there
    if type(error) is ValueError:
        return bool(_CARELESS_VALUE_ERROR.search(str(error)))
    return isinstance(error, _PROGRAMMING_ERRORS)
