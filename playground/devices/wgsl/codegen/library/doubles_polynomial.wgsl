// One for each float64 fit in polynomials.py. linker.py writes its body.

fn ${NAME}_polynomial(x: $F) -> $F {
    HORNER($NAME)
}
