// An f16 is held as the f32 of the same value. WGSL's own f16 may round either way, or not at all.

// The nearest f16; a tie goes to the even one.
fn round_f16(x: f32) -> f32 {
    let size = magnitude_bits_f32(x);
    var rounded = (size + 0xfffu + ((size >> 13u) & 1u)) & ~0x1fffu;
    if (rounded >= 0x47800000u) { rounded = select(0x7f800000u, 0x7fc00000u, size > 0x7f800000u); }
    if (size < 0x38800000u) { rounded = bitcast<u32>(round(abs(x) * 0x1p24) * 0x1p-24); }
    return bitcast<f32>(rounded | (bitcast<u32>(x) & 0x80000000u));
}

fn bits_of_f16(x: f32) -> u32 {
    let size = magnitude_bits_f32(x);
    var bits = (size - 0x38000000u) >> 13u;
    if (size < 0x38800000u) { bits = u32(abs(x) * 0x1p24); }
    if (size >= 0x7f800000u) { bits = (size >> 13u) & 0x7fffu; }
    return bits | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}

// Of the low 16 bits.
fn f16_from_bits(bits: u32) -> f32 {
    let size = bits & 0x7fffu;
    var wide = (size << 13u) + select(0x38000000u, 0x70000000u, size >= 0x7c00u);
    if (size < 0x400u) { wide = bitcast<u32>(f32(size) * 0x1p-24); }
    return bitcast<f32>(wide | ((bits & 0x8000u) << 16u));
}

fn unpack_four_f16(words: vec2<u32>) -> vec4<f32> {
    let bits = words.xxyy >> vec4(0u, 16u, 0u, 16u);
    return vec4(f16_from_bits(bits.x), f16_from_bits(bits.y), f16_from_bits(bits.z), f16_from_bits(bits.w));
}

fn pack_four_f16(values: vec4<f32>) -> vec2<u32> {
    let low = vec2(bits_of_f16(values.x), bits_of_f16(values.z));
    return low | (vec2(bits_of_f16(values.y), bits_of_f16(values.w)) << vec2(16u));
}

// A bf16 is the upper half of an f32, and is held as that f32.
fn round_bf16(x: f32) -> f32 {
    let bits = bitcast<u32>(x);
    return bitcast<f32>(select(bits + 0x7fffu + ((bits >> 16u) & 1u), 0x7fc00000u, isnan_f32(x)) & 0xffff0000u);
}

fn bits_of_bf16(x: f32) -> u32 {
    return bitcast<u32>(x) >> 16u;
}

fn bf16_from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits << 16u);
}

fn unpack_four_bf16(words: vec2<u32>) -> vec4<f32> {
    return bitcast<vec4<f32>>((words.xxyy >> vec4(0u, 16u, 0u, 16u)) << vec4(16u));
}

fn pack_four_bf16(values: vec4<f32>) -> vec2<u32> {
    let bits = bitcast<vec4<u32>>(values) >> vec4(16u);
    return bits.xz | (bits.yw << vec2(16u));
}
