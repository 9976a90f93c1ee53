/* The Poly1305 authenticator (RFC 8439), on numbers as the JDK keeps them: signed limbs of 26 bits, the least first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { POLY1305_LIMBS = 5 };

/* Takes whole blocks of 16 bytes. */
void poly1305_blocks(int64_t sum[POLY1305_LIMBS], const int64_t key[POLY1305_LIMBS], const uint8_t *data,
                     size_t blocks);
