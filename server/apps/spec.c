#include "server/apps/spec.h"

#include "server/front_door/routes.h"
#include "server/state/artifact.h"
#include "server/support/quantity.h"

#include <stdio.h>
#include <string.h>

static const char *const app_fields[] = {
    /* What an isolate sees comes first. */
    "artifact",    "classpath", "main_class", "args",    "java_options",  "env",          "files",  "port",
    "hosts",       "health",    "strategy",   "restart", "start_timeout", "stop_timeout", "limits", "callers",
    "sleep_after", "one_off",   "owner",      NULL
};
enum { ISOLATE_FIELD_COUNT = 8, MOST_HOSTS = 100, MOST_FILES = 100, LONGEST_FILE_PATH = 200 };

static const char *const limit_fields[] = { "memory", "cpu", "threads", "open_files", "disk", NULL };
static const char *const health_fields[] = { "path", "interval", "timeout", "failures", NULL };
static const char *const tenant_fields[] = { "limits", "weight", "grants", "outbound", "hosts", NULL };
static const char *const grants[] = { "native", "internals", "exec", NULL }; /* as the bits of enum grant */
static const char *const strategies[] = { [STRATEGY_OVERLAP] = "overlap", [STRATEGY_RECREATE] = "recreate", NULL };
static const char *const restart_policies[] = {
    [RESTART_ON_FAILURE] = "on-failure", [RESTART_ALWAYS] = "always", [RESTART_NEVER] = "never", NULL
};

static bool refuse(struct problem *problem, const char *field, const json_t *value, const char *expected)
{
    AUTO_FREE char *text = value ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) : NULL;
    return problem_set(problem, 400, "%s is %.200s; it must be %s", field, text ? text : "missing", expected);
}

static int index_in(const char *const *words, const char *word)
{
    for (int i = 0; word && words[i]; i++)
        if (strcmp(words[i], word) == 0)
            return i;
    return -1;
}

enum { WORD_LIST_BYTES = 320 };
static const char *one_of(const char *const *words, char text[WORD_LIST_BYTES])
{
    char *end = stpcpy(text, "one of ");
    for (; *words; words++)
        end = stpcpy(stpcpy(end, *words), words[1] ? ", " : "");
    return text;
}

static bool check_fields(const json_t *object, const char *what, const char *const *fields, struct problem *problem)
{
    if (!json_is_object(object))
        return refuse(problem, what, object, "an object");
    const char *name;
    json_t *value;
    char known[WORD_LIST_BYTES];
    json_object_foreach ((json_t *)object, name, value)
        if (index_in(fields, name) < 0)
            return problem_set(problem, 400, "unknown field \"%.200s\" in %s; use %s", name, what,
                               one_of(fields, known));
    return true;
}

static bool read_choice(const json_t *value, const char *field, const char *const *words, int *choice,
                        struct problem *problem)
{
    char expected[WORD_LIST_BYTES];
    *choice = index_in(words, json_string_value(value));
    return *choice >= 0 || refuse(problem, field, value, one_of(words, expected));
}

/* These three leave the result alone when the value is absent. */
static bool read_count(const json_t *value, const char *field, uint32_t most, uint32_t *count, struct problem *problem)
{
    if (!value)
        return true;
    char expected[64];
    snprintf(expected, sizeof expected, "a whole number from 1 to %u", most);
    *count = (uint32_t)json_integer_value(value);
    return (json_integer_value(value) >= 1 && json_integer_value(value) <= most) ||
           refuse(problem, field, value, expected);
}

static bool read_size(const json_t *value, const char *field, uint64_t *bytes, struct problem *problem)
{
    if (json_integer_value(value) > 0)
        *bytes = (uint64_t)json_integer_value(value);
    bool read = json_is_string(value) ? parse_size(json_string_value(value), bytes) : json_integer_value(value) > 0;
    return !value || (read && *bytes >= MIB) ||
           refuse(problem, field, value, "a size of at least 1M, such as \"64M\" or \"1.5G\"");
}

static bool read_cores(const json_t *value, double *cores, struct problem *problem)
{
    if (!value)
        return true;
    *cores = json_number_value(value);
    bool read = !json_is_string(value) || parse_cores(json_string_value(value), cores);
    return (read && *cores >= 0.01 && *cores <= 1024) ||
           refuse(problem, "limits.cpu", value, "from 0.01 to 1024 cores, such as 0.5 or \"500m\"");
}

static bool read_seconds(const json_t *document, const char *field, bool may_be_zero, double *seconds,
                         struct problem *problem)
{
    const json_t *value = json_object_get(document, field);
    if (!value)
        return true;
    *seconds = json_number_value(value);
    bool read = json_is_string(value) ? parse_duration(json_string_value(value), seconds) : json_is_number(value);
    return (read && (may_be_zero ? *seconds >= 0 : *seconds > 0) && *seconds <= 86400) ||
           refuse(problem, field, value,
                  may_be_zero ? "a number of seconds from 0 to 86400" : "a number of seconds above 0, at most 86400");
}

static bool read_limits(const json_t *object, struct app_limits *limits, struct problem *problem)
{
    return check_fields(object, "limits", limit_fields, problem) &&
           read_size(json_object_get(object, "memory"), "limits.memory", &limits->memory_bytes, problem) &&
           read_cores(json_object_get(object, "cpu"), &limits->cpu_cores, problem) &&
           read_count(json_object_get(object, "threads"), "limits.threads", 1000000, &limits->threads, problem) &&
           read_count(json_object_get(object, "open_files"), "limits.open_files", 1000000, &limits->open_files,
                      problem) &&
           read_size(json_object_get(object, "disk"), "limits.disk", &limits->disk_bytes, problem);
}

/* Leaves `skip` places at the front of the list. */
static bool read_strings(const json_t *document, const char *field, size_t skip, const char ***list,
                         struct problem *problem)
{
    const json_t *array = json_object_get(document, field);
    *list = calloc(skip + json_array_size(array) + 1, sizeof **list);
    if (!*list)
        return problem_no_memory(problem);
    bool strings = json_is_array(array);
    for (size_t i = 0; strings && i < json_array_size(array); i++) {
        (*list)[skip + i] = json_string_value(json_array_get(array, i));
        strings = (*list)[skip + i] != NULL;
    }
    return strings || refuse(problem, field, array, "a list of strings");
}

static bool read_code(struct spec *spec, struct problem *problem)
{
    static const char expected[] = "\"sha256:\" and 64 hex digits, as POST /v1/artifacts answers";
    const json_t *artifact = json_object_get(spec->document, "artifact");
    if (!json_is_string(artifact) || !artifact_is_name(json_string_value(artifact)))
        return refuse(problem, "artifact", artifact, expected);
    if (!read_strings(spec->document, "classpath", 1, &spec->artifacts, problem))
        return false;
    spec->artifacts[0] = json_string_value(artifact);
    for (const char **name = spec->artifacts + 1; *name; name++)
        if (!artifact_is_name(*name))
            return problem_set(problem, 400, "classpath holds \"%.200s\"; each entry must be %s", *name, expected);
    const json_t *main_class = json_object_get(spec->document, "main_class");
    spec->main_class = json_string_value(main_class);
    if (main_class && (json_string_length(main_class) == 0 || strchr("-@", spec->main_class[0])))
        return refuse(problem, "main_class", main_class, "a class name, such as \"com.example.Main\"");
    return read_strings(spec->document, "args", 0, &spec->arguments, problem) &&
           read_strings(spec->document, "java_options", 0, &spec->java_options, problem);
}

/* Whether the value is {"secret": NAME}. The name is noted. */
static bool read_secret(struct spec *spec, const json_t *value)
{
    const char *name = json_string_value(json_object_get(value, "secret"));
    return name && json_object_size(value) == 1 && is_plain_name(name) &&
           (spec->secrets || (spec->secrets = json_object())) &&
           json_object_set_new(spec->secrets, name, json_true()) == 0;
}

static bool is_file_path(const char *path)
{
    if (strlen(path) > LONGEST_FILE_PATH || strchr(path, '\\'))
        return false;
    for (const char *part = path, *end = part; *end || end == path; part = end + 1) {
        end = strchrnul(part, '/');
        if (end - part <= 2 && strspn(part, ".") >= (size_t)(end - part))
            return false;
    }
    return true;
}

static bool is_base64(const json_t *value)
{
    const char *text = json_string_value(json_object_get(value, "base64"));
    size_t length;
    AUTO_FREE char *bytes = text && json_object_size(value) == 1 ? decode_base64(text, &length) : NULL;
    return bytes != NULL;
}

static bool read_files(struct spec *spec, struct problem *problem)
{
    json_t *files = json_object_get(spec->document, "files");
    if (files && (!json_is_object(files) || json_object_size(files) > MOST_FILES))
        return refuse(problem, "files", files, "an object of at most 100 paths, such as {\"app.conf\": \"text\"}");
    const char *path;
    json_t *value;
    json_object_foreach (files, path, value) {
        if (!is_file_path(path))
            return problem_set(problem, 400,
                               "files has the path \"%.200s\"; it must lie within the data directory, such as "
                               "\"config/app.conf\", with no \"..\"",
                               path);
        if (!json_is_string(value) && !is_base64(value) && !read_secret(spec, value))
            return problem_set(problem, 400, "the file %s must be text, {\"base64\": DATA} or {\"secret\": NAME}",
                               path);
    }
    if (json_object_size(files) == 0)
        json_object_del(spec->document, "files");
    return true;
}

static bool read_environment(struct spec *spec, struct problem *problem)
{
    json_t *object = json_object_get(spec->document, "env");
    if (!json_is_object(object))
        return refuse(problem, "env", object, "an object, such as {\"NAME\": \"value\"}");
    char **next = spec->environment = calloc(json_object_size(object) + 2, sizeof *next);
    char port[8];
    snprintf(port, sizeof port, "%u", spec->port);
    if (!next || (spec->port && !(*next++ = format_text("PORT=%s", port))))
        return problem_no_memory(problem);
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (!*name || strchr(name, '='))
            return problem_set(problem, 400, "env has the name \"%.200s\"; it must not be empty or hold \"=\"", name);
        bool is_port = spec->port && strcmp(name, "PORT") == 0;
        if (!is_port && read_secret(spec, value))
            continue;
        if (!json_is_string(value))
            return problem_set(
                problem, 400, "env.%.200s is not a string; put its value in quotes, or write {\"secret\": NAME}", name);
        if (is_port) {
            if (strcmp(json_string_value(value), port) != 0)
                return refuse(problem, "env.PORT", value, "the same as port, or left out");
        } else if (!(*next++ = format_text("%s=%s", name, json_string_value(value)))) {
            return problem_no_memory(problem);
        }
    }
    return true;
}

static bool read_hosts(struct spec *spec, struct problem *problem)
{
    json_t *array = json_object_get(spec->document, "hosts");
    if (json_array_size(array) > MOST_HOSTS)
        return problem_set(problem, 400, "hosts has more than %d names", MOST_HOSTS);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *given = json_string_value(json_array_get(array, i));
        char host[ROUTE_BYTES];
        if (!given || !route_parse(given, host))
            return refuse(problem, "an entry of hosts", json_array_get(array, i),
                          "a host name with no scheme, port or wildcard, such as \"shop.example.com\", "
                          "or one with a path prefix, such as \"example.com/api\"");
        if (json_array_set_new(array, i, json_string(host)) != 0)
            return problem_no_memory(problem);
    }
    return read_strings(spec->document, "hosts", 0, &spec->hosts, problem);
}

static bool read_callers(struct spec *spec, struct problem *problem)
{
    if (!json_object_get(spec->document, "callers"))
        return true;
    if (!read_strings(spec->document, "callers", 0, &spec->callers, problem))
        return false;
    for (const char **rule = spec->callers; *rule; rule++)
        if (rule - spec->callers == MOST_HOSTS || !caller_rule_is_valid(*rule))
            return problem_set(problem, 400,
                               "callers holds \"%.200s\"; it takes up to %d of \"APP\", \"*\", \"TENANT/APP\" and "
                               "\"TENANT/*\"",
                               *rule, MOST_HOSTS);
    return true;
}

static bool read_health(struct spec *spec, struct problem *problem)
{
    const json_t *health = json_object_get(spec->document, "health");
    if (health && !check_fields(health, "health", health_fields, problem))
        return false;
    const json_t *path = json_object_get(health, "path");
    spec->health_interval = spec->health_timeout = 10;
    spec->health_failures = 3;
    if (!read_seconds(health, "interval", true, &spec->health_interval, problem) ||
        !read_seconds(health, "timeout", false, &spec->health_timeout, problem) ||
        !read_count(json_object_get(health, "failures"), "health.failures", 1000, &spec->health_failures, problem))
        return false;
    if (!path)
        return true;
    spec->health_path = json_string_value(path);
    const char *end = spec->health_path;
    while (end && *end > ' ' && *end < 0x7f)
        end++;
    if (!end || *end || spec->health_path[0] != '/')
        return refuse(problem, "health.path", path, "a URL path, such as \"/health\"");
    return spec->port || problem_set(problem, 400, "health.path needs a port; set the port that the app binds");
}

static bool read_lifetime(struct spec *spec, struct problem *problem)
{
    const json_t *one_off = json_object_get(spec->document, "one_off");
    const json_t *owner = json_object_get(spec->document, "owner");
    if (one_off && !json_is_boolean(one_off))
        return refuse(problem, "one_off", one_off, "true or false");
    if (owner && !(json_is_string(owner) && is_plain_name(json_string_value(owner))))
        return refuse(problem, "owner", owner, PLAIN_NAME_RULE);
    spec->is_one_off = json_is_true(one_off);
    return read_seconds(spec->document, "sleep_after", false, &spec->sleep_after, problem) &&
           (spec->sleep_after == 0 || spec->port ||
            problem_set(problem, 400, "sleep_after needs a port, as only a request wakes an app; set the port"));
}

static bool read_app(struct spec *spec, struct problem *problem)
{
    const json_t *document = spec->document;
    uint32_t port = 0;
    int strategy;
    int restart;
    if (!read_count(json_object_get(document, "port"), "port", UINT16_MAX, &port, problem) ||
        !read_choice(json_object_get(document, "strategy"), "strategy", strategies, &strategy, problem) ||
        !read_choice(json_object_get(document, "restart"), "restart", restart_policies, &restart, problem))
        return false;
    spec->port = (uint16_t)port;
    spec->strategy = strategy;
    spec->restart = restart;
    return read_code(spec, problem) && read_environment(spec, problem) && read_hosts(spec, problem) &&
           read_callers(spec, problem) && read_health(spec, problem) && read_files(spec, problem) &&
           read_lifetime(spec, problem) &&
           read_seconds(document, "start_timeout", false, &spec->start_timeout, problem) &&
           read_seconds(document, "stop_timeout", true, &spec->stop_timeout, problem) &&
           read_limits(json_object_get(document, "limits"), &spec->limits, problem);
}

/* Its depth is bounded by the parser's. */
json_t *merge_patch(const json_t *target, const json_t *patch) /* NOLINT(misc-no-recursion) */
{
    if (!json_is_object(patch))
        return json_deep_copy(patch);
    json_auto_t *merged = json_is_object(target) ? json_deep_copy(target) : json_object();
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)patch, name, value) {
        if (json_is_null(value))
            json_object_del(merged, name);
        else if (json_object_set_new(merged, name, merge_patch(json_object_get(merged, name), value)) != 0)
            return NULL;
    }
    return json_incref(merged);
}

/* A new document in which whatever is absent or null has its default. Takes over `defaults`. */
static json_t *fill_in(const json_t *given, json_t *defaults)
{
    json_auto_t *without_nulls = merge_patch(NULL, given);
    json_t *filled = defaults && without_nulls ? merge_patch(defaults, without_nulls) : NULL;
    json_decref(defaults);
    return filled;
}

bool spec_check_names(const json_t *given, struct problem *problem)
{
    const json_t *limits = json_object_get(given, "limits");
    const json_t *health = json_object_get(given, "health");
    return check_fields(given, "the app", app_fields, problem) &&
           (!json_is_object(limits) || check_fields(limits, "limits", limit_fields, problem)) &&
           (!json_is_object(health) || check_fields(health, "health", health_fields, problem));
}

struct spec *spec_parse(const json_t *given, const char *tenant, const char *name, struct problem *problem)
{
    if (!spec_check_names(given, problem))
        return NULL;
    struct spec *spec = calloc(1, sizeof *spec);
    if (!spec) {
        problem_no_memory(problem);
        return NULL;
    }
    spec->references = 1;
    json_t *host = strcmp(tenant, "default") == 0 ? json_sprintf("%s.localhost", name)
                                                  : json_sprintf("%s.%s.localhost", name, tenant);
    spec->document =
        fill_in(given, json_pack("{s[] s[] s[] s{} s[o] ss ss si si s{ss}}", "classpath", "args", "java_options", "env",
                                 "hosts", host, "strategy", "overlap", "restart", "on-failure", "start_timeout", 60,
                                 "stop_timeout", 10, "limits", "memory", "256M"));
    if (spec->document ? read_app(spec, problem) : problem_no_memory(problem))
        return spec;
    spec_release(spec);
    return NULL;
}

struct spec *spec_retain(struct spec *spec)
{
    spec->references++;
    return spec;
}

void spec_release(struct spec *spec)
{
    if (!spec || --spec->references > 0)
        return;
    for (char **variable = spec->environment; variable && *variable; variable++)
        free(*variable);
    free(spec->environment);
    free(spec->artifacts);
    free(spec->arguments);
    free(spec->java_options);
    free(spec->hosts);
    free(spec->callers);
    json_decref(spec->secrets);
    json_decref(spec->document);
    free(spec);
}

bool spec_same_isolate(const struct spec *one, const struct spec *other)
{
    for (size_t i = 0; i < ISOLATE_FIELD_COUNT; i++) {
        const json_t *first = json_object_get(one->document, app_fields[i]);
        const json_t *second = json_object_get(other->document, app_fields[i]);
        if (first != second && !json_equal(first, second))
            return false;
    }
    return true;
}

bool tenant_read_permissions(const json_t *tenant, struct app_permissions *permissions, struct outbound_rule *rules,
                             struct problem *problem)
{
    const json_t *granted = json_object_get(tenant, "grants"), *outbound = json_object_get(tenant, "outbound");
    if (!json_is_array(granted))
        return refuse(problem, "grants", granted, "a list of strings");
    for (size_t i = 0; i < json_array_size(granted); i++) {
        int grant;
        if (!read_choice(json_array_get(granted, i), "a grant", grants, &grant, problem))
            return false;
        permissions->grants |= 1U << grant;
    }
    if (!json_is_array(outbound) || json_array_size(outbound) > MOST_OUTBOUND_RULES)
        return refuse(problem, "outbound", outbound, "a list of at most 256 strings");
    permissions->rules = rules;
    permissions->rule_count = json_array_size(outbound);
    for (size_t i = 0; i < permissions->rule_count; i++)
        if (!outbound_rule_parse(json_string_value(json_array_get(outbound, i)), &rules[i]))
            return refuse(problem, "an outbound rule", json_array_get(outbound, i),
                          "like \"allow 127.0.0.1 port 5432\", \"deny 10.0.0.0/8\" or \"deny any port 1-1023\"");
    return true;
}

bool tenant_read_limits(const json_t *tenant, struct app_limits *limits, uint32_t *weight, struct problem *problem)
{
    return read_limits(json_object_get(tenant, "limits"), limits, problem) &&
           read_count(json_object_get(tenant, "weight"), "weight", 100, weight, problem);
}

static bool check_host_patterns(const json_t *list, struct problem *problem)
{
    bool is_valid = json_is_array(list) && json_array_size(list) <= MOST_HOSTS;
    for (size_t i = 0; is_valid && i < json_array_size(list); i++) {
        const char *pattern = json_string_value(json_array_get(list, i));
        is_valid = pattern && is_host_name(pattern + (strncmp(pattern, "*.", 2) == 0 ? 2 : 0));
    }
    return !list || is_valid ||
           refuse(problem, "hosts", list, "a list of at most 100 lower-case names, such as \"*.example.com\"");
}

json_t *tenant_parse(const json_t *given, struct problem *problem)
{
    if (!check_fields(given, "the tenant", tenant_fields, problem))
        return NULL;
    json_auto_t *tenant = fill_in(given, json_pack("{s{} si s[] s[]}", "limits", "weight", 1, "grants", "outbound"));
    struct app_limits limits;
    uint32_t weight;
    if (!(tenant ? tenant_read_limits(tenant, &limits, &weight, problem) : problem_no_memory(problem)))
        return NULL;
    if (!check_host_patterns(json_object_get(tenant, "hosts"), problem))
        return NULL;
    struct outbound_rule rules[MOST_OUTBOUND_RULES];
    return tenant_read_permissions(tenant, &(struct app_permissions){ 0 }, rules, problem) ? json_incref(tenant) : NULL;
}

json_t *tenant_settings(const json_t *description)
{
    json_t *settings = json_object();
    for (const char *const *field = tenant_fields; *field; field++)
        json_object_set(settings, *field, json_object_get(description, *field));
    return settings;
}
