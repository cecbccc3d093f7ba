// For a driver whose own exponentials make infinity of NaN.

fn ${NAME}_f32(x: f32) -> f32 {
    return select($NAME(x), x, isnan_f32(x));
}
