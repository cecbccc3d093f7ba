// Between the adapter's own 64-bit integers and a low and a high word.

fn split_u64(a: u64) -> vec2<u32> {
    return vec2(u32(a), u32(a >> 32u));
}

fn split_i64(a: i64) -> vec2<u32> {
    return split_u64(u64(a));
}

fn join_u64(words: vec2<u32>) -> u64 {
    return (u64(words.y) << 32u) | u64(words.x);
}

fn join_i64(words: vec2<u32>) -> i64 {
    return i64(join_u64(words));
}

// The zeros hide from the driver how few bits the operands have, and how few the kernel uses.
fn divide_sizes(a: vec2<u32>, divisor: vec2<u32>) -> vec2<u32> {
    if (a.y == 0u && divisor.y == 0u) { return vec2(a.x / divisor.x, 0u); }
    let zero = vec2(u32(params.zero));
    return split_u64((join_u64(a | zero) / join_u64(divisor | zero)) >> zero.x);
}
