/* The tables behind roots.h, as the collector sees them. */
#pragma once

#include "vm/heap/roots.h"

struct roots;

/* `under` is the template's, or NULL. What it names is immortal, so the collector never looks at it. */
struct roots *roots_open(struct isolate *isolate, const struct roots *under);
void roots_close(struct roots *roots);

/* The roots that may be young, weak ones too: only marking clears those. */
void roots_visit_young(struct roots *roots, struct ref_visitor *visitor);
/* How many places may hold a root of that strength; and a visit to the roots in some of them. */
size_t roots_count(const struct roots *roots, enum root_strength strength, bool has_strings);
void roots_visit(struct roots *roots, enum root_strength strength, size_t first, size_t end,
                 struct ref_visitor *visitor);
/* In the pause that ends marking. */
void roots_begin_sweep(struct roots *roots);
/* In the same pause, after class unloading. That also zeroes slots whose objects live on, and gives their numbers to
 * other uses, which need not be references. */
void roots_drop_empty_slots(struct roots *roots);
/* After that, from any thread, and before any mark is cleared: drops a few dead interned strings. False once none is
 * left. Meanwhile the program must be stopped, or surviving() must know them. */
bool roots_sweep_interned(struct roots *roots);
/* After a full collection. */
void roots_shrink(struct roots *roots);
