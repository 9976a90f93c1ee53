#include "server/client/invocation.h"

#include "server/apps/spec.h"
#include "server/client/commands.h"
#include "server/client/display.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <event2/http.h>
#include <string.h>
#include <sys/stat.h>

void invocation_free(struct invocation *invocation)
{
    json_decref(invocation->patch);
    json_decref(invocation->query);
    json_decref(invocation->libraries);
    remote_response_free(&invocation->response);
    remote_close(&invocation->remote);
}

const char *invocation_tenant(const struct invocation *invocation)
{
    return invocation->tenant ? invocation->tenant : invocation->remote.tenant ? invocation->remote.tenant : "default";
}

bool invocation_fail(struct invocation *invocation, enum exit_code code)
{
    invocation->exit_code = code;
    return false;
}

bool invocation_send(struct invocation *invocation, const struct remote_request *request, int tolerated)
{
    const struct remote_response *response = &invocation->response;
    if (!remote_call(&invocation->remote, request, &invocation->response, &invocation->problem))
        return invocation_fail(invocation, EXIT_UNREACHABLE);
    if (response->status / 100 == 2 || response->status == tolerated)
        return true;
    if (invocation->json && response->text)
        fputs(response->text, stdout);
    if (*text_of(response->document, "detail"))
        problem_set(&invocation->problem, response->status, "%s", text_of(response->document, "detail"));
    else
        problem_set(&invocation->problem, response->status, "%s answered %d; is it Sunda's control plane?",
                    invocation->remote.url, response->status);
    return invocation_fail(invocation, EXIT_REFUSED);
}

/* Names have been checked, so they are short and need no escaping. */
char *invocation_path(char path[PATH_MAX], const struct invocation *invocation, const char *pattern)
{
    char *end = path;
    for (; *pattern; pattern++) {
        if (*pattern != '%') {
            *end++ = *pattern;
        } else if (*++pattern != 's') {
            end = stpcpy(end, *pattern == 't' ? invocation_tenant(invocation) : invocation->name);
        } else {
            bool has_app = invocation->name && invocation->command->subject == SUBJECT_APP;
            if (invocation->tenant || invocation->remote.tenant || has_app)
                end = stpcpy(stpcpy(end, "/tenants/"), invocation_tenant(invocation));
            if (has_app)
                end = stpcpy(stpcpy(end, "/apps/"), invocation->name);
        }
    }
    *end = '\0';
    return path;
}

bool invocation_ask(struct invocation *invocation, const char *method, const char *pattern, int tolerated)
{
    char path[PATH_MAX];
    return invocation_send(
        invocation, &(struct remote_request){ method, .path = invocation_path(path, invocation, pattern) }, tolerated);
}

bool invocation_call(struct invocation *invocation, struct remote_request request)
{
    char path[PATH_MAX];
    request.method = request.method ? request.method : invocation->command->method;
    request.path = invocation_path(path, invocation, invocation->command->path);
    const char *name;
    json_t *value;
    json_object_foreach (invocation->query, name, value) {
        AUTO_FREE char *encoded = evhttp_encode_uri(json_string_value(value));
        size_t length = strlen(path);
        snprintf(path + length, sizeof path - length, "%c%s=%s", strchr(path, '?') ? '&' : '?', name,
                 encoded ? encoded : "");
    }
    return invocation_send(invocation, &request, 0);
}

bool invocation_finish(struct invocation *invocation, struct remote_request request)
{
    if (!invocation_call(invocation, request))
        return false;
    if (invocation->json && invocation->response.text)
        fputs(invocation->response.text, stdout);
    else
        invocation->command->show(invocation->response.document);
    return true;
}

bool command_call(struct invocation *invocation)
{
    return invocation_finish(invocation, (struct remote_request){ 0 });
}

json_t *invocation_upload(struct invocation *invocation, FILE *file, const char *name)
{
    struct stat status;
    if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode)) {
        problem_set(&invocation->problem, 400, "%s is not a file; name a JAR", name);
        invocation_fail(invocation, EXIT_USAGE);
        return NULL;
    }
    struct progress progress = { .name = basename(name), .total = (uint64_t)status.st_size };
    struct remote_request request = { "POST", "/v1/artifacts", .upload = file, .upload_size = progress.total,
                                      .progress = &progress };
    bool is_uploaded = invocation_send(invocation, &request, 0);
    progress_end(&progress);
    if (!is_uploaded && invocation->response.status == 400) {
        const char *detail = text_of(invocation->response.document, "detail");
        problem_set(&invocation->problem, 400, "%s: %.*s", name, (int)strcspn(detail, ";"), detail);
    }
    return is_uploaded ? json_string(text_of(invocation->response.document, "artifact")) : NULL;
}

json_t *invocation_upload_path(struct invocation *invocation, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        problem_from_errno(&invocation->problem, "read", path);
        invocation_fail(invocation, EXIT_USAGE);
        return NULL;
    }
    json_t *name = invocation_upload(invocation, file, path);
    fclose(file);
    return name;
}

bool invocation_make_tenant_if_missing(struct invocation *invocation)
{
    if (!invocation_ask(invocation, "GET", TENANT_PATH, 404))
        return false;
    if (invocation->response.status != 404)
        return true;
    if (!invocation_ask(invocation, "PUT", TENANT_PATH, 0))
        return false;
    fprintf(stderr, "sunda: created the tenant %s\n", invocation_tenant(invocation));
    return true;
}

json_t *file_to_json(const char *path, struct problem *problem)
{
    size_t length;
    AUTO_FREE char *bytes = read_whole_file(path, DOCUMENT_LIMIT, &length, problem);
    json_t *value = bytes && strlen(bytes) == length ? json_string(bytes) : NULL;
    AUTO_FREE char *encoded = bytes && !value ? encode_base64(bytes, length) : NULL;
    if (bytes && !value && !(value = json_pack("{ss}", "base64", encoded)))
        problem_no_memory(problem);
    return value;
}
