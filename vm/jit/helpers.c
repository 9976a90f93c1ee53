#include "vm/jit/helpers.h"

#include "vm/classfile/bytecode.h"
#include "vm/heap/heap.h"
#include "vm/kernels/search.h"
#include "vm/link/class.h"
#include "vm/runtime/objects.h"
#include "vm/x86/kernels.h"

#include <math.h>
#include <string.h>

typedef uint8_t eight_bytes __attribute__((vector_size(8), aligned(1), may_alias));
typedef uint16_t eight_units __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t two_words __attribute__((vector_size(16), aligned(1), may_alias));

#define EACH_BYTE(value) (0x0101010101010101U * (value))

float helper_float_remainder(char *base, float left, float right)
{
    return (float)helper_double_remainder(base, left, right);
}

/* fmod may take a step for each bit of the quotient. A rounded quotient is right or one too great, and the remainder
 * for the right one is exact. */
double helper_double_remainder(UNUSED char *base, double left, double right)
{
    double dividend = fabs(left), divisor = fabs(right), quotient = dividend / divisor;
    if (dividend < divisor)
        return left;
    if (!(quotient < 0x1p52))
        return fmod(left, right);
    quotient = (double)(int64_t)quotient;
    double rest = fma(-quotient, divisor, dividend);
    return copysign(rest < 0 ? fma(1 - quotient, divisor, dividend) : rest, left);
}

float helper_float_fma(UNUSED char *base, float left, float right, float addend)
{
    return fmaf(left, right, addend);
}

double helper_double_fma(UNUSED char *base, double left, double right, double addend)
{
    return fma(left, right, addend);
}

__attribute__((target("bmi2"))) uint64_t helper_gather_bits(UNUSED char *base, uint64_t bits, uint64_t mask)
{
    return __builtin_ia32_pext_di(bits, mask);
}

__attribute__((target("bmi2"))) uint64_t helper_scatter_bits(UNUSED char *base, uint64_t bits, uint64_t mask)
{
    return __builtin_ia32_pdep_di(bits, mask);
}

/* Java allows an error of one ulp. Only glibc's long double functions reduce a huge argument exactly enough for that.
 */
#define DEFINE_PERIODIC(name)                                                        \
    double helper_##name(UNUSED char *base, double argument)                         \
    {                                                                                \
        return fabs(argument) < 0x1p26 ? name(argument) : (double)name##l(argument); \
    }
DEFINE_PERIODIC(sin)
DEFINE_PERIODIC(cos)
DEFINE_PERIODIC(tan)

double helper_exp(UNUSED char *base, double argument)
{
    return exp(argument);
}

double helper_log(UNUSED char *base, double argument)
{
    return log(argument);
}

/* C gives 1 for the powers of 1 and -1 that Java has no number for. */
double helper_pow(UNUSED char *base, double number, double exponent)
{
    if (exponent == 2)
        return number * number;
    return fabs(number) == 1 && !isfinite(exponent) ? NAN : pow(number, exponent);
}

int32_t helper_identity_hash(UNUSED char *base, ref object)
{
    return object_hash(thread_current(), object);
}

struct method *helper_select_method(char *base, ref receiver, struct method *resolved, const struct shape *interface)
{
    const struct shape *shape = object_shape(base, receiver);
    return !interface || shape_find_interface(shape, interface) ? shape_select_method(shape, resolved) : NULL;
}

struct shape *helper_array_shape(char *base, const struct shape *component)
{
    struct shape *array = __atomic_load_n(&component->array, __ATOMIC_ACQUIRE);
    return array && array->kind == SHAPE_REFERENCE_ARRAY && class_mirror_ref(base, array) ? array : NULL;
}

inline int32_t helper_length(char *base, ref array)
{
    return *(int32_t *)((char *)object_address(base, array) + ARRAY_LENGTH);
}

inline void *helper_span(char *base, ref array, int32_t index, int32_t count, unsigned shift)
{
    if (!array || (index | count) < 0)
        return NULL;
    unsigned own_shift = object_shape(base, array)->element_shift;
    if (((int64_t)index + count) << shift > (int64_t)helper_length(base, array) << own_shift)
        return NULL;
    return (char *)object_address(base, array) + array_data_offset(own_shift) + ((size_t)index << shift);
}

/* The first and the last of these many bytes, which are all of up to twice as many. */
#define MOVE_ENDS(type, to, from, count)                               \
    do {                                                               \
        type first_, last_;                                            \
        memcpy(&first_, from, sizeof(type));                           \
        memcpy(&last_, (from) + (count) - sizeof(type), sizeof(type)); \
        memcpy(to, &first_, sizeof(type));                             \
        memcpy((to) + (count) - sizeof(type), &last_, sizeof(type));   \
    } while (0)

/* memmove, without a further call for the short copies that most are. */
static inline void move(char *to, const char *from, size_t count)
{
    if (count > 2 * sizeof(uint64_t))
        memmove(to, from, count);
    else if (count >= sizeof(uint64_t))
        MOVE_ENDS(uint64_t, to, from, count);
    else if (count >= sizeof(uint32_t))
        MOVE_ENDS(uint32_t, to, from, count);
    else if (count >= sizeof(uint16_t))
        MOVE_ENDS(uint16_t, to, from, count);
    else if (count)
        *to = *from;
}

/* Each element is read once, since another thread may be changing them. Starting again after a failure is harmless:
 * arrays of different classes do not overlap. */
static bool copy_checked(char *base, const ref *from, ref *to, int32_t count, const struct shape *bound)
{
    const struct shape *passed = bound;
    for (int32_t i = 0; i < count; i++) {
        ref element = __atomic_load_n(&from[i], __ATOMIC_RELAXED);
        const struct shape *shape = element ? object_shape(base, element) : passed;
        if (shape != passed && !shape_is_subtype(shape, bound))
            return false;
        passed = shape;
        to[i] = element;
    }
    return true;
}

int32_t helper_array_copy(char *base, ref source, int32_t source_index, ref target, int32_t target_index, int32_t count)
{
    if (!source || !target)
        return HELPER_DECLINES;
    const struct shape *from_shape = object_shape(base, source), *to_shape = object_shape(base, target);
    bool holds_references = to_shape->kind == SHAPE_REFERENCE_ARRAY;
    if (holds_references ? from_shape->kind != SHAPE_REFERENCE_ARRAY : from_shape != to_shape || !to_shape->component)
        return HELPER_DECLINES;
    unsigned shift = to_shape->element_shift;
    char *from = helper_span(base, source, source_index, count, shift),
         *to = helper_span(base, target, target_index, count, shift);
    if (!from || !to || count > LONGEST_LEAF_COPY)
        return HELPER_DECLINES;
    bool fits = true;
    if (from_shape != to_shape && to_shape->component != known.Object && !shape_is_subtype(from_shape, to_shape))
        fits = copy_checked(base, (ref *)from, (ref *)to, count, to_shape->component);
    else
        move(to, from, (size_t)count << shift);
    if (holds_references && count)
        heap_mark_cards(base, (size_t)(to - base), count);
    return fits ? 0 : HELPER_DECLINES;
}

void helper_copy_into_new(char *base, ref source, int32_t index, ref target, int32_t count)
{
    size_t start = array_data_offset(2), offset = ((size_t)target << REF_SHIFT) + start;
    move(base + offset, (char *)object_address(base, source) + start + index * sizeof(ref), count * sizeof(ref));
    if (start + helper_length(base, target) * sizeof(ref) > SURELY_YOUNG_BYTES)
        heap_mark_cards(base, offset, count);
}

static char *unsafe_address(char *base, ref object, int64_t offset)
{
    return object ? (char *)object_address(base, object) + offset : (char *)offset;
}

void helper_move_bytes(char *base, ref source, int64_t source_offset, ref target, int64_t target_offset, int64_t count)
{
    move(unsafe_address(base, target, target_offset), unsafe_address(base, source, source_offset), count);
}

static bool has_bits(two_words words)
{
    return words[0] | words[1];
}

static uint64_t word_at(const void *address)
{
    uint64_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

static int64_t mismatch(const char *first, const char *second, int64_t count)
{
    int64_t at = 0;
    for (; at + 32 <= count; at += 32) {
        const two_words *one = (const two_words *)(first + at), *other = (const two_words *)(second + at);
        if (has_bits((one[0] ^ other[0]) | (one[1] ^ other[1])))
            break;
    }
    for (; at + 8 <= count; at += 8) {
        uint64_t difference = word_at(first + at) ^ word_at(second + at);
        if (difference)
            return at + __builtin_ctzll(difference) / 8;
    }
    for (; at < count; at++)
        if (first[at] != second[at])
            return at;
    return -1;
}

int64_t helper_mismatch(char *base, ref first, int64_t first_offset, ref second, int64_t second_offset, int64_t count)
{
    return mismatch(unsafe_address(base, first, first_offset), unsafe_address(base, second, second_offset), count);
}

static inline __attribute__((always_inline)) uint32_t element_at(const void *data, int32_t index, int32_t type)
{
    switch (type) {
    case ARRAY_BOOLEAN: /* unsigned bytes */
        return ((const uint8_t *)data)[index];
    case ARRAY_BYTE:
        return (uint32_t)(int32_t)((const int8_t *)data)[index];
    case ARRAY_CHAR:
        return ((const uint16_t *)data)[index];
    default:
        return ((const uint32_t *)data)[index];
    }
}

/* Four at a time, so that the multiplications need not wait for one another. */
static inline __attribute__((always_inline)) int32_t hash_as(const void *data, int32_t count, uint32_t hash,
                                                             int32_t type)
{
    int32_t i = 0;
    if (count >= HASH_BATCH && kernels_can_run()) {
        i = count - count % HASH_BATCH;
        hash = hash_batches(hash, data, (size_t)count / HASH_BATCH, array_type_descriptor(type));
    }
    for (; i <= count - 4; i += 4)
        hash = hash * (31 * 31 * 31 * 31) + element_at(data, i, type) * (31 * 31 * 31) +
               element_at(data, i + 1, type) * (31 * 31) + element_at(data, i + 2, type) * 31 +
               element_at(data, i + 3, type);
    for (; i < count; i++)
        hash = hash * 31 + element_at(data, i, type);
    return (int32_t)hash;
}

/* A hash that happens to be HELPER_DECLINES is just computed again. */
int32_t helper_hash_elements(char *base, ref array, int32_t index, int32_t count, int32_t hash, int32_t type)
{
    const void *data = helper_span(base, array, index, count, type == ARRAY_INT ? 2 : type == ARRAY_CHAR);
    if (!data)
        return HELPER_DECLINES;
    switch (type) {
    case ARRAY_BOOLEAN:
        return hash_as(data, count, hash, ARRAY_BOOLEAN);
    case ARRAY_BYTE:
        return hash_as(data, count, hash, ARRAY_BYTE);
    case ARRAY_CHAR:
        return hash_as(data, count, hash, ARRAY_CHAR);
    case ARRAY_INT:
        return hash_as(data, count, hash, ARRAY_INT);
    default:
        return HELPER_DECLINES;
    }
}

static const char *bytes_of(char *base, ref array)
{
    return (char *)object_address(base, array) + array_data_offset(0);
}

/* Where two byte arrays first differ, or anything from `count` on. It reads whole words, up to the objects' padding. */
static inline int64_t first_difference(const char *left, const char *right, int64_t count)
{
    enum { HEAD = 4, SHORT = 36 };
    uint64_t difference = (word_at(left - HEAD) ^ word_at(right - HEAD)) >> 8 * HEAD;
    if (difference)
        return __builtin_ctzll(difference) / 8;
    if (count > SHORT) {
        int64_t at = mismatch(left, right, count);
        return at < 0 ? count : at;
    }
    for (int64_t at = HEAD; at < count; at += sizeof difference)
        if ((difference = word_at(left + at) ^ word_at(right + at)))
            return at + __builtin_ctzll(difference) / 8;
    return count;
}

int32_t helper_compare_utf16(char *base, ref first, ref second)
{
    if (!first || !second)
        return HELPER_DECLINES;
    const char *left = bytes_of(base, first), *right = bytes_of(base, second);
    int32_t left_length = helper_length(base, first) / 2, right_length = helper_length(base, second) / 2;
    int64_t count = LESSER(left_length, right_length), at = first_difference(left, right, 2 * count) / 2;
    return at >= count ? left_length - right_length : ((const uint16_t *)left)[at] - ((const uint16_t *)right)[at];
}

int32_t helper_find_utf16_char(char *base, ref units, int32_t wanted, int32_t from, int32_t end)
{
    if (from >= end || (uint32_t)wanted > UINT16_MAX)
        return -1;
    int32_t count = end - from, at = 0;
    const uint16_t *data = helper_span(base, units, from, count, 1);
    if (!data)
        return HELPER_DECLINES;
    while (at <= count - 8 && !has_bits((two_words)(*(const eight_units *)(data + at) == (uint16_t)wanted)))
        at += 8;
    while (at < count && data[at] != wanted)
        at++;
    return at < count ? from + at : -1;
}

int32_t helper_compare_latin1(char *base, ref first, ref second)
{
    if (!first || !second)
        return HELPER_DECLINES;
    const char *left = bytes_of(base, first), *right = bytes_of(base, second);
    int32_t left_length = helper_length(base, first), right_length = helper_length(base, second);
    int64_t count = LESSER(left_length, right_length), at = first_difference(left, right, count);
    return at >= count ? left_length - right_length : (uint8_t)left[at] - (uint8_t)right[at];
}

int32_t helper_count_positives(char *base, ref bytes, int32_t index, int32_t count)
{
    const int8_t *data = helper_span(base, bytes, index, count, 0);
    if (!data)
        return HELPER_DECLINES;
    int32_t at = 0;
    for (; at <= count - 32; at += 32) {
        const two_words *words = (const two_words *)(data + at);
        if (has_bits((words[0] | words[1]) & EACH_BYTE(0x80)))
            break;
    }
    while (at <= count - 8 && !(word_at(data + at) & EACH_BYTE(0x80)))
        at += 8;
    while (at < count && data[at] >= 0)
        at++;
    return at;
}

int32_t helper_find_latin1_char(char *base, ref bytes, int32_t wanted, int32_t from, int32_t end)
{
    if (from >= end || (uint32_t)wanted > UINT8_MAX)
        return -1;
    const char *data = helper_span(base, bytes, from, end - from, 0),
               *found = data ? memchr(data, wanted, end - from) : NULL;
    if (!data)
        return HELPER_DECLINES;
    return found ? from + (int32_t)(found - data) : -1;
}

int32_t helper_find_latin1(char *base, ref bytes, int32_t count, ref wanted, int32_t wanted_count, int32_t from)
{
    if (from >= count && wanted_count > 0)
        return -1;
    const char *data = helper_span(base, bytes, from, count - from, 0),
               *needle = helper_span(base, wanted, 0, wanted_count, 0);
    if (!data || !needle || !wanted_count)
        return HELPER_DECLINES;
    const char *found = search_bytes(data, count - from, needle, wanted_count);
    return found ? from + (int32_t)(found - data) : -1;
}

/* A match that starts in the middle of a unit is none. The limits bound the time that such matches can take. */
static int32_t find_in_utf16(char *base, ref units, int32_t count, ref wanted, int32_t wanted_count, int32_t from,
                             unsigned wanted_shift)
{
    enum { LONGEST_NEEDLE = 128, LONGEST_TEXT = 1 << 24 };
    const char *data = from <= count && from >= 0 ? helper_span(base, units, from, count - from, 1) : NULL;
    const uint8_t *given = helper_span(base, wanted, 0, wanted_count, wanted_shift);
    if (!data || !given || !wanted_count || wanted_count > LONGEST_NEEDLE || count > LONGEST_TEXT)
        return HELPER_DECLINES;
    uint16_t needle[LONGEST_NEEDLE];
    for (int32_t i = 0; i < wanted_count; i++)
        needle[i] = wanted_shift ? ((const uint16_t *)given)[i] : given[i];
    /* A needle's last byte is mostly zero, which says little about where it is. */
    size_t size = 2UL * wanted_count - !(needle[wanted_count - 1] >> 8);
    const char *end = data + 2L * (count - from), *at = data;
    for (; (at = search_bytes(at, end - at, (const char *)needle, size)); at++)
        if ((at - data) % 2 == 0 && ((const uint16_t *)at)[wanted_count - 1] == needle[wanted_count - 1])
            return from + (int32_t)((at - data) / 2);
    return -1;
}

int32_t helper_find_utf16(char *base, ref units, int32_t count, ref wanted, int32_t wanted_count, int32_t from)
{
    return find_in_utf16(base, units, count, wanted, wanted_count, from, 1);
}

int32_t helper_find_latin1_in_utf16(char *base, ref units, int32_t count, ref wanted, int32_t wanted_count,
                                    int32_t from)
{
    return find_in_utf16(base, units, count, wanted, wanted_count, from, 0);
}

int32_t helper_copy_units(char *base, ref source, int32_t start, int32_t end, ref target, int32_t target_index)
{
    int32_t count = start >= 0 && start <= end ? end - start : -1;
    const char *from = helper_span(base, source, start, count, 1);
    char *to = helper_span(base, target, target_index, count, 1);
    if (!from || !to || count > LONGEST_LEAF_COPY)
        return HELPER_DECLINES;
    move(to, from, 2UL * count);
    return 0;
}

int32_t helper_inflate(char *base, ref source, int32_t source_index, ref target, int32_t target_index, int32_t count)
{
    const uint8_t *from = helper_span(base, source, source_index, count, 0);
    uint16_t *to = helper_span(base, target, target_index, count, 1);
    if (!from || !to)
        return HELPER_DECLINES;
    int32_t at = 0;
    for (; at <= count - 8; at += 8)
        *(eight_units *)(to + at) = __builtin_convertvector(*(const eight_bytes *)(from + at), eight_units);
    for (; at < count; at++)
        to[at] = from[at];
    return 0;
}

static int32_t narrow(const uint16_t *from, uint8_t *to, int32_t count, uint16_t forbidden)
{
    if (!from || !to)
        return HELPER_DECLINES;
    int32_t at = 0;
    for (; at <= count - 8; at += 8) {
        eight_units units = *(const eight_units *)(from + at);
        if (has_bits((two_words)(units & forbidden)))
            break;
        *(eight_bytes *)(to + at) = __builtin_convertvector(units, eight_bytes);
    }
    for (; at < count && !(from[at] & forbidden); at++)
        to[at] = (uint8_t)from[at];
    return at;
}

int32_t helper_compress(char *base, ref source, int32_t source_index, ref target, int32_t target_index, int32_t count)
{
    return narrow(helper_span(base, source, source_index, count, 1), helper_span(base, target, target_index, count, 0),
                  count, 0xff00);
}

int32_t helper_encode_ascii(char *base, ref source, int32_t source_index, ref target, int32_t target_index,
                            int32_t count)
{
    return narrow(helper_span(base, source, source_index, count, 1), helper_span(base, target, target_index, count, 0),
                  count, 0xff80);
}
