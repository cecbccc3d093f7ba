"""What a struct's class defines for itself, which a kernel must call or else refuse."""

from __future__ import annotations

import inspect
from types import FunctionType

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend.values import Struct, Value

# `dataclass` and `NamedTuple` write these themselves, from a string.
_GENERATED = ("new", "init", "setattr", "eq", "lt", "le", "gt", "ge", "repr")


def defines(kind: type, method: str) -> bool:
    """Whether the user wrote a `__method__` for the class."""
    found = inspect.getattr_static(kind, f"__{method}__", None)
    found = found.__func__ if isinstance(found, staticmethod) else found
    if not isinstance(found, FunctionType) or found.__module__ in ("collections", "dataclasses"):
        return False
    return not (method in _GENERATED and inspect.unwrap(found).__code__.co_filename == "<string>")


def refuse_methods(value: Value | type, span: Span, *methods: str) -> None:
    """For a place where Python would call one of these methods, and a kernel does not."""
    kind = value.kind if isinstance(value, Struct) else value
    for method in methods:
        if isinstance(kind, type) and defines(kind, method):
            raise CompileError(
                f"{kind.__name__} has a method __{method}__, which a kernel would not call",
                span,
                "Do its work in a plain method or a helper, and call that.",
            )


def items_in(value: tuple[Value, ...], span: Span) -> tuple[Value, ...]:
    """What Python gets by iterating over the value."""
    by_index = isinstance(value, Struct) and not issubclass(value.kind, tuple)
    refuse_methods(value, span, "iter", *["getitem"] * by_index)
    return value


def dataclass_option(value: Value, name: str) -> bool | None:
    """Such as `frozen`. It is None for anything but a dataclass."""
    options = (
        getattr(value.kind, "__dataclass_params__", None) if isinstance(value, Struct) else None
    )
    return None if options is None else bool(getattr(options, name))


def is_mutable(value: Value) -> bool:
    return dataclass_option(value, "frozen") is False


def compared_items(value: tuple[Value, ...], span: Span, method: str) -> tuple[Value, ...]:
    """What the comparison that Python has built in, or has written, looks at."""
    refuse_methods(value, span, method)
    option = "eq" if method == "eq" else "order"
    if not isinstance(value, Struct) or (enabled := dataclass_option(value, option)) is None:
        return value
    if not enabled:
        raise CompileError(
            f"{value.kind.__name__} values cannot be compared like this",
            span,
            f"Write @dataclass({option}=True), or compare their fields.",
        )
    fields = value.kind.__dataclass_fields__  # type: ignore[attr-defined]
    return tuple(
        item for name, item in zip(value.names, value, strict=True) if fields[name].compare
    )
