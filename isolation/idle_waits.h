/* Waking a processor costs more than most idle apps then do, so their long waits are made to end together. */
#pragma once

#include "isolation/imports.h"

extern const struct import idle_wait_imports[];
