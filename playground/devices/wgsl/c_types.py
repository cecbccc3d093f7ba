"""Makes cffi quick to look up the names of wgpu's C types.

cffi parses each new name, such as "WGPULimits *", after a typedef for every type that the header
declares. For webgpu.h that takes 25 ms a name, and opening a device needs more than 40 names.
"""

from __future__ import annotations

import copy
import re
from typing import Any


def parse_names_quickly(ffi: Any) -> None:
    """Has each name parsed with only the declarations that it mentions, which mean the same."""
    parser = getattr(ffi, "_parser", None)
    if parser is None or not hasattr(parser, "_declarations"):
        return  # these are private, and cffi's version is not pinned

    def parse_type(name: str) -> Any:
        words, narrow = set(re.findall(r"\w+", name)), copy.copy(parser)
        declared = parser._declarations.items()  # by a key such as "typedef WGPULimits"
        narrow._declarations = {key: each for key, each in declared if key.split()[-1] in words}
        return type(parser).parse_type(narrow, name)

    parser.parse_type = parse_type
