"""What an adapter for a framework says about an application. See docs/applications.md."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Protocol


@dataclass(frozen=True)
class Input:
    """One value that a route or a command takes."""

    name: str
    """For an option, as it is typed: `--count`."""
    place: Literal["path", "query", "header", "form", "json", "argument", "option", "flag"]
    kind: str = "string"
    """`string`, `integer`, `number`, `boolean`, `date`, `date-time`, `uuid`, `email`, `file` or `folder`."""
    values: tuple[object, ...] = field(default=(), hash=False)
    """Plain values that it is known to accept."""
    required: bool = True


@dataclass(frozen=True)
class Client:
    """How a test sends requests. It has a method for each verb, which takes a URL, `data` and `headers`."""

    code: str
    imports: tuple[str, ...] = ()
    json: str = "json={}"
    """The arguments that send a JSON body, which takes the place of the braces."""
    text: str = "text"
    """The attribute of a response that holds its page."""
    options: str = ""
    """More arguments for every request."""
    sign_in: str = ""
    """A statement that signs a user in."""
    marks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Route:
    handlers: tuple[object, ...]
    """The view function, then other functions and classes that serve the request."""
    method: str
    path: str
    """With every prefix, and its parameters in braces: `/shop/items/{id}`."""
    client: Client
    inputs: tuple[Input, ...] = ()


@dataclass(frozen=True)
class Command:
    handlers: tuple[object, ...]
    """The command's function, then those of its groups."""
    program: str
    words: tuple[str, ...]
    """The subcommands that lead to it."""
    invoke: str
    """The call that runs it. The list of arguments takes the place of the braces."""
    imports: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()


@dataclass(frozen=True)
class Table:
    """A class of an ORM."""

    name: str
    create: str
    """An expression that stores a row and returns it."""
    imports: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    bases: tuple[str, ...] = ()
    """The abstract classes that a row can stand for."""
    managers: tuple[tuple[str, str], ...] = ()
    """The names of the classes that query it, each with an expression for an instance."""


Part = Route | Command | Table


class Framework(Protocol):
    def parts_of(self, value: object, name: str) -> Iterable[Part]:
        """What a test can reach through `value`, a fixture or a global that it would call `name`."""


def is_a(kind: type, *names: str) -> bool:
    """Whether a class descends from one of these, given as `package.Class`. Nothing is imported."""
    return any(f"{each.__module__.partition('.')[0]}.{each.__name__}" in names for each in kind.__mro__)
