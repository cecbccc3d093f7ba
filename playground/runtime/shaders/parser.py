"""Splits WGSL into tokens, finds its declarations, and works out what an entry point uses.

Whether they are valid is for the driver's compiler to say.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import pairwise

from playground.compiler.diagnostics import CompileError, Source, Span, named

# `<` and `>` always stand alone, since only a parser can tell `>>` from the ends of two templates.
_TOKEN = re.compile(
    r"""(?P<space>[\s\u200e\u200f]+)|(?P<comment>//[^\n\r\v\f\x85\u2028\u2029]*)|(?P<opening>/\*)
    |0[xX][0-9a-fA-F.]+(?:[pP][+-]?\d+)?\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*
    |[\w\u0300-\u1fff]+|&&|\|\||\+\+|--|->|[-+*/%&|^=!]=|.""",
    re.VERBOSE,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
MARKER = "//%"

_DIRECTIVES = ("enable", "requires", "diagnostic", "const_assert", ";")
_KEYWORDS = ("var", "const", "override", "alias", "struct", "fn")
_UPDATES = {"++", "--", *(f"{symbol}=" for symbol in "+-*/%&|^")}
_THROUGH_POINTER = {"atomicLoad": "r", "atomicStore": "w", "arrayLength": ""}


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    start: int  # in the source's text
    span: Span

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()


Tokens = Sequence[Token]


def scan(source: Source, first_line: int) -> Iterator[Token]:
    """The code from that line on, and those of its comments that are annotations."""
    text, line = source.text, first_line
    position = line_start = sum(len(each) + 1 for each in source.lines[: first_line - 1])
    while found := _TOKEN.match(text, position):
        end, column = found.end(), position - line_start
        if found.lastgroup == "opening":
            end = _comment_end(text, position, Span(source, line, column, line, column + 2))
        elif found.lastgroup is None and not found.group().isprintable():
            span = Span(source, line, column, line, column + 1)
            raise CompileError(f"the cell contains {named(found.group())}", span, "Delete it.")
        elif found.lastgroup is None or found.group().startswith(f"{MARKER} "):
            span = Span(source, line, column, line, column + end - position)
            yield Token(found.group(), position, span)
        if breaks := text.count("\n", position, end):
            line, line_start = line + breaks, text.rindex("\n", position, end) + 1
        position = end


def _comment_end(text: str, start: int, opening: Span) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge.group() == "/*" else -1
        if not depth:
            return edge.end()
    hint = "Add */. Comments nest in WGSL, so each /* inside one needs a */ of its own."
    raise CompileError("this comment is never closed", opening, hint)


def only(tokens: Tokens, source: Source) -> str:
    """The source with spaces for all but these tokens, so that lines and columns stay."""
    characters = list(re.sub(r"[^\n]", " ", source.text))
    for token in tokens:
        characters[token.start : token.end] = token.text
    return "".join(characters)


def closing(tokens: Tokens, opening: int) -> int:
    """The position of the bracket that closes this one."""
    opener, depth = tokens[opening].text, 0
    for position in range(opening, len(tokens)):
        text = tokens[position].text
        depth += (text == opener) - (text == _CLOSERS.get(opener, ">"))
        if not depth:
            return position
        if opener == "<" and text in (";", "{"):
            break
    raise CompileError("this bracket is never closed", tokens[opening].span)


def find(tokens: Tokens, start: int, *texts: str) -> int:
    """The position of the first such token outside brackets, or else the end."""
    position = start
    while position < len(tokens) and tokens[position].text not in texts:
        opens = tokens[position].text in _CLOSERS or is_template(tokens, position)
        position = (closing(tokens, position) if opens else position) + 1
    return position


def is_template(tokens: Tokens, position: int) -> bool:
    generic = r"array|binding_array|atomic|ptr|bitcast|var|vec\d|mat\dx\d|texture_\w+"
    is_angle = 0 < position < len(tokens) and tokens[position].text == "<"
    return is_angle and re.fullmatch(generic, tokens[position - 1].text) is not None


def split(tokens: Tokens) -> list[Tokens]:
    """The items of a list with commas, which may end in one."""
    items, start = [], 0
    while start < len(tokens):
        end = find(tokens, start, ",")
        items.append(tokens[start:end])
        start = end + 1
    return items


def spelling(tokens: Tokens) -> str:
    return " ".join(tokens[0].span.source.text[tokens[0].start : tokens[-1].end].split())


@dataclass(frozen=True, eq=False)
class Declaration:
    keyword: str  # empty for a struct's member or a function's parameter
    name: Token
    tokens: Tokens  # all of it, from its first attribute
    attributes: Mapping[str, Tokens]  # each from its @ on
    space: tuple[str, ...] = ()  # of a variable, with its access mode
    type: Tokens = ()  # or that of a function's result
    value: Tokens = ()  # or a function's body
    members: tuple[Declaration, ...] = ()  # or a function's parameters

    def arguments(self, attribute: str) -> list[Tokens]:
        return split(self.attributes.get(attribute, ())[3:-1])

    def constants(self) -> Iterator[Declaration]:
        """Those that a function's body declares."""
        for at, token in enumerate(self.value):
            if token.text == "const":
                yield _plain(self.value[at : find(self.value, at, ";")], "const")


@dataclass
class Module:
    source: Source
    code: list[Token]
    annotations: list[Token]
    declarations: dict[str, Declaration] = field(default_factory=dict)

    @classmethod
    def scan(cls, source: Source, first_line: int) -> Module:
        tokens = list(scan(source, first_line))
        code = [token for token in tokens if not token.text.startswith(MARKER)]
        return cls(source, code, [token for token in tokens if token.text.startswith(MARKER)])

    def text(self, standard: bool) -> str:
        """What a driver compiles, with the cell's own lines and columns."""
        return only(self.code if standard else _without_subgroups(self.code), self.source)

    @property
    def entry_names(self) -> list[str]:
        """Those of the compute entry points, found in a way that survives a syntax error."""
        texts, names, marked = [token.text for token in self.code], [], False
        for pair in pairwise(texts):
            marked = marked or pair == ("@", "compute")
            if marked and pair[0] == "fn" and pair[1].isidentifier():
                names.append(pair[1])
                marked = False
        return names

    def parse(self) -> None:
        self.declarations = {each.name.text: each for each in _declarations(self.code)}

    def all(self, keyword: str) -> list[Declaration]:
        return [each for each in self.declarations.values() if each.keyword == keyword]

    def entry_points(self) -> list[Declaration]:
        return [each for each in self.all("fn") if "compute" in each.attributes]


def _without_subgroups(code: list[Token]) -> list[Token]:
    """The standard asks for `enable subgroups;`. wgpu has subgroups, but refuses those words."""
    texts = [token.text for token in code]
    for at in (at for at, text in enumerate(texts) if text == "subgroups"):
        start = at - 1
        while start > 1 and texts[start] == ",":
            start -= 2
        if start >= 0 and texts[start] == "enable":
            if start < at - 1:
                return code[: at - 1] + code[at + 1 :]
            alone = texts[at + 1 : at + 2] == [";"]
            return code[: start if alone else at] + code[at + 2 :]
    return code


def _declarations(code: Tokens) -> Iterator[Declaration]:
    start = 0
    while start < len(code):
        _, at = _attributes(code, start)
        keyword = code[min(at, len(code) - 1)]
        if keyword.text not in (*_DIRECTIVES, *_KEYWORDS):
            raise CompileError("a declaration is expected here", keyword.span)
        has_body = keyword.text in ("struct", "fn")
        end = find(code, at, "{" if has_body else ";")
        if end == len(code):
            raise CompileError("this declaration never ends", keyword.span)
        if has_body:
            yield _with_body(code[start : closing(code, end) + 1], end - start)
            end = closing(code, end)
        elif keyword.text in _KEYWORDS:
            yield _plain(code[start:end], keyword.text)
        start = end + 1


def _attributes(tokens: Tokens, at: int) -> tuple[dict[str, Tokens], int]:
    found = {}
    while at + 2 < len(tokens) and tokens[at].text == "@":
        end = closing(tokens, at + 2) + 1 if tokens[at + 2].text == "(" else at + 2
        found[tokens[at + 1].text], at = tokens[at:end], end
    return found, at


def _plain(tokens: Tokens, keyword: str = "") -> Declaration:
    attributes, at = _attributes(tokens, 0)
    at += bool(keyword)
    space: tuple[str, ...] = ()
    if tokens[at].text == "<":
        end = closing(tokens, at)
        space, at = tuple(token.text for token in tokens[at:end] if token.is_name), end + 1
    equals = find(tokens, at, "=")
    type, value = tokens[at + 2 : equals], tokens[equals + 1 :]
    return Declaration(keyword, tokens[at], tokens, attributes, space, type, value)


def _with_body(tokens: Tokens, brace: int) -> Declaration:
    attributes, at = _attributes(tokens, 0)
    members = tuple(map(_plain, split(tokens[at + 3 : closing(tokens, at + 2)])))
    body = tokens[brace:] if tokens[at].text == "fn" else ()
    result = tokens[closing(tokens, at + 2) + 2 : brace]  # after the arrow
    return Declaration(
        tokens[at].text, tokens[at + 1], tokens, attributes, (), result, body, members
    )


@dataclass(frozen=True)
class Use:
    function: Declaration
    token: Token
    steps: tuple[str | Tokens, ...]  # members' names and subscripts
    mode: str  # "r", "w", both, or neither for arrayLength
    callee: Tokens = ()  # the whole call that takes a pointer to it
    pointer: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return self.token.text, *(step for step in self.steps if isinstance(step, str))

    def touches(self, names: tuple[str, ...]) -> bool:
        return all(a == b for a, b in zip(self.names, names, strict=False))


class Usage:
    """Which of the module's variables an entry point reads, writes and measures.

    Where the text leaves doubt, as with a pointer, a variable counts as both read and written.
    """

    def __init__(self, module: Module, entry: Declaration) -> None:
        self.reached = {entry.name.text: entry}
        self.uses: list[Use] = []
        self._calls: dict[str, list[str]] = {}  # by function, the functions that it names
        waiting = [entry]
        while waiting:
            declaration = waiting.pop()
            tokens = declaration.tokens
            for at in _outer_names(declaration):
                if (found := module.declarations.get(tokens[at].text)) is None:
                    continue
                if found.keyword == "var" and declaration.keyword == "fn":
                    self.uses.append(_use(declaration, at))
                if found.keyword == "fn" and found is not declaration:
                    self._calls.setdefault(declaration.name.text, []).append(found.name.text)
                if tokens[at].text not in self.reached:
                    self.reached[tokens[at].text] = found
                    waiting.append(found)

    @property
    def functions(self) -> list[Declaration]:
        return [each for each in self.reached.values() if each.keyword == "fn"]

    @cached_property
    def words(self) -> set[str]:
        """The text of every token in its functions."""
        return {token.text for each in self.functions for token in each.tokens}

    @cached_property
    def inlined(self) -> dict[str, int]:
        """How many copies of each function there are, once a driver has inlined every call."""
        copies = Counter([next(iter(self.reached))])
        for name in reversed([*TopologicalSorter(self._calls).static_order()]):
            for callee in self._calls.get(name, ()):
                copies[callee] += copies[name]
        return copies

    def variables(self, space: str) -> list[Declaration]:
        return [each for each in self.reached.values() if each.space[:1] == (space,)]

    def loops(self) -> list[tuple[Token, Token]]:
        """Each loop's keyword, and the brace that opens its body."""
        found = [
            (token, function.value[find(function.value, at, "{")])
            for function in self.functions
            for at, token in enumerate(function.value)
            if token.text in ("for", "while", "loop")
        ]
        return sorted(found, key=lambda pair: pair[0].start)


def _outer_names(declaration: Declaration) -> Iterator[int]:
    """The positions of the names that no parameter or local variable hides."""
    tokens = declaration.tokens
    body = len(tokens) - len(declaration.value) if declaration.keyword == "fn" else len(tokens)
    # For each local name, the stretches of tokens in which it is in scope.
    hidden = {member.name.text: [range(body, len(tokens))] for member in declaration.members}
    declared = {declaration.name.start, *(member.name.start for member in declaration.members)}
    ends: list[int] = []
    for at, token in enumerate(tokens):
        while ends and ends[-1] < at:
            ends.pop()
        if token.text in ("{", "for"):
            ends.append(closing(tokens, find(tokens, at, "{")))
        elif at > body and token.text in ("let", "var", "const"):
            name = tokens[closing(tokens, at + 1) + 1 if tokens[at + 1].text == "<" else at + 1]
            declared.add(name.start)
            hidden.setdefault(name.text, []).append(range(find(tokens, at, ";"), ends[-1]))
        elif token.is_name and token.start not in declared:
            is_member = at > 0 and tokens[at - 1].text in (".", "@")
            if not is_member and not any(at in scope for scope in hidden.get(token.text, ())):
                yield at


def _use(function: Declaration, at: int) -> Use:
    tokens, before, after = function.tokens, at - 1, at + 1
    steps: list[str | Tokens] = []
    while True:
        if tokens[after].text == ".":
            steps.append(tokens[after + 1].text)
            after += 2
        elif tokens[after].text == "[":
            end = closing(tokens, after)
            steps.append(tokens[after + 1 : end])
            after = end + 1
        elif (tokens[before].text, tokens[after].text) == ("(", ")") and not (
            tokens[before - 1].is_name or tokens[before - 1].text == ">"
        ):
            before, after = before - 1, after + 1
        else:
            break
    left = tokens[before - 1].text
    follows_value = left in (")", "]") or left[-1].isalnum() or left[-1] == "_"
    if tokens[before].text == "&" and not follows_value:
        is_call = left == "(" and tokens[before - 2].text in _THROUGH_POINTER
        call = tokens[before - 2 : closing(tokens, before - 1) + 1] if is_call else ()
        mode = _THROUGH_POINTER[call[0].text] if call else "rw"
        return Use(function, tokens[at], tuple(steps), mode, call, pointer=True)
    following = [token.text for token in tokens[after : after + 3]]
    updates = following[0] in _UPDATES or "".join(following) in ("<<=", ">>=")
    mode = "w" if following[0] == "=" else "rw" if updates else "r"
    return Use(function, tokens[at], tuple(steps), mode)
