/* Why an app ended, in words. */
#pragma once

#include <stdbool.h>

struct app;

enum { KILLED_EXIT_CODE = 137, STOPPED_EXIT_CODE = 143 };

/* For an app that is dying. Only the first call does anything, and returns true. */
bool outcome_record(struct app *app, bool is_stuck);
