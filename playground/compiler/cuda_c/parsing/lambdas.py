"""Lambdas. Each is a struct with a field for what it captures, and a call operator."""

from __future__ import annotations

from dataclasses import dataclass, field

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.parsing import declarators, expressions, functions
from playground.compiler.cuda_c.parsing.cursor import Cursor
from playground.compiler.cuda_c.parsing.refusals import unsupported
from playground.compiler.cuda_c.scopes import Scope, is_library
from playground.compiler.cuda_c.semantics import initialisation, operands
from playground.compiler.cuda_c.semantics.templates import has_placeholder
from playground.compiler.diagnostics import CompileError, Span


@dataclass
class Closure:
    outer: Cursor
    record: types.Record
    this: tree.Variable
    modes: dict[str, str] = field(default_factory=dict)  # "&" or "=", by name; "" is the default
    fields: dict[tree.Variable, types.Field] = field(default_factory=dict)
    values: dict[str, initialisation.Initialiser] = field(default_factory=dict)

    def capture(self, variable: tree.Variable, span: Span) -> tree.Lvalue:
        if variable not in self.fields:
            mode = self.modes.get(variable.name) or self.modes.get("")
            if mode is None:
                hint = f"Put {variable.name} in its square brackets, or & for every variable."
                raise CompileError(f"the lambda does not capture {variable.name}", span, hint)
            value, name = expressions.variable_value(self.outer, variable, span), variable.name
            by_reference = mode == "&" and name != "this"
            type = types.Reference(value.type) if by_reference else types.plain(value.type)
            self.fields[variable], self.values[name] = self.record.add_field(name, type), value
        own = operands.dereference(operands.value(operands.name(self.this, span)), span)
        return expressions.field_value(own, self.fields[variable], span)


def lambda_expression(p: Cursor) -> tree.Expression:
    start, scope = p.position, Scope(p.scope)
    record = scope.record = types.Record("a lambda", scope)
    type = types.Struct(record)
    closure = Closure(p, record, tree.Variable("the lambda", types.Pointer(type), p.token.span))
    with p.brackets("["):
        while p.text != "]" and (not closure.modes or p.accept(",")):
            mode = p.advance().text if p.text in ("&", "=") else "="
            closure.modes[p.advance().text if p.token.kind == "name" else ""] = mode
            if p.text == "=":
                raise unsupported("a capture with a value", p.token.span, "Put it in a variable.")
    p.accept("__host__"), p.accept("__device__"), p.accept("__host__")
    found = declarators.Declarator(types.AUTO, p.since(start))
    if p.text == "(":
        declarators.function_suffix(p, found)
    signature = (
        found.type if isinstance(found.type, types.Signature) else types.Signature(types.AUTO, ())
    )
    if any(map(has_placeholder, signature.parameters)):
        raise unsupported("a lambda with an auto parameter", found.span, "Write its type.")
    parameters = [closure.this, *(tree.Variable(n.name, n.type, n.span) for n in found.parameters)]
    defaults = [each.default for each in found.parameters]
    made = tree.Function(
        "operator()", signature, found.span, parameters, defaults, types.with_const(type)
    )
    made.specifiers, made.is_library = frozenset(["__host__", "__device__"]), is_library(found.span)
    inner = p.fork(Scope(p.scope))
    inner.function, inner.closure, inner.jumps = made, closure, ()
    body = functions.body(inner, made)
    made.parse_body, p.position = lambda: body, inner.position
    scope.add_function(made.name, made, made.span)
    record.complete()
    span = p.since(start)
    held = operands.temporary(
        type, span, lambda own: initialisation.initialise_fields(own, closure.values)
    )
    return tree.Load(span, type, held)
