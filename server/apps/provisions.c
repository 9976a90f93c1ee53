#include "server/apps/provisions.h"

#include "server/access/secrets.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *secret_named_by(const json_t *value)
{
    return json_string_value(json_object_get(value, "secret"));
}

static bool gather_variables(char **next, const struct server *server, const char *tenant, const struct spec *spec,
                             struct problem *problem)
{
    for (char **variable = spec->environment; *variable; variable++)
        if (!(*next++ = strdup(*variable)))
            return problem_no_memory(problem);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(spec->document, "env"), name, value) {
        if (!secret_named_by(value))
            continue;
        const struct secret *secret = secret_find(server, tenant, secret_named_by(value), problem);
        if (!secret)
            return false;
        if (strlen(secret->value) != secret->length)
            return problem_set(problem, 422, "the secret \"%s\" holds a NUL byte, which no variable can; use a file",
                               secret_named_by(value));
        if (!(*next++ = format_text("%s=%s", name, secret->value)))
            return problem_no_memory(problem);
    }
    return true;
}

static bool gather_file(struct provided_file *file, const struct server *server, const char *tenant,
                        const json_t *value, struct problem *problem)
{
    if (json_is_string(value)) {
        file->bytes = strdup(json_string_value(value));
        file->length = json_string_length(value);
    } else if (secret_named_by(value)) {
        const struct secret *secret = secret_find(server, tenant, secret_named_by(value), problem);
        if (!secret)
            return false;
        if ((file->bytes = malloc(file->length = secret->length)))
            memcpy(file->bytes, secret->value, secret->length);
    } else {
        file->bytes = decode_base64(json_string_value(json_object_get(value, "base64")), &file->length);
    }
    return (file->path && file->bytes) || problem_no_memory(problem);
}

struct provisions *provisions_gather(const struct server *server, const char *tenant, const struct spec *spec,
                                     struct problem *problem)
{
    json_t *files = json_object_get(spec->document, "files");
    struct provisions *provisions = calloc(1, sizeof *provisions + json_object_size(files) * sizeof *provisions->files);
    size_t variable_count = json_object_size(json_object_get(spec->document, "env")) + 1;
    if (!provisions || !(provisions->environment = calloc(variable_count + 1, sizeof *provisions->environment))) {
        free(provisions);
        problem_no_memory(problem);
        return NULL;
    }
    bool is_whole = gather_variables(provisions->environment, server, tenant, spec, problem);
    const char *path;
    json_t *value;
    json_object_foreach (files, path, value) {
        struct provided_file *file = &provisions->files[provisions->file_count++];
        file->path = strdup(path);
        is_whole = is_whole && gather_file(file, server, tenant, value, problem);
    }
    if (is_whole)
        return provisions;
    provisions_free(provisions);
    return NULL;
}

void provisions_free(struct provisions *provisions)
{
    if (!provisions)
        return;
    for (char **variable = provisions->environment; *variable; variable++) {
        explicit_bzero(*variable, strlen(*variable));
        free(*variable);
    }
    for (struct provided_file *file = provisions->files; file < provisions->files + provisions->file_count; file++) {
        if (file->bytes)
            explicit_bzero(file->bytes, file->length);
        free(file->bytes);
        free(file->path);
    }
    free(provisions->environment);
    free(provisions);
}

uint64_t provisions_serial(const struct server *server, const char *tenant, const struct spec *spec)
{
    uint64_t serial = 0;
    const char *name;
    json_t *value;
    json_object_foreach (spec->secrets, name, value) {
        const struct secret *secret = secret_find(server, tenant, name, NULL);
        serial = GREATER(serial, secret ? secret->serial : 0);
    }
    return serial;
}

/* The app owns the directory, and may have left links in it to where only the server can write. So none is followed.
 * Moves `path` to its last part. */
static int open_parent(const char *app_directory, const char **path, bool makes)
{
    char name[PATH_MAX];
    int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int directory = open(format_path(name, "%s/data", app_directory), flags);
    for (const char *slash; directory >= 0 && (slash = strchr(*path, '/')); *path = slash + 1) {
        format_path(name, "%.*s", (int)(slash - *path), *path);
        int inner =
            makes && mkdirat(directory, name, 0700) != 0 && errno != EEXIST ? -1 : openat(directory, name, flags);
        int error = errno;
        close(directory);
        errno = error;
        directory = inner;
    }
    return directory;
}

static bool place(const struct provided_file *file, const char *app_directory, struct problem *problem)
{
    const char *name = file->path;
    int directory = open_parent(app_directory, &name, true);
    bool is_placed = (directory >= 0 && put_file_at(directory, name, file->bytes, file->length, 0600, false)) ||
                     problem_from_errno(problem, "put in the data directory the file", file->path);
    if (directory >= 0)
        close(directory);
    return is_placed;
}

static void take_away(const char *path, const char *app_directory)
{
    int directory = open_parent(app_directory, &path, false);
    if (directory < 0)
        return;
    unlinkat(directory, path, 0);
    close(directory);
}

/* The list of what has been placed is a JSON object, outside the app's reach. It is written before the files are. */
bool provisions_place(const struct provisions *provisions, const char *app_directory, struct problem *problem)
{
    char list_path[PATH_MAX];
    json_auto_t *old = json_load_file(format_path(list_path, "%s/placed.json", app_directory), 0, NULL);
    json_auto_t *wanted = json_object();
    size_t count = provisions ? provisions->file_count : 0;
    for (size_t i = 0; i < count; i++)
        if (json_object_set_new(wanted, provisions->files[i].path, json_true()) != 0)
            return problem_no_memory(problem);
    const char *path;
    json_t *value;
    json_object_foreach (old, path, value)
        if (!json_object_get(wanted, path))
            take_away(path, app_directory);
    if (count == 0)
        return !old || remove_tree(list_path, problem);
    AUTO_FREE char *text = json_dumps(wanted, JSON_SORT_KEYS);
    if (!text || !put_file_at(AT_FDCWD, list_path, text, strlen(text), 0600, false))
        return problem_from_errno(problem, "write", list_path);
    for (size_t i = 0; i < count; i++)
        if (!place(&provisions->files[i], app_directory, problem))
            return false;
    return true;
}
