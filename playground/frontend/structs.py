"""NamedTuple and dataclass values: making them, and finding their fields and methods."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import partial
from types import FunctionType
from typing import Any

from playground.diagnostics import CompileError, Span, suggestion
from playground.frontend import outside
from playground.frontend.call_site import Call
from playground.frontend.conversions import convert
from playground.frontend.definition import MISSING
from playground.frontend.values import (
    Method,
    Static,
    Struct,
    Value,
    View,
    describe,
    field_names,
    map_leaves,
    within,
)
from playground.ir.types import Type
from playground.language import NAMES

# Methods that Python would call without a word, and that a kernel does not call.
_IGNORED = (
    *("new", "init", "post_init", "bool", "len", "iter", "contains", "getattr", "getattribute"),
    *("setattr", "setitem", "iadd", "isub", "imul", "itruediv"),
)
_GENERATED = ("new", "init", "setattr", "eq", "lt", "le", "gt", "ge")


def _own_function(kind: type, name: str) -> FunctionType | None:
    """A method that the user wrote, and not one that `dataclass` or `NamedTuple` did."""
    found = inspect.getattr_static(kind, name, None)
    found = found.__func__ if isinstance(found, staticmethod) else found
    if not isinstance(found, FunctionType):
        return None
    generated = name.strip("_") in _GENERATED and found.__code__.co_filename == "<string>"
    return None if generated or found.__module__ in ("collections", "dataclasses") else found


def _annotated_types(kind: type) -> Iterator[tuple[str, Type]]:
    for base in reversed(kind.__mro__):
        for name, annotation in inspect.get_annotations(base).items():
            text = getattr(annotation, "__forward_arg__", annotation)
            named = NAMES.get(text.rpartition(".")[2]) if isinstance(text, str) else annotation
            yield from ((name, t) for t in Type if t is not Type.BOOL and named is t.dtype.type)


def from_fields(
    kind: type, items: Iterable[Value], span: Span, origins: frozenset[Hashable] | None = None
) -> Struct:
    """As for a local, an annotation that names one of our types casts the field."""
    types, fields = dict(_annotated_types(kind)), []
    for name, item in zip(field_names(kind) or (), items, strict=True):
        if name in types and not any(isinstance(part, View) for part in within(item)):
            item = map_leaves(item, partial(convert, type=types[name], span=span))
        fields.append(item)
    return Struct(kind, fields, origins) if origins else Struct(kind, fields)


def _made(call: Call, kind: type, fields: Mapping[str, Value]) -> Struct:
    for method in _IGNORED:
        if _own_function(kind, f"__{method}__"):
            raise CompileError(
                f"{kind.__name__} has a method __{method}__, which a kernel would not call",
                call.span,
                "Remove it, and do its work in a plain method or a helper.",
            )
    # A field may be dropped or read twice, so its loads happen now, and once.
    items = (call.context.hold_loads(fields[name], name) for name in field_names(kind) or ())
    return from_fields(kind, items, call.span, frozenset([(call.context.frame.path, call.node)]))


def construct(call: Call, kind: type, args: list[Value], keywords: dict[str, Value]) -> Struct:
    names = field_names(kind) or ()
    try:
        signature = inspect.signature(kind)
        if set(signature.parameters) != set(names):
            raise TypeError("it must take its fields as arguments, and nothing else")
        given: dict[str, Value] = signature.bind(*args, **keywords).arguments
    except (TypeError, ValueError) as problem:
        hint = f"Its fields are {', '.join(names)}." if names else ""
        raise CompileError(f"{kind.__name__}(): {problem}", call.span, hint) from None
    for name in names:
        if name not in given:
            fetch, label = partial(_default, kind, name), f"{kind.__name__}.{name}"
            given[name] = outside.from_python(
                call.context, fetch(), label, fetch, call.span, (kind, name)
            )
    return _made(call, kind, given)


def _default(kind: Any, name: str) -> object:
    if issubclass(kind, tuple):
        return kind._field_defaults[name]
    field = kind.__dataclass_fields__[name]
    return field.default_factory() if field.default is dataclasses.MISSING else field.default


def _replace(call: Call, struct: Value, /, **changes: Value) -> Value:
    if not isinstance(struct, Struct):
        raise CompileError(f"replace() takes a struct, not {describe(struct)}", call.span)
    for name in changes.keys() - struct.names:
        raise no_field(struct, name, call.span)
    return _made(call, struct.kind, dict(zip(struct.names, struct, strict=True)) | changes)


def no_field(struct: Struct, name: str, span: Span) -> CompileError:
    public = (member for member in vars(struct.kind) if not member.startswith("_"))
    hint = suggestion(name, [*struct.names, *public]) or f"It has {', '.join(struct.names)}."
    return CompileError(f"{describe(struct)} has no field {name}", span, hint)


def _class_member(call: Call, kind: type, name: str) -> Value:
    def fetch() -> object:
        found = getattr(kind, name, MISSING)
        return found.fget if isinstance(found, property) else found

    return outside.track(call.context, (kind, name), f"{kind.__name__}.{name}", fetch, call.span)


def special_method(call: Call, owner: Value, name: str) -> Method | None:
    """The struct's `__name__`, if its class defines one."""
    if isinstance(owner, Struct) and _own_function(owner.kind, f"__{name}__"):
        return Method((_class_member(call, owner.kind, f"__{name}__"), owner))
    return None


def struct_attribute(call: Call, struct: Struct, name: str) -> tuple[Value, bool]:
    """The attribute, and whether it is a property, which must then be called."""
    if name in struct.names:
        return struct[struct.names.index(name)], False
    if name == "_replace" and issubclass(struct.kind, tuple):
        return Method((Static(dataclasses.replace), struct)), False
    found = inspect.getattr_static(struct.kind, name, MISSING)
    if struct.host and not isinstance(found, FunctionType) and hasattr(struct.host.thing, name):
        return outside.member(call.context, struct.host, name, call.span), False
    if found is MISSING:
        raise no_field(struct, name, call.span)
    member = _class_member(call, struct.kind, name)
    bound = isinstance(found, FunctionType | property)
    return Method((member, struct)) if bound else member, isinstance(found, property)


FUNCTIONS: dict[str, Callable[..., Value]] = {"replace": _replace}
