/* java's command line. One table says what each option means. */
#include "vm/runtime/options.h"
#include "vm/base/machine_limits.h"
#include "vm/runtime/options_words.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SMALLEST_HEAP (2 * MIB)
#define SMALLEST_STACK (144 * KIB)
#define LARGEST_STACK GIB
#define SOURCE_LAUNCHER "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher"

enum spelling {
    ALONE,    /* the whole word */
    JOINED,   /* the value follows at once: -Xmx1g */
    SEPARATE, /* the value is the next word, or with a long name may follow an equals sign */
};

enum option_trait {
    LAUNCHER = 1, /* the VM does not list it among its arguments */
    NOT_HOSTED = 2,
    MODULES = 4,
};

struct parser;

struct option {
    const char *name;
    enum spelling spelling;
    unsigned traits;
    bool (*apply)(struct parser *parser, const struct option *option, const char *value); /* NULL: ignore it */
    const char *text;
    size_t number;
};

enum { NUMBERED_PROPERTIES = 6 };

struct parser {
    struct vm_options *options;
    bool is_hosted, reads_files, names_source_version;
    const char *word; /* the option in hand, as it was given */
    const char *error;
    unsigned property_counts[NUMBERED_PROPERTIES];
};

static bool fail(struct parser *parser, const char *format, ...) PRINTF_LIKE(2, 3);
static bool fail(struct parser *parser, const char *format, ...)
{
    char message[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    parser->error = arena_text(&parser->options->arena, message, strlen(message));
    return false;
}

/* A parse that fails with no message has run out of memory. */
static const char *outcome(const struct parser *parser, bool succeeded)
{
    if (succeeded)
        return NULL;
    return parser->error ? parser->error : "Error: out of memory";
}

static const char *keep(struct vm_options *options, const char *text)
{
    return text ? arena_text(&options->arena, text, strlen(text)) : NULL;
}

static bool add_text(struct vm_options *options, text_list *list, const char *text)
{
    const char *kept = keep(options, text);
    return kept && VECTOR_PUSH(list, kept);
}

static bool add_all(struct vm_options *options, text_list *list, const char *const *texts)
{
    for (; texts && *texts; texts++)
        if (!add_text(options, list, *texts))
            return false;
    return true;
}

bool options_set_property(struct vm_options *options, const char *name, const char *value)
{
    struct property property = { keep(options, name), keep(options, value) };
    return property.name && property.value && VECTOR_PUSH(&options->properties, property);
}

const char *options_property(const struct vm_options *options, const char *name)
{
    for (size_t i = options->properties.count; i-- > 0;)
        if (strcmp(options->properties.items[i].name, name) == 0)
            return options->properties.items[i].value;
    return NULL;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void *field_of(const struct parser *parser, const struct option *option)
{
    return (char *)parser->options + option->number;
}

static bool turn_on(struct parser *parser, const struct option *option, const char *value UNUSED)
{
    *(bool *)field_of(parser, option) = true;
    return true;
}

static bool turn_off(struct parser *parser, const struct option *option, const char *value UNUSED)
{
    *(bool *)field_of(parser, option) = false;
    return true;
}

static bool read_size(const char *text, size_t unit, size_t *bytes)
{
    char *end;
    errno = 0;
    size_t number = strtoull(text, &end, starts_with(text, "0x") ? 16 : 10);
    const char *units = "kKmMgGtT", *letter = *end ? strchr(units, *end) : NULL;
    if (*text < '0' || *text > '9' || errno || end[letter != NULL])
        return false;
    size_t scale = letter ? KIB << (letter - units) / 2 * 10 : 1;
    return !__builtin_mul_overflow(number, scale * unit, bytes);
}

static bool set_heap_size(struct parser *parser, const struct option *option, const char *value)
{
    size_t *bytes = field_of(parser, option);
    if (!read_size(value, 1, bytes))
        return fail(parser, "Invalid %s heap size: %s", option->text, parser->word);
    if (bytes == &parser->options->max_heap_bytes && *bytes < SMALLEST_HEAP)
        return fail(parser, "Too small maximum heap: %s (the least is 2m)", parser->word);
    return true;
}

static bool set_code_size(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    return read_size(value, 1, &parser->options->code_bytes) ||
           fail(parser, "Invalid code cache size: %s", parser->word);
}

static bool set_stack_size(struct parser *parser, const struct option *option, const char *value)
{
    size_t *bytes = &parser->options->stack_bytes;
    if (!read_size(value, option->number, bytes) || *bytes > LARGEST_STACK)
        return fail(parser, "Invalid thread stack size: %s", parser->word);
    if (*bytes && *bytes < SMALLEST_STACK)
        return fail(parser, "The Java thread stack size specified is too small. Specify at least 144k");
    return true;
}

static bool set_direct_memory(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    size_t bytes;
    if (!read_size(value, 1, &bytes) || bytes > INT64_MAX)
        return fail(parser, "Invalid maximum direct memory size: %s", parser->word);
    AUTO_FREE char *number = format_text("%zu", bytes);
    return options_set_property(parser->options, "sun.nio.MaxDirectMemorySize", number);
}

static bool set_percentage(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    char *end;
    double percentage = parser->options->max_ram_percentage = strtod(value, &end);
    return (end > value && !*end && percentage > 0 && percentage <= 100) ||
           fail(parser, "Invalid percentage: %s", parser->word);
}

static bool set_processors(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    char *end;
    long count = strtol(value, &end, 10);
    parser->options->processors = (uint32_t)GREATER(count, 0);
    return (end > value && !*end && count <= INT16_MAX) || fail(parser, "Invalid processor count: %s", parser->word);
}

static bool set_count(struct parser *parser, const struct option *option, const char *value)
{
    char *end;
    unsigned long count = strtoul(value, &end, 10);
    *(uint32_t *)((char *)parser->options + option->number) = (uint32_t)LESSER(count, INT32_MAX);
    return (isdigit((unsigned char)*value) && !*end) || fail(parser, "Invalid number: %s", parser->word);
}

static bool set_stress(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    AUTO_FREE char *modes = strdup(value);
    for (char *rest = modes; rest;) {
        const char *mode = strsep(&rest, ",");
        if (strcmp(mode, "gc") == 0)
            parser->options->stress |= STRESS_GC;
        else if (strcmp(mode, "mark") == 0)
            parser->options->stress |= STRESS_MARK;
        else if (strcmp(mode, "verify") == 0)
            parser->options->stress |= STRESS_VERIFY;
        else if (strcmp(mode, "jit") == 0)
            parser->options->stress |= STRESS_JIT;
        else if (strcmp(mode, "deopt") == 0)
            parser->options->stress |= STRESS_DEOPT;
        else if (strcmp(mode, "spill") == 0)
            parser->options->stress |= STRESS_SPILL;
        else
            return fail(parser, "Unknown stress mode '%s' in %s: the modes are gc, mark, verify, jit, deopt and spill",
                        mode, parser->word);
    }
    return modes != NULL;
}

static bool set_log(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    /* Only what goes to standard output has a counterpart here. */
    const char *output = strchr(value, ':');
    if (output && output[1] != ':' && !starts_with(output, ":stdout"))
        return true;
    parser->options->verbose_gc |= starts_with(value, "gc") && !strstr(value, "=off");
    parser->options->verbose_class |= starts_with(value, "class+load") && !strstr(value, "=off");
    return true;
}

static bool define(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    size_t length = strcspn(value, "=");
    AUTO_FREE char *name = strndup(value, length);
    parser->options->shapes_modules |= starts_with(value, "jdk.module.");
    return name && options_set_property(parser->options, name, value + length + (value[length] == '='));
}

static bool set_property(struct parser *parser, const struct option *option, const char *value)
{
    return options_set_property(parser->options, option->text, option->spelling == ALONE ? "true" : value);
}

static bool add_property(struct parser *parser, const struct option *option, const char *value)
{
    AUTO_FREE char *name = format_text("%s.%u", option->text, parser->property_counts[option->number]++);
    return options_set_property(parser->options, name, value);
}

static bool add_agent(struct parser *parser, const struct option *option, const char *value)
{
    return add_text(parser->options, &parser->options->agents, value) &&
           add_property(parser, option, "java.instrument");
}

static bool set_dump_path(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    parser->options->dump_path = keep(parser->options, value);
    return parser->options->dump_path != NULL;
}

static bool set_access_mode(struct parser *parser, const struct option *option, const char *value)
{
    bool may_debug = option->number;
    if (strcmp(value, "allow") != 0 && strcmp(value, "warn") != 0 && strcmp(value, "deny") != 0 &&
        (!may_debug || strcmp(value, "debug") != 0))
        return fail(parser, "Value specified to %s not recognized: '%s'", option->name, value);
    return set_property(parser, option, value);
}

static bool set_class_path(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    return options_set_property(parser->options, "java.class.path",
                                words_expand_class_path(&parser->options->arena, value));
}

static bool add_boot_class_path(struct parser *parser, const struct option *option UNUSED, const char *value)
{
    AUTO_FREE char *entries = strdup(value);
    for (char *rest = entries; rest;)
        if (!add_text(parser->options, &parser->options->boot_class_path, strsep(&rest, ":")))
            return false;
    return entries != NULL;
}

static bool set_assertions(struct parser *parser, const struct option *option, const char *value)
{
    struct vm_options *options = parser->options;
    if (!*value) {
        options->user_assertions = option->number;
        return true;
    }
    if (*value++ != ':')
        return fail(parser, "Unrecognized option: %s", parser->word);
    size_t length = strlen(value);
    bool is_package = length >= 3 && strcmp(value + length - 3, "...") == 0;
    struct assertion_rule rule = { arena_text(&options->arena, value, length - (is_package ? 3 : 0)), is_package,
                                   option->number };
    return rule.name && VECTOR_PUSH(&options->assertion_rules, rule);
}

static bool set_main(struct parser *parser, const struct option *option, const char *value)
{
    parser->options->launch_mode = option->number;
    parser->options->main = keep(parser->options, value);
    return parser->options->main != NULL;
}

static bool set_source_version(struct parser *parser, const struct option *option, const char *value)
{
    parser->names_source_version = true;
    return set_property(parser, option, value);
}

static bool set_action(struct parser *parser, const struct option *option, const char *value)
{
    parser->options->action = option->number;
    parser->options->reports_on_output = starts_with(option->name, "--");
    parser->options->main = keep(parser->options, value);
    return parser->options->main != NULL;
}

static bool show_version(struct parser *parser, const struct option *option, const char *value UNUSED)
{
    parser->options->shows_version = true;
    parser->options->reports_on_output = starts_with(option->name, "--");
    return true;
}

static bool show_settings(struct parser *parser, const struct option *option UNUSED, const char *value UNUSED)
{
    parser->options->shown_settings = keep(parser->options, parser->word);
    return parser->options->shown_settings != NULL;
}

static bool stop_reading_files(struct parser *parser, const struct option *option UNUSED, const char *value UNUSED)
{
    parser->reads_files = false;
    return true;
}

static bool warn(struct parser *parser, const struct option *option, const char *value UNUSED)
{
    AUTO_FREE char *notice = format_text("Warning: ignoring %s: %s", parser->word, option->text);
    return add_text(parser->options, &parser->options->notices, notice);
}

static bool refuse(struct parser *parser, const struct option *option, const char *value UNUSED)
{
    return fail(parser, "Error: %s cannot be used: %s", parser->word, option->text);
}

#define AT(field) .number = offsetof(struct vm_options, field)
#define COMMAND (LAUNCHER | NOT_HOSTED)
/* HotSpot's switches: -XX:+name and -XX:-name. */
#define SWITCH(name, plus, minus, field)                 \
    { "-XX:+" name, ALONE, .apply = (plus), AT(field) }, \
    {                                                    \
        "-XX:-" name, ALONE, .apply = (minus), AT(field) \
    }

/* The first match counts. */
static const struct option known_options[] = {
    { "-D", JOINED, .apply = define },
    { "-cp", SEPARATE, COMMAND, .apply = set_class_path },
    { "-classpath", SEPARATE, COMMAND, .apply = set_class_path },
    { "--class-path", SEPARATE, COMMAND, .apply = set_class_path },
    { "-jar", ALONE, COMMAND, set_main, .number = LAUNCH_JAR },
    { "-m", SEPARATE, COMMAND | MODULES, set_main, .number = LAUNCH_MODULE },
    { "--module", SEPARATE, COMMAND | MODULES, set_main, .number = LAUNCH_MODULE },
    { "--source", SEPARATE, COMMAND, set_source_version, .text = "jdk.internal.javac.source" },
    { "--disable-@files", ALONE, LAUNCHER, .apply = stop_reading_files },

    { "-version", ALONE, COMMAND, set_action, .number = ACTION_VERSION },
    { "--version", ALONE, COMMAND, set_action, .number = ACTION_VERSION },
    { "-?", ALONE, COMMAND, set_action, .number = ACTION_HELP },
    { "-h", ALONE, COMMAND, set_action, .number = ACTION_HELP },
    { "-help", ALONE, COMMAND, set_action, .number = ACTION_HELP },
    { "--help", ALONE, COMMAND, set_action, .number = ACTION_HELP },
    { "--dry-run", ALONE, COMMAND, set_action, .number = ACTION_DRY_RUN },
    { "--list-modules", ALONE, COMMAND, set_action, .number = ACTION_LIST_MODULES },
    { "-d", SEPARATE, COMMAND, set_action, .number = ACTION_DESCRIBE_MODULE },
    { "--describe-module", SEPARATE, COMMAND, set_action, .number = ACTION_DESCRIBE_MODULE },
    { "-showversion", ALONE, LAUNCHER, .apply = show_version },
    { "--show-version", ALONE, LAUNCHER, .apply = show_version },
    { "-XshowSettings", JOINED, LAUNCHER, .apply = show_settings },

    { "--module-path", SEPARATE, MODULES, set_property, .text = "jdk.module.path" },
    { "--upgrade-module-path", SEPARATE, MODULES | NOT_HOSTED, set_property, .text = "jdk.module.upgrade.path" },
    { "--limit-modules", SEPARATE, MODULES, set_property, .text = "jdk.module.limitmods" },
    { "--add-modules", SEPARATE, MODULES, add_property, "jdk.module.addmods", 0 },
    { "--add-reads", SEPARATE, MODULES, add_property, "jdk.module.addreads", 1 },
    { "--add-exports", SEPARATE, MODULES, add_property, "jdk.module.addexports", 2 },
    { "--add-opens", SEPARATE, MODULES, add_property, "jdk.module.addopens", 3 },
    { "--patch-module", SEPARATE, MODULES | NOT_HOSTED, add_property, "jdk.module.patch", 4 },
    { "--enable-native-access", SEPARATE, MODULES, add_property, "jdk.module.enable.native.access", 5 },
    { "--illegal-native-access", SEPARATE, MODULES, set_access_mode, "jdk.module.illegal.native.access", false },
    { "--sun-misc-unsafe-memory-access", SEPARATE, 0, set_access_mode, "sun.misc.unsafe.memory.access", true },
    { "--show-module-resolution", ALONE, MODULES, set_property, .text = "jdk.module.showModuleResolution" },
    { "--illegal-access", JOINED, 0, warn, .text = "support was removed in Java 17" },
    { "--enable-preview", ALONE, 0, turn_on, AT(preview) },
    { "--finalization=enabled", ALONE, 0, turn_off, AT(no_finalization) },
    { "--finalization=disabled", ALONE, 0, turn_on, AT(no_finalization) },

    { "-ea", JOINED, 0, set_assertions, .number = true },
    { "-enableassertions", JOINED, 0, set_assertions, .number = true },
    { "-da", JOINED, 0, set_assertions, .number = false },
    { "-disableassertions", JOINED, 0, set_assertions, .number = false },
    { "-esa", ALONE, 0, turn_on, AT(system_assertions) },
    { "-enablesystemassertions", ALONE, 0, turn_on, AT(system_assertions) },
    { "-dsa", ALONE, 0, turn_off, AT(system_assertions) },
    { "-disablesystemassertions", ALONE, 0, turn_off, AT(system_assertions) },

    { "-verbose", ALONE, 0, turn_on, AT(verbose_class) },
    { "-verbose:class", ALONE, 0, turn_on, AT(verbose_class) },
    { "-verbose:gc", ALONE, 0, turn_on, AT(verbose_gc) },
    { "-verbose:jit", ALONE, 0, turn_on, AT(verbose_jit) },
    { "-Xlog:", JOINED, .apply = set_log },
    { "-Xdiag", ALONE, 0, set_property, .text = "sun.java.launcher.diag" },

    { "-Xmx", JOINED, 0, set_heap_size, "maximum", AT(max_heap_bytes) },
    { "-Xms", JOINED, 0, set_heap_size, "initial", AT(initial_heap_bytes) },
    { "-Xss", JOINED, 0, set_stack_size, .number = 1 },
    { "-Xint", ALONE, 0, turn_on, AT(interpret_only) },
    { "-Xmixed", ALONE, 0, turn_off, AT(interpret_only) },
    { "-Xstress:", JOINED, .apply = set_stress },
    { "-Xbootclasspath/a:", JOINED, NOT_HOSTED, .apply = add_boot_class_path },
    { "-noverify", ALONE, NOT_HOSTED, warn, .text = "Sunda always verifies" },
    { "-Xverify:none", ALONE, NOT_HOSTED, warn, .text = "Sunda always verifies" },

    { "-XX:MaxHeapSize=", JOINED, 0, set_heap_size, "maximum", AT(max_heap_bytes) },
    { "-XX:InitialHeapSize=", JOINED, 0, set_heap_size, "initial", AT(initial_heap_bytes) },
    { "-XX:ReservedCodeCacheSize=", JOINED, .apply = set_code_size },
    { "-XX:ThreadStackSize=", JOINED, 0, set_stack_size, .number = KIB },
    { "-XX:MaxRAMPercentage=", JOINED, .apply = set_percentage },
    { "-XX:MaxDirectMemorySize=", JOINED, .apply = set_direct_memory },
    { "-XX:ActiveProcessorCount=", JOINED, .apply = set_processors },
    { "-XX:ParallelGCThreads=", JOINED, 0, set_count, AT(collector_threads) },
    { "-XX:MaxGCPauseMillis=", JOINED, 0, set_count, AT(pause_goal_millis) },
    SWITCH("ExitOnOutOfMemoryError", turn_on, turn_off, exit_on_out_of_memory),
    SWITCH("DisableExplicitGC", turn_on, turn_off, no_explicit_gc),
    SWITCH("ShowCodeDetailsInExceptionMessages", turn_off, turn_on, no_null_messages),
    SWITCH("PrintGC", turn_on, turn_off, verbose_gc),
    SWITCH("HeapDumpOnOutOfMemoryError", turn_on, turn_off, dump_on_out_of_memory),
    { "-XX:HeapDumpPath=", JOINED, .apply = set_dump_path },

    { "-javaagent:", JOINED, MODULES, add_agent, "jdk.module.addmods", 0 },
    { "-agentlib:", JOINED, 0, refuse, .text = "Sunda runs no native agents" },
    { "-agentpath:", JOINED, 0, refuse, .text = "Sunda runs no native agents" },
};

/* These only tune or trace HotSpot. One that ends in a colon, and -Xmn, takes a value. */
static const char *const ignored_options[] = {
    "-XX:",         "-Xmn",    "-Xshare:", "-Xcheck:", "-Xverify:", "-Xloggc:",      "-splash:",
    "-verbose:jni", "-server", "-client",  "-Xcomp",   "-Xbatch",   "-Xnoclassgc",   "-verbose:module",
    "-Xrs",         "-Xdebug", "-Xfuture", "-Xlog",    "-verify",   "-verifyremote", "-Xverify",
};

static bool is_ignored(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(ignored_options); i++) {
        const char *name = ignored_options[i];
        bool takes_value = name[strlen(name) - 1] == ':' || strcmp(name, "-Xmn") == 0;
        if (takes_value ? starts_with(word, name) : strcmp(word, name) == 0)
            return true;
    }
    return false;
}

/* Sets `value` to what the word itself holds, or to NULL if that is the next word. */
static const struct option *find_option(const char *word, const char **value)
{
    if (strcmp(word, "-p") == 0)
        word = "--module-path";
    for (const struct option *option = known_options; option < known_options + COUNT_OF(known_options); option++) {
        if (!starts_with(word, option->name))
            continue;
        const char *rest = word + strlen(option->name);
        if (option->spelling == SEPARATE && (!*rest || (*rest == '=' && starts_with(word, "--")))) {
            *value = *rest ? rest + 1 : NULL;
            return option;
        }
        if (option->spelling == JOINED || (option->spelling == ALONE && !*rest)) {
            *value = rest;
            return option;
        }
    }
    return NULL;
}

/* The words still to be read. An @argfile's take its place, and are not expanded in their turn. */
struct source {
    text_list words, from_file;
    size_t next, next_from_file;
};

static void free_source(struct source *source)
{
    free((void *)source->words.items);
    free((void *)source->from_file.items);
}

#define AUTO_SOURCE __attribute__((cleanup(free_source)))

/* `*word` is NULL at the end. */
static bool next_word(struct parser *parser, struct source *source, const char **word)
{
    while (source->next_from_file == source->from_file.count) {
        *word = source->next < source->words.count ? source->words.items[source->next++] : NULL;
        if (!*word || !parser->reads_files || (*word)[0] != '@' || !(*word)[1])
            return true;
        if ((++*word)[0] == '@')
            return true;
        const char *problem = words_from_file(&parser->options->arena, *word, &source->from_file);
        if (problem)
            return fail(parser, "Error: could not open `%s': %s", *word, problem);
    }
    *word = source->from_file.items[source->next_from_file++];
    return true;
}

static bool read_option(struct parser *parser, struct source *source, const char *word)
{
    struct vm_options *options = parser->options;
    const char *value;
    const struct option *option = find_option(word, &value);
    if (!option)
        return is_ignored(word) ? add_text(options, &options->vm_arguments, word)
                                : fail(parser, "Unrecognized option: %s", word);
    if (parser->is_hosted && option->traits & NOT_HOSTED)
        return fail(parser, "Error: %s cannot be used by an app in a server", word);
    if (!value && !next_word(parser, source, &value))
        return false;
    if (!value || (option->spelling == SEPARATE && option->traits & MODULES && (!*value || *value == '-')))
        return fail(parser, "Error: %s requires a value", option->name);
    parser->word = word;
    options->shapes_modules |= (option->traits & MODULES) != 0;
    AUTO_FREE char *listed = option->spelling == SEPARATE ? format_text("%s=%s", option->name, value) : strdup(word);
    return option->apply(parser, option, value) &&
           (option->traits & LAUNCHER || add_text(options, &options->vm_arguments, listed));
}

static bool read_only_options(struct parser *parser, struct source *source, const char *origin)
{
    const char *word;
    while (next_word(parser, source, &word)) {
        if (!word)
            return true;
        if (word[0] != '-')
            return fail(parser, "Error: %s may hold only options, and '%s' is not one", origin, word);
        if (!read_option(parser, source, word))
            return false;
        if (parser->options->launch_mode || parser->options->action != ACTION_RUN)
            return fail(parser, "Error: Option %s is not allowed in %s", word, origin);
    }
    return false;
}

static bool read_variable(struct parser *parser, const char *name, const char *text, const char *preface)
{
    if (!text)
        return true;
    struct vm_options *options = parser->options;
    AUTO_SOURCE struct source source = { 0 };
    const char *problem = words_from_variable(&options->arena, text, &source.words);
    if (problem)
        return fail(parser, "Error: %s in environment variable %s", problem, name);
    AUTO_FREE char *notice = format_text("%sPicked up %s: %s", preface, name, text);
    return add_text(options, &options->notices, notice) && read_only_options(parser, &source, name);
}

static bool read_variables(struct parser *parser, const char *tool_options, const char *launcher_options)
{
    return read_variable(parser, "JAVA_TOOL_OPTIONS", tool_options, "") &&
           read_variable(parser, "JDK_JAVA_OPTIONS", launcher_options, "NOTE: ");
}

static bool choose_main(struct parser *parser, struct source *source, const char *word)
{
    struct vm_options *options = parser->options;
    const char *suffix = strrchr(word, '.');
    bool is_source = parser->names_source_version || (suffix && strcmp(suffix, ".java") == 0 && !access(word, F_OK));
    if (options->launch_mode == LAUNCH_JAR || !is_source) {
        options->launch_mode = options->launch_mode ? LAUNCH_JAR : LAUNCH_CLASS;
        options->main = keep(options, word);
        return options->main && (options->launch_mode != LAUNCH_JAR || set_class_path(parser, NULL, word));
    }
    options->launch_mode = LAUNCH_SOURCE;
    options->main = SOURCE_LAUNCHER;
    return add_text(options, &options->arguments, word) && read_option(parser, source, "--add-modules=ALL-DEFAULT") &&
           options_set_property(options, "sun.java.launcher.mode", "source");
}

static bool read_command(struct parser *parser, struct source *source)
{
    struct vm_options *options = parser->options;
    const char *word = NULL;
    while (options->launch_mode != LAUNCH_MODULE && options->action != ACTION_VERSION) {
        if (!next_word(parser, source, &word))
            return false;
        if (!word && options->launch_mode == LAUNCH_JAR)
            return fail(parser, "Error: -jar requires jar file specification");
        if (!word || word[0] != '-') {
            if (word && !choose_main(parser, source, word))
                return false;
            break;
        }
        if (!read_option(parser, source, word))
            return false;
    }
    parser->reads_files = false;
    while (next_word(parser, source, &word) && word)
        if (!add_text(options, &options->arguments, word))
            return false;
    return true;
}

static bool finish(struct parser *parser)
{
    struct vm_options *options = parser->options;
    if (options->max_heap_bytes && options->initial_heap_bytes > options->max_heap_bytes)
        return fail(parser, "Initial heap size set to a larger value than the maximum heap size");
    if (!options->launch_mode)
        return options_set_property(options, "sun.java.launcher", "SUN_STANDARD");
    if (options->launch_mode == LAUNCH_MODULE &&
        !options_set_property(options, "jdk.module.main",
                              arena_text(&options->arena, options->main, strcspn(options->main, "/"))))
        return false;
    const char *arguments = words_join(&options->arena, &options->arguments, ' ');
    AUTO_FREE char *command =
        arguments ? format_text("%s%s%s", options->main, options->arguments.count ? " " : "", arguments) : NULL;
    return options_set_property(options, "sun.java.command", command) &&
           options_set_property(options, "sun.java.launcher", "SUN_STANDARD");
}

const char *options_parse_command(struct vm_options *options, int argc, char *const *argv)
{
    struct parser parser = { .options = options, .reads_files = true };
    AUTO_SOURCE struct source source = { 0 };
    const char *class_path = getenv("CLASSPATH");
    bool succeeded = set_class_path(&parser, NULL, class_path ? class_path : "") &&
                     read_variables(&parser, getenv("JAVA_TOOL_OPTIONS"), getenv("JDK_JAVA_OPTIONS"));
    for (int i = 0; succeeded && i < argc; i++)
        succeeded = VECTOR_PUSH(&source.words, argv[i]);
    return outcome(&parser, succeeded && read_command(&parser, &source) && finish(&parser));
}

static bool set_hosted_program(struct parser *parser, const struct hosted_command *command)
{
    struct vm_options *options = parser->options;
    AUTO_SOURCE struct source jars = { 0 };
    if (!add_all(options, &jars.words, command->class_path))
        return false;
    if (jars.words.count == 0)
        return fail(parser, "Error: the app has no JAR");
    options->launch_mode = command->main_class ? LAUNCH_CLASS : LAUNCH_JAR;
    options->main = keep(options, command->main_class ? command->main_class : jars.words.items[0]);
    return options->main && add_all(options, &options->arguments, command->arguments) &&
           options_set_property(options, "java.class.path", words_join(&options->arena, &jars.words, ':'));
}

const char *options_parse_hosted(struct vm_options *options, const struct hosted_command *command)
{
    struct parser parser = { .options = options, .is_hosted = true };
    AUTO_SOURCE struct source source = { 0 };
    return outcome(&parser, read_variables(&parser, command->tool_options, command->launcher_options) &&
                                add_all(options, &source.words, command->java_options) &&
                                read_only_options(&parser, &source, "java_options") &&
                                set_hosted_program(&parser, command) && finish(&parser));
}

size_t options_machine_memory(void)
{
    return machine_limits_read("").memory_bytes;
}

void options_free(struct vm_options *options)
{
    arena_free(&options->arena);
    free(options->properties.items);
    free(options->assertion_rules.items);
    free((void *)options->vm_arguments.items);
    free((void *)options->agents.items);
    free((void *)options->boot_class_path.items);
    free((void *)options->notices.items);
    free((void *)options->arguments.items);
    *options = (struct vm_options){ 0 };
}
