// Storage for the types that WGSL, or this adapter, lacks.

// The low bits, with their sign. NVIDIA's driver takes the result of extractBits for a small
// number even after a cast to u32.
fn wrap_i8(a: i32) -> i32 {
    return (a << 24u) >> 24u;
}

fn wrap_i16(a: i32) -> i32 {
    return (a << 16u) >> 16u;
}

fn unpack_four_u8(word: u32) -> vec4<i32> {
    return vec4<i32>((vec4(word) >> vec4(0u, 8u, 16u, 24u)) & vec4(0xffu));
}

fn unpack_four_i8(word: u32) -> vec4<i32> {
    return bitcast<vec4<i32>>(vec4(word) << vec4(24u, 16u, 8u, 0u)) >> vec4(24u);
}

fn unpack_four_u16(words: vec2<u32>) -> vec4<i32> {
    return vec4<i32>((words.xxyy >> vec4(0u, 16u, 0u, 16u)) & vec4(0xffffu));
}

fn unpack_four_i16(words: vec2<u32>) -> vec4<i32> {
    return bitcast<vec4<i32>>(words.xxyy << vec4(16u, 0u, 16u, 0u)) >> vec4(16u);
}

fn pack_four_8(values: vec4<i32>) -> u32 {
    let parts = (bitcast<vec4<u32>>(values) & vec4(0xffu)) << vec4(0u, 8u, 16u, 24u);
    return parts.x | parts.y | parts.z | parts.w;
}

fn pack_four_16(values: vec4<i32>) -> vec2<u32> {
    let parts = bitcast<vec4<u32>>(values);
    return (parts.xz & vec2(0xffffu)) | (parts.yw << vec2(16u));
}
