"""What makes a tensor of one element, such as a total, act as one of NumPy's numbers."""

from __future__ import annotations

import json
from typing import Any

from playground.tensors.storage import Stored


class NumberLike(Stored):
    """Each of its methods computes the value, and asks NumPy's number."""

    is_scalar = True

    def as_number(self) -> Any:
        return self.numpy()[()]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.as_number()[key] = value  # NumPy refuses it

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(n for n in dir(self.dtype.type) if not n.startswith("_"))]

    def __hash__(self) -> int:
        return hash(self.as_number())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.as_number(), digits)

    def __trunc__(self) -> int:
        return int(self.as_number())

    def __repr__(self) -> str:
        return repr(self.as_number())


_encode_unknown = json.JSONEncoder.default


def _encode(self: json.JSONEncoder, o: object) -> Any:
    return o.as_number() if isinstance(o, NumberLike) else _encode_unknown(self, o)


# `json` has no protocol for numbers. It takes only a subclass of float or int, whose value is
# fixed when it is made, so that every total would have to be computed and waited for at once.
json.JSONEncoder.default = _encode  # type: ignore[method-assign]
