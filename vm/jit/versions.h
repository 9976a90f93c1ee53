/* The compiled versions of all methods, which belong to no isolate.
 *
 * An isolate enters only code that it holds (holdings.h). A version that nobody holds is freed if it is known to be
 * outdated, and otherwise waits in a cache for the next isolate that it suits. */
#pragma once

#include "vm/jit/compilation.h"
#include "vm/runtime/thread.h"

/* What the compiler knows about a method in all isolates. */
struct jit_method {
    struct method *method;
    const uint8_t *dispatcher; /* a server's entry for the method: it goes where the version slot says */
    struct code *newest;       /* of those for calls and for loops alike */
    struct failures failures;  /* of portable code */
    slot version_slot, heat_slot;
    /* For shared code's calls: how far the version that the isolate runs is from compiler_stubs.enter_method. */
    slot entry_slot;
    uint8_t portable_count; /* how many have been replaced */
    bool has_varying_numbers;
    struct jit_method *next, *previous;
};

/* One lock guards the records, the changing parts of all code, and every isolate's holdings and profiles. It comes
 * after an isolate's own lock, and is never held across a safepoint. Unlocking frees what was dropped meanwhile. */
void versions_lock(void);
void versions_unlock(void);

/* The rest need the lock. */

/* Makes the record, with its slots, if there is none. NULL when memory is short, or the method's shape is gone. */
struct jit_method *versions_record(struct method *method);
struct jit_method *versions_first_record(void);
/* Where calls of the method's own code go, whether or not it has a redirect. */
void versions_set_entry(const struct jit_method *record, const void *entry);
/* False when memory is short. */
MUST_CHECK bool versions_add_dispatcher(struct jit_method *record);

/* It starts out in the cache. */
void versions_publish(struct jit_method *record, struct code *code);
void versions_hold(struct code *code);
void versions_release(struct code *code);
/* No further isolate is to take it. */
void versions_outdate(struct code *code);
