#include "vm/x86/kernels.h"

#include <immintrin.h>
#include <string.h>

/* So many blocks go through the rounds together, which hides the instructions' latency. */
enum { MAX_ROUNDS = 14, BATCH = 8 };

#define INLINE_KERNEL KERNEL static inline __attribute__((always_inline))
#define FOR_BATCH(index, count) _Pragma("GCC unroll 8") for (size_t index = 0; index < (count); index++)

INLINE_KERNEL __m128i load(const void *blocks, size_t index)
{
    return _mm_loadu_si128((const __m128i_u *)blocks + index);
}

INLINE_KERNEL void store(void *blocks, size_t index, __m128i block)
{
    _mm_storeu_si128((__m128i_u *)blocks + index, block);
}

INLINE_KERNEL __m128i reverse_bytes(__m128i block)
{
    return _mm_shuffle_epi8(block, _mm_set_epi64x(0x0001020304050607, 0x08090a0b0c0d0e0f));
}

/* AES */

struct schedule {
    __m128i keys[MAX_ROUNDS + 1];
    unsigned rounds;
};

INLINE_KERNEL void load_schedule(struct schedule *schedule, struct aes_key key, bool decrypts)
{
    schedule->rounds = key.rounds;
    for (unsigned i = 0; i <= key.rounds; i++)
        schedule->keys[i] = _mm_shuffle_epi8(load(key.words, !decrypts         ? i
                                                             : i == key.rounds ? 0
                                                                               : i + 1),
                                             _mm_set_epi64x(0x0c0d0e0f08090a0b, 0x0405060700010203));
}

INLINE_KERNEL void run_rounds(const struct schedule *schedule, __m128i *blocks, size_t count, bool decrypts)
{
    FOR_BATCH (i, count)
        blocks[i] ^= schedule->keys[0];
    for (unsigned round = 1; round < schedule->rounds; round++) {
        __m128i key = schedule->keys[round];
        FOR_BATCH (i, count)
            blocks[i] = decrypts ? _mm_aesdec_si128(blocks[i], key) : _mm_aesenc_si128(blocks[i], key);
    }
    __m128i last = schedule->keys[schedule->rounds];
    FOR_BATCH (i, count)
        blocks[i] = decrypts ? _mm_aesdeclast_si128(blocks[i], last) : _mm_aesenclast_si128(blocks[i], last);
}

KERNEL void aes_encrypt_chained(struct aes_key key, uint8_t *chain, const uint8_t *input, uint8_t *output,
                                size_t blocks)
{
    struct schedule schedule;
    load_schedule(&schedule, key, false);
    __m128i block = load(chain, 0);
    for (size_t i = 0; i < blocks; i++) {
        block ^= load(input, i);
        run_rounds(&schedule, &block, 1, false);
        store(output, i, block);
    }
    store(chain, 0, block);
}

INLINE_KERNEL void decrypt_batch(const struct schedule *schedule, uint8_t *chain, const uint8_t *input, uint8_t *output,
                                 size_t count)
{
    __m128i blocks[BATCH];
    FOR_BATCH (i, count)
        blocks[i] = load(input, i);
    run_rounds(schedule, blocks, count, true);
    FOR_BATCH (i, count)
        blocks[i] ^= i ? load(input, i - 1) : load(chain, 0);
    store(chain, 0, load(input, count - 1));
    FOR_BATCH (i, count)
        store(output, i, blocks[i]);
}

KERNEL void aes_decrypt_chained(struct aes_key key, uint8_t *chain, const uint8_t *input, uint8_t *output,
                                size_t blocks)
{
    struct schedule schedule;
    load_schedule(&schedule, key, true);
    size_t done = 0;
    for (; done + BATCH <= blocks; done += BATCH)
        decrypt_batch(&schedule, chain, input + done * AES_BYTES, output + done * AES_BYTES, BATCH);
    for (; done < blocks; done++)
        decrypt_batch(&schedule, chain, input + done * AES_BYTES, output + done * AES_BYTES, 1);
}

/* The counter's low half must not wrap within the batch. */
INLINE_KERNEL void count_batch(const struct schedule *schedule, unsigned __int128 counter, const uint8_t *input,
                               uint8_t *output, size_t count)
{
    __m128i blocks[BATCH], first = _mm_set_epi64x((int64_t)(counter >> 64), (int64_t)counter);
    FOR_BATCH (i, count)
        blocks[i] = reverse_bytes(_mm_add_epi64(first, _mm_set_epi64x(0, (int64_t)i)));
    run_rounds(schedule, blocks, count, false);
    FOR_BATCH (i, count)
        store(output, i, blocks[i] ^ load(input, i));
}

KERNEL void aes_crypt_counted(struct aes_key key, uint8_t *counter, const uint8_t *input, uint8_t *output,
                              size_t blocks)
{
    struct schedule schedule;
    load_schedule(&schedule, key, false);
    unsigned __int128 number = (unsigned __int128)reverse_bytes(load(counter, 0));
    for (size_t done = 0, count; done < blocks; done += count, number += count) {
        count = done + BATCH <= blocks && (uint64_t)number <= UINT64_MAX - BATCH ? BATCH : 1;
        if (count == BATCH)
            count_batch(&schedule, number, input + done * AES_BYTES, output + done * AES_BYTES, BATCH);
        else
            count_batch(&schedule, number, input + done * AES_BYTES, output + done * AES_BYTES, 1);
    }
    store(counter, 0, reverse_bytes((__m128i)number));
}

/* GHASH, by way of POLYVAL (RFC 8452, appendix A). */

#define POLYVAL_MODULUS _mm_set_epi64x((int64_t)0xc200000000000000U, 1)

struct product {
    __m128i low, middle, high;
};

INLINE_KERNEL void add_product(struct product *sum, __m128i left, __m128i right)
{
    sum->low ^= _mm_clmulepi64_si128(left, right, 0x00);
    sum->middle ^= _mm_clmulepi64_si128(left, right, 0x01) ^ _mm_clmulepi64_si128(left, right, 0x10);
    sum->high ^= _mm_clmulepi64_si128(left, right, 0x11);
}

INLINE_KERNEL __m128i reduce(struct product product)
{
    __m128i low = product.low ^ _mm_slli_si128(product.middle, 8);
    for (int half = 0; half < 2; half++)
        low = _mm_shuffle_epi32(low, 0x4e) ^ _mm_clmulepi64_si128(low, POLYVAL_MODULUS, 0x10);
    return low ^ product.high ^ _mm_srli_si128(product.middle, 8);
}

INLINE_KERNEL __m128i hash_batch(__m128i sum, const __m128i *powers, const uint8_t *data, size_t count)
{
    struct product product = { 0 };
    FOR_BATCH (i, count - 1)
        add_product(&product, reverse_bytes(load(data, i + 1)), powers[count - 2 - i]);
    add_product(&product, sum ^ reverse_bytes(load(data, 0)), powers[count - 1]);
    return reduce(product);
}

KERNEL void ghash_blocks(uint64_t state[2], const uint64_t key[2], const uint8_t *data, size_t blocks)
{
    __m128i powers[BATCH], sum = _mm_set_epi64x((int64_t)state[0], (int64_t)state[1]);
    powers[0] = _mm_set_epi64x((int64_t)(key[0] << 1 | key[1] >> 63), (int64_t)(key[1] << 1)) ^
                (POLYVAL_MODULUS & _mm_set1_epi64x((int64_t)key[0] >> 63));
    size_t done = 0;
    if (blocks >= BATCH) {
        for (size_t i = 1; i < BATCH; i++) {
            struct product product = { 0 };
            add_product(&product, powers[i / 2], powers[(i - 1) / 2]);
            powers[i] = reduce(product);
        }
        for (; done + BATCH <= blocks; done += BATCH)
            sum = hash_batch(sum, powers, data + done * AES_BYTES, BATCH);
    }
    for (; done < blocks; done++)
        sum = hash_batch(sum, powers, data + done * AES_BYTES, 1);
    state[0] = (uint64_t)sum[1];
    state[1] = (uint64_t)sum[0];
}

/* ChaCha20 (RFC 8439). Each lane works on a block of its own. */

typedef uint32_t lanes __attribute__((vector_size(32)));

enum { LANES = 8, CHACHA_WORDS = 16 };

INLINE_KERNEL void mix(lanes *sum, const lanes *addend, lanes *mixed, int bits)
{
    *sum += *addend;
    *mixed ^= *sum;
    *mixed = *mixed << bits | *mixed >> (32 - bits);
}

INLINE_KERNEL void quarter_round(lanes *x, size_t a, size_t b, size_t c, size_t d)
{
    mix(&x[a], &x[b], &x[d], 16);
    mix(&x[c], &x[d], &x[b], 12);
    mix(&x[a], &x[b], &x[d], 8);
    mix(&x[c], &x[d], &x[b], 7);
}

/* Writes four words of each lane's block. */
INLINE_KERNEL void store_transposed(uint8_t *stream, const lanes *words)
{
    __m256i pairs[4];
    for (size_t i = 0; i < 2; i++) {
        pairs[i] = _mm256_unpacklo_epi32((__m256i)words[2 * i], (__m256i)words[2 * i + 1]);
        pairs[2 + i] = _mm256_unpackhi_epi32((__m256i)words[2 * i], (__m256i)words[2 * i + 1]);
    }
    FOR_BATCH (i, 4) {
        __m256i first = pairs[i & 2], second = pairs[(i & 2) + 1];
        __m256i both = i & 1 ? _mm256_unpackhi_epi64(first, second) : _mm256_unpacklo_epi64(first, second);
        store(stream, 4 * i, _mm256_castsi256_si128(both));
        store(stream, 4 * (i + 4), _mm256_extracti128_si256(both, 1));
    }
}

KERNEL void chacha20_stream(const uint32_t state[CHACHA_WORDS], uint8_t stream[CHACHA_STREAM_BYTES])
{
    enum { COUNTER = 12 };
    uint32_t words[CHACHA_WORDS];
    memcpy(words, state, sizeof words);
    memcpy(words, (const char[16]){ "expand 32-byte k" }, 16);
    lanes start[CHACHA_WORDS], x[CHACHA_WORDS];
    for (size_t i = 0; i < CHACHA_WORDS; i++)
        start[i] = (lanes){ 0 } + words[i];
    start[COUNTER] += (lanes){ 0, 1, 2, 3, 4, 5, 6, 7 };
    for (size_t done = 0; done < CHACHA_STREAM_BYTES; done += sizeof x, start[COUNTER] += LANES) {
        memcpy(x, start, sizeof x);
        for (int round = 0; round < 10; round++) {
            FOR_BATCH (i, 4)
                quarter_round(x, i, 4 + i, 8 + i, 12 + i);
            FOR_BATCH (i, 4)
                quarter_round(x, i, 4 + (i + 1) % 4, 8 + (i + 2) % 4, 12 + (i + 3) % 4);
        }
        FOR_BATCH (i, CHACHA_WORDS)
            x[i] += start[i];
        FOR_BATCH (i, 4)
            store_transposed(stream + done + 16 * i, x + 4 * i);
    }
}
