// Replaces the general form for the adapter's own i64.

// Rounds down, and gives 0 for a divisor of 0. Where a comparison makes the correction, NVIDIA's
// driver gets the result's lowest bit wrong.
fn floor_divide_i64(a: i64, b: i64) -> i64 {
    if (b == 0) { return 0li; }
    if (b + 1 == 0) { return 0li - a; }
    let quotient = a / b;
    let rest = a - quotient * b;
    return quotient + (((rest ^ b) & (rest | (0li - rest))) >> 63u);
}
