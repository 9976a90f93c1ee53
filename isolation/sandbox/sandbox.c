#include "isolation/sandbox/sandbox.h"
#include "isolation/app.h"
#include "isolation/sandbox/guards.h"
#include "vm/jdk/binding.h"
#include "vm/link/image.h"
#include "vm/runtime/vm.h"

#include <limits.h>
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
    image_set_editor(guards_edit_class);
    return jdk_add_bindings(guard_bindings);
}

/* A link is listed under both names. What does not exist is left out. */
static bool add_place(struct sandbox *sandbox, struct place place)
{
    char real[PATH_MAX];
    if (!realpath(place.path, real))
        return true;
    struct place link = { arena_text(&sandbox->arena, place.path, strlen(place.path)), FILE_VISIBLE, false };
    place.path = arena_text(&sandbox->arena, real, strlen(real));
    return link.path && place.path && VECTOR_PUSH(&sandbox->places, place) &&
           (strcmp(link.path, real) == 0 || VECTOR_PUSH(&sandbox->places, link));
}

static bool add_readable(struct sandbox *sandbox, const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count && paths[i]; i++)
        if (!add_place(sandbox, (struct place){ paths[i], FILE_READABLE, false }))
            return false;
    return true;
}

bool sandbox_open(struct sandbox *sandbox, const struct app_spec *spec)
{
    sandbox->permissions = spec->permissions;
    size_t rule_bytes = spec->permissions.rule_count * sizeof(struct outbound_rule);
    if (rule_bytes) {
        void *rules = arena_alloc(&sandbox->arena, rule_bytes);
        if (!rules)
            return false;
        sandbox->permissions.rules = memcpy(rules, spec->permissions.rules, rule_bytes);
    }
    AUTO_FREE char *authorities = format_text("%s/lib/security/cacerts", vm_jdk_home());
    const char *const jdk[] = { vm_jdk_home(), authorities };
    bool runs_native_code = spec->permissions.grants & (GRANT_NATIVE | GRANT_EXEC);
    return authorities && add_place(sandbox, (struct place){ spec->work_directory, FILE_WRITABLE, false }) &&
           add_place(sandbox, (struct place){ spec->temporary_directory, FILE_WRITABLE, false }) &&
           add_place(sandbox, (struct place){ "/dev/null", FILE_READABLE, true }) &&
           add_readable(sandbox, spec->class_path, SIZE_MAX) && add_readable(sandbox, jdk, COUNT_OF(jdk)) &&
           add_readable(sandbox, system_files, COUNT_OF(system_files)) &&
           (!runs_native_code || add_readable(sandbox, system_programs, COUNT_OF(system_programs)));
}

void sandbox_close(struct sandbox *sandbox)
{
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
