/* Fails allocations in turn while an app is deployed, loads and compiles its classes, and is unloaded. Nothing may
 * crash or hang, the app's account must come back to zero (app_unload asserts it), and the next app must be none the
 * worse. The linker sends the VM's calls through the wrappers here. The app is tests/unit/probe/Workload.java.
 *
 * What one run leaves in the caches the next need not allocate, so an allocation is known by its callers: each run
 * fails the first whose innermost ALLOCATION_DEPTH (by default 3) have not failed before. ALLOCATION_DEPTH=0 counts
 * instead, and fails the first allocation, then the second, and so on. */
#include "isolation/app.h"
#include "tests/unit/vm_unit.h"
#include "vm/heap/heap.h"
#include "vm/runtime/exceptions.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 120, MOST_FRAMES = 16, SEEN_COUNT = 1 << 20 };
enum phase { SPARING, ARMED, STRUCK };

extern const char __executable_start[], etext[];

static struct {
    _Atomic enum phase phase;
    int output;
    unsigned depth, runs, failures_in_a_row;
    _Atomic unsigned calls, failures;
    _Atomic bool seen[SEEN_COUNT];
} sweep;

static char *jar, *output_path, folder[] = "/tmp/sunda-allocation-XXXXXX";
static sem_t ended;

/* It stops at the first frame that is not of this program's C, where the chain of frame pointers may end. */
static __attribute__((no_sanitize("address"))) size_t find_callers(void *const *frame, void **callers, size_t most)
{
    size_t count = 0;
    for (; count < most && (char *)frame[1] >= __executable_start && (char *)frame[1] < etext; frame = frame[0])
        callers[count++] = frame[1];
    return count;
}

static bool is_due(void *const *frame)
{
    void *callers[MOST_FRAMES];
    if (sweep.depth == 0)
        return sweep.calls++ == sweep.runs;
    size_t count = find_callers(frame, callers, sweep.depth);
    return !atomic_exchange(&sweep.seen[hash_bytes(callers, count * sizeof *callers) % SEEN_COUNT], true);
}

static bool must_fail(void *const *frame)
{
    enum phase phase = sweep.phase;
    bool strikes = phase == ARMED && is_due(frame);
    if (strikes) {
        void *callers[MOST_FRAMES];
        sweep.phase = STRUCK;
        backtrace_symbols_fd(callers, (int)find_callers(frame, callers, MOST_FRAMES),
                             app_current() ? STDERR_FILENO : sweep.output);
    }
    if (!strikes && (phase != STRUCK || ++sweep.failures >= sweep.failures_in_a_row))
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, failure, parameters, ...)                                           \
    type __real_##name parameters;                                                           \
    type __wrap_##name parameters                                                            \
    {                                                                                        \
        return must_fail(__builtin_frame_address(0)) ? failure : __real_##name(__VA_ARGS__); \
    }

static bool collect_and_throw(struct thread *self, const char *what)
{
    heap_squeeze(self);
    return throw_out_of_memory(self, what);
}

/* tests/Module.am names the same functions. */
// clang-format off
WRAP(void *, malloc, NULL, (size_t size), size)
WRAP(void *, calloc, NULL, (size_t count, size_t size), count, size)
WRAP(void *, realloc, NULL, (void *old, size_t size), old, size)
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), old, count, size)
WRAP(char *, strdup, NULL, (const char *text), text)
WRAP(char *, strndup, NULL, (const char *text, size_t size), text, size)
WRAP(int, vasprintf, -1, (char **text, const char *format, va_list arguments), text, format, arguments)
WRAP(FILE *, open_memstream, NULL, (char **text, size_t *size), text, size)
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t position),
     at, size, access, flags, file, position)
WRAP(int, pthread_create, EAGAIN, (pthread_t *thread, const pthread_attr_t *how, void *(*body)(void *), void *argument),
     thread, how, body, argument)
WRAP(bool, isolate_charge, false, (struct isolate *isolate, size_t bytes), isolate, bytes)
WRAP(bool, isolate_charge_or_collect, false, (struct thread *self, size_t bytes), self, bytes)
WRAP(bool, isolate_charge_or_throw, collect_and_throw(self, what),
     (struct thread *self, size_t bytes, const char *what), self, bytes, what)
// clang-format on

static void notify(void *context UNUSED, enum app_event event)
{
    if (event == APP_ENDED)
        sem_post(&ended);
}

/* Returns whether an allocation failed. If none did, the app must have succeeded. */
static bool run_once(const char *option, enum phase phase)
{
    static unsigned serial;
    char name[16];
    snprintf(name, sizeof name, "%08u", serial++);
    struct app_spec spec = { .class_path = TEXTS(jar),
                             .arguments = TEXTS(name),
                             .java_options = TEXTS("-Da=b", option),
                             .environment = TEXTS("A=b"),
                             .work_directory = folder,
                             .temporary_directory = folder,
                             .limits.memory_bytes = 64 * MIB,
                             .output = open(output_path, O_WRONLY | O_CREAT | O_TRUNC, 0600),
                             .notify = notify };
    struct isolation_error error = { "" };
    sweep.output = spec.output;
    sweep.calls = sweep.failures = 0;
    sweep.phase = phase;
    struct app *app = app_start(&spec, &error);
    int exit_code = 1;
    if (app) {
        if (sem_timedwait(&ended, &(struct timespec){ .tv_sec = time(NULL) + PATIENCE_SECONDS }) != 0)
            FATAL("the app hangs");
        exit_code = app_outcome(app)->exit_code;
        app_unload(app);
    }
    bool has_struck = atomic_exchange(&sweep.phase, SPARING) == STRUCK;
    close(spec.output);
    assert_true(app || error.message[0]);
    if (!has_struck && exit_code != 0)
        FATAL("the app fails although no allocation has: %s", error.message);
    return has_struck;
}

static void run_sweep(const char *option, unsigned failures_in_a_row)
{
    sweep.failures_in_a_row = failures_in_a_row;
    memset((void *)sweep.seen, 0, sizeof sweep.seen);
    for (sweep.runs = 0; run_once(option, ARMED);)
        sweep.runs++;
    print_message("%u allocations failed in turn\n", sweep.runs);
    assert_true(sweep.runs > 100);
    run_once(option, SPARING);
}

static void one_allocation_fails(void **state UNUSED)
{
    run_sweep("-ea", 1);
}

static void one_fails_while_everything_is_compiled(void **state UNUSED)
{
    run_sweep("-Xstress:jit", 1);
}

static void many_fail_in_a_row(void **state UNUSED)
{
    run_sweep("-ea", 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VM_TEST(one_allocation_fails),
        VM_TEST(one_fails_while_everything_is_compiled),
        VM_TEST(many_fail_in_a_row),
    };
    const char *depth = getenv("ALLOCATION_DEPTH");
    sweep.depth = depth ? LESSER(strtoul(depth, NULL, 10), MOST_FRAMES) : 3;
    struct isolation_error error = { "cannot find tests/unit/workload.jar, or make a folder" };
    jar = realpath("tests/unit/workload.jar", NULL);
    if (!jar || !mkdtemp(folder) || !isolation_start(&error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    output_path = format_text("%s/output", folder);
    fprintf(stderr, "After a crash, %s has the app's output and the callers of the failed allocation.\n", output_path);
    sem_init(&ended, 0, 0);
    keep_vm_signals();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    if (!failures && unlink(output_path) == 0)
        rmdir(folder);
    return failures;
}
