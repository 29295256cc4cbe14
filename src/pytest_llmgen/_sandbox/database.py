"""What the sandbox must know of pytest-django's test databases."""

import sys

import pytest

SET_UP = "django_db_setup"
MARK = "@pytest.mark.django_db"


def need_of(item: pytest.Item) -> str:
    """Equal for items that need the same test databases."""
    names = {"db", "transactional_db", "live_server", "django_db_serialized_rollback"}
    cls = getattr(item, "cls", None)
    return repr(
        (
            sorted(names.intersection(getattr(item, "fixturenames", ()))),
            item.get_closest_marker("django_db"),
            getattr(cls, "databases", None),
            getattr(cls, "serialized_rollback", None),
        )
    )


def needs_more_than_the_default(item: pytest.Item) -> bool:
    cls, mark = getattr(item, "cls", None), item.get_closest_marker("django_db")
    by_mark = mark is not None and (
        len(mark.args) > 2 or {"databases", "serialized_rollback"} & {*mark.kwargs}
    )
    aliases = set(getattr(cls, "databases", None) or ())
    by_class = not aliases <= {"default"} or getattr(cls, "serialized_rollback", False)
    return bool(by_mark or by_class) or "django_db_serialized_rollback" in getattr(item, "fixturenames", ())


def is_in_memory() -> bool:
    """Then a fork gives each trial a copy of its own."""
    connection = sys.modules["django.db"].connections["default"]
    return bool(connection.vendor == "sqlite" and connection.is_in_memory_db())
