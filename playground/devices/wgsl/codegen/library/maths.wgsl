// Float32 functions whose built-in is missing, inaccurate, or undefined at the edges.
// POLYNOMIAL(name, x) is replaced by the fit of that name in polynomials.py.

fn sigmoid_f32(x: f32) -> f32 {
    return 1.0 / (1.0 + $EXP(-x));
}

fn expm1_f32(x: f32) -> f32 {
    return select($EXP(x) - 1.0, x + x * x * (POLYNOMIAL(exp, x)), abs(x) < 0.3466);
}

// log(1 + f), for 1 + f between the square roots of 1/2 and 2.
fn log_near_one(f: f32) -> f32 {
    let s = f / (2.0 + f);
    let z = s * s;
    return s * (2.0 + z * (POLYNOMIAL(log, z)));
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
    let sine = r + r * z * (POLYNOMIAL(sin, z));
    let cosine = 1.0 + z * (POLYNOMIAL(cos, z));
    var result = select(vec2(sine, cosine), vec2(cosine, -sine), (quadrant & 1u) == 1u);
    if (quadrant >= 2u) { result = -result; }
    return vec2(select(result.x, -result.x, x < 0.0), result.y);
}

// The low and the high word of a product.
fn multiply_wide(a: u32, b: u32) -> vec2<u32> {
    let lows = (a & 0xffffu) * (b & 0xffffu);
    let first = (a >> 16u) * (b & 0xffffu) + (lows >> 16u);
    let second = (a & 0xffffu) * (b >> 16u) + (first & 0xffffu);
    return vec2(a * b, (a >> 16u) * (b >> 16u) + (first >> 16u) + (second >> 16u));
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
    var angle = t + t * z * (POLYNOMIAL(atan, z));
    if (abs(y) > abs(x)) { angle = 1.5707964 - angle; }
    if (bitcast<i32>(x) < 0) { angle = 3.1415927 - angle; }
    return copysign_f32(angle, y);
}

fn atan_f32(x: f32) -> f32 {
    return atan2_f32(x, 1.0);
}

fn asin_f32(x: f32) -> f32 {
    return atan2_f32(x, sqrt((1.0 - x) * (1.0 + x)));
}

fn acos_f32(x: f32) -> f32 {
    return atan2_f32(sqrt((1.0 - x) * (1.0 + x)), x);
}

// The built-in overflows too early, and loses its digits near 0.
fn sinh_f32(x: f32) -> f32 {
    let half = $EXP(abs(x) - 0.6931472);
    let z = x * x;
    return select(copysign_f32(half - 0.25 / half, x), x + x * z * (POLYNOMIAL(sinh, z)), z < 1.0);
}

// The built-in overflows too early.
fn cosh_f32(x: f32) -> f32 {
    let half = $EXP(abs(x) - 0.6931472);
    return half + 0.25 / half;
}

// The built-in loses its digits near 0, and on some drivers fails for large x.
fn tanh_f32(x: f32) -> f32 {
    let z = x * x;
    let far = copysign_f32(1.0 - 2.0 / (exp(2.0 * min(abs(x), 20.0)) + 1.0), x);
    return select(far, x + x * z * (POLYNOMIAL(tanh, z)), z < 0.39 || isnan_f32(x));
}

fn erf_f32(x: f32) -> f32 {
    let z = x * x;
    let t = min(abs(x), 4.0) - 1.0;
    let far = copysign_f32(1.0 - exp(POLYNOMIAL(erfc, t)), x);
    return select(far, x + x * (POLYNOMIAL(erf, z)), z < 1.0 || isnan_f32(x));
}
