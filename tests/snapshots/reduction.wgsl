struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    x_shape_0: i32,
    loop_budget: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> sums: array<f32>;
var<workgroup> s: array<f32, 64>;
var<private> thread_number: i32;
var<workgroup> votes: atomic<u32>;
var<workgroup> vote_result: u32;

struct Fault { raised: atomic<u32>, site: u32, launch_number: i32, thread: array<i32, 3>, index: array<i32, 1> }
@group(0) @binding(3) var<storage, read_write> fault: Fault;
var<private> this_thread: vec3<i32>;

fn block_sums(thread_idx: vec3<i32>, block_idx: vec3<i32>, global_idx: vec3<i32>) {
    var loop_trips = 0;
    let t = thread_idx.x;
    var chosen = 0.0;
    if (global_idx.x < params.x_shape_0) {
        chosen = x[global_idx.x];
    }
    s[t] = chosen;
    var stride = 32;
    while (stride > 0) {
        if (loop_trips > params.loop_budget) {
            break;
        }
        loop_trips += 100;
        workgroupBarrier();
        if (t < stride) {
            s[t] = s[t] + s[t + stride];
        }
        stride = stride / 2;
    }
    if (loop_trips > params.loop_budget) {
        report(1u, array<i32, 1>(0));
    }
    if (t == 0) {
        sums[block_idx.x] = s[0];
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
    s[thread_number] = 0.0;
    atomicStore(&votes, 0u);
    workgroupBarrier();
    // Once one thread has spent its loop budget, the others need not.
    if (any_in_block(atomicLoad(&fault.raised) != 0u)) { return; }
    block_sums(thread_idx, block_idx, global_idx);
}

// Whether the condition holds for any thread of the block. All its threads call this together.
fn any_in_block(condition: bool) -> bool {
    if (condition) { atomicStore(&votes, 1u); }
    workgroupBarrier();
    if (thread_number == 0) { vote_result = atomicExchange(&votes, 0u); }
    return workgroupUniformLoad(&vote_result) != 0u;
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
