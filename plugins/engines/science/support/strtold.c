// The `strtold` of Rust's libc aborts. This one gives a string to musl's parser, which zig has and which expects a file.

#include <stdio.h>

typedef struct {
    const unsigned char *start, *next;
} Cursor;

#define FILE Cursor
#define shgetc(cursor) (*(cursor)->next++)
#define shunget(cursor) ((void)(cursor)->next--)
// The parser calls this only to say that there was no number.
#define shlim(cursor, limit) ((cursor)->start = (cursor)->next)
#define __floatscan parse_float
#include "floatscan.inc"

enum { AS_LONG_DOUBLE = 2, MAY_STOP_EARLY = 1 };

long double strtold(const char *text, char **end) {
    Cursor cursor = {(const unsigned char *)text, (const unsigned char *)text};
    long double value = parse_float(&cursor, AS_LONG_DOUBLE, MAY_STOP_EARLY);
    if (end) {
        *end = (char *)text + (cursor.next - cursor.start);
    }
    return value;
}

long double strtold_l(const char *text, char **end, void *locale) {
    return strtold(text, end);
}
