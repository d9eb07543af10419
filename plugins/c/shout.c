// A plugin in C, against the ABI of docs/abi.md:
//
//     clang --target=wasm32-wasi -mexec-model=reactor -O2 shout.c -o shout.wasm
//     wexec run shout.wasm -i hello --config suffix=!

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define IMPORT(name) __attribute__((import_module("wexec"), import_name(#name)))
#define EXPORT(name) __attribute__((export_name(#name)))

IMPORT(read_input) void read_input(char *into);
IMPORT(read_reply) void read_reply(char *into);
IMPORT(config) int64_t config(const char *key, size_t len);
IMPORT(set_result) void set_result(uint32_t kind, const char *bytes, size_t len);

enum { VALUE, BYTES, ERROR };

EXPORT(wexec_abi_1) void abi_version(void) {}

// Optional: what `wexec inspect` shows, and that the input is raw bytes rather than JSON.
__asm__(".section .custom_section.wexec,\"\",@\n"
        ".ascii \"{\\\"name\\\":\\\"shout\\\",\\\"input\\\":\\\"bytes\\\",\\\"doc\\\":\\\"Shouts.\\\"}\\n\"\n");

static void fail(const char *why) { set_result(ERROR, why, strlen(why)); }

EXPORT(wexec_fn_shout) void shout(size_t len, uint32_t codec) {
    // The host reads the result after the return, so it is only freed by the next call.
    static char *text;
    (void)codec;
    if (len == 0) return fail("there is nothing to shout");

    int64_t found = config("suffix", strlen("suffix"));
    size_t suffix_len = found < 0 ? 0 : (size_t)found;
    free(text);
    if (!(text = malloc(len + suffix_len))) abort();
    read_reply(text + len);
    read_input(text);

    for (size_t i = 0; i < len; i++) text[i] = (char)toupper((unsigned char)text[i]);
    set_result(BYTES, text, len + suffix_len);
}
