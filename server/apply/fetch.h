/* Downloads an artifact. The system's trust store and the usual proxy variables apply. */
#pragma once

#include "server/support/problem.h"

#include <stdio.h>

/* A file with no name in `directory`, whose bytes are those of the artifact `name`; else NULL. Blocks. */
FILE *fetch_artifact(const char *url, const char *name, uint64_t most_bytes, const char *directory,
                     struct problem *problem);
