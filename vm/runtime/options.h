/* How an isolate is set up: the meaning of java's command line. */
#pragma once

#include "vm/base/arena.h"
#include "vm/base/vector.h"

enum stress_mode {
    STRESS_GC = 1,
    STRESS_JIT = 2,
    STRESS_DEOPT = 4,
    STRESS_SPILL = 8,
    STRESS_MARK = 16,
    STRESS_VERIFY = 32,
    STRESS_COLLECTOR = STRESS_GC | STRESS_MARK | STRESS_VERIFY,
};
enum launch_mode { LAUNCH_CLASS = 1, LAUNCH_JAR, LAUNCH_MODULE, LAUNCH_SOURCE }; /* LauncherHelper's numbers */

/* What to do before the program, or in place of it. */
enum launch_action {
    ACTION_RUN,
    ACTION_DRY_RUN,
    ACTION_VERSION,
    ACTION_HELP,
    ACTION_LIST_MODULES,
    ACTION_DESCRIBE_MODULE, /* `main` names it */
};

struct property {
    const char *name, *value;
};

/* -ea:name and -da:name, in the order given. A package's name has lost its "...". */
struct assertion_rule {
    const char *name;
    bool is_package, enabled;
};

typedef VECTOR(const char *) text_list;

struct vm_options {
    struct arena arena;                 /* holds the text */
    VECTOR(struct property) properties; /* -D, the class path and the jdk.module.* forms of module options; last wins */
    VECTOR(struct assertion_rule) assertion_rules;
    bool user_assertions, system_assertions;
    text_list vm_arguments;    /* the options as they were given */
    text_list agents;          /* -javaagent: each JAR, with any "=options" */
    text_list boot_class_path; /* -Xbootclasspath/a */
    size_t max_heap_bytes;     /* 0: as much as the memory limit leaves, or with none a quarter of the machine's */
    double max_ram_percentage; /* of the limit or the machine, in place of those two; 0 for none */
    size_t initial_heap_bytes;
    size_t code_bytes; /* -XX:ReservedCodeCacheSize, which can only lower the quota; 0 for none */
    bool dump_on_out_of_memory;
    const char *dump_path;                         /* a file or a folder; NULL for the working directory */
    uint32_t processors;                           /* -XX:ActiveProcessorCount; 0 for none */
    uint32_t collector_threads, pause_goal_millis; /* -XX:ParallelGCThreads and -XX:MaxGCPauseMillis; 0 for none */
    size_t stack_bytes;                            /* 0: the default */
    unsigned stress;                               /* enum stress_mode */
    bool interpret_only, preview, verbose_gc, verbose_class, verbose_jit;
    bool no_finalization, no_explicit_gc, exit_on_out_of_memory, no_null_messages;

    bool shapes_modules; /* some option bears on the boot layer */
    text_list notices;   /* lines for standard error */

    enum launch_action action;
    bool shows_version, reports_on_output; /* --version, not -version */
    const char *shown_settings;            /* the -XshowSettings option, or NULL */
    enum launch_mode launch_mode;          /* 0 if nothing is to run */
    const char *main; /* the class, JAR or module; for a source file, the JDK's launcher of those */
    text_list arguments;
};

/* Both fill zeroed options, which are to be freed whatever the result: NULL, or a message that lives as long as they
 * do. The first takes java's arguments and reads the process's environment. */
const char *options_parse_command(struct vm_options *options, int argc, char *const *argv);

/* A program in a server. It names no file for the parser to read. Lists end with NULL. */
struct hosted_command {
    const char *const *java_options, *const *class_path, *const *arguments;
    const char *tool_options, *launcher_options; /* its JAVA_TOOL_OPTIONS and JDK_JAVA_OPTIONS, or NULL */
    const char *main_class;                      /* NULL: the first JAR's manifest names it */
};
const char *options_parse_hosted(struct vm_options *options, const struct hosted_command *command);

/* Copies both. False when the system has no memory. */
MUST_CHECK bool options_set_property(struct vm_options *options, const char *name, const char *value);
/* NULL if it is not set. */
const char *options_property(const struct vm_options *options, const char *name);
/* The machine's memory, or the process's control group's limit if that is lower. */
size_t options_machine_memory(void);

void options_free(struct vm_options *options);
