#include "server/apps/spec.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

#define ARTIFACT "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* JSON is written here with single quotes. */
static json_t *load(const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    for (char *quote; copy && (quote = strchr(copy, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    return value;
}

static struct spec *parse(const char *text, struct problem *problem)
{
    json_auto_t *given = load(text);
    json_auto_t *least = load("{'artifact': '" ARTIFACT "'}");
    json_object_update_missing(given, least);
    return spec_parse(given, "team", "shop", problem);
}

static void what_is_absent_or_null_has_its_default(UNUSED void **state)
{
    struct problem problem;
    struct spec *spec = parse("{'port': null, 'hosts': null, 'limits': {'memory': null}}", &problem);
    assert_string_equal(spec->hosts[0], "shop.team.localhost");
    assert_int_equal(spec->limits.memory_bytes, 256 * MIB);
    assert_true(spec->limits.cpu_cores == 0 && spec->start_timeout == 60 && spec->stop_timeout == 10);
    assert_true(spec->strategy == STRATEGY_OVERLAP && spec->restart == RESTART_ON_FAILURE);
    assert_null(spec->environment[0]);
    assert_null(spec->main_class);
    spec_release(spec);
}

static void limits_and_the_port_reach_the_isolate(UNUSED void **state)
{
    struct problem problem;
    struct spec *spec = parse("{'port': 80, 'env': {'PORT': '80', 'A': 'b'},"
                              " 'limits': {'memory': 2097152, 'cpu': '250m', 'threads': 3, 'open_files': 4}}",
                              &problem);
    assert_string_equal(spec->environment[0], "PORT=80");
    assert_string_equal(spec->environment[1], "A=b");
    assert_null(spec->environment[2]);
    assert_true(spec->limits.memory_bytes == 2 * MIB && spec->limits.cpu_cores == 0.25);
    assert_true(spec->limits.threads == 3 && spec->limits.open_files == 4);
    spec_release(spec);
}

static void a_mistake_is_named(UNUSED void **state)
{
    static const char *const cases[][2] = {
        { "{'prot': 80}", "unknown field \"prot\"" },
        { "{'limits': {'memroy': null}}", "unknown field \"memroy\"" },
        { "{'health': {'url': '/'}}", "unknown field \"url\"" },
        { "{'artifact': 'sha256:../../x'}", "artifact is" },
        { "{'classpath': ['lib.jar']}", "classpath holds" },
        { "{'main_class': '-jar'}", "main_class is" },
        { "{'main_class': 1}", "main_class is" },
        { "{'args': '--flag'}", "list of strings" },
        { "{'java_options': [1]}", "list of strings" },
        { "{'env': ['A=b']}", "env is" },
        { "{'env': {'A': 1}}", "env.A" },
        { "{'env': {'A=': ''}}", "env has the name" },
        { "{'port': 80, 'env': {'PORT': '81'}}", "env.PORT" },
        { "{'port': 65536}", "1 to 65535" },
        { "{'port': '80'}", "port is \"80\"" },
        { "{'hosts': ['a.com:80']}", "host name" },
        { "{'hosts': 'a.com'}", "list of strings" },
        { "{'health': {'path': '/'}}", "needs a port" },
        { "{'port': 80, 'health': {'path': '/ HTTP/1.1\\r\\n'}}", "URL path" },
        { "{'strategy': 'rolling'}", "overlap, recreate" },
        { "{'restart': true}", "on-failure, always, never" },
        { "{'start_timeout': 0}", "start_timeout" },
        { "{'stop_timeout': -1}", "stop_timeout" },
        { "{'limits': '64M'}", "limits is" },
        { "{'limits': {'memory': 256}}", "at least 1M" },
        { "{'limits': {'memory': -1}}", "limits.memory" },
        { "{'limits': {'cpu': 0}}", "limits.cpu" },
        { "{'limits': {'cpu': true}}", "limits.cpu" },
        { "{'limits': {'threads': 0}}", "limits.threads" },
        { "{'limits': {'open_files': 4294967297}}", "limits.open_files" },
        { "{'limits': {'disk': 'big'}}", "limits.disk" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct problem problem = { 0 };
        if (parse(cases[i][0], &problem) || problem.status != 400 || !strstr(problem.detail, cases[i][1]))
            fail_msg("%s gave \"%s\"", cases[i][0], problem.detail);
    }
}

static void only_what_an_isolate_sees_needs_a_new_one(UNUSED void **state)
{
    static const struct {
        const char *text;
        bool same;
    } cases[] = {
        { "{'args': [], 'env': {}, 'hosts': [], 'limits': {'cpu': 1}, 'restart': 'never', 'stop_timeout': 1}", true },
        { "{'classpath': ['" ARTIFACT "']}", false },
        { "{'main_class': 'A'}", false },
        { "{'args': ['']}", false },
        { "{'java_options': ['-ea']}", false },
        { "{'env': {'A': ''}}", false },
        { "{'port': 80}", false },
    };
    struct problem problem;
    struct spec *plain = parse("{}", &problem);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct spec *other = parse(cases[i].text, &problem);
        assert_int_equal(spec_same_isolate(plain, other), cases[i].same);
        spec_release(other);
    }
    spec_release(plain);
}

static void a_patch_merges_objects_and_replaces_lists(UNUSED void **state)
{
    json_auto_t *target = load("{'a': {'b': 1, 'c': 2}, 'd': [1, 2], 'e': 3}");
    json_auto_t *patch = load("{'a': {'b': null, 'f': {'g': null}}, 'd': [3], 'h': null}");
    json_auto_t *expected = load("{'a': {'c': 2, 'f': {}}, 'd': [3], 'e': 3}");
    json_auto_t *merged = merge_patch(target, patch);
    assert_true(json_equal(merged, expected));
    assert_int_equal(json_object_size(json_object_get(target, "a")), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_absent_or_null_has_its_default),
        cmocka_unit_test(limits_and_the_port_reach_the_isolate),
        cmocka_unit_test(a_mistake_is_named),
        cmocka_unit_test(only_what_an_isolate_sees_needs_a_new_one),
        cmocka_unit_test(a_patch_merges_objects_and_replaces_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
