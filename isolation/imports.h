/* The JDK's native libraries reach the kernel through libc. Where a call means something else for an app than for a
 * process, their import of it is bound to a function of ours. The rest of the process keeps libc's. */
#pragma once

#include <stdbool.h>

/* A table of these ends with a NULL name. A function must also serve a thread that belongs to no app. */
struct import {
    const char *name;
    void *function;
};

/* For the libraries that are loaded, before any of them is used. */
bool imports_rebind(const char *jdk_home);
/* For one that an app has opened since, such as a network library's own transport. */
bool imports_rebind_library(void *library);
/* Whether it needs no library but the C library's own. */
bool imports_are_all_from_libc(void *opened);
