#include "vm/base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void fatal_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "sunda: internal error at %s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

void free_variable(void *variable)
{
    free(*(void **)variable);
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

static uint64_t mix(uint64_t state, uint64_t word)
{
    __uint128_t product = (__uint128_t)(state ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint32_t hash_bytes(const void *bytes, size_t length)
{
    const uint8_t *at = bytes;
    uint64_t state = length, word, lanes[4] = { 1, 2, 3, 4 }, words[COUNT_OF(lanes)];
    if (length >= 4 * sizeof words) {
        for (; length >= sizeof words; at += sizeof words, length -= sizeof words) {
            memcpy(words, at, sizeof words);
#pragma GCC unroll 4
            for (size_t i = 0; i < COUNT_OF(lanes); i++)
                lanes[i] = mix(lanes[i], words[i]);
        }
        for (size_t i = 0; i < COUNT_OF(lanes); i++)
            state = mix(state, lanes[i]);
    }
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        state = mix(state, word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | *at++;
    return (uint32_t)(mix(state, word) >> 16);
}

uint32_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

int64_t monotonic_nanos(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t thread_clock_nanos(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000000 + used.tv_nsec;
}

int64_t current_millis(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
