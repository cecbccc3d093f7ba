// Division and square root of f32, where fma rounds once. probes.py checks the reciprocal and the
// root of every significand before these are used.

// Correctly rounded, which WGSL's own / is not: a step of Newton's method on the exact error.
// The zero keeps the driver from cancelling b against its reciprocal.
fn reciprocal_f32(b: f32) -> f32 {
    let estimate = 1.0 / bitcast<f32>(bitcast<i32>(b) | params.zero);
    let error = fma(-b, estimate, 1.0);
    return select(estimate, fma(estimate, error, estimate), abs(error) < 1.0);
}

// Correctly rounded, which WGSL's own / is not: Markstein's step on the exact remainder. The scaling
// keeps every value in range, so that only the last product can overflow or underflow.
fn divide_f32(a: f32, b: f32) -> f32 {
    let scale = select(0x1p32f, 0x1p-32f, max(abs(a), abs(b)) > 0x1p64f);
    let back = select(0.5f, 2.0f, abs(a) > abs(b));
    let above = unforeseen_f32(a * scale);
    let below = unforeseen_f32(b * (scale * back));
    let inverse = reciprocal_f32(below);
    let estimate = unforeseen_f32(above * inverse);
    let rest = fma(-below, estimate, above);
    return select(estimate, fma(rest, inverse, estimate), abs(rest) < abs(above)) * back;
}

// Correctly rounded, which WGSL's own sqrt is not: a step of Newton's method on the exact error.
fn sqrt_f32(x: f32) -> f32 {
    let small = x < 0x1p-64f;
    let square = unforeseen_f32(x * select(1.0, 0x1p64f, small));
    let inverse = inverseSqrt(square);
    let estimate = unforeseen_f32(square * inverse);
    let root = fma(fma(-estimate, estimate, square), unforeseen_f32(0.5 * inverse), estimate);
    let unchanged = magnitude_bits_f32(square) == 0u || bitcast<u32>(square) == 0x7f800000u;
    return select(root * select(1.0, 0x1p-32f, small), square, unchanged);
}
