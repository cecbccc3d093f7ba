struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    seed: vec2<u32>,
    over_0: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> y: array<atomic<u32>>;  // f16, packed
@group(0) @binding(3) var<storage, read_write> print_log: array<atomic<u32>>;

struct Fault { raised: atomic<u32>, site: u32, launch_number: i32, thread: array<i32, 3>, index: array<i32, 2> }
@group(0) @binding(4) var<storage, read_write> fault: Fault;
var<private> this_thread: vec3<i32>;

fn dropout(index_0: i32) {
    // the thread's number orders what it prints
    let printer_high = index_0 >> 10u;
    let printer_low = index_0 & 1023;
    let print_pool = select(bit_length_i32(printer_low), min(bit_length_i32(printer_high) + 10, 42), printer_high > 0);
    let i = index_0 * 4;
    let x_quad = get4_x(i);
    var v_0 = x_quad.x;
    let v_1 = x_quad.y;
    let v_2 = x_quad.z;
    let v_3 = x_quad.w;
    if (isnan_f32(v_0) || isnan_f32(v_1) || isnan_f32(v_2) || isnan_f32(v_3)) {
        report(1u, array<i32, 2>(i, i >> 31u));
        return;
    }
    v_0 *= unforeseen_f32(f32(f32_from_u32(u32_from_u64(shift_right_u64(random_bits_u64(params.seed, u64_from_i32(i)), vec2<u32>(40u, 0u)))) * 5.9604645e-08 < 0.5));
    if (i == 0) {
        // print(v)
        let print_slot = atomicAdd(&print_log[print_pool * 2], 1u);
        if (print_slot < 1000u) {
            let print_at = (print_pool * 1000 + i32(print_slot)) * 7 + 86;
            atomicStore(&print_log[print_at + 0], u32(printer_high));
            atomicStore(&print_log[print_at + 1], u32(printer_low));
            atomicStore(&print_log[print_at + 2], 0u);
            atomicStore(&print_log[print_at + 3], bitcast<u32>(v_0));
            atomicStore(&print_log[print_at + 4], bitcast<u32>(v_1));
            atomicStore(&print_log[print_at + 5], bitcast<u32>(v_2));
            atomicStore(&print_log[print_at + 6], bitcast<u32>(v_3));
        } else if (print_slot == 4294967295u) {
            atomicAdd(&print_log[print_pool * 2 + 1], 1u);
        }
    }
    set_y(i, round_f16(v_0));
    set_y(i + 1, round_f16(v_1));
    set_y(i + 2, round_f16(v_2));
    set_y(i + 3, round_f16(v_3));
}

@compute @workgroup_size(256)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_id) member: vec3<u32>,
) {
    // A dispatch has at most 65,535 blocks on an axis, so more come in rows.
    let block = params.first_block + i32(group.y * groups.x + group.x);
    if (block >= params.end_block) { return; }
    let count = params.over_0;
    let element = block * 256 + i32(member.x);
    if (element >= count) { return; }
    this_thread.x = element;
    dropout(element);
}

fn get4_x(position: i32) -> vec4<f32> {
    return x[u32(position) / 4u];
}

fn set_y(position: i32, stored: f32) {
    // Atomics leave the rest of the word to the threads that write it.
    let first_bit = u32(position) % 2u * 16u;
    atomicAnd(&y[u32(position) / 2u], ~(0xffffu << first_bit));
    atomicOr(&y[u32(position) / 2u], (bits_of_f16(stored) & 0xffffu) << first_bit);
}

// Keeps the first fault, which the host raises as an error.
fn report(site: u32, index: array<i32, 2>) {
    if (atomicLoad(&fault.raised) == 0u && atomicExchange(&fault.raised, 1u) == 0u) {
        fault.site = site;
        fault.launch_number = params.launch_number;
        fault.thread = array(this_thread.x, this_thread.y, this_thread.z);
        fault.index = index;
    }
}

fn bit_length_i32(a: i32) -> i32 {
    return i32(32u - countLeadingZeros(u32(abs(a))));
}

// Drivers assume that x == x, so NaN is found by its bits.
fn isnan_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}

// Hides a value from the driver. If it foresees a zero, it may drop a division by it, or take a
// product with it for zero even where the other factor is infinite or NaN.
fn unforeseen_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) | u32(params.zero));
}

// Rounds once, where some drivers round twice. The last bit stands for the one that is dropped.
fn f32_from_u32(a: u32) -> f32 {
    return select(f32(i32(a)), 2.0 * f32(i32((a >> 1u) | (a & 1u))), a >= 0x80000000u);
}

fn u32_from_u64(a: vec2<u32>) -> u32 {
    return a.x;
}

fn shift_right_u64(a: vec2<u32>, count: vec2<u32>) -> vec2<u32> {
    // A negative number is shifted as its complement, so that ones come in.
    let fill = vec2(0u - u32(is_negative_u64(a)));
    let b = a ^ fill;
    if (count.y != 0u || count.x >= 64u) { return fill; }
    if (count.x >= 32u) { return vec2(b.y >> (count.x - 32u), 0u) ^ fill; }
    return vec2((b.x >> count.x) | ((b.y << 1u) << (31u - count.x)), b.y >> count.x) ^ fill;
}

// Threefry-2x32 with 20 rounds.
fn random_bits_u64(key: vec2<u32>, counter: vec2<u32>) -> vec2<u32> {
    let keys = vec3(key, key.x ^ key.y ^ 0x1bd11bdau);
    var words = counter + keys.xy;
    words = threefry_rounds(words, vec4<u32>(13, 15, 26, 6)) + keys.yz + vec2(0u, 1u);
    words = threefry_rounds(words, vec4<u32>(17, 29, 16, 24)) + keys.zx + vec2(0u, 2u);
    words = threefry_rounds(words, vec4<u32>(13, 15, 26, 6)) + keys.xy + vec2(0u, 3u);
    words = threefry_rounds(words, vec4<u32>(17, 29, 16, 24)) + keys.yz + vec2(0u, 4u);
    words = threefry_rounds(words, vec4<u32>(13, 15, 26, 6)) + keys.zx + vec2(0u, 5u);
    return words;
}

fn u64_from_i32(a: i32) -> vec2<u32> {
    return vec2(bitcast<u32>(a), bitcast<u32>(a >> 31u));
}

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

fn is_negative_u64(a: vec2<u32>) -> bool {
    return false && a.y >= 0x80000000u;
}

fn threefry_rounds(words: vec2<u32>, turns: vec4<u32>) -> vec2<u32> {
    return threefry_round(threefry_round(threefry_round(threefry_round(words, turns.x), turns.y), turns.z), turns.w);
}

fn magnitude_bits_f32(x: f32) -> u32 {
    return bitcast<u32>(x) & ~0x80000000u;
}

fn threefry_round(words: vec2<u32>, turn: u32) -> vec2<u32> {
    let low = words.x + words.y;
    return vec2(low, ((words.y << turn) | (words.y >> (32u - turn))) ^ low);
}
