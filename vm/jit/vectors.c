/* Taking turns off counted loops that have no branch and no check left: several at a time in vector registers, or all
 * at once if the loop does nothing but count. The loop stays as it is, and does the rest. */
#include "vm/jit/vectors.h"

#include "vm/jit/induction.h"
#include "vm/runtime/thread.h"

#include <string.h>

enum { MAX_BODY_NODES = 80, MAX_STREAMS = 12, MAX_TOTALS = 4, MAX_REGISTER_INPUTS = 9, MAX_SKEW = 1 << 20 };

/* A value that is in a vector register. */
struct held {
    const struct node *node;
    uint32_t uses_left;
    uint8_t number;
};

/* An access to the element at the counter plus an offset. */
struct stream {
    const struct node *access;
    struct node *offset;
};

/* One try at a loop, with a number of lanes. With 16 or 32, each holds only the low bits of an int. */
struct vectoriser {
    struct compilation *c; /* its current block is the one before the loop */
    struct counter counter;
    struct vector_program program;
    bool has_failed;
    uint32_t taken; /* registers */
    struct node *inputs[MAX_VECTOR_INPUTS], *totals[MAX_TOTALS];
    struct held held[MAX_VECTOR_STEPS];
    struct stream streams[MAX_STREAMS];
    unsigned input_count, register_inputs, total_count, held_count, stream_count;
};

static uint8_t fail(struct vectoriser *v)
{
    v->has_failed = true;
    return 0;
}

static bool is_narrow(const struct vectoriser *v)
{
    return v->program.lane_count > VECTOR_BYTES / sizeof(int32_t);
}

static char lane_of(struct vectoriser *v, const struct node *value)
{
    char lane = "VIJFDL"[value->type];
    if (is_narrow(v) && lane == 'I')
        return v->program.lane_count == VECTOR_BYTES ? 'B' : 'S';
    v->has_failed |= lane == 'L' || v->program.lane_count << type_shift(lane) > VECTOR_BYTES;
    return lane;
}

static uint8_t add_input(struct vectoriser *v, struct node *value, char constraint)
{
    for (unsigned i = 2; i < v->input_count; i++)
        if (v->inputs[i] == value && v->program.constraints[i] == constraint)
            return (uint8_t)i;
    v->register_inputs += constraint == 'r' || !is_constant(value) || value->value != (int32_t)value->value;
    if (v->input_count == MAX_VECTOR_INPUTS || v->register_inputs > MAX_REGISTER_INPUTS)
        return fail(v);
    v->program.constraints[v->input_count] = constraint;
    v->inputs[v->input_count] = value;
    return (uint8_t)v->input_count++;
}

static void add_step(struct vectoriser *v, struct vector_step step)
{
    if (v->program.step_count == MAX_VECTOR_STEPS)
        fail(v);
    else
        v->program.steps[v->program.step_count++] = step;
}

/* What is set before the first turn needs a register that no turn writes. */
static uint8_t add_value(struct vectoriser *v, struct vector_step step)
{
    uint32_t free = ~(step.op >= LANE_NUMBERS ? v->program.registers : v->taken) & ((1U << VECTOR_REGISTERS) - 1);
    if (!free)
        return fail(v);
    step.target = (uint8_t)(31 - __builtin_clz(free));
    v->taken |= 1U << step.target;
    v->program.registers |= 1U << step.target;
    add_step(v, step);
    return step.target;
}

static uint8_t add_operation(struct vectoriser *v, unsigned op, char lane, uint8_t left, uint8_t right)
{
    v->has_failed |= !machine_has_lanes(op, lane, 0);
    return add_value(v, (struct vector_step){ .op = (uint8_t)op, .lane = lane, .sources = { left, right } });
}

static struct held *find_held(struct vectoriser *v, const struct node *node)
{
    for (unsigned i = 0; i < v->held_count; i++)
        if (v->held[i].node == node)
            return &v->held[i];
    return NULL;
}

static uint8_t hold(struct vectoriser *v, const struct node *node, uint8_t number, uint32_t uses)
{
    if (v->held_count == MAX_VECTOR_STEPS)
        return fail(v);
    v->held[v->held_count++] = (struct held){ node, uses, number };
    return number;
}

/* One of its uses has had its step. */
static void release(struct vectoriser *v, const struct node *node)
{
    struct held *held = find_held(v, node);
    if (held && --held->uses_left == 0)
        v->taken &= ~(1U << held->number);
}

static uint8_t vector_of(struct vectoriser *v, struct node *node);

static uint8_t spread(struct vectoriser *v, struct node *value)
{
    enum ir_type bits = type_is_wide(value->type) ? TYPE_LONG : TYPE_INT;
    struct vector_step step = { .op = LANE_SPREAD, .lane = lane_of(v, value) };
    if (v->has_failed)
        return 0;
    step.input = add_input(v, make_reinterpret(v->c, bits, value), 'a');
    return hold(v, value, add_value(v, step), UINT32_MAX);
}

static uint8_t constant_lanes(struct vectoriser *v, const struct node *like, int64_t bits)
{
    return vector_of(v, make_constant(v->c, like->type, bits));
}

static uint8_t shift_lanes(struct vectoriser *v, struct node *node)
{
    struct node *count = node->inputs[1];
    if (is_narrow(v) || !is_invariant(v->c, v->counter.loop, count))
        return fail(v);
    count = make_with(v->c, IR_AND, count, node->type == TYPE_LONG ? 63 : 31);
    uint8_t value = vector_of(v, node->inputs[0]);
    return add_operation(v, node->op, lane_of(v, node), value,
                         vector_of(v, node->type == TYPE_LONG ? make_convert(v->c, TYPE_LONG, count) : count));
}

static uint8_t narrow_lanes(struct vectoriser *v, struct node *node)
{
    uint8_t value = vector_of(v, node->inputs[0]);
    char type = (char)node->value, lane = lane_of(v, node);
    if (type == 'C' || type_shift(type) >= type_shift(lane))
        return add_operation(v, IR_AND, lane, value, constant_lanes(v, node, UINT16_MAX));
    uint8_t count = constant_lanes(v, node, 32 - (8 << type_shift(type)));
    return add_operation(v, IR_SHR, lane, add_operation(v, IR_SHL, lane, value, count), count);
}

/* LANE_LEAST or LANE_GREATEST if the node chooses between the two ints that it compares, or else its own op. */
static unsigned operation_of(const struct node *node)
{
    if (node->op != IR_SELECT || node->type != TYPE_INT || node->test < TEST_LESS || node->test > TEST_LESS_EQUAL)
        return node->op;
    bool is_less = node->test == TEST_LESS || node->test == TEST_LESS_EQUAL;
    for (unsigned swaps = 0; swaps < 2; swaps++)
        if (node->inputs[2] == node->inputs[swaps] && node->inputs[3] == node->inputs[!swaps])
            return is_less != swaps ? LANE_LEAST : LANE_GREATEST;
    return node->op;
}

static uint8_t choose_lanes(struct vectoriser *v, struct node *node)
{
    char lane = lane_of(v, node);
    if (is_narrow(v) || node->test > TEST_LESS_EQUAL || lane_of(v, node->inputs[0]) != lane)
        return fail(v);
    bool swaps = (node->test & ~1U) == TEST_LESS, negates = node->test & 1;
    uint8_t left = vector_of(v, node->inputs[swaps]), right = vector_of(v, node->inputs[!swaps]);
    struct vector_step step = { .op = LANE_BLEND, .lane = lane };
    step.sources[!negates] = node->op == IR_TEST ? constant_lanes(v, node, 1) : vector_of(v, node->inputs[2]);
    step.sources[negates] = node->op == IR_TEST ? constant_lanes(v, node, 0) : vector_of(v, node->inputs[3]);
    step.sources[2] = add_operation(v, node->test <= TEST_NOT_EQUAL ? LANE_EQUAL : LANE_GREATER, lane, left, right);
    v->taken &= ~(1U << step.sources[2]);
    return add_value(v, step);
}

static uint8_t compare_lanes(struct vectoriser *v, enum lane_relation relation, char lane, uint8_t left, uint8_t right)
{
    return add_value(
        v, (struct vector_step){ .op = LANE_COMPARE, .mode = relation, .lane = lane, .sources = { left, right } });
}

/* Both orders together get the sign of a zero right, and a sum is the NaN if there is one. */
static uint8_t extreme_lanes(struct vectoriser *v, struct node *node)
{
    char lane = lane_of(v, node);
    unsigned op = node->op == IR_FLOAT_MIN ? LANE_LEAST : LANE_GREATEST;
    uint8_t left = vector_of(v, node->inputs[0]), right = vector_of(v, node->inputs[1]);
    uint32_t taken = v->taken;
    uint8_t one = add_operation(v, op, lane, left, right), other = add_operation(v, op, lane, right, left);
    struct vector_step step = { .op = LANE_BLEND, .lane = lane };
    step.sources[0] = add_operation(v, op == LANE_LEAST ? IR_OR : IR_AND, lane, one, other);
    step.sources[1] = add_operation(v, IR_ADD, lane, left, right);
    step.sources[2] = compare_lanes(v, LANES_UNORDERED, lane, left, right);
    v->taken = taken;
    return add_value(v, step);
}

static uint8_t convert_lanes(struct vectoriser *v, char lane, char from, uint8_t value)
{
    v->has_failed |= !machine_has_lanes(IR_CONVERT, lane, from);
    return add_value(v, (struct vector_step){ .op = IR_CONVERT, .lane = lane, .other = from, .sources = { value } });
}

/* The processor gives the least int for a NaN and for a number that is too great, where Java wants 0 and the greatest.
 */
static uint8_t truncate_lanes(struct vectoriser *v, struct node *input)
{
    const int64_t float_past_ints = 0x4f000000, double_greatest_int = 0x41dfffffffc00000;
    char lane = lane_of(v, input);
    uint8_t value = vector_of(v, input);
    uint8_t limit = constant_lanes(v, input, lane == 'F' ? float_past_ints : double_greatest_int);
    uint32_t taken = v->taken;
    value = add_operation(v, IR_AND, lane, value, compare_lanes(v, LANES_ORDERED, lane, value, value));
    if (lane == 'D') {
        value = add_operation(v, LANE_LEAST, lane, value, limit);
        v->taken = taken;
        return convert_lanes(v, 'I', lane, value);
    }
    uint8_t is_past = compare_lanes(v, LANES_AT_LEAST, lane, value, limit);
    value = convert_lanes(v, 'I', lane, value);
    v->taken = taken;
    return add_operation(v, IR_XOR, 'I', value, is_past);
}

static uint8_t compute(struct vectoriser *v, struct node *node)
{
    char lane = lane_of(v, node);
    unsigned op = operation_of(node);
    int64_t sign = node->type == TYPE_DOUBLE ? INT64_MIN : INT32_MIN;
    if (node == v->counter.phi && !is_narrow(v)) {
        uint8_t numbers = add_value(v, (struct vector_step){ .op = LANE_NUMBERS, .lane = lane });
        return add_value(v, (struct vector_step){ .op = LANE_COUNTER, .lane = lane, .sources = { numbers } });
    }
    if (!node_is(node, PURE) || (is_narrow(v) && op >= LANE_LEAST))
        return fail(v);
    if (op == IR_SELECT || op == IR_TEST)
        return choose_lanes(v, node);
    if (op == IR_SHL || op == IR_SHR || op == IR_USHR)
        return shift_lanes(v, node);
    if (op == IR_NARROW)
        return narrow_lanes(v, node);
    if (op == IR_FLOAT_MIN || op == IR_FLOAT_MAX)
        return extreme_lanes(v, node);
    if (op == IR_CONVERT && lane == 'I' && type_is_float(node->inputs[0]->type))
        return truncate_lanes(v, node->inputs[0]);
    uint8_t first = vector_of(v, node->inputs[0]);
    if (op == IR_CONVERT)
        return convert_lanes(v, lane, lane_of(v, node->inputs[0]), first);
    if (op == IR_ROUND || op == IR_FUSED_MUL_ADD) {
        struct vector_step step = { .op = (uint8_t)op, .mode = (uint8_t)node->value, .lane = lane };
        for (unsigned i = 0; i < node->input_count; i++)
            step.sources[i] = vector_of(v, node->inputs[i]);
        return add_value(v, step);
    }
    if (op == IR_NEG && !type_is_float(node->type))
        return add_operation(v, IR_SUB, lane, constant_lanes(v, node, 0), first);
    if (op == IR_NEG || op == IR_ABS)
        return add_operation(v, op == IR_NEG ? IR_XOR : IR_AND, lane, first,
                             constant_lanes(v, node, op == IR_NEG ? sign : ~sign));
    return add_operation(v, op, lane, first, node->input_count > 1 ? vector_of(v, node->inputs[1]) : first);
}

/* Loads have had their steps already, in their order among the stores. */
static uint8_t vector_of(struct vectoriser *v, struct node *node)
{
    const struct held *held = find_held(v, node);
    if (held || v->has_failed)
        return held ? held->number : 0;
    if (is_invariant(v->c, v->counter.loop, node))
        return spread(v, node);
    uint8_t number = compute(v, node);
    for (unsigned i = 0; node->op != IR_PHI && i < node->input_count; i++)
        release(v, node->inputs[i]);
    return hold(v, node, number, node->use_count);
}

static void add_access(struct vectoriser *v, struct node *access)
{
    struct node *array = access->inputs[0], *index = access->inputs[1];
    struct affine affine;
    if (!array || !index || (access->flags & NODE_PINNED) || v->stream_count == MAX_STREAMS ||
        !is_invariant(v->c, v->counter.loop, array) || !find_affine(v->c, &v->counter, index, &affine) ||
        !is_constant_of(affine.scale, 1)) {
        fail(v);
        return;
    }
    struct node *offset = affine.offset, *value = access->op == IR_LOAD ? access : access->inputs[2];
    v->streams[v->stream_count++] = (struct stream){ access, offset };
    struct vector_step step = { .op = access->op, .lane = lane_of(v, value), .other = access->element };
    step.input = add_input(v, array, 'r');
    step.displacement = (int32_t)access->value;
    if (is_constant(offset) && offset->value > -MAX_SKEW && offset->value < MAX_SKEW)
        step.displacement += (int32_t)offset->value * (1 << access->shift);
    else
        step.offset = add_input(v, make_convert(v->c, TYPE_LONG, offset), 'r');
    bool is_resized = access->shift != type_shift(step.lane);
    v->has_failed |= is_resized && (is_narrow(v) || (access->op == IR_STORE && v->program.lane_count != 8));
    if (access->op == IR_LOAD) {
        hold(v, access, add_value(v, step), access->use_count);
        return;
    }
    step.sources[0] = vector_of(v, value);
    /* Packing changes its source, and takes no number that does not fit. */
    if (is_resized) {
        uint8_t mask = constant_lanes(v, value, access->shift ? UINT16_MAX : UINT8_MAX);
        step.sources[0] = add_operation(v, IR_AND, step.lane, step.sources[0], mask);
    }
    add_step(v, step);
    release(v, value);
}

/* Totals. Integer arithmetic gives the same result in any order, and floating point does not. */

static unsigned combination_of(const struct node *node)
{
    return node->op == IR_SUB ? IR_ADD : operation_of(node);
}

/* The input by which a chain of one kind of operation leads back to the phi, or -1. */
static int link_to_phi(const struct node *node, const struct node *phi, unsigned combines, unsigned depth)
{
    for (int i = 0; depth && combination_of(node) == combines && i < (node->op == IR_SUB ? 1 : 2); i++)
        if (node->inputs[i] == phi || link_to_phi(node->inputs[i], phi, combines, depth - 1) >= 0)
            return i;
    return -1;
}

/* Any other use of the phi or the chain would have to compute the phi, which fails. */
static void add_total(struct vectoriser *v, struct node *phi)
{
    enum { MAX_LINKS = 4 };
    unsigned combines = combination_of(phi->inputs[1]);
    bool is_associative = combines == IR_ADD || (combines >= IR_AND && combines <= IR_XOR) || combines >= LANE_LEAST;
    if (!is_associative || is_narrow(v) || type_is_float(phi->type) || v->total_count == MAX_TOTALS) {
        fail(v);
        return;
    }
    v->totals[v->total_count++] = phi;
    struct vector_step step = { .op = LANE_TOTAL, .combines = (uint8_t)combines, .lane = lane_of(v, phi) };
    step.input = add_input(v, phi->inputs[0], 'a');
    step.sources[0] = step.target = add_value(v, step);
    for (const struct node *link = phi->inputs[1]; link != phi && !v->has_failed;) {
        int onward = link_to_phi(link, phi, combines, MAX_LINKS);
        step.op = (uint8_t)operation_of(link);
        step.sources[1] = onward < 0 ? fail(v) : vector_of(v, link->inputs[!onward]);
        add_step(v, step);
        link = link->inputs[onward > 0];
    }
}

/* The loop as a whole */

/* No phi but the counter may decide that it ends. */
static bool is_straight(const struct loop *loop)
{
    unsigned count = 0;
    for (const struct block *block = loop->header; block != loop->last->next; block = block->next) {
        if (block->loop != loop || block->last->op != (block == loop->header ? IR_BRANCH : IR_JUMP))
            return false;
        for (const struct node *node = block->first; node != block->last; node = node->next) {
            bool is_access = (node->op == IR_LOAD || node->op == IR_STORE) && block != loop->header;
            if (!(is_access || node->op == IR_PHI || node->op == IR_POLL || node_is(node, PURE)) ||
                ++count > MAX_BODY_NODES)
                return false;
        }
    }
    return true;
}

static bool try_lanes(struct vectoriser *v)
{
    const struct loop *loop = v->counter.loop;
    for (const struct block *block = loop->header; block != loop->last->next; block = block->next)
        FOR_NODES (node, block)
            if ((node->op == IR_LOAD || node->op == IR_STORE) && !v->has_failed)
                add_access(v, node);
    FOR_PHIS (phi, loop->header)
        if (!induction_step(loop, phi) && !v->has_failed)
            add_total(v, phi);
    return !v->has_failed;
}

/* Each access is made for all lanes before the next. That is wrong only if a later one would have touched, in an
 * earlier turn, what an earlier one touches; then the result is a bound that allows no turn. */
static struct node *safe_bound(const struct vectoriser *v)
{
    struct compilation *c = v->c;
    struct node *clashes = make_int(c, 0);
    for (const struct stream *later = v->streams; later < v->streams + v->stream_count; later++) {
        for (const struct stream *earlier = v->streams; earlier < later; earlier++) {
            const struct node *one = earlier->access, *other = later->access;
            if (one->alias != other->alias || (one->op == IR_LOAD && other->op == IR_LOAD))
                continue;
            struct node *lead = make_binary(c, IR_SUB, later->offset, earlier->offset);
            struct node *gap = make_with(c, IR_ADD, make_with(c, IR_MUL, lead, v->counter.step), -1);
            struct node *is_near = make_test(c, test_of(TEST_BELOW, gap, make_int(c, v->program.lane_count - 1)));
            if (is_constant_of(is_near, 0))
                continue;
            struct node *is_same = make_test(c, test_of(TEST_EQUAL, one->inputs[0], other->inputs[0]));
            clashes = make_binary(c, IR_OR, clashes, make_binary(c, IR_AND, is_near, is_same));
        }
    }
    return make_select(c, test_of(TEST_EQUAL, clashes, make_int(c, 0)), v->counter.bound,
                       make_int(c, v->counter.step > 0 ? INT32_MIN : INT32_MAX));
}

static struct node *append_vector_loop(struct vectoriser *v, struct node *bound)
{
    struct compilation *c = v->c;
    v->inputs[0] = v->counter.phi->inputs[0];
    v->inputs[1] = bound;
    struct node *reached = append(c, IR_VECTOR_LOOP, TYPE_INT, v->input_count, v->inputs);
    reached->program = memcpy(NEW(c, struct vector_program, 1), &v->program, sizeof v->program);
    for (unsigned i = 0; i < v->total_count; i++) {
        struct node *total = v->totals[i]->inputs[0] = append(c, IR_LOAD, v->totals[i]->type, 2, NULL);
        total->element = total->type == TYPE_LONG ? 'J' : 'I';
        total->value = (int64_t)offsetof(struct thread, arguments[i]);
    }
    return reached;
}

/* Where the counter has got to before the loop, or NULL if it has not moved. */
static struct node *take_turns(struct compilation *c, const struct counter *counter)
{
    struct node *start = counter->phi->inputs[0];
    for (unsigned lanes = VECTOR_BYTES; lanes >= VECTOR_BYTES / sizeof(int64_t); lanes /= 2) {
        struct vectoriser v = { .c = c, .counter = *counter, .input_count = 2, .register_inputs = 2 };
        v.program =
            (struct vector_program){ .lane_count = lanes, .direction = (int)counter->step, .constraints = "aa" };
        if (!try_lanes(&v))
            continue;
        if (!v.program.step_count)
            return make_select(c, test_of(counter->step > 0 ? TEST_LESS : TEST_GREATER, start, counter->bound),
                               counter->bound, start);
        struct node *bound = safe_bound(&v);
        int64_t most_turns = counter->step > 0 ? (int64_t)bound->high - start->low : (int64_t)start->high - bound->low;
        return most_turns >= lanes && machine_has_lanes(IR_ADD, 'I', 0) ? append_vector_loop(&v, bound) : NULL;
    }
    return NULL;
}

static bool vectorise(struct compilation *c, struct loop *loop)
{
    struct counter counter = { 0 };
    if (!find_loop_counter(c, loop, &counter) || (counter.step != 1 && counter.step != -1))
        return false;
    c->block = loop->header->predecessors[0];
    struct node *jump = c->block->last;
    ir_remove(jump);
    struct node *reached = take_turns(c, &counter);
    struct node *turns =
        reached ? make_with(c, IR_MUL, make_binary(c, IR_SUB, reached, counter.phi->inputs[0]), counter.step) : NULL;
    FOR_PHIS (phi, loop->header) {
        int64_t step = reached ? induction_step(loop, phi) : 0;
        if (step && phi != counter.phi) {
            struct node *count =
                phi->type == TYPE_INT ? turns : make_with(c, IR_AND, make_convert(c, TYPE_LONG, turns), UINT32_MAX);
            phi->inputs[0] = make_binary(c, IR_ADD, phi->inputs[0], make_with(c, IR_MUL, count, step));
        }
    }
    if (reached)
        counter.phi->inputs[0] = reached;
    loop->is_remainder = reached != NULL;
    ir_insert(c->block, NULL, jump);
    return true;
}

void vectorise_loops(struct compilation *c)
{
    bool has_changed = false;
    for (uint32_t i = 0; i < c->loops.count && compilation_may_go_on(c, MAX_BODY_NODES); i++) {
        if (!c->loops.items[i]->last->is_cold && is_straight(c->loops.items[i]))
            has_changed |= vectorise(c, c->loops.items[i]);
    }
    if (has_changed)
        remove_dead_nodes(c);
}
