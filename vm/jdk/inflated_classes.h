/* Class files that have been inflated before. Inflating its JARs' entries is a sixth of an app's start, and the process
 * has the result already, in the class's shape. So it remembers which compressed bytes gave which shape.
 *
 * Only what was inflated here, and then defined as a class, is remembered, under the SHA-256 of all the input. An app
 * therefore gets exactly what zlib would give it, and no other data outlives its stream. */
#pragma once

#include "vm/classfile/classfile.h"
#include "vm/runtime/handle.h"

#include <zlib.h>

/* The output of a stream's first input. It is memory from jdk_allocate. */
struct inflated_class {
    struct digest {
        uint8_t bytes[32];
    } digest;
    uint32_t input_bytes, output_bytes;
    bool is_known;
    bool is_unfinished;                  /* the stream has used all its input, and goes on from there */
    _Alignas(uint32_t) uint8_t output[]; /* past the padding, which assigning the struct writes */
};

/* NULL unless `input` starts with a compressed class file. The stream is raw and fresh, and stays so unless the result
 * is unfinished. */
struct inflated_class *inflated_class_open(struct isolate *isolate, z_stream *stream, struct bytes input);
/* The app has read it, and may be about to define it. NULL is allowed. */
void inflated_class_close(struct isolate *isolate, struct inflated_class *class);

/* Around the definition of a class. The first takes what the isolate has read last, or NULL, before loading a supertype
 * replaces it. The second remembers that if it has the bytes of `shape`, which may be NULL, and frees it. */
struct inflated_class *inflated_class_take_last(struct isolate *isolate);
void inflated_class_settle(struct isolate *isolate, struct inflated_class *class, const struct shape *shape);
