// The matrix product, for each type of element.

#include <stdint.h>
#include <wexec_product.h>

// A tile of the result has this many rows, of two vectors each. Its sums then fit in the registers of x86-64.
#define TILE_ROWS 4
// The part of `b` that is copied at once, so that it is in order and stays in the cache.
#define BLOCK_DEPTH 128
#define BLOCK_STRIPS 32
#define MIN(a, b) ((a) < (b) ? (a) : (b))

static _Alignas(16) char block[BLOCK_STRIPS][BLOCK_DEPTH * 32];

#define NAME wexec_product_double
#define Element double
#include "product.inc"

#define NAME wexec_product_float
#define Element float
#include "product.inc"

// Overflow wraps around, as elsewhere in numpy.
#define NAME wexec_product_int64
#define Element uint64_t
#include "product.inc"
