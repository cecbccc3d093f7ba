struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    over_0: i32,
    over_1: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> y: array<vec4<f32>>;

fn sigmoid(index_0: i32, index_1: i32, x_here: f32, y_here: ptr<function, f32>) {
    let i = index_0;
    let j = index_1;
    *y_here = reciprocal_f32(1.0 + exp(-x_here));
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
    let count = params.over_0 * params.over_1;
    // Each thread moves four elements at once. Buffers are padded for the last four.
    let quad = block * 256 + i32(member.x);
    if (quad * 4 >= count) { return; }
    let x_4 = x[quad];
    var y_4 = vec4<f32>();
    for (var part = 0; part < 4; part++) {
        let element = quad * 4 + part;
        var y_here = y_4[part];
        sigmoid(element / params.over_1, element % params.over_1, x_4[part], &y_here);
        y_4[part] = y_here;
    }
    y[quad] = y_4;
}

// Correctly rounded, which WGSL's own / is not: a step of Newton's method on the exact error.
// The zero keeps the driver from cancelling b against its reciprocal.
fn reciprocal_f32(b: f32) -> f32 {
    let estimate = 1.0 / bitcast<f32>(bitcast<i32>(b) | params.zero);
    let error = fma(-b, estimate, 1.0);
    return select(estimate, fma(estimate, error, estimate), abs(error) < 1.0);
}
