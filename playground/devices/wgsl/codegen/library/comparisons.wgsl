// For compilers that take !(a >= b) for a < b, which it is not for NaN.

// False for NaN, even if the compiler turns the comparison round to negate it.
fn ${NAME}_$T(a: $T, b: $T) -> bool {
    return (a $SYMBOL b) & !isnan_$T(a) & !isnan_$T(b);
}
