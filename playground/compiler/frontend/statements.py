"""Lowers statements and control flow, and inlines helpers."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import assignments, bindings, closures, parts, spills, values
from playground.compiler.frontend.context import Context, Frame, Loop
from playground.compiler.frontend.conversions import Site, compile_time_range, items_in
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.expressions import condition, evaluate
from playground.compiler.frontend.iterators import item_of, length_of
from playground.compiler.frontend.printing import failed_assert
from playground.compiler.frontend.syntax import NO_EXCEPTIONS
from playground.compiler.frontend.values import Range, Static, Value, Zipped
from playground.compiler.frontend.variables import UNASSIGNED, Carried, Environment, merge
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.limits import MAX_LOOP_NESTING, MAX_UNROLL
from playground.compiler.lowering.scalars import Traits


def lower_function(context: Context, frame: Frame, arguments: dict[str, Value]) -> ir.Block:
    definition = frame.definition
    context.frames.append(frame)
    context.sources[definition.span.source] = None
    with context.capture() as statements:
        for parameter in definition.parameters:
            value, span = arguments[parameter.name], parameter.span
            spills.assign(context, parameter.name, value, definition.node, span, is_parameter=True)
        _lower_block(context, definition.body)
        end = merge([*frame.ends, frame.environment])
        if frame.returns:
            frame.result = _merged_result(context)
        frame.environment = end
        for parameter_name, name in frame.borrowed.items():
            if (last := bindings.read(context, parameter_name, definition.span)) is not None:
                frame.changed[name] = last
    context.frames.pop()
    return (*(ir.Declare(v, span=definition.span) for v in frame.undeclared), *statements)


def inline(
    call: Site, definition: Definition, arguments: dict[str, Value], enclosing: Frame | None = None
) -> Value:
    context, node, span, caller = call.context, call.node, call.span, call.context.frame
    label = ir.Label(span.text if span.line == span.end_line else f"{definition.name}(...)")
    # One node can make several calls, as a chain of comparisons does.
    site = node, context.calls_made[caller.path, node]
    context.calls_made[caller.path, node] += 1
    target = context.target_name, context.target_source
    with context.nested(span):
        frame = Frame(definition, label, (*caller.calls, site), (*caller.path, site), context.depth)
        frame.borrowed = parts.borrowed(context, definition, arguments, node)
        frame.enclosing = enclosing
        body = lower_function(context, frame, arguments)
    context.target_name, context.target_source = target
    if body:
        context.emit(ir.Scope(label, body, span=span))
    result = values.NONE if frame.result is None else frame.result
    if frame.changed:
        result = values.map_leaves(result, context.hold)
    for name, value in frame.changed.items():
        bindings.assign(context, name, value, site, span)
    return result


def _merged_result(context: Context) -> Value | None:
    frame = context.frame
    falls_off = frame.environment is not None
    frame.environment = merge(frame.returns)
    result = bindings.read(context, "return", frame.definition.span)
    if falls_off and result != values.NONE:
        raise CompileError(
            f"{frame.definition.name} returns a value on some paths but not on all",
            frame.definition.span,
            "End it with a return statement.",
        )
    return result


def _lower_block(context: Context, body: Sequence[ast.stmt]) -> None:
    for node in body:
        if context.frame.environment is None:
            return
        context.count_step(node)
        context.frame.statement, context.frame.reads = node, []
        _lower(context, node)


def _lower(context: Context, node: ast.stmt) -> None:
    match node:
        case ast.Assign(targets, value):
            assignments.lower_assignment(context, targets, value)
        case ast.AnnAssign(_, _, value) if value:
            assignments.lower_annotated(context, node, value)
        case ast.AugAssign():
            assignments.lower_update(context, node)
        case ast.If():
            _lower_if(context, node)
        case ast.For() | ast.While() if node.orelse:
            _lower_with_else(context, node)
        case ast.For():
            _lower_for(context, node)
        case ast.While():
            _lower_while(context, node)
        case ast.Break() | ast.Continue():
            _lower_jump(context, node)
        case ast.Return():
            _lower_return(context, node)
        case ast.FunctionDef(name):
            function = closures.define(context, node, partial(evaluate, context))
            bindings.assign(context, name, function, node, context.span(node))
        case ast.Assert():
            _lower_assert(context, node)
        case ast.Raise():
            _lower_raise(context, node)
        case ast.Pass() | ast.AnnAssign() | ast.Expr(ast.Constant()):
            pass
        case ast.Expr(value):
            with context.capture() as effects:
                result = evaluate(context, value)
            context.emit(*effects)
            acts = effects and isinstance(value, ast.Call | ast.BoolOp)
            if result != values.NONE and not acts and context.dialect.refuses_unused_values:
                hints = {ast.Compare: "To assign, write one =.", ast.Name: "To call it, add ()."}
                hint = hints.get(type(value), "Assign the value, or store it in an array.")
                raise context.error(node, "this line has no effect", hint)
        case _:
            raise context.error(node, "a kernel cannot use this kind of statement")


def _header(context: Context, node: ast.stmt, last: ast.expr) -> Span:
    """The span of a compound statement up to the end of its condition or range."""
    end = context.span(last)
    return replace(context.span(node), end_line=end.end_line, end_column=end.end_column)


def _lower_if(context: Context, node: ast.If) -> None:
    test, frame = condition(context, node.test), context.frame
    if isinstance(test, ir.Const):
        _lower_block(context, node.body if test.value else node.orelse)
        return
    before = frame.environment
    with context.nested(context.span(node)):
        with context.branch(test, _header(context, node, node.test)):
            _lower_block(context, node.body)
        after_body, frame.environment = frame.environment, before
        with context.otherwise():
            _lower_block(context, node.orelse)
    frame.environment = merge([after_body, frame.environment])


def _lower_assert(context: Context, node: ast.Assert) -> None:
    """A thread that fails the assert returns, so that later code can rely on the condition."""
    span = context.span(node)
    if isinstance(node.test, ast.Tuple) and node.test.elts:
        hint = "Leave out the parentheses around the condition and the message."
        raise context.error(node.test, "this asserts a tuple, which is always true", hint)
    test = condition(context, node.test)
    if build.is_constant(test, True):
        return
    with context.capture() as failure:
        message = evaluate(context, node.msg) if node.msg else Static("")
        fault = failed_assert(Site(context, node), message)
        context.emit(fault, ir.Return(span=span))
    if not isinstance(test, ir.Const):
        context.emit(ir.If(build.negate(test), tuple(failure), span=span))
    elif context.is_conditional or fault.values:
        context.emit(*failure)
        context.frame.environment, context.has_jumped = None, True
    else:
        hint = "Its condition is false already at compile time."
        raise CompileError(f"{fault.message}{fault.assertion}", span, hint)


def _lower_raise(context: Context, node: ast.Raise) -> None:
    span = context.span(node)
    if not context.dialect.exceptions:
        raise CompileError("a kernel cannot use exceptions", span, NO_EXCEPTIONS)
    raised = ast.unparse(node.exc) if node.exc else "an exception"
    fault = ir.Fault(f"the kernel raised {raised[:200]}", "", span=span)
    context.emit(fault, ir.Return(span=span))
    context.frame.environment, context.has_jumped = None, True


def _lower_jump(context: Context, node: ast.Break | ast.Continue) -> None:
    context.has_jumped |= context.is_conditional
    frame, span = context.frame, context.span(node)
    loop, environment = frame.loops[-1], frame.environment or {}
    if isinstance(node, ast.Break) and loop.node in frame.past_else:
        past, breaks = frame.past_else[loop.node]
        breaks.append(environment)
        context.emit(ir.Exit(past, span=span))
    elif isinstance(node, ast.Break):
        loop.breaks.append(environment)
        label, jump = loop.break_label, ir.Break(span=span)
        context.emit(ir.Exit(label, span=span) if label else jump)
    else:
        loop.continues.append(environment)
        label = loop.continue_label
        context.emit(ir.Exit(label, span=span) if label else ir.Continue(span=span))
    frame.environment = None


def _lower_return(context: Context, node: ast.Return) -> None:
    frame, span = context.frame, context.span(node)
    value = evaluate(context, node.value) if node.value else values.NONE
    context.has_jumped |= context.is_conditional
    frame.ends.append(frame.environment or {})
    if frame.label is None:
        if value != values.NONE:
            raise context.error(
                node, "a kernel cannot return a value", "Store it in an array: out[i] = value."
            )
        context.emit(ir.Return(span=span))
    elif context.depth == frame.depth and not frame.returns and not frame.loops:
        frame.result = value
    else:
        spills.assign(context, "return", value, node, span)
        frame.returns.append(frame.environment or {})
        context.emit(ir.Exit(frame.label, span=span))
    frame.environment = None


def _begin_loop(context: Context, node: ast.For | ast.While) -> dict[str, Carried]:
    """Adds the loop's own assignments to those that reach its top."""
    if context.loop_depth >= MAX_LOOP_NESTING:
        raise context.error(node, f"loops are nested more than {MAX_LOOP_NESTING} deep here")
    frame = context.frame
    before = frame.environment or {}
    held = {name: bindings.possible_values(context, frame, name) for name in before}
    changed = bindings.may_change([node], held)
    carried = {name: context.webs.carried((frame.path, node, name)) for name in changed}
    for item in carried.values():
        item.time = context.steps
    frame.environment = before | {n: before.get(n, UNASSIGNED) | {c} for n, c in carried.items()}
    frame.loops.append(
        Loop(node, lazies_before=context.lazies, reads_before=len(context.lazy_reads))
    )
    context.loop_depth += 1
    return carried


def _end_loop(context: Context, carried: dict[str, Carried], finished: Environment | None) -> None:
    frame = context.frame
    loop = frame.loops.pop()
    context.loop_depth -= 1
    for lazy, span in context.lazy_reads[loop.reads_before :]:  # a later trip reads them again
        if lazy.serial < loop.lazies_before:
            context.require_unchanged(lazy, span)
    again = merge([frame.environment, *loop.continues]) or {}
    for name, item in carried.items():
        context.webs.carry(item, again.get(name, frozenset()) | {item})
    frame.environment = merge([finished, *loop.breaks])


def _lower_with_else(context: Context, node: ast.For | ast.While) -> None:
    """Each `break` leaves a scope that holds both the loop and its `else`."""
    frame, label = context.frame, ir.Label("")
    breaks: list[Environment] = []
    frame.past_else[node] = label, breaks
    with context.capture() as body:
        if isinstance(node, ast.For):
            _lower_for(context, node)
        else:
            _lower_while(context, node)
        with context.nested(context.span(node)):
            _lower_block(context, node.orelse)
    _emit_scope(context, label if breaks else None, body, context.span(node))
    frame.environment = merge([frame.environment, *breaks])


def _lower_while(context: Context, node: ast.While) -> None:
    span = _header(context, node, node.test)
    carried = _begin_loop(context, node)
    evaluate_test = partial(condition, context, node.test)
    with context.nested(context.span(node)), context.while_loop(evaluate_test, span) as test:
        top = context.frame.environment
        if not build.is_constant(test, False):
            _lower_block(context, node.body)
    _end_loop(context, carried, None if build.is_constant(test, True) else top)


def _lower_for(context: Context, node: ast.For) -> None:
    span = _header(context, node, node.iter)
    iterable = evaluate(context, node.iter)
    context.note_holder(node, iterable, span)
    if isinstance(iterable, Zipped) or values.is_array(iterable):
        whole = Range((0, length_of(Site(context, node.iter), iterable), 1))
        _count(context, node, whole, values.map_leaves(iterable, context.hold), span)
    elif values.has_items(iterable):
        held = values.map_leaves(items_in(iterable, span), context.hold)
        _unroll(
            context, node, assignments.one_by_one(context, held if isinstance(held, tuple) else ())
        )
    elif isinstance(iterable, Range) and iterable.unrolled:
        trips = compile_time_range(iterable, context.span(node.iter))
        if len(trips[: MAX_UNROLL + 1]) > MAX_UNROLL:
            raise context.error(
                node.iter,
                f"a loop can be unrolled for up to {MAX_UNROLL:,} trips",
                "Use a plain range, or unroll only an inner loop.",
            )
        _unroll(
            context,
            node,
            (n if context.dialect.weak_numbers else context.index(n, span) for n in trips),
        )
    elif isinstance(iterable, Range):
        _count(context, node, iterable, None, span)
    else:
        raise values.AxesError(
            f"a loop cannot run over {values.describe(iterable)}",
            context.span(node.iter),
            "Write for k in range(n).",
        )


def _count(context: Context, node: ast.For, trips: Range, array: Value | None, span: Span) -> None:
    """A run-time loop over a range, or over the first axis of `array`."""
    kinds = [context.kind(bound) for bound in trips.bounds]
    wide = any(kind.wide or not (kind.weak or Type.I32.includes(kind.type)) for kind in kinds)
    traits = Traits.WIDE if wide else Traits.NONE
    huge = any(kind.type is Type.U64 for kind in kinds) and context.dialect.weak_numbers
    type = context.common_kind(trips.bounds, span).type if huge else Type.I64
    carried = _begin_loop(context, node)
    top = context.frame.environment
    name = getattr(node.target, "id", "") if array is None and not node.orelse else ""
    counter = ir.Variable(name or "k", type)
    context.unchanging.add(counter)
    with (
        context.range_loop(counter, trips.bounds, span) as read,
        context.nested(context.span(node)),
    ):
        value: Value = (position := context.python_int(read, traits))
        if array is not None:
            value = item_of(Site(context, node.iter), array, position)
        binding = name and bindings.bind(
            context, name, value, node.target, context.span(node.target)
        )
        if binding and not binding.web.stored:
            context.variables[binding.web] = (counter,)
            context.owners[counter] = name
        else:  # the name lives on after the loop, or something else assigns it too
            assignments.assign_all(context, [node.target], value)
        _lower_block(context, node.body)
    _end_loop(context, carried, top)


def _unroll(context: Context, node: ast.For, items: Iterable[Value]) -> None:
    frame, span = context.frame, _header(context, node, node.iter)
    path, whole = frame.path, ir.Label("")
    loop = Loop(node, break_label=whole)
    frame.loops.append(loop)
    with context.capture() as trips:
        for number, value in enumerate(items):
            if frame.environment is None:
                break
            context.count_step(node)
            frame.path = (*path, node, number)
            loop.continue_label, loop.continues = ir.Label(""), []
            with context.capture() as trip:
                assignments.assign_all(context, [node.target], value)
                _lower_block(context, node.body)
            _emit_scope(context, loop.continue_label if loop.continues else None, trip, span)
            frame.environment = merge([frame.environment, *loop.continues])
    frame.path = path
    frame.loops.pop()
    _emit_scope(context, whole if loop.breaks else None, trips, span)
    frame.environment = merge([frame.environment, *loop.breaks])


def _emit_scope(
    context: Context, label: ir.Label | None, body: list[ir.Statement], span: Span
) -> None:
    context.emit(*([ir.Scope(label, tuple(body), span=span)] if label else body))
