"""Runs each statement for all the threads that are at it, before the next one starts.

A variable takes the type of the value that is assigned, so a kernel must give one type to the
assignments that reach one read, apart from a total that starts as a weak number.
"""

import ast
import math
from functools import partial
from types import SimpleNamespace

import numpy as np

from lockstep import memory, values
from lockstep.memory import Array
from lockstep.values import BOOL, OPERATORS, TYPES, Struct, Vector, cast, choose, is_weak


def evaluate(text, launch, arguments):
    """Runs the last function of the text, changing its arrays. Gives what it prints."""
    program = Program(text, launch)
    arguments = [Array(a) if isinstance(a, np.ndarray) else a for a in arguments]
    program.call(program.kernel, np.ones(launch.threads, bool), *arguments)
    return "".join(program.printed)


class Masked(partial):
    """A function whose first argument is the mask."""


class Program:
    def __init__(self, text, launch):
        self.printed = [""] * launch.threads
        thread = np.arange(launch.threads)
        self.names = {
            **values.FUNCTIONS,
            **launch.coordinates(),
            "barrier": lambda: None,
            "load": Masked(memory.load),
            "store": Masked(memory.store),
            "print": Masked(self.print),
            "atomic": SimpleNamespace(**{k: Masked(f) for k, f in memory.ATOMICS.items()}),
            "local": partial(self.allocate, thread),
            "replace": _replace,
        }
        if launch.block:
            groups = memory.Subgroups(launch)
            functions = [name for name in vars(memory.Subgroups) if not name.startswith("_")]
            self.names["shared"] = partial(self.allocate, thread // math.prod(launch.block))
            self.names["subgroup"] = SimpleNamespace(
                lane=groups.lane, **{name: Masked(getattr(groups, name)) for name in functions}
            )
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef):
                self.kernel, self.names[node.name] = node, Masked(self.call, node)
            elif isinstance(node, ast.ClassDef):
                self.names[node.name] = partial(_construct, self.struct(node))

    def struct(self, node):
        fields = [field for field in node.body if isinstance(field, ast.AnnAssign)]
        members = {
            "names": [field.target.id for field in fields],
            "casts": [getattr(field.annotation, "attr", None) for field in fields],
            "methods": {f.name: f for f in node.body if isinstance(f, ast.FunctionDef)},
        }
        return type(node.name, (Struct,), members)

    def allocate(self, owners, shape, to_type):
        shape = shape if isinstance(shape, tuple) else (shape,)
        return Array(np.zeros((owners[-1] + 1, *shape), to_type(0).dtype), (owners,))

    def call(self, function, mask, *arguments):
        names = [parameter.arg for parameter in function.args.args]
        frame = Frame(self, dict(zip(names, arguments, strict=True)))
        frame.run(function.body, mask)
        return frame.result

    def print(self, mask, *items, sep=" ", end="\n"):
        for thread in np.flatnonzero(mask):
            self.printed[thread] += sep.join(_show(item, "", thread) for item in items) + end


class Text(list):
    """An f-string, as pairs of a value and a format."""


def _show(value, spec, thread):
    if isinstance(value, Text):
        return "".join(_show(*piece, thread) for piece in value)
    if isinstance(value, tuple):
        labels = [f"{name}=" for name in getattr(value, "names", ())] or [""] * len(value)
        items = (label + _show(v, spec, thread) for label, v in zip(labels, value, strict=True))
        name = {Vector: "vec", tuple: ""}.get(type(value), type(value).__name__)
        return f"{name}({', '.join(items)})"
    if isinstance(value, np.ndarray):
        value = value[thread % value.size].item()
    return format(value, spec)


def _construct(kind, *fields):
    pairs = zip(fields, kind.casts, strict=True)
    return kind(cast(field, np.dtype(to)) if to else field for field, to in pairs)


def _replace(struct, **changes):
    fields = dict(zip(struct.names, struct, strict=True)) | changes
    return _construct(type(struct), *fields.values())


def _assigned(mask, new, old):
    """What a variable holds once the threads of the mask have assigned to it."""
    if isinstance(new, tuple) and type(old) is type(new) and len(old) == len(new):
        return type(new)(_assigned(mask, *pair) for pair in zip(new, old, strict=True))
    if isinstance(new, np.ndarray) and (
        is_weak(old) or (isinstance(old, np.ndarray) and old.dtype == new.dtype)
    ):
        return np.where(mask, new, cast(old, new.dtype))
    return new


class Frame:
    """One call of a function. A statement's method gives the mask of the threads that go on."""

    def __init__(self, program, variables):
        self.program, self.variables = program, variables
        self.result, self.loops = None, []

    def run(self, body, mask):
        for node in body:
            mask = getattr(self, f"run_{type(node).__name__}")(node, mask)
        return mask

    def run_Expr(self, node, mask):
        self.value(node.value, mask)
        return mask

    def run_Pass(self, node, mask):
        return mask

    def run_Assert(self, node, mask):
        assert (self.holds(node.test, mask) == mask).all(), "an assert of the kernel fails"
        return mask

    def run_Assign(self, node, mask):
        value = self.value(node.value, mask)
        for target in node.targets:
            self.assign(target, value, mask)
        return mask

    def run_AnnAssign(self, node, mask):
        self.assign(
            node.target, cast(self.value(node.value, mask), TYPES[node.annotation.id]), mask
        )
        return mask

    def run_AugAssign(self, node, mask):
        target = node.target
        if isinstance(target, ast.Subscript):  # Python evaluates the index once
            self.variables["[]"] = self.value(target.slice, mask)
            target = ast.Subscript(target.value, ast.Name("[]"))
        self.assign(target, self.value(ast.BinOp(target, node.op, node.value), mask), mask)
        return mask

    def run_If(self, node, mask):
        taken = self.holds(node.test, mask)
        arms = (node.body, taken), (node.orelse, mask & ~taken)
        first, second = (self.run(body, part) if part.any() else part for body, part in arms)
        return first | second

    def run_Return(self, node, mask):
        if node.value:
            self.result = _assigned(mask, self.value(node.value, mask), self.result)
        return np.zeros_like(mask)

    def run_Break(self, node, mask):
        self.loops[-1].finished |= mask
        return np.zeros_like(mask)

    def run_Continue(self, node, mask):
        self.loops[-1].continuing |= mask
        return np.zeros_like(mask)

    def run_While(self, node, mask):
        return self.loop(node.body, mask, lambda _, active: self.holds(node.test, active))

    def run_For(self, node, mask):
        function = getattr(getattr(node.iter, "func", None), "id", None)
        if function == "range":
            bounds = [self.value(bound, mask) for bound in node.iter.args]
            start, stop, step = [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1][:3]
            dtype = values.widened(values.meet(*bounds))
            start, stop, step = (cast(v, dtype).astype(object) for v in (start, stop, step))

            def enter(trip, active):
                counter = start + trip * step
                active = active & np.where(step > 0, counter < stop, counter > stop)
                self.assign(node.target, np.where(active, counter, 0).astype(dtype), active)
                return active
        else:
            if function == "unroll":
                bounds = [self.value(bound, mask) for bound in node.iter.args[0].args]
                items = [cast(trip, values.I32) for trip in range(*bounds)]
            else:
                items = self.value(node.iter, mask)

            def enter(trip, active):
                if trip < len(items):
                    self.assign(node.target, items[trip], active)
                return active & (trip < len(items))

        return self.loop(node.body, mask, enter)

    def loop(self, body, mask, enter):
        self.loops.append(loop := SimpleNamespace(finished=np.zeros_like(mask)))
        trip = 0
        while mask.any():
            entering = enter(trip, mask)
            loop.finished |= mask & ~entering
            loop.continuing = np.zeros_like(mask)
            mask = self.run(body, entering) | loop.continuing if entering.any() else entering
            trip += 1
        return self.loops.pop().finished

    def assign(self, target, value, mask):
        if isinstance(target, ast.Name):
            self.variables[target.id] = _assigned(mask, value, self.variables.get(target.id))
            return
        if isinstance(target, ast.Tuple):
            for part, item in zip(target.elts, value, strict=True):
                self.assign(part, item, mask)
            return
        whole = self.value(target.value, mask)
        if isinstance(whole, Struct):
            self.assign(target.value, _replace(whole, **{target.attr: value}), mask)
            return
        is_item = isinstance(target, ast.Subscript)
        index = self.value(target.slice, mask) if is_item else "xyzw".index(target.attr)
        if isinstance(whole, Array):
            whole.set(mask, index, value)
        else:
            items = (np.where(index == k, cast(value, v.dtype), v) for k, v in enumerate(whole))
            self.assign(target.value, Vector(items), mask)

    def holds(self, node, mask):
        return mask & cast(self.value(node, mask), BOOL)

    def value(self, node, mask):
        """Both arms of a choice are evaluated even with an empty mask, since both give its type."""
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return self.variables[name] if name in self.variables else self.program.names[name]
            case ast.Tuple(items):
                return tuple(self.value(item, mask) for item in items)
            case ast.JoinedStr(pieces):
                return Text(self.piece(piece, mask) for piece in pieces)
            case ast.UnaryOp(op, operand):
                return OPERATORS[type(op).__name__](self.value(operand, mask))
            case ast.BinOp(left, op, right):
                a, b, name = self.value(left, mask), self.value(right, mask), type(op).__name__
                if isinstance(a, Struct):
                    return self.program.call(a.methods[f"__{name.lower()}__"], mask, a, b)
                return OPERATORS[name](a, b)
            case ast.BoolOp(op, [first, *others]):
                result = self.value(first, mask)
                for other in others:
                    goes_on = cast(result, BOOL) == isinstance(op, ast.And)
                    result = choose(goes_on, self.value(other, mask & goes_on), result)
                return result
            case ast.Compare(left, [op, *more], [right, *others]):
                a, self.variables["<"] = self.value(left, mask), self.value(right, mask)
                result = OPERATORS[type(op).__name__](a, self.variables["<"])
                if more:
                    return self.holds(ast.Compare(ast.Name("<"), more, others), mask & result)
                return result
            case ast.IfExp(test, body, orelse):
                taken = self.holds(test, mask)
                return choose(taken, self.value(body, taken), self.value(orelse, mask & ~taken))
            case ast.Attribute(whole, name):
                return self.attribute(self.value(whole, mask), name, mask)
            case ast.Slice(lower, upper, step):
                return slice(*(part and self.value(part, mask) for part in (lower, upper, step)))
            case ast.Subscript(whole, index):
                return self.item(self.value(whole, mask), self.value(index, mask), mask)
            case ast.Call(function, arguments, keywords):
                function = self.value(function, mask)
                arguments = [self.value(argument, mask) for argument in arguments]
                keywords = {keyword.arg: self.value(keyword.value, mask) for keyword in keywords}
                return function(*[mask] * isinstance(function, Masked), *arguments, **keywords)
        raise NotImplementedError(ast.unparse(node))

    def piece(self, node, mask):
        if isinstance(node, ast.Constant):
            return node.value, ""
        spec = "".join(part.value for part in node.format_spec.values) if node.format_spec else ""
        return self.value(node.value, mask), spec

    def attribute(self, whole, name, mask):
        if isinstance(whole, Struct):
            if name in whole.methods:
                return partial(self.program.call, whole.methods[name], mask, whole)
            return (
                partial(_replace, whole) if name == "_replace" else whole[whole.names.index(name)]
            )
        if name in values.METHODS:
            return partial(values.METHODS[name], whole)
        return whole["xyzw".index(name)] if isinstance(whole, Vector) else getattr(whole, name)

    def item(self, whole, index, mask):
        if isinstance(whole, Array):
            return whole.get(mask, index)
        if isinstance(index, slice):
            return type(whole)(whole[index])
        if is_weak(index):
            return whole[index]
        assert ((index >= 0) & (index < len(whole)) | ~mask).all(), "an index is out of bounds"
        result = whole[0]
        for position, item in enumerate(whole):
            result = choose(index == position, item, result)
        return result
