struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    a_shape_0: i32,
    a_shape_1: i32,
    b_shape_1: i32,
    c_shape_1: i32,
    grid_dim_x: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> c: array<f32>;
var<workgroup> sa: array<array<f32, 4>, 4>;
var<workgroup> sb: array<array<f32, 4>, 4>;
var<private> thread_number: i32;

fn matmul(thread_idx: vec3<i32>, global_idx: vec3<i32>) {
    let tx = thread_idx.x;
    let ty = thread_idx.y;
    let col = global_idx.x;
    let row = global_idx.y;
    let n = params.a_shape_0;
    let k = params.a_shape_1;
    var total = 0.0;
    for (var start = 0; start < k; start += 4) {
        var chosen = 0.0;
        if (row < n && start + tx < k) {
            chosen = a[row * params.a_shape_1 + (start + tx)];
        }
        sa[ty][tx] = chosen;
        var chosen_1 = 0.0;
        if (start + ty < k && col < params.b_shape_1) {
            chosen_1 = b[(start + ty) * params.b_shape_1 + col];
        }
        sb[ty][tx] = chosen_1;
        workgroupBarrier();
        total += sa[ty][0] * sb[0][tx];
        total += sa[ty][1] * sb[1][tx];
        total += sa[ty][2] * sb[2][tx];
        total += sa[ty][3] * sb[3][tx];
        workgroupBarrier();
    }
    if (row < n && col < params.b_shape_1) {
        c[row * params.c_shape_1 + col] = total;
    }
}

@compute @workgroup_size(4, 4, 1)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_id) member: vec3<u32>,
) {
    // A dispatch has at most 65,535 blocks on an axis, so more come in rows.
    let block = params.first_block + i32((group.z * groups.y + group.y) * groups.x + group.x);
    if (block >= params.end_block) { return; }
    let thread_idx = vec3<i32>(member);
    // Dividing is slow, so a grid is dispatched in its own shape if it can be.
    var block_idx = vec3<i32>(group);
    if (params.first_block != 0 || i32(groups.x) != params.grid_dim_x) {
        block_idx = vec3(block % params.grid_dim_x, block / params.grid_dim_x, 0);
    }
    let global_idx = block_idx * vec3(4, 4, 1) + thread_idx;
    thread_number = (thread_idx.z * 4 + thread_idx.y) * 4 + thread_idx.x;
    // Workgroup memory holds whatever was there before.
    sa[thread_number / 4][thread_number % 4] = 0.0;
    sb[thread_number / 4][thread_number % 4] = 0.0;
    workgroupBarrier();
    matmul(thread_idx, global_idx);
}
