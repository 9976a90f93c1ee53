/* Handing out slot numbers, which are process-wide and belong to a shape. Private to link/. */
#pragma once

#include "vm/link/site.h"

/* Gives a new shape its mirror and state slots. */
MUST_CHECK bool slots_open(struct shape *shape);
/* Takes all of a shape's slots back. They hold zero in every isolate. */
void slots_close(struct shape *shape);
/* Zeroes some shapes' slots in one isolate. */
void slots_clear(struct shape *const *shapes, size_t count, char *base);
