#include "server/apply/declaration.h"

#include "server/access/secrets.h"
#include "server/apply/yaml.h"
#include "server/apps/spec.h"
#include "server/client/invocation.h"
#include "server/state/artifact.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

struct reading {
    struct declaration *declaration;
    struct yaml_file file;
    const char *tenant;
    json_t *seen; /* "list/tenant/name" */
    struct problem *problem;
};

PRINTF_LIKE(4, 5)
static bool refuse(struct reading *reading, const json_t *object, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reading->problem->detail, sizeof reading->problem->detail, format, arguments);
    va_end(arguments);
    return yaml_blame(&reading->file, object, key, reading->problem);
}

static void lower(json_t *string)
{
    AUTO_FREE char *text = json_is_string(string) ? strdup(json_string_value(string)) : NULL;
    for (char *letter = text; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (text)
        json_string_set(string, text);
}

/* The values of these fields mean the same in any letter case. */
static void lower_words(json_t *entry)
{
    static const char *const fields[] = { "tenant", "strategy", "restart", "grants", "outbound", "callers", "sha256" };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        json_t *value = json_object_get(entry, fields[i]);
        lower(value);
        for (size_t j = 0; j < json_array_size(value); j++)
            lower(json_array_get(value, j));
    }
}

static char *beside_file(char path[PATH_MAX], const struct reading *reading, const char *name)
{
    const char *slash = strrchr(reading->file.path, '/');
    return format_path(path, "%.*s%s", slash && name[0] != '/' ? (int)(slash + 1 - reading->file.path) : 0,
                       reading->file.path, name);
}

/* Returns {tenant, name}, and leaves in `rest` a copy of the entry without them. */
static json_t *read_identity(struct reading *reading, const char *list, json_t *entry, json_t **rest)
{
    bool is_secret = strcmp(list, "secrets") == 0;
    lower_words(entry);
    if (!is_secret)
        lower(json_object_get(entry, "name"));
    const char *name = json_string_value(json_object_get(entry, "name"));
    const char *tenant =
        json_object_get(entry, "tenant") ? json_string_value(json_object_get(entry, "tenant")) : reading->tenant;
    char key[PATH_MAX];
    json_t *identity = NULL;
    if (!name || !(is_secret ? is_plain_name : is_dns_label)(name))
        refuse(reading, json_is_object(entry) ? entry : reading->file.root, json_is_object(entry) ? "name" : list,
               "each of %s needs a name of %s", list,
               is_secret ? PLAIN_NAME_RULE : "1 to 63 letters, digits and inner hyphens");
    else if (!tenant || !is_dns_label(tenant))
        refuse(reading, entry, "tenant", "a tenant's name is 1 to 63 letters, digits and inner hyphens");
    else if (json_object_get(reading->seen, format_path(key, "%s/%s/%s", list, tenant, name)))
        refuse(reading, entry, "name", "%s is declared twice", name);
    else if (json_object_set_new(reading->seen, key, json_true()) == 0 && (*rest = json_deep_copy(entry)))
        identity = json_pack("{ss ss}", "tenant", tenant, "name", name);
    json_object_del(*rest, "name");
    json_object_del(*rest, "tenant");
    return identity;
}

typedef json_t *checker(const json_t *document, const json_t *identity, struct problem *problem);

static json_t *check_tenant(const json_t *document, UNUSED const json_t *identity, struct problem *problem)
{
    return tenant_parse(document, problem);
}

static json_t *check_app(const json_t *document, const json_t *identity, struct problem *problem)
{
    struct spec *spec = spec_parse(document, json_string_value(json_object_get(identity, "tenant")),
                                   json_string_value(json_object_get(identity, "name")), problem);
    json_t *filled = spec ? json_incref(spec->document) : NULL;
    spec_release(spec);
    return filled;
}

/* The field at fault is the one without which the complaint changes. */
static json_t *check_entry(struct reading *reading, const json_t *entry, json_t *document, const json_t *identity,
                           checker *check)
{
    json_t *filled = check(document, identity, reading->problem), *value;
    const char *key, *culprit = NULL;
    json_object_foreach (filled ? NULL : document, key, value) {
        json_auto_t *without = json_copy(document);
        json_object_del(without, key);
        struct problem other = { 0 };
        json_decref(check(without, identity, &other));
        if (strcmp(other.detail, reading->problem->detail) != 0 && strcmp(key, "artifact") != 0 &&
            (!culprit || strstr(reading->problem->detail, key)))
            culprit = key;
    }
    if (!filled)
        yaml_blame(&reading->file, entry, culprit, reading->problem);
    return filled;
}

static bool read_tenant(struct reading *reading, const json_t *entry, json_t *document, json_t *result)
{
    return json_object_set_new(result, "settings", check_entry(reading, entry, document, result, check_tenant)) == 0;
}

static bool read_secret(struct reading *reading, const json_t *entry, json_t *document, json_t *result)
{
    const char *file = json_string_value(json_object_get(document, "file"));
    const char *variable = json_string_value(json_object_get(document, "env"));
    if (json_object_size(document) != 1 || (!file && !variable))
        return refuse(reading, entry, NULL, "a secret takes its value from either file: PATH or env: VARIABLE");
    const char *value = file ? "" : getenv(variable);
    if (!value)
        return refuse(reading, entry, "env", "the variable %.200s is not set", variable);
    char path[PATH_MAX];
    size_t length = strlen(value);
    AUTO_FREE char *bytes =
        file ? read_whole_file(beside_file(path, reading, file), MOST_SECRET_BYTES, &length, reading->problem)
             : strdup(value);
    AUTO_FREE char *encoded = bytes ? encode_base64(bytes, length) : NULL;
    return json_object_set_new(result, "base64", json_string(encoded)) == 0 ||
           yaml_blame(&reading->file, entry, "file", reading->problem);
}

/* The artifact's name, from that name, a path, or {url, sha256}. */
static json_t *read_source(struct reading *reading, json_t *value)
{
    const char *text = json_string_value(value), *url = NULL, *hash = NULL;
    char name[ARTIFACT_NAME_BYTES + 1], path[PATH_MAX];
    lower_words(value);
    if (text && strncasecmp(text, "sha256:", strlen("sha256:")) == 0) {
        lower(value);
        return json_incref(value);
    }
    if (text && !strstr(text, "://")) {
        FILE *file = fopen(beside_file(path, reading, text), "re");
        bool is_named = file && artifact_name_of_file(file, name);
        if (!is_named)
            problem_from_errno(reading->problem, "read", path);
        if (file)
            fclose(file);
        return is_named && json_object_set_new(reading->declaration->sources, name,
                                               json_pack("{so}", "path", json_string_nocheck(path))) == 0
                   ? json_string(name)
                   : NULL;
    }
    json_unpack(value, "{ss ss !}", "url", &url, "sha256", &hash);
    snprintf(name, sizeof name, "sha256:%s", hash ? hash : "");
    if (url && json_object_size(value) == 2 && artifact_is_name(name))
        return json_object_set_new(reading->declaration->sources, name, json_pack("{ss}", "url", url)) == 0
                   ? json_string(name)
                   : NULL;
    problem_set(reading->problem, 400,
                "a JAR is a path, an uploaded sha256:HEX, or {url: URL, sha256: HEX} with 64 hex digits");
    return NULL;
}

static bool read_app(struct reading *reading, const json_t *entry, json_t *document, json_t *result)
{
    json_t *class_path = json_object_get(document, "classpath"), *files = json_object_get(document, "files"), *value;
    const char *name;
    size_t index;
    if (!json_object_get(document, "artifact"))
        return refuse(reading, entry, NULL, "the app has no artifact; name its JAR");
    if (json_object_set_new(document, "artifact", read_source(reading, json_object_get(document, "artifact"))) != 0)
        return yaml_blame(&reading->file, entry, "artifact", reading->problem);
    json_array_foreach (class_path, index, value)
        if (json_array_set_new(class_path, index, read_source(reading, value)) != 0)
            return yaml_blame(&reading->file, entry, "classpath", reading->problem);
    json_object_foreach (files, name, value) {
        const char *local = json_object_size(value) == 1 ? json_string_value(json_object_get(value, "file")) : NULL;
        char path[PATH_MAX];
        if (local &&
            json_object_set_new(files, name, file_to_json(beside_file(path, reading, local), reading->problem)) != 0)
            return yaml_blame(&reading->file, json_object_get(entry, "files"), name, reading->problem);
    }
    if (reading->declaration->owner)
        json_object_set(document, "owner", reading->declaration->owner);
    return json_object_set_new(result, "spec", check_entry(reading, entry, document, result, check_app)) == 0;
}

static bool read_list(struct reading *reading, const char *name, json_t *results,
                      bool (*read)(struct reading *, const json_t *entry, json_t *document, json_t *result))
{
    json_t *list = json_object_get(reading->file.root, name), *entry;
    if (list && !json_is_array(list) && !json_is_null(list))
        return refuse(reading, reading->file.root, name, "%s must be a list, whose entries begin with \"- name:\"",
                      name);
    size_t index;
    json_array_foreach (list, index, entry) {
        json_auto_t *document = NULL, *result = read_identity(reading, name, entry, &document);
        if (!result || !read(reading, entry, document, result) || json_array_append(results, result) != 0)
            return false;
    }
    return true;
}

static bool read_top(struct reading *reading)
{
    struct declaration *declaration = reading->declaration;
    json_t *root = reading->file.root, *value;
    const char *key;
    if (!json_is_object(root))
        return refuse(reading, root, NULL, "the file must hold keys, such as \"apps:\"");
    json_object_foreach (root, key, value) {
        if (strcmp(key, "owner") == 0 && !(json_is_string(value) && is_plain_name(json_string_value(value))))
            return refuse(reading, root, key, "owner must be " PLAIN_NAME_RULE);
        if (strcmp(key, "owner") != 0 && strcmp(key, "tenants") != 0 && strcmp(key, "secrets") != 0 &&
            strcmp(key, "apps") != 0 && strncmp(key, "x-", 2) != 0)
            return refuse(reading, root, key, "unknown key \"%.200s\"; use owner, tenants, secrets or apps", key);
    }
    if (json_object_get(root, "owner")) {
        json_decref(declaration->owner);
        declaration->owner = json_incref(json_object_get(root, "owner"));
    }
    return read_list(reading, "tenants", declaration->tenants, read_tenant) &&
           read_list(reading, "secrets", declaration->secrets, read_secret) &&
           read_list(reading, "apps", declaration->apps, read_app);
}

bool declaration_read(struct declaration *declaration, const char *path, const char *tenant, const char *owner,
                      struct problem *problem)
{
    static const char *const verbatim[] = { "env",    "files", "args", "java_options", "name", "tenant",
                                            "sha256", "owner", NULL };
    *declaration = (struct declaration){ json_string(owner), json_array(), json_array(), json_array(), json_object() };
    json_auto_t *seen = json_object();
    struct reading reading = { .declaration = declaration, .tenant = tenant, .seen = seen, .problem = problem };
    bool is_read = yaml_read(&reading.file, path, verbatim, problem) && read_top(&reading);
    yaml_free(&reading.file);
    return is_read;
}

void declaration_free(struct declaration *declaration)
{
    json_decref(declaration->owner);
    json_decref(declaration->tenants);
    json_decref(declaration->secrets);
    json_decref(declaration->apps);
    json_decref(declaration->sources);
}
