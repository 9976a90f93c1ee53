/* Folding of arithmetic. Every rule gives exactly Java's result, with wrapping. */
#include "vm/jit/values.h"

#include <string.h>

static unsigned bits_of(const struct node *node)
{
    return node->type == TYPE_LONG ? 64 : 32;
}

static bool is_shift(enum ir_op op)
{
    return op == IR_SHL || op == IR_SHR || op == IR_USHR || op == IR_ROTATE_LEFT;
}

static struct node *limit(struct node *node, int64_t low, int64_t high)
{
    if (node->type == TYPE_INT && low >= INT32_MIN && high <= INT32_MAX) {
        node->low = (int32_t)GREATER(low, node->low);
        node->high = (int32_t)LESSER(high, node->high);
    }
    return node;
}

void limit_to_type(struct node *node, char type)
{
    if (type == 'B')
        limit(node, INT8_MIN, INT8_MAX);
    else if (type == 'Z')
        limit(node, 0, UINT8_MAX);
    else if (type == 'C')
        limit(node, 0, UINT16_MAX);
    else if (type == 'S')
        limit(node, INT16_MIN, INT16_MAX);
}

/* The least number of the form 2^n - 1 that is not below it. */
static int64_t all_ones(int64_t value)
{
    return value ? (int64_t)(UINT64_MAX >> __builtin_clzll((uint64_t)value)) : 0;
}

static void find_range(struct node *node)
{
    const struct node *left = node->inputs[0], *right = node->inputs[1];
    int64_t low = left->low, high = left->high;
    bool both_natural = low >= 0 && right->low >= 0;
    if (node->op == IR_ADD)
        limit(node, low + right->low, high + right->high);
    else if (node->op == IR_SUB)
        limit(node, low - right->high, high - right->low);
    else if (node->op == IR_MUL && both_natural)
        limit(node, low * right->low, high * right->high);
    else if (node->op == IR_AND && (low >= 0 || right->low >= 0))
        limit(node, 0, LESSER(low >= 0 ? high : INT32_MAX, right->low >= 0 ? right->high : INT32_MAX));
    else if ((node->op == IR_OR || node->op == IR_XOR) && both_natural)
        limit(node, 0, all_ones(high | right->high));
    else if (node->op == IR_SHL && is_constant(right) && low >= 0)
        limit(node, low << right->value, high << right->value);
    else if (node->op == IR_SHR && is_constant(right))
        limit(node, low >> right->value, high >> right->value);
    else if (node->op == IR_USHR && is_constant(right))
        limit(node, 0, (low >= 0 ? high : UINT32_MAX) >> right->value);
    else if ((node->op == IR_SHR || node->op == IR_USHR || node->op == IR_REM) && low >= 0)
        limit(node, 0, high);
}

static int64_t evaluate(enum ir_op op, unsigned bits, int64_t left, int64_t right)
{
    uint64_t natural = bits == 32 ? (uint32_t)left : (uint64_t)left;
    switch (op) {
    case IR_ADD:
        return left + right;
    case IR_SUB:
        return left - right;
    case IR_MUL:
        return left * right;
    case IR_DIV:
        return right == -1 ? -left : left / right;
    case IR_REM:
        return right == -1 ? 0 : left % right;
    case IR_AND:
        return left & right;
    case IR_OR:
        return left | right;
    case IR_XOR:
        return left ^ right;
    case IR_SHL:
        return (int64_t)(natural << right);
    case IR_SHR:
        return left >> right;
    case IR_USHR:
        return (int64_t)(natural >> right);
    case IR_ROTATE_LEFT:
        return (int64_t)(natural << right | natural >> (-right & (bits - 1)));
    case IR_MUL_HIGH:
        return (int64_t)((__int128)left * right >> 64);
    default:
        return (int64_t)((unsigned __int128)natural * (uint64_t)right >> 64);
    }
}

static bool is_natural(const struct node *node)
{
    return node->type == TYPE_INT && node->low >= 0;
}

static bool is_power_of_two(int64_t value)
{
    return value > 0 && !(value & (value - 1));
}

static struct node *sign_of(struct compilation *c, struct node *number)
{
    return is_natural(number) ? make_int(c, 0) : make_with(c, IR_SHR, number, bits_of(number) - 1);
}

/* One less than a power of two if the number is negative, and otherwise 0. */
static struct node *rounding_bias(struct compilation *c, struct node *number, int64_t power)
{
    struct node *sign = power == 2 && !is_natural(number) ? number : sign_of(c, number);
    return make_with(c, IR_USHR, sign, bits_of(number) - __builtin_ctzll((uint64_t)power));
}

/* Granlund and Montgomery, "Division by invariant integers using multiplication", section 5. The divisor is above 1. */
static struct node *divide_by_constant(struct compilation *c, struct node *left, int64_t divisor)
{
    unsigned bits = bits_of(left), log = 64 - (unsigned)__builtin_clzll((uint64_t)divisor - 1);
    if (is_power_of_two(divisor))
        return make_with(c, IR_SHR, make_binary(c, IR_ADD, left, rounding_bias(c, left, divisor)), log);
    int64_t factor = (int64_t)(((unsigned __int128)1 << (bits + log - 1)) / (uint64_t)divisor + 1);
    struct node *floor;
    if (bits == 32) {
        struct node *product = make_with(c, IR_MUL, make_convert(c, TYPE_LONG, left), factor);
        floor = make_convert(c, TYPE_INT, make_with(c, IR_SHR, product, 31 + log));
    } else {
        floor = make_with(c, IR_SHR, make_binary(c, IR_ADD, make_with(c, IR_MUL_HIGH, left, factor), left), log - 1);
    }
    struct node *quotient = make_binary(c, IR_SUB, floor, sign_of(c, left));
    return limit(quotient, left->low / divisor, left->high / divisor);
}

static struct node *fold_division(struct compilation *c, enum ir_op op, struct node *left, int64_t right)
{
    if (right == 1 || right == -1)
        return make_with(c, IR_MUL, left, op == IR_DIV ? right : 0);
    if (right <= 0)
        return NULL;
    if (op == IR_DIV)
        return divide_by_constant(c, left, right);
    struct node *rest;
    if (is_power_of_two(right)) {
        struct node *bias = rounding_bias(c, left, right);
        rest = make_binary(c, IR_SUB, make_with(c, IR_AND, make_binary(c, IR_ADD, left, bias), right - 1), bias);
    } else {
        rest = make_binary(c, IR_SUB, left, make_with(c, IR_MUL, divide_by_constant(c, left, right), right));
    }
    return limit(rest, is_natural(left) ? 0 : 1 - right, right - 1);
}

static struct node *fold_with_constant(struct compilation *c, enum ir_op op, struct node *left, int64_t right)
{
    bool is_associative = op == IR_ADD || op == IR_MUL || op == IR_AND || op == IR_OR || op == IR_XOR;
    if (is_associative && left->op == op && is_constant(left->inputs[1]))
        return make_with(c, op, left->inputs[0], evaluate(op, bits_of(left), left->inputs[1]->value, right));
    if (right == 0 && (op == IR_ADD || op == IR_OR || op == IR_XOR || is_shift(op)))
        return left;
    if (right == 0 && (op == IR_MUL || op == IR_AND))
        return make_constant(c, left->type, 0);
    switch (op) {
    case IR_SUB:
        return make_with(c, IR_ADD, left, -right);
    case IR_MUL:
        if (right == -1)
            return make_unary(c, IR_NEG, left);
        return is_power_of_two(right) ? make_with(c, IR_SHL, left, __builtin_ctzll((uint64_t)right)) : NULL;
    case IR_AND:
        return right == -1 || (is_natural(left) && !(all_ones(left->high) & ~right)) ? left : NULL;
    case IR_XOR:
        if (right == 1 && left->op == IR_TEST)
            return make_test(c, test_of(TEST_EQUAL, left, make_int(c, 0)));
        return NULL;
    case IR_DIV:
    case IR_REM:
        return fold_division(c, op, left, right);
    default:
        return NULL;
    }
}

/* x << n | x >>> (bits - n) */
static struct node *fold_rotation(struct compilation *c, const struct node *up, const struct node *down)
{
    if (up->op != IR_SHL || down->op != IR_USHR || up->inputs[0] != down->inputs[0])
        return NULL;
    struct node *by = up->inputs[1];
    const struct node *back = down->inputs[1];
    bool is_rotation = (is_constant(by) && is_constant_of(back, bits_of(up) - by->value)) ||
                       (back->op == IR_NEG && back->inputs[0] == by) || (by->op == IR_NEG && by->inputs[0] == back);
    return is_rotation ? make_binary(c, IR_ROTATE_LEFT, up->inputs[0], by) : NULL;
}

static struct node *fold_binary(struct compilation *c, enum ir_op op, struct node *left, struct node *right)
{
    bool divides_by_zero = (op == IR_DIV || op == IR_REM) && is_constant_of(right, 0);
    if (is_constant(left) && is_constant(right) && !divides_by_zero)
        return make_constant(c, left->type, evaluate(op, bits_of(left), left->value, right->value));
    if (is_constant(right))
        return fold_with_constant(c, op, left, right->value);
    if (left == right && (op == IR_SUB || op == IR_XOR))
        return make_constant(c, left->type, 0);
    if (left == right && (op == IR_AND || op == IR_OR))
        return left;
    if (is_constant_of(left, 0) && (op == IR_SUB || is_shift(op)))
        return op == IR_SUB ? make_unary(c, IR_NEG, right) : left;
    if (op == IR_SUB && left->op == IR_ADD && (left->inputs[0] == right || left->inputs[1] == right))
        return left->inputs[left->inputs[0] == right];
    if (op != IR_OR)
        return NULL;
    struct node *rotation = fold_rotation(c, left, right);
    return rotation ? rotation : fold_rotation(c, right, left);
}

struct node *make_binary(struct compilation *c, enum ir_op op, struct node *left, struct node *right)
{
    if ((ir_op_flags[op] & COMMUTES) && !is_constant(right) && (is_constant(left) || left->id < right->id)) {
        struct node *first = left;
        left = right;
        right = first;
    }
    if (type_is_float(left->type))
        return make_pure(c, op, left->type, left, right, 0);
    if (is_shift(op) && is_constant(right))
        right = make_int(c, right->value & (bits_of(left) - 1));
    struct node *node = fold_binary(c, op, left, right);
    if (node)
        return node;
    node = make_pure(c, op, left->type, left, right, 0);
    if (op == IR_DIV || op == IR_REM)
        node->flags |= NODE_PINNED;
    if (node->type == TYPE_INT)
        find_range(node);
    return node;
}

struct node *make_with(struct compilation *c, enum ir_op op, struct node *left, int64_t right)
{
    return make_binary(c, op, left, make_constant(c, is_shift(op) ? TYPE_INT : left->type, right));
}

struct node *make_unary(struct compilation *c, enum ir_op op, struct node *input)
{
    if (op == IR_NEG && is_constant(input) && !type_is_float(input->type))
        return make_constant(c, input->type, -input->value);
    if (op == IR_BIT_COUNT || op == IR_LEADING_ZEROS || op == IR_TRAILING_ZEROS)
        return limit(make_pure(c, op, TYPE_INT, input, NULL, 0), 0, bits_of(input));
    return make_pure(c, op, input->type, input, NULL, 0);
}

struct node *make_convert(struct compilation *c, enum ir_type type, struct node *input)
{
    if (input->type == type)
        return input;
    bool is_integral = !type_is_float(input->type);
    if (is_constant(input) && is_integral && !type_is_float(type))
        return make_constant(c, type, input->value);
    if (is_constant(input) && is_integral && type == TYPE_DOUBLE) {
        double number = (double)input->value;
        int64_t bits;
        memcpy(&bits, &number, sizeof bits);
        return make_constant(c, type, bits);
    }
    if (type == TYPE_INT && input->type == TYPE_LONG && input->op == IR_CONVERT && input->inputs[0]->type == TYPE_INT)
        return input->inputs[0];
    return make_pure(c, IR_CONVERT, type, input, NULL, 0);
}

struct node *make_reinterpret(struct compilation *c, enum ir_type type, struct node *input)
{
    if (input->type == type)
        return input;
    if (is_constant(input))
        return make_constant(c, type, input->value);
    return input->op == IR_REINTERPRET ? input->inputs[0] : make_pure(c, IR_REINTERPRET, type, input, NULL, 0);
}

static struct node range_of(char type)
{
    struct node range = { .type = TYPE_INT, .low = INT32_MIN, .high = INT32_MAX };
    limit_to_type(&range, type);
    return range;
}

bool fits_type(const struct node *node, char type)
{
    return node->low >= range_of(type).low && node->high <= range_of(type).high;
}

struct node *make_narrow(struct compilation *c, char type, struct node *input)
{
    if (type == 'Z')
        return make_with(c, IR_AND, input, 1);
    struct node range = range_of(type);
    if (fits_type(input, type))
        return input;
    if (is_constant(input))
        return make_int(c, ((input->value - range.low) & (range.high - range.low)) + range.low);
    return limit(make_pure(c, IR_NARROW, TYPE_INT, input, NULL, type), range.low, range.high);
}

struct node *make_compare(struct compilation *c, struct node *left, struct node *right, int unordered)
{
    if (left->type == TYPE_LONG && is_constant(left) && is_constant(right))
        return make_int(c, (left->value > right->value) - (left->value < right->value));
    return limit(make_pure(c, IR_COMPARE, TYPE_INT, left, right, unordered), -1, 1);
}
