// For adapters that have no f64: IEEE binary64 as a low and a high word. Nothing here loops.

fn words_of_f64(x: vec2<u32>) -> vec2<u32> {
    return x;
}

fn f64_from_words(words: vec2<u32>) -> vec2<u32> {
    return words;
}

fn negative_f64(x: vec2<u32>) -> vec2<u32> {
    return x ^ vec2(0u, 0x80000000u);
}

fn abs_f64(x: vec2<u32>) -> vec2<u32> {
    return magnitude_words(x);
}

fn equal_f64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return ((a.x == b.x) & (a.y == b.y) & !isnan_f64(a)) | is_zero_f64(a | b);
}

fn less_f64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return is_below(rank_f64(a), rank_f64(b)) & !(isnan_f64(a) | isnan_f64(b) | is_zero_f64(a | b));
}

fn less_equal_f64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return !(is_below(rank_f64(b), rank_f64(a)) | isnan_f64(a) | isnan_f64(b)) | is_zero_f64(a | b);
}

fn greater_f64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return less_f64(b, a);
}

fn greater_equal_f64(a: vec2<u32>, b: vec2<u32>) -> bool {
    return less_equal_f64(b, a);
}

// The digits, with a normal number's leading one at bit 61, and in z the exponent field or 1.
fn unpack_term(x: vec2<u32>) -> vec3<u32> {
    let power = max((x.y >> 20u) & 0x7ffu, 1u);
    return vec3(shift_up(magnitude_words(x) - vec2(0u, (power - 1u) << 20u), 9u), power);
}

fn add_f64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let swapped = is_below(magnitude_words(a), magnitude_words(b));
    let larger = select(a, b, swapped);
    let smaller = select(b, a, swapped);
    let p = unpack_term(larger);
    let q = unpack_term(smaller);
    let aligned = shift_down_sticky(q.xy, p.z - q.z);
    let opposed = (a.y ^ b.y) >= 0x80000000u;
    let digits = select(add_u64(p.xy, aligned), subtract_u64(p.xy, aligned), opposed);
    let cancels = opposed & ((digits.x | digits.y) == 0u);
    let total = pack_f64(select(sign_bit_f64(larger), 0u, cancels), p.z + 1u, digits);
    let is_nan = isnan_f64(larger) | cancels;
    return select(total, larger | vec2(0u, select(0u, 0x80000u, is_nan)), p.z == 0x7ffu);
}

fn subtract_f64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    return add_f64(a, negative_f64(b));
}

fn multiply_f64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let p = unpack_f64(a);
    let q = unpack_f64(b);
    let low = multiply_wide(p.x, q.x);
    let middle = add_u64(multiply_add(p.x, q.y, low.y), multiply_wide(p.y, q.x));
    let high = multiply_add(p.y, q.y, middle.y);
    let digits = shift_up(high, 21u) | vec2((middle.x >> 11u) | min((middle.x << 21u) | low.x, 1u), 0u);
    let product = pack_any_f64(sign_bit_f64(a ^ b), bitcast<i32>(p.z + q.z) - 1022, digits);
    let largest = max(magnitude_bits_f64(a), magnitude_bits_f64(b));
    let has_zero = is_zero_f64(a) | is_zero_f64(b);
    return unless_special(product, largest + u32(has_zero) > 0x7ff00000u, largest == 0x7ff00000u, has_zero);
}

fn fma_f64(a: vec2<u32>, b: vec2<u32>, c: vec2<u32>) -> vec2<u32> {
    return add_f64(multiply_f64(a, b), c);
}

// x * 2^count
fn scale_f64(x: vec2<u32>, count: i32) -> vec2<u32> {
    let parts = unpack_f64(x);
    let scaled = pack_any_f64(sign_bit_f64(x), bitcast<i32>(parts.z) + count, shift_up(parts.xy, 10u));
    return select(scaled, x, is_special_f64(x));
}

fn f64_from_f32(x: f32) -> vec2<u32> {
    let size = magnitude_bits_f32(x);
    let parts = unpack_f32(x);
    let field = select(parts.y + 896u, 0x7ffu, size >= 0x7f800000u);
    let words = vec2(parts.x << 29u, ((parts.x >> 3u) & 0xfffffu) | (field << 20u));
    return select(words, vec2(0u), size == 0u) | vec2(0u, bitcast<u32>(x) & 0x80000000u);
}

fn f32_from_f64(x: vec2<u32>) -> f32 {
    let digits = 0x2000000u | ((x.y & 0xfffffu) << 5u) | (x.x >> 27u) | min(x.x << 5u, 1u);
    let size = pack_f32(i32((x.y >> 20u) & 0x7ffu) - 896, digits);
    return bitcast<f32>(select(size, 0x7fc00000u, isnan_f64(x)) | sign_bit_f64(x));
}

fn f64_from_u32(a: u32) -> vec2<u32> {
    return pack_f64(0u, 1085u, vec2(a, 0u));
}

fn f64_from_i32(a: i32) -> vec2<u32> {
    let bits = bitcast<u32>(a);
    return f64_from_u32(select(bits, 0u - bits, a < 0)) | vec2(0u, bits & 0x80000000u);
}

fn f64_from_u64(a: vec2<u32>) -> vec2<u32> {
    let top = a.y >> 31u;
    return pack_f64(0u, 1085u + top, shift_down_sticky(a, top));
}

fn f64_from_i64(a: vec2<u32>) -> vec2<u32> {
    return f64_from_u64(abs_i64(a)) | vec2(0u, a.y & 0x80000000u);
}

// Truncates and saturates; NaN gives 0.
fn u32_from_f64(x: vec2<u32>) -> u32 {
    let size = u64_from_f64(x);
    return select(size.x, 0xffffffffu, size.y != 0u);
}

// Truncates and saturates; NaN gives 0.
fn i32_from_f64(x: vec2<u32>) -> i32 {
    let negative = x.y >> 31u;
    let size = min(u32_from_f64(abs_f64(x)), 0x7fffffffu + negative);
    return bitcast<i32>(select(size, 0u - size, negative == 1u));
}

// Polynomials are summed in signed fixed point, with 63 bits after the point. A step of that takes
// a quarter of the work of a product and a sum of floats, and is more precise.
fn fixed_from_f64(x: vec2<u32>) -> vec2<u32> {
    let top = shift_down(shift_up(x, 11u) | vec2(0u, 0x80000000u), min(1023u - ((x.y >> 20u) & 0x7ffu), 63u));
    return select(top, ~top, x.y >= 0x80000000u);
}

fn f64_from_fixed(a: vec2<u32>) -> vec2<u32> {
    return pack_f64(a.y & 0x80000000u, 1022u, select(a, ~a, a.y >= 0x80000000u));
}

// a * b + c
fn fixed_multiply_add(a: vec2<u32>, b: vec2<u32>, c: vec2<u32>) -> vec2<u32> {
    let excess = add_u64(b & vec2(0u - (a.y >> 31u)), a & vec2(0u - (b.y >> 31u)));
    let half = subtract_u64(multiply_high(a, b), excess);
    return add_u64(add_u64(half, half), c);
}
