/* The one-call digests of OpenSSL 3 allocate, and take a process-wide lock. */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "vm/jdk/inflated_classes.h"

#include "vm/jdk/internal.h"

#include <openssl/sha.h>
#include <stdatomic.h>

/* The JDK passes an entry of up to 64 KiB in one piece, and Spring Boot one of up to 10 KiB. */
enum { MOST_INPUT_BYTES = (64 << 10) + 2, MOST_EXPANSION = 8, BUCKET_COUNT = 1 << 14, BUCKET_ENTRIES = 8 };

/* It does not keep its shape, and is void once that is gone. */
struct entry {
    struct digest digest;
    uint64_t serial;
    uint32_t shape, input_bytes;
};

/* A bucket holds positions in `entries`, plus one, newest first. Entries are used in turn, so that only as many pages
 * are touched as there are classes, and the oldest is overwritten. */
static struct {
    pthread_mutex_t lock;
    uint32_t buckets[BUCKET_COUNT][BUCKET_ENTRIES];
    struct entry entries[BUCKET_COUNT * BUCKET_ENTRIES];
    uint32_t next;
} known_inputs;

static struct digest digest_of(struct bytes input)
{
    struct digest digest;
    SHA256_CTX context;
    SHA256_Init(&context);
    SHA256_Update(&context, input.data, input.length);
    SHA256_Final(digest.bytes, &context);
    return digest;
}

static uint32_t *bucket_of(const struct digest *digest)
{
    return known_inputs.buckets[read_u32(digest->bytes) % BUCKET_COUNT];
}

static struct entry *find_locked(const struct digest *digest)
{
    const uint32_t *bucket = bucket_of(digest);
    for (unsigned i = 0; i < BUCKET_ENTRIES && bucket[i]; i++)
        if (memcmp(&known_inputs.entries[bucket[i] - 1].digest, digest, sizeof *digest) == 0)
            return &known_inputs.entries[bucket[i] - 1];
    return NULL;
}

static void remember(const struct inflated_class *class, const struct shape *shape)
{
    pthread_mutex_lock(&known_inputs.lock);
    struct entry *entry = find_locked(&class->digest);
    if (!entry) {
        uint32_t *bucket = bucket_of(&class->digest);
        memmove(bucket + 1, bucket, (BUCKET_ENTRIES - 1) * sizeof *bucket);
        bucket[0] = known_inputs.next++ % COUNT_OF(known_inputs.entries) + 1;
        entry = &known_inputs.entries[bucket[0] - 1];
    }
    *entry = (struct entry){ class->digest, shape->serial, low_number(shape), class->input_bytes };
    pthread_mutex_unlock(&known_inputs.lock);
}

static struct inflated_class *recall(struct isolate *isolate, struct bytes input)
{
    struct digest digest = digest_of(input);
    pthread_mutex_lock(&known_inputs.lock);
    const struct entry *found = find_locked(&digest);
    struct entry entry = found ? *found : (struct entry){ 0 };
    pthread_mutex_unlock(&known_inputs.lock);
    struct shape *shape = found ? shape_pin(entry.shape) : NULL;
    if (!shape)
        return NULL;
    struct inflated_class *class =
        shape->serial == entry.serial ? jdk_try_allocate(isolate, sizeof *class + shape->file->bytes.length) : NULL;
    if (class) {
        *class = (struct inflated_class){ digest, entry.input_bytes, shape->file->bytes.length, .is_known = true };
        memcpy(class->output, shape->file->bytes.data, class->output_bytes);
    }
    shape_unpin(shape);
    return class;
}

/* It works on a copy of the input, which no thread of the app can change between inflating and digesting. */
static struct inflated_class *inflate_whole(struct isolate *isolate, z_stream *stream, struct bytes input)
{
    size_t room = (size_t)input.length * MOST_EXPANSION;
    struct inflated_class *class = jdk_try_allocate(isolate, sizeof *class + room + input.length);
    if (!class)
        return NULL;
    input.data = memcpy(class->output + room, input.data, input.length);
    stream->next_in = (Bytef *)input.data;
    stream->avail_in = input.length;
    stream->next_out = class->output;
    stream->avail_out = sizeof(uint32_t);
    bool is_class =
        inflate(stream, Z_SYNC_FLUSH) == Z_OK && !stream->avail_out && read_u32(class->output) == 0xcafebabe;
    stream->avail_out = room - sizeof(uint32_t);
    int status = is_class ? inflate(stream, Z_SYNC_FLUSH) : Z_DATA_ERROR;
    *class = (struct inflated_class){ .input_bytes = stream->total_in, .output_bytes = stream->total_out };
    class->is_unfinished = status == Z_OK && stream->avail_out > 0;
    if (class->is_unfinished)
        return class;
    if (status == Z_STREAM_END) {
        class->digest = digest_of(input);
    } else {
        jdk_free(isolate, class);
        class = NULL;
    }
    inflateReset(stream);
    return class;
}

struct inflated_class *inflated_class_open(struct isolate *isolate, z_stream *stream, struct bytes input)
{
    if (!isolate->is_hosted || input.length == 0 || input.length > MOST_INPUT_BYTES)
        return NULL;
    struct inflated_class *class = recall(isolate, input);
    return class ? class : inflate_whole(isolate, stream, input);
}

void inflated_class_close(struct isolate *isolate, struct inflated_class *class)
{
    jdk_free(isolate, class && !class->is_known && !class->is_unfinished
                          ? atomic_exchange(&isolate->jdk->last_inflated, class)
                          : class);
}

struct inflated_class *inflated_class_take_last(struct isolate *isolate)
{
    return atomic_exchange(&isolate->jdk->last_inflated, NULL);
}

void inflated_class_settle(struct isolate *isolate, struct inflated_class *class, const struct shape *shape)
{
    if (class && shape && shape->file->bytes.length == class->output_bytes &&
        memcmp(shape->file->bytes.data, class->output, class->output_bytes) == 0)
        remember(class, shape);
    jdk_free(isolate, class);
}
