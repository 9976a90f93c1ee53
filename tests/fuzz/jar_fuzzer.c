/* A libFuzzer target: the check that an upload is a JAR. It is all the C that reads one, since apps' JARs are read by
 * the class library, in their isolates. A launch script before an archive must not change the verdict. */
#include "server/state/archive.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char script[] = "#!/bin/sh\nexec java -jar \"$0\"\n";
    bool is_war = false, is_still_war = false;
    static const struct archive_limits limits = { 16 * MIB, 1000 };
    struct problem problem;
    bool is_jar = archive_check(data, size, &limits, &is_war, &problem);
    ASSERT(is_jar || problem.status == 400 || problem.status == 413);
    AUTO_FREE uint8_t *longer = is_jar ? malloc(strlen(script) + size) : NULL;
    if (longer) {
        memcpy(mempcpy(longer, script, strlen(script)), data, size);
        ASSERT(archive_check(longer, strlen(script) + size, &limits, &is_still_war, &problem) &&
               is_war == is_still_war);
    }
    return 0;
}
