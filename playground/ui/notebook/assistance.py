"""Completion (Tab) and help (Shift+Tab) inside `%%kernel` cells, for any front end."""

from __future__ import annotations

import builtins
import keyword
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from IPython.core import completer
from IPython.core.completer import CompletionContext, SimpleCompletion, SimpleMatcherResult
from IPython.utils.tokenutil import token_at_cursor

from playground.compiler.diagnostics import KernelError, Source, Span
from playground.compiler.ir import SUBGROUP_SIZE, Type
from playground.compiler.language import COORDINATES, NAMES, Coordinates, Intrinsic, Namespace
from playground.devices import registry
from playground.devices.page import PageDevice
from playground.teaching import catalogue
from playground.ui.notebook.flags import FLAGS, LANGUAGES, TOKEN, language_of
from playground.ui.notebook.scope import Scope

_HEAD = re.compile(r"(?:[^\S\n]*(?:#.*)?\n)*[^\S\n]*%%kernel(?=\s|$)(?P<flags>.*)")
# What comes before it must not be a dot, or this is an attribute of something else.
_NAME = re.compile(r"(?<![\w.])(?:(?P<owner>[^\W\d]\w*)\.)?(?P<word>[^\W\d]\w*|)$")
_CODE = re.compile(r"""(?:[^#'"]|'[^']*'|"[^"]*")*""")  # ends outside comments and strings
BACKENDS = {name: f"{name}: {device.summary}." for name, device in registry.DEVICES.items()}
BACKENDS[PageDevice.name] = f"{PageDevice.name}: {PageDevice.summary}."
_VALUES = {
    "subgroup.size": f"subgroup.size: the number of lanes, {SUBGROUP_SIZE} on every device.",
    "subgroup.lane": "subgroup.lane: this thread's position in its subgroup.",
    "Comptime": "n: Comptime[int]: a parameter whose value is compiled into the kernel.",
}


@dataclass(frozen=True)
class _Cursor:
    """The cursor in a `%%kernel` cell."""

    flags: str  # all of the line after the magic's name
    before: str  # the flags up to the cursor, or the body up to it
    in_flags: bool

    @classmethod
    def find(cls, text: str, offset: int) -> _Cursor | None:
        head = _HEAD.match(text)
        if head is None or offset <= head.start("flags"):
            return None
        in_flags = offset <= head.end()
        return cls(
            head["flags"], text[head.start("flags") if in_flags else head.end() : offset], in_flags
        )

    @property
    def line(self) -> str:
        return self.before.rpartition("\n")[2]

    @property
    def language(self) -> str | None:
        """That of the code under the cursor. None in the flags."""
        flags = Span(Source("", self.flags), 1, 0, 1, len(self.flags))
        return None if self.in_flags else language_of(flags)

    @property
    def in_python(self) -> bool:
        return self.language == "python"

    @property
    def in_function(self) -> bool:
        """Whether the latest statement at the cell's own level is a def."""
        lines = textwrap.dedent(f"{self.before}.").split("\n")
        outer = [line for line in lines if line[:1].strip() and line[0] not in "#)"]
        return bool(outer) and outer[-1].startswith("def ")

    def flag_and_value(self) -> tuple[str, str] | None:
        """The last flag before the cursor and the text since it. None in a comment."""
        flag, end = "", 0
        for token in TOKEN.finditer(self.before):
            if token.lastgroup == "comment":
                return None
            if token.lastgroup == "flag":
                flag, end = token.group(), token.end()
        return flag, self.before[end:]


class Assistant:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    # A high priority lets it answer without waiting for Jedi.
    @completer.context_matcher(priority=100)  # type: ignore[untyped-decorator, unused-ignore]
    def complete(self, context: CompletionContext) -> SimpleMatcherResult:
        above = context.full_text.split("\n")[: context.cursor_line]
        offset = sum(len(line) + 1 for line in above) + context.cursor_position
        word, kinds = "", dict[str, str]()
        if (place := _Cursor.find(context.full_text, offset)) is not None:
            word, kinds = self._flag_choices(place) if place.in_flags else self._name_choices(place)
        found = [
            SimpleCompletion(name, type=kind)
            for name, kind in kinds.items()
            if name.startswith(word)
        ]
        return {"completions": found, "matched_fragment": word, "suppress": True}

    def help(self, text: str, offset: int) -> str | None:
        whole_word = re.compile(r"[\w-]*").match(text, offset)
        place = _Cursor.find(text, offset)
        if place is not None and place.in_python:
            name = token_at_cursor(place.before + text[offset:], len(place.before))
            entry = language().get(name)
            return entry.help if entry and self._is_ours(name) else None
        if place is not None and place.language == "cuda":
            from playground.ui.notebook.cuda_cells import declarations

            name = token_at_cursor(place.line + text[offset:].partition("\n")[0], len(place.line))
            return "\n".join(declarations(name)) or None
        place = _Cursor.find(text, whole_word.end() if whole_word else offset)
        if place is None or not place.in_flags:
            return None
        flag, _ = place.flag_and_value() or ("", "")
        if flag not in FLAGS:
            return "\n".join(map(flag_help, FLAGS))
        values = BACKENDS.values() if flag == "--on" else ()
        return "\n".join([flag_help(flag), *values])

    def _flag_choices(self, place: _Cursor) -> tuple[str, dict[str, str]]:
        """Flags and their fixed values. IPython completes a value that is Python."""
        if (current := place.flag_and_value()) is None:
            return "", {}
        flag, value = current
        word = re.split(r"[^\w-]", place.before)[-1]
        begun = bool(value.strip(" \t=\"'"))
        takes_value = flag in FLAGS and bool(FLAGS[flag].example)
        ended = not word and value[-1:].isspace() and not value.rstrip().endswith(",")
        starts_flag = word.startswith("-") and place.before[-len(word) - 1].isspace()
        if (starts_flag or (ended and (begun or not takes_value))) and _balanced(place.before):
            given = {token.group() for token in TOKEN.finditer(place.flags)} - {word}
            return word, {name: "flag" for name in FLAGS if name not in given}
        return word, dict.fromkeys(_values(flag), "value")

    def _name_choices(self, place: _Cursor) -> tuple[str, dict[str, str]]:
        name = _NAME.search(place.line)
        if name and place.language == "cuda":
            from playground.ui.notebook.cuda_cells import completions

            used = re.findall(r"\b[^\W\d]\w*", place.before.removesuffix(name["word"]))
            if (own := completions(name["owner"])) and name["owner"]:
                return name["word"], own
            return name["word"], dict.fromkeys(used, "instance") | own
        if not (name and place.in_python and place.in_function and _CODE.fullmatch(place.line)):
            return "", {}
        owner, word = name["owner"], name["word"]
        ours = {
            whole.rpartition(".")[2]: entry.kind
            for whole, entry in language().items()
            if whole.rpartition(".")[0] == (owner or "")
        }
        if owner or not any(each.startswith(word) for each in ours):
            return word, ours
        # These stand in for Jedi's, whose first answer comes too late for JupyterLab.
        earlier = re.findall(r"\b[^\W\d]\w*", place.before.removesuffix(word))
        variables = filter(self._scope.defines, list(self._scope.variables))
        plain = (*earlier, *variables, *dir(builtins))
        others = {each: "instance" for each in plain if not each.startswith("_")}
        return word, others | dict.fromkeys(keyword.kwlist, "keyword") | ours

    def _is_ours(self, name: str) -> bool:
        """A plain function of the user's hides the language's."""
        return not isinstance(self._scope.variables.get(name), FunctionType)


def with_help(assistant: Assistant, inspect: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a kernel's `do_inspect`. IPython's own hooks see a name, but not the cell around it."""

    def do_inspect(code: str, cursor_pos: int, *arguments: Any, **options: Any) -> Any:
        if (text := assistant.help(code, cursor_pos)) is None:
            return inspect(code, cursor_pos, *arguments, **options)
        return {"status": "ok", "found": True, "data": {"text/plain": text}, "metadata": {}}

    return do_inspect


def _values(flag: str) -> Iterable[str]:
    if flag == "--exercise":
        try:
            return catalogue.names()
        except KernelError:  # running the cell says what is wrong with the teacher's file
            return ()
    return {"--on": BACKENDS, "--lang": LANGUAGES}.get(flag, ())


def _balanced(flags: str) -> bool:
    marks = [token.group() for token in TOKEN.finditer(flags) if token.lastgroup == "other"]
    opened = sum(mark in "([{" for mark in marks) - sum(mark in ")]}" for mark in marks)
    return opened <= 0 and not {"'", '"'} & set(marks)


@dataclass(frozen=True)
class Entry:
    kind: str  # one of Jedi's, for which front ends have icons
    help: str


def flag_help(name: str) -> str:
    flag = FLAGS[name]
    return f"{f'{name} {flag.example}'.strip()}: {flag.meaning}."


@cache
def language() -> Mapping[str, Entry]:
    """The help for each name of the language, by its whole name, such as `atomic.add`."""
    return dict(entry for name, thing in NAMES.items() for entry in _entries(name, thing))


def _entries(name: str, thing: object) -> Iterator[tuple[str, Entry]]:
    if name in _VALUES:
        yield name, Entry("instance", _VALUES[name])
    elif isinstance(thing, Intrinsic):
        yield name, Entry("function", str(thing.__doc__).partition("\n")[0])
    elif isinstance(thing, Coordinates):
        meaning = COORDINATES[thing.quantity]
        yield name, Entry("instance", f"{name}.x, .y, .z: {meaning}.")
        for axis in "xyz":
            yield f"{name}.{axis}", Entry("property", f"{name}.{axis}: {meaning}, along {axis}.")
    elif isinstance(thing, Namespace):
        public = ((key, each) for key, each in vars(thing).items() if not key.startswith("_"))
        members = [entry for key, each in public for entry in _entries(f"{name}.{key}", each)]
        yield name, Entry("module", "\n".join(entry.help for _, entry in members))
        yield from members
    elif isinstance(thing, type | Type):
        dtype = thing.dtype_name if isinstance(thing, Type) else np.dtype(thing).name
        yield name, Entry("class", f"{name}(v): v as {dtype}. It is also a dtype, as for shared.")
