/* How an isolate is set up: the meaning of java's command line. */
#pragma once

#include "vm/base/arena.h"
#include "vm/base/vector.h"

enum stress_mode { STRESS_GC = 1, STRESS_JIT = 2 };
enum launch_mode { LAUNCH_CLASS = 1, LAUNCH_JAR, LAUNCH_MODULE, LAUNCH_SOURCE }; /* LauncherHelper's numbers */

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
    text_list boot_class_path; /* -Xbootclasspath/a */
    size_t max_heap_bytes;     /* 0: as much as the memory limit leaves, or with none a quarter of the machine's */
    size_t initial_heap_bytes;
    size_t stack_bytes; /* 0: the default */
    unsigned stress;    /* enum stress_mode */
    bool interpret_only, preview, verbose_gc, verbose_class, verbose_jit;
    bool no_verification, no_finalization, no_explicit_gc, exit_on_out_of_memory, no_null_messages;

    enum launch_mode launch_mode;
    const char *main; /* the class, JAR, module or source file */
    text_list arguments;
};

void options_free(struct vm_options *options);
