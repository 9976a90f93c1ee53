/* Ciphers, checksums, codecs and sorting in the processor's own instructions. None keeps state or allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KERNEL __attribute__((target("avx2,aes,pclmul,sse4.2")))

/* Call none of the others without it. */
static inline bool kernels_can_run(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul");
}

/* kernels_ciphers.c */

enum { AES_BYTES = 16, CHACHA_STREAM_BYTES = 1024 };

/* The JDK's schedule: big-endian words, and for decrypting with the last round's key first. */
struct aes_key {
    const uint32_t *words;
    unsigned rounds;
};

/* CBC and CTR. Each updates its second argument, and may work in place. */
void aes_encrypt_chained(struct aes_key key, uint8_t *chain, const uint8_t *input, uint8_t *output, size_t blocks);
void aes_decrypt_chained(struct aes_key key, uint8_t *chain, const uint8_t *input, uint8_t *output, size_t blocks);
void aes_crypt_counted(struct aes_key key, uint8_t *counter, const uint8_t *input, uint8_t *output, size_t blocks);

/* The state and the key are blocks read as two big-endian numbers. */
void ghash_blocks(uint64_t state[2], const uint64_t key[2], const uint8_t *data, size_t blocks);

/* The blocks from the state's counter on. Its first four words are not read. */
void chacha20_stream(const uint32_t state[16], uint8_t stream[CHACHA_STREAM_BYTES]);

/* kernels_codecs.c */

/* As zlib's crc32. */
uint32_t crc32_update(uint32_t sum, const uint8_t *data, size_t count);
/* Without the inversions at the start and the end. */
uint32_t crc32c_update(uint32_t sum, const uint8_t *data, size_t count);

/* A group is three bytes, or four letters. Decoding stops at one that has anything else, and returns how many it did.
 */
void base64_encode(const uint8_t *input, uint8_t *output, size_t groups, bool is_for_urls);
size_t base64_decode(const uint8_t *input, uint8_t *output, size_t groups, bool is_for_urls);

enum { HASH_BATCH = 32 };

/* Goes on with Java's hash of a sequence. The type is B, C or I, or Z for unsigned bytes. */
uint32_t hash_batches(uint32_t hash, const void *data, size_t batches, char type);

/* kernels_sorting.c */

/* False, with the numbers in some order, for input that is mostly in runs or that defeats the choice of pivots. There
 * is no NaN or negative zero among them. They may change meanwhile, and nothing outside them is touched even then. */
bool sort_ints(void *numbers, size_t count);
bool sort_longs(void *numbers, size_t count);
bool sort_floats(void *numbers, size_t count);
bool sort_doubles(void *numbers, size_t count);
