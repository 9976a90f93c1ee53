#include "tests/unit/unit.h"
#include "vm/runtime/options_words.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static struct vm_options options;

static const char *parse(const char *line)
{
    options_free(&options);
    text_list words = { 0 };
    assert_null(words_from_variable(&options.arena, line, &words));
    const char *problem = options_parse_command(&options, (int)words.count, (char *const *)words.items);
    free((void *)words.items);
    return problem;
}

static const char *joined(const text_list *list)
{
    return words_join(&options.arena, list, '|');
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void options_become_properties(void **state UNUSED)
{
    static const char *const cases[][3] = {
        { "-Da=1 -Da=2=3 M", "a", "2=3" },
        { "-Da M", "a", "" },
        { "M", "java.class.path", "" },
        { "-cp a:b M", "java.class.path", "a:b" },
        { "--class-path=a M", "java.class.path", "a" },
        { "-cp a -jar x.jar", "java.class.path", "x.jar" },
        { "-jar -Dx=y x.jar 1 2", "sun.java.command", "x.jar 1 2" },
        { "-p mods -m app/a.Main", "jdk.module.main", "app" },
        { "-p mods --module=app", "jdk.module.path", "mods" },
        { "--add-opens a/b=c --add-exports a/x=c --add-opens=d/e=f M", "jdk.module.addopens.1", "d/e=f" },
        { "-XX:MaxDirectMemorySize=2k M", "sun.nio.MaxDirectMemorySize", "2048" },
        { "--source 21 script", "jdk.module.addmods.0", "ALL-DEFAULT" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(parse(cases[i][0]));
        assert_string_equal(options_property(&options, cases[i][1]), cases[i][2]);
    }
}

static void bad_options_are_named(void **state UNUSED)
{
    static const char *const cases[][2] = {
        { "-nope M", "Unrecognized option: -nope" },
        { "-Xmx M", "Invalid maximum heap size: -Xmx" },
        { "-Xmx1q M", "Invalid maximum heap size: -Xmx1q" },
        { "-Xmx64b M", "Invalid maximum heap size" },
        { "-Xmx-1 M", "Invalid maximum heap size" },
        { "-Xmx99999999999999t M", "Invalid maximum heap size" },
        { "-Xmx1m M", "Too small maximum heap" },
        { "-Xms8m -Xmx4m M", "larger value than the maximum" },
        { "-Xss1k M", "too small" },
        { "-Xstress:gc,jot M", "Unknown stress mode 'jot'" },
        { "-XX:MaxRAMPercentage=101 M", "Invalid percentage" },
        { "-early M", "Unrecognized option" },
        { "-cp", "-cp requires a value" },
        { "-jar", "-jar requires" },
        { "--add-opens -Da M", "--add-opens requires a value" },
        { "-agentlib:jdwp M", "no native agents" },
        { "@missing M", "could not open `missing'" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problem = parse(cases[i][0]);
        if (!problem || !strstr(problem, cases[i][1]))
            fail_msg("%s gave: %s", cases[i][0], problem);
    }
}

static void switches_and_sizes(void **state UNUSED)
{
    assert_null(parse("-Xmx3g -Xms0x100000 -Xss512K -Xstress:jit,gc -XX:+UseG1GC -ea -da:a.b... -ea:a.b.C M -Xint @x"));
    assert_int_equal(options.max_heap_bytes, 3 * GIB);
    assert_int_equal(options.initial_heap_bytes, MIB);
    assert_int_equal(options.stack_bytes, 512 * KIB);
    assert_int_equal(options.stress, STRESS_GC | STRESS_JIT);
    assert_true(options.user_assertions && !options.interpret_only && !options.shapes_modules);
    assert_int_equal(options.assertion_rules.count, 2);
    assert_string_equal(options.assertion_rules.items[0].name, "a.b");
    assert_true(options.assertion_rules.items[0].is_package && !options.assertion_rules.items[0].enabled);
    assert_string_equal(joined(&options.arguments), "-Xint|@x");
}

static void argument_files(void **state UNUSED)
{
    write_file("args", "# note\n-Da='x y' -Db=\"1\\t\\\n   2\"\r\n-Dc=d\\e M one#two\n'' @args");
    assert_null(parse("-Dz=@args @args last"));
    assert_string_equal(joined(&options.vm_arguments), "-Dz=@args|-Da=x y|-Db=1\t2|-Dc=d\\e");
    assert_string_equal(joined(&options.arguments), "one||@args|last");
    assert_null(parse("@@args"));
    assert_string_equal(options.main, "@args");
    unlink("args");
}

static void wildcards_and_source_files(void **state UNUSED)
{
    const char *files[] = { "b.jar", "a.JAR", "Main.java" };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_file(files[i], "");
    assert_null(parse("-cp x:./*:none/*: Main.java 1"));
    assert_string_equal(options_property(&options, "java.class.path"), "x:./a.JAR:./b.jar:none/*:");
    assert_int_equal(options.launch_mode, LAUNCH_SOURCE);
    assert_string_equal(joined(&options.arguments), "Main.java|1");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlink(files[i]);
}

static void variables_come_first(void **state UNUSED)
{
    setenv("CLASSPATH", "from-variable", 1);
    setenv("JAVA_TOOL_OPTIONS", "-Da=tool -Db='tool too'", 1);
    setenv("JDK_JAVA_OPTIONS", "-Da=launcher", 1);
    assert_null(parse("-Da=line M"));
    assert_string_equal(joined(&options.vm_arguments), "-Da=tool|-Db=tool too|-Da=launcher|-Da=line");
    assert_string_equal(options_property(&options, "java.class.path"), "from-variable");
    assert_int_equal(options.notices.count, 2);
    setenv("JDK_JAVA_OPTIONS", "-jar x.jar", 1);
    assert_non_null(strstr(parse("M"), "not allowed in JDK_JAVA_OPTIONS"));
    clearenv();
}

static void a_tenant_names_no_file_and_no_program(void **state UNUSED)
{
    static const char *const refused[] = { "@args", "-jar", "--class-path=a", "-noverify", "-Xbootclasspath/a:a", "M" };
    const char *jars[] = { "/a.jar", "/b.jar", NULL }, *given[] = { "-Xmx8m", NULL };
    struct hosted_command command = { .java_options = given, .class_path = jars };
    options_free(&options);
    assert_null(options_parse_hosted(&options, &command));
    assert_string_equal(options.main, "/a.jar");
    assert_string_equal(options_property(&options, "java.class.path"), "/a.jar:/b.jar");
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        given[0] = refused[i];
        options_free(&options);
        assert_non_null(strstr(options_parse_hosted(&options, &command), refused[i]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_become_properties),
        cmocka_unit_test(bad_options_are_named),
        cmocka_unit_test(switches_and_sizes),
        cmocka_unit_test(argument_files),
        cmocka_unit_test(wildcards_and_source_files),
        cmocka_unit_test(variables_come_first),
        cmocka_unit_test(a_tenant_names_no_file_and_no_program),
    };
    char folder[] = "/tmp/sunda-options-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0 || clearenv() != 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    options_free(&options);
    rmdir(folder);
    return failures;
}
