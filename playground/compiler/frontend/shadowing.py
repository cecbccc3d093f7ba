"""Decides between a name of the language and the user's own binding of that name.

The language's names need no import, so a notebook often has variables that are spelt alike. A
function of the user's always comes first. Data and kernels, which no kernel could call, never do.
"""

from __future__ import annotations

import builtins
import sys
from collections.abc import Mapping
from types import ModuleType

import numpy as np

from playground.compiler.frontend.definition import Definition
from playground.compiler.ir.ops import MATHS
from playground.compiler.language import NAMES, Coordinates
from playground.compiler.lowering.signature import MISSING

CALLED = "()"

_PYTHON_NAMES = ["len", "min", "max", "round", "int", "float", "bool", "range", "divmod"]
_PYTHON_NAMES += ["sum", "any", "all", "print"]
LANGUAGE = {**NAMES, **{name: getattr(builtins, name) for name in _PYTHON_NAMES}}

# Their names for functions that are the language's, mathematically. PyTorch's sign of NaN is 0.
_EQUIVALENT = {
    "playground.tensors.ops": {"sigmoid": "sigmoid"},
    "scipy.special": {"sigmoid": "expit", **{n: n for n in ("erf", "exp2", "expm1", "log1p")}},
    "torch": {name: name for name in MATHS if name != "sign"},
}
# They keep a state, which no kernel can have, so `random.uniform` in a kernel never means theirs.
_STATEFUL = ("random", "numpy.random")
# Nobody imports all of these by name.
_SIGNS_OF_STAR_IMPORT = ("tril_indices_from", "may_share_memory", "busday_offset")


def means_language(name: str, use: str) -> bool:
    """Whether a name can be the language's where it is `CALLED`, or has `use` after its dot."""
    if not use or name not in LANGUAGE:
        return False
    meaning = LANGUAGE[name]
    if isinstance(meaning, type):
        return use in (CALLED, "type", "itemsize", "kind")
    return use == CALLED or isinstance(meaning, Coordinates) or hasattr(meaning, use)


def binding(definition: Definition, name: str, use: str) -> object:
    """The user's global or closure variable, or MISSING if this use of the name is not of that."""
    found = definition.outer(name)
    if found is MISSING or not use or name not in LANGUAGE:
        return found
    if isinstance(found, ModuleType):
        is_users = found.__name__ not in _STATEFUL and hasattr(found, use)
    elif not means_language(name, use):
        is_users = True
    elif use == CALLED:
        is_users = _is_own_function(found, name, definition.function.__globals__)
    elif isinstance(found, type):
        is_users = hasattr(found, use) or isinstance(LANGUAGE[name], type)
    else:
        is_data = hasattr(type(found), "__array__") or type(found).__module__ == "builtins"
        is_users = not is_data and callable(getattr(found, use, None))
    return found if is_users else MISSING


def _is_own_function(thing: object, name: str, variables: Mapping[str, object]) -> bool:
    if not callable(thing) or getattr(thing, "is_kernel", False) is True:
        return False
    # `from numpy import *` binds `max`, `sum` and `load` without the user's having chosen them.
    if thing is vars(np).get(name) and all(sign in variables for sign in _SIGNS_OF_STAR_IMPORT):
        return False
    return not any(
        name in names and thing is getattr(sys.modules.get(module), names[name], None)
        for module, names in _EQUIVALENT.items()
    )


def clash(title: str, function: object) -> str:
    """Advice for a function that no kernel can call, if its name hides one of the language's."""
    name = title.partition(".")[0]
    if name not in LANGUAGE:
        return ""
    package = getattr(function, "__module__", None) or type(function).__module__
    own = getattr(function, "__name__", None)
    what = f"{package}.{own}" if own else f"an object of type {type(function).__name__}"
    ours = f"pg.{title}" if name in NAMES else f"builtins.{title}"
    return (
        f"Your {title} is {what}, and it hides the language's {title}.\n"
        f"For the language's, write {ours}, or give yours another name and run `del {name}`. "
        "For your own, write it as a plain def."
    )
