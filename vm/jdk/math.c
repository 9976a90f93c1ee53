/* Math's elementary functions come from the C library in every tier, so that a result never depends on the tier. */
#include "vm/jdk/internal.h"
#include "vm/jit/helpers.h"

/* A helper ignores its first argument, so the thread does as well as the base. */
const struct binding math_bindings[] = {
    BIND_CLASS("java/lang/Math"),          BIND_OVER("sin", "(D)D", helper_sin),
    BIND_OVER("cos", "(D)D", helper_cos),  BIND_OVER("tan", "(D)D", helper_tan),
    BIND_OVER("exp", "(D)D", helper_exp),  BIND_OVER("log", "(D)D", helper_log),
    BIND_OVER("pow", "(DD)D", helper_pow), BIND_END,
};
