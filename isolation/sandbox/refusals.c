#include "isolation/sandbox/refusals.h"
#include "isolation/sandbox/sandbox.h"

#include <stdio.h>
#include <string.h>

static const char *describe_error(int error)
{
    switch (sandbox_current() ? error : 0) {
    case REFUSED_FILE:
        return "Permission denied by the sandbox's file rule: an app may change only its data and temporary "
               "directories, and read only those, its JARs, the JDK and a few system files";
    case REFUSED_SET_ID:
        return "Permission denied by the sandbox's file rule: an app may not make set-user-ID or set-group-ID files";
    case REFUSED_ADDRESS:
        return "Permission denied by the sandbox's outbound rules: the tenant needs an \"outbound\" rule that allows "
               "this address and port";
    case REFUSED_UDP_PORT:
        return "Permission denied by the sandbox: UDP ports are the host's, so choosing one needs the \"native\" grant";
    default:
        return strerrordesc_np(error);
    }
}

static int app_strerror_r(int error, char *text, size_t size)
{
    const char *description = describe_error(error);
    int length =
        description ? snprintf(text, size, "%s", description) : snprintf(text, size, "Unknown error %d", error);
    return (size_t)length < size ? 0 : ERANGE;
}

const struct import refusal_imports[] = {
    { "__xpg_strerror_r", app_strerror_r },
    { NULL, NULL },
};
