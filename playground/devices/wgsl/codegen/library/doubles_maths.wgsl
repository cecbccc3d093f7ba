// The float64 maths functions, with and without the adapter's f64. A float64 is held as $F.
// Backticks enclose float64 formulas, and NAME_polynomial is a fit of polynomials.py: see linker.py.
// A head and a tail are two floats whose sum has more digits than either.

// For a count from -1022 to 1023.
fn power_of_two(count: i32) -> $F {
    return f64_from_words(vec2(0u, bitcast<u32>(count + 1023) << 20u));
}

// The first 26 digits. The product of two such numbers is exact.
fn head_of(x: $F) -> $F {
    return f64_from_words(words_of_f64(x) & vec2(0xf8000000u, 0xffffffffu));
}

// Brings the magnitude down to the limit, even that of NaN.
fn limited(x: $F, limit: $F) -> $F {
    return select(x, copysign_f64(limit, x), is_below(words_of_f64(limit), magnitude_words(x)));
}

// a * b + c
fn multiply_add(a: u32, b: u32, c: u32) -> vec2<u32> {
    return add_u64(multiply_wide(a, b), vec2(c, 0u));
}

// The upper 64 bits of a product, too small by less than 7.
fn multiply_high(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let p = a >> vec2(16u);
    let q = b.yx >> vec2(16u);
    let across = p * q + ((p * (b.yx & vec2(0xffffu))) >> vec2(16u)) + (((a & vec2(0xffffu)) * q) >> vec2(16u));
    return add_u64(multiply_add(a.y, b.y, across.x), vec2(across.y, 0u));
}

fn rsqrt_f64(x: $F) -> $F {
    return `1 / sqrt(x)`;
}

fn hypot_f64(a: $F, b: $F) -> $F {
    let up = 1023 - i32(max(magnitude_words(a).y, magnitude_words(b).y) >> 20u);
    let p = scale_f64(a, up);
    let q = scale_f64(b, up);
    return select(scale_f64(`sqrt(p * p + q * q)`, -up), `inf`, isinf_f64(a) || isinf_f64(b));
}

// The power of two that is nearest to exp(x).
fn nearest_power(x: $F) -> i32 {
    return i32(round(`f32(x)` * 1.442695));
}

// exp(head + tail) - 1, for a sum within log(2) / 2 of 0.
fn expm1_near_zero(head: $F, tail: $F) -> $F {
    let r = `head + tail`;
    return `head + (tail + r * r * exp_polynomial(r))`;
}

// exp(head + tail) / 2^power - 1. The first part of log(2) has 32 digits, so its product is exact.
fn exp_rest(head: $F, tail: $F, power: i32) -> $F {
    let k = `f64(power)`;
    return `expm1_near_zero(head - k * 0.6931471803691238, tail - k * 1.9082149292705877e-10)`;
}

// exp(head + tail) * 2^extra
fn scaled_exp(head: $F, tail: $F, extra: i32) -> $F {
    let x = `limited(head, 800)`;
    let power = nearest_power(x);
    let rest = `exp_rest(x, tail if abs(head) < 800 else 0, power)`;
    return select(scale_f64(`1 + rest`, power + extra), head, isnan_f64(head));
}

// expm1(x) * 2^extra
fn scaled_expm1(x: $F, extra: i32) -> $F {
    let near = `limited(x, 40 if x < 0 else 800)`;
    let power = nearest_power(near);
    let unit = power_of_two(max(-power, -100));
    let size = scale_f64(`exp_rest(near, 0, power) + (1 - unit)`, power + extra);
    return `x if isnan(x) else copysign(size, x)`;
}

fn exp_f64(x: $F) -> $F {
    return scaled_exp(x, `0`, 0);
}

fn exp2_f64(x: $F) -> $F {
    let near = `limited(x, 1100)`;
    let whole = `rint(near)`;
    let rest = `expm1_near_zero((near - whole) * 0.6931471805599453, 0)`;
    return `x if isnan(x) else scale_f64(1 + rest, i32(whole))`;
}

fn expm1_f64(x: $F) -> $F {
    return scaled_expm1(x, 0);
}

fn sigmoid_f64(x: $F) -> $F {
    let small = `exp(-abs(x))`;
    return `(small if x < 0 else 1) / (1 + small)`;
}

fn sinh_f64(x: $F) -> $F {
    let half = scaled_expm1(`abs(x)`, -1);
    let size = `half + (half / (half + half + 1) if half < 1e18 else 0)`;
    return `x if abs(x) < 1e-9 else copysign(size, x)`;
}

fn cosh_f64(x: $F) -> $F {
    let half = scaled_exp(`abs(x)`, `0`, -1);
    return `half + 0.25 / half`;
}

fn tanh_f64(x: $F) -> $F {
    let size = `abs(limited(x, 20))`;
    if (`size < 0.625`) {
        let z = `x * x`;
        return `copysign(x + x * z * tanh_polynomial(z), x)`;
    }
    return `x if isnan(x) else copysign(1 - 2 / (exp(size + size) + 1), x)`;
}

fn erf_f64(x: $F) -> $F {
    let size = `abs(limited(x, 6))`;
    let z = `size * size`;
    if (`size < 1`) { return `copysign(size + size * erf_polynomial(z), x)`; }
    let rest = `exp(-z) * erfc_polynomial((size - 3) / (size + 3))`;
    return `x if isnan(x) else copysign(1 - rest, x)`;
}

// log(x) to 63 bits, as a head of 26 digits and a tail. With x = 2^k * m, and c the multiple of 1/8
// that is nearest to m, it is k * log(2) + log(c) + 2 * atanh(s / 2), where s = 2 * (m - c) / (m + c).
fn log_parts_f64(x: $F) -> array<$F, 2> {
    if (is_special_f64(x) || sign_bit_f64(x) != 0u) {
        return array(`-inf if is_zero_f64(x) else nan if x < 0 else x`, `0`);
    }
    // log(c) for c from 6/8 to 12/8. The heads are multiples of 2^-32, like that of log(2).
    const heads = array(`-0.28768207249231637`, `-0.1335313927847892`, `0`, `0.11778303561732173`, `0.22314355126582086`, `0.3184537310153246`, `0.40546510787680745`);
    const tails = array(`4.053543780278539e-11`, `1.6026658145112954e-10`, `0`, `3.906172487875993e-11`, `4.838889490356316e-11`, `1.0321002321991519e-10`, `2.3135693072984416e-10`);
    let parts = unpack_f64(x);
    let halved = (parts.y >> 19u) & 1u;
    let power = bitcast<i32>(parts.z + halved) - 1023;
    let eighths = ((parts.y >> (16u + halved)) + 1u) >> 1u;
    let m = f64_from_words(vec2(parts.x, parts.y + ((1022u - halved) << 20u)));
    let c = pack_f64(0u, 1082u, vec2(eighths, 0u));
    let difference = `m - c`;
    let above = `difference + difference`;
    let below = `m + c`;
    let inverse = `1 / below`;
    let below_head = head_of(below);
    let s_head = `head_of(above * inverse)`;
    let s_tail = `(above - s_head * below_head - s_head * (m - (below_head - c))) * inverse`;
    let s = `s_head + s_tail`;
    let z = `s * s`;
    let k = `f64(power)`;
    let large = `k * 0.6931471803691238 + heads[eighths - 6]`;
    let small = `k * 1.9082149292705877e-10 + tails[eighths - 6] + s_tail + s * z * log_polynomial(z)`;
    let head = `head_of(large + s_head + small)`;
    return array(head, `large - head + s_head + small`);
}

fn log_f64(x: $F) -> $F {
    let parts = log_parts_f64(x);
    return `parts[0] + parts[1]`;
}

// The factor is split too, so that a power of the base gives a whole number exactly.
fn log2_f64(x: $F) -> $F {
    let parts = log_parts_f64(x);
    return `parts[0] * 1.4426950216293335 + (parts[0] * 1.9259629911266175e-08 + parts[1] * 1.4426950408889634)`;
}

fn log10_f64(x: $F) -> $F {
    let parts = log_parts_f64(x);
    return `parts[0] * 0.4342944771051407 + (parts[0] * 4.798111141615973e-09 + parts[1] * 0.4342944819032518)`;
}

fn log1p_f64(x: $F) -> $F {
    let total = `1 + x`;
    let parts = log_parts_f64(total);
    let lost = `0 if is_special_f64(total) else (x - (total - 1)) / total`;
    return `copysign(parts[0] + (parts[1] + lost), x)`;
}

fn pow_f64(base: $F, exponent: $F) -> $F {
    if (`exponent == 0 or base == 1`) { return `1`; }
    let whole = `trunc(exponent) == exponent`;
    if (`isnan(base) or isnan(exponent) or (base < 0 and isfinite(base) and not whole)`) { return `nan`; }
    let size = `abs(base)`;
    var result = `1 if size == 1 else inf if (size > 1 if exponent > 0 else size < 1) else 0`;
    if (`not is_special_f64(size) and abs(exponent) < 1e19`) {
        let parts = log_parts_f64(size);
        let first = head_of(exponent);
        result = scaled_exp(`first * parts[0]`, `(exponent - first) * parts[0] + exponent * parts[1]`, 0);
    }
    let odd = `whole and abs(exponent) < 1e16` && (whole_size(exponent).x & 1u) == 1u;
    return `copysign(result, base) if odd else result`;
}

// The words of what is left of |x| beyond the nearest multiple of pi / 2, and in z that multiple
// modulo 4. This is Payne and Hanek's reduction, in integers.
fn reduced_angle(x: $F) -> vec3<u32> {
    if (`abs(x) < 0.785`) { return vec3(magnitude_words(x), 0u); }
    // The binary digits of 1 / (2 * pi), after 64 zeros.
    const digits = array(
        0x00000000u, 0x00000000u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u,
        0x4f10e410u, 0x7f9458eau, 0xf7aef158u, 0x6dc91b8eu, 0x909374b8u, 0x01924bbau, 0x82746487u,
        0x3f877ac7u, 0x2c4a69cfu, 0xba208d7du, 0x4baed121u, 0x3a671c09u, 0xad17df90u, 0x4e64758eu,
        0x60d4ce7du, 0x272117e2u, 0xef7e4a0eu, 0xc7fe25ffu, 0xf7816603u, 0xfbcbc462u, 0xd6829b47u,
        0xdb4d9fb3u, 0xc9f2c26du, 0xd3d18fd9u, 0xa797fa8bu, 0x5d49eeb1u, 0xfaf97c5eu, 0xcf41ce7du,
        0xe294a4bau, 0x9afed7ecu, 0x47e35742u, 0x1580cc11u,
    );
    // Earlier digits would add only whole turns.
    let size = magnitude_words(x);
    let first = max(size.y >> 20u, 1011u) - 1011u;
    let at = first >> 5u;
    var table = digits;
    let early = vec4(table[at], table[at + 1u], table[at + 2u], table[at + 3u]);
    let late = vec4(early.w, table[at + 4u], table[at + 5u], table[at + 6u]);
    let upper = (early.xyz << vec3(first & 31u)) | ((early.yzw >> vec3(1u)) >> vec3(31u - (first & 31u)));
    let lower = (late.xyz << vec3(first & 31u)) | ((late.yzw >> vec3(1u)) >> vec3(31u - (first & 31u)));
    // The part of a turn, as a 128-bit fraction: the low word's products, and then the high word's.
    let high = (size.y & 0xfffffu) | 0x100000u;
    let p3 = multiply_add(size.x, lower.x, multiply_wide(size.x, lower.y).y);
    let p2 = multiply_add(size.x, upper.z, p3.y);
    let p1 = multiply_add(size.x, upper.y, p2.y);
    let q3 = add_u64(multiply_add(high, lower.y, multiply_wide(high, lower.z).y), vec2(p3.x, 0u));
    let q2 = add_u64(multiply_add(high, lower.x, q3.y), vec2(p2.x, 0u));
    let q1 = add_u64(multiply_add(high, upper.z, q2.y), vec2(p1.x, 0u));
    let q0 = size.x * upper.x + p1.y + high * upper.y + q1.y;
    let quadrant = (q0 + 0x20000000u) >> 30u;
    let negative = (q0 >> 29u) & 1u;
    let turn = vec4(q3.x, q2.x, q1.x, q0 - (quadrant << 30u)) ^ vec4(0u - negative);
    // No float64 is within 2^-64 turns of a multiple, so the upper half is never zero.
    let zeros = min(leading_zeros(turn.zw), 63u);
    let top = shift_up(turn.zw, zeros) | shift_down(shift_down(turn.xy, 1u), 63u - zeros);
    let rest = pack_f64(negative << 31u, 1025u - zeros, multiply_high(top, vec2(0x10b4611au, 0x6487ed51u)));
    return vec3(words_of_f64(rest), quadrant);
}

// sin(|x| + quarters * pi / 2)
fn shifted_sine(x: $F, quarters: u32) -> $F {
    if (!isfinite_f64(x)) { return `nan`; }
    let reduced = reduced_angle(x);
    let quadrant = reduced.z + quarters;
    let r = f64_from_words(reduced.xy);
    let z = `r * r`;
    let odd = (quadrant & 1u) == 1u;
    let first = `1 if odd else r`;
    let result = `first + first * z * (cos_polynomial(z) if odd else sin_polynomial(z))`;
    return select(result, `-result`, (quadrant & 2u) == 2u);
}

fn sin_f64(x: $F) -> $F {
    let result = shifted_sine(x, 0u);
    return with_sign_f64(result, sign_bit_f64(result) ^ sign_bit_f64(x));
}

fn cos_f64(x: $F) -> $F {
    return shifted_sine(x, 1u);
}

fn tan_f64(x: $F) -> $F {
    if (!isfinite_f64(x)) { return `nan`; }
    let reduced = reduced_angle(x);
    let r = f64_from_words(reduced.xy);
    let z = `r * r`;
    let tangent = `r + r * z * tan_polynomial(z)`;
    let result = select(tangent, `-1 / tangent`, (reduced.z & 1u) == 1u);
    return with_sign_f64(result, sign_bit_f64(result) ^ sign_bit_f64(x));
}

// The angle is measured from the nearest axis or diagonal, so that its tangent is at most 1/2.
fn atan2_f64(y: $F, x: $F) -> $F {
    if (isnan_f64(x) || isnan_f64(y)) { return `nan`; }
    let steep = `abs(y) > abs(x)`;
    var larger = `abs(y if steep else x)`;
    var smaller = `abs(x if steep else y)`;
    if (is_special_f64(larger)) {
        smaller = `1 if isinf(smaller) else 0`;
        larger = `1`;
    }
    let diagonal = `smaller + smaller > larger`;
    // Large ones are halved, or their sum could overflow.
    let halving = vec2(0u, select(0u, 0x100000u, diagonal && `larger > 1`));
    larger = f64_from_words(words_of_f64(larger) - halving);
    smaller = f64_from_words(words_of_f64(smaller) - halving);
    let t = `(smaller - larger if diagonal else smaller) / (smaller + larger if diagonal else larger)`;
    let z = `t * t`;
    let angle = `t + t * z * atan_polynomial(z)`;
    let leftward = sign_bit_f64(x) != 0u;
    var eighths = select(i32(diagonal), 2 - i32(diagonal), steep);
    eighths = select(eighths, 4 - eighths, leftward);
    let turned = select(angle, `-angle`, steep != leftward);
    let k = `f64(eighths)`;
    return `copysign(k * 0.7853981633974483 + (k * 3.061616997868383e-17 + turned), y)`;
}

fn atan_f64(x: $F) -> $F {
    return `atan2(x, 1)`;
}

// sqrt(1 - x * x). From 1/2 on, the difference from 1 is exact.
fn other_side(x: $F) -> $F {
    let gap = `1 - abs(x)`;
    let near_one = `gap < 0.5`;
    let small = `gap if near_one else x`;
    return `sqrt((gap + gap if near_one else 1) - small * small)`;
}

fn asin_f64(x: $F) -> $F {
    return `atan2(x, other_side(x))`;
}

fn acos_f64(x: $F) -> $F {
    return `atan2(other_side(x), x)`;
}
