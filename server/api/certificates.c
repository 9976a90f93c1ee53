/* A tenant's certificates, and on a path with no tenant the server's own. No call gives a key back. */
#include "server/front_door/certificates.h"
#include "server/api/call.h"
#include "server/front_door/front_door.h"

#include <string.h>
#include <time.h>

enum { MOST_FOR_TENANT = 200 };

struct arrival {
    struct certificate *certificate;
};

static struct certificates *certificates_of(const struct call *call)
{
    return call->server->front_door->certificates;
}

static json_t *describe(const struct certificate *certificate)
{
    json_t *hosts = json_array();
    for (size_t i = 0; i < certificate->hosts.count; i++)
        json_array_append_new(hosts, json_string(certificate->hosts.items[i]));
    return json_pack("{ss? ss so so so}", "tenant", certificate->tenant[0] ? certificate->tenant : NULL, "name",
                     certificate->name, "hosts", hosts, "not_before", json_from_time(certificate->not_before),
                     "not_after", json_from_time(certificate->not_after));
}

void api_list_certificates(struct call *call)
{
    const struct catalog *all = certificates_list(certificates_of(call));
    const char *tenant = call_tenant(call);
    json_t *list = json_array();
    for (size_t i = 0; i < all->entries.count; i++) {
        const struct certificate *certificate = all->entries.items[i].value;
        if (!tenant || strcmp(certificate->tenant, tenant) == 0)
            json_array_append_new(list, describe(certificate));
    }
    call_reply(call, 200, json_pack("{so}", "certificates", list));
}

/* One that clients would refuse must not replace one that works. */
static bool check_dates(const struct certificate *certificate, struct problem *problem)
{
    bool is_late = certificate->not_after < time(NULL);
    char date[TIME_TEXT_BYTES];
    format_time(is_late ? certificate->not_after : certificate->not_before, date);
    return (!is_late && certificate->not_before <= time(NULL)) ||
           problem_set(problem, 400, "the certificate %s %s; upload one that is valid now",
                       is_late ? "expired at" : "is not valid before", date);
}

static void run_put(void *context)
{
    struct call *call = context;
    struct arrival *upload = call->state;
    const char *pem = evbuffer_add(call->buffer, "", 1) == 0 ? (char *)evbuffer_pullup(call->buffer, -1) : NULL;
    if ((pem || problem_no_memory(&call->problem)) &&
        (upload->certificate = certificate_parse(call->tenant, call->item, pem, &call->problem)) &&
        check_dates(upload->certificate, &call->problem))
        certificates_save(certificates_of(call), call->tenant, call->item, pem, &call->problem);
}

static void finish_put(struct call *call)
{
    struct certificate *certificate = ((struct arrival *)call->state)->certificate;
    bool existed = certificates_find(certificates_of(call), call->tenant, call->item);
    if (call->problem.status)
        certificate_free(certificate);
    else if (!certificates_install(certificates_of(call), certificate))
        problem_no_memory(&call->problem);
    if (call->problem.status)
        call_fail(call);
    else
        call_reply(call, existed ? 200 : 201, describe(certificate));
}

static bool may_put(struct call *call)
{
    if (!is_dns_label(call->item))
        return problem_set(&call->problem, 400,
                           "a certificate's name is 1 to 63 lower-case letters, digits and inner hyphens");
    return certificates_find(certificates_of(call), call->tenant, call->item) ||
           certificates_count(certificates_of(call), call->tenant) < MOST_FOR_TENANT ||
           problem_set(&call->problem, 409, "there are %d certificates already; remove one", MOST_FOR_TENANT);
}

void api_put_certificate(struct call *call)
{
    if (!may_put(call))
        call_fail(call);
    else if (call_make_state(call, sizeof(struct arrival)))
        call_use_store(call, run_put, finish_put);
}

static void run_delete(void *context)
{
    struct call *call = context;
    certificates_erase(certificates_of(call), call->tenant, call->item, &call->problem);
}

static void finish_delete(struct call *call)
{
    if (call->problem.status) {
        call_fail(call);
        return;
    }
    certificates_remove(certificates_of(call), call->tenant, call->item);
    call_reply(call, 200, json_pack("{ss sb}", "name", call->item, "removed", true));
}

void api_delete_certificate(struct call *call)
{
    if (certificates_find(certificates_of(call), call->tenant, call->item)) {
        call_use_store(call, run_delete, finish_delete);
        return;
    }
    problem_set(&call->problem, 404, "there is no certificate \"%s\"; sunda cert ls lists them", call->item);
    call_fail(call);
}
