// As in Python, these look at the magnitude of a $T.

fn bit_count_$T(a: $T) -> $T {
    return $T(countOneBits(u32($SIZE)));
}

fn bit_length_$T(a: $T) -> $T {
    return $T(32u - countLeadingZeros(u32($SIZE)));
}
