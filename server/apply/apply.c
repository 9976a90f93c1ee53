#include "server/apply/apply.h"

#include "server/apply/declaration.h"
#include "server/apply/fetch.h"
#include "server/apps/spec.h"
#include "server/client/commands.h"
#include "server/client/display.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <string.h>

struct application {
    struct invocation *invocation;
    struct declaration declaration;
    const char *scratch;
    json_t *artifacts; /* the keys name those that the server has */
    json_t *apps;      /* "tenant/name" to the status of each that the server has and the file has not yet named */
    uint64_t upload_size;
    char action[512];
};

static bool act(struct application *application, const char *done, const char *planned)
{
    COPY_TEXT(application->action, application->invocation->dry_run ? planned : done);
    return !application->invocation->dry_run;
}

static bool put(struct invocation *invocation, const char *pattern, struct remote_request request, int tolerated)
{
    char path[PATH_MAX];
    request.method = "PUT";
    request.path = invocation_path(path, invocation, pattern);
    return invocation_send(invocation, &request, tolerated);
}

static void name_differences(struct application *application, json_t *old, json_t *new)
{
    json_auto_t *both = json_copy(new);
    json_object_update_missing(both, old);
    const char *key, *separator = ": ";
    json_t *value;
    json_object_foreach (both, key, value) {
        size_t length = strlen(application->action);
        if (json_equal(json_object_get(old, key), json_object_get(new, key)))
            continue;
        snprintf(application->action + length, sizeof application->action - length, "%s%s", separator, key);
        separator = ", ";
    }
}

static bool apply_tenant(struct application *application, const json_t *entry)
{
    struct invocation *invocation = application->invocation;
    if (!invocation_ask(invocation, "GET", "/v1/tenants/%n", 404))
        return false;
    bool is_new = invocation->response.status == 404;
    json_auto_t *old = tenant_settings(is_new ? NULL : invocation->response.document);
    json_t *settings = json_object_get(entry, "settings");
    if (json_equal(old, settings))
        return true;
    bool goes_on =
        is_new ? act(application, "created", "would be created") : act(application, "changed", "would change");
    if (!is_new)
        name_differences(application, old, settings);
    return !goes_on || put(invocation, "/v1/tenants/%n", (struct remote_request){ .document = settings }, 0);
}

static bool apply_secret(struct application *application, const json_t *entry)
{
    struct invocation *invocation = application->invocation;
    struct remote_request request = { 0 };
    AUTO_FREE char *value = decode_base64(text_of(entry, "base64"), &request.byte_count);
    request.bytes = value;
    if (!(invocation->dry_run ? put(invocation, TENANT_PATH "/secrets/%n?dry_run=true", request, 404)
                              : invocation_make_tenant_if_missing(invocation) &&
                                    put(invocation, TENANT_PATH "/secrets/%n", request, 0)))
        return false;
    if (!json_is_false(json_object_get(invocation->response.document, "changed")))
        act(application, "set", "would be set");
    return true;
}

static bool provide(struct application *application, const char *name)
{
    struct invocation *invocation = application->invocation;
    const json_t *source = json_object_get(application->declaration.sources, name);
    if (!source || json_object_get(application->artifacts, name))
        return true;
    const char *url = json_string_value(json_object_get(source, "url"));
    FILE *file =
        url ? fetch_artifact(url, name, application->upload_size, application->scratch, &invocation->problem) : NULL;
    json_t *uploaded = !url   ? invocation_upload_path(invocation, text_of(source, "path"))
                       : file ? invocation_upload(invocation, file, url)
                              : NULL;
    if (file)
        fclose(file);
    return json_object_set_new(application->artifacts, name, uploaded) == 0;
}

static bool apply_app(struct application *application, const json_t *entry)
{
    struct invocation *invocation = application->invocation;
    char key[PATH_MAX];
    json_auto_t *status = json_incref(json_object_get(application->apps, invocation_path(key, invocation, "%t/%n")));
    json_object_del(application->apps, key);
    json_t *old = json_object_get(status, "spec"), *spec = json_object_get(entry, "spec"), *library;
    if (json_equal(old, spec) && !json_is_true(json_object_get(status, "secrets_changed")))
        return true;
    bool goes_on = !old ? act(application, "created", "would be created")
                   : json_equal(old, spec)
                       ? act(application, "restarted for its secrets", "would restart for its secrets")
                       : act(application, "changed", "would change");
    if (old)
        name_differences(application, old, spec);
    size_t index;
    json_array_foreach (json_object_get(spec, "classpath"), index, library)
        if (goes_on && !provide(application, json_string_value(library)))
            return false;
    return !goes_on ||
           (provide(application, text_of(spec, "artifact")) && (old || invocation_make_tenant_if_missing(invocation)) &&
            put(invocation, APP_PATH, (struct remote_request){ .document = spec }, 0));
}

static bool remove_app(struct application *application, UNUSED const json_t *entry)
{
    return !act(application, "removed", "would be removed") ||
           invocation_ask(application->invocation, "DELETE", APP_PATH, 404);
}

static bool survey(struct application *application)
{
    struct invocation *invocation = application->invocation;
    size_t index;
    json_t *item;
    if (!invocation_ask(invocation, "GET", "/v1/server", 0))
        return false;
    application->upload_size = (uint64_t)integer_of(invocation->response.document, "upload_size");
    if (!invocation_ask(invocation, "GET", "/v1/artifacts", 0))
        return false;
    json_array_foreach (json_object_get(invocation->response.document, "artifacts"), index, item)
        json_object_set_new(application->artifacts, text_of(item, "artifact"), json_true());
    return true;
}

static bool list_apps(struct application *application)
{
    struct invocation *invocation = application->invocation;
    char key[PATH_MAX];
    size_t index;
    json_t *item;
    if (!invocation_ask(invocation, "GET", "/v1/apps", 0))
        return false;
    json_array_foreach (json_object_get(invocation->response.document, "apps"), index, item)
        json_object_set(application->apps, format_path(key, "%s/%s", text_of(item, "tenant"), text_of(item, "name")),
                        item);
    return true;
}

/* Returns how many failed. */
static size_t apply_each(struct application *application, const char *subject_pattern, const json_t *entries,
                         bool (*apply)(struct application *, const json_t *entry), teller *tell)
{
    struct invocation *invocation = application->invocation;
    size_t index, failures = 0;
    const json_t *entry;
    json_array_foreach (entries, index, entry) {
        char subject[PATH_MAX];
        invocation->tenant = text_of(entry, "tenant");
        invocation->name = text_of(entry, "name");
        application->action[0] = '\0';
        bool went_well = apply(application, entry);
        tell(invocation_path(subject, invocation, subject_pattern), application->action,
             went_well ? NULL : invocation->problem.detail);
        failures += !went_well;
    }
    return failures;
}

/* Those of the file's owner that it no longer names. */
static json_t *find_leftovers(const struct application *application)
{
    json_t *leftovers = json_array(), *status;
    const char *key;
    json_object_foreach (application->apps, key, status)
        if (json_equal(json_object_get(json_object_get(status, "spec"), "owner"), application->declaration.owner))
            json_array_append(leftovers, status);
    return leftovers;
}

static bool apply_all(struct application *application, teller *tell)
{
    struct invocation *invocation = application->invocation;
    const struct declaration *declaration = &application->declaration;
    if (invocation->prune && !declaration->owner)
        return problem_set(&invocation->problem, 400,
                           "--prune needs the file to have an owner, which marks its apps; add \"owner: NAME\"") ||
               invocation_fail(invocation, EXIT_USAGE);
    if (!survey(application))
        return false;
    size_t failures = apply_each(application, "tenant %n", declaration->tenants, apply_tenant, tell);
    failures += apply_each(application, "secret %t/%n", declaration->secrets, apply_secret, tell);
    if (!list_apps(application))
        return false;
    failures += apply_each(application, "app %t/%n", declaration->apps, apply_app, tell);
    /* An app that failed may be the successor of one that would go. */
    json_auto_t *leftovers = invocation->prune && failures == 0 ? find_leftovers(application) : NULL;
    failures += apply_each(application, "app %t/%n", leftovers, remove_app, tell);
    return failures == 0 ||
           problem_set(&invocation->problem, 422, "%zu of the file's entries could not be applied", failures) ||
           invocation_fail(invocation, EXIT_REFUSED);
}

bool apply_file(struct invocation *invocation, const char *scratch, teller *tell)
{
    json_auto_t *artifacts = json_object(), *apps = json_object();
    struct application application = {
        .invocation = invocation, .scratch = scratch, .artifacts = artifacts, .apps = apps
    };
    const char *path = invocation->name, *tenant = invocation->tenant;
    bool is_applied = declaration_read(&application.declaration, path, invocation_tenant(invocation),
                                       invocation->default_owner, &invocation->problem)
                          ? apply_all(&application, tell)
                          : invocation_fail(invocation, EXIT_USAGE);
    invocation->name = path;
    invocation->tenant = tenant;
    declaration_free(&application.declaration);
    return is_applied;
}

static void print_outcome(const char *subject, const char *action, const char *failure)
{
    if (failure)
        print_failure(subject, failure);
    else
        printf("%s: %s\n", subject, *action ? action : "unchanged");
    fflush(stdout);
}

bool command_apply(struct invocation *invocation)
{
    const char *scratch = getenv("TMPDIR");
    invocation->json = false;
    return apply_file(invocation, scratch && *scratch ? scratch : "/tmp", print_outcome);
}
