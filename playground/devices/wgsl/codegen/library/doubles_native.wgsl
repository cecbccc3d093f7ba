// For adapters that have f64.

// The shift hides from NVIDIA's driver how few of the bits are used, which it can get wrong.
fn words_of_f64(x: f64) -> vec2<u32> {
    return split_u64(bitcast<u64>(x) >> u32(params.zero));
}

fn f64_from_words(words: vec2<u32>) -> f64 {
    return bitcast<f64>(join_u64(words));
}

// Infinity and NaN have no literal, and are refused in constant expressions. A driver that
// foresees one may compute with it wrongly.
fn f64_from_bits(bits: u64) -> f64 {
    return bitcast<f64>(bits | u64(params.zero));
}

// Hides a value from the driver, which can then neither fold it nor regroup the work that made it.
fn unforeseen_f64(x: f64) -> f64 {
    return bitcast<f64>(bitcast<u64>(x) | u64(params.zero));
}

// Rounded once, and neither fused nor regrouped with another operation.
fn strict_add(a: f64, b: f64) -> f64 {
    return unforeseen_f64(a) + unforeseen_f64(b);
}

fn strict_subtract(a: f64, b: f64) -> f64 {
    return unforeseen_f64(a) - unforeseen_f64(b);
}

fn strict_multiply(a: f64, b: f64) -> f64 {
    return unforeseen_f64(a) * unforeseen_f64(b);
}

fn equal_f64(a: f64, b: f64) -> bool {
    return a == b && !isnan_f64(a) && !isnan_f64(b);
}

// x * 2^count, in two steps because the power itself may be out of range.
fn scale_f64(x: f64, count: i32) -> f64 {
    return strict_multiply(strict_multiply(x, power_of_two(count >> 1u)), power_of_two(count - (count >> 1u)));
}

// Both terms are exact, so the sum is rounded once.
fn f64_from_u64(a: vec2<u32>) -> f64 {
    return unforeseen_f64(f64(a.y) * 0x1p32 + f64(a.x));
}

fn f64_from_i64(a: vec2<u32>) -> f64 {
    return unforeseen_f64(f64(bitcast<i32>(a.y)) * 0x1p32 + f64(a.x));
}
