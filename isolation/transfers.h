/* Reading and writing an app's files: within its disk limit, and in pieces, since nothing interrupts a call on a
 * regular file and a kill must not wait for a long one. */
#pragma once

#include "isolation/imports.h"

extern const struct import transfer_imports[];
