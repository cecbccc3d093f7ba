// Division and square root of $T, where the adapter's own are correctly rounded.

// Hidden from the driver, the divisor cannot be turned into a rounded reciprocal.
fn divide_$T(a: $T, b: $T) -> $T {
    return a / unforeseen_$T(b);
}

// Hidden from the driver, the root cannot cancel against a square.
fn sqrt_$T(x: $T) -> $T {
    return unforeseen_$T(sqrt(x));
}
