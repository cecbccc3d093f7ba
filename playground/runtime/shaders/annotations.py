"""Comments that start with `//%`, which tell the host what WGSL itself cannot say."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import CodeType
from typing import Any

from playground.compiler.diagnostics import CompileError, LaunchError, Span, suggestion
from playground.runtime.shaders.parser import MARKER, Declaration, Module

_ON_DECLARATIONS = ("=", "holds", "faults", "prints")
_WORDS = (*_ON_DECLARATIONS, "parameters", "requires", "covers", "numbered", "fault", "warning")
# Gives the present values of those of the names that the notebook has.
LookUp = Callable[[frozenset[str]], Mapping[str, object]]


@dataclass(frozen=True, eq=False)
class Annotation:
    word: str
    value: Span  # the text after the word
    subject: Span  # the code on its line, or else on the next line that has any

    def parse(self, template: str = "{}") -> ast.expr:
        try:
            return ast.parse(template.format(self.value.text), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            message = f"this is not valid Python: {getattr(error, 'msg', error)}"
            raise CompileError(message, self.value, "An annotation fits on one line.") from None

    @cached_property
    def _compiled(self) -> tuple[CodeType, frozenset[str]]:
        node = self.parse()
        names = frozenset(each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        return compile(ast.Expression(node), "<annotation>", "eval", dont_inherit=True), names

    def evaluate(self, look_up: LookUp, values: Mapping[str, object]) -> Any:
        """`values` come before the notebook's variables."""
        code, names = self._compiled
        return self.attempt(lambda: eval(code, {**look_up(names), **values}))

    def attempt(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except Exception as error:
            raise LaunchError(
                f"this annotation raised {type(error).__name__}: {error}",
                self.value,
                "It is Python, and sees the shader's parameters and the notebook's variables.",
            ) from None


class Annotations:
    def __init__(self, module: Module) -> None:
        self._all: list[Annotation] = []
        first_on_line = {token.span.line: token.span for token in reversed(module.code)}
        for token in module.annotations:
            word, _, rest = token.text.removeprefix(MARKER).strip().partition(" ")
            if word not in _WORDS:
                hint = suggestion(word, _WORDS) or f"The annotations are {', '.join(_WORDS)}."
                raise CompileError(f"there is no annotation {word}", token.span, hint)
            end = token.span.column + len(token.text.rstrip())
            value = replace(token.span, column=end - len(rest.strip()), end_column=end)
            line = min((n for n in first_on_line if n >= value.line), default=None)
            code = first_on_line[line] if line else value
            subject = replace(code, end_column=len(module.source.line(code.line)))
            self._all.append(Annotation(word, value, subject))

    def all(self, word: str) -> list[Annotation]:
        return [each for each in self._all if each.word == word]

    def last(self, word: str) -> Annotation | None:
        return next(reversed(self.all(word)), None)

    def on(self, declaration: Declaration, word: str) -> Annotation | None:
        lines = range(declaration.tokens[0].span.line, declaration.tokens[-1].span.line + 1)
        return next((each for each in self.all(word) if each.subject.line in lines), None)

    def check_places(self, declarations: Iterable[Declaration]) -> None:
        """Each annotation of a declaration must have exactly one."""
        unique = list(dict.fromkeys(declarations))
        for word in _ON_DECLARATIONS:
            owners = [self.on(declaration, word) for declaration in unique]
            for annotation in self.all(word):
                if owners.count(annotation) != 1:
                    raise CompileError(
                        f"it is not clear what this {MARKER} {word} belongs to",
                        annotation.value,
                        "Put it after or above one binding or field that has a line to itself.",
                    )
