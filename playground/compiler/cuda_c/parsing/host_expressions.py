"""The expressions that only host code can run: launches, `new`, `delete` and `throw`."""

from __future__ import annotations

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.parsing import declarators, expressions
from playground.compiler.cuda_c.parsing.cursor import Cursor
from playground.compiler.cuda_c.parsing.refusals import unsupported
from playground.compiler.cuda_c.scopes import Overloads
from playground.compiler.cuda_c.semantics import (
    conversions,
    initialisation,
    operands,
    operators,
    overloads,
)
from playground.compiler.cuda_c.semantics.operands import Functions
from playground.compiler.cuda_c.tree import Expression
from playground.compiler.cuda_c.types import BOOL, SIZE, VOID, Pointer
from playground.compiler.diagnostics import CompileError, Span

_IN_KERNEL = "Use an array of a fixed size, or one that the kernel is given."


def _library_call(p: Cursor, word: str, given: list[Expression], span: Span) -> Expression:
    if not isinstance(found := p.scope.look_up(f"__{word}"), Overloads):
        raise unsupported(f"{word} in a kernel", span, _IN_KERNEL * (word != "throw"))
    return overloads.call(Functions(span, VOID, word, found.functions), given, span)


def launch(p: Cursor, kernel: Expression, start: int) -> Expression:
    p.expect("<<<")
    outer, p.in_angles = p.in_angles, True
    settings = [expressions.initialiser(p)]
    while p.accept(","):
        settings.append(expressions.initialiser(p))
    p.in_angles = outer
    if not (p.text == p.peek() == p.peek(2) == ">"):
        raise p.unexpected(">>>")
    p.position += 3
    given, span = expressions.arguments(p), p.since(start)
    if not 2 <= len(settings) <= 4:
        hint = "Write <<<blocks, threads>>>, or <<<blocks, threads, shared bytes, stream>>>."
        raise CompileError("a launch takes two to four settings", span, hint)
    if isinstance(kernel, Functions):
        found = overloads.resolve(kernel, given, span)
        function, arguments = found.function, overloads.arguments_of(found, span)
        if not function.is_kernel:
            raise CompileError(f"{function.name} is no kernel", span, "Write __global__ before it.")
        kernel = tree.FunctionAddress(kernel.span, Pointer(function.signature), function)
    elif isinstance(
        signature := getattr((kernel := operands.value(kernel)).type, "to", None), types.Signature
    ):
        arguments = overloads.converted_arguments(signature, given, span)
    else:
        raise CompileError(f"{kernel.type} is no kernel", span)
    dim3 = p.scope.look_up("dim3")
    assert isinstance(dim3, types.CType)
    settings += [tree.Constant(span, types.INT, 0)] * (4 - len(settings))
    grid, block = (conversions.convert(each, dim3, "a launch's size") for each in settings[:2])
    shared = conversions.convert(settings[2], SIZE, "the shared memory's size")
    return tree.Launch(
        span, VOID, kernel, grid, block, shared, conversions.scalar(settings[3]), arguments
    )


def new(p: Cursor) -> Expression:
    start, place, count = p.position, None, None
    p.expect("new")
    if p.text == "(":
        place = expressions.arguments(p)[-1:]
    type = declarators.pointers(p, declarators.specifiers(p).type)
    if p.text == "[":
        with p.brackets("["):
            count = operands.converted(
                conversions.integer(expressions.expression(p), "a length"), SIZE
            )
        type = declarators.declarator(p, type, needs_name=False).type if p.text == "[" else type
    given: initialisation.Initialiser = None
    if p.text in ("(", "{"):
        given = expressions.arguments(p) if p.text == "(" else expressions.initialiser(p)
    span = p.since(start)
    if not type.size:
        raise CompileError(f"new cannot make a {type}", span)
    steps: list[Expression | None] = []

    def held(value: Expression) -> Expression:
        made = operands.temporary(value.type, span, lambda own: operands.initial_store(own, value))
        assert isinstance(made, tree.Temporary)
        steps.append(made)
        return operands.value(operands.name(made.variable, span))

    size: Expression = tree.Constant(span, SIZE, type.size)
    if count:
        size = operators.binary(p.scope, "*", count := held(count), size, span)
    if place and isinstance(types.decayed(place[0].type), Pointer):
        memory = operands.value(place[0])
    else:
        memory = _library_call(p, "new", [size, tree.Constant(span, BOOL, bool(count))], span)
    pointer = held(operands.converted(memory, Pointer(type)))
    if count:
        steps += _elements(
            operands.converted(pointer, Pointer(types.Array(type, None))), count, given
        )
    else:
        steps.append(initialisation.initialise(operands.dereference(pointer, span), given))
    return tree.Sequence(span, pointer.type, (*filter(None, steps), pointer))


def _elements(
    pointer: Expression, count: Expression, given: initialisation.Initialiser
) -> list[Expression | None]:
    span, array = pointer.span, operands.dereference(pointer, pointer.span)
    items = given.items if isinstance(given, operands.Braces) else []
    firsts = (
        operands.element(array, tree.Constant(span, types.LONG, n), span) for n in range(len(items))
    )
    rest = (
        initialisation.zeroed
        if given is not None
        else lambda own: initialisation.initialise(own, None)
    )
    stop = operands.converted(count, types.LONG)
    return [
        *map(initialisation.initialise, firsts, items),
        initialisation.for_elements(array, len(items), stop, rest),
    ]


def delete(p: Cursor) -> Expression:
    start = p.position
    p.expect("delete")
    if is_array := p.accept("["):
        p.expect("]")
    pointer, span = conversions.scalar(expressions.unary(p)), p.since(start)
    if not isinstance(pointer.type, Pointer):
        raise CompileError(f"delete takes a pointer, not {pointer.type}", span)

    def steps(target: tree.Lvalue) -> Expression:
        own, ending = operands.address(target), initialisation.destroy(target)
        if ending and is_array:
            raise unsupported(
                f"delete[] of {target.type}, which has a destructor,", span, "Use std::vector."
            )
        nothing = operands.sequence([], span)
        guarded = ending and tree.Conditional(
            span, VOID, conversions.condition(own), operands.converted(ending, VOID), nothing
        )
        given = [operands.converted(own, Pointer(VOID)), tree.Constant(span, BOOL, is_array)]
        return operands.sequence([guarded, _library_call(p, "delete", given, span)], span)

    return operands.sequence([operands.once(operands.dereference(pointer, span), steps)], span)


def throw(p: Cursor) -> Expression:
    start = p.position
    p.expect("throw")
    given = expressions.assignment(p)
    return _library_call(p, "throw", [given], p.since(start))
