"""Says whether a mutant is wrong, with plain launches and NumPy. It uses nothing of `comparison`.

Its float64 kernel comes from rewriting the text, where the verdict's comes from rewriting the IR.
"""

import ast

import numpy as np

import playground as pg

# Relative differences in float64. Between the two lie float32's last digits, where a mutant is
# neither the same nor visibly different, and either verdict is right.
SAME, DIFFERENT = 1e-9, 1e-6


class _InFloat64(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        node.body = [self.visit(statement) for statement in node.body]
        return node

    def visit_Constant(self, node):
        return _cast(node) if isinstance(node.value, float) else node

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if isinstance(node.op, ast.Div):
            node.left = ast.BinOp(node.left, ast.Mult(), _cast(ast.Constant(1)))
        return node

    def visit_Name(self, node):
        if node.id == "sqrt":  # whose operand may be an integer
            return ast.Name("wide_sqrt")
        return node


def _cast(node):
    return ast.Call(ast.Name("f64"), [node], [])


def wide_sqrt(x):
    return pg.sqrt(x * pg.f64(1))


def _wide(value):
    return (
        value.astype(np.float64)
        if np.asarray(value).dtype.kind == "f" and np.ndim(value)
        else value
    )


def outputs(subject, text, wide):
    values = {n: v.copy() if isinstance(v, np.ndarray) else v for n, v in subject.values.items()}
    if wide:
        tree = ast.parse(text.replace("f32", "f64"))
        tree.body = [
            _InFloat64().visit(n) if isinstance(n, ast.FunctionDef) else n for n in tree.body
        ]
        text = ast.unparse(ast.fix_missing_locations(tree))
        values = {name: _wide(value) for name, value in values.items()}
    subject.kernel(text, wide_sqrt=wide_sqrt).on("sim")(**values)
    return [values[name] for name in subject.outputs]


def difference(ours, theirs):
    """The largest, relative to the element or, near zero, to the middling element."""
    largest = 0.0
    for a, b in zip(ours, theirs, strict=True):
        apart = ~((a == b) | ((a != a) & (b != b)))
        if not apart.any():
            continue
        if b.dtype.kind != "f" or not np.isfinite([a[apart], b[apart]]).all():
            return np.inf
        scale = abs(b[apart]) + np.median(abs(b[np.isfinite(b)])) + 1e-300
        largest = max(largest, float((abs(a[apart] - b[apart]) / scale).max()))
    return largest


def classify(subject, text, original):
    """The mutant's class, and how far it is from the original, whose two results are given."""
    narrow, wide = original
    try:
        real = outputs(subject, text, wide=False)
    except pg.KernelError:
        return "refused", np.inf
    try:
        apart = difference(outputs(subject, text, wide=True), wide)
    except pg.KernelError:  # as when a float has become an index
        apart = difference(real, narrow)
        return "wrong" if apart > 1e-2 else "borderline", apart
    shown = difference(real, narrow)
    if apart <= SAME:  # the formula is the same, but it may have become unstable
        return "equivalent" if shown < 1e-3 else "wrong" if shown > 1 else "borderline", shown
    return "wrong" if apart > DIFFERENT and shown else "borderline", apart
