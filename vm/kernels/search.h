/* Finding one run of bytes in another. */
#pragma once

#include <stddef.h>

/* As memmem, for a needle that is not empty. It has no tables to set up, so it is quicker on the short texts that
 * programs mostly search. */
const char *search_bytes(const char *text, size_t length, const char *needle, size_t needle_length);
