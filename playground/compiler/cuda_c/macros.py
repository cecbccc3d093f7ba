"""Macros: their definitions, and their expansion with `#`, `##` and rescanning."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from playground.compiler.cuda_c.tokens import Token, kind_of, refuse_damage, spelling
from playground.compiler.diagnostics import CompileError, Span, counted

MAX_EXPANDED_TOKENS = 200_000
MAX_MACRO_DEPTH = 100
_BUILT_IN = ("__LINE__", "__FILE__", "__COUNTER__")

# What is left to read, last first. A string marks the end of the expansion of the macro so named.
Pending = list[Token | str]


@dataclass(frozen=True, eq=False)
class Macro:
    name: str
    body: tuple[Token, ...]
    parameters: tuple[str, ...] | None = None  # None if it takes no brackets
    variadic: bool = False  # whether the last parameter takes all remaining arguments


BUILT_IN_MACROS = {name: Macro(name, ()) for name in _BUILT_IN}


def parse_definition(name: Token, rest: list[Token]) -> Macro:
    """The macro that `#define name rest` defines."""
    parameters, variadic = None, False
    if rest and rest[0].text == "(" and not rest[0].spaced:
        close = next((i for i, token in enumerate(rest) if token.text == ")"), None)
        if close is None:
            raise CompileError(f"the parameters of {name.text} have no closing )", rest[0].span)
        listed, rest = rest[1:close], rest[close + 1 :]
        if variadic := bool(listed) and listed[-1].text == "...":
            dots = listed.pop()
            if not listed or listed[-1].text == ",":
                listed.append(dots._replace(kind="name", text="__VA_ARGS__"))
        for i, token in enumerate(listed):
            if (token.text != "," or token is listed[-1]) if i % 2 else token.kind != "name":
                refuse_damage(token)
                hint = "They have no types: #define SQUARE(x) ((x) * (x))"
                raise CompileError("a macro's parameters are names and commas", token.span, hint)
        parameters = tuple(token.text for token in listed[::2])
        if len(set(parameters)) < len(parameters):
            raise CompileError(f"two parameters of {name.text} have the same name", name.span)
        for token, after in zip(rest, [*rest[1:], name], strict=False):
            if token.text == "#" and (after is name or after.text not in parameters):
                hint = "A directive, such as #pragma, cannot be part of a macro."
                raise CompileError("# must come before a macro's parameter", token.span, hint)
    for token in rest[:1] + rest[-1:]:
        if token.text == "##":
            raise CompileError("## needs something to join on each side", token.span)
    return Macro(name.text, tuple(rest), parameters, variadic)


class Expander:
    """A macro is hidden while its own expansion is read, and its name there stays a name."""

    def __init__(self, given: Mapping[str, Macro]) -> None:
        self.macros = dict(given)
        self._given = given
        self._hidden: set[str] = set()
        self._depth = self._spent = self._counter = 0

    def spend(self, tokens: int, span: Span) -> None:
        self._spent += tokens
        if self._spent > MAX_EXPANDED_TOKENS:
            message = f"macros and includes give more than {MAX_EXPANDED_TOKENS:,} tokens"
            raise CompileError(message, span, "Use a loop or a function in place of the macro.")

    def expand(
        self,
        tokens: list[Token],
        more: Callable[[], list[Token]] = list,
        in_condition: bool = False,
    ) -> list[Token]:
        """`more` gives the text after the next directives, for arguments that run past them."""
        macros, done = self.macros, list[Token]()
        pending: Pending = [*reversed(tokens)]
        while pending:
            token = pending.pop()
            if isinstance(token, str):
                self._hidden.discard(token)
            elif token.text not in macros or token.painted:
                done.append(token)
            elif token.text in self._hidden or (in_condition and _is_asked_about(done)):
                done.append(token._replace(painted=True))
            elif macros[token.text].parameters is None or self._opens(pending):
                self._invoke(token, pending, more)
            else:
                done.append(token)
        return done

    def _opens(self, pending: Pending) -> bool:
        following = next((each for each in reversed(pending) if isinstance(each, Token)), None)
        return following is not None and following.text == "("

    def _invoke(self, name: Token, pending: Pending, more: Callable[[], list[Token]]) -> None:
        macro, span = self.macros[name.text], name.span
        if self._depth + len(self._hidden) >= MAX_MACRO_DEPTH:
            raise CompileError(f"macros are nested more than {MAX_MACRO_DEPTH} deep", span)
        if macro is BUILT_IN_MACROS.get(name.text):
            pending.append(self._built_in(name))
            return
        arguments: dict[str, list[Token]] = {}
        if macro.parameters is not None:
            given, end = self._collect(macro, name, pending, more)
            if end.source is span.source and end.end_line >= span.end_line and not span.expansions:
                span = Span(span.source, span.line, span.column, end.end_line, end.end_column)
            arguments = _bind(macro, given, span)
        tokens = self._substitute(macro, arguments, span)
        if tokens:
            tokens[0] = tokens[0]._replace(spaced=name.spaced)
        self._hidden.add(macro.name)
        pending.append(macro.name)
        pending += reversed(tokens)

    def _built_in(self, name: Token) -> Token:
        if name.text == "__FILE__":
            return name._replace(kind="string", text=f'"{_escaped(name.span.source.name)}"')
        self._counter += name.text == "__COUNTER__"
        number = name.span.line if name.text == "__LINE__" else self._counter - 1
        return name._replace(kind="number", text=str(number))

    def _collect(
        self, macro: Macro, name: Token, pending: Pending, more: Callable[[], list[Token]]
    ) -> tuple[list[list[Token]], Span]:
        """Takes the bracketed arguments off `pending`. The span is the closing bracket's."""
        arguments: list[list[Token]] = [[]]
        most = len(macro.parameters or ()) if macro.variadic else -1
        depth = 0
        while True:
            if not pending:
                pending += reversed(more())
            if not pending:
                raise CompileError(f"the arguments of {macro.name} have no closing )", name.span)
            token = pending.pop()
            if isinstance(token, str):
                self._hidden.discard(token)
                continue
            depth += (token.text == "(") - (token.text == ")")
            if not depth:
                self.spend(sum(map(len, arguments)), name.span)
                return arguments, token.span
            if depth == 1 and token.text == "," and len(arguments) != most:
                arguments.append([])
            elif depth > 1 or token.text != "(":
                hidden = token.text in self._hidden
                arguments[-1].append(token._replace(painted=True) if hidden else token)

    def _substitute(
        self, macro: Macro, arguments: dict[str, list[Token]], span: Span
    ) -> list[Token]:
        body, done = macro.body, list[Token]()
        traced = self._given.get(macro.name) is not macro
        expanded: dict[str, list[Token]] = {}
        has_left = False  # whether the left operand of a `##` gave any tokens
        self.spend(1, span)
        for i, token in enumerate(body):
            quoting = macro.parameters is not None
            if token.text == "##" or (token.text == "#" and quoting):
                continue
            place = span
            if traced:
                trace = (*span.expansions, (macro.name, token.span))
                place = Span(
                    span.source, span.line, span.column, span.end_line, span.end_column, trace
                )
            quoted = quoting and i > 0 and body[i - 1].text == "#"
            first = i - quoted
            joined = first > 0 and body[first - 1].text == "##"
            rest = macro.variadic and token.text == (macro.parameters or ("",))[-1]
            if joined and rest and not quoted and has_left and done[-1].text == ",":
                # GNU's `, ##__VA_ARGS__` drops the comma if there are no such arguments.
                if token.text not in arguments:
                    done.pop()
                    has_left = False
                done += arguments.get(token.text, ())
                self.spend(len(arguments.get(token.text, ())), span)
                continue
            if token.text not in arguments and not rest:
                piece = [Token(token.kind, token.text, place)]
            elif quoted:
                piece = [Token("string", _quoted(arguments.get(token.text, [])), place)]
            elif joined or (i + 1 < len(body) and body[i + 1].text == "##"):
                piece = arguments.get(token.text, [])
            else:
                if token.text not in expanded:
                    self._depth += 1
                    expanded[token.text] = self.expand(arguments.get(token.text, []))
                    self._depth -= 1
                piece = expanded[token.text]
            if piece and joined and has_left:
                done[-1] = _pasted(done[-1], piece[0], place)
                self.spend(len(done[-1].text) // 8, span)
            elif piece:
                kind, text, where, _, painted = piece[0]
                done.append(Token(kind, text, where, body[first].spaced, painted))
            done += piece[1:]
            has_left = bool(piece) or (joined and has_left)
            self.spend(len(piece) + (len(piece[0].text) // 8 if quoted else 0), span)
        return done


def _is_asked_about(before: list[Token]) -> bool:
    """Whether the next name is the operand of `defined`."""
    texts = [token.text for token in before[-2:]]
    return texts[-1:] == ["defined"] or texts == ["defined", "("]


def _bind(macro: Macro, given: list[list[Token]], span: Span) -> dict[str, list[Token]]:
    """Each parameter's argument. A variadic parameter that was given nothing has no entry."""
    parameters = macro.parameters or ()
    least = len(parameters) - macro.variadic
    if given == [[]] and not least:
        return {}
    if not least <= len(given) <= len(parameters):
        takes = "at least " * macro.variadic + counted(least, "argument")
        hint = "A comma between < > or { } also separates arguments: put ( ) around such a one."
        message = f"the macro {macro.name} takes {takes}, not {len(given)}"
        raise CompileError(message, span, hint if len(given) > least > 0 else "")
    return dict(zip(parameters, given, strict=False))


def _pasted(left: Token, right: Token, span: Span) -> Token:
    text = left.text + right.text
    if (kind := kind_of(text)) is None:
        raise CompileError(f"## cannot join {left.text} and {right.text} into one token", span)
    return Token(kind, text, span, left.spaced)


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _quoted(tokens: list[Token]) -> str:
    for token in tokens:
        refuse_damage(token)
    escaped = [
        token._replace(text=_escaped(token.text)) if token.kind in ("string", "char") else token
        for token in tokens
    ]
    return f'"{spelling(escaped)}"'
