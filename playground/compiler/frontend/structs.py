"""NamedTuple and dataclass values: making them, and finding their fields and methods."""

from __future__ import annotations

import dataclasses
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from playground.compiler.diagnostics import CompileError, Span, suggestion
from playground.compiler.frontend import captures, values
from playground.compiler.frontend.conversions import Site, defines, refuse_methods
from playground.compiler.frontend.values import Method, Origin, Static, Struct, Value, View
from playground.compiler.ir import Type, build
from playground.compiler.ir.types import type_of_class
from playground.compiler.language import NAMES
from playground.compiler.lowering.scalars import convert
from playground.compiler.lowering.signature import MISSING, field_names


def _postponed(annotation: str, kind: type) -> object:
    """What an annotation that is still text names: one of our types, or an alias in its module."""
    alias = getattr(sys.modules.get(kind.__module__), annotation, None)
    return alias if isinstance(alias, type) else NAMES.get(annotation.rpartition(".")[2])


def _names(annotation: object, own: Type) -> bool:
    return own in (annotation, type_of_class(annotation))


def annotated_types(kind: type) -> Iterator[tuple[str, Type]]:
    for base in reversed(kind.__mro__):
        for name, annotation in inspect.get_annotations(base).items():
            text = getattr(annotation, "__forward_arg__", annotation)
            named = _postponed(text, base) if isinstance(text, str) else annotation
            yield from ((name, t) for t in Type if t is not Type.BOOL and _names(named, t))


def from_fields(
    kind: type, items: Iterable[Value], span: Span, origins: frozenset[Origin]
) -> Struct:
    """As for a local, an annotation that names one of our types casts the field."""
    types, fields = dict(annotated_types(kind)), []
    for name, item in zip(field_names(kind) or (), items, strict=True):
        if name in types and not any(isinstance(part, View) for part in values.within(item)):
            item = values.map_leaves(item, partial(convert, type=types[name], span=span))
        fields.append(item)
    return Struct(kind, fields, origins)


def _origin(call: Site, field: str = "") -> Origin:
    return Origin((call.context.frame.path, call.node, field), call.context.steps)


def _made(call: Site, kind: type, fields: Mapping[str, Value]) -> Struct:
    refuse_methods(kind, call.span, "new", "init", "post_init", "setattr", "getattribute")
    # A field may be dropped or read twice, so its loads happen now, and once.
    items = (call.context.hold_loads(fields[name], name) for name in field_names(kind) or ())
    return from_fields(kind, items, call.span, frozenset([_origin(call)]))


def construct(call: Site, kind: type, args: list[Value], keywords: dict[str, Value]) -> Struct:
    names = field_names(kind) or ()
    try:
        signature = inspect.signature(kind)
        if set(signature.parameters) != set(names):
            raise TypeError("it must take its fields as arguments, and nothing else")
        given: dict[str, Value] = signature.bind(*args, **keywords).arguments
    except (TypeError, ValueError) as problem:
        hint = f"Its fields are {', '.join(names)}." if names else ""
        raise call.error(f"{kind.__name__}(): {problem}", hint) from None
    for name in names:
        if name not in given:
            fetch, label = partial(_default, kind, name), f"{kind.__name__}.{name}"
            given[name] = captures.from_python(
                call.context, fetch(), label, fetch, call.span, (kind, name)
            )
            if _has_factory(kind, name):
                given[name] = values.map_origins(
                    given[name],
                    lambda _, name=name: _origin(call, name),  # type: ignore[misc]
                )
    return _made(call, kind, given)


def _has_factory(kind: Any, name: str) -> bool:
    is_dataclass = not issubclass(kind, tuple)
    return is_dataclass and kind.__dataclass_fields__[name].default is dataclasses.MISSING


def _default(kind: Any, name: str) -> object:
    if issubclass(kind, tuple):
        return kind._field_defaults[name]
    field = kind.__dataclass_fields__[name]
    return field.default_factory() if _has_factory(kind, name) else field.default


def _replace(call: Site, struct: Value, /, **changes: Value) -> Value:
    if not isinstance(struct, Struct):
        raise call.error(f"replace() takes a struct, not {values.describe(struct)}")
    for name in changes.keys() - struct.names:
        raise no_field(struct, name, call.span)
    return _made(call, struct.kind, dict(zip(struct.names, struct, strict=True)) | changes)


def no_field(struct: Struct, name: str, span: Span) -> CompileError:
    public = (m for m in vars(struct.kind) if not m.startswith("_") and m != name)
    hint = suggestion(name, [*struct.names, *public]) or f"It has {', '.join(struct.names)}."
    return CompileError(f"{values.describe(struct)} has no field {name}", span, hint)


def _class_member(call: Site, kind: type, name: str) -> Value:
    def fetch() -> object:
        found = getattr(kind, name, MISSING)
        return found.fget if isinstance(found, property) else found

    return captures.track(call.context, (kind, name), f"{kind.__name__}.{name}", fetch, call.span)


def special_method(call: Site, owner: Value, name: str) -> Method | None:
    """The struct's `__name__`, if its class defines one."""
    if isinstance(owner, Struct) and defines(owner.kind, name):
        return Method((_class_member(call, owner.kind, f"__{name}__"), owner))
    return None


def struct_attribute(call: Site, struct: Struct, name: str) -> tuple[Value, bool]:
    """The attribute, and whether it is a property, which must then be called."""
    if name in struct.names:
        return struct[struct.names.index(name)], False
    if name == "__class__":
        return Static(struct.kind, struct.kind.__name__), False
    if name == "_replace" and issubclass(struct.kind, tuple):
        return Method((Static(dataclasses.replace), struct)), False
    found = inspect.getattr_static(struct.kind, name, MISSING)
    if struct.host and not isinstance(found, FunctionType) and hasattr(struct.host.thing, name):
        return captures.member(call.context, struct.host, name, call.span), False
    if found is MISSING:
        raise no_field(struct, name, call.span)
    member = _class_member(call, struct.kind, name)
    bound = isinstance(found, FunctionType | property)
    return Method((member, struct)) if bound else member, isinstance(found, property)


def _type(call: Site, value: Value, /) -> Value:
    if isinstance(value, Struct):
        return Static(value.kind, value.kind.__name__)
    return call.type_of(value)


def _isinstance(call: Site, value: Value, kinds: Value, /) -> Value:
    """Known at compile time. Every float counts as a `float`, and every integer as an `int`."""
    type = call.type_of(value) if values.is_scalar(value) else None
    own: Any = np.ndarray if isinstance(value, View) else getattr(value, "kind", value.__class__)
    if type:
        own = type.convert(0).__class__
    elif isinstance(value, values.Complex | values.Records | values.Lazy | values.Alternatives):
        own = complex if isinstance(value, values.Complex) else np.ndarray
    elif isinstance(value, Static):
        own = value.thing.__class__

    def fits(kind: Value) -> bool:
        if isinstance(kind, Type):
            return kind is type
        if not (isinstance(kind, Static) and inspect.isclass(kind.thing)):
            raise call.error(f"isinstance() needs a class, not {values.describe(kind)}")
        return issubclass(own, kind.thing)

    options = kinds if isinstance(kinds, tuple) else (kinds,)
    return build.const(any(map(fits, options)), Type.BOOL, call.span)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "replace": _replace,
    "type": _type,
    "isinstance": _isinstance,
}
