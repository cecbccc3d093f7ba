// Division and square root of f32 on any adapter.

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
