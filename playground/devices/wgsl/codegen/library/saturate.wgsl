// Conversions from the float type $F to the integer type $T.

// Truncates and saturates; NaN gives 0. Adapters disagree outside the range.
fn ${T}_from_$F(x: $F) -> $T {
    if (isnan_$F(x)) { return $T(0); }
    if (x >= $ABOVE) { return $HIGHEST; }
    if (x <= $BOTTOM) { return $LOWEST; }
    return $T(x);
}
