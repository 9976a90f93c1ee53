/* Sorting numbers with no branch that depends on a comparison, which on unordered input is what takes the time.
 *
 * False, with the numbers in some order, for input that is mostly in runs or that defeats the choice of pivots. There
 * is no NaN or negative zero among them. They may change meanwhile, and nothing outside them is touched even then. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool sort_ints(void *numbers, size_t count);
bool sort_longs(void *numbers, size_t count);
bool sort_floats(void *numbers, size_t count);
bool sort_doubles(void *numbers, size_t count);
