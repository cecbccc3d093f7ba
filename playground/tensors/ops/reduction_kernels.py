"""The two kernels behind every reduction.

Each cuts the reduced axis into as many parts as `out` has columns. With one part it writes the
answers. With more it writes a summary of each, which a further launch merges.
"""

from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.row_access import lane_start, load_items, part_length
from playground.tensors.ops.summaries import (
    Summary,
    answer,
    get,
    merge,
    merge_across_row,
    nothing,
    put,
    single,
)
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    Number,
    block_idx,
    clamp,
    f32,
    global_idx,
    index,
    thread_idx,
    unroll,
)

# A float total loses accuracy with each addition in a row, so a thread adds up runs of this many
# values, and then the runs.
RUN = 8


def run_type(x: Array, TOTAL: Number) -> Number:
    """A run of f32 is short enough to stay f32, even if the runs are then added in f64."""
    return f32 if x.dtype.kind == "f" and x.dtype.itemsize <= 4 else TOTAL


def summarise(x: Array, extras: Array, at: Number, origin: Number, OP: str, WIDTH: int) -> Summary:
    """The summary of WIDTH neighbours in a row, each less the origin."""
    if extras is not None:  # x holds the summaries of an earlier launch
        assert WIDTH == 1, "summaries are read one at a time"
        return get(x, extras, at, OP)
    items, first = load_items(x, at, WIDTH), at[1]
    summary = single(origin.dtype(items[0]) - origin, first, OP)
    for k in unroll(range(1, WIDTH)):
        summary = merge(summary, single(origin.dtype(items[k]) - origin, first + k, OP), OP)
    return summary


@library_kernel(
    block="LANES, max(THREADS // LANES, 1)",
    over="out.shape[0], out.shape[1] * LANES",
    choices={"LANES": (32, 64, 128, 256)},
)
def reduce_rows(
    x: Array,
    out: Array,
    out_extras: Array = None,
    x_extras: Array = None,
    divisor: Number = None,
    given_length: Number = None,
    OP: Comptime[str] = "sum",
    TOTAL: Comptime[Number] = f32,
    LANES: Comptime[int] = 256,
    THREADS: Comptime[int] = 256,
    WIDTH: Comptime[int] = 4,
    STEPS: Comptime[int] = RUN,
) -> None:
    """Reduces x (rows, n) to out (rows, parts), with LANES threads for each part.

    A GPU's thread loads STEPS vectors at once. With 0 it loops, which suits a CPU's prefetcher.
    Giving the `part_length` saves each thread its divisions.
    """
    row, part, lane = global_idx.y, block_idx.x, thread_idx.x
    length = part_length(x.shape[1], out.shape[1]) if given_length is None else given_length
    start, stop = part * length, min((part + 1) * length, x.shape[1])
    total = nothing(OP, TOTAL)
    if row < x.shape[0]:
        # Distances from the first element keep the digits that a large mean would round away.
        origin = run_type(x, TOTAL)(x[row, 0] if OP in ("var", "std") and x_extras is None else 0)
        step, whole = LANES * WIDTH, max(stop // WIDTH * WIDTH, start)
        own = start + lane_start(WIDTH)
        if STEPS:
            for offset in range(0, min(whole - start, length), STEPS * step):
                run = nothing(OP, origin.dtype)
                for k in unroll(range(STEPS)):
                    # With no branch around them, a GPU's loads overlap.
                    i = own + offset + k * step
                    one = summarise(x, x_extras, (row, min(i, whole - WIDTH)), origin, OP, WIDTH)
                    run = merge(run, one if i < whole else nothing(OP, origin.dtype), OP)
                total = merge(total, run, OP)
        else:
            even = min(whole - start, length) // step * step  # every lane has elements this far
            for offset in range(0, even, RUN * step):
                run = nothing(OP, origin.dtype)
                for k in range(clamp((even - offset) // step, 0, RUN)):
                    at = row, own + offset + k * step
                    run = merge(run, summarise(x, x_extras, at, origin, OP, WIDTH), OP)
                total = merge(total, run, OP)
            own += even
            if own < whole:
                total = merge(total, summarise(x, x_extras, (row, own), origin, OP, WIDTH), OP)
        if WIDTH > 1 and whole + lane < stop:  # the end of the row, which fills no vector
            total = merge(total, summarise(x, None, (row, whole + lane), origin, OP, 1), OP)
    total = merge_across_row(total, OP, LANES, max(THREADS // LANES, 1))
    if row < x.shape[0] and lane == 0:
        if out_extras is None:
            out[row, part] = answer(total, divisor, OP)
        else:
            put(out, out_extras, (row, part), total)


@library_kernel(over="x.shape[0] * out.shape[1], x.shape[2]")
def reduce_columns(
    x: Array,
    out: Array,
    out_extras: Array = None,
    divisor: Number = None,
    ways: int = 1,
    OP: Comptime[str] = "sum",
    TOTAL: Comptime[Number] = f32,
) -> None:
    """Reduces x (outer, n, inner) to out (outer * inner, parts), with one thread for each part."""
    line, inner = index()
    n, parts = x.shape[1], out.shape[1]
    outer, part = divmod(line, parts)
    length = (n - 1) // parts + 1
    # `ways` parts take the rows of one stretch in turn, so that neighbouring threads read
    # neighbouring memory even if the last axis is short. It divides the number of parts.
    start = part // ways * ways * length + part % ways
    origin = run_type(x, TOTAL)(x[outer, 0, inner] if OP in ("var", "std") else 0)
    total = nothing(OP, TOTAL)
    for first in range(0, length, RUN):
        run = nothing(OP, origin.dtype)
        for k in range(RUN):
            i = start + (first + k) * ways
            if first + k < length and i < n:
                run = merge(run, single(origin.dtype(x[outer, i, inner]) - origin, i, OP), OP)
        total = merge(total, run, OP)
    at = outer * x.shape[2] + inner, part
    if out_extras is None:
        out[at] = answer(total, divisor, OP)
    else:
        put(out, out_extras, at, total)
