#include "vm/jit/profiles.h"

#include "vm/base/low_memory.h"
#include "vm/interp/prepare.h"
#include "vm/link/class.h"
#include "vm/x86/stubs.h"

#include <string.h>

enum { SAMPLED_COUNTDOWN = METHOD_HEAT - MIN_SAMPLES * JIT_CALL_COST };

#define TOLERATED_SHARE 0.1F

static struct table_key key_of(const struct method *method)
{
    return (struct table_key){ low_number(method), 0, NULL };
}

struct profile *profile_find(const struct jit_isolate *own, const struct method *method)
{
    return (struct profile *)table_get(&own->profiles, key_of(method));
}

struct profile *profile_of(struct jit_isolate *own, struct method *method)
{
    struct profile *profile = profile_find(own, method);
    if (profile || !(profile = low_alloc(sizeof *profile)))
        return profile;
    if (!table_put(&own->profiles, key_of(method), (uintptr_t)profile)) {
        low_free(profile, sizeof *profile);
        return NULL;
    }
    profile->ways.plain = stubs.interpret_profiled;
    profile->method = method;
    own->profile_bytes += sizeof *profile;
    return profile;
}

/* Copies cannot be evicted, so they leave half of the quota to code. */
bool profile_add_copy(struct jit_isolate *own, struct profile *profile)
{
    const struct prepared_method *shared = profile->method->prepared;
    void *memory = own->profile_bytes < holdings_quota(own->isolate) / 2 ? malloc(prepared_bytes(shared)) : NULL;
    if (memory) {
        profile->copy = prepared_copy(memory, shared);
        prepared_clear_counts(profile->copy);
        profile->copy->countdown = METHOD_HEAT;
        own->profile_bytes += prepared_bytes(shared);
    }
    return memory != NULL;
}

struct sweep {
    struct jit_isolate *own;
    bool takes_all;
};

static bool keep_or_free(struct table_entry *entry, void *context)
{
    const struct sweep *sweep = context;
    struct profile *profile = (struct profile *)entry->value;
    if (!sweep->takes_all && class_mirror_ref(sweep->own->isolate->base, profile->method->holder))
        return true;
    sweep->own->profile_bytes -= sizeof *profile + (profile->copy ? prepared_bytes(profile->copy) : 0);
    free(profile->copy);
    free(profile->failures.list.items);
    free(profile->rejections.items);
    low_free(profile, sizeof *profile);
    return false;
}

void profiles_forget(struct jit_isolate *own, bool all)
{
    table_filter(&own->profiles, keep_or_free, &(struct sweep){ own, all });
}

bool failures_have(const struct failures *failures, uint32_t bci, enum reason reason)
{
    for (size_t i = 0; i < failures->list.count; i++)
        if (failures->list.items[i].bci == bci && failures->list.items[i].reason == reason)
            return true;
    return failures->list.count == MAX_FAILURES;
}

bool failures_add(struct failures *failures, uint32_t bci, enum reason reason)
{
    return !failures_have(failures, bci, reason) && VECTOR_PUSH(&failures->list, ((struct failure){ bci, reason }));
}

bool profile_has_rejected(const struct profile *profile, const struct code *code)
{
    for (size_t i = 0; profile && i < profile->rejections.count; i++)
        if (profile->rejections.items[i].number == code->number)
            return true;
    return false;
}

unsigned profile_count_rejections(const struct profile *profile, int32_t loop_bci, bool is_own)
{
    unsigned count = 0;
    for (size_t i = 0; profile && i < profile->rejections.count; i++)
        count += profile->rejections.items[i].loop_bci == loop_bci && profile->rejections.items[i].is_own == is_own;
    return count;
}

static bool is_wrong(const struct guess *guess, const struct prepared_method *copy)
{
    if (guess->kind == GUESS_MANY_RECEIVERS) {
        struct receiver_counts counts = prepared_receiver_counts(copy, guess->bci);
        return counts.seen[0] >= MIN_SAMPLES && !counts.seen[1] && !counts.others;
    }
    struct branch_counts counts = prepared_branch_counts(copy, guess->bci);
    unsigned rare = guess->kind == GUESS_RARELY_TAKEN ? counts.taken : counts.passed;
    return rare >= MIN_SAMPLES && 2 * rare > (unsigned)counts.taken + counts.passed;
}

bool profiles_contradict(const struct jit_isolate *own, const struct code *code)
{
    float cost = 0;
    for (const struct guess *guess = code->guesses; guess < code->guesses + code->guess_count; guess++) {
        const struct profile *profile = profile_find(own, low_pointer(guess->method));
        if (profile && profile->copy && is_wrong(guess, profile->copy))
            cost += guess->cost;
    }
    return cost > TOLERATED_SHARE * code->work;
}

struct prepared_method *profile_prepared(struct isolate *isolate, struct method *method)
{
    versions_lock();
    const struct profile *profile = profile_find(isolate->jit, method);
    struct prepared_method *prepared = profile && profile->copy ? profile->copy : method->prepared;
    versions_unlock();
    return prepared;
}

static struct failures copy_failures(struct compilation *c, const struct failures *failures)
{
    size_t count = failures->list.count;
    struct failure *items = NEW(c, struct failure, count);
    return (struct failures){ { count ? memcpy(items, failures->list.items, count * sizeof *items) : NULL, count, 0 } };
}

struct experience profile_consult(struct compilation *c, struct method *method)
{
    struct experience experience = { .counts = method->prepared };
    versions_lock();
    const struct profile *profile = c->is_portable ? NULL : profile_find(c->isolate->jit, method);
    const struct jit_method *record = method->jit ? versions_record(method) : NULL;
    if (profile || (c->is_portable && record))
        experience.failures = copy_failures(c, profile ? &profile->failures : &record->failures);
    if (profile && profile->copy && (profile->is_ripe || profile->copy->countdown < SAMPLED_COUNTDOWN))
        experience.counts = prepared_copy(compilation_alloc(c, prepared_bytes(profile->copy)), profile->copy);
    versions_unlock();
    return experience;
}
