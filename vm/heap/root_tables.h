/* The tables behind roots.h, as the collector sees them. */
#pragma once

#include "vm/heap/roots.h"

struct roots;

/* `under` is the template's, or NULL. What it names is immortal, so the collector never looks at it. */
struct roots *roots_open(struct isolate *isolate, const struct roots *under);
void roots_close(struct roots *roots);

/* The roots that may be young, weak ones too: only marking clears those. */
void roots_visit_young(struct roots *roots, struct ref_visitor *visitor);
/* Each root of that strength, once. */
void roots_visit(struct roots *roots, enum root_strength strength, struct ref_visitor *visitor);
/* After marking and its class unloading: drops the roots that were zeroed. */
void roots_sweep(struct roots *roots);
