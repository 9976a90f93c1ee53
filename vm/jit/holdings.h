/* The compiled code that one isolate holds, and where its calls go.
 *
 * Each method has a version slot, which says where this isolate's calls go: to a version, to the interpreter with a
 * profile, or with zero to jit_method_is_hot. A hold lasts while the slot names the version or a frame may run it. So
 * nothing that one isolate does changes what another runs. A process's only isolate also sets the method's entry, which
 * spares its calls the slot. Unless it says otherwise, each function needs the versions' lock. */
#pragma once

#include "vm/jit/jit.h"
#include "vm/jit/versions.h"

struct static_place {
    slot mirror;
    int32_t offset;
};

struct jit_isolate {
    struct isolate *isolate;
    uint32_t number;        /* no other isolate has had it */
    uint32_t unloadings;    /* how often classes have died */
    VECTOR(uint32_t) holds; /* of struct code, oldest first */
    size_t held_bytes, retired_bytes, profile_bytes;
    int64_t evicted_at;
    struct table profiles; /* by method */
    VECTOR(struct static_place) written_finals;
    bool has_redirects, has_put_frames_away, lacks_room;
    struct jit_usage usage;
};

static inline bool shares_process(const struct isolate *isolate)
{
    return isolate->is_hosted || isolate->is_template;
}

size_t holdings_quota(const struct isolate *isolate);
/* If there is none, holdings_tidy makes some. */
bool holdings_have_room(struct jit_isolate *own);
/* Whether the isolate has replaced the method's bytecode. Needs no lock. */
bool is_redefined_in(const struct isolate *isolate, const struct method *method);
/* Whether the isolate may run it. Objects must not move meanwhile. */
enum verdict holdings_check(const struct jit_isolate *own, const struct code *code);
/* False if the quota or memory does not allow it. */
MUST_CHECK bool holdings_take(struct jit_isolate *own, struct code *code);

/* What a version slot holds is the address of a word with the code to go to. */
uint32_t holdings_way_in(const struct isolate *isolate, const struct jit_method *record);
/* The version that a slot's value leads to, or NULL. */
struct code *way_in_code(uint32_t way_in);
void holdings_set_way_in(struct jit_isolate *own, const struct jit_method *record, const void *const *way_in);

/* Without the lock; a safepoint. Lets go of replaced versions once there are many, and evicts if the quota is full. */
void holdings_tidy(struct thread *self);
/* Without the lock. */
bool holdings_trust_final(struct isolate *isolate, const struct field *field);
void holdings_close(struct jit_isolate *own);
