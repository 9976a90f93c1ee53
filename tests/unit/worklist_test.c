/* The pool, the teams and the work lists, built with ThreadSanitizer. Several isolates' teams walk trees at once, in
 * pauses and between them, and every node must be taken exactly once. */
#include "tests/unit/unit.h"
#include "vm/gc/worklist.h"

#include <sched.h>
#include <sys/mman.h>

enum { TEAMS = 3, ROUNDS = 12, NODES = 60000, FAN = 40, SCRATCH_BYTES = 16 << 20 };

struct walk {
    struct heap heap; /* first */
    struct isolate isolate;
    struct worklist list;
    unsigned visits[NODES]; /* not atomic: the hand-over of a packet must order them */
    unsigned mistakes;
};

/* The real one comes with the rest of the VM, which is not built for this sanitizer. */
void heap_discard(char *start, char *end)
{
    while (start < end)
        *start++ = 0;
}

static bool walk_on(struct work_stack *stack)
{
    struct walk *walk = (struct walk *)stack->worker->heap;
    for (unsigned count = 1; work_depth(stack) || work_take(stack); count++) {
        size_t node = *--stack->top;
        walk->visits[node]++;
        for (size_t child = node * FAN + 1; child <= node * FAN + FAN && child < NODES; child++) {
            walk->visits[child]++;
            stack->top = work_push(stack, stack->top, child);
        }
        work_share(stack);
        if (count % 64 == 0 && !worker_goes_on(stack->worker))
            return false;
    }
    return true;
}

static bool walk_in_background(struct worker *worker, void *context UNUSED)
{
    struct work_stack stack;
    work_begin(&stack, &((struct walk *)worker->heap)->list, worker);
    bool is_idle = walk_on(&stack);
    work_end(&stack);
    return !is_idle;
}

static bool walk_in_pause(struct worker *worker, void *list)
{
    struct work_stack stack;
    work_begin(&stack, list, worker);
    enum work_outcome outcome = WORK_FOUND;
    while (outcome == WORK_FOUND)
        outcome = walk_on(&stack) ? work_await(&stack) : WORK_INTERRUPTED;
    work_end(&stack);
    return outcome == WORK_INTERRUPTED;
}

/* A pause begins the walk and is cut short; the pool and an assist go on; a second pause ends it. */
static void walk_once(struct walk *walk, unsigned round)
{
    struct team *team = walk->heap.team;
    struct work_stack stack;
    team_begin_pause(team, true);
    work_begin(&stack, &walk->list, team_leader(team));
    walk->visits[0]++;
    stack.top = work_push(&stack, stack.top, 0);
    work_end(&stack);
    team_run(team, walk_in_pause, &walk->list, round % 2 ? monotonic_nanos() : NO_DEADLINE);
    team_end_pause(team);

    team_offer_background(team);
    for (unsigned i = 0; i < round; i++) {
        team_assist(team, NULL, 100000);
        sched_yield();
    }

    team_begin_pause(team, true);
    walk->mistakes += !team_run(team, walk_in_pause, &walk->list, TO_THE_END) || walk->list.outstanding;
    worklist_release_packets(team);
    team_end_pause(team);
    for (size_t node = 0; node < NODES; node++)
        walk->mistakes += walk->visits[node] != 2 * (round + 1);
}

static void *walk_often(void *walk)
{
    for (unsigned round = 0; round < ROUNDS; round++)
        walk_once(walk, round);
    return NULL;
}

static void every_entry_is_taken_once(void **state UNUSED)
{
    static struct walk walks[TEAMS];
    pthread_t leaders[TEAMS];
    assert_true(pool_start());
    for (size_t i = 0; i < TEAMS; i++) {
        struct walk *walk = &walks[i];
        char *scratch = mmap(NULL, SCRATCH_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_not_equal(scratch, MAP_FAILED);
        walk->heap.base = scratch + SCRATCH_BELOW;
        walk->heap.isolate = &walk->isolate;
        walk->isolate.heap = &walk->heap;
        pthread_mutex_init(&walk->isolate.lock, NULL);
        walk->list.team = walk->heap.team = team_open(&walk->heap, walk_in_background);
        assert_non_null(walk->heap.team);
        assert_int_equal(pthread_create(&leaders[i], NULL, walk_often, walk), 0);
    }
    for (size_t i = 0; i < TEAMS; i++) {
        pthread_join(leaders[i], NULL);
        team_close(walks[i].heap.team);
        assert_int_equal(walks[i].mistakes, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(every_entry_is_taken_once) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
