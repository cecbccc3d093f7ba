struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    over_0: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<storage, read_write> i32_values: array<i32>;
@group(0) @binding(3) var<storage, read_write> u32_values: array<u32>;
@group(0) @binding(4) var<storage, read_write> i64_values: array<vec2<u32>>;
@group(0) @binding(5) var<storage, read_write> f32_values: array<f32>;
@group(0) @binding(6) var<storage, read_write> f64_values: array<vec2<u32>>;

fn kernel(index_0: i32) {
    let i = index_0;
    let a = i32_values[i];
    let b = i32_values[0];
    y[i] = y[i] + f32(a + b);
    y[i] = y[i] + f32(a - b);
    y[i] = y[i] + f32(a * b);
    y[i] = y[i] + f32(floor_divide_i32(a, b));
    y[i] = y[i] + f32(modulo_i32(a, b));
    y[i] = y[i] + f32(max(a, 0) / max(b, 1));
    y[i] = y[i] + f32(max(a, 0) % max(b, 1));
    y[i] = y[i] + f32(i32(floor_divide_u32(u32(abs(a)), u32(abs(b)))) * sign_i32(a) * sign_i32(b));
    y[i] = y[i] + f32(i32(modulo_u32(u32(abs(a)), u32(abs(b)))) * sign_i32(a));
    y[i] = y[i] + f32(from_end_i32(a, b));
    y[i] = y[i] + f32(pow_i32(a, max(b, 0)));
    y[i] = y[i] + f32(-a);
    y[i] = y[i] + f32(a & b);
    y[i] = y[i] + f32(a | b);
    y[i] = y[i] + f32(a ^ b);
    y[i] = y[i] + f32(~a);
    y[i] = y[i] + f32(shift_left_i32(a, b));
    y[i] = y[i] + f32(shift_right_i32(a, b));
    y[i] = y[i] + f32(bit_count_i32(a));
    y[i] = y[i] + f32(bit_length_i32(a));
    y[i] = y[i] + f32(a == b);
    y[i] = y[i] + f32(a != b);
    y[i] = y[i] + f32(a < b);
    y[i] = y[i] + f32(a <= b);
    y[i] = y[i] + f32(a > b);
    y[i] = y[i] + f32(a >= b);
    y[i] = y[i] + f32(abs(a));
    y[i] = y[i] + f32(sign_i32(a));
    y[i] = y[i] + f32(min(a, b));
    y[i] = y[i] + f32(max(a, b));
    i32_values[i] = i32_from_f32(y[i]);
    let a_1 = u32_values[i];
    let b_1 = u32_values[0];
    y[i] = y[i] + f32_from_u32(a_1 + b_1);
    y[i] = y[i] + f32_from_u32(a_1 - b_1);
    y[i] = y[i] + f32_from_u32(a_1 * b_1);
    y[i] = y[i] + f32_from_u32(floor_divide_u32(a_1, b_1));
    y[i] = y[i] + f32_from_u32(modulo_u32(a_1, b_1));
    y[i] = y[i] + f32_from_u32(max(a_1, 0u) / max(b_1, 1u));
    y[i] = y[i] + f32_from_u32(max(a_1, 0u) % max(b_1, 1u));
    y[i] = y[i] + f32_from_u32(floor_divide_u32(a_1, b_1));
    y[i] = y[i] + f32_from_u32(modulo_u32(a_1, b_1));
    y[i] = y[i] + f32_from_u32(a_1);
    y[i] = y[i] + f32_from_u32(pow_u32(a_1, max(b_1, 0u)));
    y[i] = y[i] + f32_from_u32(0u - a_1);
    y[i] = y[i] + f32_from_u32(a_1 & b_1);
    y[i] = y[i] + f32_from_u32(a_1 | b_1);
    y[i] = y[i] + f32_from_u32(a_1 ^ b_1);
    y[i] = y[i] + f32_from_u32(~a_1);
    y[i] = y[i] + f32_from_u32(shift_left_u32(a_1, b_1));
    y[i] = y[i] + f32_from_u32(shift_right_u32(a_1, b_1));
    y[i] = y[i] + f32(i32(bit_count_u32(a_1)));
    y[i] = y[i] + f32(i32(bit_length_u32(a_1)));
    y[i] = y[i] + f32(a_1 == b_1);
    y[i] = y[i] + f32(a_1 != b_1);
    y[i] = y[i] + f32(a_1 < b_1);
    y[i] = y[i] + f32(a_1 <= b_1);
    y[i] = y[i] + f32(a_1 > b_1);
    y[i] = y[i] + f32(a_1 >= b_1);
    y[i] = y[i] + f32_from_u32(a_1);
    y[i] = y[i] + f32_from_u32(sign_u32(a_1));
    y[i] = y[i] + f32_from_u32(min(a_1, b_1));
    y[i] = y[i] + f32_from_u32(max(a_1, b_1));
    u32_values[i] = u32_from_f32(y[i]);
    let a_2 = i64_values[i];
    let b_2 = i64_values[0];
    y[i] = y[i] + f32_from_i64(add_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(subtract_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(multiply_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(floor_divide_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(modulo_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(quotient_i64(maximum_i64(a_2, vec2<u32>(0u, 0u)), maximum_i64(b_2, vec2<u32>(1u, 0u))));
    y[i] = y[i] + f32_from_i64(remainder_i64(maximum_i64(a_2, vec2<u32>(0u, 0u)), maximum_i64(b_2, vec2<u32>(1u, 0u))));
    y[i] = y[i] + f32_from_i64(multiply_i64(multiply_i64(floor_divide_u64(abs_i64(a_2), abs_i64(b_2)), sign_i64(a_2)), sign_i64(b_2)));
    y[i] = y[i] + f32_from_i64(multiply_i64(modulo_u64(abs_i64(a_2), abs_i64(b_2)), sign_i64(a_2)));
    y[i] = y[i] + f32_from_i64(from_end_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(pow_i64(a_2, maximum_i64(b_2, vec2<u32>(0u, 0u))));
    y[i] = y[i] + f32_from_i64(negative_i64(a_2));
    y[i] = y[i] + f32_from_i64(a_2 & b_2);
    y[i] = y[i] + f32_from_i64(a_2 | b_2);
    y[i] = y[i] + f32_from_i64(a_2 ^ b_2);
    y[i] = y[i] + f32_from_i64(~a_2);
    y[i] = y[i] + f32_from_i64(shift_left_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(shift_right_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(bit_count_i64(a_2));
    y[i] = y[i] + f32_from_i64(bit_length_i64(a_2));
    y[i] = y[i] + f32(equal_i64(a_2, b_2));
    y[i] = y[i] + f32(not_equal_i64(a_2, b_2));
    y[i] = y[i] + f32(less_i64(a_2, b_2));
    y[i] = y[i] + f32(less_equal_i64(a_2, b_2));
    y[i] = y[i] + f32(greater_i64(a_2, b_2));
    y[i] = y[i] + f32(greater_equal_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(abs_i64(a_2));
    y[i] = y[i] + f32_from_i64(sign_i64(a_2));
    y[i] = y[i] + f32_from_i64(minimum_i64(a_2, b_2));
    y[i] = y[i] + f32_from_i64(maximum_i64(a_2, b_2));
    i64_values[i] = i64_from_f32(y[i]);
    let a_3 = f32_values[i];
    let b_3 = f32_values[0];
    y[i] = y[i] + (a_3 + b_3);
    y[i] = y[i] + (a_3 - b_3);
    y[i] = y[i] + a_3 * b_3;
    y[i] = y[i] + divide_f32(a_3, b_3);
    y[i] = y[i] + floor_divide_f32(a_3, b_3);
    y[i] = y[i] + modulo_f32(a_3, b_3);
    y[i] = y[i] + pow_f32(a_3, b_3);
    y[i] = y[i] + -a_3;
    y[i] = y[i] + f32(equal_f32(a_3, b_3));
    y[i] = y[i] + f32(not_equal_f32(a_3, b_3));
    y[i] = y[i] + f32(less_f32(a_3, b_3));
    y[i] = y[i] + f32(less_equal_f32(a_3, b_3));
    y[i] = y[i] + f32(greater_f32(a_3, b_3));
    y[i] = y[i] + f32(greater_equal_f32(a_3, b_3));
    y[i] = y[i] + abs(a_3);
    y[i] = y[i] + sign_f32(a_3);
    y[i] = y[i] + minimum_f32(a_3, b_3);
    y[i] = y[i] + maximum_f32(a_3, b_3);
    y[i] = y[i] + floor(a_3);
    y[i] = y[i] + ceil(a_3);
    y[i] = y[i] + trunc(a_3);
    y[i] = y[i] + round(a_3);
    y[i] = y[i] + fmod_f32(a_3, b_3);
    y[i] = y[i] + copysign_f32(a_3, b_3);
    y[i] = y[i] + fma(a_3, b_3, a_3);
    y[i] = y[i] + sqrt_f32(a_3);
    y[i] = y[i] + inverseSqrt(a_3);
    y[i] = y[i] + hypot_f32(a_3, b_3);
    y[i] = y[i] + exp_f32(a_3);
    y[i] = y[i] + exp2_f32(a_3);
    y[i] = y[i] + expm1_f32(a_3);
    y[i] = y[i] + log_f32(a_3);
    y[i] = y[i] + log2_f32(a_3);
    y[i] = y[i] + log10_f32(a_3);
    y[i] = y[i] + log1p_f32(a_3);
    y[i] = y[i] + sin_f32(a_3);
    y[i] = y[i] + cos_f32(a_3);
    y[i] = y[i] + tan_f32(a_3);
    y[i] = y[i] + asin_f32(a_3);
    y[i] = y[i] + acos_f32(a_3);
    y[i] = y[i] + atan_f32(a_3);
    y[i] = y[i] + atan2_f32(a_3, b_3);
    y[i] = y[i] + sinh_f32(a_3);
    y[i] = y[i] + cosh_f32(a_3);
    y[i] = y[i] + tanh_f32(a_3);
    y[i] = y[i] + erf_f32(a_3);
    y[i] = y[i] + sigmoid_f32(a_3);
    y[i] = y[i] + f32(isnan_f32(a_3));
    y[i] = y[i] + f32(isinf_f32(a_3));
    y[i] = y[i] + f32(isfinite_f32(a_3));
    f32_values[i] = y[i];
    let a_4 = f64_values[i];
    let b_4 = f64_values[0];
    f64_values[i] = f64_from_f32(y[i]);
}

@compute @workgroup_size(256)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_id) member: vec3<u32>,
) {
    // A dispatch has at most 65,535 blocks on an axis, so more come in rows.
    let block = params.first_block + i32(group.y * groups.x + group.x);
    if (block >= params.end_block) { return; }
    let count = params.over_0;
    let element = block * 256 + i32(member.x);
    if (element >= count) { return; }
    kernel(element);
}

// Rounds down, and gives 0 for a divisor of 0. Signed % is wrong on some drivers, so it is not used.
fn floor_divide_i32(a: i32, b: i32) -> i32 {
    if (b == 0) { return i32(0); }
    if (b < i32(0) && b + 1 == 0) { return i32(0) - a; }
    let quotient = a / b;
    return quotient - i32(quotient * b != a && (a < i32(0)) != (b < i32(0)));
}

fn modulo_i32(a: i32, b: i32) -> i32 {
    return select(a - floor_divide_i32(a, b) * b, i32(0), b == 0);
}

// Rounds down, and gives 0 for a divisor of 0. Signed % is wrong on some drivers, so it is not used.
fn floor_divide_u32(a: u32, b: u32) -> u32 {
    if (b == 0) { return u32(0); }
    if (b < u32(0) && b + 1 == 0) { return u32(0) - a; }
    let quotient = a / b;
    return quotient - u32(quotient * b != a && (a < u32(0)) != (b < u32(0)));
}

fn sign_i32(a: i32) -> i32 {
    return i32(a > 0) - i32(a < i32(0));
}

fn modulo_u32(a: u32, b: u32) -> u32 {
    return select(a - floor_divide_u32(a, b) * b, u32(0), b == 0);
}

// A negative index counts from the end.
fn from_end_i32(index: i32, length: i32) -> i32 {
    return select(index, index + length, index < i32(0) && index + length >= i32(0));
}

fn pow_i32(base: i32, exponent: i32) -> i32 {
    var result = i32(1);
    var square = base;
    for (var bits = exponent; bits > 0; bits >>= 1u) {
        if ((bits & 1) == 1) { result *= square; }
        square *= square;
    }
    return result;
}

// WGSL's own shifts take the count modulo 32.
fn shift_left_i32(a: i32, count: i32) -> i32 {
    return select(i32(0), a << u32(count), count >= 0 && count < 32);
}

fn shift_right_i32(a: i32, count: i32) -> i32 {
    return select(i32(0) - i32(a < i32(0)), a >> u32(count), count >= 0 && count < 32);
}

fn bit_count_i32(a: i32) -> i32 {
    return i32(countOneBits(u32(abs(a))));
}

fn bit_length_i32(a: i32) -> i32 {
    return i32(32u - countLeadingZeros(u32(abs(a))));
}

// Truncates and saturates; NaN gives 0. Adapters disagree outside the range.
fn i32_from_f32(x: f32) -> i32 {
    if (isnan_f32(x)) { return i32(0); }
    if (x >= 2147483648.0) { return 2147483647; }
    if (x <= -2147483648.0) { return i32(-2147483648); }
    return i32(x);
}

// Rounds once, where some drivers round twice. The last bit stands for the one that is dropped.
fn f32_from_u32(a: u32) -> f32 {
    return select(f32(i32(a)), 2.0 * f32(i32((a >> 1u) | (a & 1u))), a >= 0x80000000u);
}

fn pow_u32(base: u32, exponent: u32) -> u32 {
    var result = u32(1);
    var square = base;
    for (var bits = exponent; bits > 0; bits >>= 1u) {
        if ((bits & 1) == 1) { result *= square; }
        square *= square;
    }
    return result;
}

// WGSL's own shifts take the count modulo 32.
fn shift_left_u32(a: u32, count: u32) -> u32 {
    return select(u32(0), a << u32(count), count >= 0 && count < 32);
}

fn shift_right_u32(a: u32, count: u32) -> u32 {
    return select(u32(0) - u32(a < u32(0)), a >> u32(count), count >= 0 && count < 32);
}

fn bit_count_u32(a: u32) -> u32 {
    return u32(countOneBits(u32(a)));
}

fn bit_length_u32(a: u32) -> u32 {
    return u32(32u - countLeadingZeros(u32(a)));
}

fn sign_u32(a: u32) -> u32 {
    return u32(a > 0) - u32(a < u32(0));
}

// Truncates and saturates; NaN gives 0. Adapters disagree outside the range.
fn u32_from_f32(x: f32) -> u32 {
    if (isnan_f32(x)) { return u32(0); }
    if (x >= 4294967296.0) { return 4294967295u; }
    if (x <= 0.0) { return 0u; }
    return u32(x);
}

fn f32_from_i64(a: vec2<u32>) -> f32 {
    // The top 32 bits, with a last bit that stands for all below, round as the whole number does.
    let size = abs_i64(a);
    let dropped = vec2(32u - countLeadingZeros(size.y), 0u);
    let top = shift_right_u64(size, dropped);
    let inexact = any(shift_left_u64(top, dropped) != size);
    let result = f32_from_u32(top.x | u32(inexact)) * bitcast<f32>((dropped.x + 127u) << 23u);
    return select(result, -result, is_negative_i64(a));
}

fn add_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let low = a.x + b.x;
    return vec2(low, a.y + b.y + u32(low < a.x));
}

fn subtract_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn multiply_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return multiply_wide(a.x, b.x) + vec2(0u, a.x * b.y + a.y * b.x);
}

// Rounds down, and gives 0 for a divisor of 0.
fn floor_divide_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    if (all(b == vec2(0u))) { return b; }
    let size = divide_sizes(abs_i64(a), abs_i64(b));
    if (is_negative_i64(a) == is_negative_i64(b)) { return size; }
    return select(~size, negative_i64(size), all(multiply_i64(size, abs_i64(b)) == abs_i64(a)));
}

fn modulo_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(subtract_i64(a, multiply_i64(floor_divide_i64(a, b), b)), b, all(b == vec2(0u)));
}

fn quotient_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return floor_divide_i64(a, b);
}

fn maximum_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_i64(a, b));
}

fn remainder_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return modulo_i64(a, b);
}

// Rounds down, and gives 0 for a divisor of 0.
fn floor_divide_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    if (all(b == vec2(0u))) { return b; }
    let size = divide_sizes(abs_u64(a), abs_u64(b));
    if (is_negative_u64(a) == is_negative_u64(b)) { return size; }
    return select(~size, negative_u64(size), all(multiply_u64(size, abs_u64(b)) == abs_u64(a)));
}

fn abs_i64(a: vec2<u32>) -> vec2<u32> {
    return select(a, negative_i64(a), is_negative_i64(a));
}

// Written with select and any, this can crash NVIDIA's compiler.
fn sign_i64(a: vec2<u32>) -> vec2<u32> {
    let high = 0u - u32(is_negative_i64(a));
    return vec2(high | min(a.x | a.y, 1u), high);
}

fn modulo_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(subtract_u64(a, multiply_u64(floor_divide_u64(a, b), b)), b, all(b == vec2(0u)));
}

fn from_end_i64(index: vec2<u32>, length: vec2<u32>) -> vec2<u32> {
    let moved = add_i64(index, length);
    return select(index, moved, is_negative_i64(index) && !is_negative_i64(moved));
}

fn pow_i64(base: vec2<u32>, exponent: vec2<u32>) -> vec2<u32> {
    var result = vec2(1u, 0u);
    var square = base;
    for (var bits = exponent; less_i64(vec2(0u), bits); bits = shift_right_i64(bits, vec2(1u, 0u))) {
        if ((bits.x & 1u) == 1u) { result = multiply_i64(result, square); }
        square = multiply_i64(square, square);
    }
    return result;
}

fn negative_i64(a: vec2<u32>) -> vec2<u32> {
    return subtract_i64(vec2(0u), a);
}

fn shift_left_i64(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    if (count.y != 0u || count.x >= 64u) { return vec2(0u); }
    if (count.x >= 32u) { return vec2(0u, a.x << (count.x - 32u)); }
    return vec2(a.x << count.x, (a.y << count.x) | ((a.x >> 1u) >> (31u - count.x)));
}

fn shift_right_i64(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    // A negative number is shifted as its complement, so that ones come in.
    let fill = vec2(0u - u32(is_negative_i64(a)));
    let b = a ^ fill;
    if (count.y != 0u || count.x >= 64u) { return fill; }
    if (count.x >= 32u) { return vec2(b.y >> (count.x - 32u), 0u) ^ fill; }
    return vec2((b.x >> count.x) | ((b.y << 1u) << (31u - count.x)), b.y >> count.x) ^ fill;
}

// As in Python, of the magnitude.
fn bit_count_i64(a: vec2<u32>) -> vec2<u32> {
    let ones = countOneBits(abs_i64(a));
    return vec2(ones.x + ones.y, 0u);
}

fn bit_length_i64(a: vec2<u32>) -> vec2<u32> {
    let lengths = vec2(32u, 64u) - countLeadingZeros(abs_i64(a));
    return vec2(select(lengths.y, lengths.x, abs_i64(a).y == 0u), 0u);
}

fn equal_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return all(a == b);
}

fn not_equal_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return any(a != b);
}

fn less_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
    if (is_negative_i64(a) != is_negative_i64(b)) { return is_negative_i64(a); }
    return a.y < b.y || (a.y == b.y && a.x < b.x);
}

fn less_equal_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return !less_i64(b, a);
}

fn greater_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return less_i64(b, a);
}

fn greater_equal_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return !less_i64(a, b);
}

fn minimum_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_i64(b, a));
}

// Truncates and saturates; NaN gives 0.
fn i64_from_f32(x: f32) -> vec2<u32> {
    if (isnan_f32(x) || abs(x) < 1.0) { return vec2(0u); }
    if (x >= 9.223372036854776e+18) { return vec2<u32>(4294967295u, 2147483647u); }
    if (x <= -9.223372036854776e+18) { return vec2<u32>(0u, 2147483648u); }
    let bits = magnitude_bits_f32(x);
    let top = vec2(0u, (bits << 8u) | 0x80000000u);
    let size = shift_right_u64(top, vec2(190u - (bits >> 23u), 0u));
    return select(size, negative_i64(size), x < 0.0);
}

// Correctly rounded, which WGSL's own / is not: the remainder, in integers, mends an estimate.
fn divide_f32(a: f32, b: f32) -> f32 {
    if (is_special_f32(b)) { return select(a, copysign_f32(1.0, a), !is_special_f32(a)) / unforeseen_f32(b); }
    let sign_bit = bitcast<u32>(b) & 0x80000000u;
    if (is_special_f32(a)) { return bitcast<f32>(bitcast<u32>(a) ^ sign_bit); }
    let p = unpack_f32(a);
    let q = unpack_f32(b);
    let doubled = u32(p.x < q.x);
    let inverse = 1.0 / f32(q.x);
    var quotient = u32(f32(p.x << doubled) * inverse * 0x1p24);
    let exact = p.x << (24u + doubled);
    quotient += bitcast<u32>(i32(round(f32(bitcast<i32>(exact - quotient * q.x)) * inverse)));
    let digits = 2u * quotient + bitcast<u32>(sign(bitcast<i32>(exact - quotient * q.x)));
    let size = pack_f32(bitcast<i32>(p.y - q.y - doubled) + 127, digits);
    return bitcast<f32>(size | ((bitcast<u32>(a) & 0x80000000u) ^ sign_bit));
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

// Python's %: the result has the sign of b.
fn modulo_f32(a: f32, b: f32) -> f32 {
    let rest = fmod_f32(a, b);
    let wraps = magnitude_bits_f32(rest) != 0u && (bitcast<i32>(a) ^ bitcast<i32>(b)) < 0;
    return copysign_f32(select(rest, rest + b, wraps), b);
}

// The built-in is undefined for a base that is not positive, and inexact for small whole powers.
fn pow_f32(base: f32, exponent: f32) -> f32 {
    if (equal_f32(exponent, 0.0) || equal_f32(base, 1.0)) { return 1.0; }
    if (isnan_f32(base) || isnan_f32(exponent)) { return f32_from_bits(0x7fc00000u); }
    let size = abs(base);
    let whole = exponent == floor(exponent);
    var result = 1.0;
    if (size == 0.0 || isinf_f32(size) || isinf_f32(exponent)) {
        let grows = (size > 1.0) == (exponent > 0.0);
        result = select(select(0.0, f32_from_bits(0x7f800000u), grows), 1.0, size == 1.0);
    } else if (base < 0.0 && !whole) {
        return f32_from_bits(0x7fc00000u);
    } else if (whole && exponent > 0.0 && exponent < 32.0) {
        let square = size * size;
        let fourth = square * square;
        let eighth = fourth * fourth;
        let bits = (vec4(u32(exponent)) & vec4(2u, 4u, 8u, 16u)) != vec4(0u);
        let factors = select(vec4(1.0), vec4(square, fourth, eighth, eighth * eighth), bits);
        result = select(1.0, size, (u32(exponent) & 1u) == 1u);
        result *= factors.x * factors.y * factors.z * factors.w;
    } else {
        result = exp2(exponent * log2_f32(size));
    }
    let odd = whole && abs(exponent) < 16777216.0 && (i32(exponent) & 1) == 1;
    return select(result, copysign_f32(result, base), odd);
}

fn equal_f32(a: f32, b: f32) -> bool {
    return a == b && !isnan_f32(a) && !isnan_f32(b);
}

fn not_equal_f32(a: f32, b: f32) -> bool {
    return !equal_f32(a, b);
}

// False for NaN, even if the compiler turns the comparison round to negate it.
fn less_f32(a: f32, b: f32) -> bool {
    return (a < b) & !isnan_f32(a) & !isnan_f32(b);
}

// False for NaN, even if the compiler turns the comparison round to negate it.
fn less_equal_f32(a: f32, b: f32) -> bool {
    return (a <= b) & !isnan_f32(a) & !isnan_f32(b);
}

// False for NaN, even if the compiler turns the comparison round to negate it.
fn greater_f32(a: f32, b: f32) -> bool {
    return (a > b) & !isnan_f32(a) & !isnan_f32(b);
}

// False for NaN, even if the compiler turns the comparison round to negate it.
fn greater_equal_f32(a: f32, b: f32) -> bool {
    return (a >= b) & !isnan_f32(a) & !isnan_f32(b);
}

fn sign_f32(x: f32) -> f32 {
    return select(f32(x > 0.0) - f32(x < 0.0), x, isnan_f32(x));
}

// NaN wins, as in NumPy. The built-in leaves that to the adapter.
fn minimum_f32(a: f32, b: f32) -> f32 {
    return select(select(min(a, b), b, isnan_f32(b)), a, isnan_f32(a));
}

// NaN wins, as in NumPy. The built-in leaves that to the adapter.
fn maximum_f32(a: f32, b: f32) -> f32 {
    return select(select(max(a, b), b, isnan_f32(b)), a, isnan_f32(a));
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

fn copysign_f32(a: f32, b: f32) -> f32 {
    return bitcast<f32>(magnitude_bits_f32(a) | (bitcast<u32>(b) & 0x80000000u));
}

// Correctly rounded, which WGSL's own sqrt is not: the remainder, in integers, mends an estimate.
fn sqrt_f32(x: f32) -> f32 {
    if (bitcast<u32>(x) > 0x80000000u) { return f32_from_bits(0x7fc00000u); }
    if (is_special_f32(x)) { return x; }
    let parts = unpack_f32(x);
    let square = parts.x << (~parts.y & 1u);
    let estimate = sqrt(f32(square) * 0x1p25);
    var root = u32(estimate);
    root += bitcast<u32>(i32(round(f32(bitcast<i32>((square << 25u) - root * root)) * 0.5 / estimate)));
    let digits = 2u * root + bitcast<u32>(sign(bitcast<i32>((square << 25u) - root * root)));
    return bitcast<f32>(pack_f32(bitcast<i32>(parts.y + 127u) >> 1u, digits));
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

fn exp_f32(x: f32) -> f32 {
    return select(exp(x), x, isnan_f32(x));
}

fn exp2_f32(x: f32) -> f32 {
    return select(exp2(x), x, isnan_f32(x));
}

fn expm1_f32(x: f32) -> f32 {
    return select(exp_f32(x) - 1.0, x + x * x * (0.5 + x * (0.16666576 + x * (0.04166655 + x * (0.008363186 + x * 0.0013926692)))), abs(x) < 0.3466);
}

fn log_f32(x: f32) -> f32 {
    let parts = log_parts(x);
    return parts.x * 0.6931472 + parts.y;
}

fn log2_f32(x: f32) -> f32 {
    let parts = log_parts(x);
    return parts.x + parts.y * 1.442695;
}

fn log10_f32(x: f32) -> f32 {
    let parts = log_parts(x);
    let result = parts.x * 0.30103 + parts.y * 0.4342945;
    // A power of ten gives a whole number exactly, as code that counts digits expects.
    return select(result, round(result), x >= 1.0 && x == pow_f32(10.0, round(result)));
}

fn log1p_f32(x: f32) -> f32 {
    return select(log_f32(1.0 + x), log_near_one(x), abs(x) < 0.29);
}

fn sin_f32(x: f32) -> f32 {
    return sine_and_cosine(x).x;
}

fn cos_f32(x: f32) -> f32 {
    return sine_and_cosine(x).y;
}

fn tan_f32(x: f32) -> f32 {
    let both = sine_and_cosine(x);
    return both.x / both.y;
}

fn asin_f32(x: f32) -> f32 {
    return atan2_f32(x, sqrt((1.0 - x) * (1.0 + x)));
}

fn acos_f32(x: f32) -> f32 {
    return atan2_f32(sqrt((1.0 - x) * (1.0 + x)), x);
}

fn atan_f32(x: f32) -> f32 {
    return atan2_f32(x, 1.0);
}

// The built-in is coarse on some drivers, and undefined at the origin and at infinity.
fn atan2_f32(y: f32, x: f32) -> f32 {
    if (isnan_f32(x) || isnan_f32(y)) { return f32_from_bits(0x7fc00000u); }
    let larger = max(abs(x), abs(y));
    let smaller = min(abs(x), abs(y));
    // Scaled, the divisor stays in the range where GPUs divide accurately.
    let scale = select(1.0, 0.25, larger > 1.0);
    var t = (smaller * scale) / unforeseen_f32(larger * scale);
    if (larger == 0.0 || isinf_f32(larger)) { t = f32(isinf_f32(smaller)); }
    let z = t * t;
    var angle = t + t * z * (-0.3333333 + z * (0.1999974 + z * (-0.14278568 + z * (0.110337645 + z * (-0.0865688 + z * (0.06250169 + z * (-0.03587154 + z * (0.013507771 + z * -0.0023869972))))))));
    if (abs(y) > abs(x)) { angle = 1.5707964 - angle; }
    if (bitcast<i32>(x) < 0) { angle = 3.1415927 - angle; }
    return copysign_f32(angle, y);
}

// The built-in overflows too early, and loses its digits near 0.
fn sinh_f32(x: f32) -> f32 {
    let half = exp_f32(abs(x) - 0.6931472);
    let z = x * x;
    return select(copysign_f32(half - 0.25 / half, x), x + x * z * (0.16666667 + z * (0.008333339 + z * (0.00019838102 + z * 2.8062802e-06))), z < 1.0);
}

// The built-in overflows too early.
fn cosh_f32(x: f32) -> f32 {
    let half = exp_f32(abs(x) - 0.6931472);
    return half + 0.25 / half;
}

// The built-in loses its digits near 0, and on some drivers fails for large x.
fn tanh_f32(x: f32) -> f32 {
    let z = x * x;
    let far = copysign_f32(1.0 - 2.0 / (exp(2.0 * min(abs(x), 20.0)) + 1.0), x);
    return select(far, x + x * z * (-0.33333328 + z * (0.13332768 + z * (-0.05385061 + z * (0.020995755 + z * -0.0060946415)))), z < 0.39 || isnan_f32(x));
}

fn erf_f32(x: f32) -> f32 {
    let z = x * x;
    let t = min(abs(x), 4.0) - 1.0;
    let far = copysign_f32(1.0 - exp(-1.8496056 + t * (-2.638968 + t * (-0.84310085 + t * (-0.041590456 + t * (0.01010486 + t * (-0.002081732 + t * (0.00033638594 + t * (-3.8454647e-05 + t * (2.639244e-06 + t * -7.5826875e-08))))))))), x);
    return select(far, x + x * (0.12837917 + z * (-0.37612626 + z * (0.11283594 + z * (-0.026854211 + z * (0.0051890872 + z * (-0.00080168643 + z * 7.875875e-05)))))), z < 1.0 || isnan_f32(x));
}

fn sigmoid_f32(x: f32) -> f32 {
    return 1.0 / (1.0 + exp_f32(-x));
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

fn f64_from_f32(x: f32) -> vec2<u32> {
    let size = magnitude_bits_f32(x);
    let parts = unpack_f32(x);
    let field = select(parts.y + 896u, 0x7ffu, size >= 0x7f800000u);
    let words = vec2(parts.x << 29u, ((parts.x >> 3u) & 0xfffffu) | (field << 20u));
    return select(words, vec2(0u), size == 0u) | vec2(0u, bitcast<u32>(x) & 0x80000000u);
}

fn shift_right_u64(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    // A negative number is shifted as its complement, so that ones come in.
    let fill = vec2(0u - u32(is_negative_u64(a)));
    let b = a ^ fill;
    if (count.y != 0u || count.x >= 64u) { return fill; }
    if (count.x >= 32u) { return vec2(b.y >> (count.x - 32u), 0u) ^ fill; }
    return vec2((b.x >> count.x) | ((b.y << 1u) << (31u - count.x)), b.y >> count.x) ^ fill;
}

fn shift_left_u64(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    if (count.y != 0u || count.x >= 64u) { return vec2(0u); }
    if (count.x >= 32u) { return vec2(0u, a.x << (count.x - 32u)); }
    return vec2(a.x << count.x, (a.y << count.x) | ((a.x >> 1u) >> (31u - count.x)));
}

fn is_negative_i64(a: vec2<u32>) -> bool {
    return true && a.y >= 0x80000000u;
}

// The low and the high word of a product.
fn multiply_wide(a: u32, b: u32) -> vec2<u32> {
    let lows = (a & 0xffffu) * (b & 0xffffu);
    let first = (a >> 16u) * (b & 0xffffu) + (lows >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return vec2(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

fn divide_sizes(a: vec2<u32>, divisor: vec2<u32>) -> vec2<u32> {
    if (a.y == 0u && divisor.y == 0u) { return vec2(a.x / divisor.x, 0u); }
    // Long division: the dividend's bits leave at the top as the quotient's come in below.
    var quotient = a;
    var rest = vec2(0u);
    for (var bit = 0; bit < 64; bit++) {
        let overflows = rest.y >= 0x80000000u;
        rest = add_u64(rest, rest) | vec2(quotient.y >> 31u, 0u);
        quotient = add_u64(quotient, quotient);
        if (overflows || !less_u64(rest, divisor)) {
            rest = subtract_u64(rest, divisor);
            quotient.x |= 1u;
        }
    }
    return quotient;
}

fn abs_u64(a: vec2<u32>) -> vec2<u32> {
    return select(a, negative_u64(a), is_negative_u64(a));
}

fn is_negative_u64(a: vec2<u32>) -> bool {
    return false && a.y >= 0x80000000u;
}

fn negative_u64(a: vec2<u32>) -> vec2<u32> {
    return subtract_u64(vec2(0u), a);
}

fn multiply_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return multiply_wide(a.x, b.x) + vec2(0u, a.x * b.y + a.y * b.x);
}

fn subtract_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn magnitude_bits_f32(x: f32) -> u32 {
    return bitcast<u32>(x) & ~0x80000000u;
}

// Zero, infinite or NaN.
fn is_special_f32(x: f32) -> bool {
    return magnitude_bits_f32(x) - 1u >= 0x7f7fffffu;
}

// Hides a value from the driver. If it foresees a zero, it may drop a division by it, or take a
// product with it for zero even where the other factor is infinite or NaN.
fn unforeseen_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) | u32(params.zero));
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

// Infinity and NaN have no literal, and are refused in constant expressions. A driver that
// foresees one may compute with it wrongly.
fn f32_from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits | u32(params.zero));
}

// The power of two in x and the natural log of the rest. The built-in logs lose their digits near 1,
// and are undefined for 0, infinity and negative numbers.
fn log_parts(x: f32) -> vec2<f32> {
    let bits = bitcast<i32>(x);
    if (magnitude_bits_f32(x) == 0u) { return vec2(0.0, f32_from_bits(0xff800000u)); }
    if (bits < 0) { return vec2(0.0, f32_from_bits(0x7fc00000u)); }
    if (!isfinite_f32(x)) { return vec2(0.0, x); }
    let subnormal = bits < 0x800000;
    let normal = select(bits, bitcast<i32>(f32(bits)), subnormal);
    let power = (normal - 0x3f3504f3) >> 23u;
    let rest = bitcast<f32>(normal - (power << 23u));
    return vec2(f32(power - select(0, 149, subnormal)), log_near_one(rest - 1.0));
}

// log(1 + f), for 1 + f between the square roots of 1/2 and 2.
fn log_near_one(f: f32) -> f32 {
    let s = f / (2.0 + f);
    let z = s * s;
    return s * (2.0 + z * (0.66666687 + z * (0.39988732 + z * 0.29582158)));
}

// The sine and cosine. The built-ins are bounded only within pi, so the angle is reduced here, in
// integers: drivers may regroup float arithmetic.
fn sine_and_cosine(x: f32) -> vec2<f32> {
    if (!isfinite_f32(x)) { return vec2(f32_from_bits(0x7fc00000u)); }
    var r = abs(x);
    var quadrant = 0u;
    if (r > 0.785) {
        // The binary digits of 1 / (2 * pi), after 32 zeros.
        const digits = array(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau);
        let bits = bitcast<u32>(r);
        let fraction = (bits & 0x7fffffu) | 0x800000u;
        let first = (bits >> 23u) - 118u;
        let word = first >> 5u;
        let words = vec4(digits[word], digits[word + 1u], digits[word + 2u], digits[word + 3u]);
        let window = (words.xyz << vec3(first & 31u)) | ((words.yzw >> vec3(1u)) >> vec3(31u - (first & 31u)));
        // The part of a turn, as a 64-bit fraction.
        let carry = multiply_wide(fraction, window.z).y;
        let middle = multiply_wide(fraction, window.y);
        let low = middle.x + carry;
        let high = fraction * window.x + middle.y + u32(low < carry);
        quadrant = (high + 0x20000000u) >> 30u;
        let rest = bitcast<i32>(high - (quadrant << 30u)) + i32(low >> 31u);
        r = (f32(rest) + f32(bitcast<i32>(low)) * 2.3283064e-10) * 1.4629181e-09;
    }
    let z = r * r;
    let sine = r + r * z * (-0.16666664 + z * (0.008332748 + z * -0.0001958783));
    let cosine = 1.0 + z * (-0.5 + z * (0.04166665 + z * (-0.0013887589 + z * 2.4463707e-05)));
    var result = select(vec2(sine, cosine), vec2(cosine, -sine), (quadrant & 1u) == 1u);
    if (quadrant >= 2u) { result = -result; }
    return vec2(select(result.x, -result.x, x < 0.0), result.y);
}

fn add_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let low = a.x + b.x;
    return vec2(low, a.y + b.y + u32(low < a.x));
}

fn less_u64(a: vec2<u32>, b: vec2<u32>) -> bool {
    if (is_negative_u64(a) != is_negative_u64(b)) { return is_negative_u64(a); }
    return a.y < b.y || (a.y == b.y && a.x < b.x);
}
