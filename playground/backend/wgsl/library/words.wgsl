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

// Mesa 22 compares the built-in's result with a constant wrongly.
fn i64_from_i32(a: i32) -> i64 {
    return join_i64(vec2(u32(a), u32(a >> 31u)));
}

fn u64_from_i32(a: i32) -> u64 {
    return u64(i64_from_i32(a));
}
