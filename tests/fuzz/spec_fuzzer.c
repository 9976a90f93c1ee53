/* A libFuzzer target: all that a tenant writes to describe an app or itself. The input is taken as JSON, as the text
 * of a quantity, host or outbound rule, and as java's options. What is accepted must be accepted again from the store.
 */
#include "isolation/sandbox/outbound.h"
#include "server/apps/spec.h"
#include "server/support/quantity.h"
#include "vm/runtime/options.h"

#include <stdlib.h>
#include <string.h>

static void check_refusal(const struct problem *problem)
{
    ASSERT(problem->status >= 400 && problem->status < 500 && problem->detail[0]);
}

static json_t *as_stored(const json_t *document)
{
    AUTO_FREE char *text = json_dumps(document, JSON_COMPACT);
    return json_loads(text, 0, NULL);
}

static void check_options(const char *const *java_options, const char *variable)
{
    static const char *const jars[] = { "/app.jar", NULL }, *const none[] = { NULL };
    struct vm_options options = { 0 };
    struct hosted_command command = { .java_options = java_options ? java_options : none,
                                      .class_path = jars,
                                      .arguments = none,
                                      .launcher_options = variable };
    const char *refusal = options_parse_hosted(&options, &command);
    ASSERT(refusal ? *refusal : options.main && strcmp(options.main, jars[0]) == 0);
    options_free(&options);
}

static void check_app(const json_t *given)
{
    struct problem problem = { 0 };
    struct spec *spec = spec_parse(given, "tenant", "app", &problem);
    if (!spec) {
        check_refusal(&problem);
        return;
    }
    json_auto_t *stored = as_stored(spec->document), *patched = merge_patch(stored, given);
    struct spec *again = spec_parse(stored, "tenant", "app", &problem);
    ASSERT(again && spec_same_isolate(spec, again) && json_equal(spec->document, again->document));
    spec_release(spec_parse(patched, "tenant", "app", &problem));
    check_options(spec->java_options, NULL);
    spec_release(again);
    spec_release(spec);
}

static void check_tenant(const json_t *given)
{
    struct problem problem = { 0 };
    json_auto_t *tenant = tenant_parse(given, &problem);
    if (!tenant) {
        check_refusal(&problem);
        return;
    }
    json_auto_t *stored = as_stored(tenant);
    struct outbound_rule rules[MOST_OUTBOUND_RULES];
    ASSERT(tenant_read_permissions(stored, &(struct app_permissions){ 0 }, rules, &problem));
}

static void check_words(const char *text)
{
    uint64_t count;
    double number;
    char size[SIZE_TEXT_BYTES], host[HOST_BYTES];
    if (parse_size(text, &count)) {
        format_size(count, size);
        ASSERT(count >= UINT64_C(1) << 61 || parse_size(size, &count));
    }
    ASSERT(!parse_cores(text, &number) || number >= 0);
    ASSERT(!parse_seconds(text, &number) || number >= 0);
    ASSERT(!parse_count(text, &count) || count <= INT64_MAX);
    ASSERT(!host_of_authority(text, host) || is_host_name(host));
    struct outbound_rule rule;
    if (outbound_rule_parse(text, &rule)) {
        struct app_permissions permissions = { .rules = &rule, .rule_count = 1 };
        ASSERT(rule.range.bits <= 128 && rule.first_port <= rule.last_port);
        ASSERT(outbound_allows(&permissions, &rule.range.first, rule.last_port, ELSEWHERE) == rule.allows);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_auto_t *document = json_loadb((const char *)data, size, JSON_REJECT_DUPLICATES, NULL);
    AUTO_FREE char *text = strndup((const char *)data, size);
    if (document) {
        check_app(document);
        check_tenant(document);
    } else if (text) {
        check_words(text);
        check_options(NULL, text);
    }
    return 0;
}
