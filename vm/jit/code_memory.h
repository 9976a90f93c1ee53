/* The one region that holds all generated code. It is mapped twice, so that no mapping is both writable and
 * executable; every address here is in the executable one. Any thread may call these functions. */
#pragma once

#include "vm/base/base.h"

/* Code starts CODE_ALIGNMENT bytes into a line of the processor's cache. */
enum { CODE_ALIGNMENT = 16, CODE_LINE_BYTES = 64 };

/* Call once, before generating anything. */
bool code_memory_start(void);

/* NULL when the region is full. `owner` may be NULL. */
const uint8_t *code_allocate(size_t size, void *owner);
void code_write(const uint8_t *code, const void *bytes, size_t size);
void code_free(const uint8_t *code);
size_t code_bytes_in_use(void);

/* These two take no lock, so a signal handler may call them. */
bool code_contains(const void *address);
/* The owner of the live allocation that holds this address. */
void *code_owner(const void *address);
