// From the float type $T to the adapter's own 64-bit integers.

// In two's complement, word by word. NVIDIA's driver saturates the low word of the built-in's result.
fn whole_part_$T(x: $T) -> u64 {
    let high = floor(abs(x) * 0x1p-32);
    let size = join_u64(vec2(u32(abs(x) - high * 0x1p32), u32(high)));
    return select(size, 0lu - size, x < 0.0);
}
