/* Register allocation: one linear scan over the blocks, which splits a value's life wherever it needs the register
 * (after Traub, Holloway and Smith, "Quality and speed in linear-scan register allocation").
 *
 * A live value is in at most one register, and is in its home on the stack unless that register is dirty. So a path
 * stores only what it evicts itself. When registers run out, the value whose next use is furthest away goes (Braun and
 * Hack, "Register spilling and live-range splitting for SSA-form programs"). The frequent predecessors of a merge
 * decide what it finds where, and a loop starts with its own values in registers. */
#include "vm/jit/allocator.h"
#include "vm/jit/records.h"
#include "vm/runtime/options.h"
#include "vm/x86/machine.h"

#include <string.h>

enum { NEVER = 1 << 30, AFTER_LOOP = 1 << 20, MAX_FRAME_WORDS = 2048, SPARE_REGISTERS = 1 };

/* A predecessor has a say in a merge if it is at least this frequent beside the most frequent. */
#define DECIDING_SHARE 0.25F

#define FOR_REGISTERS(number, set) \
    for (uint32_t rest_ = (set), number; rest_ && (number = __builtin_ctz(rest_), true); rest_ &= rest_ - 1)

struct register_file {
    uint32_t used, dirty;
    struct node *values[REG_COUNT];
};

struct allocator {
    struct compilation *c;
    struct register_file file;
    struct block *block;
    uint32_t position;
    uint64_t *live, *references;
    uint32_t *next_call; /* for each block: the position of the first call that is likely to follow its start */
    uint32_t *home_ends; /* for each word of the frame: the last position at which it is taken */
    LIST(struct move) moves, parallel;
    LIST(int16_t) roots;
};

static uint32_t registers_for(const struct node *value)
{
    return type_is_float(value->type) ? FLOAT_REGISTERS : INTEGER_REGISTERS;
}

static void file_add(struct register_file *file, unsigned number, struct node *value, bool is_dirty)
{
    ASSERT(number < REG_COUNT);
    file->values[number] = value;
    file->used |= REG_BIT(number);
    file->dirty = (file->dirty & ~REG_BIT(number)) | (uint32_t)is_dirty << number;
}

static int file_find(const struct register_file *file, const struct node *value)
{
    FOR_REGISTERS (number, file->used & registers_for(value))
        if (file->values[number] == value)
            return (int)number;
    return LOCATION_NONE;
}

static void occupy(struct allocator *a, unsigned number, struct node *value, bool is_dirty)
{
    file_add(&a->file, number, value, is_dirty);
    value->allocation->current = (int8_t)number;
}

static void vacate(struct allocator *a, unsigned number)
{
    ASSERT(number < REG_COUNT && a->file.values[number]);
    a->file.values[number]->allocation->current = LOCATION_NONE;
    a->file.used &= ~REG_BIT(number);
    a->file.dirty &= ~REG_BIT(number);
}

static void adopt_file(struct allocator *a, const struct register_file *file)
{
    FOR_REGISTERS (number, a->file.used)
        vacate(a, number);
    FOR_REGISTERS (number, file->used)
        occupy(a, number, file->values[number], file->dirty & REG_BIT(number));
}

static struct register_file *copy_file(struct allocator *a, const struct register_file *file)
{
    return memcpy(NEW(a->c, struct register_file, 1), file, sizeof *file);
}

/* A phi's home is written at the ends of its predecessors. */
static int16_t home_of(struct allocator *a, const struct node *value)
{
    struct allocation *allocation = value->allocation;
    if (allocation->home != LOCATION_NONE)
        return allocation->home;
    uint32_t start = allocation->position, word = 0;
    for (uint32_t i = 0; value->op == IR_PHI && i < value->block->predecessor_count; i++)
        start = LESSER(start, block_end(value->block->predecessors[i]));
    while (word < MAX_FRAME_WORDS && a->home_ends[word] >= start)
        word++;
    if (word == MAX_FRAME_WORDS)
        give_up(a->c, "its frame is too large");
    a->home_ends[word] = allocation->last_position;
    a->c->frame_words = GREATER(a->c->frame_words, word + 1);
    return allocation->home = (int16_t)(LOCATION_STACK + word);
}

static int16_t location_of(const struct node *value)
{
    if (!needs_location(value))
        return LOCATION_NONE;
    return value->allocation->current != LOCATION_NONE ? value->allocation->current : value->allocation->home;
}

static void add_move(struct allocator *a, struct node *value, int from, int to)
{
    PUSH(a->c, a->moves, ((struct move){ value, (int16_t)from, (int16_t)to }));
}

static void clean(struct allocator *a, unsigned number)
{
    if (a->file.dirty & REG_BIT(number))
        add_move(a, a->file.values[number], (int)number, home_of(a, a->file.values[number]));
    a->file.dirty &= ~REG_BIT(number);
}

static void hand_over_moves(struct allocator *a, struct node *node)
{
    size_t bytes = a->moves.count * sizeof(struct move);
    node->allocation->moves = bytes ? memcpy(compilation_alloc(a->c, bytes), a->moves.items, bytes) : NULL;
    node->allocation->move_count = a->moves.count;
    a->moves.count = 0;
}

/* Moves that are to happen all at once */

static void add_parallel(struct allocator *a, struct node *value, int to)
{
    if (location_of(value) != to)
        PUSH(a->c, a->parallel, ((struct move){ value, location_of(value), (int16_t)to }));
}

static bool is_still_read(const struct allocator *a, int location)
{
    for (uint32_t i = 0; i < a->parallel.count; i++)
        if (a->parallel.items[i].from == location)
            return true;
    return false;
}

/* Constants wait until the scratch register is free again. Returns whether any move was made. */
static bool make_free_moves(struct allocator *a)
{
    uint32_t before = a->parallel.count;
    for (uint32_t i = before; i--;) {
        struct move move = a->parallel.items[i];
        if (is_still_read(a, move.to) || (move.from == LOCATION_NONE && is_still_read(a, SCRATCH_REG)))
            continue;
        add_move(a, move.value, move.from, move.to);
        a->parallel.items[i] = a->parallel.items[--a->parallel.count];
    }
    return a->parallel.count != before;
}

static void resolve_parallel(struct allocator *a)
{
    while (a->parallel.count && compilation_may_go_on(a->c, a->parallel.count)) {
        if (make_free_moves(a))
            continue;
        /* Only cycles are left. */
        const struct move *move = a->parallel.items;
        while (move->from == LOCATION_NONE)
            move++;
        int16_t from = move->from;
        add_move(a, move->value, from, SCRATCH_REG);
        for (uint32_t i = 0; i < a->parallel.count; i++)
            if (a->parallel.items[i].from == from)
                a->parallel.items[i].from = SCRATCH_REG;
    }
}

/* Choosing registers */

static uint32_t first_use_from(const struct node *value, uint32_t position)
{
    const struct use_position *use = value->allocation->uses;
    while (use && use->position < position)
        use = use->next;
    return use ? use->position : NEVER;
}

/* What a loop uses earlier comes round again, and what it does not use at all comes after all of that. */
static uint32_t next_use(const struct allocator *a, const struct node *value)
{
    uint32_t next = first_use_from(value, a->position);
    const struct loop *loop = a->block->loop;
    if (!loop || next <= block_end(loop->last))
        return next;
    uint32_t start = block_start(loop->header), earlier = first_use_from(value, start);
    if (value->allocation->position < start && earlier < a->position)
        return block_end(loop->last) + earlier - start;
    return next + AFTER_LOOP;
}

static int hint_of(const struct node *value)
{
    for (unsigned steps = 0; value && steps < 4; value = value->allocation->partner, steps++) {
        if (value->allocation->result != LOCATION_NONE)
            return value->allocation->result;
        if (value->allocation->hint != LOCATION_NONE)
            return value->allocation->hint;
    }
    return LOCATION_NONE;
}

static bool is_among(int number, uint32_t set)
{
    return number >= 0 && number < REG_COUNT && (set & REG_BIT(number));
}

/* Those that no call takes an argument in go first, which leaves the others for values that have a hint. */
static unsigned first_free(uint32_t free)
{
    uint32_t plain = free & (REG_BIT(RBX) | REG_BIT(RDI) | REG_BIT(R10) | REG_BIT(R11));
    return (unsigned)__builtin_ctz(plain ? plain : free);
}

static unsigned take_register(struct allocator *a, uint32_t allowed, int preferred)
{
    uint32_t free = allowed & ~a->file.used;
    if (free)
        return is_among(preferred, free) ? (unsigned)preferred : first_free(free);
    unsigned victim = 0;
    uint64_t best = 0;
    FOR_REGISTERS (number, allowed) {
        uint64_t distance = next_use(a, a->file.values[number]) - a->position + 1;
        uint64_t score = distance * (a->file.dirty & REG_BIT(number) ? 2 : 3);
        if (score >= best) {
            best = score;
            victim = number;
        }
    }
    clean(a, victim);
    vacate(a, victim);
    return victim;
}

static void move_aside(struct allocator *a, unsigned number, uint32_t allowed)
{
    struct node *value = a->file.values[number];
    uint32_t free = allowed & registers_for(value) & ~a->file.used;
    bool is_dirty = a->file.dirty & REG_BIT(number);
    if (!free)
        clean(a, number);
    vacate(a, number);
    if (free) {
        add_move(a, value, (int)number, (int)first_free(free));
        occupy(a, first_free(free), value, is_dirty);
    }
}

static void bury(struct allocator *a, const struct death *deaths)
{
    for (; deaths; deaths = deaths->next) {
        set_remove(a->live, deaths->value->allocation->bit);
        if (deaths->value->allocation->current != LOCATION_NONE)
            vacate(a, deaths->value->allocation->current);
    }
}

/* Instructions */

static void write_record(struct allocator *a, struct node *node)
{
    a->roots.count = 0;
    bool is_safepoint = node_is(node, THROWS);
    for (uint32_t word = 0; (is_safepoint || node->state->wrapped) && word < live_set_words(a->c); word++) {
        uint64_t roots = a->live[word] & a->references[word];
        FOR_SET (bit, &roots, 1) {
            const struct allocation *value = a->c->live_values.items[word * 64 + bit]->allocation;
            if (value->current != LOCATION_NONE)
                PUSH(a->c, a->roots, value->current);
            if (!is_among(value->current, a->file.dirty))
                PUSH(a->c, a->roots, value->home);
        }
    }
    node->allocation->saved = is_safepoint ? a->file.used : ALL_REGISTERS;
    node->allocation->record = records_add(a->c, node, a->roots.items, a->roots.count);
}

static void define(struct allocator *a, struct node *node, unsigned number)
{
    struct allocation *allocation = node->allocation;
    allocation->result = (int8_t)number;
    if (allocation->partner && allocation->partner->op == IR_PHI && hint_of(allocation->partner) == LOCATION_NONE)
        allocation->partner->allocation->hint = (int8_t)number;
    if (allocation->last_position == allocation->position)
        return;
    set_add(a->live, allocation->bit);
    occupy(a, number, node, true);
}

static void allocate_call(struct allocator *a, struct node *node)
{
    for (unsigned i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            add_parallel(a, node->inputs[i], machine_call_register(node, i));
    bury(a, node->allocation->deaths);
    FOR_REGISTERS (number, a->file.used & ~machine_call_keeps(node)) {
        clean(a, number);
        vacate(a, number);
    }
    resolve_parallel(a);
    if (node->state)
        write_record(a, node);
    bury(a, node->allocation->state_deaths);
    if (node->type != TYPE_VOID)
        define(a, node, take_register(a, registers_for(node), hint_of(node)));
}

/* Whether the input can stay out of a register. One that is needed again is loaded anyway if there is room. */
static bool can_stay(const struct allocator *a, const struct node *input, char letter, uint32_t taken)
{
    if (is_constant(input))
        return (letter == 'a' || letter == 'i') && machine_is_immediate(input);
    if (letter != 'a' && letter != 'm')
        return false;
    uint32_t free = registers_for(input) & ~a->file.used & ~taken;
    return input->op == IR_SLOT || __builtin_popcount(free) < 2 ||
           first_use_from(input, a->position + 1) > LESSER(a->next_call[a->block->order], a->position + 20);
}

/* Returns the registers that the node's inputs take, with those that it changes. */
static uint32_t place_inputs(struct allocator *a, struct node *node, struct constraints constraints)
{
    uint32_t taken = constraints.changes;
    FOR_REGISTERS (number, a->file.used & constraints.changes)
        move_aside(a, number, ~taken);
    for (unsigned i = 0; i < node->input_count; i++)
        if (is_among(location_of(node->inputs[i]), ALL_REGISTERS))
            taken |= REG_BIT(location_of(node->inputs[i]));
    for (unsigned i = 0; i < node->input_count; i++) {
        struct node *input = node->inputs[i];
        int location = location_of(input);
        if (input && !is_among(location, ALL_REGISTERS) && !can_stay(a, input, constraints.inputs[i], taken)) {
            bool is_kept = needs_location(input);
            unsigned number = take_register(a, registers_for(input) & ~taken, is_kept ? hint_of(input) : LOCATION_NONE);
            add_move(a, input, location, (int)number);
            if (is_kept)
                occupy(a, number, input, false);
            taken |= REG_BIT(number);
            location = (int)number;
        }
        node->allocation->inputs[i] = (int16_t)location;
    }
    return taken;
}

/* Working in place saves a move, unless a phi would need one for it later. */
static int result_preference(const struct allocator *a, const struct node *node, uint32_t allowed)
{
    uint32_t free = allowed & ~a->file.used;
    int hint = hint_of(node);
    if (is_among(hint, free))
        return hint;
    for (unsigned i = 0; i < LESSER(node->input_count, 1U + node_is(node, COMMUTES)); i++)
        if (is_among(node->allocation->inputs[i], free))
            return node->allocation->inputs[i];
    return LOCATION_NONE;
}

static void allocate_instruction(struct allocator *a, struct node *node)
{
    struct allocation *allocation = node->allocation;
    struct constraints constraints = machine_constraints(node);
    uint32_t taken = place_inputs(a, node, constraints), reserved = 0;
    if (constraints.needs_temporary) {
        allocation->temporary = (int8_t)take_register(a, INTEGER_REGISTERS & ~taken, LOCATION_NONE);
        reserved = REG_BIT(allocation->temporary);
    }
    unsigned early =
        constraints.writes_early ? take_register(a, registers_for(node) & ~taken & ~reserved, hint_of(node)) : 0;
    bury(a, allocation->deaths);
    if (node->state)
        write_record(a, node);
    bury(a, allocation->state_deaths);
    if (node->type == TYPE_VOID)
        return;
    uint32_t allowed = registers_for(node) & ~reserved & ~(taken & a->file.used);
    define(a, node, constraints.writes_early ? early : take_register(a, allowed, result_preference(a, node, allowed)));
}

static void receive_parameter(struct allocator *a, struct node *node)
{
    struct allocation *allocation = node->allocation;
    if (node->value < LOCATION_STACK) {
        define(a, node, (unsigned)node->value);
        return;
    }
    uint32_t word = (uint32_t)node->value - LOCATION_STACK;
    allocation->home = (int16_t)node->value;
    a->home_ends[word] = allocation->last_position;
    a->c->frame_words = GREATER(a->c->frame_words, word + 1);
    set_add(a->live, allocation->bit);
}

/* Edges */

static bool is_live_in(const struct block *block, const struct node *value)
{
    return set_has(block->live_in, value->allocation->bit);
}

/* Makes the moves that turn a predecessor's registers into those that the block starts with. */
static void resolve_edge(struct allocator *a, const struct block *block, unsigned index)
{
    const struct register_file *wanted = block->entry;
    uint32_t stay_dirty = 0;
    if (a->c->failure)
        return;
    adopt_file(a, block->predecessors[index]->exit);
    FOR_REGISTERS (number, wanted->used) {
        struct node *value = wanted->values[number];
        if (value->op == IR_PHI && value->block == block)
            continue;
        add_parallel(a, value, (int)number);
        if (is_among(value->allocation->current, ALL_REGISTERS) && is_among((int)number, wanted->dirty))
            stay_dirty |= REG_BIT(value->allocation->current);
    }
    FOR_REGISTERS (number, a->file.dirty & ~stay_dirty)
        if (is_live_in(block, a->file.values[number]))
            clean(a, number);
    FOR_PHIS (phi, block)
        add_parallel(a, phi->inputs[index],
                     phi->allocation->result != LOCATION_NONE ? phi->allocation->result : home_of(a, phi));
    resolve_parallel(a);
    hand_over_moves(a, block->predecessors[index]->last);
}

static void give_register(struct register_file *file, struct node *value, int preferred, bool is_dirty, bool is_phi)
{
    uint32_t free = registers_for(value) & ~file->used;
    if (!free)
        return;
    if (!is_among(preferred, free))
        preferred = hint_of(value);
    unsigned number = is_among(preferred, free) ? (unsigned)preferred : first_free(free);
    file_add(file, number, value, is_dirty);
    if (is_phi)
        value->allocation->result = (int8_t)number;
}

/* A value that some of the frequent predecessors have in no register is worth loading there only if it is needed
 * before the next call. */
static void keep_if_worthwhile(struct allocator *a, struct block *block, const struct block *chief, unsigned number)
{
    struct node *value = chief->exit->values[number];
    bool is_everywhere = true, is_dirty = false;
    for (uint32_t i = 0; i < block->predecessor_count; i++) {
        const struct block *other = block->predecessors[i];
        if (other->frequency < DECIDING_SHARE * chief->frequency)
            continue;
        int found = file_find(other->exit, value);
        is_everywhere &= found != LOCATION_NONE;
        is_dirty |= is_among(found, other->exit->dirty);
    }
    if (is_everywhere || next_use(a, value) <= LESSER(a->next_call[block->order], AFTER_LOOP))
        file_add(block->entry, number, value, is_dirty);
}

static void plan_merge(struct allocator *a, struct block *block)
{
    unsigned index = 0;
    for (uint32_t i = 1; i < block->predecessor_count; i++)
        if (block->predecessors[i]->frequency > block->predecessors[index]->frequency)
            index = i;
    const struct block *chief = block->predecessors[index];
    FOR_REGISTERS (number, chief->exit->used)
        if (is_live_in(block, chief->exit->values[number]))
            keep_if_worthwhile(a, block, chief, number);
    FOR_PHIS (phi, block) {
        int found = file_find(chief->exit, phi->inputs[index]);
        if (is_among(found, ~block->entry->used))
            give_register(block->entry, phi, found, true, true);
    }
    FOR_PHIS (phi, block)
        if (phi->allocation->result == LOCATION_NONE && next_use(a, phi) <= a->next_call[block->order])
            give_register(block->entry, phi, LOCATION_NONE, true, true);
}

struct candidate {
    struct node *value;
    uint32_t first_use;
};

static int by_first_use(const void *first, const void *second)
{
    const struct candidate *one = first, *other = second;
    return one->first_use != other->first_use ? (int)(one->first_use - other->first_use)
                                              : (int)(one->value->id - other->value->id);
}

/* Of the phis and the values that come in, those that the loop uses before it makes a call. */
static struct candidate *find_candidates(struct allocator *a, const struct block *header, uint32_t *count)
{
    const struct loop *loop = header->loop;
    uint32_t horizon = loop->first_call ? loop->first_call : block_end(loop->last);
    LIST(struct candidate) found = { 0 };
    FOR_PHIS (phi, header) {
        uint32_t first_use = first_use_from(phi, a->position);
        if (first_use <= horizon || !loop->first_call)
            PUSH(a->c, found, ((struct candidate){ phi, loop->first_call || first_use > horizon ? first_use : 0 }));
    }
    FOR_SET (bit, header->live_in, live_set_words(a->c)) {
        struct node *value = a->c->live_values.items[bit];
        if (first_use_from(value, a->position) <= horizon)
            PUSH(a->c, found, ((struct candidate){ value, first_use_from(value, a->position) }));
    }
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, by_first_use);
    uint32_t room[2] = { __builtin_popcount(INTEGER_REGISTERS), __builtin_popcount(FLOAT_REGISTERS) };
    *count = 0;
    for (uint32_t i = 0; i < found.count; i++) {
        uint32_t *left = &room[type_is_float(found.items[i].value->type)];
        if (*left > SPARE_REGISTERS) {
            --*left;
            found.items[(*count)++] = found.items[i];
        }
    }
    return found.items;
}

/* If the loop may evict anything, what does not vary is stored before it, so that evicting costs nothing there. */
static void plan_loop(struct allocator *a, struct block *header)
{
    const struct loop *loop = header->loop;
    const struct register_file *before = header->predecessors[0]->exit;
    uint32_t roomy = 0, count;
    for (unsigned i = 0; i < 2 && !loop->first_call; i++) {
        uint32_t set = i ? FLOAT_REGISTERS : INTEGER_REGISTERS;
        roomy |= loop->pressure[i] + SPARE_REGISTERS < (uint32_t)__builtin_popcount(set) ? set : 0;
    }
    FOR_REGISTERS (number, before->used & roomy)
        if (is_live_in(header, before->values[number]))
            file_add(header->entry, number, before->values[number], before->dirty & REG_BIT(number));
    const struct candidate *candidates = find_candidates(a, header, &count);
    /* First those that can stay where they are. */
    for (unsigned round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < count; i++) {
            struct node *value = candidates[i].value;
            bool is_phi = value->block == header;
            int found = file_find(before, is_phi ? value->inputs[0] : value);
            bool is_shared = is_phi && needs_location(value->inputs[0]) && is_live_in(header, value->inputs[0]);
            if (file_find(header->entry, value) == LOCATION_NONE &&
                (round || (is_among(found, ~header->entry->used) && !is_shared)))
                give_register(header->entry, value, found, is_phi, is_phi);
        }
    }
}

static void enter_block(struct allocator *a, struct block *block)
{
    a->block = block;
    a->position = block_start(block);
    memcpy(a->live, block->live_in, live_set_words(a->c) * sizeof *a->live);
    if (block->predecessor_count == 1) {
        adopt_file(a, block->predecessors[0]->exit);
        FOR_REGISTERS (number, a->file.used)
            if (!is_live_in(block, a->file.values[number]))
                vacate(a, number);
    } else if (block->predecessor_count) {
        bool is_header = block_is_header(block);
        block->entry = NEW(a->c, struct register_file, 1);
        (is_header ? plan_loop : plan_merge)(a, block);
        for (uint32_t i = 0; i < (is_header ? 1 : block->predecessor_count); i++)
            resolve_edge(a, block, i);
        adopt_file(a, block->entry);
        FOR_PHIS (phi, block)
            set_add(a->live, phi->allocation->bit);
    }
}

/* For -Xstress:spill. */
static void evict_at_random(struct allocator *a)
{
    FOR_REGISTERS (number, a->file.used & compilation_random(a->c) & compilation_random(a->c)) {
        clean(a, number);
        vacate(a, number);
    }
}

static void allocate_block(struct allocator *a, struct block *block)
{
    enter_block(a, block);
    FOR_NODES (node, block) {
        a->position = node->allocation->position;
        if (!compilation_may_go_on(a->c, 1))
            return;
        if (node->op == IR_PHI)
            continue;
        /* A jump's moves are those of its edge. */
        if ((a->c->stress & STRESS_SPILL) && node->op != IR_JUMP)
            evict_at_random(a);
        if (node->op == IR_PARAMETER)
            receive_parameter(a, node);
        else if (node_is(node, CALLS))
            allocate_call(a, node);
        else
            allocate_instruction(a, node);
        hand_over_moves(a, node);
    }
    if (block->successor_count)
        block->exit = copy_file(a, &a->file);
    if (block->loop && block->loop->last == block)
        resolve_edge(a, block->loop->header, 1);
}

static void find_next_calls(struct allocator *a)
{
    struct compilation *c = a->c;
    a->next_call = NEW(c, uint32_t, c->block_count);
    for (uint32_t i = c->block_count; i--;) {
        const struct block *block = c->blocks[i], *likeliest = NULL;
        for (uint32_t j = 0; j < block->successor_count; j++)
            if (!likeliest || block->successors[j]->frequency > likeliest->frequency)
                likeliest = block->successors[j];
        a->next_call[i] = likeliest && likeliest->order > i ? a->next_call[likeliest->order] : NEVER;
        FOR_NODES_BACKWARDS (node, block)
            if (node_is(node, CALLS))
                a->next_call[i] = node->allocation->position;
    }
}

void allocate_registers(struct compilation *c)
{
    struct allocator a = {
        .c = c,
        .live = NEW(c, uint64_t, live_set_words(c)),
        .references = NEW(c, uint64_t, live_set_words(c)),
        .home_ends = NEW(c, uint32_t, MAX_FRAME_WORDS + 1),
    };
    for (uint32_t i = 0; i < c->live_values.count; i++)
        if (c->live_values.items[i]->type == TYPE_REF)
            set_add(a.references, i);
    find_next_calls(&a);
    for (struct block *block = c->entry; block && !c->failure; block = block->next)
        allocate_block(&a, block);
}
