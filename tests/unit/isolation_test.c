/* Several apps in one process, through isolation.h. The app is tests/unit/probe/Probe.java. */
#include "isolation/app.h"
#include "tests/unit/vm_unit.h"
#include "vm/jit/holdings.h"
#include "vm/link/linkage.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30 };

struct probe {
    struct app *app;
    FILE *output;
    sem_t events[APP_ENDED + 1];
    char line[1000];
};

static char *jar, folder[] = "/tmp/sunda-isolation-XXXXXX";

static void notify(void *context, enum app_event event)
{
    sem_post(&((struct probe *)context)->events[event]);
}

static FILE *reader(int descriptor)
{
    struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
    assert_int_equal(fcntl(descriptor, F_SETFL, 0), 0);
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return fdopen(descriptor, "r");
}

static struct probe *start(struct app_spec spec)
{
    struct probe *probe = calloc(1, sizeof *probe);
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    for (size_t i = 0; i < COUNT_OF(probe->events); i++)
        sem_init(&probe->events[i], 0, 0);
    spec.class_path = TEXTS(jar);
    spec.work_directory = folder;
    spec.temporary_directory = folder;
    spec.output = pair[1];
    spec.notify = notify;
    spec.context = probe;
    struct isolation_error error;
    probe->app = app_start(&spec, &error);
    if (!probe->app)
        fail_msg("%s", error.message);
    close(pair[1]);
    probe->output = reader(pair[0]);
    return probe;
}

#define START(...) start((struct app_spec){ .arguments = __VA_ARGS__ })

static const char *next_line(struct probe *probe)
{
    if (!fgets(probe->line, sizeof probe->line, probe->output))
        return "(nothing)";
    probe->line[strcspn(probe->line, "\n")] = '\0';
    return probe->line;
}

static const char *rest_of_output(struct probe *probe)
{
    probe->line[fread(probe->line, 1, sizeof probe->line - 1, probe->output)] = '\0';
    return probe->line;
}

static void wait_for(struct probe *probe, enum app_event event)
{
    struct timespec deadline = { .tv_sec = time(NULL) + PATIENCE_SECONDS };
    assert_int_equal(sem_timedwait(&probe->events[event], &deadline), 0);
}

static void finish(struct probe *probe, int exit_code, const char *reason)
{
    wait_for(probe, APP_ENDED);
    const struct app_outcome *outcome = app_outcome(probe->app);
    if (outcome->exit_code != exit_code || !strstr(outcome->reason, reason))
        fail_msg("the app %s, and said: %s", outcome->reason, rest_of_output(probe));
    struct app_usage usage;
    app_get_usage(probe->app, &usage);
    assert_int_equal(usage.threads + usage.open_files, 0);
    app_unload(probe->app); /* asserts that the account is back at zero */
    fclose(probe->output);
    free(probe);
}

static void kill_and_finish(struct probe *probe)
{
    app_kill(probe->app);
    assert_string_equal(rest_of_output(probe), "");
    finish(probe, 137, "killed");
}

static const struct shape *probe_shape(const struct probe *probe)
{
    const struct linkage *linkage = probe->app->isolate->linkage;
    for (size_t i = 0; i < linkage->classes.count; i++)
        if (strcmp(linkage->classes.items[i]->name, "Probe") == 0)
            return linkage->classes.items[i];
    return NULL;
}

static void statics_and_locks_are_private_and_shapes_are_shared(void **state UNUSED)
{
    struct probe *probes[2];
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        probes[i] = START(TEXTS("statics", "duplicate", "lockAndStay"), .environment = TEXTS("TZ=GMT"));
        assert_string_equal(next_line(probes[i]), "1 null en GMT");
        assert_string_equal(next_line(probes[i]), "false 0 5 false");
        assert_string_equal(next_line(probes[i]), "locked");
        assert_non_null(probes[i]->app->isolate->origin);
    }
    assert_non_null(probe_shape(probes[0]));
    assert_ptr_equal(probe_shape(probes[0]), probe_shape(probes[1]));
    kill_and_finish(probes[0]);
    kill_and_finish(probes[1]);
}

/* Runs Probe.scaled, and returns the version that the isolate enters afterwards. It is called by native reflection: a
 * caller that inlined it could leave it in the middle of taking a profile. */
static const struct code *run_with_factor(const char *option, const char *total)
{
    struct probe *probe =
        START(TEXTS("constants", "stay"),
              .java_options = TEXTS("-Xstress:jit", "-Djdk.reflect.useNativeAccessorOnly=true", option));
    assert_string_equal(next_line(probe), total);
    const struct method *method = shape_declared_method(probe_shape(probe), "scaled", NULL);
    const struct code *code = way_in_code(holdings_way_in(probe->app->isolate, method->jit));
    kill_and_finish(probe);
    return code;
}

static void compiled_code_is_shared_only_where_its_constants_hold(void **state UNUSED)
{
    const struct code *first = run_with_factor("-Dfactor=2", "400020000");
    assert_non_null(first);
    assert_int_not_equal(first->assumption_count, 0);
    assert_ptr_equal(run_with_factor("-Dfactor=2", "400020000"), first);
    assert_ptr_not_equal(run_with_factor("-Dfactor=3", "600030000"), first);
    run_with_factor("-Dfactor=5", "1000010000");
    run_with_factor("-Dfactor=2", "400020000");
}

static void an_app_has_its_own_surroundings(void **state UNUSED)
{
    const char *const *const option_sets[] = { TEXTS("-Da.b=c", "-ea"), TEXTS("-Da.b=c", "-ea", "--enable-preview") };
    AUTO_FREE char *note = format_text("%s/note", folder), *paths = format_text("%s %s %s", note, note, folder);
    for (size_t i = 0; i < COUNT_OF(option_sets); i++) {
        struct probe *probe = START(TEXTS("surroundings"), .environment = TEXTS("A=b"), .java_options = option_sets[i],
                                    .limits = { .memory_bytes = 72 * MIB, .cpu_cores = 0.9 });
        assert_int_equal(probe->app->isolate->origin != NULL, i == 0);
        assert_string_equal(next_line(probe), paths);
        assert_string_equal(next_line(probe), "{A=b} -1 c \u20ac");
        assert_string_equal(next_line(probe), "1 4 main true");
        finish(probe, 0, "code 0");
        assert_int_equal(unlink(note), 0);
    }
}

static void the_template_freezes_no_seed_or_counter(void **state UNUSED)
{
    struct probe *first = START(TEXTS("seeds", "threadId"));
    wait_for(first, APP_ENDED);
    struct probe *second = START(TEXTS("seeds", "threadId"));
    for (int i = 0; i < 5; i++)
        assert_string_not_equal(next_line(first), next_line(second));
    assert_string_equal(next_line(first), next_line(second));
    sem_post(&first->events[APP_ENDED]);
    finish(first, 0, "");
    finish(second, 0, "");
}

static void options_that_the_template_cannot_serve_still_work(void **state UNUSED)
{
    static const char *const cases[][2] = {
        { "-Dfile.encoding=UTF-8", "false en" },
        { "--add-opens=java.base/java.lang=ALL-UNNAMED", "true en" },
        { "-Duser.language=fr", "false fr" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct probe *probe =
            START(TEXTS("opened"), .java_options = TEXTS(cases[i][0]), .permissions.grants = GRANT_INTERNALS);
        assert_string_equal(next_line(probe), cases[i][1]);
        finish(probe, 0, "");
    }
}

/* The verifier checks the template's cards too. */
static void a_copy_survives_collection_stress(void **state UNUSED)
{
    struct probe *probe = START(TEXTS("duplicate", "selfConnect"), .java_options = TEXTS("-Xstress:gc"));
    assert_non_null(probe->app->isolate->origin);
    assert_string_equal(next_line(probe), "false 0 5 false");
    assert_string_equal(next_line(probe), "7 true true false");
    finish(probe, 0, "");
}

static void a_lowered_memory_limit_takes_effect(void **state UNUSED)
{
    struct probe *probe = START(TEXTS("churn"), .limits.memory_bytes = 256 * MIB);
    assert_string_equal(next_line(probe), "holding");
    app_set_limits(probe->app, &(struct app_limits){ .memory_bytes = 8 * MIB });
    finish(probe, 1, "memory limit of 8M");
}

static void exit_halt_and_stop_end_one_app(void **state UNUSED)
{
    struct probe *stopped = START(TEXTS("hook", "stay"));
    struct probe *exited = START(TEXTS("hook", "exit")), *halted = START(TEXTS("hook", "halt"));
    assert_string_equal(next_line(exited), "hooked");
    assert_string_equal(next_line(exited), "hook");
    finish(exited, 3, "code 3");
    assert_string_equal(next_line(halted), "hooked");
    assert_string_equal(next_line(halted), "(nothing)");
    finish(halted, 4, "code 4");
    assert_string_equal(next_line(stopped), "hooked");
    app_request_stop(stopped->app);
    assert_string_equal(next_line(stopped), "hook");
    finish(stopped, 143, "asked to stop");
}

static void a_bad_start_is_reported(void **state UNUSED)
{
    struct probe *probe = START(NULL, .main_class = "Missing");
    assert_string_equal(next_line(probe), "Error: Could not find or load main class Missing");
    finish(probe, 1, "code 1");
    struct isolation_error error;
    struct app_spec spec = { .class_path = TEXTS(jar),
                             .java_options = TEXTS("-nope"),
                             .work_directory = folder,
                             .temporary_directory = folder };
    assert_null(app_start(&spec, &error));
    assert_string_equal(error.message, "Unrecognized option: -nope");
}

static void a_kill_reaches_blocked_and_resisting_threads(void **state UNUSED)
{
    struct probe *probe = START(TEXTS("block"));
    assert_string_equal(next_line(probe), "blocked");
    kill_and_finish(probe);
}

/* The JDK's libraries keep state for the whole process, which a start that is cut short must not spoil. */
static void a_start_may_fail_at_any_moment(void **state UNUSED)
{
    const char *const *const option_sets[] = { NULL, TEXTS("--enable-preview") };
    const char *const *commands = TEXTS("interfaces", "selfConnect", "stay");
    for (size_t i = 0; i < COUNT_OF(option_sets); i++) {
        for (unsigned micros = 0; micros < 30000; micros += 20 + micros / 16) {
            struct probe *probe = START(commands, .java_options = option_sets[i]);
            usleep(micros);
            app_kill(probe->app);
            finish(probe, 137, "killed");
        }
        for (size_t bytes = 1200 * KIB; bytes < 2400 * KIB; bytes += 24 * KIB) {
            struct probe *probe = START(TEXTS("interfaces", "selfConnect"), .java_options = option_sets[i],
                                        .limits.memory_bytes = i ? bytes : bytes - 950 * KIB);
            wait_for(probe, APP_ENDED);
            sem_post(&probe->events[APP_ENDED]);
            finish(probe, app_outcome(probe->app)->exit_code != 0, "exited");
        }
    }
    struct probe *probe = START(TEXTS("interfaces"));
    assert_string_equal(next_line(probe), "true \u20ac");
    finish(probe, 0, "");
}

static void limits_give_java_errors(void **state UNUSED)
{
    finish(START(TEXTS("hoard"), .limits.memory_bytes = 16 * MIB), 1, "memory limit of 16M");
    finish(START(TEXTS("hoardDirect"), .limits.memory_bytes = 16 * MIB), 1, "code 1");
    finish(START(TEXTS("threads"), .limits.threads = 20), 1, "limit of 20 threads");
    struct probe *probe = START(TEXTS("files"), .limits.open_files = 30);
    assert_string_equal(next_line(probe), "/dev/null (Too many open files)");
    finish(probe, 1, "limit of 30 open files");
}

/* Only the upper bound is checked: a busy machine may give an app less. */
static void a_spinning_app_keeps_to_its_cpu_limit(void **state UNUSED)
{
    struct probe *probe = START(TEXTS("spin"));
    assert_string_equal(next_line(probe), "spinning");
    app_set_limits(probe->app, &(struct app_limits){ .cpu_cores = 0.1 });
    struct app_usage before, after;
    int64_t began = monotonic_nanos();
    app_get_usage(probe->app, &before);
    sleep(2);
    app_get_usage(probe->app, &after);
    assert_true(after.cpu_seconds > before.cpu_seconds);
    assert_true(after.cpu_seconds - before.cpu_seconds < 0.1 * (double)(monotonic_nanos() - began) / 1e9 + 0.3);
    kill_and_finish(probe);
}

static void apps_share_a_port_number(void **state UNUSED)
{
    struct sockaddr_in peer = { AF_INET, htons(1234), { inet_addr("192.0.2.7") }, { 0 } };
    struct probe *probes[] = { START(TEXTS("serve"), .port = 8080, .environment = TEXTS("NAME=0")),
                               START(TEXTS("serve"), .port = 8080, .environment = TEXTS("NAME=1")) };
    wait_for(probes[0], APP_LISTENING);
    wait_for(probes[1], APP_LISTENING);
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        assert_int_equal(app_connect(probes[i]->app, 8081, (struct sockaddr *)&peer, sizeof peer), -1);
        assert_int_equal(errno, ECONNREFUSED);
        struct probe client = { .output = reader(app_connect(probes[i]->app, 8080, (void *)&peer, sizeof peer)) };
        AUTO_FREE char *expected = format_text("%zu /192.0.2.7:1234 /127.0.0.1:8080 true", i);
        assert_string_equal(next_line(&client), expected);
        fclose(client.output);
        finish(probes[i], 0, "");
    }
    struct probe *probe = START(TEXTS("selfConnect"));
    assert_string_equal(next_line(probe), "7 true true false");
    assert_string_equal(next_line(probe), "Address already in use");
    finish(probe, 0, "");
}

static int count_entries(const char *path)
{
    DIR *entries = opendir(path);
    int count = 0;
    while (readdir(entries))
        count++;
    closedir(entries);
    return count;
}

static int count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (int character; (character = fgetc(maps)) != EOF;)
        count += character == '\n';
    fclose(maps);
    return count;
}

static void unloading_leaves_nothing(void **state UNUSED)
{
    enum { ROUNDS = 60, SLACK = 20 }; /* for the allocator's own mappings */
    int descriptors = count_entries("/proc/self/fd"), threads = count_entries("/proc/self/task");
    int mappings = count_mappings();
    for (int i = 0; i < ROUNDS; i++) {
        struct probe *probe = START(TEXTS("serve"), .port = 8080);
        wait_for(probe, APP_LISTENING);
        kill_and_finish(probe);
    }
    assert_in_range(count_entries("/proc/self/fd"), 0, descriptors + 1); /* a new template may be under way */
    assert_in_range(count_entries("/proc/self/task"), 0, threads + 1);   /* a joined thread lingers there a moment */
    assert_in_range(count_mappings(), 0, mappings + SLACK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VM_TEST(statics_and_locks_are_private_and_shapes_are_shared),
        VM_TEST(compiled_code_is_shared_only_where_its_constants_hold),
        VM_TEST(an_app_has_its_own_surroundings),
        VM_TEST(the_template_freezes_no_seed_or_counter),
        VM_TEST(options_that_the_template_cannot_serve_still_work),
        VM_TEST(a_copy_survives_collection_stress),
        VM_TEST(a_lowered_memory_limit_takes_effect),
        VM_TEST(exit_halt_and_stop_end_one_app),
        VM_TEST(a_bad_start_is_reported),
        VM_TEST(a_kill_reaches_blocked_and_resisting_threads),
        VM_TEST(a_start_may_fail_at_any_moment),
        VM_TEST(limits_give_java_errors),
        VM_TEST(a_spinning_app_keeps_to_its_cpu_limit),
        VM_TEST(apps_share_a_port_number),
        VM_TEST(unloading_leaves_nothing),
    };
    struct isolation_error error = { "cannot find tests/unit/probe.jar, or make a folder" };
    jar = realpath("tests/unit/probe.jar", NULL);
    if (!jar || !mkdtemp(folder) || !isolation_start(&error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    keep_vm_signals();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}
