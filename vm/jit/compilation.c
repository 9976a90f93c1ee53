#include "vm/jit/compilation.h"

#include "vm/base/low_memory.h"
#include "vm/jit/code_memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { WORKSPACE_KEPT_BYTES = 512 << 10, WORK_BETWEEN_CLOCKS = 4096 };

static const struct pass {
    const char *name;
    void (*run)(struct compilation *c);
    bool is_listed, is_checked;
} passes[] = {
    { "building", build_graph, false, false },
    { "ordering", order_blocks, false, false },
    { "simplifying phis", simplify_phis, true, true },
    { "replacing objects", replace_objects, true, true },
    { "removing branches", remove_branches, false, true },
    { "optimising loops", optimise_loops, false, true },
    { "removing dead nodes", remove_dead_nodes, false, true },
    { "vectorising loops", vectorise_loops, false, true },
    { "unrolling loops", unroll_loops, false, true },
    { "joining locks", join_locks, false, false },
    { "removing card marks", remove_card_marks, false, false },
    { "selecting instructions", select_instructions, true, true },
    { "analysing liveness", analyse_liveness, false, false },
    { "allocating registers", allocate_registers, false, false },
    { "emitting", emit_code, false, false },
};

void compilation_overflows(void)
{
    FATAL("the compiler's budgets let it outgrow its workspace");
}

void compilation_grow(struct compilation *c, void *items, uint32_t *capacity, size_t item_size)
{
    uint32_t wanted = *capacity * 2 + 16;
    void *grown = compilation_alloc(c, wanted * item_size);
    if (*capacity)
        memcpy(grown, *(void **)items, *capacity * item_size);
    *(void **)items = grown;
    *capacity = wanted;
}

int64_t compiler_cpu_nanos(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

bool compilation_may_go_on(struct compilation *c, uint32_t work)
{
    c->work += work;
    if (c->used > 3 * (size_t)MEMORY_BUDGET)
        give_up(c, "it is too large");
    if (c->work > WORK_BETWEEN_CLOCKS) {
        c->work = 0;
        if (compiler_cpu_nanos() > c->deadline)
            give_up(c, "it takes too long");
    }
    return !c->failure;
}

static void drop_pins(const struct pin *pins, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        shape_unpin(low_pointer(pins[i].shape));
}

void compilation_run(struct compilation *c)
{
    c->deadline = compiler_cpu_nanos() + TIME_BUDGET_MILLIS * 1000000L;
    for (const struct pass *pass = passes; pass < passes + COUNT_OF(passes) && !c->failure; pass++) {
        pass->run(c);
        if (c->failure)
            break;
        if (c->listing && pass->is_listed) {
            fprintf(c->listing, "after %s:\n", pass->name);
            ir_print(c, c->listing);
        }
        if (c->checks_graph && pass->is_checked)
            ir_check(c);
    }
    if (!c->code)
        drop_pins(c->pins.items, c->pins.count);
    memset(c->workspace, 0, LESSER(c->used, WORKSPACE_KEPT_BYTES));
    if (c->used > WORKSPACE_KEPT_BYTES)
        madvise(c->workspace + WORKSPACE_KEPT_BYTES, c->used - WORKSPACE_KEPT_BYTES, MADV_DONTNEED);
}

bool code_add_tables(struct compilation *c, struct code *code, const struct stop *stops, const struct landing *landings)
{
    const struct {
        void *member;
        const void *items;
        size_t bytes;
    } tables[] = {
        /* The most strictly aligned come first. */
        { &code->assumptions, c->assumptions.items, c->assumptions.count * sizeof(struct assumption) },
        { &code->pins, c->pins.items, c->pins.count * sizeof(struct pin) },
        { &code->inlined, c->inlined.items, c->inlined.count * sizeof(uint32_t) },
        { &code->guesses, c->guesses.items, c->guesses.count * sizeof(struct guess) },
        { &code->stops, stops, code->stop_count * sizeof *stops },
        { &code->landings, landings, code->landing_count * sizeof *landings },
        { &code->positions, c->positions.items, c->positions.count * sizeof(struct position) },
        { &code->records, c->records.items, c->records.count },
    };
    size_t total = 1;
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        total += tables[i].bytes;
    char *next = code->tables = malloc(total);
    if (!next)
        return false;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        *(void **)tables[i].member = tables[i].bytes ? memcpy(next, tables[i].items, tables[i].bytes) : NULL;
        next += tables[i].bytes;
    }
    code->assumption_count = c->assumptions.count;
    code->bytes = (uint32_t)(sizeof *code + code->size + total);
    code->guess_count = c->guesses.count;
    code->pin_count = c->pins.count;
    code->inlined_count = c->inlined.count;
    return true;
}

void code_destroy(struct code *code)
{
    drop_pins(code->pins, code->pin_count);
    if (code->start)
        code_free(code->start);
    free(code->tables);
    low_free(code, sizeof *code);
}
