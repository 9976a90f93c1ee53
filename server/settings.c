#include "server/settings.h"

#include "server/apps/outbound_rule.h"
#include "server/http/listener.h"
#include "server/support/quantity.h"

#include <ini.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool read_address(const char *text, void *field)
{
    struct http_peer address;
    return http_parse_address(text, &address) && snprintf(field, ADDRESS_BYTES, "%s", text) < ADDRESS_BYTES;
}

static bool read_optional_address(const char *text, void *field)
{
    *(char *)field = '\0';
    return strcasecmp(text, "off") == 0 || read_address(text, field);
}

static bool read_size(const char *text, void *field)
{
    return parse_size(text, field) && *(uint64_t *)field >= 16 * KIB;
}

static bool read_memory(const char *text, void *field)
{
    *(uint64_t *)field = 0;
    return strcasecmp(text, "auto") == 0 || (parse_size(text, field) && *(uint64_t *)field >= 64 * MIB);
}

static bool read_count(const char *text, void *field)
{
    return parse_count(text, field) && *(uint64_t *)field >= 1 && *(uint64_t *)field <= 1000000;
}

static bool read_seconds(const char *text, void *field)
{
    return parse_seconds(text, field) && *(double *)field > 0 && *(double *)field <= 86400;
}

static bool read_delay(const char *text, void *field)
{
    return parse_seconds(text, field) && *(double *)field <= 3600;
}

static bool read_duration(const char *text, void *field)
{
    return parse_duration(text, field) && *(double *)field >= 0.1 && *(double *)field <= 365 * 86400;
}

static bool read_path(const char *text, void *field)
{
    return *text && snprintf(field, SETTING_PATH_BYTES, "%s", strcasecmp(text, "off") ? text : "") < SETTING_PATH_BYTES;
}

static bool read_percent(const char *text, void *field)
{
    return read_count(text, field) && *(uint64_t *)field <= 100;
}

static bool read_thread_count(const char *text, void *field)
{
    *(uint64_t *)field = 0;
    return strcasecmp(text, "auto") == 0 || (read_count(text, field) && *(uint64_t *)field <= 32);
}

static bool read_ranges(const char *text, void *field)
{
    struct address_ranges *list = field;
    char words[sizeof list->text], *rest;
    *list = (struct address_ranges){ 0 };
    if (snprintf(list->text, sizeof list->text, "%s", text) >= (int)sizeof list->text)
        return false;
    COPY_TEXT(words, strcasecmp(text, "none") == 0 ? "" : text);
    for (const char *word = strtok_r(words, ", \t", &rest); word; word = strtok_r(NULL, ", \t", &rest))
        if (list->count == MOST_RANGES || !address_range_parse(word, &list->ranges[list->count++]))
            return false;
    return true;
}

static bool read_switch(const char *text, void *field)
{
    *(bool *)field = strcasecmp(text, "off") != 0;
    return !*(bool *)field || strcasecmp(text, "on") == 0;
}

static void print_switch(const void *field, FILE *output)
{
    fputs(*(const bool *)field ? "on" : "off", output);
}

static void print_address(const void *field, FILE *output)
{
    fputs(*(const char *)field ? field : "off", output);
}

static void print_count(const void *field, FILE *output)
{
    fprintf(output, "%" PRIu64, *(const uint64_t *)field);
}

static void print_thread_count(const void *field, FILE *output)
{
    if (*(const uint64_t *)field)
        print_count(field, output);
    else
        fputs("auto", output);
}

static void print_ranges(const void *field, FILE *output)
{
    fputs(((const struct address_ranges *)field)->text, output);
}

static void print_memory(const void *field, FILE *output)
{
    if (*(const uint64_t *)field)
        print_count(field, output);
    else
        fputs("auto", output);
}

static void print_seconds(const void *field, FILE *output)
{
    fprintf(output, "%.15g", *(const double *)field);
}

struct kind {
    bool (*read)(const char *text, void *field);
    void (*print)(const void *field, FILE *output);
    const char *expected;
};

static const struct kind address = { read_address, print_address, "IP:PORT, such as 127.0.0.1:9443" };
static const struct kind optional_address = { read_optional_address, print_address,
                                              "IP:PORT, such as 127.0.0.1:8443, or off" };
static const struct kind size = { read_size, print_count, "a size of at least 16K, such as 64M" };
static const struct kind memory = { read_memory, print_memory, "a size of at least 64M, such as 4G, or auto" };
static const struct kind count = { read_count, print_count, "a whole number from 1 to 1000000" };
static const struct kind seconds = { read_seconds, print_seconds, "a number of seconds, above 0 and at most 86400" };
static const struct kind delay = { read_delay, print_seconds, "a number of seconds from 0 to 3600" };
static const struct kind duration = { read_duration, print_seconds, "a time of up to a year, such as 90s, 6h or 7d" };
static const struct kind optional_path = { read_path, print_address, "the path of a file, or off" };
static const struct kind percent = { read_percent, print_count, "a percentage from 1 to 100, with no sign" };
static const struct kind thread_count = { read_thread_count, print_thread_count, "auto, or a number from 1 to 32" };
static const struct kind ranges = { read_ranges, print_ranges, "none, or up to 32 addresses, such as 10.0.0.0/8, ::1" };
static const struct kind on_or_off = { read_switch, print_switch, "on or off" };

static const struct setting {
    const char *section, *name, *initial;
    const struct kind *kind;
    size_t offset;
} known[] = {
    { "listen", "admin", "127.0.0.1:9443", &address, offsetof(struct settings, admin) },
    { "listen", "https", "127.0.0.1:8443", &optional_address, offsetof(struct settings, https) },
    { "listen", "http", "off", &optional_address, offsetof(struct settings, http) },
    { "limits", "upload_size", "512M", &size, offsetof(struct settings, upload_size) },
    { "limits", "memory", "auto", &memory, offsetof(struct settings, memory) },
    { "limits", "jar_expansion", "4G", &size, offsetof(struct settings, jar_expansion) },
    { "limits", "jar_entries", "1000000", &count, offsetof(struct settings, jar_entries) },
    { "limits", "tenant_uploads", "16G", &size, offsetof(struct settings, tenant_uploads) },
    { "limits", "artifact_grace", "6h", &duration, offsetof(struct settings, artifact_grace) },
    { "limits", "log_size", "8M", &size, offsetof(struct settings, log_size) },
    { "limits", "connections", "4096", &count, offsetof(struct settings, connections) },
    { "limits", "admin_connections", "512", &count, offsetof(struct settings, admin_connections) },
    { "limits", "versions", "10", &count, offsetof(struct settings, versions) },
    { "timeouts", "header", "10", &seconds, offsetof(struct settings, header_timeout) },
    { "timeouts", "idle", "75", &seconds, offsetof(struct settings, idle_timeout) },
    { "timeouts", "app", "60", &seconds, offsetof(struct settings, app_timeout) },
    { "timeouts", "drain", "0", &delay, offsetof(struct settings, drain) },
    { "front_door", "threads", "auto", &thread_count, offsetof(struct settings, door_threads) },
    { "front_door", "app_share", "25", &percent, offsetof(struct settings, app_share) },
    { "front_door", "tenant_share", "50", &percent, offsetof(struct settings, tenant_share) },
    { "front_door", "trusted_proxies", "none", &ranges, offsetof(struct settings, trusted_proxies) },
    { "front_door", "access_log", "on", &on_or_off, offsetof(struct settings, access_log) },
    { "front_door", "certificate_file", "off", &optional_path, offsetof(struct settings, certificate_file) },
    { "front_door", "key_file", "off", &optional_path, offsetof(struct settings, key_file) },
    { "access", "admin_token_file", "off", &optional_path, offsetof(struct settings, admin_token_file) },
    { "access", "audit_entries", "10000", &count, offsetof(struct settings, audit_entries) },
    { "apply", "file", "off", &optional_path, offsetof(struct settings, apply_file) },
    { "sandbox", "kernel", "on", &on_or_off, offsetof(struct settings, kernel_wall) },
};

void settings_set_defaults(struct settings *settings)
{
    *settings = (struct settings){ 0 };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        known[i].kind->read(known[i].initial, (char *)settings + known[i].offset);
}

static bool opens_section(size_t index)
{
    return index == 0 || strcmp(known[index].section, known[index - 1].section) != 0;
}

void settings_print(const struct settings *settings, FILE *output)
{
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (opens_section(i))
            fprintf(output, "[%s]\n", known[i].section);
        fprintf(output, "%s = ", known[i].name);
        known[i].kind->print((const char *)settings + known[i].offset, output);
        fputc('\n', output);
    }
}

static const struct setting *find_setting(const char *section, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strcasecmp(section, known[i].section) == 0 && strcasecmp(name, known[i].name) == 0)
            return &known[i];
    return NULL;
}

bool settings_set(struct settings *settings, const char *section, const char *name, const char *value,
                  struct problem *problem)
{
    const struct setting *setting = find_setting(section, name);
    if (setting)
        return setting->kind->read(value, (char *)settings + setting->offset) ||
               problem_set(problem, 400, "%s is \"%s\"; it must be %s", name, value, setting->kind->expected);
    char names[1024] = "";
    for (size_t i = 0, length = 0; i < COUNT_OF(known); i++) {
        if (opens_section(i))
            length += (size_t)snprintf(names + length, sizeof names - length, " [%s]", known[i].section);
        length += (size_t)snprintf(names + length, sizeof names - length, " %s", known[i].name);
    }
    return problem_set(problem, 400, "there is no setting \"%s\" in [%s]; the settings are%s", name, section, names);
}

struct reading {
    struct settings *settings;
    FILE *file;
    int line, problem_line;
    int set_at[COUNT_OF(known)];
    struct problem problem;
};

/* Gives inih one line without its indent, which it would take to continue a value, and without its comment. */
static char *next_line(char *line, int size, void *context)
{
    struct reading *reading = context;
    AUTO_FREE char *whole = NULL;
    size_t capacity = 0;
    if (reading->problem_line || getline(&whole, &capacity, reading->file) < 0)
        return NULL;
    reading->line++;
    const char *start = whole + strspn(whole, " \t");
    const char *ending = strchrnul(start, '\r');
    if (ending[strspn(ending, "\r\n")])
        problem_set(&reading->problem, 400, "a line ends with CR alone; save the file with LF or CRLF");
    else if (snprintf(line, (size_t)size, "%.*s", (int)strcspn(start, "#;"), start) >= size - 1)
        problem_set(&reading->problem, 400, "the line is too long");
    else
        return line;
    reading->problem_line = reading->line;
    return NULL;
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;
    const struct setting *setting = find_setting(section, name);
    size_t length = value ? strlen(value) : 0;
    bool quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    char bare[INI_MAX_LINE];
    snprintf(bare, sizeof bare, "%.*s", (int)length - 2 * quoted, value ? value + quoted : "");
    if (setting && reading->set_at[setting - known]) {
        problem_set(&reading->problem, 400, "%s is already set on line %d", name, reading->set_at[setting - known]);
    } else if (settings_set(reading->settings, section, name, bare, &reading->problem)) {
        reading->set_at[setting - known] = reading->line;
        return 1;
    }
    reading->problem_line = reading->line;
    return 0;
}

bool settings_read(struct settings *settings, const char *path, struct problem *problem)
{
    struct reading reading = { .settings = settings, .file = fopen(path, "re") };
    if (!reading.file)
        return problem_from_errno(problem, "read", path);
    int bad_line = ini_parse_stream(next_line, &reading, on_setting, &reading);
    bool readable = !ferror(reading.file) || problem_from_errno(problem, "read", path);
    fclose(reading.file);
    if (bad_line != 0 && bad_line != reading.problem_line)
        return problem_set(problem, 400, "%s:%d: expected \"name = value\" or \"[section]\", in UTF-8", path, bad_line);
    if (reading.problem_line)
        return problem_set(problem, 400, "%s:%d: %s", path, reading.problem_line, reading.problem.detail);
    return readable;
}
