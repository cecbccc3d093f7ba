struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    over_0: i32,
    x_shape_1: i32,
    x_first: i32,
    x_strides_0: i32,
    x_strides_1: i32,
    d_shape_0: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> a: array<atomic<u32>>;  // i16, packed
@group(0) @binding(3) var<storage, read_write> b: array<array<atomic<u32>, 2>>;
@group(0) @binding(4) var<storage, read_write> c: array<array<atomic<u32>, 2>>;
@group(0) @binding(5) var<storage, read_write> d: array<f32>;
var<workgroup> s: array<atomic<u32>, 4>;
var<workgroup> lanes_f32: array<f32, 40>;
var<workgroup> lanes_present: array<u32, 40>;
var<workgroup> lanes_u32: array<u32, 40>;
var<workgroup> lanes_i64: array<vec2<u32>, 40>;
var<private> thread_number: i32;

struct Fault { raised: atomic<u32>, site: u32, launch_number: i32, thread: array<i32, 3>, index: array<i32, 1> }
@group(0) @binding(6) var<storage, read_write> fault: Fault;
var<private> this_thread: vec3<i32>;

fn kernel(thread_idx: vec3<i32>, global_idx: vec3<i32>) {
    let in_if = !(global_idx.x >= params.over_0 || global_idx.y >= 1 || global_idx.z >= 1);
    var i = 0;
    var value = 0.0;
    if (in_if) {
        i = global_idx.x;
        value = x[locate_x(i)];
    }
    let shuffle = subgroup_shuffle_f32(value, (thread_idx.x % 32) ^ 1, in_if);
    var shuffled = 0.0;
    if (in_if) {
        shuffled = shuffle;
    }
    let ballot = subgroup_ballot(i > 3, in_if);
    var lanes_ballot = 0u;
    if (in_if) {
        lanes_ballot = ballot;
    }
    var v = 0.0;
    if (in_if) {
        v = shuffled + f32(i32(bit_count_u32(lanes_ballot)));
        let old = atomic_cas_a(i, 1, wrap_i16(i));
        let bits = random_bits_u64(vec2<u32>(2135587860u, 2654435769u), u64_from_i32(i));
        let old_1 = checked_atomic_sub_s(i, round_f16(sqrt_f32(log_f32(f32_from_u32(u32_from_u64(shift_right_u64(bits | vec2<u32>(0u, 1u), vec2<u32>(32u, 0u)))) * 2.3283064e-10) * -2.0) * cos_f32(f32_from_u32(u32_from_u64(shift_right_u64(shift_left_u64(bits, vec2<u32>(32u, 0u)), vec2<u32>(40u, 0u)))) * 5.9604645e-08 * 6.2831855)), 1u);
        set_b(i, i64_from_f32(f32(old) + old_1));
    }
    let min_1 = subgroup_min_i64(i64_from_f32(v), in_if);
    var lanes_min = vec2<u32>(0u, 0u);
    if (in_if) {
        lanes_min = min_1;
    }
    if (in_if) {
        atomic_xor_c(0, lanes_min);
        let d_0 = d[i];
        let d_1 = read_d(i + 1, 2u);
        let d_2 = read_d(i + 2, 3u);
        let d_3 = read_d(i + 3, 4u);
        let d_4 = read_d(i + 4, 5u);
        let d_5 = read_d(i + 5, 6u);
        let d_6 = read_d(i + 6, 7u);
        let d_7 = read_d(i + 7, 8u);
        let old_2 = atomic_min_b(i, i64_from_i32(i), 9u);
        d[i] = d_0 + f32_from_i64(old_2);
        write_d(i + 1, d_1 + f32_from_i64(old_2), 10u);
        write_d(i + 2, d_2 + f32_from_i64(old_2), 11u);
        write_d(i + 3, d_3 + f32_from_i64(old_2), 12u);
        write_d(i + 4, d_4 + f32_from_i64(old_2), 13u);
        write_d(i + 5, d_5 + f32_from_i64(old_2), 14u);
        write_d(i + 6, d_6 + f32_from_i64(old_2), 15u);
        write_d(i + 7, d_7 + f32_from_i64(old_2), 16u);
    }
}

@compute @workgroup_size(40, 1, 1)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_id) member: vec3<u32>,
) {
    // A dispatch has at most 65,535 blocks on an axis, so more come in rows.
    let block = params.first_block + i32(group.y * groups.x + group.x);
    if (block >= params.end_block) { return; }
    let thread_idx = vec3<i32>(member);
    let block_idx = vec3(block, 0, 0);
    let global_idx = block_idx * vec3(40, 1, 1) + thread_idx;
    this_thread = global_idx;
    thread_number = (thread_idx.z * 1 + thread_idx.y) * 40 + thread_idx.x;
    // Workgroup memory holds whatever was there before.
    if (thread_number < 4) { atomicStore(&s[thread_number], bitcast<u32>(0.0)); }
    workgroupBarrier();
    kernel(thread_idx, global_idx);
}

fn locate_x(axis_0: i32) -> i32 {
    return params.x_first + axis_0 / params.x_shape_1 * params.x_strides_0 + axis_0 % params.x_shape_1 * params.x_strides_1;
}

fn atomic_cas_a(axis_0: i32, expected: i32, operand: i32) -> i32 {
    let position = axis_0;
    // Tries again whenever another thread has come between the read and the write.
    var seen = atomicLoad(&a[u32(position) / 2u]);
    loop {
        let old_3 = wrap_i16(bitcast<i32>(seen >> (u32(position) % 2u * 16u)));
        let wanted = insertBits(seen, u32(select(old_3, operand, old_3 == expected)), u32(position) % 2u * 16u, 16u);
        if (wanted == seen) { break; }
        let attempt = atomicCompareExchangeWeak(&a[u32(position) / 2u], seen, wanted);
        if (attempt.exchanged) { break; }
        seen = attempt.old_value;
    }
    return wrap_i16(bitcast<i32>(seen >> (u32(position) % 2u * 16u)));
}

fn checked_atomic_sub_s(axis_0: i32, operand: f32, site: u32) -> f32 {
    if (!(u32(axis_0) < u32(4))) { report(site, array<i32, 1>(axis_0)); return 0.0; }
    // Tries again whenever another thread has come between the read and the write.
    var seen = atomicLoad(&s[axis_0]);
    loop {
        let old_3 = bitcast<f32>(seen);
        let wanted = bitcast<u32>(round_f16(old_3 - operand));
        if (wanted == seen) { break; }
        let attempt = atomicCompareExchangeWeak(&s[axis_0], seen, wanted);
        if (attempt.exchanged) { break; }
        seen = attempt.old_value;
    }
    return bitcast<f32>(seen);
}

fn set_b(axis_0: i32, stored: vec2<u32>) {
    atomicStore(&b[axis_0][0], stored[0]);
    atomicStore(&b[axis_0][1], stored[1]);
}

fn atomic_xor_c(axis_0: i32, operand: vec2<u32>) -> vec2<u32> {
    let words = operand;
    atomicXor(&c[axis_0][0], words[0]);
    atomicXor(&c[axis_0][1], words[1]);
    return operand;  // which the kernel ignores
}

fn read_d(axis_0: i32, site: u32) -> f32 {
    if (u32(axis_0) < u32(params.d_shape_0)) { return d[axis_0]; }
    report(site, array<i32, 1>(axis_0));
    return 0.0;
}

fn atomic_min_b(axis_0: i32, operand: vec2<u32>, overflow_site: u32) -> vec2<u32> {
    let high = atomicLoad(&b[axis_0][1]);
    // Tries again whenever another thread has come between the read and the write.
    var seen = atomicLoad(&b[axis_0][0]);
    loop {
        let old_3 = vec2(seen, high);
        let words = minimum_i64(old_3, operand);
        if (words.y != high) { report(overflow_site, array<i32, 1>(0)); break; }
        let wanted = words.x;
        if (wanted == seen) { break; }
        let attempt = atomicCompareExchangeWeak(&b[axis_0][0], seen, wanted);
        if (attempt.exchanged) { break; }
        seen = attempt.old_value;
    }
    return vec2(seen, high);
}

fn write_d(axis_0: i32, stored: f32, site: u32) {
    if (u32(axis_0) < u32(params.d_shape_0)) { d[axis_0] = stored; return; }
    report(site, array<i32, 1>(axis_0));
}

fn subgroup_shuffle_f32(value: f32, source: i32, present: bool) -> f32 {
    let lane = thread_number % 32;
    lanes_f32[thread_number] = value;
    lanes_present[thread_number] = u32(present);
    workgroupBarrier();
    var result = value;
    let other = thread_number - lane + source;
    let exists = u32(source) < 32u && other < 40;
    if (exists && lanes_present[other] != 0u) {
        result = lanes_f32[other];
    }
    workgroupBarrier();
    return result;
}

fn subgroup_ballot(value: bool, present: bool) -> u32 {
    let lane = thread_number % 32;
    lanes_u32[thread_number] = u32(value && present) << u32(lane);
    workgroupBarrier();
    var total = 0u;
    for (var step = 0; step < 32; step++) {
        let other = min(thread_number - lane + step, 39);
        total = select(total, total | lanes_u32[other], thread_number - lane + step < 40);
    }
    workgroupBarrier();
    return total;
}

fn subgroup_min_i64(value: vec2<u32>, present: bool) -> vec2<u32> {
    let lane = thread_number % 32;
    lanes_i64[thread_number] = select(vec2<u32>(4294967295u, 2147483647u), value, present);
    workgroupBarrier();
    var total = vec2<u32>(4294967295u, 2147483647u);
    for (var step = 0; step < 32; step++) {
        let other = min(thread_number - lane + step, 39);
        total = select(total, minimum_i64(total, lanes_i64[other]), thread_number - lane + step < 40);
    }
    workgroupBarrier();
    return total;
}

// Keeps the first fault, which the host raises as an error.
fn report(site: u32, index: array<i32, 1>) {
    if (atomicLoad(&fault.raised) == 0u && atomicExchange(&fault.raised, 1u) == 0u) {
        fault.site = site;
        fault.launch_number = params.launch_number;
        fault.thread = array(this_thread.x, this_thread.y, this_thread.z);
        fault.index = index;
    }
}

fn bit_count_u32(a: u32) -> u32 {
    return u32(countOneBits(u32(a)));
}

fn wrap_i16(a: i32) -> i32 {
    return (a << 16u) >> 16u;
}

// Threefry-2x32 with 20 rounds.
fn random_bits_u64(key: vec2<u32>, counter: vec2<u32>) -> vec2<u32> {
    let keys = vec3(key, key.x ^ key.y ^ 0x1bd11bdau);
    var words = counter + keys.xy;
    words = threefry_rounds(words, vec4<u32>(13, 15, 26, 6)) + keys.yz + vec2(0u, 1u);
    words = threefry_rounds(words, vec4<u32>(17, 29, 16, 24)) + keys.zx + vec2(0u, 2u);
    words = threefry_rounds(words, vec4<u32>(13, 15, 26, 6)) + keys.xy + vec2(0u, 3u);
    words = threefry_rounds(words, vec4<u32>(17, 29, 16, 24)) + keys.yz + vec2(0u, 4u);
    words = threefry_rounds(words, vec4<u32>(13, 15, 26, 6)) + keys.zx + vec2(0u, 5u);
    return words;
}

fn u64_from_i32(a: i32) -> vec2<u32> {
    return vec2(bitcast<u32>(a), bitcast<u32>(a >> 31u));
}

// The nearest f16; a tie goes to the even one.
fn round_f16(x: f32) -> f32 {
    let size = magnitude_bits_f32(x);
    var rounded = (size + 0xfffu + ((size >> 13u) & 1u)) & ~0x1fffu;
    if (rounded >= 0x47800000u) { rounded = select(0x7f800000u, 0x7fc00000u, size > 0x7f800000u); }
    if (size < 0x38800000u) { rounded = bitcast<u32>(round(abs(x) * 0x1p24) * 0x1p-24); }
    return bitcast<f32>(rounded | (bitcast<u32>(x) & 0x80000000u));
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

fn log_f32(x: f32) -> f32 {
    let parts = log_parts(x);
    return parts.x * 0.6931472 + parts.y;
}

// Rounds once, where some drivers round twice. The last bit stands for the one that is dropped.
fn f32_from_u32(a: u32) -> f32 {
    return select(f32(i32(a)), 2.0 * f32(i32((a >> 1u) | (a & 1u))), a >= 0x80000000u);
}

fn u32_from_u64(a: vec2<u32>) -> u32 {
    return a.x;
}

fn shift_right_u64(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    // A negative number is shifted as its complement, so that ones come in.
    let fill = vec2(0u - u32(is_negative_u64(a)));
    let b = a ^ fill;
    if (count.y != 0u || count.x >= 64u) { return fill; }
    if (count.x >= 32u) { return vec2(b.y >> (count.x - 32u), 0u) ^ fill; }
    return vec2((b.x >> count.x) | ((b.y << 1u) << (31u - count.x)), b.y >> count.x) ^ fill;
}

fn cos_f32(x: f32) -> f32 {
    return sine_and_cosine(x).y;
}

fn shift_left_u64(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    if (count.y != 0u || count.x >= 64u) { return vec2(0u); }
    if (count.x >= 32u) { return vec2(0u, a.x << (count.x - 32u)); }
    return vec2(a.x << count.x, (a.y << count.x) | ((a.x >> 1u) >> (31u - count.x)));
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

fn i64_from_i32(a: i32) -> vec2<u32> {
    return vec2(bitcast<u32>(a), bitcast<u32>(a >> 31u));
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

fn minimum_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return select(a, b, less_i64(b, a));
}

fn threefry_rounds(words: vec2<u32>, turns: vec4<u32>) -> vec2<u32> {
    return threefry_round(threefry_round(threefry_round(threefry_round(words, turns.x), turns.y), turns.z), turns.w);
}

fn magnitude_bits_f32(x: f32) -> u32 {
    return bitcast<u32>(x) & ~0x80000000u;
}

// Infinity and NaN have no literal, and are refused in constant expressions. A driver that
// foresees one may compute with it wrongly.
fn f32_from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits | u32(params.zero));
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

fn is_negative_u64(a: vec2<u32>) -> bool {
    return false && a.y >= 0x80000000u;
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

// Drivers assume that x == x, so NaN is found by its bits.
fn isnan_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

fn negative_i64(a: vec2<u32>) -> vec2<u32> {
    return subtract_i64(vec2(0u), a);
}

fn abs_i64(a: vec2<u32>) -> vec2<u32> {
    return select(a, negative_i64(a), is_negative_i64(a));
}

fn is_negative_i64(a: vec2<u32>) -> bool {
    return true && a.y >= 0x80000000u;
}

fn less_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
    if (is_negative_i64(a) != is_negative_i64(b)) { return is_negative_i64(a); }
    return a.y < b.y || (a.y == b.y && a.x < b.x);
}

fn threefry_round(words: vec2<u32>, turn: u32) -> vec2<u32> {
    let low = words.x + words.y;
    return vec2(low, ((words.y << turn) | (words.y >> (32u - turn))) ^ low);
}

fn isfinite_f32(x: f32) -> bool {
    return magnitude_bits_f32(x) < 0x7f800000u;
}

// log(1 + f), for 1 + f between the square roots of 1/2 and 2.
fn log_near_one(f: f32) -> f32 {
    let s = f / (2.0 + f);
    let z = s * s;
    return s * (2.0 + z * (0.66666687 + z * (0.39988732 + z * 0.29582158)));
}

// The low and the high word of a product.
fn multiply_wide(a: u32, b: u32) -> vec2<u32> {
    let lows = (a & 0xffffu) * (b & 0xffffu);
    let first = (a >> 16u) * (b & 0xffffu) + (lows >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return vec2(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
}

fn subtract_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}
