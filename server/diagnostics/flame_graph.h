/* Draws collapsed stacks as a flame graph: one SVG file, with the roots at the top. */
#pragma once

#include "vm/base/base.h"

#include <stdio.h>

/* Each line of `stacks` is frames joined by ";", a space, and milliseconds. False when the system has no memory. */
MUST_CHECK bool flame_graph_draw(FILE *stacks, const char *title, FILE *output);
