/* What every part of Sunda uses: assertions, small arithmetic, hashing and the clock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
/* Into an array, cut short if need be. */
#define COPY_TEXT(array, text) ((void)snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, text))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define PAGE_BYTES ((size_t)4096)

/* For Sunda's own bugs only: nothing that a tenant sends or does may reach these. */
#define FATAL(...) fatal_at(__FILE__, __LINE__, __VA_ARGS__)
#define ASSERT(condition) (likely(condition) ? (void)0 : FATAL("assertion failed: %s", #condition))
_Noreturn void fatal_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3, 4);

/* Frees a malloc'd local variable when its scope ends. */
#define AUTO_FREE __attribute__((cleanup(free_variable)))
void free_variable(void *variable);

/* A malloc'd formatted string, or NULL. */
char *format_text(const char *format, ...) PRINTF_LIKE(1, 2);

uint32_t hash_bytes(const void *bytes, size_t length);
uint32_t hash_text(const char *text);
int64_t monotonic_nanos(void);
/* Since 1970. */
int64_t current_millis(void);
/* The CPU time of the calling thread. */
int64_t thread_clock_nanos(void);

/* `unit` is a power of two. */
static inline size_t align_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

static inline uint16_t read_u16(const uint8_t *big_endian)
{
    return (uint16_t)(big_endian[0] << 8 | big_endian[1]);
}

static inline uint32_t read_u32(const uint8_t *big_endian)
{
    return (uint32_t)read_u16(big_endian) << 16 | read_u16(big_endian + 2);
}
