#include "vm/kernels/search.h"

#include <emmintrin.h>
#include <string.h>

/* A longer needle goes to memmem, whose time is linear whatever the text. */
enum { LANES = 16, LONGEST_NEEDLE = 32 };

static unsigned lanes_equal_to(const char *bytes, char wanted)
{
    return (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)bytes), _mm_set1_epi8(wanted)));
}

const char *search_bytes(const char *text, size_t length, const char *needle, size_t needle_length)
{
    if (needle_length > LONGEST_NEEDLE || needle_length > length)
        return memmem(text, length, needle, needle_length);
    size_t last = needle_length - 1, places = length - last;
    if (places < LANES) {
        for (const char *at = text; at < text + places; at++)
            if (at[0] == needle[0] && at[last] == needle[last] && memcmp(at, needle, last) == 0)
                return at;
        return NULL;
    }
    for (size_t done = 0; done < places; done += LANES) {
        const char *block = text + (places - done < LANES ? places - LANES : done); /* the last two may overlap */
        unsigned both = lanes_equal_to(block, needle[0]) & lanes_equal_to(block + last, needle[last]);
        for (; both; both &= both - 1)
            if (memcmp(block + __builtin_ctz(both), needle, last) == 0)
                return block + __builtin_ctz(both);
    }
    return NULL;
}
