"""Random integers, and streams of random numbers, in the kernel language."""

from __future__ import annotations

from typing import Any, NamedTuple

from playground.compiler.language import own

_INTEGER_STREAM = 0xD1B54A32D192ED03  # changes the key, so that these are independent of the floats


def integers(key: Any, counter: Any, low: Any, high: Any) -> Any:
    """64 bits are scaled to the range, so no number is likelier than another by over 2**-32."""
    assert low < high, "random.integers needs a low that is below its high"
    bits = own.random_word(own.u64(key) ^ own.u64(_INTEGER_STREAM), counter)
    count = own.u64(high) - own.u64(low)
    if count >> 32 != 0:
        return int(own.i64(own.u64(low) + bits % count))
    scaled = (bits >> 32) * count + ((bits & 0xFFFFFFFF) * count >> 32)
    return int(low) + int(own.u32(scaled >> 32))


class Stream(NamedTuple):
    """Its count of draws is in a local array, so a helper advances its caller's stream."""

    key: Any
    drawn: Any

    def advance(self) -> Any:
        count = self.drawn[0]
        self.drawn[0] = count + own.u64(1)
        return count

    def uniform(self, low: Any = None, high: Any = None) -> Any:
        number = own.random.uniform(self.key, self.advance())
        if low is None and high is None:
            return number
        assert low is not None and high is not None, "uniform takes both low and high, or neither"
        return low + (high - low) * number

    def normal(self) -> Any:
        return own.random.normal(self.key, self.advance())

    def integers(self, low: Any, high: Any) -> Any:
        return own.random.integers(self.key, self.advance(), low, high)


def stream(seed: Any, counter: Any) -> Any:
    drawn = own.local(1, own.u64)
    drawn[0] = 0
    return Stream(own.random_word(seed, counter), drawn)
