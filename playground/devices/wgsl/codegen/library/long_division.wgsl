// For adapters that have no 64-bit integers.

fn divide_sizes(a: vec2<u32>, divisor: vec2<u32>) -> vec2<u32> {
    if (a.y == 0u && divisor.y == 0u) { return vec2(a.x / divisor.x, 0u); }
    // Long division: the dividend's bits leave at the top as the quotient's come in below.
    var quotient = a;
    var rest = vec2(0u);
    for (var bit = 0; bit < $BITS; bit++) {
        let overflows = rest.y >= 0x80000000u;
        rest = add_u64(rest, rest) | vec2(quotient.y >> 31u, 0u);
        quotient = add_u64(quotient, quotient);
        if (overflows || !less_u64(rest, divisor)) {
            rest = subtract_u64(rest, divisor);
            quotient.x |= 1u;
        }
    }
    return quotient;
}
