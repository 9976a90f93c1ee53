/* C functions that compiled code calls as leaves: no safepoint, no exception. Each takes the isolate's base first.
 *
 * One that stands for a library method does nothing, and returns HELPER_DECLINES, if the method might throw. */
#pragma once

#include "vm/link/shape.h"

/* In elements. A longer copy is left to the native method, which polls. */
enum { LONGEST_LEAF_COPY = 1 << 23 };

enum { HELPER_DECLINES = INT32_MIN };

int32_t helper_length(char *base, ref array);
/* Where `count` items of 1 << shift bytes start in an array of any type, or NULL if they are not all in it. */
void *helper_span(char *base, ref array, int32_t index, int32_t count, unsigned shift);

double helper_sin(char *base, double argument);
double helper_cos(char *base, double argument);
double helper_tan(char *base, double argument);
double helper_exp(char *base, double argument);
double helper_log(char *base, double argument);
double helper_pow(char *base, double number, double exponent);
float helper_float_remainder(char *base, float left, float right);
double helper_double_remainder(char *base, double left, double right);
float helper_float_fma(char *base, float left, float right, float addend);
double helper_double_fma(char *base, double left, double right, double addend);
/* Long.compress and Long.expand. They need BMI2. */
uint64_t helper_gather_bits(char *base, uint64_t bits, uint64_t mask);
uint64_t helper_scatter_bits(char *base, uint64_t bits, uint64_t mask);
int32_t helper_identity_hash(char *base, ref object);
/* NULL if the receiver lacks the method's interface, or `interface`, which may be NULL. */
struct method *helper_select_method(char *base, ref receiver, struct method *resolved, const struct shape *interface);
/* NULL unless the isolate has an array class of this class, which is no primitive. */
struct shape *helper_array_shape(char *base, const struct shape *component);

int32_t helper_array_copy(char *base, ref source, int32_t source_index, ref target, int32_t target_index,
                          int32_t count);
/* References that are in range and fit the target, which has been made since the last safepoint. */
void helper_copy_into_new(char *base, ref source, int32_t index, ref target, int32_t count);
/* Places are given as for Unsafe. */
void helper_move_bytes(char *base, ref source, int64_t source_offset, ref target, int64_t target_offset, int64_t count);
/* The index of the first byte that differs, or -1. */
int64_t helper_mismatch(char *base, ref first, int64_t first_offset, ref second, int64_t second_offset, int64_t count);
int32_t helper_hash_elements(char *base, ref array, int32_t index, int32_t count, int32_t hash, int32_t type);

int32_t helper_compare_utf16(char *base, ref first, ref second);
int32_t helper_find_utf16_char(char *base, ref units, int32_t wanted, int32_t from, int32_t end);
int32_t helper_compare_latin1(char *base, ref first, ref second);
int32_t helper_count_positives(char *base, ref bytes, int32_t index, int32_t count);
int32_t helper_find_latin1_char(char *base, ref bytes, int32_t wanted, int32_t from, int32_t end);
int32_t helper_find_latin1(char *base, ref bytes, int32_t count, ref wanted, int32_t wanted_count, int32_t from);
/* UTF-16 units lie in a char[] or a byte[]. The narrowing ones return how many units fit. */
int32_t helper_find_utf16(char *base, ref units, int32_t count, ref wanted, int32_t wanted_count, int32_t from);
int32_t helper_find_latin1_in_utf16(char *base, ref units, int32_t count, ref wanted, int32_t wanted_count,
                                    int32_t from);
int32_t helper_copy_units(char *base, ref source, int32_t start, int32_t end, ref target, int32_t target_index);
int32_t helper_inflate(char *base, ref source, int32_t source_index, ref target, int32_t target_index, int32_t count);
int32_t helper_compress(char *base, ref source, int32_t source_index, ref target, int32_t target_index, int32_t count);
int32_t helper_encode_ascii(char *base, ref source, int32_t source_index, ref target, int32_t target_index,
                            int32_t count);
