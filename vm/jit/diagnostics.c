#include "vm/jit/diagnostics.h"

#include "vm/runtime/isolate.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Set once, at the start. */
static struct {
    uint32_t first, last; /* the numbers of the compilations that may run */
    char *printed;        /* a part of the names of the methods to list */
    FILE *perf_map;
    bool checks_graph, is_portable, waits;
} tools = { .last = UINT32_MAX };

static bool read_setting(char **rest)
{
    enum { FIRST, LAST, PRINT, PERF, CHECK, PORTABLE, WAIT };
    static char *const names[] = { "first", "last", "print", "perf", "check", "portable", "wait", NULL };
    char *value, *end = NULL;
    int which = getsubopt(rest, names, &value);
    if (which < 0 || (which <= PRINT) != (value != NULL))
        return false;
    if (which <= LAST) {
        *(which == FIRST ? &tools.first : &tools.last) = (uint32_t)strtoul(value, &end, 10);
        return *value && !*end;
    }
    if (which == PRINT)
        return (tools.printed = strdup(value)) != NULL;
    if (which == PERF) {
        AUTO_FREE char *path = format_text("/tmp/perf-%d.map", getpid());
        return path && (tools.perf_map = fopen(path, "wxe"));
    }
    *(which == CHECK ? &tools.checks_graph : which == WAIT ? &tools.waits : &tools.is_portable) = true;
    return true;
}

bool diagnostics_start(void)
{
    const char *given = getenv("SUNDA_JIT");
    AUTO_FREE char *settings = given ? strdup(given) : NULL;
    for (char *rest = settings; rest && *rest;) {
        if (!read_setting(&rest)) {
            fprintf(stderr,
                    "sunda: cannot follow SUNDA_JIT=%s; it takes first=N, last=N, print=NAME, perf, check, portable "
                    "and wait\n",
                    given);
            return false;
        }
    }
    return true;
}

bool diagnostics_waits(const struct isolate *isolate)
{
    return tools.waits || (isolate->options.stress & STRESS_JIT);
}

static char *name_of(const struct method *method)
{
    return format_text("%s.%s%s", method->holder->name, method_name(method), method_descriptor(method));
}

void diagnostics_prepare(struct compilation *c)
{
    AUTO_FREE char *name = tools.printed ? name_of(c->method) : NULL;
    if (c->number < tools.first || c->number > tools.last)
        give_up(c, "SUNDA_JIT leaves it out");
    if (name && strstr(name, tools.printed)) {
        c->listing = stderr;
        fprintf(stderr, "%u %s\n", c->number, name);
    }
    c->checks_graph = tools.checks_graph || (c->isolate->options.stress & STRESS_JIT);
    if (tools.is_portable && c->loop_bci < 0)
        c->is_portable = c->is_cautious = true;
}

static void list_code(const struct code *code, FILE *out)
{
    fprintf(out, "code at %p:", (const void *)code->start);
    for (uint32_t i = 0; i < code->size; i++)
        fprintf(out, "%s%02x", i % 48 ? "" : "\n  ", code->start[i]);
    fputc('\n', out);
}

void diagnostics_report(const struct compilation *c, int64_t nanos)
{
    const struct code *code = c->code;
    bool is_verbose = c->isolate->options.verbose_jit;
    AUTO_FREE char *name = is_verbose || tools.perf_map ? name_of(c->method) : NULL;
    AUTO_FREE char *loop = name && c->loop_bci >= 0 ? format_text(" at bci %d", c->loop_bci) : NULL;
    if (c->listing && code)
        list_code(code, c->listing);
    if (name && tools.perf_map && code) {
        fprintf(tools.perf_map, "%" PRIxPTR " %x %s%s%s\n", (uintptr_t)code->start, code->size, name, loop ? loop : "",
                code->is_portable    ? ", portable"
                : code->modest_calls ? ", modest"
                                     : "");
        fflush(tools.perf_map);
    }
    if (name && is_verbose && code)
        isolate_log(c->isolate, "jit", "%u %s%s: %u bytes, %s%u assumptions, %" PRId64 " us, %zu KiB", c->number, name,
                    loop ? loop : "", code->size, code->is_portable ? "portable, " : "", code->assumption_count,
                    nanos / 1000, c->used >> 10);
    else if (name && is_verbose)
        isolate_log(c->isolate, "jit", "%u %s%s: not compiled, as %s", c->number, name, loop ? loop : "", c->failure);
}

void diagnostics_adoption(const struct isolate *isolate, const struct code *code)
{
    AUTO_FREE char *name = isolate->options.verbose_jit ? name_of(code->method) : NULL;
    if (name)
        isolate_log(isolate, "jit,adopt", "%u %s: %u bytes%s", code->number, name, code->size,
                    code->is_portable ? ", portable" : "");
}

void diagnostics_trap(const struct isolate *isolate, const struct code *code, const struct method *method, uint32_t bci,
                      enum reason reason)
{
    AUTO_FREE char *name = isolate->options.verbose_jit ? name_of(method) : NULL;
    if (name)
        isolate_log(isolate, "jit,trap", "%u left at bci %u of %s: %s", code->number, bci, name, reason_names[reason]);
}
