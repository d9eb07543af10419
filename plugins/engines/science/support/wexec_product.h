// Each sets `c` to the product of `a` and `b`, and returns 1. It returns 0 if the matrices are too small to gain from that.
//
// `a` has `rows` by `depth` elements, and `b` has `depth` by `columns`. After each matrix come the bytes from one of its rows
// to the next, and from one column to the next.

#pragma once

#define WEXEC_PRODUCT(name)                                                                                            \
    int name(const char *a, long a_row, long a_column, const char *b, long b_row, long b_column, char *c, long c_row,  \
             long c_column, long rows, long depth, long columns)

WEXEC_PRODUCT(wexec_product_double);
WEXEC_PRODUCT(wexec_product_float);
WEXEC_PRODUCT(wexec_product_int64);
