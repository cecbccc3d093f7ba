// The 64-bit integer type $T as a low and a high word.

fn is_negative_$T(a: vec2<u32>) -> bool {
    return $SIGNED && a.y >= 0x80000000u;
}

fn add_$T(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let low = a.x + b.x;
    return vec2(low, a.y + b.y + u32(low < a.x));
}

fn subtract_$T(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn negative_$T(a: vec2<u32>) -> vec2<u32> {
    return subtract_$T(vec2(0u), a);
}

fn multiply_$T(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return multiply_wide(a.x, b.x) + vec2(0u, a.x * b.y + a.y * b.x);
}

fn equal_$T(a: vec2<u32>, b: vec2<u32>) -> bool {
    return all(a == b);
}

fn not_equal_$T(a: vec2<u32>, b: vec2<u32>) -> bool {
    return any(a != b);
}

fn less_$T(a: vec2<u32>, b: vec2<u32>) -> bool {
    if (is_negative_$T(a) != is_negative_$T(b)) { return is_negative_$T(a); }
    return a.y < b.y || (a.y == b.y && a.x < b.x);
}

fn less_equal_$T(a: vec2<u32>, b: vec2<u32>) -> bool {
    return !less_$T(b, a);
}

fn greater_$T(a: vec2<u32>, b: vec2<u32>) -> bool {
    return less_$T(b, a);
}

fn greater_equal_$T(a: vec2<u32>, b: vec2<u32>) -> bool {
    return !less_$T(a, b);
}

fn minimum_$T(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_$T(b, a));
}

fn maximum_$T(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_$T(a, b));
}

fn abs_$T(a: vec2<u32>) -> vec2<u32> {
    return select(a, negative_$T(a), is_negative_$T(a));
}

// Written with select and any, this can crash NVIDIA's compiler.
fn sign_$T(a: vec2<u32>) -> vec2<u32> {
    let high = 0u - u32(is_negative_$T(a));
    return vec2(high | min(a.x | a.y, 1u), high);
}

fn shift_left_$T(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    if (count.y != 0u || count.x >= 64u) { return vec2(0u); }
    if (count.x >= 32u) { return vec2(0u, a.x << (count.x - 32u)); }
    return vec2(a.x << count.x, (a.y << count.x) | ((a.x >> 1u) >> (31u - count.x)));
}

fn shift_right_$T(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    // A negative number is shifted as its complement, so that ones come in.
    let fill = vec2(0u - u32(is_negative_$T(a)));
    let b = a ^ fill;
    if (count.y != 0u || count.x >= 64u) { return fill; }
    if (count.x >= 32u) { return vec2(b.y >> (count.x - 32u), 0u) ^ fill; }
    return vec2((b.x >> count.x) | ((b.y << 1u) << (31u - count.x)), b.y >> count.x) ^ fill;
}

// Rounds down, and gives 0 for a divisor of 0.
fn floor_divide_$T(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    if (all(b == vec2(0u))) { return b; }
    let size = divide_sizes(abs_$T(a), abs_$T(b));
    if (is_negative_$T(a) == is_negative_$T(b)) { return size; }
    return select(~size, negative_$T(size), all(multiply_$T(size, abs_$T(b)) == abs_$T(a)));
}

fn modulo_$T(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(subtract_$T(a, multiply_$T(floor_divide_$T(a, b), b)), b, all(b == vec2(0u)));
}

fn quotient_$T(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return floor_divide_$T(a, b);
}

fn remainder_$T(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return modulo_$T(a, b);
}

fn from_end_$T(index: vec2<u32>, length: vec2<u32>) -> vec2<u32> {
    let moved = add_$T(index, length);
    return select(index, moved, is_negative_$T(index) && !is_negative_$T(moved));
}

fn pow_$T(base: vec2<u32>, exponent: vec2<u32>) -> vec2<u32> {
    var result = vec2(1u, 0u);
    var square = base;
    for (var bits = exponent; less_$T(vec2(0u), bits); bits = shift_right_$T(bits, vec2(1u, 0u))) {
        if ((bits.x & 1u) == 1u) { result = multiply_$T(result, square); }
        square = multiply_$T(square, square);
    }
    return result;
}

// As in Python, of the magnitude.
fn bit_count_$T(a: vec2<u32>) -> vec2<u32> {
    let ones = countOneBits(abs_$T(a));
    return vec2(ones.x + ones.y, 0u);
}

fn bit_length_$T(a: vec2<u32>) -> vec2<u32> {
    let lengths = vec2(32u, 64u) - countLeadingZeros(abs_$T(a));
    return vec2(select(lengths.y, lengths.x, abs_$T(a).y == 0u), 0u);
}

fn ${T}_from_i32(a: i32) -> vec2<u32> {
    return vec2(bitcast<u32>(a), bitcast<u32>(a >> 31u));
}

fn ${T}_from_u32(a: u32) -> vec2<u32> {
    return vec2(a, 0u);
}

fn i32_from_$T(a: vec2<u32>) -> i32 {
    return bitcast<i32>(a.x);
}

fn u32_from_$T(a: vec2<u32>) -> u32 {
    return a.x;
}

fn f32_from_$T(a: vec2<u32>) -> f32 {
    // The top 32 bits, with a last bit that stands for all below, round as the whole number does.
    let size = abs_$T(a);
    let dropped = vec2(32u - countLeadingZeros(size.y), 0u);
    let top = shift_right_u64(size, dropped);
    let inexact = any(shift_left_u64(top, dropped) != size);
    let result = f32_from_u32(top.x | u32(inexact)) * bitcast<f32>((dropped.x + 127u) << 23u);
    return select(result, -result, is_negative_$T(a));
}

// Truncates and saturates; NaN gives 0.
fn ${T}_from_f32(x: f32) -> vec2<u32> {
    if (isnan_f32(x) || abs(x) < 1.0) { return vec2(0u); }
    if (x >= $ABOVE) { return $HIGHEST; }
    if (x <= $BOTTOM) { return $LOWEST; }
    let bits = magnitude_bits_f32(x);
    let top = vec2(0u, (bits << 8u) | 0x80000000u);
    let size = shift_right_u64(top, vec2(190u - (bits >> 23u), 0u));
    return select(size, negative_$T(size), x < 0.0);
}
