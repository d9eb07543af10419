// Defines the function `NAME` for matrices of `Element`.

WEXEC_PRODUCT(NAME) {
    typedef Element Vector __attribute__((vector_size(16)));
    enum { LANES = 16 / sizeof(Element), WIDTH = 2 * LANES };
    if (rows < TILE_ROWS || depth < 4 || columns < 4) {
        return 0;
    }
    for (long left = 0; left < columns; left += BLOCK_STRIPS * WIDTH) {
        const long width = MIN(BLOCK_STRIPS * WIDTH, columns - left), strips = (width + WIDTH - 1) / WIDTH;
        for (long top = 0; top < depth; top += BLOCK_DEPTH) {
            const long height = MIN(BLOCK_DEPTH, depth - top);
            for (long k = 0; k < height; k++) {
                for (long j = 0; j < strips * WIDTH; j++) {
                    const char *from = b + (top + k) * b_row + (left + j) * b_column;
                    ((Element *)block[j / WIDTH])[k * WIDTH + j % WIDTH] = j < width ? *(const Element *)from : 0;
                }
            }
            for (long row = 0; row < rows; row += TILE_ROWS) {
                // Each element of these rows of `a`, in all lanes. Rows beyond the end repeat the last.
                Vector factors[BLOCK_DEPTH][TILE_ROWS];
                for (long i = 0; i < TILE_ROWS; i++) {
                    const char *from = a + MIN(row + i, rows - 1) * a_row + top * a_column;
                    for (long k = 0; k < height; k++) {
                        factors[k][i] = *(const Element *)(from + k * a_column) - (Vector){0};
                    }
                }
                for (long strip = 0; strip < strips; strip++) {
                    const Vector *from = (const Vector *)block[strip];
                    Vector sums[TILE_ROWS][2] = {0};
#pragma clang loop unroll_count(2)
                    for (long k = 0; k < height; k++) {
#pragma clang loop unroll(full)
                        for (long i = 0; i < TILE_ROWS; i++) {
                            sums[i][0] += factors[k][i] * from[2 * k];
                            sums[i][1] += factors[k][i] * from[2 * k + 1];
                        }
                    }
                    Element tile[TILE_ROWS][WIDTH];
                    __builtin_memcpy(tile, sums, sizeof tile);
                    for (long i = 0; i < MIN(TILE_ROWS, rows - row); i++) {
                        for (long j = 0; j < MIN(WIDTH, width - strip * WIDTH); j++) {
                            Element *to = (Element *)(c + (row + i) * c_row + (left + strip * WIDTH + j) * c_column);
                            *to = (top == 0 ? 0 : *to) + tile[i][j];
                        }
                    }
                }
            }
        }
    }
    return 1;
}

#undef NAME
#undef Element
