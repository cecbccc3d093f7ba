"""Splits the flag line into flags and their values, each with its place in the cell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from playground.compiler.diagnostics import LaunchError, Span, named, plain_form, remedy, suggestion


@dataclass(frozen=True)
class Flag:
    example: str  # empty for a switch
    meaning: str


LANGUAGES = ("python", "cuda", "wgsl")
FLAGS: Mapping[str, Flag] = {
    "--on": Flag(
        "wgsl,cpu", "the back ends, in order; sim is the simulator, browser the page's GPU"
    ),
    "--ref": Flag('"a @ b"', "the expected output; for several, a tuple or a dict by name"),
    "--args": Flag("a, b, alpha=2.0", "the arguments, as in a call"),
    "--grid": Flag("8, 8", "blocks in the grid, in x, y, z order"),
    "--block": Flag("16, 16", "threads in a block, in x, y, z order"),
    "--over": Flag("y.shape", "the shape that the launch covers, in NumPy's order"),
    "--shared": Flag("4 * 256", "the bytes of a CUDA C kernel's extern __shared__ memory"),
    "--rtol": Flag("1e-4", "the relative tolerance"),
    "--atol": Flag("1e-6", "the absolute tolerance"),
    "--partial": Flag("", "the kernel is meant to leave some elements unwritten"),
    "--zero": Flag("counts", "arrays to clear first"),
    "--unordered": Flag("found", "outputs whose elements may come in any order"),
    "--benign": Flag("depth", "arrays whose races are meant, and are only warnings"),
    "--check": Flag("", "check the whole launch for races, however long that takes"),
    "--no-check": Flag("", "do not check for races"),
    "--unchecked": Flag("", "no bounds checks; a wild index may then crash Python"),
    "--define": Flag("", "define the kernel without running it"),
    "--expect-error": Flag("", "show the error and let the notebook go on"),
    "--lang": Flag("cuda", "the cell is CUDA C (cuda) or a WGSL compute shader (wgsl)"),
    "--entry": Flag("NAME", "the CUDA C kernel or WGSL entry point that runs, if not the last"),
    "--exercise": Flag("NAME", "grade the cell as this exercise"),
}

_STRING = (
    r"""\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'"""
)
TOKEN = re.compile(
    rf"(?P<string>{_STRING})|(?P<flag>(?<=\s)--[A-Za-z][\w-]*)|(?P<comment>#.*)|(?P<other>\S)"
)
_FLAG_AHEAD = re.compile(rf"({'|'.join(name[2:] for name in FLAGS)})\b")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def parse_flags(line: Span) -> dict[str, Span]:
    """Each flag's value without enclosing quotes, or for a switch the switch itself."""
    text = line.source.line(line.line)
    tokens = list(_outer_tokens(line))
    ends = [token.start() for token in tokens] + [len(text)]
    if stray := text[line.column : ends[0]].strip():
        word = stray.split()[0]
        raise LaunchError(
            f"expected a flag, but found {word}",
            _trimmed(line, line.column, ends[0]),
            suggestion(f"--{word.lstrip('-')}", FLAGS)
            or "Flags start with two dashes. To pass arguments, write --args a, b.",
        )

    found: dict[str, Span] = {}
    for token, end in zip(tokens, ends[1:], strict=True):
        if token.lastgroup == "comment":
            break
        name, place = token.group(), _trimmed(line, *token.span())
        flag = _known(name, place)
        value = _trimmed(line, token.end() + text.startswith("=", token.end()), end)
        if name in found:
            raise LaunchError(f"{name} is given twice", place, "Keep one of them.")
        if not flag.example:
            if value.text:
                raise LaunchError(f"{name} takes no value", value, f"It means: {flag.meaning}.")
            found[name] = place
            continue
        found[name] = _unquoted(value)
        if not found[name].text:
            raise LaunchError(f"{name} needs a value", place, f"For example: {name} {flag.example}")
    return found


def expects_error(line: Span) -> bool:
    """Whether the line has --expect-error, which must hold even if the rest of it is malformed."""
    tokens = TOKEN.finditer(line.source.line(line.line), line.column)
    return any(token.group() == "--expect-error" for token in tokens)


def language_of(line: Span) -> str:
    """The one of `LANGUAGES` that the line names, even if the rest of it is malformed."""
    return next((word for word in _words_after("--lang", line) if word in LANGUAGES), "python")


def exercise_name(line: Span) -> str | None:
    """The name after --exercise, even if the rest of the line is malformed."""
    return next(_words_after("--exercise", line), None)


def entry_name(line: Span) -> str | None:
    """The name after --entry, even if the rest of the line is malformed."""
    return next(_words_after("--entry", line), None)


def _words_after(flag: str, line: Span) -> Iterator[str]:
    text = line.source.line(line.line)
    for token in TOKEN.finditer(text, line.column):
        word = token.group() == flag and re.match(r"""[\s="']*(\w[\w-]*)""", text[token.end() :])
        if word:
            yield word[1]


def listed_names(value: Span) -> dict[str, Span]:
    """The names in a value such as `wgsl,cpu`, `a b` or `["a", "b"]`."""
    return {
        found.group(): _trimmed(value, value.column + found.start(), value.column + found.end())
        for found in re.finditer(r"""[^\s,'"()\[\]]+""", value.text)
    }


def flag_table() -> str:
    rows = (f"    {f'{name} {flag.example}':<24}{flag.meaning}" for name, flag in FLAGS.items())
    return "\n".join(rows)


def _outer_tokens(line: Span) -> Iterator[re.Match[str]]:
    """The flags outside brackets and strings, and last the comment, if there is one."""
    opened: list[re.Match[str]] = []
    for token in TOKEN.finditer(line.source.line(line.line), line.column):
        text = token.group()
        if token.lastgroup == "comment" or (token.lastgroup == "flag" and not opened):
            yield token
        elif token.lastgroup == "other" and (plain := plain_form(text)) is not None:
            starts_flag = plain == "-" and _FLAG_AHEAD.match(token.string, token.end())
            raise LaunchError(
                f"the flags contain {named(text)}",
                _trimmed(line, *token.span()),
                remedy("--" if starts_flag else plain),
            )
        elif text in ("'", '"'):
            place = _trimmed(line, *token.span())
            raise LaunchError("this quote is never closed", place, f"End the value with {text}.")
        elif text in _CLOSERS:
            opened.append(token)
        elif text in _CLOSERS.values() and opened:
            opened.pop()
    if opened:
        raise LaunchError(
            "this bracket is never closed",
            _trimmed(line, *opened[-1].span()),
            f"Add {_CLOSERS[opened[-1].group()]}. All the flags go on one line.",
        )


def _known(name: str, place: Span) -> Flag:
    if name in FLAGS:
        return FLAGS[name]
    hint = suggestion(name, FLAGS) or f"The flags are {', '.join(FLAGS)}."
    raise LaunchError(f"there is no flag {name}", place, hint)


def _unquoted(value: Span) -> Span:
    token = TOKEN.match(value.text)
    if token is None or token.lastgroup != "string" or token.group() != value.text:
        return value
    width = 3 if len(value.text) >= 6 and value.text[:3] in ('"""', "'''") else 1
    return _trimmed(value, value.column + width, value.end_column - width)


def _trimmed(line: Span, start: int, end: int) -> Span:
    text = line.source.line(line.line)[start:end]
    start += len(text) - len(text.lstrip())
    return replace(line, column=start, end_column=start + len(text.strip()))
