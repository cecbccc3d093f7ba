// Exact float64 operations that work on the bits, and so serve with and without the adapter's f64.
// A float64 is held as $F. Backticks enclose float64 formulas: see linker.py.

fn magnitude_words(x: $F) -> vec2<u32> {
    return words_of_f64(x) & vec2(0xffffffffu, 0x7fffffffu);
}

// The magnitude's high word, with a last bit that stands for the low word too.
fn magnitude_bits_f64(x: $F) -> u32 {
    let words = magnitude_words(x);
    return words.y | min(words.x, 1u);
}

fn sign_bit_f64(x: $F) -> u32 {
    return words_of_f64(x).y & 0x80000000u;
}

fn isnan_f64(x: $F) -> bool {
    return magnitude_bits_f64(x) > 0x7ff00000u;
}

fn isinf_f64(x: $F) -> bool {
    return magnitude_bits_f64(x) == 0x7ff00000u;
}

fn isfinite_f64(x: $F) -> bool {
    return magnitude_bits_f64(x) < 0x7ff00000u;
}

fn is_zero_f64(x: $F) -> bool {
    return magnitude_bits_f64(x) == 0u;
}

// Zero, infinite or NaN.
fn is_special_f64(x: $F) -> bool {
    return magnitude_bits_f64(x) - 1u >= 0x7fefffffu;
}

fn with_sign_f64(x: $F, sign_bit: u32) -> $F {
    return f64_from_words(magnitude_words(x) | vec2(0u, sign_bit));
}

fn copysign_f64(a: $F, b: $F) -> $F {
    return with_sign_f64(a, sign_bit_f64(b));
}

fn sign_f64(x: $F) -> $F {
    return `x if isnan(x) else 0 if is_zero_f64(x) else copysign(1, x)`;
}

fn not_equal_f64(a: $F, b: $F) -> bool {
    return !equal_f64(a, b);
}

// NaN wins, as in NumPy.
fn minimum_f64(a: $F, b: $F) -> $F {
    return select(a, b, isnan_f64(b) | (!isnan_f64(a) & is_below(rank_f64(b), rank_f64(a))));
}

// NaN wins, as in NumPy.
fn maximum_f64(a: $F, b: $F) -> $F {
    return select(a, b, isnan_f64(b) | (!isnan_f64(a) & is_below(rank_f64(a), rank_f64(b))));
}

// An unsigned integer that is ordered as the floats are, with -0 below 0.
fn rank_f64(x: $F) -> vec2<u32> {
    let negative = 0u - (words_of_f64(x).y >> 31u);
    return words_of_f64(x) ^ vec2(negative, negative | 0x80000000u);
}

fn is_below(a: vec2<u32>, b: vec2<u32>) -> bool {
    return (a.y < b.y) | ((a.y == b.y) & (a.x < b.x));
}

fn leading_zeros(a: vec2<u32>) -> u32 {
    return countLeadingZeros(select(a.y, a.x, a.y == 0u)) + select(0u, 32u, a.y == 0u);
}

// By fewer than 64 bits.
fn shift_up(a: vec2<u32>, count: u32) -> vec2<u32> {
    let n = count & 31u;
    let moved = vec2(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n)));
    return select(moved, vec2(0u, moved.x), count >= 32u);
}

// By fewer than 64 bits.
fn shift_down(a: vec2<u32>, count: u32) -> vec2<u32> {
    let n = count & 31u;
    let moved = vec2((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n);
    return select(moved, vec2(moved.y, 0u), count >= 32u);
}

// The last bit is sticky: it is set if any bit was lost, so that a later rounding sees them.
fn shift_down_sticky(a: vec2<u32>, count: u32) -> vec2<u32> {
    let n = min(count, 63u);
    let lost = (select(a.x, a.y, n >= 32u) << 1u) << (31u - (n & 31u));
    return shift_down(a, n) | vec2(min(lost | select(0u, a.x, n >= 32u), 1u), 0u);
}

// The 53 digits of a number that is not special, with a leading one, and in z its exponent field.
// That of a subnormal number is below 1.
fn unpack_f64(x: $F) -> vec3<u32> {
    let size = magnitude_words(x);
    let shift = max(leading_zeros(size), 11u) - 11u;
    let digits = shift_up(size, shift);
    return vec3(digits.x, (digits.y & 0xfffffu) | 0x100000u, max(size.y >> 20u, 1u) - shift);
}

// The float64 nearest to digits * 2^(power - 1085), for digits below 2^63 and a power above 0.
// If bit 62 is the leading one, the power is the exponent field.
fn pack_f64(sign_bit: u32, power: u32, digits: vec2<u32>) -> $F {
    let shift = min(leading_zeros(digits) - 1u, power - 1u);
    let full = shift_up(digits, shift);
    let rounded = add_u64(full, vec2(0x1ffu + ((full.x >> 10u) & 1u), 0u));
    // The leading one is added to the exponent field, as is a carry from rounding.
    let field = select(power - shift - 1u, 0u, (digits.x | digits.y) == 0u);
    let size = vec2((rounded.x >> 10u) | (rounded.y << 22u), (rounded.y >> 10u) + (field << 20u));
    return f64_from_words(select(size, vec2(0u, 0x7ff00000u), field >= 0x7feu) | vec2(0u, sign_bit));
}

// The same for any power.
fn pack_any_f64(sign_bit: u32, power: i32, digits: vec2<u32>) -> $F {
    return pack_f64(sign_bit, u32(max(power, 1)), shift_down_sticky(digits, u32(max(1 - power, 0))));
}

fn unless_special(x: $F, is_nan: bool, is_infinite: bool, is_zero: bool) -> $F {
    let size = vec2(0u, select(select(0u, 0x7ff00000u, is_infinite), 0x7ff80000u, is_nan));
    return select(x, f64_from_words(size | vec2(0u, sign_bit_f64(x))), is_nan | is_infinite | is_zero);
}

// The bits of a float64 of at least 1 that lie after the point.
fn fraction_mask(x: $F) -> vec2<u32> {
    return shift_down(vec2(0xffffffffu, 0xfffffu), min((magnitude_words(x).y >> 20u) - 1023u, 63u));
}

// Adds to the magnitude's bits and drops the fraction. A magnitude below 1 becomes 0 or 1.
fn whole_f64(x: $F, added: vec2<u32>, becomes_one: bool) -> $F {
    let small = vec2(0u, select(0u, 0x3ff00000u, becomes_one) | sign_bit_f64(x));
    let large = add_u64(words_of_f64(x), added) & ~fraction_mask(x);
    return f64_from_words(select(large, small, magnitude_words(x).y < 0x3ff00000u));
}

// The built-in leaves large numbers as they are on lavapipe.
fn trunc_f64(x: $F) -> $F {
    return whole_f64(x, vec2(0u), false);
}

fn floor_f64(x: $F) -> $F {
    let away = (sign_bit_f64(x) != 0u) & !is_zero_f64(x);
    return whole_f64(x, select(vec2(0u), fraction_mask(x), away), away);
}

fn ceil_f64(x: $F) -> $F {
    let away = (sign_bit_f64(x) == 0u) & !is_zero_f64(x);
    return whole_f64(x, select(vec2(0u), fraction_mask(x), away), away);
}

// Halves go to the even neighbour, which the built-in does not do everywhere.
fn rint_f64(x: $F) -> $F {
    let mask = fraction_mask(x);
    let unit = words_of_f64(x) & add_u64(mask, vec2(1u, 0u));
    let odd = min(unit.x | unit.y, 1u) & mask.x;
    let added = add_u64(shift_down(mask, 1u), vec2(odd, 0u));
    return whole_f64(x, added, magnitude_bits_f64(x) > 0x3fe00000u);
}

// Of a signed pair of words, to within float32's precision or 256.
fn estimate_of(a: vec2<u32>) -> f32 {
    return f32(bitcast<i32>(a.y)) * 0x1p32 + f32(a.x);
}

fn nearest_pair(x: f32) -> vec2<u32> {
    return i64_from_i32(i32(round(x)));
}

// Long division by up to 18 bits. The state is the quotient and the signed remainder. float32
// estimates the digits to within less than 1, so the remainder stays smaller than the divisor.
fn division_step(state: vec4<u32>, divisor: vec2<u32>, bits: u32) -> vec4<u32> {
    let digits = nearest_pair(estimate_of(state.zw) * (f32(1u << bits) / estimate_of(divisor)));
    let rest = subtract_u64(shift_up(state.zw, bits), multiply_u64(digits, divisor));
    return vec4(add_u64(shift_up(state.xy, bits), digits), rest);
}

// Twice a result that is out by less than 1, with a sticky bit on the side of the signed remainder.
fn with_sticky_bit(result: vec2<u32>, rest: vec2<u32>) -> vec2<u32> {
    let below = subtract_u64(result, vec2(rest.y >> 31u, 0u));
    return shift_up(below, 1u) | vec2(min(rest.x | rest.y, 1u), 0u);
}

fn divide_f64(a: $F, b: $F) -> $F {
    let p = unpack_f64(a);
    let q = unpack_f64(b);
    var state = division_step(vec4(0u, 0u, p.xy), q.xy, 18u);
    state = division_step(state, q.xy, 18u);
    state = division_step(state, q.xy, 18u);
    let digits = shift_up(with_sticky_bit(state.xy, state.zw), 7u);
    let quotient = pack_any_f64(sign_bit_f64(a) ^ sign_bit_f64(b), bitcast<i32>(p.z - q.z) + 1023, digits);
    let grows = isinf_f64(a) | is_zero_f64(b);
    let shrinks = is_zero_f64(a) | isinf_f64(b);
    return unless_special(quotient, isnan_f64(a) | isnan_f64(b) | (grows & shrinks), grows, shrinks);
}

// float32 gives the first 19 bits, and two steps of Newton's method on exact remainders 18 more each.
fn sqrt_f64(x: $F) -> $F {
    let parts = unpack_f64(x);
    let square = shift_up(parts.xy, ~parts.z & 1u);
    let estimate = sqrt(estimate_of(square) * 0x1p-52);
    var root = nearest_pair(estimate * 0x1p18);
    var rest = subtract_u64(square, shift_up(multiply_u64(root, root), 16u));
    root = add_u64(shift_up(root, 18u), nearest_pair(estimate_of(rest) * (0x1p-17 / estimate)));
    rest = subtract_u64(shift_up(square, 20u), multiply_u64(root, root));
    root = add_u64(shift_up(root, 18u), nearest_pair(estimate_of(rest) * (0x1p-19 / estimate)));
    rest = subtract_u64(shift_up(square, 56u), multiply_u64(root, root));
    let result = pack_f64(0u, (parts.z + 1023u) >> 1u, shift_up(with_sticky_bit(root, rest), 7u));
    let negative = (sign_bit_f64(x) != 0u) & !is_zero_f64(x);
    return select(select(result, x, is_special_f64(x)), `nan`, negative);
}

fn fmod_f64(a: $F, b: $F) -> $F {
    if (!isfinite_f64(a) || isnan_f64(b) || is_zero_f64(b)) { return `nan`; }
    if (is_below(magnitude_words(a), magnitude_words(b))) { return a; }
    let p = unpack_f64(a);
    let q = unpack_f64(b);
    var state = vec4(0u, 0u, p.xy);
    for (var left = bitcast<i32>(p.z - q.z); left >= 0; left -= 18) {
        state = division_step(state, q.xy, u32(min(left, 18)));
    }
    let rest = add_u64(state.zw, select(vec2(0u), q.xy, state.w >= 0x80000000u));
    return pack_any_f64(sign_bit_f64(a), bitcast<i32>(q.z) + 10, rest);
}

// Python's %: the result has the sign of b.
fn modulo_f64(a: $F, b: $F) -> $F {
    let rest = fmod_f64(a, b);
    let wraps = !is_zero_f64(rest) && sign_bit_f64(a) != sign_bit_f64(b);
    return `copysign(rest + b if wraps else rest, b)`;
}

// The quotient is whole but for rounding, and a half goes down, as in NumPy.
fn floor_divide_f64(a: $F, b: $F) -> $F {
    let rest = `0 if is_zero_f64(b) else fmod(a, b)`;
    let sign_bit = sign_bit_f64(a) ^ sign_bit_f64(b);
    let wraps = !is_zero_f64(rest) && sign_bit != 0u;
    let quotient = `(a - rest) / b - (1 if wraps else 0)`;
    let below = `floor(quotient)`;
    return with_sign_f64(`ceil(quotient) if quotient - below > 0.5 else below`, sign_bit);
}

// The whole part of the magnitude, or the largest u64 if that is more. NaN gives 0.
fn whole_size(x: $F) -> vec2<u32> {
    let size = magnitude_words(x);
    let top = shift_up(size, 11u) | vec2(0u, 0x80000000u);
    let whole = select(shift_down(top, (1086u - (size.y >> 20u)) & 63u), vec2(0xffffffffu), size.y >= 0x43f00000u);
    return select(whole, vec2(0u), (size.y < 0x3ff00000u) | isnan_f64(x));
}

// Truncates and saturates; NaN gives 0.
fn u64_from_f64(x: $F) -> vec2<u32> {
    return select(whole_size(x), vec2(0u), sign_bit_f64(x) != 0u);
}

// Truncates and saturates; NaN gives 0.
fn i64_from_f64(x: $F) -> vec2<u32> {
    let size = whole_size(x);
    if (sign_bit_f64(x) == 0u) { return select(size, vec2(0xffffffffu, 0x7fffffffu), size.y >= 0x80000000u); }
    return select(negative_u64(size), vec2(0u, 0x80000000u), size.y >= 0x80000000u);
}

// Its last bit stands for all the dropped ones, so that rounding again rounds only once.
fn sticky_f32(x: $F) -> f32 {
    let words = words_of_f64(x);
    let sticky = select(0u, 0x20000000u, (words.x & 0x1fffffffu) != 0u);
    let kept = f64_from_words(vec2((words.x & 0xe0000000u) | sticky, words.y));
    return `f32(kept)`;
}
