struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    loop_budget: i32,
    n: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<i32>;
@group(0) @binding(2) var<storage, read_write> y: array<i32>;
var<private> own: array<i32, 3>;

struct Fault { raised: atomic<u32>, site: u32, launch_number: i32, thread: array<i32, 3>, index: array<i32, 1> }
@group(0) @binding(3) var<storage, read_write> fault: Fault;
var<private> this_thread: vec3<i32>;

fn kernel(thread_idx: vec3<i32>, block_idx: vec3<i32>, global_idx: vec3<i32>) {
    var loop_trips = 0;
    let i = global_idx.x;
    let t = thread_idx.x;
    own = array<i32, 3>();
    var a = t;
    var b = x[t % 23];
    // pick(5, 2)
    var running = true;
    var pick_result = 0;
    for (var step = 0; step < 3; step += 1) {
        if (5 + step == 2) {
            pick_result = step;
            running = false;
            break;
        }
    }
    if (running) {
        pick_result = 2;
    }
    var k1 = pick_result % 4;
    while (k1 > 0) {
        if (loop_trips > params.loop_budget) {
            break;
        }
        loop_trips += 1;
        k1 -= 1;
        a = (select(k1, block_idx.x, k1 != 5) + (0 ^ params.n)) % 50;
        own[(params.n + 5) % 3] = own[(params.n + 5) % 3] + 1;
        let c = modulo_i32(own[0], 9);
        b = k1 % 50;
    }
    if (loop_trips > params.loop_budget) {
        report(1u, array<i32, 1>(0));
    }
    let c_1 = modulo_i32(modulo_i32(block_idx.x, select(3, block_idx.x, block_idx.x != 0)) + x[0], 50);
    var chosen = 0;
    if (0 <= t - t && t - t < 23) {
        chosen = x[t - t];
    } else {
        chosen = 5 ^ block_idx.x;
    }
    y[i] = modulo_i32(y[i] * 3 + chosen, 10007);
    y[i] = y[i] + (a + 50 * b + 2500 * c_1 + 0);
}

@compute @workgroup_size(16, 1, 1)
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
    let global_idx = block_idx * vec3(16, 1, 1) + thread_idx;
    this_thread = global_idx;
    // Once one thread has spent its loop budget, the others need not.
    if (atomicLoad(&fault.raised) != 0u) { return; }
    kernel(thread_idx, block_idx, global_idx);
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

fn modulo_i32(a: i32, b: i32) -> i32 {
    return select(a - floor_divide_i32(a, b) * b, i32(0), b == 0);
}

// Rounds down, and gives 0 for a divisor of 0. Signed % is wrong on some drivers, so it is not used.
fn floor_divide_i32(a: i32, b: i32) -> i32 {
    if (b == 0) { return i32(0); }
    if (b < i32(0) && b + 1 == 0) { return i32(0) - a; }
    let quotient = a / b;
    return quotient - i32(quotient * b != a && (a < i32(0)) != (b < i32(0)));
}
