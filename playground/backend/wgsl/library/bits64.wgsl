// As in Python, these look at the magnitude of a $T. The built-ins take only 32 bits.

fn bit_count_$T(a: $HELD) -> $HELD {
    let ones = countOneBits($SPLIT($SIZE));
    return $JOIN(vec2(ones.x + ones.y, 0u));
}

fn bit_length_$T(a: $HELD) -> $HELD {
    let words = $SPLIT($SIZE);
    let lengths = vec2(32u, 64u) - countLeadingZeros(words);
    return $JOIN(vec2(select(lengths.y, lengths.x, words.y == 0u), 0u));
}
