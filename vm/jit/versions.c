/* When to compile, and when to compile again. */
#include "vm/jit/versions.h"

#include "vm/base/low_memory.h"
#include "vm/interp/interp_frame.h"
#include "vm/interp/prepare.h"
#include "vm/jit/diagnostics.h"
#include "vm/jit/jit.h"
#include "vm/jit/queue.h"
#include "vm/x86/machine.h"

/* Heat is in the units of `countdown`. */
enum {
    NEVER_RUN = INT32_MIN / 2,
    METHOD_HEAT = 400 * JIT_CALL_COST,
    LOOP_HEAT = 20000,
    REMINDER_HEAT = 60 * JIT_CALL_COST,
    /* Heat is shared, so reloads would in the end make every method hot. It lasts until so many isolates have ended. */
    HEAT_LIFETIME = 8,
    /* Versions that a method may have, for calls and for each loop, before they stop guessing which paths are taken,
     * and at all. Old ones stay until the shape goes, since some frame may be running them. */
    BOLD_VERSIONS = 5,
    STRESSED_BOLD_VERSIONS = 2,
    MAX_VERSIONS = 12,
    MAX_LOOP_VERSIONS = 64,
    FIRST_TRAP_LIMIT = 2,
    MAX_FAILURES = 1024,
};

struct failure {
    uint16_t bci;
    uint8_t reason;
};

/* In low memory. */
struct jit_method {
    const void *fallback;
    struct method *method;
    struct code *newest; /* of those for calls and for loops alike */
    VECTOR(struct failure) failures;
    slot version_slot, heat_slot;
    uint32_t loop_heat, code_size;
    bool is_hopeless, are_loops_hopeless, has_varying_numbers, is_forgotten;
    struct jit_method *next, *previous;
};

static struct {
    pthread_mutex_t lock; /* guards every jit_method and the changing parts of all code */
    struct jit_method *methods;
    _Atomic uint16_t ended_isolates;
} versions = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Stands for the record of a method whose shape is gone. */
static const struct jit_method forgotten = { .is_forgotten = true, .is_hopeless = true, .are_loops_hopeless = true };

bool jit_start(void)
{
    return diagnostics_start() && compiler_stubs_generate() && queue_start();
}

/* NULL when memory is short, or the method's shape is gone. */
static struct jit_method *record_of(struct method *method)
{
    if (method->jit)
        return method->jit->is_forgotten ? NULL : method->jit;
    struct jit_method *record = low_alloc(sizeof *record);
    if (!record)
        return NULL;
    *record = (struct jit_method){ .fallback = stubs.interpret, .method = method, .next = versions.methods };
    if (versions.methods)
        versions.methods->previous = record;
    __atomic_store_n(&method->jit, versions.methods = record, __ATOMIC_RELEASE);
    return record;
}

static bool has_failed(const struct jit_method *record, uint32_t bci, enum reason reason)
{
    for (size_t i = 0; i < record->failures.count; i++)
        if (record->failures.items[i].bci == bci && record->failures.items[i].reason == reason)
            return true;
    return record->failures.count == MAX_FAILURES;
}

bool versions_has_failed(const struct method *method, uint32_t bci, enum reason reason)
{
    if (!__atomic_load_n(&method->jit, __ATOMIC_ACQUIRE))
        return false;
    pthread_mutex_lock(&versions.lock);
    bool result = has_failed(method->jit, bci, reason);
    pthread_mutex_unlock(&versions.lock);
    return result;
}

uint32_t versions_code_size(const struct method *method)
{
    pthread_mutex_lock(&versions.lock);
    uint32_t size = method->jit ? method->jit->code_size : 0;
    pthread_mutex_unlock(&versions.lock);
    return size;
}

static unsigned count_versions(const struct jit_method *record, int32_t loop_bci)
{
    unsigned count = 0;
    for (const struct code *code = record->newest; code; code = code->older)
        count += code->loop_bci == loop_bci && !code->is_withdrawn;
    return count;
}

static bool has_room(const struct jit_method *record, int32_t loop_bci)
{
    unsigned for_loops = 0;
    for (const struct code *code = record->newest; code; code = code->older)
        for_loops += code->loop_bci >= 0;
    bool is_full = loop_bci < 0 ? record->is_hopeless : record->are_loops_hopeless || for_loops >= MAX_LOOP_VERSIONS;
    return !is_full && count_versions(record, loop_bci) < MAX_VERSIONS;
}

/* The newest version that suits the isolate, portable ones only as a last resort. Objects must not move meanwhile. */
static struct code *find_version(struct jit_method *record, char *base, int32_t loop_bci, uint32_t block_locks)
{
    struct code *portable = NULL;
    for (struct code *code = record->newest; code; code = code->older) {
        if (code->loop_bci != loop_bci || code->block_locks != block_locks || code->is_replaced)
            continue;
        enum verdict verdict = assumptions_check(code->assumptions, code->assumption_count, base);
        record->has_varying_numbers |= verdict == ASSUMPTIONS_DIFFER;
        if (code->is_portable && !portable)
            portable = code;
        else if (verdict == ASSUMPTIONS_HOLD && !code->is_portable)
            return code;
    }
    return portable;
}

/* A template's copies reset some of its constants, so it adopts nothing. */
static const struct code *adopt(struct jit_method *record, const struct isolate *isolate)
{
    const struct code *code = find_version(record, isolate->base, -1, 0);
    if (code && !code->is_portable && record->version_slot && !isolate->is_template)
        __atomic_store_n(slot_address(isolate->base, record->version_slot), low_number(code), __ATOMIC_RELEASE);
    return code;
}

static bool is_stressed(const struct isolate *isolate)
{
    return isolate->options.stress & STRESS_JIT;
}

/* Requests */

/* Returns whether to ask for the request, which it completes. A server first compiles what all its isolates can use. */
static bool plan_call_version(struct method *method, struct request *request)
{
    const struct isolate *isolate = request->isolate;
    struct jit_method *record = record_of(method);
    if (!record)
        return false;
    const struct code *code = adopt(record, isolate);
    request->is_portable = isolate->is_template || (isolate->is_hosted && !code);
    if (code && (!code->is_portable || isolate->is_template))
        return false;
    /* The last version is kept for one that suits everybody. */
    if (count_versions(record, -1) >= MAX_VERSIONS - 1) {
        request->is_portable = true;
        return !code && has_room(record, -1);
    }
    return has_room(record, -1);
}

static bool request_call_version(struct thread *self, struct method *method)
{
    struct request request = { method, self->isolate, -1, 0, false };
    pthread_mutex_lock(&versions.lock);
    bool is_wanted = plan_call_version(method, &request);
    pthread_mutex_unlock(&versions.lock);
    return is_wanted && queue_add(request);
}

int32_t jit_first_countdown(void)
{
    return NEVER_RUN;
}

/* Sets the countdown again, and returns whether the method has really become hot. */
static bool is_hot(const struct isolate *isolate, struct method *method)
{
    bool is_first = method->countdown <= NEVER_RUN;
    if (isolate->options.interpret_only) {
        method->countdown = METHOD_HEAT;
        return false;
    }
    uint16_t now = versions.ended_isolates;
    is_first |= !method->jit && (uint16_t)(now - method->counted_since) > HEAT_LIFETIME;
    if (is_first)
        method->counted_since = now;
    method->countdown = is_stressed(isolate) ? JIT_CALL_COST : is_first ? METHOD_HEAT : REMINDER_HEAT;
    return !is_first || is_stressed(isolate);
}

void jit_method_is_hot(struct thread *self, struct method *method)
{
    if (is_hot(self->isolate, method) && request_call_version(self, method) && diagnostics_waits(self->isolate))
        queue_wait(self, method);
}

void versions_portable_is_hot(struct thread *self, struct method *method)
{
    if (!self->isolate->options.interpret_only && request_call_version(self, method) &&
        diagnostics_waits(self->isolate))
        queue_wait(self, method);
}

/* The version to take, or NULL. Sets `is_wanted` if one should be compiled. */
static const struct code *plan_loop_version(struct request *request, bool *is_wanted)
{
    const struct isolate *isolate = request->isolate;
    struct jit_method *record = record_of(request->method);
    if (!record)
        return NULL;
    const struct code *code = find_version(record, isolate->base, request->loop_bci, request->block_locks);
    record->loop_heat = LESSER(record->loop_heat + REMINDER_HEAT, LOOP_HEAT);
    *is_wanted =
        !code && (record->loop_heat == LOOP_HEAT || is_stressed(isolate)) && has_room(record, request->loop_bci);
    request->is_portable = isolate->is_template || count_versions(record, request->loop_bci) == MAX_VERSIONS - 1;
    return code;
}

const void *jit_loop_is_hot(struct thread *self, struct method *method, uint32_t bci)
{
    if (!is_hot(self->isolate, method))
        return NULL;
    const struct interp_frame *frame = interp_frame_at((uint64_t *)self->anchor[0]);
    struct request request = { method, self->isolate, (int32_t)bci, frame->block_locks, false };
    bool is_wanted = false;
    pthread_mutex_lock(&versions.lock);
    const struct code *code = plan_loop_version(&request, &is_wanted);
    pthread_mutex_unlock(&versions.lock);
    if (code)
        return code->body;
    if (is_wanted && queue_add(request) && diagnostics_waits(self->isolate))
        queue_wait(self, method);
    if (!is_stressed(self->isolate))
        request_call_version(self, method);
    return NULL;
}

/* Traps */

/* A slot that is merely unresolved here is about to be resolved, and then the same code will do. */
static bool teaches(const struct thread *self, const struct method *method, uint32_t bci, enum reason reason)
{
    if (reason == REASON_SLOT)
        return *slot_address(self->base, method_site_at(method, bci)->slot) != 0;
    return reason >= REASON_NULL;
}

/* Returns whether to compile the method again. The old version serves until then. */
static bool count_trap(struct thread *self, struct code *code, struct method *method, uint32_t bci, enum reason reason)
{
    struct jit_method *failed = record_of(method), *record = record_of(code->method);
    if (!failed || !record)
        return false;
    bool is_new = !has_failed(failed, bci, reason) && VECTOR_PUSH(&failed->failures, ((struct failure){ bci, reason }));
    if (is_new || !code->traps)
        diagnostics_trap(self->isolate, code, method, bci, reason);
    if (code->is_withdrawn)
        return false;
    unsigned earlier = count_versions(record, code->loop_bci) - 1;
    bool is_urgent = code->loop_bci >= 0 || is_stressed(self->isolate);
    if (++code->traps < (is_urgent ? 1 : (uint32_t)FIRST_TRAP_LIMIT << earlier) || !has_room(record, code->loop_bci))
        return false;
    code->is_replaced = true;
    if (code->loop_bci >= 0)
        return false;
    const struct code *other = code->is_portable ? NULL : adopt(record, self->isolate);
    return !other || other->number < code->number || other->is_portable;
}

void versions_note_trap(struct thread *self, struct code *code, struct method *method, uint32_t bci, enum reason reason)
{
    if (!teaches(self, method, bci, reason))
        return;
    pthread_mutex_lock(&versions.lock);
    bool is_wanted = count_trap(self, code, method, bci, reason);
    pthread_mutex_unlock(&versions.lock);
    if (is_wanted && !self->isolate->options.interpret_only)
        queue_add(
            (struct request){ code->method, self->isolate, -1, 0, code->is_portable || self->isolate->is_template });
}

/* Results */

bool versions_prepare(struct compilation *c)
{
    pthread_mutex_lock(&versions.lock);
    struct jit_method *record = record_of(c->method);
    bool is_ready =
        record && has_room(record, c->loop_bci) &&
        (record->version_slot || site_take_slots(c->method->holder, &record->version_slot, &record->heat_slot));
    if (is_ready) {
        unsigned bold = is_stressed(c->isolate) ? STRESSED_BOLD_VERSIONS : BOLD_VERSIONS;
        c->version_slot = record->version_slot;
        c->heat_slot = record->heat_slot;
        c->fallback = &record->fallback;
        c->is_cautious = c->is_portable || count_versions(record, c->loop_bci) >= bold;
        c->folds_numbers = !record->has_varying_numbers;
    }
    pthread_mutex_unlock(&versions.lock);
    return is_ready;
}

static const void **own_entry(struct method *method)
{
    return method->redirect ? &method->redirect->entry : &method->entry;
}

static bool inlines_redirected(const struct code *code)
{
    for (uint32_t i = 0; i < code->inlined_count; i++)
        if (((const struct method *)low_pointer(code->inlined[i]))->redirect)
            return true;
    return false;
}

static void publish(struct jit_method *record, struct code *code)
{
    code->older = record->newest;
    record->newest = code;
    code->is_replaced = code->is_withdrawn = inlines_redirected(code);
    record->loop_heat = code->loop_bci < 0 ? 0 : record->loop_heat;
    if (code->loop_bci >= 0 || code->is_withdrawn)
        return;
    record->code_size = code->size;
    if (!code->assumption_count)
        __atomic_store_n(&record->fallback, code->body, __ATOMIC_RELEASE);
    /* Isolates that have adopted a version reach it only through an entry that looks. */
    bool keeps_entry = false;
    for (const struct code *other = code->older; other && code->is_portable; other = other->older)
        keeps_entry |= other->start == *own_entry(record->method) && other->assumption_count;
    if (!keeps_entry)
        __atomic_store_n(own_entry(record->method), code->start, __ATOMIC_RELEASE);
}

void versions_finish(struct compilation *c)
{
    bool can_peek = c->code && c->loop_bci < 0 && peek_begin(c->isolate);
    pthread_mutex_lock(&versions.lock);
    struct jit_method *record = record_of(c->method);
    if (record && c->code)
        publish(record, c->code);
    else if (record && !c->may_retry)
        *(c->loop_bci < 0 ? &record->is_hopeless : &record->are_loops_hopeless) = true;
    if (record && can_peek)
        adopt(record, c->isolate);
    pthread_mutex_unlock(&versions.lock);
    if (can_peek)
        peek_end(c->isolate);
    if (!record && c->code)
        code_destroy(c->code);
}

/* Redirects */

/* Other isolates that have adopted the version go on with it. */
static void withdraw(struct jit_method *record, struct code *code, char *base)
{
    code->is_replaced = code->is_withdrawn = true;
    if (record->fallback == code->body)
        __atomic_store_n(&record->fallback, stubs.interpret, __ATOMIC_RELEASE);
    if (*own_entry(record->method) == code->start && !code->assumption_count)
        __atomic_store_n(own_entry(record->method), stubs.interpret, __ATOMIC_RELEASE);
    if (*slot_address(base, record->version_slot) == low_number(code))
        __atomic_store_n(slot_address(base, record->version_slot), 0, __ATOMIC_RELEASE);
}

bool jit_add_redirect(struct method *method)
{
    pthread_mutex_lock(&versions.lock);
    struct redirect *redirect = method->redirect ? NULL : low_alloc(sizeof *redirect);
    if (redirect && site_take_slots(method->holder, &redirect->slot, &(slot){ 0 })) {
        redirect->entry = method->entry;
        __atomic_store_n(&method->redirect, redirect, __ATOMIC_RELEASE);
        __atomic_store_n(&method->entry, stubs.redirect, __ATOMIC_RELEASE);
    } else if (redirect) {
        low_free(redirect, sizeof *redirect);
    }
    pthread_mutex_unlock(&versions.lock);
    return method->redirect != NULL;
}

void jit_honour_redirects(struct isolate *isolate)
{
    pthread_mutex_lock(&versions.lock);
    for (struct jit_method *record = versions.methods; record; record = record->next)
        for (struct code *code = record->newest; code; code = code->older)
            if (inlines_redirected(code))
                withdraw(record, code, isolate->base);
    pthread_mutex_unlock(&versions.lock);
}

/* Forgetting */

void jit_forget_isolate(struct isolate *isolate)
{
    versions.ended_isolates++;
    queue_forget_isolate(isolate);
}

void jit_check_again(struct isolate *isolate)
{
    pthread_mutex_lock(&versions.lock);
    for (const struct jit_method *record = versions.methods; record; record = record->next) {
        uint32_t *place = slot_address(isolate->base, record->version_slot);
        const struct code *code = record->version_slot ? low_pointer(*place) : NULL;
        if (code && assumptions_check(code->assumptions, code->assumption_count, isolate->base) != ASSUMPTIONS_HOLD)
            *place = 0;
    }
    pthread_mutex_unlock(&versions.lock);
}

static struct jit_method *unlink_record(struct method *method)
{
    pthread_mutex_lock(&versions.lock);
    struct jit_method *record = method->jit;
    method->jit = (struct jit_method *)&forgotten;
    method->entry = stubs.interpret;
    if (record) {
        *(record->previous ? &record->previous->next : &versions.methods) = record->next;
        if (record->next)
            record->next->previous = record->previous;
    }
    pthread_mutex_unlock(&versions.lock);
    return record;
}

void jit_forget_shape(struct shape *shape)
{
    for (struct method *method = shape->methods; method < shape->methods + shape->method_count; method++) {
        struct jit_method *record = method->kind == METHOD_BYTECODE ? unlink_record(method) : NULL;
        if (!record)
            continue;
        for (struct code *code = record->newest, *older; code; code = older) {
            older = code->older;
            code_destroy(code);
        }
        free(record->failures.items);
        low_free(record, sizeof *record);
    }
}
