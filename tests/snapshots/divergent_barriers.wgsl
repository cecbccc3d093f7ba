struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    x_shape_0: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> x: array<i32>;
var<private> thread_number: i32;
var<workgroup> votes: atomic<u32>;
var<workgroup> vote_result: u32;

struct Fault { raised: atomic<u32>, site: u32, launch_number: i32, thread: array<i32, 3>, index: array<i32, 1> }
@group(0) @binding(2) var<storage, read_write> fault: Fault;
var<private> this_thread: vec3<i32>;

fn staircase(thread_idx: vec3<i32>, global_idx: vec3<i32>) {
    let i = global_idx.x;
    let in_if = i < params.x_shape_0;
    var next_k = 0;
    if (in_if) {
        next_k = 0;
    }
    var in_loop = in_if;
    loop {
        in_loop = in_loop && next_k < thread_idx.x;
        let anyone = any_in_block(in_loop);
        if (!anyone) {
            break;
        }
        var v = 0;
        if (in_loop) {
            let k = next_k;
            next_k = select(thread_idx.x, k + 1, (k < k + 1));
            v = read_x(i - 1, 1u);
        }
        storageBarrier();
        workgroupBarrier();
        if (in_loop) {
            x[i] = x[i] + v;
        }
        storageBarrier();
        workgroupBarrier();
    }
}

@compute @workgroup_size(32, 1, 1)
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
    let global_idx = block_idx * vec3(32, 1, 1) + thread_idx;
    this_thread = global_idx;
    thread_number = (thread_idx.z * 1 + thread_idx.y) * 32 + thread_idx.x;
    // Workgroup memory holds whatever was there before.
    atomicStore(&votes, 0u);
    workgroupBarrier();
    staircase(thread_idx, global_idx);
}

fn read_x(axis_0: i32, site: u32) -> i32 {
    if (u32(axis_0) < u32(params.x_shape_0)) { return x[axis_0]; }
    report(site, array<i32, 1>(axis_0));
    return 0;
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
