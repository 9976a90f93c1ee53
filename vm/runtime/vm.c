/* Starting the VM in a process. */
#include "config.h"

#include "vm/runtime/vm.h"

#include "vm/base/low_memory.h"
#include "vm/gc/pool.h"
#include "vm/jdk/jdk.h"
#include "vm/jit/jit.h"
#include "vm/link/image.h"
#include "vm/link/known.h"
#include "vm/runtime/fault.h"
#include "vm/x86/stubs.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

static char home[PATH_MAX];

const char *vm_jdk_home(void)
{
    return home;
}

static char *find_jdk(void)
{
    const char *given = getenv("SUNDA_JDK");
    const char *path = given && *given ? given : SUNDA_DEFAULT_JDK;
    AUTO_FREE char *release_path = realpath(path, home) ? format_text("%s/release", home) : NULL;
    FILE *release = release_path ? fopen(release_path, "re") : NULL;
    if (!release)
        return format_text("there is no JDK at %s: set SUNDA_JDK to the folder of a JDK 25", path);
    char line[256], version[64] = "unknown";
    while (fgets(line, sizeof line, release) && sscanf(line, "JAVA_VERSION=\"%63[^\"]", version) != 1)
        continue;
    fclose(release);
    if (strncmp(version, "25", 2) != 0 || (version[2] && version[2] != '.'))
        return format_text("the JDK at %s is version %s: set SUNDA_JDK to the folder of a JDK 25", path, version);
    return NULL;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

char *vm_start(void)
{
    char *problem = find_jdk();
    if (problem)
        return problem;
    if (!low_memory_start())
        return format_text("cannot reserve address space for class metadata: %m");
    faults_install();
    raise_descriptor_limit();
    if (!stubs_generate())
        return format_text("cannot map memory for generated code: %m");
    if (!pool_start())
        return format_text("cannot start the collector: %m");
    problem = image_open(home);
    /* A shape learns which of its methods are bound over as it is built, so the bindings come first. */
    if (!problem)
        problem = jdk_start(home);
    if (!problem)
        problem = known_start();
    if (!problem && !(stubs_generate_handle_intrinsics() && jit_start()))
        problem = format_text("cannot start the compiler: %m");
    return problem;
}
