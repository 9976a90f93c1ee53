/* A libFuzzer target: the check that an upload is a JAR. It is all the C that reads one, since apps' JARs are read by
 * the class library, in their isolates. A launch script before an archive must not change the verdict. */
#include "server/state/artifact.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char script[] = "#!/bin/sh\nexec java -jar \"$0\"\n";
    bool is_war = false, is_still_war = false;
    const char *fault = artifact_find_fault(data, size, &is_war);
    ASSERT(!fault || *fault);
    AUTO_FREE uint8_t *longer = fault ? NULL : malloc(strlen(script) + size);
    if (longer) {
        memcpy(mempcpy(longer, script, strlen(script)), data, size);
        ASSERT(!artifact_find_fault(longer, strlen(script) + size, &is_still_war) && is_war == is_still_war);
    }
    return 0;
}
