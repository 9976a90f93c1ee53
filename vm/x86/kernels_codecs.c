#include "vm/x86/kernels.h"

#include <immintrin.h>
#include <string.h>
#include <zlib.h>

typedef int8_t letters __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint32_t groups_of_four __attribute__((vector_size(16)));

/* Checksums */

/* A block that has the same remainder as this one, further on; `powers` are those of x for its halves and that distance
 * (Gopal and others, "Fast CRC computation for generic polynomials using PCLMULQDQ instruction"). */
KERNEL static inline __m128i fold(__m128i block, __m128i powers)
{
    return _mm_clmulepi64_si128(block, powers, 0x00) ^ _mm_clmulepi64_si128(block, powers, 0x11);
}

KERNEL uint32_t crc32_update(uint32_t sum, const uint8_t *data, size_t count)
{
    enum { WAYS = 4 };
    __m128i blocks[WAYS];
    if (count < sizeof blocks)
        return (uint32_t)crc32_z(sum, data, count);
    const __m128i by_four = _mm_set_epi64x(0x1c6e41596, 0x154442bd4), by_one = _mm_set_epi64x(0x0ccaa009e, 0x1751997d0);
    const __m128i_u *next = (const __m128i_u *)data + WAYS, *end = (const __m128i_u *)data + count / sizeof *next;
    memcpy(blocks, data, sizeof blocks);
    blocks[0] ^= _mm_cvtsi32_si128((int)~sum);
    for (; end - next >= WAYS; next += WAYS) {
#pragma GCC unroll 4
        for (int i = 0; i < WAYS; i++)
            blocks[i] = fold(blocks[i], by_four) ^ next[i];
    }
    __m128i last = fold(fold(fold(blocks[0], by_one) ^ blocks[1], by_one) ^ blocks[2], by_one) ^ blocks[3];
    for (; next < end; next++)
        last = fold(last, by_one) ^ *next;
    return (uint32_t)crc32_z(crc32_z(UINT32_MAX, (const uint8_t *)&last, sizeof last), (const uint8_t *)end,
                             count % sizeof last);
}

KERNEL uint32_t crc32c_update(uint32_t sum, const uint8_t *data, size_t count)
{
    uint64_t word, wide_sum = sum;
    for (; count >= sizeof word; count -= sizeof word, data += sizeof word) {
        memcpy(&word, data, sizeof word);
        wide_sum = _mm_crc32_u64(wide_sum, word);
    }
    for (sum = (uint32_t)wide_sum; count; count--)
        sum = _mm_crc32_u8(sum, *data++);
    return sum;
}

typedef uint32_t lanes __attribute__((vector_size(32)));

KERNEL static inline lanes load_widened(const void *data, size_t index, char type)
{
    if (type == 'I')
        return (lanes)_mm256_loadu_si256((const __m256i_u *)data + index);
    if (type == 'C')
        return (lanes)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i_u *)data + index));
    __m128i bytes = _mm_loadu_si64((const uint64_t *)data + index);
    return (lanes)(type == 'B' ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
}

/* Each lane hashes every 32nd element, and the lanes are hashed in turn at the end. */
KERNEL uint32_t hash_batches(uint32_t hash, const void *data, size_t batches, char type)
{
    const uint32_t power_4 = 31 * 31 * 31 * 31, power_8 = power_4 * power_4, power_16 = power_8 * power_8;
    lanes sums[4] = { [3] = { 0, 0, 0, 0, 0, 0, 0, hash } };
    for (size_t i = 0; i < batches; i++) {
#pragma GCC unroll 4
        for (size_t j = 0; j < 4; j++)
            sums[j] = sums[j] * (power_16 * power_16) + load_widened(data, 4 * i + j, type);
    }
    lanes all = (sums[0] * power_8 + sums[1]) * power_16 + sums[2] * power_8 + sums[3];
    all *= (lanes){ power_4 * 29791, power_4 * 961, power_4 * 31, power_4, 29791, 961, 31, 1 };
    return all[0] + all[1] + all[2] + all[3] + all[4] + all[5] + all[6] + all[7];
}

/* Base64 (RFC 4648), four groups at a time. A comparison gives -1 in the lanes where it holds. */

KERNEL static inline letters encode_four(letters bytes, int8_t plus, int8_t slash)
{
    groups_of_four bits = (groups_of_four)_mm_shuffle_epi8(
        (__m128i)bytes, _mm_setr_epi8(2, 1, 0, -1, 5, 4, 3, -1, 8, 7, 6, -1, 11, 10, 9, -1));
    letters digits = (letters)(bits >> 18 | (bits >> 4 & 0x3f00) | (bits << 10 & 0x3f0000) | (bits << 24 & 0x3f000000));
    return digits + 'A' + ((digits > 25) & ('a' - 'A' - 26)) + ((digits > 51) & ('0' - 'a' - 26)) +
           ((digits == 62) & (int8_t)(plus - '0' - 10)) + ((digits == 63) & (int8_t)(slash - '0' - 11));
}

KERNEL void base64_encode(const uint8_t *input, uint8_t *output, size_t groups, bool is_for_urls)
{
    int8_t plus = is_for_urls ? '-' : '+', slash = is_for_urls ? '_' : '/';
    for (; groups >= 6; groups -= 4, input += 12, output += 16)
        *(letters *)output = encode_four(*(const letters *)input, plus, slash);
    for (size_t count; groups; groups -= count, input += 3 * count, output += 4 * count) {
        letters rest = { 0 };
        count = groups < 4 ? groups : 4;
        memcpy(&rest, input, 3 * count);
        rest = encode_four(rest, plus, slash);
        memcpy(output, &rest, 4 * count);
    }
}

/* Leaves twelve bytes in place of the text, and returns how many of the groups were good. */
KERNEL static inline size_t decode_four(letters *text, int8_t plus, int8_t slash)
{
    letters all = *text, upper = (all >= 'A') & (all <= 'Z'), lower = (all >= 'a') & (all <= 'z');
    letters figure = (all >= '0') & (all <= '9'), is_plus = all == plus, is_slash = all == slash;
    letters digits = (upper & (all - 'A')) | (lower & (all - ('a' - 26))) | (figure & (all + (52 - '0'))) |
                     (is_plus & 62) | (is_slash & 63);
    __m128i bits = _mm_madd_epi16(_mm_maddubs_epi16((__m128i)digits, _mm_set1_epi16(0x0140)), _mm_set1_epi32(0x11000));
    *text = (letters)_mm_shuffle_epi8(bits, _mm_setr_epi8(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, -1, -1, -1, -1));
    return (size_t)__builtin_ctz(~_mm_movemask_epi8((__m128i)(upper | lower | figure | is_plus | is_slash))) / 4;
}

KERNEL size_t base64_decode(const uint8_t *input, uint8_t *output, size_t groups, bool is_for_urls)
{
    int8_t plus = is_for_urls ? '-' : '+', slash = is_for_urls ? '_' : '/';
    for (size_t done = 0;; done += 4) {
        letters text = { 0 };
        if (done + 4 <= groups)
            text = *(const letters *)(input + 4 * done);
        else
            memcpy(&text, input + 4 * done, 4 * (groups - done));
        size_t good = decode_four(&text, plus, slash);
        if (good < 4) {
            memcpy(output + 3 * done, &text, 3 * good);
            return done + good;
        }
        memcpy(output + 3 * done, &text, 12);
    }
}
