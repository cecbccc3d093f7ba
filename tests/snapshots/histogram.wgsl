struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    x_shape_0: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> bins: array<atomic<i32>>;
@group(0) @binding(3) var<storage, read_write> largest: array<atomic<u32>>;
var<workgroup> counts: array<atomic<i32>, 16>;
var<workgroup> lanes_f32: array<f32, 64>;
var<workgroup> lanes_i32: array<i32, 64>;
var<private> thread_number: i32;

struct Fault { raised: atomic<u32>, site: u32, launch_number: i32, thread: array<i32, 3>, index: array<i32, 1> }
@group(0) @binding(4) var<storage, read_write> fault: Fault;
var<private> this_thread: vec3<i32>;

fn histogram(thread_idx: vec3<i32>, global_idx: vec3<i32>) {
    var v = 0.0;
    if (global_idx.x < params.x_shape_0) {
        v = x[global_idx.x];
    } else {
        v = 0.0;
    }
    let in_if = v > 0.0;
    if (in_if) {
        if (!(abs(v) < 9.223372e+18)) {
            report(1u, array<i32, 1>(0));
        }
        checked_atomic_add_counts(i32_from_f32(v), 1, 2u);
    }
    let max_1 = subgroup_max_f32(v, in_if);
    var peak = 0.0;
    if (in_if) {
        peak = max_1;
    }
    let prefix_sum = subgroup_prefix_sum_i32(1, in_if);
    var lanes_prefix_sum = 0;
    if (in_if) {
        lanes_prefix_sum = prefix_sum;
    }
    if (in_if) {
        if (lanes_prefix_sum == 1) {
            atomic_max_largest(0, peak);
        }
    }
    storageBarrier();
    workgroupBarrier();
    if (thread_idx.x < 16) {
        atomicAdd(&bins[thread_idx.x], atomicLoad(&counts[thread_idx.x]));
    }
}

@compute @workgroup_size(64, 1, 1)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_id) member: vec3<u32>,
) {
    // A dispatch has at most 65,535 blocks on an axis, so more come in rows.
    let block = params.first_block + i32(group.y * groups.x + group.x);
    if (block >= params.end_block) { return; }
    let thread_idx = vec3<i32>(member);
    let block_idx = vec3(block, 0, 0);
    let global_idx = block_idx * vec3(64, 1, 1) + thread_idx;
    this_thread = global_idx;
    thread_number = (thread_idx.z * 1 + thread_idx.y) * 64 + thread_idx.x;
    // Workgroup memory holds whatever was there before.
    if (thread_number < 16) { atomicStore(&counts[thread_number], 0); }
    workgroupBarrier();
    histogram(thread_idx, global_idx);
}

fn checked_atomic_add_counts(axis_0: i32, operand: i32, site: u32) -> i32 {
    if (!(u32(axis_0) < u32(16))) { report(site, array<i32, 1>(axis_0)); return 0; }
    return atomicAdd(&counts[axis_0], operand);
}

fn atomic_max_largest(axis_0: i32, operand: f32) -> f32 {
    // Tries again whenever another thread has come between the read and the write.
    var seen = atomicLoad(&largest[axis_0]);
    loop {
        let old = bitcast<f32>(seen);
        let wanted = bitcast<u32>(maximum_f32(old, operand));
        if (wanted == seen) { break; }
        let attempt = atomicCompareExchangeWeak(&largest[axis_0], seen, wanted);
        if (attempt.exchanged) { break; }
        seen = attempt.old_value;
    }
    return bitcast<f32>(seen);
}

fn subgroup_max_f32(value: f32, present: bool) -> f32 {
    let lane = thread_number % 32;
    lanes_f32[thread_number] = select(f32_from_bits(0xff800000u), value, present);
    workgroupBarrier();
    var total = f32_from_bits(0xff800000u);
    for (var step = 0; step < 32; step++) {
        let other = min(thread_number - lane + step, 63);
        total = select(total, maximum_f32(total, lanes_f32[other]), thread_number - lane + step < 64);
    }
    workgroupBarrier();
    return total;
}

fn subgroup_prefix_sum_i32(value: i32, present: bool) -> i32 {
    let lane = thread_number % 32;
    lanes_i32[thread_number] = select(0, value, present);
    workgroupBarrier();
    var total = 0;
    for (var step = 0; step < 32; step++) {
        let other = min(thread_number - lane + step, 63);
        total = select(total, total + lanes_i32[other], thread_number - lane + step < thread_number + 1);
    }
    workgroupBarrier();
    return total;
}

// Keeps the first fault, which the host raises as an error.
fn report(site: u32, index: array<i32, 1>) {
    if (atomicLoad(&fault.raised) == 0u && atomicExchange(&fault.raised, 1u) == 0u) {
        fault.site = site;
        fault.launch_number = params.launch_number;
        fault.thread = array(this_thread.x, this_thread.y, this_thread.z);
        fault.index = index;
    }
}

// Truncates and saturates; NaN gives 0. Adapters disagree outside the range.
fn i32_from_f32(x: f32) -> i32 {
    if (isnan_f32(x)) { return i32(0); }
    if (x >= 2147483648.0) { return 2147483647; }
    if (x <= -2147483648.0) { return i32(-2147483648); }
    return i32(x);
}

// NaN wins, as in NumPy. The built-in leaves that to the adapter.
fn maximum_f32(a: f32, b: f32) -> f32 {
    return select(select(max(a, b), b, isnan_f32(b)), a, isnan_f32(a));
}

// Infinity and NaN have no literal, and are refused in constant expressions. A driver that
// foresees one may compute with it wrongly.
fn f32_from_bits(bits: u32) -> f32 {
    return bitcast<f32>(bits | u32(params.zero));
}

// Drivers assume that x == x, so NaN is found by its bits.
fn isnan_f32(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u;
}
