#include "vm/jit/queue.h"

#include "vm/base/low_memory.h"
#include "vm/base/machine_limits.h"
#include "vm/base/threads.h"
#include "vm/jit/diagnostics.h"
#include "vm/jit/policy.h"

#include <string.h>
#include <sys/mman.h>

enum { MAX_THREADS = 4, MAX_REQUESTS = 4096, MAX_REQUESTS_PER_ISOLATE = 1024, THREAD_STACK_BYTES = 16 << 20 };

/* It pins its method's shape. */
struct entry {
    struct request request;
    uint32_t urgency; /* how often it has been asked for */
    bool is_running;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_finished;
    struct entry entries[MAX_REQUESTS]; /* oldest first */
    uint32_t count, compilations;
    const struct isolate *last_served; /* only to compare */
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER,
            .has_work = PTHREAD_COND_INITIALIZER,
            .has_finished = PTHREAD_COND_INITIALIZER };

#define FOR_ENTRIES(variable) \
    for (struct entry *variable = queue.entries; variable < queue.entries + queue.count; variable++)

/* One isolate at a time has any one thing compiled; the others may well be able to use the result. */
static struct entry *find(const struct request *request)
{
    FOR_ENTRIES (entry)
        if (entry->request.method == request->method && entry->request.loop_bci == request->loop_bci)
            return entry;
    return NULL;
}

static void remove_entry(struct entry *entry)
{
    queue.count--;
    memmove(entry, entry + 1, (size_t)(queue.entries + queue.count - entry) * sizeof *entry);
}

static uint32_t count_for(const struct isolate *isolate, const struct method *method)
{
    uint32_t count = 0;
    FOR_ENTRIES (entry)
        count += entry->request.isolate == isolate && (!method || entry->request.method == method);
    return count;
}

bool queue_add(struct request request)
{
    pthread_mutex_lock(&queue.lock);
    struct entry *entry = find(&request);
    if (!entry && queue.count < MAX_REQUESTS && count_for(request.isolate, NULL) < MAX_REQUESTS_PER_ISOLATE &&
        shape_pin(low_number(request.method->holder))) {
        entry = &queue.entries[queue.count++];
        *entry = (struct entry){ .request = request };
        pthread_cond_signal(&queue.has_work);
    }
    if (entry)
        entry->urgency++;
    pthread_mutex_unlock(&queue.lock);
    return entry != NULL;
}

/* Isolates take turns in the order of their addresses, and each gets its most urgent request served. */
static struct entry *choose(void)
{
    struct entry *best = NULL;
    uintptr_t best_turn = 0;
    FOR_ENTRIES (entry) {
        uintptr_t turn = (uintptr_t)entry->request.isolate - (uintptr_t)queue.last_served - 1;
        if (!entry->is_running &&
            (!best || turn < best_turn || (turn == best_turn && entry->urgency > best->urgency))) {
            best = entry;
            best_turn = turn;
        }
    }
    return best;
}

static void compile(struct request request, uint32_t number, char *workspace)
{
    struct compilation c = {
        .method = request.method,
        .isolate = request.isolate,
        .loop_bci = request.loop_bci,
        .block_locks = request.block_locks,
        .number = number,
        .is_portable = request.is_portable,
        .workspace = workspace,
    };
    int64_t start = compiler_cpu_nanos();
    if (!policy_prepare(&c))
        return;
    diagnostics_prepare(&c);
    compilation_run(&c);
    int64_t nanos = compiler_cpu_nanos() - start;
    diagnostics_report(&c, nanos);
    policy_finish(&c, nanos);
    request.isolate->ended_cpu_nanos += nanos;
}

static void *serve(void *workspace)
{
    pthread_setname_np(pthread_self(), "sunda-compiler");
    give_way_to_others();
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        struct entry *entry = choose();
        if (!entry) {
            pthread_cond_wait(&queue.has_work, &queue.lock);
            continue;
        }
        struct request request = entry->request;
        uint32_t number = ++queue.compilations;
        entry->is_running = true;
        queue.last_served = request.isolate;
        pthread_mutex_unlock(&queue.lock);
        compile(request, number, workspace);
        pthread_mutex_lock(&queue.lock);
        remove_entry(find(&request));
        pthread_cond_broadcast(&queue.has_finished);
        pthread_mutex_unlock(&queue.lock);
        shape_unpin(request.method->holder);
        pthread_mutex_lock(&queue.lock);
    }
    return NULL;
}

bool queue_start(void)
{
    bool has_started = true;
    for (unsigned i = 0; has_started && i < LESSER(GREATER(processors_allowed() / 2, 1), MAX_THREADS); i++) {
        void *workspace =
            mmap(NULL, WORKSPACE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        has_started = workspace != MAP_FAILED && background_thread_start(serve, workspace, THREAD_STACK_BYTES);
    }
    return has_started;
}

void queue_wait(struct thread *self, const struct method *method)
{
    thread_become_safe(self);
    pthread_mutex_lock(&queue.lock);
    while (count_for(self->isolate, method))
        pthread_cond_wait(&queue.has_finished, &queue.lock);
    pthread_mutex_unlock(&queue.lock);
    thread_become_managed(self);
}

void queue_forget_isolate(const struct isolate *isolate)
{
    pthread_mutex_lock(&queue.lock);
    while (count_for(isolate, NULL)) {
        struct entry *entry = queue.entries + queue.count;
        while (entry > queue.entries && (entry[-1].request.isolate != isolate || entry[-1].is_running))
            entry--;
        if (entry == queue.entries) {
            pthread_cond_wait(&queue.has_finished, &queue.lock);
            continue;
        }
        struct shape *holder = entry[-1].request.method->holder;
        remove_entry(entry - 1);
        pthread_mutex_unlock(&queue.lock);
        shape_unpin(holder);
        pthread_mutex_lock(&queue.lock);
    }
    pthread_mutex_unlock(&queue.lock);
}
