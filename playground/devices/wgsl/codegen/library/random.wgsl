// Counter-based random numbers.

// Threefry-2x32 with 20 rounds.
fn random_bits_u64(key: vec2<u32>, counter: vec2<u32>) -> vec2<u32> {
    let keys = vec3(key, key.x ^ key.y ^ $PARITY);
    var words = counter + keys.xy;
    words = threefry_rounds(words, $ODD) + keys.yz + vec2(0u, 1u);
    words = threefry_rounds(words, $EVEN) + keys.zx + vec2(0u, 2u);
    words = threefry_rounds(words, $ODD) + keys.xy + vec2(0u, 3u);
    words = threefry_rounds(words, $EVEN) + keys.yz + vec2(0u, 4u);
    words = threefry_rounds(words, $ODD) + keys.zx + vec2(0u, 5u);
    return words;
}

fn threefry_rounds(words: vec2<u32>, turns: vec4<u32>) -> vec2<u32> {
    return threefry_round(threefry_round(threefry_round(threefry_round(words, turns.x), turns.y), turns.z), turns.w);
}

fn threefry_round(words: vec2<u32>, turn: u32) -> vec2<u32> {
    let low = words.x + words.y;
    return vec2(low, ((words.y << turn) | (words.y >> (32u - turn))) ^ low);
}
