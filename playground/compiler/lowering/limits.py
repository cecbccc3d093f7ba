"""Limits on the size of a kernel. They keep every compiler behind ours out of trouble."""

MAX_SOURCE_CHARACTERS = 200_000  # of one cell or one function
MAX_NESTING = 40  # branches, loops and helper calls inside one another; each `elif` counts
MAX_LOOP_NESTING = 12
MAX_EXPRESSION_NESTING = 60
MAX_UNROLL = 4_096  # trips of one unrolled loop, and items of one tuple
MAX_VECTOR = 16  # items of a vector, and elements of an array that is computed on in registers
MAX_LISTED = 256  # elements of an array that is written out item by item
MAX_LOCAL_BYTES = 32 * 1024  # for one thread; drivers take minutes over much more
MAX_STATEMENTS = 20_000  # once loops are unrolled and helpers inlined
MAX_EXPRESSIONS = 200_000  # and their parts, likewise
MAX_NESTED_ITEMS = 20_000  # of the tuples and structs in one variable
MAX_CONSTANT_BITS = 1_000
