"""Django's URL patterns and models, and the views of its REST framework."""

import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any, Literal

from pytest_llmgen._python.frameworks.protocol import Client, Command, Input, Part, Route, Table, is_a

_MARKS = ("django_db",)
_VERBS = ("get", "post", "put", "patch", "delete")
# The names of form, serializer and model fields share these words. The first that fits counts.
_KINDS = {
    "DateTime": "date-time",
    "Date": "date",
    "Decimal": "number",
    "Float": "number",
    "Integer": "integer",
    "Boolean": "boolean",
    "Email": "email",
    "UUID": "uuid",
    "URL": "url",
    "Duration": "duration",
    "Time": "time",
}
_AWARE_TIME = "datetime.datetime(2024, 1, 31, 12, 30, tzinfo=datetime.timezone.utc)"
_COLUMN_VALUES = {
    "date": "datetime.date(2024, 1, 31)",
    "time": "datetime.time(12, 30)",
    "duration": "datetime.timedelta(minutes=90)",
    "number": "10",
    "integer": "3",
    "boolean": "True",
    "email": "'ada@example.com'",
    "url": "'https://example.com/docs'",
    "uuid": "'00000000-0000-0000-0000-000000000001'",
}
# Tables may refer to each other.
_MAX_DEPTH = 3


class Django:
    def parts_of(self, value: Any, name: str) -> Iterator[Part]:
        if is_a(type(value), "django.Client"):
            urlconf = getattr(import_module("django.conf").settings, "ROOT_URLCONF", None)
            patterns = import_module("django.urls").get_resolver().url_patterns if urlconf else ()
            yield from _routes(patterns, "/", _client(value, name))
        elif is_a(type(value), "django.ModelBase") and getattr(value, "_meta", None):
            # A module may hold only the abstract class, and the tests' app the concrete one.
            models = import_module("django.apps").apps.get_models() if value._meta.abstract else [value]
            yield from (_table(model) for model in models if issubclass(model, value))
        elif isinstance(value, type) and is_a(value, "factory.DjangoModelFactory"):
            yield from _from_factory(value)
        elif isinstance(value, type) and is_a(value, "django.BaseCommand"):
            yield from _management_command(value)


def _management_command(command: Any) -> Iterator[Command]:
    if word := command.__module__.partition(".management.commands.")[2]:
        imports = ("from django.core.management import call_command",)
        yield Command((command.handle, command), "manage.py", (word,), "call_command(*{})", imports)


def _client(client: Any, name: str) -> Client:
    sign_in = ""
    with suppress(LookupError, RuntimeError, import_module("django.core.exceptions").ImproperlyConfigured):
        field = import_module("django.contrib.auth").get_user_model().USERNAME_FIELD
        # A user without a password costs no hashing.
        login = "grace@example.com" if "mail" in field else "grace"
        sign_in = f"{name}.force_login(django_user_model.objects.create({field}={login!r}))"
    is_rest = is_a(type(client), "rest_framework.APIClient")
    if is_rest:
        sign_in = sign_in.replace("force_login", "force_authenticate")
    json = "data={}, format='json'" if is_rest else "data={}, content_type='application/json'"
    return Client(name, json=json, text="content.decode()", sign_in=sign_in, marks=_MARKS)


def _routes(patterns: Any, prefix: str, client: Client) -> Iterator[Route]:
    normalize = import_module("django.utils.regex_helper").normalize
    for pattern in patterns:
        expression = pattern.pattern.regex.pattern
        path = prefix + re.sub(r"%\((\w+)\)s", r"{\1}", normalize(expression)[0][0])
        if hasattr(pattern, "url_patterns"):
            yield from _routes(pattern.url_patterns, path, client)
        elif "{format}" not in path:  # the REST framework repeats each route with a suffix
            converters = pattern.pattern.converters.items()
            uuids = [name for name, each in converters if is_a(type(each), "django.UUIDConverter")]
            numbers = re.findall(r"\?P<(\w+)>(?:\[0-9\]|\\d)", expression)
            in_path = [Input(name, "path", "uuid") for name in uuids]
            in_path += [Input(name, "path", "integer") for name in numbers if name not in uuids]
            for verb, handlers in _handlers(pattern.callback).items():
                in_body = _fields(handlers) if verb in ("post", "put", "patch") else ()
                yield Route(handlers, verb.upper(), path, client, (*in_path, *in_body))


def _handlers(view: Any) -> dict[str, tuple[Any, ...]]:
    """By verb."""
    if owner := getattr(view, "view_class", None) or getattr(view, "cls", None):
        helpers = [getattr(owner, name, None) for name in ("form_class", "serializer_class")]
        names = getattr(view, "actions", None) or {verb: verb for verb in _VERBS}
        # A form view answers PUT as it does POST, which no browser asks for.
        unused = "put" if is_a(owner, "django.ProcessFormView") else ""
        methods = {verb: getattr(owner, name, None) for verb, name in names.items() if verb != unused}
        return {
            verb: (_decorated(method), owner, *filter(None, helpers))
            for verb, method in methods.items()
            if method and verb in _VERBS
        }
    function = inspect.unwrap(view)
    if not inspect.isfunction(function):
        return {}
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    forms = [each for each in named if isinstance(each, type) and is_a(each, "django.BaseForm")]
    source = inspect.getsource(function)
    verbs = [verb for verb in _VERBS[1:] if re.search(rf"(\b|require_){verb.upper()}\b", source)]
    return dict.fromkeys(verbs if "require_POST" in source else ["get", *verbs], (view, *forms))


def _decorated(method: Any) -> Any:
    """`api_view` turns a function into methods that only close over it."""
    if getattr(method, "__qualname__", "").startswith("api_view."):
        return inspect.getclosurevars(method).nonlocals.get("func", method)
    return method


def _fields(handlers: tuple[Any, ...]) -> list[Input]:
    return [field for each in handlers if isinstance(each, type) for field in _declared_fields(each)]


def _declared_fields(owner: Any) -> list[Input]:
    if is_a(owner, "django.ModelFormMixin") and owner.fields and owner.model:
        owner = import_module("django.forms").modelform_factory(owner.model, fields=owner.fields)
    if is_a(owner, "django.BaseForm"):
        return [_input(name, field, "form") for name, field in owner.base_fields.items()]
    if is_a(owner, "rest_framework.Serializer"):
        with suppress(Exception):  # it may need a request to be made
            return [_input(name, each, "json") for name, each in owner().fields.items() if not each.read_only]
    return []


def _input(name: str, field: Any, place: Literal["form", "json"]) -> Input:
    if hasattr(field, "queryset") or hasattr(field, "child_relation"):  # its choices would be a query
        return Input(name, place, "integer", (1,), field.required)
    choices = [each[0] if isinstance(each, tuple) else each for each in getattr(field, "choices", ())]
    return Input(
        name, place, _kind(field), tuple(str(each) for each in choices if each != ""), field.required
    )


def _kind(field: Any) -> str:
    names = " ".join(each.__name__ for each in type(field).__mro__)
    return next((kind for word, kind in _KINDS.items() if word in names), "string")


def _table(model: Any) -> Table:
    imports: set[str] = set()
    create = _create(model, imports, 0)
    bases = [each.__name__ for each in model.__mro__ if getattr(vars(each).get("_meta"), "abstract", False)]
    managers = []
    for manager in model._meta.managers:
        spelling = f"{model.__name__}.{manager.name}"
        managers += [(type(manager).__name__, spelling), (manager._queryset_class.__name__, spelling)]
    return Table(model.__name__, create, tuple(sorted(imports)), _MARKS, tuple(bases), tuple(managers))


def _from_factory(factory: Any) -> Iterator[Table]:
    if not factory._meta.abstract:
        table = _table(factory._meta.get_model_class())
        imports = (*table.imports, f"from {factory.__module__} import {factory.__name__}")
        yield replace(table, create=f"{factory.__name__}()", imports=imports)


def _create(model: Any, imports: set[str], depth: int) -> str:
    """With a value for each field that needs one."""
    imports.add(f"from {model.__module__} import {model.__name__}")
    arguments = []
    for field in model._meta.concrete_fields:
        is_optional = field.null or field.blank or field.has_default() or field.auto_created
        if is_optional or field.name == "password":
            continue
        if not field.is_relation:
            arguments.append(f"{field.name}={_column_value(model, field, imports)}")
        elif depth < _MAX_DEPTH:
            arguments.append(f"{field.name}={_create(field.related_model, imports, depth + 1)}")
    return f"{model.__name__}.{model._default_manager.name}.create({', '.join(arguments)})"


def _column_value(model: Any, field: Any, imports: set[str]) -> str:
    if field.choices:
        first = field.flatchoices[0][0]
        return repr(getattr(first, "value", first))
    kind = _kind(field)
    if kind == "date-time":
        is_aware = import_module("django.conf").settings.USE_TZ
        value = _AWARE_TIME if is_aware else _AWARE_TIME.partition(", tzinfo")[0] + ")"
    else:
        text = "abc" if field.name == "slug" else "ada" if field.name == "username" else f"A {model.__name__}"
        value = _COLUMN_VALUES.get(kind) or repr(text.lower()[: field.max_length])
    if value.startswith("datetime."):
        imports.add("import datetime")
    return value
