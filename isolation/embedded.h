/* Class files that the build makes, as part of the program. */
#pragma once

#include "vm/classfile/classfile.h"

#include <stdlib.h>
#include <string.h>

/* Defines label_start and label_end. The path is from the build folder. */
#define EMBED_CLASS(label, path)                                                                                 \
    __asm__(".pushsection .rodata\n" #label "_start: .incbin \"" path ".class\"\n" #label "_end:\n.popsection"); \
    extern const uint8_t label##_start[] __attribute__((visibility("hidden")));                                  \
    extern const uint8_t label##_end[] __attribute__((visibility("hidden")));

/* Malloc'd, as an image_editor returns it; no data when memory is short. */
static inline struct bytes embedded_copy(const uint8_t *start, const uint8_t *end)
{
    size_t length = (size_t)(end - start);
    uint8_t *copy = malloc(length);
    return (struct bytes){ copy ? memcpy(copy, start, length) : NULL, (uint32_t)length };
}
