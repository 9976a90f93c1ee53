/* Walking descriptors (JVMS 4.3) that are known to be well formed. */
#pragma once

#include "vm/base/base.h"

#include <string.h>

enum { MAX_ARRAY_DIMENSIONS = 255, MAX_PARAMETER_SLOTS = 255 };

/* The end of the field descriptor that starts at `type`. */
static inline const char *descriptor_skip(const char *type)
{
    while (*type == '[')
        type++;
    return (*type == 'L' ? strchr(type, ';') : type) + 1;
}

static inline bool descriptor_is_reference(char type)
{
    return type == 'L' || type == '[';
}

/* How many local variables or stack entries a value takes. */
static inline unsigned descriptor_slots(char type)
{
    return type == 'V' ? 0 : type == 'J' || type == 'D' ? 2 : 1;
}

/* A method descriptor's return type. A class name may hold ')', so the parameters are walked. */
static inline const char *descriptor_result(const char *method)
{
    const char *type = method + 1;
    while (*type != ')')
        type = descriptor_skip(type);
    return type + 1;
}

/* The slots that a method descriptor's parameters take, without a receiver. */
static inline unsigned descriptor_parameter_slots(const char *method)
{
    unsigned slots = 0;
    for (const char *type = method + 1; *type != ')'; type = descriptor_skip(type))
        slots += descriptor_slots(*type);
    return slots;
}

/* A type's first character, with 'L' for arrays too. */
static inline char descriptor_kind(const char *type)
{
    return (char)(*type == '[' ? 'L' : *type);
}
