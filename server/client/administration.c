/* The commands for tenants, tokens, secrets, certificates and the server's state. */
#include "server/access/secrets.h"
#include "server/apps/spec.h"
#include "server/client/commands.h"
#include "server/client/display.h"
#include "server/front_door/certificates.h"
#include "server/support/files.h"
#include "server/support/quantity.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TENANT_HEADINGS "NAME MEMORY CPU WEIGHT DISK GRANTS HOSTS OUTBOUND"
#define CERTIFICATE_HEADINGS "TENANT NAME EXPIRES HOSTS"

static json_t *use_cell(const json_t *tenant, const char *used_name, const char *limit_name)
{
    json_auto_t *used = size_cell(json_object_get(tenant, "usage"), used_name);
    json_auto_t *limit = cell_of(json_object_get(tenant, "limits"), limit_name);
    return json_sprintf("%s/%s", json_string_value(used), json_string_value(limit));
}

static json_t *tenant_row(const json_t *tenant)
{
    return json_pack("[oooooooo]", cell_of(tenant, "name"), use_cell(tenant, "memory_bytes", "memory"),
                     cell_of(json_object_get(tenant, "limits"), "cpu"), cell_of(tenant, "weight"),
                     use_cell(tenant, "disk_bytes", "disk"), cell_of(tenant, "grants"), cell_of(tenant, "hosts"),
                     cell_of(tenant, "outbound"));
}

void show_tenants(const json_t *answer)
{
    print_list(answer, "tenants", TENANT_HEADINGS, tenant_row);
}

void show_tenant(const json_t *answer)
{
    json_auto_t *list = json_pack("{s[O]}", "tenants", answer);
    show_tenants(list);
}

bool command_set_tenant(struct invocation *invocation)
{
    if (!invocation_ask(invocation, "GET", invocation->command->path, 404))
        return false;
    json_auto_t *old = tenant_settings(invocation->response.status == 404 ? NULL : invocation->response.document);
    json_auto_t *tenant = merge_patch(old, invocation->patch);
    return invocation_finish(invocation, (struct remote_request){ .document = tenant });
}

static json_t *token_row(const json_t *token)
{
    return json_pack("[oooooo]", cell_of(token, "id"), cell_of(token, "name"), cell_of(token, "tenant"),
                     cell_of(token, "role"), cell_of(token, "created"),
                     json_is_true(json_object_get(token, "expired")) ? json_string("expired")
                                                                     : cell_of(token, "expires"));
}

void show_tokens(const json_t *answer)
{
    print_list(answer, "tokens", "ID NAME TENANT ROLE CREATED EXPIRES", token_row);
}

/* The token alone goes to standard output, for a script to take. */
void show_new_token(const json_t *answer)
{
    const char *expires = text_of(answer, "expires");
    fprintf(stderr, "sunda: made the %s token %s, which %s%s\n", text_of(answer, "role"), text_of(answer, "id"),
            *expires ? "expires at " : "does not expire", expires);
    puts(text_of(answer, "token"));
}

void show_revocation(const json_t *answer)
{
    printf("%s: revoked\n", text_of(answer, "id"));
}

bool command_create_token(struct invocation *invocation)
{
    const char *role = invocation->role ? invocation->role : "deploy";
    json_auto_t *token =
        json_pack("{ss ss* ss* ss*}", "role", role, "name", invocation->name, "expires_in", invocation->expires_in,
                  "tenant", strcmp(role, "metrics") == 0 ? invocation->tenant : invocation_tenant(invocation));
    return invocation_finish(invocation, (struct remote_request){ .document = token });
}

static json_t *secret_row(const json_t *secret)
{
    return json_pack("[oo]", cell_of(secret, "name"), cell_of(secret, "updated"));
}

void show_secrets(const json_t *answer)
{
    print_list(answer, "secrets", "NAME UPDATED", secret_row);
}

void show_secret(const json_t *answer)
{
    printf("%s/%s: %s\n", text_of(answer, "tenant"), text_of(answer, "name"),
           json_is_true(json_object_get(answer, "changed")) ? "set; apps get it when they next start" : "unchanged");
}

bool command_set_secret(struct invocation *invocation)
{
    const char *path = invocation->operand && strcmp(invocation->operand, "-") != 0 ? invocation->operand : NULL;
    if (!path && isatty(STDIN_FILENO))
        fputs("Type the value, and then Ctrl-D on a line of its own.\n", stderr);
    size_t length;
    AUTO_FREE char *value = read_whole_file(path, MOST_SECRET_BYTES, &length, &invocation->problem);
    if (!value)
        return invocation_fail(invocation, EXIT_USAGE);
    if (!path && length > 0 && value[length - 1] == '\n')
        length -= length > 1 && value[length - 2] == '\r' ? 2 : 1;
    return (!invocation->tenant || invocation_make_tenant_if_missing(invocation)) &&
           invocation_finish(invocation, (struct remote_request){ .bytes = value, .byte_count = length });
}

static json_t *certificate_row(const json_t *certificate)
{
    return json_pack("[oooo]", cell_of(certificate, "tenant"), cell_of(certificate, "name"),
                     cell_of(certificate, "not_after"), cell_of(certificate, "hosts"));
}

void show_certificates(const json_t *answer)
{
    print_list(answer, "certificates", CERTIFICATE_HEADINGS, certificate_row);
}

void show_certificate(const json_t *answer)
{
    json_auto_t *list = json_pack("{s[O]}", "certificates", answer);
    show_certificates(list);
}

bool command_set_certificate(struct invocation *invocation)
{
    AUTO_FREE char *pem = certificate_read_files(invocation->operand, invocation->last_operand, &invocation->problem);
    return pem ? invocation_finish(invocation, (struct remote_request){ .bytes = pem, .byte_count = strlen(pem) })
               : invocation_fail(invocation, EXIT_USAGE);
}

static json_t *audit_row(const json_t *entry)
{
    return json_pack("[oooooooo]", cell_of(entry, "time"), cell_of(entry, "token"), cell_of(entry, "token_name"),
                     cell_of(entry, "client"), cell_of(entry, "status"), cell_of(entry, "method"),
                     cell_of(entry, "path"), cell_of(entry, "note"));
}

void show_audit(const json_t *answer)
{
    print_list(answer, "entries", "TIME TOKEN NAME CLIENT STATUS METHOD PATH NOTE", audit_row);
}

static json_t *artifact_row(const json_t *artifact)
{
    return json_pack("[oo]", cell_of(artifact, "artifact"), size_cell(artifact, "size"));
}

void show_pruning(const json_t *answer)
{
    print_list(answer, "removed", "REMOVED SIZE", artifact_row);
}

/* `value` is Base64, or an artifact's name. */
static bool copy_file(struct invocation *invocation, const char *directory, const char *name, const char *value,
                      bool is_artifact)
{
    char path[PATH_MAX], other[PATH_MAX];
    struct problem *problem = &invocation->problem;
    if (!value || strstr(name, ".."))
        return problem_set(problem, 502, "the server names the file \"%.200s\", which is no part of a backup", name);
    format_path(path, "%s/%s", directory, name);
    if (!make_directories(dirname(format_path(other, "%s", path)), problem))
        return false;
    FILE *file = fopen(path, "wxe");
    if (!file)
        return problem_from_errno(problem, "write", path);
    size_t length = 0;
    AUTO_FREE char *bytes = is_artifact ? NULL : decode_base64(value, &length);
    struct remote_request request = { "GET", format_path(other, "/v1/artifacts/%s", value), .stream = file };
    bool is_copied = is_artifact ? invocation_send(invocation, &request, 0) : bytes || problem_no_memory(problem);
    if (bytes)
        fwrite(bytes, 1, length, file);
    if (is_copied && (fflush(file) != 0 || ferror(file) || fsync(fileno(file)) != 0))
        is_copied = problem_from_errno(problem, "write", path);
    fclose(file);
    return is_copied && flush_parent(path, problem);
}

/* The directory gets its name only when it is whole. */
bool command_backup(struct invocation *invocation)
{
    char target[PATH_MAX], draft[PATH_MAX];
    struct problem *problem = &invocation->problem;
    format_path(target, "%s", invocation->name);
    for (size_t length = strlen(target); length > 1 && target[length - 1] == '/';)
        target[--length] = '\0';
    umask(077);
    if (access(target, F_OK) == 0)
        return problem_set(problem, 400, "%s exists; name a new directory", target) ||
               invocation_fail(invocation, EXIT_USAGE);
    if (!invocation_call(invocation, (struct remote_request){ 0 }))
        return false;
    json_auto_t *listing = json_incref(invocation->response.document);
    bool is_whole = mkdtemp(format_path(draft, "%s.XXXXXX", target)) || problem_from_errno(problem, "make", target);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(listing, "files"), name, value)
        is_whole = is_whole && copy_file(invocation, draft, name, json_string_value(value), false);
    json_object_foreach (json_object_get(listing, "artifacts"), name, value)
        is_whole = is_whole && copy_file(invocation, draft, name, json_string_value(value), true);
    if (is_whole && (rename(draft, target) == 0 || problem_from_errno(problem, "make", target)) &&
        flush_parent(target, problem)) {
        printf("%s: a backup, with %zu artifacts\n", target, json_object_size(json_object_get(listing, "artifacts")));
        return true;
    }
    remove_tree(draft, &(struct problem){ 0 });
    return invocation_fail(invocation, invocation->exit_code ? invocation->exit_code : EXIT_USAGE);
}
