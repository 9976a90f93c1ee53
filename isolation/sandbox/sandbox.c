#include "isolation/sandbox/sandbox.h"
#include "isolation/app.h"
#include "isolation/sandbox/guards.h"
#include "isolation/sandbox/paths.h"
#include "vm/jdk/binding.h"
#include "vm/runtime/vm.h"

#include <string.h>

static const char *const system_files[] = {
    /* Name look-up. */
    "/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/host.conf", "/etc/gai.conf",
    /* TLS, and the parts of the JDK that distributions move out of its folder. */
    "/dev/random", "/dev/urandom", "/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/java", "/etc/java-25-openjdk",
    "/usr/share/crypto-policies",
    /* What the JDK and common libraries ask about the machine. */
    "/etc/localtime", "/etc/timezone", "/usr/share/zoneinfo", "/etc/mime.types", "/etc/os-release", "/proc/mounts",
    "/proc/net/if_inet6", "/proc/sys/net/ipv4/ip_local_port_range", "/proc/sys/net/core/somaxconn",
    "/sys/fs/cgroup/memory.max", "/dev/zero"
};

/* For native libraries and child processes. */
static const char *const system_programs[] = { "/bin",           "/sbin",           "/lib",           "/lib64",
                                               "/usr/bin",       "/usr/sbin",       "/usr/lib",       "/usr/lib64",
                                               "/usr/libexec",   "/usr/share",      "/usr/local/bin", "/etc/fonts",
                                               "/usr/local/lib", "/etc/ld.so.cache" };

bool sandbox_start(void)
{
    return jdk_add_bindings(guard_bindings);
}

static bool add_readable(struct sandbox *sandbox, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count && paths[i]; i++)
        if (!paths_add_place(sandbox, (struct place){ paths[i], FILE_READABLE, false }))
            return false;
    return true;
}

static bool set_rules(struct sandbox *sandbox, const struct outbound_rule *rules, size_t count)
{
    struct outbound_rule *copy = calloc(count + 1, sizeof *copy);
    if (!copy)
        return false;
    if (count)
        memcpy(copy, rules, count * sizeof *copy);
    pthread_mutex_lock(&sandbox->rules_lock);
    free((void *)sandbox->permissions.rules);
    sandbox->permissions.rules = copy;
    sandbox->permissions.rule_count = count;
    pthread_mutex_unlock(&sandbox->rules_lock);
    return true;
}

bool app_set_outbound(struct app *app, const struct outbound_rule *rules, size_t count)
{
    return set_rules(&app->sandbox, rules, count);
}

bool sandbox_may_send(const struct in6_addr *host, uint16_t port, enum destination destination)
{
    struct sandbox *sandbox = &app_current()->sandbox;
    pthread_mutex_lock(&sandbox->rules_lock);
    bool is_allowed = outbound_allows(&sandbox->permissions, host, port, destination);
    pthread_mutex_unlock(&sandbox->rules_lock);
    return is_allowed;
}

bool sandbox_open(struct sandbox *sandbox, const struct app_spec *spec)
{
    pthread_mutex_init(&sandbox->rules_lock, NULL);
    sandbox->permissions = spec->permissions;
    sandbox->permissions.rules = NULL;
    if (!set_rules(sandbox, spec->permissions.rules, spec->permissions.rule_count))
        return false;
    AUTO_FREE char *authorities = format_text("%s/lib/security/cacerts", vm_jdk_home());
    const char *const jdk[] = { vm_jdk_home(), authorities };
    bool runs_native_code = spec->permissions.grants & (GRANT_NATIVE | GRANT_EXEC);
    return authorities && paths_add_place(sandbox, (struct place){ spec->work_directory, FILE_WRITABLE, false }) &&
           paths_add_place(sandbox, (struct place){ spec->temporary_directory, FILE_WRITABLE, false }) &&
           paths_add_place(sandbox, (struct place){ "/dev/null", FILE_READABLE, true }) &&
           add_readable(sandbox, spec->class_path, SIZE_MAX) && add_readable(sandbox, jdk, COUNT_OF(jdk)) &&
           add_readable(sandbox, system_files, COUNT_OF(system_files)) &&
           (!runs_native_code || add_readable(sandbox, system_programs, COUNT_OF(system_programs)));
}

void sandbox_close(struct sandbox *sandbox)
{
    free((void *)sandbox->permissions.rules);
    free(sandbox->places.items);
    arena_free(&sandbox->arena);
}

const struct sandbox *sandbox_current(void)
{
    const struct app *app = app_current();
    return app ? &app->sandbox : NULL;
}

bool sandbox_grants(enum grant grant)
{
    const struct sandbox *sandbox = sandbox_current();
    return !sandbox || sandbox->permissions.grants & grant;
}
