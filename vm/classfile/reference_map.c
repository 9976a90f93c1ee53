/* Two facts about verified code make this cheap.
 * - A local can be used as a reference only where every path has last stored one in it. So one bit a local is enough,
 * and only those that are reference arguments, or that some astore names, are tracked.
 * - All paths to an instruction agree on which stack entries are references. So one walk finds the stacks.
 *
 * The flow graph has a node for each basic block and, when there are handlers, a binary tree over the blocks: a block
 * leads to its leaf, each tree node to its parent, and the few tree nodes that make up a handler's range to that
 * handler. So the edges do not grow as blocks times handlers. */
#include "vm/classfile/reference_map.h"

#include "vm/base/vector.h"
#include "vm/classfile/bytecode.h"
#include "vm/classfile/descriptor.h"

#include <string.h>

enum { WORD_BITS = 64, NONE = 0 };

/* A stack, as its top entry and the stack below. Equal stacks are one entry, and entry 0 is the empty stack. */
struct stack {
    uint32_t below;
    uint16_t depth;
    bool is_reference;
};

/* One reachable instruction. Its references are a snapshot, or those of the point before with at most one flipped. */
struct point {
    uint64_t bci : 16;
    uint64_t stack : 24;
    uint64_t has_snapshot : 1;
    uint64_t locals : 23; /* the snapshot's number, or a tracked local's number plus one, or NONE */
};

/* The answer for a small frame, in one word that threads can share. A virtual thread asks at each of its yields. */
union answer {
    uint64_t word;
    struct {
        uint32_t bits;
        uint16_t bci;
        uint8_t depth;
        bool is_set;
    };
};

struct reference_maps {
    union answer recent[4];
    uint32_t point_count;
    uint16_t max_locals, max_stack, words;
    const uint64_t *snapshots; /* `words` each, with a bit for each tracked local */
    const struct stack *stacks;
    const uint16_t *tracked;
    struct point points[];
};

struct step {
    uint32_t stack;
    uint16_t bci;
    uint16_t local; /* that a store names */
    char stored;    /* the type that it stores, or 0 */
};

struct node {
    uint32_t successors; /* the first edge */
    uint32_t first_step;
    uint32_t stack; /* at its start */
    bool is_reached, is_queued;
    /* For the word of locals being solved: those that it leaves with a reference or with something else, and those that
     * have something else before any of its instructions. */
    uint64_t set, spoiled, ever_spoiled;
};

struct edge {
    uint32_t to, next_successor;
};

struct growing_stack {
    struct stack stack;
    uint32_t above[2]; /* by is_reference */
};

struct analysis {
    const struct classfile *file;
    const struct code_attribute *code;
    struct arena scratch;
    bool failed;
    uint32_t step_count, block_count, node_count, tracked_count, words, queued;
    uint32_t argument_count; /* the first tracked locals */
    struct step *steps;
    uint32_t *block_at;  /* by bci: the block that starts there, plus one */
    uint16_t *number_of; /* by local: its tracked number, plus one */
    uint16_t *tracked;
    struct node *nodes; /* the blocks, then the tree with its root at 1 */
    uint32_t *queue;
    uint64_t *doubtful; /* by node and word: the locals that on some path hold no reference at its start */
    VECTOR(struct edge) edges;
    VECTOR(struct growing_stack) stacks;
    VECTOR(uint64_t) snapshots;
};

static void *allocate(struct analysis *analysis, size_t count, size_t size)
{
    void *memory = arena_alloc(&analysis->scratch, count * size);
    analysis->failed |= !memory;
    return memory;
}

static void enqueue(struct analysis *analysis, uint32_t node)
{
    if (!analysis->nodes[node].is_queued)
        analysis->queue[analysis->queued++] = node;
    analysis->nodes[node].is_queued = true;
}

static uint32_t dequeue(struct analysis *analysis)
{
    uint32_t node = analysis->queue[--analysis->queued];
    analysis->nodes[node].is_queued = false;
    return node;
}

/* The flow graph */

static void track(struct analysis *analysis, uint16_t local)
{
    if (analysis->number_of[local])
        return;
    analysis->tracked[analysis->tracked_count++] = local;
    analysis->number_of[local] = analysis->tracked_count;
}

static void track_arguments(struct analysis *analysis, const struct member_info *member)
{
    uint16_t local = 0;
    if (!(member->access & ACC_STATIC))
        track(analysis, local++);
    for (const char *type = member->descriptor + 1; *type != ')'; type = descriptor_skip(type)) {
        if (descriptor_is_reference(*type))
            track(analysis, local);
        local += descriptor_slots(*type);
    }
    analysis->argument_count = analysis->tracked_count;
}

static void find_steps(struct analysis *analysis)
{
    const struct code_attribute *code = analysis->code;
    uint32_t *starts = analysis->block_at;
    for (uint32_t bci = 0; bci < code->length;) {
        struct instruction instruction = bytecode_decode(code->bytecode, bci);
        char stored =
            (char)(bytecode_info[instruction.opcode].flags & BC_STORES ? instruction_local_type(&instruction) : 0);
        analysis->steps[analysis->step_count++] = (struct step){ 0, bci, instruction.index, stored };
        if (stored == 'A')
            track(analysis, instruction.index);
        bci += instruction.length;
        for (uint32_t i = 0; i < instruction_target_count(&instruction); i++)
            starts[instruction_target(&instruction, i)] = true;
        if (bytecode_info[instruction.opcode].flags & (BC_BRANCHES | BC_STOPS))
            starts[bci] = true;
    }
    for (uint32_t i = 0; i < code->handler_count; i++)
        starts[code->handlers[i].start] = starts[code->handlers[i].end] = starts[code->handlers[i].handler] = true;
    starts[0] = true;
    for (uint32_t bci = 0; bci < code->length; bci++)
        if (starts[bci])
            starts[bci] = ++analysis->block_count;
    starts[code->length] = analysis->block_count + 1;
}

static uint32_t block_at(const struct analysis *analysis, uint32_t bci)
{
    return analysis->block_at[bci] - 1;
}

static bool is_block(const struct analysis *analysis, uint32_t node)
{
    return node < analysis->block_count;
}

static uint32_t leaf_of(const struct analysis *analysis, uint32_t block)
{
    return 2 * analysis->block_count + block;
}

static void connect(struct analysis *analysis, uint32_t from, uint32_t to)
{
    struct edge edge = { to, analysis->nodes[from].successors };
    if (VECTOR_PUSH(&analysis->edges, edge))
        analysis->nodes[from].successors = analysis->edges.count - 1;
    else
        analysis->failed = true;
}

static void connect_blocks(struct analysis *analysis)
{
    uint32_t block = 0;
    for (uint32_t i = 0; i < analysis->step_count; i++) {
        uint32_t next = i + 1 < analysis->step_count ? analysis->steps[i + 1].bci : analysis->code->length;
        if (!analysis->block_at[next])
            continue;
        struct instruction last = bytecode_decode(analysis->code->bytecode, analysis->steps[i].bci);
        for (uint32_t j = 0; j < instruction_target_count(&last); j++)
            connect(analysis, block, block_at(analysis, instruction_target(&last, j)));
        if (!(bytecode_info[last.opcode].flags & BC_STOPS) && next < analysis->code->length)
            connect(analysis, block, block + 1);
        analysis->nodes[++block].first_step = i + 1;
    }
}

static void connect_handlers(struct analysis *analysis)
{
    uint32_t count = analysis->block_count;
    for (uint32_t block = 0; block < count; block++)
        connect(analysis, block, leaf_of(analysis, block));
    for (uint32_t child = 2; child < 2 * count; child++)
        connect(analysis, count + child, count + child / 2);
    for (uint32_t i = 0; i < analysis->code->handler_count; i++) {
        struct exception_handler entry = analysis->code->handlers[i];
        uint32_t low = count + block_at(analysis, entry.start), high = count + block_at(analysis, entry.end);
        for (; low < high; low /= 2, high /= 2) {
            if (low % 2)
                connect(analysis, count + low++, block_at(analysis, entry.handler));
            if (high % 2)
                connect(analysis, count + --high, block_at(analysis, entry.handler));
        }
    }
}

/* Stacks */

static uint32_t push(struct analysis *analysis, uint32_t below, bool is_reference)
{
    if (!analysis->stacks.items[below].above[is_reference]) {
        struct growing_stack grown = { .stack = { below, analysis->stacks.items[below].stack.depth + 1,
                                                  is_reference } };
        if (VECTOR_PUSH(&analysis->stacks, grown))
            analysis->stacks.items[below].above[is_reference] = analysis->stacks.count - 1;
        else
            analysis->failed = true;
    }
    return analysis->stacks.items[below].above[is_reference];
}

static uint32_t stack_after(struct analysis *analysis, uint32_t stack, uint32_t bci)
{
    struct instruction instruction = bytecode_decode(analysis->code->bytecode, bci);
    const struct bytecode_info *info = &bytecode_info[instruction.opcode];
    struct stack_effect effect = instruction_effect(analysis->file, &instruction);
    unsigned popped = 0; /* bit 0 is for the deepest */
    for (unsigned i = 0; i < effect.pops; i++) {
        popped = popped << 1 | analysis->stacks.items[stack].stack.is_reference;
        stack = analysis->stacks.items[stack].stack.below;
    }
    for (unsigned i = 0; i < effect.pushes; i++)
        stack = push(analysis, stack,
                     info->flags & BC_SHUFFLES ? popped >> (info->pushes[i] - '0') & 1 : effect.pushes_reference);
    return stack;
}

/* Only reachable code is walked: the rest may never have been verified. */
static void find_stacks(struct analysis *analysis)
{
    struct node *nodes = analysis->nodes;
    nodes[0].is_reached = true;
    for (enqueue(analysis, 0); analysis->queued;) {
        uint32_t node = dequeue(analysis);
        uint32_t stack = is_block(analysis, node) ? nodes[node].stack : push(analysis, 0, true);
        for (uint32_t i = nodes[node].first_step; is_block(analysis, node) && i < nodes[node + 1].first_step; i++) {
            analysis->steps[i].stack = stack;
            stack = stack_after(analysis, stack, analysis->steps[i].bci);
        }
        for (uint32_t edge = nodes[node].successors; edge; edge = analysis->edges.items[edge].next_successor) {
            uint32_t next = analysis->edges.items[edge].to;
            if (nodes[next].is_reached)
                continue;
            nodes[next].is_reached = true;
            nodes[next].stack = stack;
            enqueue(analysis, next);
        }
    }
}

/* Locals */

static uint64_t *doubtful_at(const struct analysis *analysis, uint32_t node)
{
    return analysis->doubtful + (size_t)node * analysis->words;
}

/* The bits, in one word of a set, of the tracked locals that a step overwrites. */
static uint64_t stored_bits(const struct analysis *analysis, const struct step *step, uint32_t word)
{
    uint64_t bits = 0;
    for (unsigned i = 0; step->stored && i < descriptor_slots(step->stored); i++) {
        uint32_t number = analysis->number_of[step->local + i] - 1U;
        bits |= number / WORD_BITS == word ? (uint64_t)1 << number % WORD_BITS : 0;
    }
    return bits;
}

static void summarise_block(struct analysis *analysis, uint32_t block, uint32_t word)
{
    struct node *node = &analysis->nodes[block];
    node->set = node->spoiled = node->ever_spoiled = 0;
    for (uint32_t i = node->first_step; i < node[1].first_step; i++) {
        uint64_t bits = stored_bits(analysis, &analysis->steps[i], word),
                 references = analysis->steps[i].stored == 'A' ? bits : 0;
        node->ever_spoiled |= node->spoiled;
        node->set = (node->set & ~bits) | references;
        node->spoiled = (node->spoiled | bits) & ~references;
    }
}

/* One word at a time, so that a node is visited at most once for each local. */
static void find_doubtful_locals(struct analysis *analysis, uint32_t word)
{
    const struct node *nodes = analysis->nodes;
    uint32_t arguments = analysis->argument_count - LESSER(analysis->argument_count, word * WORD_BITS);
    doubtful_at(analysis, 0)[word] = arguments < WORD_BITS ? UINT64_MAX << arguments : 0;
    for (uint32_t block = analysis->block_count; block-- > 0;) {
        summarise_block(analysis, block, word);
        if (nodes[block].is_reached)
            enqueue(analysis, block);
    }
    while (analysis->queued) {
        uint32_t from = dequeue(analysis);
        uint64_t before = doubtful_at(analysis, from)[word], after = (before & ~nodes[from].set) | nodes[from].spoiled;
        for (uint32_t edge = nodes[from].successors; edge; edge = analysis->edges.items[edge].next_successor) {
            uint32_t to = analysis->edges.items[edge].to;
            uint64_t arriving = is_block(analysis, to) ? after : before | nodes[from].ever_spoiled;
            if (arriving & ~doubtful_at(analysis, to)[word]) {
                doubtful_at(analysis, to)[word] |= arriving;
                enqueue(analysis, to);
            }
        }
    }
}

/* The result */

/* Describes `held` by its difference from `earlier`, which then becomes the same. */
static void describe_locals(struct analysis *analysis, struct point *point, const uint64_t *held, uint64_t *earlier)
{
    for (uint32_t word = 0; word < analysis->words; word++) {
        uint64_t difference = held[word] ^ earlier[word];
        if (!difference)
            continue;
        point->has_snapshot |= point->locals != NONE || difference & (difference - 1);
        point->locals = word * WORD_BITS + __builtin_ctzll(difference) + 1;
        earlier[word] = held[word];
    }
    if (!point->has_snapshot)
        return;
    point->locals = analysis->snapshots.count / GREATER(analysis->words, 1);
    for (uint32_t word = 0; word < analysis->words; word++)
        analysis->failed |= !VECTOR_PUSH(&analysis->snapshots, held[word]);
}

/* Fills the points, and returns their number. `held` and `earlier` are room for a set each. */
static uint32_t make_points(struct analysis *analysis, struct point *points, uint64_t *held, uint64_t *earlier)
{
    const struct node *nodes = analysis->nodes;
    /* Snapshots bound the work of a look-up. Larger ones are taken more rarely. */
    uint32_t words = analysis->words, interval = 8 + 2 * words, since_snapshot = interval, count = 0;
    for (uint32_t block = 0; block < analysis->block_count; block++) {
        if (!nodes[block].is_reached)
            continue;
        for (uint32_t word = 0; word < words; word++)
            held[word] = ~doubtful_at(analysis, block)[word];
        for (uint32_t i = nodes[block].first_step; i < nodes[block + 1].first_step; i++) {
            const struct step *step = &analysis->steps[i];
            struct point *point = &points[count++];
            *point =
                (struct point){ .bci = step->bci, .stack = step->stack, .has_snapshot = since_snapshot >= interval };
            describe_locals(analysis, point, held, earlier);
            since_snapshot = point->has_snapshot ? 0 : since_snapshot + 1;
            for (uint32_t word = 0; word < words; word++) {
                uint64_t bits = stored_bits(analysis, step, word);
                held[word] = step->stored == 'A' ? held[word] | bits : held[word] & ~bits;
            }
        }
    }
    return count;
}

static struct reference_maps *make_maps(struct analysis *analysis, size_t *bytes)
{
    struct point *points = allocate(analysis, analysis->step_count, sizeof *points);
    uint64_t *sets = allocate(analysis, 2 * analysis->words, sizeof *sets);
    if (analysis->failed)
        return NULL;
    uint32_t point_count = make_points(analysis, points, sets, sets + analysis->words);
    *bytes = sizeof(struct reference_maps) + point_count * sizeof *points + analysis->snapshots.count * sizeof *sets +
             analysis->stacks.count * sizeof(struct stack) + analysis->tracked_count * sizeof *analysis->tracked;
    struct reference_maps *maps = analysis->failed ? NULL : calloc(1, *bytes);
    if (!maps)
        return NULL;

    uint64_t *snapshots = mempcpy(maps->points, points, point_count * sizeof *points);
    for (size_t i = 0; i < analysis->snapshots.count; i++)
        snapshots[i] = analysis->snapshots.items[i];
    struct stack *stacks = (struct stack *)(snapshots + analysis->snapshots.count);
    for (size_t i = 0; i < analysis->stacks.count; i++)
        stacks[i] = analysis->stacks.items[i].stack;
    maps->tracked =
        memcpy(stacks + analysis->stacks.count, analysis->tracked, analysis->tracked_count * sizeof *analysis->tracked);
    maps->snapshots = snapshots;
    maps->stacks = stacks;
    maps->point_count = point_count;
    maps->max_locals = analysis->code->max_locals;
    maps->max_stack = analysis->code->max_stack;
    maps->words = analysis->words;
    return maps;
}

static struct reference_maps *analyse(struct analysis *analysis, const struct member_info *member, size_t *bytes)
{
    const struct code_attribute *code = analysis->code;
    analysis->steps = allocate(analysis, code->length, sizeof *analysis->steps);
    analysis->block_at = allocate(analysis, code->length + 1, sizeof *analysis->block_at);
    analysis->number_of = allocate(analysis, code->max_locals, sizeof *analysis->number_of);
    analysis->tracked = allocate(analysis, code->max_locals, sizeof *analysis->tracked);
    if (analysis->failed || !VECTOR_PUSH(&analysis->edges, (struct edge){ 0 }) ||
        !VECTOR_PUSH(&analysis->stacks, (struct growing_stack){ 0 }))
        return NULL;
    track_arguments(analysis, member);
    find_steps(analysis);

    analysis->words = align_up(analysis->tracked_count, WORD_BITS) / WORD_BITS;
    analysis->node_count = code->handler_count ? 3 * analysis->block_count : analysis->block_count + 1;
    analysis->nodes = allocate(analysis, analysis->node_count, sizeof *analysis->nodes);
    analysis->queue = allocate(analysis, analysis->node_count, sizeof *analysis->queue);
    analysis->doubtful = allocate(analysis, (size_t)analysis->node_count * analysis->words, sizeof *analysis->doubtful);
    if (analysis->failed)
        return NULL;
    connect_blocks(analysis);
    if (code->handler_count)
        connect_handlers(analysis);
    find_stacks(analysis);
    for (uint32_t word = 0; word < analysis->words; word++)
        find_doubtful_locals(analysis, word);
    return make_maps(analysis, bytes);
}

struct reference_maps *reference_maps_compute(const struct classfile *file, const struct method_info *method,
                                              size_t *bytes)
{
    struct analysis analysis = { .file = file, .code = &method->code };
    struct reference_maps *maps = analyse(&analysis, &method->member, bytes);
    arena_free(&analysis.scratch);
    free(analysis.edges.items);
    free(analysis.stacks.items);
    free(analysis.snapshots.items);
    return maps;
}

static void flip(uint64_t *bits, unsigned index)
{
    bits[index / WORD_BITS] ^= (uint64_t)1 << index % WORD_BITS;
}

static unsigned work_out(const struct reference_maps *maps, uint32_t bci, uint64_t *bits)
{
    const struct point *point = maps->points;
    for (uint32_t count = maps->point_count; count > 1; count -= count / 2)
        point += point[count / 2].bci <= bci ? count / 2 : 0;
    ASSERT(point->bci == bci);

    memset(bits, 0, align_up((size_t)maps->max_locals + maps->max_stack, WORD_BITS) / 8);
    const struct stack *top = &maps->stacks[point->stack];
    for (const struct stack *entry = top; entry->depth; entry = &maps->stacks[entry->below])
        if (entry->is_reference)
            flip(bits, maps->max_locals + entry->depth - 1U);
    for (; !point->has_snapshot; point--)
        if (point->locals != NONE)
            flip(bits, maps->tracked[point->locals - 1]);
    const uint64_t *snapshot = maps->snapshots + (size_t)point->locals * maps->words;
    for (unsigned word = 0; word < maps->words; word++)
        for (uint64_t rest = snapshot[word]; rest; rest &= rest - 1)
            flip(bits, maps->tracked[word * WORD_BITS + __builtin_ctzll(rest)]);
    return top->depth;
}

unsigned reference_maps_at(const struct reference_maps *maps, uint32_t bci, uint64_t *bits)
{
    unsigned slots = maps->max_locals + maps->max_stack;
    if (!slots || slots > 32)
        return work_out(maps, bci, bits);
    uint64_t *place = (uint64_t *)&maps->recent[bci % COUNT_OF(maps->recent)].word;
    union answer answer = { __atomic_load_n(place, __ATOMIC_RELAXED) };
    if (!answer.is_set || answer.bci != bci) {
        unsigned depth = work_out(maps, bci, bits);
        answer =
            (union answer){ .bits = (uint32_t)*bits, .bci = (uint16_t)bci, .depth = (uint8_t)depth, .is_set = true };
        __atomic_store_n(place, answer.word, __ATOMIC_RELAXED);
    }
    *bits = answer.bits;
    return answer.depth;
}
