"""Which of the module's variables an entry point reads, writes and measures.

Where the text leaves doubt, as with a pointer, a variable counts as both read and written.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter

from playground.runtime.shaders.parser import Declaration, Module, Token, Tokens, closing, find

_UPDATES = {"++", "--", *(f"{symbol}=" for symbol in "+-*/%&|^")}
_THROUGH_POINTER = {"atomicLoad": "r", "atomicStore": "w", "arrayLength": ""}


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
