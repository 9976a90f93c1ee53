/* java.util.zip over zlib. The VM binds these so that streams are charged to the isolate and freed with it, and so
 * that they work on arrays in place: a thread stays managed, and polls between chunks of input. */
#include "vm/jdk/inflated_classes.h"
#include "vm/jdk/internal.h"
#include "vm/x86/kernels.h"

#include <zlib.h>

enum { CHUNK_BYTES = 64 << 10, MEMORY_LEVEL = 8, INFLATER_BYTES = 48 << 10, DEFLATER_BYTES = 272 << 10 };

/* The library's natives know it by its first member. */
struct inflater {
    z_stream stream;
    bool is_raw, has_begun;
    struct inflated_class *class; /* what it hands out in place of running zlib, or NULL */
    uint32_t handed_out;
};

/* Part of a byte array; or, with none, of native memory, and `start` is its address. */
struct span {
    handle array;
    jlong start;
    jint length;
};

static Bytef *span_at(struct thread *self, struct span span, jint offset)
{
    return (span.array ? (Bytef *)array_data(self, span.array) + span.start : (Bytef *)span.start) + offset;
}

static void *zlib_allocate(void *isolate, uInt count, uInt size)
{
    return jdk_try_allocate(isolate, (size_t)count * size);
}

static void zlib_free(void *isolate, void *memory)
{
    jdk_free(isolate, memory);
}

static void *throw_status(struct thread *self, int status, const char *message)
{
    if (status == Z_MEM_ERROR)
        return throw_out_of_memory(self, "zlib stream");
    return throw_new(self, status == Z_STREAM_ERROR || status == Z_DATA_ERROR ? ILLEGAL_ARGUMENT : INTERNAL_ERROR, "%s",
                     message ? message : zError(status));
}

/* zlib's own allocations cannot collect, so room for them is made first. */
static z_stream *stream_new(struct thread *self, size_t own_bytes, size_t expected_bytes)
{
    if (!isolate_charge_or_throw(self, expected_bytes, "zlib stream"))
        return NULL;
    isolate_refund(self->isolate, expected_bytes);
    z_stream *stream = jdk_allocate(self, own_bytes, "zlib stream");
    if (stream)
        *(z_stream *)memset(stream, 0, own_bytes) =
            (z_stream){ .zalloc = zlib_allocate, .zfree = zlib_free, .opaque = self->isolate };
    return stream;
}

static z_stream *stream_checked(struct thread *self, z_stream *stream, int status)
{
    if (status == Z_OK)
        return stream;
    jdk_free(self->isolate, stream);
    return throw_status(self, status, NULL);
}

static z_stream *inflater_new(struct thread *self, bool is_raw)
{
    z_stream *stream = stream_new(self, sizeof(struct inflater), INFLATER_BYTES);
    if (stream)
        ((struct inflater *)stream)->is_raw = is_raw;
    return stream ? stream_checked(self, stream, inflateInit2(stream, is_raw ? -MAX_WBITS : MAX_WBITS)) : NULL;
}

static z_stream *deflater_new(struct thread *self, jint level, jint strategy, bool is_raw)
{
    z_stream *stream = stream_new(self, sizeof *stream, DEFLATER_BYTES);
    int window = is_raw ? -MAX_WBITS : MAX_WBITS;
    return stream
               ? stream_checked(self, stream, deflateInit2(stream, level, Z_DEFLATED, window, MEMORY_LEVEL, strategy))
               : NULL;
}

static void inflater_end(struct thread *self, struct inflater *inflater)
{
    inflated_class_close(self->isolate, inflater->class);
    inflateEnd(&inflater->stream);
    jdk_free(self->isolate, inflater);
}

static void deflater_end(struct thread *self, z_stream *stream)
{
    deflateEnd(stream);
    jdk_free(self->isolate, stream);
}

static void inflater_reset(struct thread *self, struct inflater *inflater)
{
    inflated_class_close(self->isolate, inflater->class);
    inflater->class = NULL;
    inflater->has_begun = false;
    inflater->handed_out = 0;
    inflateReset(&inflater->stream);
}

static void deflater_reset(struct thread *self UNUSED, z_stream *stream)
{
    deflateReset(stream);
}

static jint get_adler(struct thread *self UNUSED, z_stream *stream)
{
    return (jint)stream->adler;
}

struct progress {
    jint read, written;
    int status;
};

/* `flush` applies to the last chunk. */
static struct progress pump(struct thread *self, z_stream *stream, int (*step)(z_stream *, int), int flush,
                            struct span input, struct span output)
{
    struct progress done = { 0 };
    do {
        jint left = input.length - done.read, chunk = LESSER(left, CHUNK_BYTES);
        stream->next_in = span_at(self, input, done.read);
        stream->avail_in = (uInt)chunk;
        stream->next_out = span_at(self, output, done.written);
        stream->avail_out = (uInt)(output.length - done.written);
        done.status = step(stream, chunk == left ? flush : Z_NO_FLUSH);
        done.read += chunk - (jint)stream->avail_in;
        done.written = output.length - (jint)stream->avail_out;
    } while (done.status == Z_OK && !stream->avail_in && done.read < input.length && done.written < output.length &&
             thread_poll(self));
    return done;
}

/* As Inflater and Deflater take it apart. `flag` is "needs a dictionary", or "the parameters are not yet set". */
static jlong pack(struct progress done, bool flag)
{
    return (jlong)((uint64_t)done.read | (uint64_t)done.written << 31 | (uint64_t)(done.status == Z_STREAM_END) << 62 |
                   (uint64_t)flag << 63);
}

/* The input counts as read when the last of the output has been taken. */
static struct progress hand_out(struct thread *self, struct inflater *inflater, struct span input, struct span output)
{
    struct inflated_class *class = inflater->class;
    struct progress done = { .status = Z_STREAM_END };
    if (!class)
        return done;
    done.written = (jint)LESSER((uint32_t)output.length, class->output_bytes - inflater->handed_out);
    memcpy(span_at(self, output, 0), class->output + inflater->handed_out, done.written);
    inflater->handed_out += done.written;
    if (inflater->handed_out < class->output_bytes)
        return (struct progress){ 0, done.written, Z_OK };
    done.read = LESSER(input.length, (jint) class->input_bytes);
    inflater->class = NULL;
    if (class->is_unfinished) {
        inflater->handed_out = 0;
        done.status = Z_OK;
    }
    inflated_class_close(self->isolate, class);
    return done;
}

static jlong run_inflate(struct thread *self, handle object, z_stream *stream, struct span input, struct span output)
{
    struct inflater *inflater = (struct inflater *)stream;
    if (!inflater->has_begun && inflater->is_raw && input.array)
        inflater->class =
            inflated_class_open(self->isolate, stream, (struct bytes){ span_at(self, input, 0), input.length });
    inflater->has_begun |= input.length > 0;
    if (inflater->class || inflater->handed_out)
        return pack(hand_out(self, inflater, input, output), false);
    struct progress done = pump(self, stream, inflate, Z_SYNC_FLUSH, input, output);
    if (done.status == Z_DATA_ERROR) {
        NAMED_FIELD(self, object, "inputConsumed", jint) = done.read;
        NAMED_FIELD(self, object, "outputConsumed", jint) = done.written;
        throw_new(self, "java/util/zip/DataFormatException", stream->msg ? "%s" : NULL, stream->msg);
    } else if (done.status < 0 && done.status != Z_BUF_ERROR) {
        throw_status(self, done.status, stream->msg);
    }
    return pack(done, done.status == Z_NEED_DICT);
}

/* Bit 0 says that there are new ones; then two bits of strategy, and the level. */
static int set_parameters(z_stream *stream, int parameters)
{
    return deflateParams(stream, parameters >> 3, parameters >> 1 & 3);
}

static jlong run_deflate(struct thread *self, z_stream *stream, struct span input, struct span output, jint flush,
                         jint parameters)
{
    bool sets_parameters = parameters & 1;
    if (sets_parameters)
        input.length = LESSER(input.length, CHUNK_BYTES);
    struct progress done = sets_parameters ? pump(self, stream, set_parameters, parameters, input, output)
                                           : pump(self, stream, deflate, flush, input, output);
    if (done.status < 0 && done.status != Z_BUF_ERROR)
        throw_new(self, INTERNAL_ERROR, "%s", stream->msg ? stream->msg : zError(done.status));
    return pack(done, sets_parameters && done.status != Z_OK);
}

/* The natives come in a form for each kind of span: its parameters, and the span that they make. */
#define Bytes_PARAMETERS(name) handle name, jint name##_start, jint name##_length
#define Bytes_SPAN(name) ((struct span){ name, name##_start, name##_length })
#define Buffer_PARAMETERS(name) jlong name, jint name##_length
#define Buffer_SPAN(name) ((struct span){ NULL, name, name##_length })

#define DEFINE_TRANSFERS(From, To)                                                                                    \
    static jlong inflate_##From##To(struct thread *self, handle inflater, z_stream *stream, From##_PARAMETERS(input), \
                                    To##_PARAMETERS(output))                                                          \
    {                                                                                                                 \
        return run_inflate(self, inflater, stream, From##_SPAN(input), To##_SPAN(output));                            \
    }                                                                                                                 \
    static jlong deflate_##From##To(struct thread *self, handle deflater UNUSED, z_stream *stream,                    \
                                    From##_PARAMETERS(input), To##_PARAMETERS(output), jint flush, jint parameters)   \
    {                                                                                                                 \
        return run_deflate(self, stream, From##_SPAN(input), To##_SPAN(output), flush, parameters);                   \
    }
DEFINE_TRANSFERS(Bytes, Bytes)
DEFINE_TRANSFERS(Bytes, Buffer)
DEFINE_TRANSFERS(Buffer, Bytes)
DEFINE_TRANSFERS(Buffer, Buffer)

static void set_dictionary(struct thread *self, int (*set)(z_stream *, const Bytef *, uInt), z_stream *stream,
                           struct span span)
{
    int status = set(stream, span_at(self, span, 0), (uInt)span.length);
    if (status != Z_OK)
        throw_status(self, status, stream->msg);
}

static int set_inflate_dictionary(z_stream *stream, const Bytef *words, uInt length)
{
    ((struct inflater *)stream)->has_begun = true;
    return inflateSetDictionary(stream, words, length);
}

#define DEFINE_DICTIONARY(direction, set, Kind)                                                                \
    static void direction##_dictionary_##Kind(struct thread *self, z_stream *stream, Kind##_PARAMETERS(words)) \
    {                                                                                                          \
        set_dictionary(self, set, stream, Kind##_SPAN(words));                                                 \
    }
DEFINE_DICTIONARY(inflate, set_inflate_dictionary, Bytes)
DEFINE_DICTIONARY(inflate, set_inflate_dictionary, Buffer)
DEFINE_DICTIONARY(deflate, deflateSetDictionary, Bytes)
DEFINE_DICTIONARY(deflate, deflateSetDictionary, Buffer)

static jint checksum(struct thread *self, uLong (*update)(uLong, const Bytef *, uInt), jint before, struct span span)
{
    uLong sum = (uint32_t)before;
    for (jlong done = 0; done < span.length && (done == 0 || thread_poll(self)); done += CHUNK_BYTES)
        sum = update(sum, span_at(self, span, (jint)done), (uInt)LESSER(span.length - done, CHUNK_BYTES));
    return (jint)sum;
}

static uLong cyclic_sum(uLong sum, const Bytef *data, uInt count)
{
    return kernels_can_run() ? crc32_update((uint32_t)sum, data, count) : crc32(sum, data, count);
}

#define DEFINE_CHECKSUM(update)                                                                        \
    static jint update##_byte(struct thread *self UNUSED, jint sum, jint byte)                         \
    {                                                                                                  \
        return (jint)update((uint32_t)sum, &(Bytef){ (Bytef)byte }, 1);                                \
    }                                                                                                  \
    static jint update##_array(struct thread *self, jint sum, Bytes_PARAMETERS(input))                 \
    {                                                                                                  \
        return checksum(self, update, sum, Bytes_SPAN(input));                                         \
    }                                                                                                  \
    static jint update##_buffer(struct thread *self, jint sum, jlong address, jint start, jint length) \
    {                                                                                                  \
        return checksum(self, update, sum, (struct span){ NULL, address + start, length });            \
    }
DEFINE_CHECKSUM(cyclic_sum)
DEFINE_CHECKSUM(adler32)

#define BIND_FORMS(direction)                                                                                       \
    BIND(#direction "BytesBytes", direction##_BytesBytes), BIND(#direction "BytesBuffer", direction##_BytesBuffer), \
        BIND(#direction "BufferBytes", direction##_BufferBytes),                                                    \
        BIND(#direction "BufferBuffer", direction##_BufferBuffer),                                                  \
        BIND("setDictionary", direction##_dictionary_Bytes),                                                        \
        BIND("setDictionaryBuffer", direction##_dictionary_Buffer)

const struct binding zip_bindings[] = {
    BIND_CLASS("java/util/zip/Inflater"),
    BIND("initIDs", native_nothing),
    BIND("init", inflater_new),
    BIND("reset", inflater_reset),
    BIND("end", inflater_end),
    BIND("getAdler", get_adler),
    BIND_CLASS_AS("java/util/zip/Inflater", BINDING_RAW_MEMORY),
    BIND_FORMS(inflate),

    BIND_CLASS("java/util/zip/Deflater"),
    BIND("init", deflater_new),
    BIND("reset", deflater_reset),
    BIND("end", deflater_end),
    BIND("getAdler", get_adler),
    BIND_CLASS_AS("java/util/zip/Deflater", BINDING_RAW_MEMORY),
    BIND_FORMS(deflate),

    BIND_CLASS_AS("java/util/zip/CRC32", BINDING_RAW_MEMORY),
    BIND("update", cyclic_sum_byte),
    BIND("updateBytes0", cyclic_sum_array),
    BIND("updateByteBuffer0", cyclic_sum_buffer),
    BIND_CLASS_AS("java/util/zip/Adler32", BINDING_RAW_MEMORY),
    BIND("update", adler32_byte),
    BIND("updateBytes", adler32_array),
    BIND("updateByteBuffer", adler32_buffer),
    BIND_END,
};
