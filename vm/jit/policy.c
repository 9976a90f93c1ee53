/* A process's only isolate goes straight from the interpreter to versions of its own. In a server a method climbs:
 *
 *     interpreter   counts for all isolates together, and so earns a portable version
 *     portable      from an isolate's first call; it counts, and now and then looks for a better version that suits it
 *     profile       if there is none, the isolate interprets the method and what it inlines, with counts of its own
 *     own version
 *
 * An isolate runs another's version as a guest, which also counts. If it stays hot, the isolate takes a profile, and
 * either approves of the version or gets its own. A modest version counts in the same way, even in its author, and
 * then gives way to a generous one. */
#include "vm/jit/policy.h"

#include "vm/base/low_memory.h"
#include "vm/interp/interp_frame.h"
#include "vm/interp/prepare.h"
#include "vm/jit/allocator.h"
#include "vm/jit/diagnostics.h"
#include "vm/jit/profiles.h"
#include "vm/jit/queue.h"
#include "vm/link/class.h"
#include "vm/x86/machine.h"

enum {
    /* In the units of `countdown`. */
    NEVER_RUN = INT32_MIN / 2,
    LOOP_HEAT = 20000,
    REMINDER_HEAT = 60 * JIT_CALL_COST,
    /* The shared countdown lasts until so many isolates have ended, or reloads would make every method hot. */
    HEAT_LIFETIME = 8,

    /* A heat slot's low bits hold a stage. Each of portable code's is twice as many calls as the one before. */
    FIRST_STAGE_CALLS = 128,
    LAST_STAGE = 5,
    GUEST_STAGE = 8,
    GUEST_CALLS = 200000,
    MODEST_WORK = 20 * 1000 * 1000, /* nodes that are run: about as long as compiling again takes */
    LEAST_MODEST_CALLS = 32,
    WAITING_CALLS = 256,
    STRESSED_CALLS = 2,

    /* Own versions that an isolate may give up, for calls and for each loop, before they stop guessing which paths are
     * taken, and at all. */
    BOLD_VERSIONS = 6,
    STRESSED_BOLD_VERSIONS = 2,
    MAX_VERSIONS = 16,
    MAX_REJECTIONS = 96,
    MAX_PORTABLE_VERSIONS = 12,
    FOREIGN_VERSIONS = 3, /* that it gives up before it takes no more */
    MAX_CANDIDATES = 8,
    FIRST_TRAP_LIMIT = 2,
    GUEST_TRAP_LIMIT = 64, /* a newcomer is starting up, which the version's author had finished */
};

static _Atomic uint16_t ended_isolates;

/* A method in an isolate, while the versions' lock is held. */
struct subject {
    struct isolate *isolate;
    struct jit_isolate *own;
    struct jit_method *record;
    struct profile *profile;         /* or NULL */
    struct request request;          /* to make once the lock is free, if it has a method */
    const struct code *newly_shared; /* to log then */
};

bool jit_start(void)
{
    return diagnostics_start() && compiler_stubs_generate() && queue_start();
}

void jit_forget_isolate(struct isolate *isolate)
{
    ended_isolates++;
    queue_forget_isolate(isolate);
    if (isolate->jit)
        holdings_close(isolate->jit);
}

static bool is_stressed(const struct isolate *isolate)
{
    return isolate->options.stress & STRESS_JIT;
}

/* Takes the lock, whatever it returns. */
static bool open_subject(struct subject *s, struct isolate *isolate, struct method *method)
{
    versions_lock();
    *s = (struct subject){ .isolate = isolate, .own = isolate->jit, .record = versions_record(method) };
    s->profile = profile_find(s->own, method);
    return s->record && !is_redefined_in(isolate, method) &&
           (!shares_process(isolate) || versions_add_dispatcher(s->record));
}

/* Returns whether it has asked for a compilation. */
static bool close_subject(const struct subject *s)
{
    versions_unlock();
    if (s->newly_shared)
        diagnostics_adoption(s->isolate, s->newly_shared);
    return s->request.method && queue_add(s->request);
}

static bool has_profile(struct subject *s)
{
    return s->profile || (s->profile = profile_of(s->own, s->record->method));
}

static struct code *entered_code(const struct subject *s)
{
    return way_in_code(holdings_way_in(s->isolate, s->record));
}

static int32_t *heat_of(const struct subject *s)
{
    return (int32_t *)slot_address(s->isolate->base, s->record->heat_slot);
}

static unsigned stage_of(const struct subject *s)
{
    return (unsigned)*heat_of(s) % HEAT_OF_TURN;
}

static void set_heat(const struct subject *s, unsigned stage, int32_t calls)
{
    *heat_of(s) = (is_stressed(s->isolate) ? LESSER(calls, STRESSED_CALLS) : calls) * HEAT_OF_CALL + (int32_t)stage;
}

/* Choosing versions. Objects must not move meanwhile. */

static bool is_candidate(const struct subject *s, const struct code *code, int32_t loop_bci, uint32_t block_locks)
{
    return code->loop_bci == loop_bci && code->block_locks == block_locks && !code->is_outdated &&
           (!code->stress || code->stress == (s->isolate->options.stress & ~STRESS_COLLECTOR)) &&
           !profile_has_rejected(s->profile, code);
}

/* The isolate's own comes first, and then the newest of the others. */
static struct code *find_optimised(const struct subject *s, int32_t loop_bci, uint32_t block_locks)
{
    bool takes_foreign = profile_count_rejections(s->profile, loop_bci, false) < FOREIGN_VERSIONS &&
                         !(s->profile && s->profile->wants_the_best);
    struct code *foreign = NULL;
    unsigned tries = takes_foreign ? 0 : MAX_CANDIDATES;
    for (struct code *code = s->record->newest; code && !s->isolate->is_template; code = code->older) {
        bool is_own = code->author == s->own->number;
        if (code->is_portable || !is_candidate(s, code, loop_bci, block_locks) ||
            (!is_own && (foreign || tries++ >= MAX_CANDIDATES)))
            continue;
        enum verdict verdict = holdings_check(s->own, code);
        s->record->has_varying_numbers |= verdict == ASSUMPTIONS_DIFFER && !is_own;
        if (verdict == ASSUMPTIONS_HOLD && is_own)
            return code;
        foreign = verdict == ASSUMPTIONS_HOLD ? code : foreign;
    }
    return foreign;
}

static struct code *find_portable(const struct subject *s)
{
    struct code *code = s->record->newest;
    while (code && !(code->is_portable && is_candidate(s, code, -1, 0)))
        code = code->older;
    return code;
}

static bool can_be_bettered(const struct code *code)
{
    return code->forgoes_numbers || code->modest_calls;
}

static bool is_guest_of(const struct subject *s, const struct code *code)
{
    bool is_doubtful = code->author != s->own->number && (code->guess_count || code->is_wary);
    return !code->is_portable && (is_doubtful || can_be_bettered(code)) &&
           !(s->profile && s->profile->approved == code->number);
}

static bool adopt(struct subject *s, struct code *code)
{
    size_t holds = s->own->holds.count;
    if (!code || !holdings_take(s->own, code))
        return false;
    if (s->own->holds.count > holds && code->author != s->own->number)
        s->newly_shared = code;
    bool is_guest = is_guest_of(s, code);
    if (is_guest && stage_of(s) != GUEST_STAGE)
        set_heat(s, GUEST_STAGE, code->modest_calls ? (int32_t)code->modest_calls : GUEST_CALLS);
    else if (code->is_portable && (!stage_of(s) || stage_of(s) > LAST_STAGE))
        set_heat(s, 1, FIRST_STAGE_CALLS);
    if (s->profile && entered_code(s) != code)
        s->profile->traps = 0;
    holdings_set_way_in(s->own, s->record, is_guest ? &code->ways.counting : &code->ways.plain);
    return true;
}

static bool adopt_optimised(struct subject *s)
{
    return adopt(s, find_optimised(s, -1, 0));
}

static bool adopt_portable(struct subject *s)
{
    struct code *code = find_portable(s);
    return code && holdings_check(s->own, code) == ASSUMPTIONS_HOLD && adopt(s, code);
}

static void adopt_any(struct subject *s)
{
    bool has_code = !s->isolate->options.interpret_only && (adopt_optimised(s) || adopt_portable(s));
    if (!has_code)
        holdings_set_way_in(s->own, s->record, shares_process(s->isolate) ? &compiler_stubs.interpreted->plain : NULL);
}

/* Asking for versions */

static void ask_for_portable(struct subject *s)
{
    if (s->record->portable_count < MAX_PORTABLE_VERSIONS && holdings_have_room(s->own))
        s->request = (struct request){ s->record->method, s->isolate, -1, 0, true };
}

static bool may_have_own(const struct subject *s, int32_t loop_bci)
{
    const struct profile *profile = s->profile;
    return !s->isolate->is_template &&
           !(profile && (loop_bci < 0 ? profile->is_too_costly : profile->are_loops_too_costly)) &&
           profile_count_rejections(s->profile, loop_bci, true) < MAX_VERSIONS &&
           (loop_bci < 0 || !s->profile || s->profile->rejections.count < MAX_REJECTIONS) && holdings_have_room(s->own);
}

static void enter_profile(const struct subject *s)
{
    s->profile->copy->countdown = is_stressed(s->isolate) ? STRESSED_CALLS * JIT_CALL_COST : METHOD_HEAT;
    holdings_set_way_in(s->own, s->record, &s->profile->ways.plain);
}

/* Returns whether the method lacked a profile, and is now to get one. */
static bool start_profile(struct jit_isolate *own, struct method *method)
{
    struct subject s = { .isolate = own->isolate, .own = own, .profile = profile_find(own, method) };
    if (!method->prepared->has_choices || (s.profile && s.profile->copy) || is_redefined_in(s.isolate, method) ||
        !class_mirror_ref(s.isolate->base, method->holder))
        return false;
    s.record = versions_record(method);
    if (!s.record || !versions_add_dispatcher(s.record) || !has_profile(&s) || !profile_add_copy(own, s.profile))
        return false;
    enter_profile(&s);
    return true;
}

/* For the method, and for those that a version of it has inlined, which only count while it is interpreted. Returns
 * whether there is anything to wait for. */
static bool start_profiles(struct subject *s, const struct code *model)
{
    if (!s->isolate->is_hosted)
        return false;
    bool has_started = start_profile(s->own, s->record->method);
    for (uint32_t i = 0; model && i < model->inlined_count; i++)
        has_started |= start_profile(s->own, low_pointer(model->inlined[i]));
    s->profile = profile_find(s->own, s->record->method);
    if (!has_started || !has_profile(s) || (!s->profile->copy && !profile_add_copy(s->own, s->profile)))
        return false;
    enter_profile(s);
    return true;
}

static void ask_for_own(struct subject *s, const struct code *model)
{
    if (may_have_own(s, -1) && !start_profiles(s, model))
        s->request = (struct request){ s->record->method, s->isolate, -1, 0, false };
}

static void interpreter_is_hot(struct subject *s)
{
    adopt_any(s);
    if (entered_code(s))
        return;
    if (shares_process(s->isolate) && !find_portable(s) && s->record->portable_count < MAX_PORTABLE_VERSIONS)
        ask_for_portable(s);
    else
        ask_for_own(s, NULL);
}

static void portable_is_hot(struct subject *s, struct code *code)
{
    unsigned stage = stage_of(s);
    set_heat(s, LESSER(stage + 1, LAST_STAGE), stage < LAST_STAGE ? FIRST_STAGE_CALLS << stage : WAITING_CALLS);
    if (adopt_optimised(s))
        return;
    if (code->is_outdated)
        adopt_portable(s);
    if (stage < LAST_STAGE)
        return;
    if (!may_have_own(s, -1))
        set_heat(s, LAST_STAGE, GUEST_CALLS);
    ask_for_own(s, code);
}

static void guest_is_hot(struct subject *s, struct code *code)
{
    set_heat(s, GUEST_STAGE, WAITING_CALLS);
    if (!has_profile(s) || start_profiles(s, code))
        return;
    struct code *better = s->profile->wants_the_best ? find_optimised(s, -1, 0) : NULL;
    if (better && better != code && adopt(s, better))
        return;
    if ((code->is_wary || can_be_bettered(code) || profiles_contradict(s->own, code)) && may_have_own(s, -1)) {
        s->profile->wants_the_best = true;
        ask_for_own(s, code);
    } else {
        s->profile->approved = code->number;
        adopt(s, code);
    }
}

/* The version that the isolate ran before its profile serves again, and the counts decide at its next call. */
static void profile_is_ripe(struct subject *s)
{
    bool wanted_the_best = s->profile->wants_the_best;
    s->profile->is_ripe = true;
    s->profile->wants_the_best = false;
    adopt_any(s);
    s->profile->wants_the_best = wanted_the_best;
    if (!entered_code(s))
        ask_for_own(s, NULL);
    else if (stage_of(s) == LAST_STAGE)
        set_heat(s, LAST_STAGE, 0);
}

static bool is_profiling(const struct subject *s)
{
    return s->profile && holdings_way_in(s->isolate, s->record) == low_number(s->profile);
}

/* Entries */

int32_t jit_first_countdown(void)
{
    return NEVER_RUN;
}

/* Sets the countdown again, and returns whether the method has really become hot. */
static bool is_hot(const struct isolate *isolate, struct method *method, struct prepared_method *prepared)
{
    bool is_first = prepared->countdown <= NEVER_RUN;
    if (isolate->options.interpret_only) {
        prepared->countdown = METHOD_HEAT;
        return false;
    }
    uint16_t now = ended_isolates;
    is_first |= !method->jit && (uint16_t)(now - method->counted_since) > HEAT_LIFETIME;
    if (is_first)
        method->counted_since = now;
    prepared->countdown = is_stressed(isolate) ? JIT_CALL_COST : is_first ? METHOD_HEAT : REMINDER_HEAT;
    return !is_first || is_stressed(isolate);
}

static void decide(struct subject *s, const struct prepared_method *counted)
{
    uint32_t way_in = holdings_way_in(s->isolate, s->record);
    struct code *code = way_in_code(way_in);
    if (is_profiling(s)) {
        if (counted == s->profile->copy)
            profile_is_ripe(s);
    } else if (!code && counted) {
        interpreter_is_hot(s);
    } else if (!code || s->isolate->options.interpret_only) {
        adopt_any(s);
    } else if (*heat_of(s) >= 0) {
        return;
    } else if (code->is_portable) {
        portable_is_hot(s, code);
    } else if (way_in != low_number(code)) {
        guest_is_hot(s, code);
    }
}

static void close_and_wait(struct thread *self, const struct subject *s)
{
    if (close_subject(s) && diagnostics_waits(self->isolate))
        queue_wait(self, s->request.method);
}

bool jit_method_is_hot(struct thread *self, struct method *method, struct prepared_method *counted)
{
    if (counted && !is_hot(self->isolate, method, counted))
        return false;
    holdings_tidy(self);
    struct subject s;
    bool is_open = open_subject(&s, self->isolate, method);
    if (is_open)
        decide(&s, counted);
    close_and_wait(self, &s);
    uint32_t way_in = is_open ? holdings_way_in(self->isolate, s.record) : 0;
    return way_in && way_in != low_number(compiler_stubs.interpreted);
}

void policy_loop_is_hot(struct thread *self, struct method *method)
{
    struct subject s;
    if (open_subject(&s, self->isolate, method)) {
        const struct code *code = entered_code(&s);
        if (code && code->is_portable) {
            decide(&s, NULL);
            if (*heat_of(&s) < 0)
                set_heat(&s, stage_of(&s), WAITING_CALLS);
        }
    }
    close_and_wait(self, &s);
}

/* A frame that is to be taken over first counts for this isolate alone. */
static bool move_to_profile(struct subject *s, struct interp_frame *frame, uint32_t bci)
{
    if (!s->isolate->is_hosted || interp_frame_prepared(frame) != frame->method->prepared ||
        (!s->profile->copy && !profile_add_copy(s->own, s->profile)))
        return false;
    frame->sites = s->profile->copy->sites;
    frame->code = s->profile->copy->code + bci;
    return true;
}

static const void *plan_loop(struct subject *s, struct interp_frame *frame, uint32_t bci)
{
    /* Even if the loop has code, or a method that is mostly loops would always be entered in the interpreter. */
    if (!is_stressed(s->isolate))
        decide(s, interp_frame_prepared(frame));
    struct code *code = find_optimised(s, (int32_t)bci, frame->block_locks);
    if (code && holdings_take(s->own, code))
        return code->ways.plain;
    if (!may_have_own(s, (int32_t)bci) || !has_profile(s))
        return NULL;
    s->profile->loop_heat = LESSER(s->profile->loop_heat + REMINDER_HEAT, LOOP_HEAT);
    bool is_urgent = is_stressed(s->isolate);
    if ((s->profile->loop_heat >= LOOP_HEAT / 2 || is_urgent) && move_to_profile(s, frame, bci))
        return stubs.interpreter_resume;
    if (s->profile->loop_heat == LOOP_HEAT || is_urgent) {
        s->profile->is_ripe = true;
        s->request = (struct request){ frame->method, s->isolate, (int32_t)bci, frame->block_locks, false };
    }
    return NULL;
}

const void *jit_loop_is_hot(struct thread *self, struct method *method, uint32_t bci)
{
    struct interp_frame *frame = interp_frame_at((uint64_t *)self->anchor[0]);
    if (!is_hot(self->isolate, method, interp_frame_prepared(frame)))
        return NULL;
    holdings_tidy(self);
    struct subject s;
    const void *target = open_subject(&s, self->isolate, method) ? plan_loop(&s, frame, bci) : NULL;
    if (target)
        close_subject(&s);
    else
        close_and_wait(self, &s);
    return target;
}

/* Traps. The old version serves until there is a new one. */

/* A slot that is merely unresolved here is about to be resolved, and then the same code will do. */
static bool teaches(const struct thread *self, const struct method *method, uint32_t bci, enum reason reason)
{
    if (reason == REASON_SLOT)
        return *slot_address(self->base, method_site_at(method, bci)->slot) != 0;
    return reason >= REASON_HOT;
}

static void portable_traps(struct subject *s, struct code *code)
{
    if (++code->traps < (is_stressed(s->isolate) ? 1U : (unsigned)FIRST_TRAP_LIMIT << s->record->portable_count) ||
        entered_code(s) != code)
        return;
    const struct code *newest = find_portable(s);
    if (newest && newest->number > code->number)
        adopt_portable(s);
    else
        ask_for_portable(s);
}

static void optimised_traps(struct subject *s, struct code *code)
{
    bool is_own = code->author == s->own->number, is_entered = entered_code(s) == code;
    unsigned limit = is_own ? FIRST_TRAP_LIMIT << profile_count_rejections(s->profile, -1, true) : GUEST_TRAP_LIMIT;
    if (!has_profile(s) ||
        (code->loop_bci < 0 && (!is_entered || (++s->profile->traps < limit && !is_stressed(s->isolate)))))
        return;
    /* The last version stays, since even with its traps it is likely to beat the interpreter. */
    if (is_own && profile_count_rejections(s->profile, code->loop_bci, true) == MAX_VERSIONS - 1)
        return;
    if (!profile_has_rejected(s->profile, code) &&
        !VECTOR_PUSH(&s->profile->rejections, ((struct rejection){ code->number, code->loop_bci, is_own })))
        return;
    if (is_own)
        versions_outdate(code);
    if (code->loop_bci >= 0) {
        s->own->retired_bytes += code->bytes;
    } else if (adopt_optimised(s)) {
        return;
    } else if (may_have_own(s, -1)) {
        set_heat(s, LAST_STAGE, WAITING_CALLS);
        ask_for_own(s, code);
    } else {
        adopt_any(s);
    }
}

static bool note_failure(struct subject *s, const struct code *code, struct method *method, uint32_t bci,
                         enum reason reason)
{
    if (reason < REASON_NULL)
        return true;
    struct jit_method *record = code->is_portable ? versions_record(method) : NULL;
    struct profile *profile = code->is_portable ? NULL : profile_of(s->own, method);
    s->profile = profile_find(s->own, code->method);
    return (record || profile) && failures_add(record ? &record->failures : &profile->failures, bci, reason);
}

void policy_note_trap(struct thread *self, struct code *code, struct method *method, uint32_t bci, enum reason reason)
{
    if (!teaches(self, method, bci, reason))
        return;
    struct subject s;
    bool is_open = open_subject(&s, self->isolate, code->method), is_new = false;
    if (is_open && reason == REASON_HOT) {
        set_heat(&s, stage_of(&s), stage_of(&s) == GUEST_STAGE ? GUEST_CALLS : WAITING_CALLS);
    } else if (is_open && !self->isolate->options.interpret_only) {
        s.own->usage.traps++;
        is_new = note_failure(&s, code, method, bci, reason);
        (code->is_portable ? portable_traps : optimised_traps)(&s, code);
    }
    close_subject(&s);
    if (is_new)
        diagnostics_trap(self->isolate, code, method, bci, reason);
}

/* Compilations */

bool policy_prepare(struct compilation *c)
{
    struct subject s;
    bool is_open = open_subject(&s, c->isolate, c->method);
    if (is_open) {
        unsigned bold = is_stressed(c->isolate) ? STRESSED_BOLD_VERSIONS : BOLD_VERSIONS;
        c->heat_slot = s.record->heat_slot;
        c->is_shared = shares_process(c->isolate);
        c->is_cautious = c->is_portable || profile_count_rejections(s.profile, c->loop_bci, true) >= bold;
        c->folds_numbers =
            !s.record->has_varying_numbers || c->loop_bci >= 0 || (s.profile && s.profile->wants_the_best);
        bool may_be_generous = !c->is_portable && !(s.profile && s.profile->stays_modest);
        c->is_generous =
            may_be_generous && ((s.profile && s.profile->wants_the_best) || (c->loop_bci >= 0 && !c->is_shared));
        c->may_grow = may_be_generous && !c->is_generous;
        c->stress = c->isolate->options.stress & ~STRESS_COLLECTOR;
    }
    close_subject(&s);
    return is_open;
}

void policy_weigh(const struct compilation *c, struct code *code)
{
    float work = 0;
    FOR_BLOCKS (block, c) {
        float runs = block->frequency;
        for (const struct loop *loop = block->loop; loop; loop = loop->parent)
            runs *= loop->uncounted_turns;
        work += runs * (float)(block_end(block) - block_start(block) + 1);
    }
    code->work = work;
    code->modest_calls =
        c->is_modest ? LEAST_MODEST_CALLS + (uint32_t)LESSER((float)MODEST_WORK / work, GUEST_CALLS) : 0;
}

uint32_t policy_code_size(const struct compilation *c, struct method *method)
{
    if (!method->jit)
        return 0;
    versions_lock();
    const struct jit_method *record = versions_record(method);
    const struct code *code = record ? way_in_code(holdings_way_in(c->isolate, record)) : NULL;
    uint32_t size = code && code->is_portable == c->is_portable ? code->size : 0;
    versions_unlock();
    return size;
}

static void publish(struct subject *s, struct code *code, bool can_adopt)
{
    struct code *old = code->is_portable ? find_portable(s) : NULL;
    if (old && old->stress == code->stress)
        versions_outdate(old);
    code->author = s->own->number;
    s->record->portable_count += code->is_portable && old;
    if (s->profile && code->loop_bci < 0)
        s->profile->loop_heat = 0;
    versions_publish(s->record, code);
    const struct code *entered = entered_code(s);
    if (!can_adopt || code->loop_bci >= 0 || is_profiling(s))
        return;
    if (!code->is_portable)
        adopt_optimised(s);
    else if (!entered || entered->is_portable)
        adopt_portable(s);
}

/* What fails with one isolate's profile and constants may well succeed with another's. */
static void note_refusal(struct subject *s, const struct compilation *c)
{
    if (c->is_portable)
        s->record->portable_count = MAX_PORTABLE_VERSIONS;
    else if (c->is_generous && has_profile(s))
        s->profile->stays_modest = true;
    else if (has_profile(s))
        *(c->loop_bci < 0 ? &s->profile->is_too_costly : &s->profile->are_loops_too_costly) = true;
}

void policy_finish(struct compilation *c, int64_t nanos)
{
    bool can_peek = peek_begin(c->isolate);
    struct subject s;
    bool is_open = open_subject(&s, c->isolate, c->method);
    bool is_loaded = can_peek && class_mirror_ref(c->isolate->base, c->method->holder);
    s.own->usage.compilations++;
    s.own->usage.compiler_nanos += nanos;
    if (is_open && c->code)
        publish(&s, c->code, is_loaded);
    else if (is_open && is_loaded && !c->may_retry)
        note_refusal(&s, c);
    /* Freeing code takes locks that come before the isolate's. */
    if (can_peek)
        peek_end(c->isolate);
    versions_unlock();
    if (!is_open && c->code)
        code_destroy(c->code);
}
