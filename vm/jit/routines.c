#include "vm/jit/routines.h"

#include "vm/jit/helpers.h"
#include "vm/kernels/big_integers.h"
#include "vm/kernels/poly1305.h"
#include "vm/runtime/thread.h"
#include "vm/x86/kernels.h"

/* The functions for one block are deprecated, and nothing has taken their place. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <string.h>

enum { MAX_BYTES = 64 << 20, MAX_PRODUCTS = 1 << 26, MAX_SORTED = 1 << 20 };

#define SECURITY "sun/security/provider/"
#define CRYPTO "com/sun/crypto/provider/"

static void *elements(char *base, uint64_t array, int64_t index, int64_t count, unsigned shift)
{
    bool is_modest = count >= 0 && count <= MAX_BYTES >> shift;
    return is_modest ? helper_span(base, (ref)array, (int32_t)index, (int32_t)count, shift) : NULL;
}

static uint8_t *bytes(char *base, uint64_t array, uint64_t index, int64_t count)
{
    return elements(base, array, (int32_t)index, count, 0);
}

static uint32_t *ints(char *base, uint64_t array, int64_t count)
{
    return elements(base, array, 0, count, 2);
}

static uint64_t *longs(char *base, uint64_t array, int64_t count)
{
    return elements(base, array, 0, count, 3);
}

/* Fields */

struct named_field {
    const char *holder, *name;
    const struct field *_Atomic found;
};

/* NULL unless the object is of the class that declares it. */
static uint32_t *place_of(char *base, uint64_t object, struct named_field *named)
{
    const struct shape *shape = (ref)object ? object_shape(base, (ref)object) : NULL;
    for (const struct shape *holder = shape; holder && !named->found; holder = holder->super)
        if ((holder->flags & SHAPE_BOOT) && strcmp(holder->name, named->holder) == 0)
            named->found = shape_declared_field(holder, named->name, NULL);
    const struct field *field = named->found;
    if (!shape || !field || !shape_is_subtype(shape, field->holder))
        return NULL;
    return (uint32_t *)((char *)object_address(base, (ref)object) + field->offset);
}

static ref reference_in(char *base, uint64_t object, struct named_field *named)
{
    const uint32_t *place = place_of(base, object, named);
    return place ? __atomic_load_n(place, __ATOMIC_RELAXED) : 0;
}

/* Digests: implCompress0(block, offset). Each of OpenSSL's contexts starts with the same words as the JDK's state. */

#define DEFINE_DIGEST(name, holder, context_type, transform, state_bytes, block_bytes)            \
    static bool name(char *base, uint64_t *words)                                                 \
    {                                                                                             \
        static struct named_field state_field = { SECURITY holder, "state", NULL };               \
        uint8_t *state = bytes(base, reference_in(base, words[0], &state_field), 0, state_bytes); \
        const uint8_t *block = bytes(base, words[1], words[2], block_bytes);                      \
        if (!state || !block)                                                                     \
            return false;                                                                         \
        context_type context;                                                                     \
        memcpy(&context, state, state_bytes);                                                     \
        transform(&context, block);                                                               \
        memcpy(state, &context, state_bytes);                                                     \
        return true;                                                                              \
    }
DEFINE_DIGEST(compress_md5, "MD5", MD5_CTX, MD5_Transform, 16, 64)
DEFINE_DIGEST(compress_sha1, "SHA", SHA_CTX, SHA1_Transform, 20, 64)
DEFINE_DIGEST(compress_sha256, "SHA2", SHA256_CTX, SHA256_Transform, 32, 64)
DEFINE_DIGEST(compress_sha512, "SHA5", SHA512_CTX, SHA512_Transform, 64, 128)

/* AES. The methods take (input, offset, output, offset) for a block, and (input, offset, count, output, offset). */

static bool find_key(char *base, uint64_t cipher, struct aes_key *key)
{
    static struct named_field key_field = { CRYPTO "AESCrypt", "K", NULL };
    ref schedule = reference_in(base, cipher, &key_field);
    for (key->rounds = 14; key->rounds >= 10; key->rounds -= 2)
        if ((key->words = ints(base, schedule, 4L * (key->rounds + 1))))
            return true;
    return false;
}

static bool crypt_block(char *base, const uint64_t *words, bool decrypts)
{
    struct aes_key key;
    const uint8_t *input = bytes(base, words[1], words[2], AES_BYTES);
    uint8_t *output = bytes(base, words[3], words[4], AES_BYTES), chain[AES_BYTES] = { 0 };
    if (!input || !output || !find_key(base, words[0], &key))
        return false;
    (decrypts ? aes_decrypt_chained : aes_encrypt_chained)(key, chain, input, output, 1);
    return true;
}

static bool encrypt_block(char *base, uint64_t *words)
{
    return crypt_block(base, words, false);
}

static bool decrypt_block(char *base, uint64_t *words)
{
    return crypt_block(base, words, true);
}

struct transfer {
    struct aes_key key;
    const uint8_t *input;
    uint8_t *output;
    int32_t count;
};

/* Several blocks are read before any is written, so the output must not run ahead into the input. */
static bool open_transfer(char *base, const uint64_t *words, struct transfer *transfer)
{
    static struct named_field cipher_field = { CRYPTO "FeedbackCipher", "embeddedCipher", NULL };
    transfer->count = (int32_t)words[3];
    transfer->input = bytes(base, words[1], words[2], transfer->count);
    transfer->output = bytes(base, words[4], words[5], transfer->count);
    return transfer->input && transfer->output &&
           (transfer->output <= transfer->input || transfer->output >= transfer->input + transfer->count) &&
           find_key(base, reference_in(base, words[0], &cipher_field), &transfer->key);
}

static bool crypt_chained(char *base, uint64_t *words, bool decrypts)
{
    static struct named_field chain_field = { CRYPTO "CipherBlockChaining", "r", NULL };
    uint8_t *chain = bytes(base, reference_in(base, words[0], &chain_field), 0, AES_BYTES);
    struct transfer t;
    if (!chain || !open_transfer(base, words, &t) || t.count % AES_BYTES)
        return false;
    (decrypts ? aes_decrypt_chained : aes_encrypt_chained)(t.key, chain, t.input, t.output, t.count / AES_BYTES);
    words[0] = (uint32_t)t.count;
    return true;
}

static bool encrypt_chained(char *base, uint64_t *words)
{
    return crypt_chained(base, words, false);
}

static bool decrypt_chained(char *base, uint64_t *words)
{
    return crypt_chained(base, words, true);
}

/* `used` bytes of the last block of key stream are spent. */
static bool crypt_counted(char *base, uint64_t *words)
{
    static struct named_field counter_field = { CRYPTO "CounterMode", "counter", NULL },
                              stream_field = { CRYPTO "CounterMode", "encryptedCounter", NULL },
                              used_field = { CRYPTO "CounterMode", "used", NULL };
    uint8_t *counter = bytes(base, reference_in(base, words[0], &counter_field), 0, AES_BYTES);
    uint8_t *stream = bytes(base, reference_in(base, words[0], &stream_field), 0, AES_BYTES);
    uint32_t *place = place_of(base, words[0], &used_field);
    uint32_t used = place ? __atomic_load_n(place, __ATOMIC_RELAXED) : UINT32_MAX;
    struct transfer t;
    if (!counter || !stream || used > AES_BYTES || !open_transfer(base, words, &t))
        return false;
    for (int32_t at = 0; at < t.count;) {
        int32_t blocks = (t.count - at) / AES_BYTES;
        if (used < AES_BYTES) {
            t.output[at] = t.input[at] ^ stream[used++];
            at++;
        } else if (blocks) {
            aes_crypt_counted(t.key, counter, t.input + at, t.output + at, blocks);
            at += blocks * AES_BYTES;
        } else {
            aes_crypt_counted(t.key, counter, (const uint8_t[AES_BYTES]){ 0 }, stream, 1);
            used = 0;
        }
    }
    *place = used;
    words[0] = (uint32_t)t.count;
    return true;
}

/* (data, offset, blocks, state, key) */
static bool hash_galois(char *base, uint64_t *words)
{
    const uint8_t *data = bytes(base, words[0], words[1], (int64_t)(int32_t)words[2] * AES_BYTES);
    uint64_t *state = longs(base, words[3], 2), *key = longs(base, words[4], 2);
    if (!data || !state || !key)
        return false;
    ghash_blocks(state, key, data, (uint32_t)words[2]);
    return true;
}

/* (state, key stream) */
static bool make_chacha_stream(char *base, uint64_t *words)
{
    const uint32_t *state = ints(base, words[0], 16);
    uint8_t *stream = bytes(base, words[1], 0, CHACHA_STREAM_BYTES);
    if (!state || !stream)
        return false;
    chacha20_stream(state, stream);
    words[0] = CHACHA_STREAM_BYTES;
    return true;
}

/* (this, input, offset, count, accumulator, key) */
static bool hash_poly1305(char *base, uint64_t *words)
{
    const uint8_t *data = bytes(base, words[1], words[2], (int32_t)words[3]);
    uint64_t *sum = longs(base, words[4], POLY1305_LIMBS), *key = longs(base, words[5], POLY1305_LIMBS);
    if (!data || !sum || !key)
        return false;
    poly1305_blocks((int64_t *)sum, (int64_t *)key, data, (uint32_t)words[3] / 16);
    return true;
}

/* Codecs */

/* (sum, input, offset, end) */
static bool sum_crc32c(char *base, uint64_t *words)
{
    int64_t count = (int64_t)(int32_t)words[3] - (int32_t)words[2];
    const uint8_t *data = bytes(base, words[1], words[2], count);
    if (data)
        words[0] = crc32c_update((uint32_t)words[0], data, (size_t)count);
    return data != NULL;
}

/* Both take (this, input, offset, end, output, offset, is for URLs), in groups of `from` bytes that become `to`. */
static bool convert_base64(char *base, uint64_t *words, int64_t from, int64_t to)
{
    int64_t count = (int64_t)(int32_t)words[3] - (int32_t)words[2], groups = count / from;
    const uint8_t *input = bytes(base, words[1], words[2], count);
    uint8_t *output = bytes(base, words[4], words[5], 0);
    if (!input || !output || (ref)words[1] == (ref)words[4])
        return false;
    /* The decoder's input may end in padding or hold line breaks, so that the output has room for fewer groups. */
    int64_t room = (helper_length(base, (ref)words[4]) - (int32_t)words[5]) / to;
    if (from > to)
        words[0] = base64_decode(input, output, (size_t)LESSER(groups, room), words[6] & 1) * (uint64_t)to;
    else if (room >= groups && count % from == 0)
        base64_encode(input, output, (size_t)groups, words[6] & 1);
    else
        return false;
    return true;
}

static bool encode_base64(char *base, uint64_t *words)
{
    return convert_base64(base, words, 3, 4);
}

static bool decode_base64(char *base, uint64_t *words)
{
    return convert_base64(base, words, 4, 3);
}

/* BigInteger */

static struct magnitude magnitude_of(char *base, uint64_t array, int64_t count)
{
    return (struct magnitude){ count > 0 ? ints(base, array, count) : NULL, (uint32_t)count };
}

static bool multiply_into(char *base, uint64_t *words, struct magnitude left, struct magnitude right, uint64_t array)
{
    struct magnitude product = magnitude_of(base, array, (int64_t)left.count + right.count);
    if (!left.words || !right.words || !product.words || product.words == left.words || product.words == right.words ||
        LESSER(left.count, right.count) > MAX_SHORT_WORDS || (uint64_t)left.count * right.count > MAX_PRODUCTS)
        return false;
    magnitude_multiply(product, left, right);
    words[0] = (ref)array;
    return true;
}

/* (left, count, right, count, product) */
static bool multiply(char *base, uint64_t *words)
{
    return multiply_into(base, words, magnitude_of(base, words[0], (int32_t)words[1]),
                         magnitude_of(base, words[2], (int32_t)words[3]), words[4]);
}

/* (number, count, product, count) */
static bool square(char *base, uint64_t *words)
{
    struct magnitude number = magnitude_of(base, words[0], (int32_t)words[1]);
    return (uint32_t)words[3] == 2 * number.count && multiply_into(base, words, number, number, words[2]);
}

/* `rest` is (modulus, count, inverse, product). */
static bool multiply_modulo(char *base, uint64_t *words, uint64_t right_array, const uint64_t *rest)
{
    int32_t count = (int32_t)rest[1];
    struct magnitude left = magnitude_of(base, words[0], count), right = magnitude_of(base, right_array, count);
    struct magnitude modulus = magnitude_of(base, rest[0], count), product = magnitude_of(base, rest[4], count);
    if (!left.words || !right.words || !modulus.words || !product.words || count % 2 || count > MAX_SHORT_WORDS)
        return false;
    magnitude_montgomery(product, left, right, modulus, rest[2]);
    words[0] = (ref)rest[4];
    return true;
}

static bool montgomery_multiply(char *base, uint64_t *words)
{
    return multiply_modulo(base, words, words[1], words + 2);
}

static bool montgomery_square(char *base, uint64_t *words)
{
    return multiply_modulo(base, words, words[0], words + 1);
}

/* Sorting: (the task of a parallel sort, array, depth, start, end) */

#define DEFINE_SORT(name, sort, shift)                                                           \
    static bool name(char *base, uint64_t *words)                                                \
    {                                                                                            \
        int64_t count = (int64_t)(int32_t)words[4] - (int32_t)words[3];                          \
        void *numbers = elements(base, words[1], (int32_t)words[3], count, shift);               \
        return numbers && !(ref)words[0] && count <= MAX_SORTED && sort(numbers, (size_t)count); \
    }
DEFINE_SORT(sort_int_array, sort_ints, 2)
DEFINE_SORT(sort_long_array, sort_longs, 3)
DEFINE_SORT(sort_float_array, sort_floats, 2)
DEFINE_SORT(sort_double_array, sort_doubles, 3)

#define QUICKSORT "java/util/DualPivotQuicksort"

static const struct {
    const char *holder, *name, *descriptor;
    routine *function;
    bool needs_kernels;
} routines[] = {
    { SECURITY "MD5", "implCompress0", "([BI)V", compress_md5, false },
    { SECURITY "SHA", "implCompress0", "([BI)V", compress_sha1, false },
    { SECURITY "SHA2", "implCompress0", "([BI)V", compress_sha256, false },
    { SECURITY "SHA5", "implCompress0", "([BI)V", compress_sha512, false },
    { CRYPTO "AESCrypt", "implEncryptBlock", "([BI[BI)V", encrypt_block, true },
    { CRYPTO "AESCrypt", "implDecryptBlock", "([BI[BI)V", decrypt_block, true },
    { CRYPTO "CipherBlockChaining", "implEncrypt", "([BII[BI)I", encrypt_chained, true },
    { CRYPTO "CipherBlockChaining", "implDecrypt", "([BII[BI)I", decrypt_chained, true },
    { CRYPTO "CounterMode", "implCrypt", "([BII[BI)I", crypt_counted, true },
    { CRYPTO "GHASH", "processBlocks", "([BII[J[J)V", hash_galois, true },
    { CRYPTO "ChaCha20Cipher", "implChaCha20Block", "([I[B)I", make_chacha_stream, true },
    { CRYPTO "Poly1305", "processMultipleBlocks", "([BII[J[J)V", hash_poly1305, false },
    { "java/util/zip/CRC32C", "updateBytes", "(I[BII)I", sum_crc32c, true },
    { "java/util/Base64$Encoder", "encodeBlock", "([BII[BIZ)V", encode_base64, true },
    { "java/util/Base64$Decoder", "decodeBlock", "([BII[BIZZ)I", decode_base64, true },
    { "java/math/BigInteger", "implMultiplyToLen", "([II[II[I)[I", multiply, false },
    { "java/math/BigInteger", "implSquareToLen", "([II[II)[I", square, false },
    { "java/math/BigInteger", "implMontgomeryMultiply", "([I[I[IIJ[I)[I", montgomery_multiply, false },
    { "java/math/BigInteger", "implMontgomerySquare", "([I[IIJ[I)[I", montgomery_square, false },
    { QUICKSORT, "sort", "(L" QUICKSORT "$Sorter;[IIII)V", sort_int_array, true },
    { QUICKSORT, "sort", "(L" QUICKSORT "$Sorter;[JIII)V", sort_long_array, true },
    { QUICKSORT, "sort", "(L" QUICKSORT "$Sorter;[FIII)V", sort_float_array, true },
    { QUICKSORT, "sort", "(L" QUICKSORT "$Sorter;[DIII)V", sort_double_array, true },
};

routine *routine_for(const struct method *method)
{
    if (!(method->holder->flags & SHAPE_BOOT))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(routines); i++)
        if (routines[i].name[0] == method_name(method)[0] && strcmp(routines[i].name, method_name(method)) == 0 &&
            strcmp(routines[i].holder, method->holder->name) == 0 &&
            strcmp(routines[i].descriptor, method_descriptor(method)) == 0)
            return !routines[i].needs_kernels || kernels_can_run() ? routines[i].function : NULL;
    return NULL;
}

int32_t routine_run(char *base, routine *function)
{
    return function(base, thread_current()->arguments);
}
