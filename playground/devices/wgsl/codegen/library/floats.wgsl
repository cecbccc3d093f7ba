// Exact operations on float32.

// Infinity and NaN have no literal, and are refused in constant expressions. A driver that
// foresees one may compute with it wrongly.
fn f32_from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits | u32(params.zero));
}

// Rounds once, where some drivers round twice. The last bit stands for the one that is dropped.
fn f32_from_u32(a: u32) -> f32 {
    return select(f32(i32(a)), 2.0 * f32(i32((a >> 1u) | (a & 1u))), a >= 0x80000000u);
}

fn magnitude_bits_f32(x: f32) -> u32 {
    return bitcast<u32>(x) & ~0x80000000u;
}

// Drivers assume that x == x, so NaN is found by its bits.
fn isnan_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

fn isinf_f32(x: f32) -> bool {
    return magnitude_bits_f32(x) == 0x7f800000u;
}

fn isfinite_f32(x: f32) -> bool {
    return magnitude_bits_f32(x) < 0x7f800000u;
}

fn equal_f32(a: f32, b: f32) -> bool {
    return a == b && !isnan_f32(a) && !isnan_f32(b);
}

fn not_equal_f32(a: f32, b: f32) -> bool {
    return !equal_f32(a, b);
}

// NaN wins, as in NumPy. The built-in leaves that to the adapter.
fn minimum_f32(a: f32, b: f32) -> f32 {
    return select(select(min(a, b), b, isnan_f32(b)), a, isnan_f32(a));
}

// NaN wins, as in NumPy. The built-in leaves that to the adapter.
fn maximum_f32(a: f32, b: f32) -> f32 {
    return select(select(max(a, b), b, isnan_f32(b)), a, isnan_f32(a));
}

fn copysign_f32(a: f32, b: f32) -> f32 {
    return bitcast<f32>(magnitude_bits_f32(a) | (bitcast<u32>(b) & 0x80000000u));
}

fn sign_f32(x: f32) -> f32 {
    return select(f32(x > 0.0) - f32(x < 0.0), x, isnan_f32(x));
}

// Hides a value from the driver. If it foresees a zero, it may drop a division by it, or take a
// product with it for zero even where the other factor is infinite or NaN.
fn unforeseen_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) | u32(params.zero));
}

fn hypot_f32(a: f32, b: f32) -> f32 {
    if (isinf_f32(a) || isinf_f32(b)) { return f32_from_bits(0x7f800000u); }
    let larger = maximum_f32(abs(a), abs(b));
    if (equal_f32(larger, 0.0)) { return larger; }
    // Halved, the divisor stays in the range where GPUs divide accurately.
    let half = select(1.0, 0.25, larger > 1.0);
    let ratio = (min(abs(a), abs(b)) * half) / unforeseen_f32(larger * half);
    return larger * sqrt(1.0 + ratio * ratio);
}

// The exact remainder, by long division of the fractions. WGSL's % rounds a quotient first.
fn fmod_f32(a: f32, b: f32) -> f32 {
    let a_bits = magnitude_bits_f32(a);
    let b_bits = magnitude_bits_f32(b);
    if (!isfinite_f32(a) || isnan_f32(b) || b_bits == 0) { return f32_from_bits(0x7fc00000u); }
    if (a_bits < b_bits) { return a; }
    let one = 1u << 23u;
    let a_power = max(a_bits >> 23u, 1u);
    let b_power = max(b_bits >> 23u, 1u);
    let divisor = b_bits - (b_power - 1) * one;
    var rest = (a_bits - (a_power - 1) * one) % divisor;
    for (var left = u32(a_power - b_power); left > 0u; left -= min(left, 8u)) {
        rest = (rest << min(left, 8u)) % divisor;
    }
    if (rest == 0) { return copysign_f32(0.0, a); }
    // As a float the remainder is exact, and only its exponent has to move.
    let bits = bitcast<u32>(f32(rest));
    let power = i32(bits >> 23u) + i32(b_power) - 150;
    let scaled = select(rest << u32(b_power - 1), u32(power) * one + bits % one, power > 0);
    return copysign_f32(bitcast<f32>(scaled), a);
}

// Python's %: the result has the sign of b.
fn modulo_f32(a: f32, b: f32) -> f32 {
    let rest = fmod_f32(a, b);
    let wraps = magnitude_bits_f32(rest) != 0u && (bitcast<i32>(a) ^ bitcast<i32>(b)) < 0;
    return copysign_f32(select(rest, rest + b, wraps), b);
}

// The quotient is whole but for rounding, and a half goes down, as in NumPy.
fn floor_divide_f32(a: f32, b: f32) -> f32 {
    let rest = select(fmod_f32(a, b), 0.0, magnitude_bits_f32(b) == 0u);
    let signs = bitcast<u32>(a) ^ bitcast<u32>(b);
    let wraps = magnitude_bits_f32(rest) != 0u && signs >= 0x80000000u;
    let quotient = unforeseen_f32(divide_f32(unforeseen_f32(a - rest), b)) - f32(wraps);
    let whole = select(floor(quotient), ceil(quotient), quotient - floor(quotient) > 0.5);
    return bitcast<f32>(magnitude_bits_f32(whole) | (signs & 0x80000000u));
}

// Zero, infinite or NaN.
fn is_special_f32(x: f32) -> bool {
    return magnitude_bits_f32(x) - 1u >= 0x7f7fffffu;
}

// The 24 digits of a number that is not special, with a leading one, and its exponent field. That
// of a subnormal number is below 1.
fn unpack_f32(x: f32) -> vec2<u32> {
    let size = magnitude_bits_f32(x);
    let shift = max(countLeadingZeros(size), 8u) - 8u;
    return vec2(((size << shift) & 0x7fffffu) | 0x800000u, max(size >> 23u, 1u) - shift);
}

// The bits of the float32 that is nearest to 26 digits with this exponent field. The last digit is
// set if any that would follow it are.
fn pack_f32(power: i32, digits: u32) -> u32 {
    let dropped = u32(clamp(3 - power, 2, 27));
    let rounded = (digits + (1u << (dropped - 1u)) - 1u + ((digits >> dropped) & 1u)) >> dropped;
    return min((u32(clamp(power, 1, 255) - 1) << 23u) + rounded, 0x7f800000u);
}
