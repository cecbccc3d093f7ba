// Float64 functions whose built-in is wrong on some adapter.

// Halves go to the even neighbour, which the built-in does not do everywhere.
fn rint_f64(x: f64) -> f64 {
    let below = floor(x);
    let odd = floor(below * 0.5) * 2.0 != below;
    let up = x - below > 0.5 || (x - below == 0.5 && odd);
    return copysign_f64(select(below, below + 1.0, up), x);
}
