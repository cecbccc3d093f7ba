// Division and square root of $T, where the adapter's own are correctly rounded.

// Hidden from the driver, it cannot become a product with a reciprocal, or join another quotient.
fn divide_$T(a: $T, b: $T) -> $T {
    return unforeseen_$T(a / unforeseen_$T(b));
}

// Hidden from the driver, the root cannot cancel against a square.
fn sqrt_$T(x: $T) -> $T {
    return unforeseen_$T(sqrt(x));
}
