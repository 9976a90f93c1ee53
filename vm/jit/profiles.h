/* What one isolate has learnt about its methods: how their branches and calls go, and where compiled code failed.
 *
 * Only portable code is made from the counts and failures that all isolates share. Before an isolate of a server has a
 * version made for itself, it interprets its own copy of the prepared method for a while. Unless it says otherwise,
 * each function needs the versions' lock. */
#pragma once

#include "vm/jit/holdings.h"

/* How long a method is interpreted before its counts are used, in the units of `countdown`. */
enum { METHOD_HEAT = 400 * JIT_CALL_COST };

struct rejection {
    uint32_t number; /* of a version */
    int32_t loop_bci;
    bool is_own;
};

/* In low memory, so that a version slot can name it. */
struct profile {
    struct ways_in ways;          /* to the interpreter, which finds `copy` */
    struct prepared_method *copy; /* or NULL; frames may use it until its class is unloaded */
    struct method *method;
    struct failures failures;
    VECTOR(struct rejection) rejections;
    uint32_t traps;    /* in the version that it enters now */
    uint32_t approved; /* the number of a version that it has found as good as one of its own */
    uint32_t loop_heat;
    bool is_ripe;        /* the copy's counts are enough to go by */
    bool wants_the_best; /* it has found a version that it ran as a guest lacking */
    bool stays_modest;   /* a generous version has proved too costly */
    bool is_too_costly, are_loops_too_costly;
};

/* NULL if there is none; for the second, only when memory is short. */
struct profile *profile_find(const struct jit_isolate *own, const struct method *method);
struct profile *profile_of(struct jit_isolate *own, struct method *method);
/* False if the quota or memory does not allow one. */
MUST_CHECK bool profile_add_copy(struct jit_isolate *own, struct profile *profile);
/* Of the classes that the isolate no longer has, or all. */
void profiles_forget(struct jit_isolate *own, bool all);

/* Returns whether it is new. */
bool failures_add(struct failures *failures, uint32_t bci, enum reason reason);
bool profile_has_rejected(const struct profile *profile, const struct code *code);
unsigned profile_count_rejections(const struct profile *profile, int32_t loop_bci, bool is_own);
/* Whether the isolate's own counts speak against what the version's author went by, enough to matter. */
bool profiles_contradict(const struct jit_isolate *own, const struct code *code);

/* These take the lock themselves. */

/* The form of the method that the isolate's new interpreted frames are to run. */
struct prepared_method *profile_prepared(struct isolate *isolate, struct method *method);
/* What a compilation is to go by, copied into its workspace. */
struct experience profile_consult(struct compilation *c, struct method *method);
