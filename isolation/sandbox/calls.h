/* The seccomp filter: which system calls an app's threads, and its child processes, may make. */
#pragma once

#include <stdbool.h>

/* For the calling thread and all that it starts. It must not be able to gain privileges. */
bool calls_restrict(unsigned grants);
