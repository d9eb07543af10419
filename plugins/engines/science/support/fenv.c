// Wasm has no floating-point flags, so arithmetic raises none. These keep the ones that numpy raises itself. Without them,
// the inverse of a singular matrix would be NaN and no error.

static int flags;

int feraiseexcept(int raised) {
    flags |= raised;
    return 0;
}

int feclearexcept(int cleared) {
    flags &= ~cleared;
    return 0;
}

int fetestexcept(int tested) {
    return flags & tested;
}
