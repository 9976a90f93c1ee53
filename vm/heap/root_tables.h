/* The tables behind roots.h, as the collector sees them. */
#pragma once

#include "vm/heap/roots.h"

struct roots;

/* `under` is the template's, or NULL. What it names is immortal, so the collector never looks at it. */
struct roots *roots_open(struct isolate *isolate, const struct roots *under);
void roots_close(struct roots *roots);

/* How many places may hold a young root, be it weak: only marking clears those. And a visit to some of them. */
size_t roots_count_young(const struct roots *roots);
void roots_visit_young(struct roots *roots, size_t first, size_t end, struct ref_visitor *visitor);
/* At the end of a young collection. */
void roots_forget_promoted(struct roots *roots);
/* How many places may hold a root of that strength; and a visit to the roots in some of them. */
size_t roots_count(const struct roots *roots, enum root_strength strength, bool has_strings);
void roots_visit(struct roots *roots, enum root_strength strength, size_t first, size_t end,
                 struct ref_visitor *visitor);
/* In the pause that ends marking. */
void roots_begin_sweep(struct roots *roots);
/* After that, from any thread, and before any mark is cleared: drops a few dead interned strings. False once none is
 * left. Meanwhile the program must be stopped, or surviving() must know them. */
bool roots_sweep_interned(struct roots *roots);
/* After a full collection. */
void roots_shrink(struct roots *roots);
