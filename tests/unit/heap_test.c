/* Random mutation of an object graph, checked against a model that the collector never touches. */
#include "tests/unit/unit.h"
#include "vm/base/low_memory.h"
#include "vm/gc/evacuation.h"
#include "vm/heap/roots.h"
#include "vm/runtime/handle.h"
#include "vm/runtime/vm.h"

#include <semaphore.h>

/* A node is an array of references. Its first element is a byte array, filled with the node's number. */
enum { ROOTS = 3000, STEPS = 300000, NONE = 0 };

struct model_node {
    uint32_t length, seen_in;
    uint32_t *children;
};

struct trial {
    struct vm_options options;
    size_t memory_limit;
    void (*body)(struct thread *self, struct trial *trial);
    void (*interrupt)(struct thread *self, struct trial *trial); /* called whenever the heap is in `phase` */
    enum phase phase;
    unsigned interruptions;
    uint64_t next_cycle;
    sem_t ended;
    uint64_t random;
    struct model_node *nodes;
    uint32_t root_nodes[ROOTS], check;
    ref *roots[ROOTS];
    size_t mismatches, filled_bytes, peak_account;
    struct heap_usage usage;
};

static struct shape *node_shape, *bytes_shape;

static struct shape *array_shape(enum shape_kind kind, uint8_t element_shift)
{
    struct shape *shape = low_alloc(sizeof *shape);
    *shape = (struct shape){ .kind = kind, .element_shift = element_shift, .flags = SHAPE_BOOT, .name = "test" };
    return shape;
}

static uint32_t below(struct trial *trial, uint32_t bound)
{
    trial->random = trial->random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(trial->random >> 33) % bound;
}

static handle new_array(struct thread *self, const struct shape *shape, uint32_t length)
{
    size_t bytes = align_up(array_data_offset(0) + ((size_t)length << shape->element_shift), 8);
    handle array = handle_new(self, heap_allocate(self, shape, bytes));
    if (array)
        FIELD(self, array, ARRAY_LENGTH, uint32_t) = length;
    return array;
}

static handle new_node(struct thread *self, struct trial *trial, uint32_t number)
{
    uint32_t length = 2 + (below(trial, 2000) ? below(trial, 4) : below(trial, 50000));
    uint32_t words = 1 + (below(trial, 500) ? below(trial, 8) : below(trial, 20000));
    handle node = new_array(self, node_shape, length), label = new_array(self, bytes_shape, 4 * words);
    if (!node || !label)
        return NULL;
    for (uint32_t i = 0, *data = array_data(self, label); i < words; i++) {
        trial->mismatches += data[i] != 0;
        data[i] = number;
    }
    element_set(self, node, 0, label);
    trial->nodes[number] = (struct model_node){ length, 0, calloc(length, sizeof(uint32_t)) };
    return node;
}

static void compare(struct thread *self, struct trial *trial, handle node, uint32_t number)
{
    HANDLE_SCOPE(self);
    struct model_node *model = &trial->nodes[number];
    if (!node || number == NONE) {
        trial->mismatches += node || number != NONE;
        return;
    }
    handle label = element_get(self, node, 0);
    const uint32_t *data = array_data(self, label);
    if (data[0] != number || data[array_length(self, label) / 4 - 1] != number) {
        trial->mismatches++;
    } else if (model->seen_in != trial->check) {
        model->seen_in = trial->check;
        for (uint32_t i = 1; i < model->length; i++) {
            HANDLE_SCOPE(self);
            compare(self, trial, element_get(self, node, (int32_t)i), model->children[i]);
        }
    }
}

static handle root_at(struct thread *self, const struct trial *trial, uint32_t index)
{
    return trial->roots[index] ? handle_new(self, *trial->roots[index]) : NULL;
}

static void link_roots(struct thread *self, struct trial *trial, uint32_t from, uint32_t to)
{
    struct model_node *model = &trial->nodes[trial->root_nodes[from]];
    if (!trial->roots[from])
        return;
    uint32_t index = 1 + below(trial, model->length - 1);
    element_set(self, root_at(self, trial, from), (int32_t)index, root_at(self, trial, to));
    model->children[index] = trial->root_nodes[to];
}

/* Moves a child from one node to another, so that the only path to it may come to lie behind the marker. */
static void move_child(struct thread *self, struct trial *trial, uint32_t from, uint32_t to)
{
    if (!trial->roots[from] || !trial->roots[to])
        return;
    struct model_node *source = &trial->nodes[trial->root_nodes[from]], *target = &trial->nodes[trial->root_nodes[to]];
    uint32_t taken = 1 + below(trial, source->length - 1), put = 1 + below(trial, target->length - 1);
    uint32_t number = source->children[taken];
    handle child = element_get(self, root_at(self, trial, from), (int32_t)taken);
    element_set(self, root_at(self, trial, from), (int32_t)taken, NULL);
    source->children[taken] = NONE;
    trial->mismatches += !new_array(self, bytes_shape, 100) && !self->isolate->dying;
    element_set(self, root_at(self, trial, to), (int32_t)put, child);
    target->children[put] = number;
}

static void mutate(struct thread *self, struct trial *trial)
{
    trial->nodes = calloc(STEPS, sizeof *trial->nodes);
    for (uint32_t step = 1; step < STEPS; step++) {
        HANDLE_SCOPE(self);
        uint32_t root = below(trial, 1 + below(trial, ROOTS));
        handle node = new_node(self, trial, step);
        if (!node || self->isolate->dying) {
            trial->mismatches += !self->isolate->dying;
            break;
        }
        roots_delete_global(self->isolate, trial->roots[root]);
        trial->roots[root] = roots_new_global(self, deref(node), ROOT_STRONG);
        trial->root_nodes[root] = step;
        link_roots(self, trial, below(trial, ROOTS), root);
        move_child(self, trial, below(trial, ROOTS), below(trial, ROOTS));
        if (trial->interrupt && step > STEPS / 10 && self->isolate->heap->phase == trial->phase)
            trial->interrupt(self, trial);
        if (step % 200003 == 0)
            heap_collect(self, "test");
        if (step % 5000 == 0) {
            trial->check++;
            for (uint32_t i = 0; i < ROOTS; i++)
                compare(self, trial, root_at(self, trial, i), trial->root_nodes[i]);
        }
    }
    for (uint32_t i = 0; i < STEPS; i++)
        free(trial->nodes[i].children);
    free(trial->nodes);
}

static void kill_isolate(struct thread *self, struct trial *trial)
{
    trial->interruptions++;
    isolate_end(self->isolate, 1);
}

/* The limit falls to little more than is in use in one cycle, and is lifted in the next. */
static void lower_limit(struct thread *self, struct trial *trial)
{
    const struct heap *heap = self->isolate->heap;
    if (heap->counts.cycles < trial->next_cycle)
        return;
    trial->next_cycle = heap->counts.cycles + 1;
    bool lowers = trial->interruptions++ % 2 == 0;
    self->isolate->memory_limit = lowers ? heap_retained(heap) + 2 * MIB : 0;
    if (trial->interruptions % 4 == 1) {
        heap_squeeze(self);
        trial->mismatches += self->isolate->memory_used > self->isolate->memory_limit;
    }
}

/* Every other region that is to be evacuated turns out to be named from too many places. */
static void fail_evacuation(struct thread *self, struct trial *trial)
{
    const struct heap *heap = self->isolate->heap;
    for (size_t index = heap->old.start >> REGION_SHIFT; index < heap->old.top >> REGION_SHIFT; index += 2) {
        struct region *region = region_at(self->base, index);
        if (region->candidate && region->remembered <= MOST_REMEMBERED) {
            region->remembered = MOST_REMEMBERED + 1;
            trial->interruptions++;
        }
    }
}

/* Grows a list, among much garbage, until the heap refuses; then drops it. */
static void fill(struct thread *self, struct trial *trial)
{
    ref *list = roots_new_global(self, 0, ROOT_STRONG), *weak = NULL;
    for (;;) {
        HANDLE_SCOPE(self);
        handle cell = new_array(self, bytes_shape, 200) ? new_array(self, node_shape, 29) : NULL;
        if (!cell)
            break;
        element_set(self, cell, 0, handle_new(self, *list));
        roots_delete_global(self->isolate, list);
        list = roots_new_global(self, deref(cell), ROOT_STRONG);
        weak = weak ? weak : roots_new_global(self, deref(cell), ROOT_WEAK);
        trial->filled_bytes += heap_object_bytes(self->base, deref(cell));
        trial->peak_account = GREATER(trial->peak_account, self->isolate->memory_used);
    }
    trial->mismatches += !weak || *weak == 0;
    roots_delete_global(self->isolate, list);
    trial->mismatches += !new_array(self, bytes_shape, (uint32_t)trial->filled_bytes / 2);
    trial->mismatches += weak && *weak != 0;
}

static void run_body(struct thread *self, void *argument)
{
    struct trial *trial = argument;
    trial->body(self, trial);
    heap_get_usage(self->isolate, &trial->usage);
}

static void ended(struct isolate *isolate)
{
    sem_post(&((struct trial *)isolate->owner)->ended);
}

static void run(struct trial *trial)
{
    static const struct isolate_hooks hooks = { .ended = ended };
    struct isolate *isolate = isolate_new(&trial->options, NULL);
    assert_non_null(isolate);
    isolate->hooks = &hooks;
    isolate->owner = trial;
    isolate->memory_limit = trial->memory_limit;
    sem_init(&trial->ended, 0, 0);
    assert_true(thread_spawn(isolate, 64 * MIB, run_body, trial));
    sem_wait(&trial->ended);
    isolate_free(isolate);
    assert_int_equal(trial->mismatches, 0);
}

static void graphs_survive(void **state UNUSED)
{
    struct trial roomy = { .body = mutate, .random = 1 };
    run(&roomy);
    struct trial cramped = { .body = mutate, .random = 2, .options.max_heap_bytes = 8 * MIB };
    run(&cramped);
    assert_true(cramped.usage.counts.young_collections > 10);
    struct trial stressed = { .body = mutate, .random = 3, .options.stress = STRESS_GC };
    run(&stressed);
    assert_true(stressed.usage.counts.young_collections > 100);
}

static void graphs_survive_marking_all_the_time(void **state UNUSED)
{
    for (unsigned seed = 1; seed <= 3; seed++) {
        struct trial trial = { .body = mutate, .random = seed, .options.collector_threads = seed };
        trial.options.stress = seed == 2 ? STRESS_MARK | STRESS_VERIFY : STRESS_MARK;
        run(&trial);
        assert_true(trial.usage.counts.cycles > 3 && trial.usage.counts.evacuated_regions > 10);
    }
}

static void interrupt(void (*how)(struct thread *self, struct trial *trial), enum phase phase)
{
    struct trial trial = { .body = mutate, .random = 7 + phase, .interrupt = how, .phase = phase };
    trial.options.stress = STRESS_MARK | STRESS_VERIFY;
    run(&trial);
    assert_true(trial.interruptions > 0);
}

static void any_phase_can_be_interrupted(void **state UNUSED)
{
    for (enum phase phase = PHASE_IDLE; phase <= PHASE_SWEEPING; phase++) {
        interrupt(kill_isolate, phase);
        interrupt(lower_limit, phase);
    }
}

static void evacuation_can_fail(void **state UNUSED)
{
    interrupt(fail_evacuation, PHASE_MARKING);
    interrupt(fail_evacuation, PHASE_SWEEPING);
}

static void a_full_heap_refuses_promptly(void **state UNUSED)
{
    struct trial trial = { .body = fill, .options.max_heap_bytes = 32 * MIB };
    run(&trial);
    assert_in_range(trial.filled_bytes, 31 * MIB, 32 * MIB);
    assert_in_range(trial.usage.counts.full_collections, 1, 20);
}

static void the_heap_keeps_to_the_account(void **state UNUSED)
{
    struct trial trial = { .body = fill, .memory_limit = 16 * MIB };
    run(&trial);
    assert_in_range(trial.filled_bytes, 14 * MIB, 16 * MIB);
    assert_in_range(trial.peak_account, 15 * MIB, 16 * MIB + 64 * KIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(graphs_survive),
        cmocka_unit_test(graphs_survive_marking_all_the_time),
        cmocka_unit_test(any_phase_can_be_interrupted),
        cmocka_unit_test(evacuation_can_fail),
        cmocka_unit_test(a_full_heap_refuses_promptly),
        cmocka_unit_test(the_heap_keeps_to_the_account),
    };
    if (vm_start())
        return 1;
    node_shape = array_shape(SHAPE_REFERENCE_ARRAY, 2);
    bytes_shape = array_shape(SHAPE_PRIMITIVE_ARRAY, 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
