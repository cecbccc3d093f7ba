"""Small changes to a kernel's text, one at a time."""

import ast
import copy

_OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add, ast.Div],
    ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Mod],
    ast.Mod: [ast.FloorDiv],
    ast.BitAnd: [ast.BitOr],
    ast.BitXor: [ast.BitOr],
    ast.LShift: [ast.RShift],
    ast.RShift: [ast.LShift],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
_PAIRS = ("max", "min"), ("sin", "cos"), ("floor", "ceil"), ("exp", "exp2"), ("int", "round")
_FUNCTIONS = {a: b for pair in _PAIRS for a, b in (pair, pair[::-1])}


def mutants(text, random):
    """(what was changed, the new text) for each change that can be made, in a random order."""
    tree, seen = ast.parse(text), {ast.unparse(ast.parse(text))}
    inside = {n for top in tree.body if isinstance(top, ast.FunctionDef) for n in _body(top)}
    nodes = [(place, node) for place, node in enumerate(ast.walk(tree)) if node in inside]
    changes = [(place, node, new) for place, node in nodes for new in _replacements(node)]
    random.shuffle(changes)
    for place, node, new in changes:
        changed = ast.parse(text)
        target = list(ast.walk(changed))[place]
        mutant = ast.unparse(ast.fix_missing_locations(_Swap(target, new).visit(changed)))
        if mutant not in seen:
            seen.add(mutant)
            before, after = (ast.unparse(n).partition("\n")[0] for n in (node, new))
            yield f"line {node.lineno}: {before} -> {after}", mutant


def _body(function):
    return (node for statement in function.body for node in ast.walk(statement))


class _Swap(ast.NodeTransformer):
    def __init__(self, old, new):
        self._old, self._new = old, new

    def visit(self, node):
        return self._new if node is self._old else self.generic_visit(node)


def _with(node, **changes):
    changed = copy.copy(node)
    vars(changed).update(changes)
    return changed


def _combined(node, operator, number):
    return ast.BinOp(node, operator(), ast.Constant(number))


def _replacements(node):
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op):
            yield from (_with(node, op=other()) for other in _OPERATORS.get(type(op), ()))
        case ast.Compare(ops=[op, *rest]):
            yield from (_with(node, ops=[new(), *rest]) for new in _OPERATORS.get(type(op), ()))
    match node:
        case ast.Constant(float(value)):
            others = (value * 1.00001, value * 1.001, value / 10) if value else (1e-4,)
            yield from map(ast.Constant, others)
        case ast.Constant(int(value)) if not isinstance(value, bool):
            yield from (ast.Constant(value + 1), ast.Constant(abs(value - 1)))
        case ast.UnaryOp(ast.USub() | ast.Not(), operand):
            yield operand
        case ast.BinOp(left, ast.Add() | ast.Mult(), right):  # the same but for rounding
            yield _with(node, left=right, right=left)
        case ast.Call(ast.Name("range"), [stop]):
            yield _with(node, args=[_combined(stop, ast.Sub, 1)])
            yield _with(node, args=[ast.Constant(1), stop])
        case ast.Call(ast.Name("range"), [start, stop, *step]):
            yield _with(node, args=[start, _combined(stop, ast.Sub, 1), *step])
        case ast.Name(name, ast.Load()) if name in _FUNCTIONS:
            yield _with(node, id=_FUNCTIONS[name])
        case ast.Attribute(attr=name) if name in _FUNCTIONS:
            yield _with(node, attr=_FUNCTIONS[name])
        case ast.Subscript(ast.Name(), ast.Tuple([first, second]) as both):
            yield _with(node, slice=_with(both, elts=[second, first]))
        case ast.Subscript(ast.Name(), ast.Name() as index, ast.Load()):
            before = [_combined(index, ast.Sub, 1), ast.Constant(0)]
            yield _with(node, slice=ast.Call(ast.Name("max"), before, []))
        case ast.If(orelse=[]):
            yield _with(node, test=ast.Constant(True))
        case ast.Expr(ast.Call()) | ast.AugAssign():
            yield ast.Pass()
        case ast.Assign([ast.Subscript()], value):
            yield ast.Pass()
            yield _with(node, value=_combined(value, ast.Mult, 1.000004))
            yield _with(node, value=_combined(_combined(value, ast.Mult, 3), ast.Div, 3))
