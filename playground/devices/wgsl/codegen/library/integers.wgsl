// Python's meaning for integers of type $T, which has 32 bits.

// Rounds down, and gives 0 for a divisor of 0. Signed % is wrong on some drivers, so it is not used.
fn floor_divide_$T(a: $T, b: $T) -> $T {
    if (b == 0) { return $T(0); }
    if (b < $T(0) && b + 1 == 0) { return $T(0) - a; }
    let quotient = a / b;
    return quotient - $T(quotient * b != a && (a < $T(0)) != (b < $T(0)));
}

fn modulo_$T(a: $T, b: $T) -> $T {
    return select(a - floor_divide_$T(a, b) * b, $T(0), b == 0);
}

// A negative index counts from the end.
fn from_end_$T(index: $T, length: $T) -> $T {
    return select(index, index + length, index < $T(0) && index + length >= $T(0));
}

fn pow_$T(base: $T, exponent: $T) -> $T {
    var result = $T(1);
    var square = base;
    for (var bits = exponent; bits > 0; bits >>= 1u) {
        if ((bits & 1) == 1) { result *= square; }
        square *= square;
    }
    return result;
}

// WGSL's own shifts take the count modulo 32.
fn shift_left_$T(a: $T, count: $T) -> $T {
    return select($T(0), a << u32(count), count >= 0 && count < 32);
}

fn shift_right_$T(a: $T, count: $T) -> $T {
    return select($T(0) - $T(a < $T(0)), a >> u32(count), count >= 0 && count < 32);
}

fn sign_$T(a: $T) -> $T {
    return $T(a > 0) - $T(a < $T(0));
}

fn bit_count_$T(a: $T) -> $T {
    return $T(countOneBits(u32($SIZE)));
}

fn bit_length_$T(a: $T) -> $T {
    return $T(32u - countLeadingZeros(u32($SIZE)));
}
