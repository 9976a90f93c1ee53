/* Arithmetic on BigInteger's magnitudes, 64 bits at a time. */
#pragma once

#include <stdint.h>

enum { MAX_SHORT_WORDS = 512 };

/* The most significant word comes first. */
struct magnitude {
    uint32_t *words;
    uint32_t count;
};

/* The product has as many words as both factors, one of which has at most MAX_SHORT_WORDS. */
void magnitude_multiply(struct magnitude product, struct magnitude left, struct magnitude right);

/* left * right / 2^(32 * count) by the modulus. All have the same even count, of at most MAX_SHORT_WORDS. `inverse`
 * times the modulus is -1 in the low 64 bits. */
void magnitude_montgomery(struct magnitude product, struct magnitude left, struct magnitude right,
                          struct magnitude modulus, uint64_t inverse);
