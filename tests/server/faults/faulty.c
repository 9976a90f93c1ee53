/* The native half of Faulty.java. */
#include <stdlib.h>

static int *volatile nowhere;
static volatile int zero;

void write_to_null(void)
{
    *nowhere = 1;
}

static int descend(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char frame[256] = { 0 };
    return zero ? 0 : descend(depth + 1) + frame[depth % 256];
}

void Java_Faulty_fault(void *env, void *type, int kind) /* NOLINT(readability-identifier-naming) */
{
    (void)env, (void)type;
    if (kind == 0)
        write_to_null();
    if (kind == 1)
        zero = 1000 * kind / zero;
    if (kind == 2)
        zero = descend(0);
    abort();
}
