/* Handing out slot numbers, which are process-wide and belong to a shape. Private to link/. */
#pragma once

#include "vm/link/site.h"

/* Gives a new shape its mirror and state slots. */
MUST_CHECK bool slots_open(struct shape *shape);
/* Takes all of a shape's slots back. They hold zero in every isolate. */
void slots_close(struct shape *shape);
/* These zero a shape's slots in an isolate that has no mirror for it. After the second it may be claimed again. */
void slots_clear_sites(const struct shape *shape, char *base);
void slots_clear_state(const struct shape *shape, char *base);
