"""The layout of a frame: the 64-bit slots that one worker passes to generated code."""

from playground.compiler.ir.nodes import MAX_FAULT_WORDS

CONTROL = 0  # the address of the slots that all workers share
SCRATCH = 1  # the address of this worker's shared arrays, local arrays and spilled variables
TILES = 2  # how many there are: blocks, or pieces of rows
BATCH = 3  # how many a worker claims at once
CURSOR = 4  # the next tile of this worker's batch
BATCH_END = 5
TILE_LENGTH = 6
TILES_PER_ROW = 7
THREAD = 8  # x, y and z of the first lane now running
FAULT_SITE = 11  # 0 until this worker faults
FAULT_THREAD = 12
FAULT_INDEX = 15
ARGUMENTS = FAULT_INDEX + MAX_FAULT_WORDS  # each array's address and shape, then the other values

# The shared slots lie on separate cache lines, since one is written often and the other polled.
NEXT_TILE = 0
STOP = 16
CONTROL_SLOTS = 32
