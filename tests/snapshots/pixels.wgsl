struct Params {
    first_block: i32, end_block: i32, launch_number: i32, zero: i32,
    image_shape_0: i32,
    image_shape_1: i32,
    image_shape_2: i32,
    threshold: f32,
    out_shape_1: i32,
    over_0: i32,
    over_1: i32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> image: array<u32>;  // u8, packed
@group(0) @binding(2) var<storage, read_write> out: array<atomic<u32>>;  // u8, packed

struct Fault { raised: atomic<u32>, site: u32, launch_number: i32, thread: array<i32, 3>, index: array<i32, 3> }
@group(0) @binding(3) var<storage, read_write> fault: Fault;
var<private> this_thread: vec3<i32>;

fn edges(index_0: i32, index_1: i32) {
    let i = index_0;
    let j = index_1;
    // brightness(image[i, j + 1])
    let pixel_0 = i;
    let pixel_1 = j + 1;
    let step = 0.3 * f32(read_image(pixel_0, pixel_1, 0, 1u)) + 0.6 * f32(read_image(pixel_0, pixel_1, 1, 2u)) + 0.1 * f32(read_image(pixel_0, pixel_1, 2, 3u)) - (0.3 * f32(get_image((i * params.image_shape_1 + j) * params.image_shape_2 + 0)) + 0.6 * f32(get_image((i * params.image_shape_1 + j) * params.image_shape_2 + 1)) + 0.1 * f32(get_image((i * params.image_shape_1 + j) * params.image_shape_2 + 2)));
    set_out(j * params.out_shape_1 + i, select(0, 255, abs(step) > params.threshold));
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
    let element = block * 256 + i32(member.x);
    if (element >= count) { return; }
    this_thread.x = element;
    edges(element / params.over_1, element % params.over_1);
}

fn get_image(position: i32) -> i32 {
    return i32(extractBits(image[u32(position) / 4u], u32(position) % 4u * 8u, 8u));
}

fn read_image(axis_0: i32, axis_1: i32, axis_2: i32, site: u32) -> i32 {
    if (u32(axis_0) < u32(params.image_shape_0) && u32(axis_1) < u32(params.image_shape_1) && u32(axis_2) < u32(params.image_shape_2)) { return get_image((axis_0 * params.image_shape_1 + axis_1) * params.image_shape_2 + axis_2); }
    report(site, array<i32, 3>(axis_0, axis_1, axis_2));
    return 0;
}

fn set_out(position: i32, stored: i32) {
    // Atomics leave the rest of the word to the threads that write it.
    let first_bit = u32(position) % 4u * 8u;
    atomicAnd(&out[u32(position) / 4u], ~(0xffu << first_bit));
    atomicOr(&out[u32(position) / 4u], (u32(stored) & 0xffu) << first_bit);
}

// Keeps the first fault, which the host raises as an error.
fn report(site: u32, index: array<i32, 3>) {
    if (atomicLoad(&fault.raised) == 0u && atomicExchange(&fault.raised, 1u) == 0u) {
        fault.site = site;
        fault.launch_number = params.launch_number;
        fault.thread = array(this_thread.x, this_thread.y, this_thread.z);
        fault.index = index;
    }
}
