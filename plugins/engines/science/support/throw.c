// The engine has no C++ exceptions. The packages throw them when memory runs out, and the job then ends as `memory_limit`.

#include <stdio.h>
#include <stdlib.h>

static _Noreturn void refuse(void) {
    fputs("a C++ exception was thrown, which wexec cannot catch\n", stderr);
    abort();
}

void *__cxa_allocate_exception(size_t size) {
    refuse();
}

void __cxa_throw(void *thrown, void *type, void *(*destroy)(void *)) {
    refuse();
}
