#include "vm/jit/holdings.h"

#include "vm/base/low_memory.h"
#include "vm/jit/code_memory.h"
#include "vm/jit/profiles.h"
#include "vm/link/class.h"
#include "vm/x86/machine.h"
#include "vm/x86/stubs.h"

#include <wchar.h>

enum {
    ALONE_QUOTA = 256 << 20,
    LARGEST_QUOTA = 64 << 20,
    LEAST_QUOTA = 4 << 20,
    MEMORY_PER_QUOTA_BYTE = 4,
    RETIRED_BYTES = 256 << 10, /* worth stopping the threads for */
    EVICTION_PAUSE_NANOS = 1000 * 1000 * 1000,
};

size_t holdings_quota(const struct isolate *isolate)
{
    size_t share = isolate->memory_limit ? isolate->memory_limit / MEMORY_PER_QUOTA_BYTE : LARGEST_QUOTA;
    size_t quota = shares_process(isolate) ? LESSER(GREATER(share, LEAST_QUOTA), LARGEST_QUOTA) : ALONE_QUOTA;
    return isolate->options.code_bytes ? LESSER(isolate->options.code_bytes, quota) : quota;
}

bool holdings_have_room(struct jit_isolate *own)
{
    own->lacks_room = own->held_bytes + own->profile_bytes >= holdings_quota(own->isolate);
    return !own->lacks_room;
}

bool is_redefined_in(const struct isolate *isolate, const struct method *method)
{
    const struct redirect *redirect = __atomic_load_n(&method->redirect, __ATOMIC_ACQUIRE);
    return redirect && *slot_address(isolate->base, redirect->slot);
}

static bool has_old_bytecode(const struct jit_isolate *own, const struct code *code)
{
    bool is_old = own->has_redirects && is_redefined_in(own->isolate, code->method);
    for (uint32_t i = 0; own->has_redirects && !is_old && i < code->inlined_count; i++)
        is_old = is_redefined_in(own->isolate, low_pointer(code->inlined[i]));
    return is_old;
}

static bool is_written(const struct jit_isolate *own, slot mirror, int32_t offset)
{
    for (size_t i = 0; i < own->written_finals.count; i++)
        if (own->written_finals.items[i].offset == offset && own->written_finals.items[i].mirror == mirror)
            return true;
    return false;
}

static bool folds_written_final(const struct jit_isolate *own, const struct code *code)
{
    for (uint32_t i = 0; own->written_finals.count && i < code->assumption_count; i++) {
        const struct assumption *place = &code->assumptions[i];
        const struct assumption *holder = place->parent ? &code->assumptions[place->parent - 1] : NULL;
        if (holder && !holder->parent && is_written(own, holder->offset, place->offset))
            return true;
    }
    return false;
}

/* The slots that code assumes are those of its methods' classes, and of classes that those keep alive. */
static bool has_dying_class(const struct jit_isolate *own, const struct code *code)
{
    bool has_one = class_is_dying(own->isolate->base, code->method->holder);
    for (uint32_t i = 0; !has_one && i < code->inlined_count; i++)
        has_one = class_is_dying(own->isolate->base, ((const struct method *)low_pointer(code->inlined[i]))->holder);
    return has_one;
}

enum verdict holdings_check(const struct jit_isolate *own, const struct code *code)
{
    if (has_old_bytecode(own, code) || folds_written_final(own, code) ||
        (classes_are_unloading(own->isolate) && has_dying_class(own, code)))
        return ASSUMPTIONS_UNRESOLVED;
    return assumptions_check(code->assumptions, code->assumption_count, own->isolate->base);
}

bool holdings_take(struct jit_isolate *own, struct code *code)
{
    _Static_assert(sizeof(wchar_t) == sizeof *own->holds.items, "the C library searches these quickly");
    if (code->holders && own->holds.count &&
        wmemchr((const wchar_t *)own->holds.items, (wchar_t)low_number(code), own->holds.count))
        return true;
    if (!holdings_have_room(own) || !VECTOR_PUSH(&own->holds, low_number(code)))
        return false;
    versions_hold(code);
    own->held_bytes += code->bytes;
    return true;
}

uint32_t holdings_way_in(const struct isolate *isolate, const struct jit_method *record)
{
    return *slot_address(isolate->base, record->version_slot);
}

struct code *way_in_code(uint32_t way_in)
{
    const struct ways_in *ways = low_pointer(way_in & ~(uint32_t)(sizeof *ways - 1));
    return ways && ways->counting ? (struct code *)ways : NULL;
}

void holdings_set_way_in(struct jit_isolate *own, const struct jit_method *record, const void *const *way_in)
{
    const struct code *old = way_in_code(holdings_way_in(own->isolate, record));
    if (old && old != way_in_code(low_number(way_in)))
        own->retired_bytes += old->bytes;
    __atomic_store_n(slot_address(own->isolate->base, record->version_slot), low_number(way_in), __ATOMIC_RELEASE);
    const uint8_t *entry = way_in_code(low_number(way_in)) ? *way_in : compiler_stubs.enter_method;
    if (shares_process(own->isolate))
        __atomic_store_n(slot_address(own->isolate->base, record->entry_slot),
                         (uint32_t)(entry - compiler_stubs.enter_method), __ATOMIC_RELEASE);
    else
        versions_set_entry(record, way_in ? *way_in : stubs.interpret);
}

static bool is_entered(const struct jit_isolate *own, const struct code *code)
{
    return way_in_code(holdings_way_in(own->isolate, code->record)) == code;
}

static void stop_entering(struct jit_isolate *own, const struct code *code)
{
    if (is_entered(own, code))
        holdings_set_way_in(own, code->record, NULL);
}

static void release_unless(struct jit_isolate *own, bool (*stays)(struct jit_isolate *own, const struct code *code))
{
    size_t kept = 0;
    for (size_t i = 0; i < own->holds.count; i++) {
        struct code *code = low_pointer(own->holds.items[i]);
        if (stays && stays(own, code)) {
            own->holds.items[kept++] = low_number(code);
        } else {
            own->held_bytes -= code->bytes;
            versions_release(code);
        }
    }
    own->holds.count = kept;
}

/* Letting go of what is no longer run */

/* Nothing tells when the last suspended continuation that has a frame of it is gone. */
void jit_frame_is_put_away(struct isolate *isolate, const struct frame *frame)
{
    struct code *code = code_owner(frame->pc - 1);
    if (!code->was_put_away)
        code->was_put_away = true;
    if (!isolate->jit->has_put_frames_away)
        isolate->jit->has_put_frames_away = true;
}

static void mark_running(const struct isolate *isolate, bool is_running)
{
    for (const struct thread *thread = isolate->threads; thread; thread = thread->next) {
        struct frame frame;
        for (bool more = frame_first(thread, &frame); more; more = frame_next(&frame))
            if (!frame_is_interpreted(&frame))
                ((struct code *)code_owner(frame.pc - 1))->is_on_stack = is_running;
    }
}

static bool may_run(struct jit_isolate *own, const struct code *code)
{
    return code->is_on_stack || is_entered(own, code) || (code->was_put_away && own->has_put_frames_away);
}

static bool wants_eviction(const struct jit_isolate *own)
{
    return own->lacks_room && (!own->evicted_at || monotonic_nanos() - own->evicted_at > EVICTION_PAUSE_NANOS);
}

/* The older half goes. What is still in use comes back from the cache at its next call, as the newest. */
static void evict(struct jit_isolate *own)
{
    size_t bytes = 0;
    for (size_t i = 0; i < own->holds.count && bytes <= own->held_bytes / 2; i++) {
        const struct code *code = low_pointer(own->holds.items[i]);
        stop_entering(own, code);
        bytes += code->bytes;
    }
    own->evicted_at = monotonic_nanos();
    own->lacks_room = false;
    own->usage.evictions++;
}

/* A template's copies start with its slots and no holds of their own, so it lets go of nothing. */
void holdings_tidy(struct thread *self)
{
    struct jit_isolate *own = self->isolate->jit;
    if (self->isolate->is_template ||
        (own->retired_bytes < GREATER(RETIRED_BYTES, own->held_bytes / 8) && !wants_eviction(own)))
        return;
    safepoint_begin(self);
    versions_lock();
    if (wants_eviction(own))
        evict(own);
    mark_running(self->isolate, true);
    release_unless(own, may_run);
    mark_running(self->isolate, false);
    own->retired_bytes = 0;
    versions_unlock();
    safepoint_end(self);
}

/* Changes in the isolate */

/* A dead class's shape may come to serve another class, with the entries that it has. */
static bool is_still_loaded(struct jit_isolate *own, const struct code *code)
{
    bool is_loaded = class_mirror_ref(own->isolate->base, code->method->holder) != 0;
    if (!is_loaded)
        holdings_set_way_in(own, code->record, NULL);
    else if (has_dying_class(own, code))
        stop_entering(own, code);
    return is_loaded;
}

void jit_forget_dying_classes(struct isolate *isolate)
{
    versions_lock();
    isolate->jit->unloadings++;
    release_unless(isolate->jit, is_still_loaded);
    profiles_forget(isolate->jit, false);
    versions_unlock();
}

/* This goes by the slots, since some of them came with the template. */
void jit_honour_redirects(struct isolate *isolate)
{
    versions_lock();
    struct jit_isolate *own = isolate->jit;
    own->has_redirects = true;
    for (const struct jit_method *record = versions_first_record(); record; record = record->next) {
        uint32_t way_in = holdings_way_in(isolate, record);
        const struct code *code = way_in_code(way_in);
        if (code ? has_old_bytecode(own, code) : way_in && is_redefined_in(isolate, record->method))
            holdings_set_way_in(own, record, NULL);
    }
    versions_unlock();
}

bool jit_final_may_change(struct isolate *isolate, const struct field *field)
{
    if ((field->access & (ACC_STATIC | ACC_FINAL)) != (ACC_STATIC | ACC_FINAL))
        return true;
    struct jit_isolate *own = isolate->jit;
    struct static_place place = { field->mirror_slot, (int32_t)field_constant_offset(field) };
    versions_lock();
    bool is_known = is_written(own, field->mirror_slot, place.offset);
    bool is_added = !is_known && VECTOR_PUSH(&own->written_finals, place);
    for (size_t i = 0; is_added && i < own->holds.count; i++)
        if (folds_written_final(own, low_pointer(own->holds.items[i])))
            stop_entering(own, low_pointer(own->holds.items[i]));
    versions_unlock();
    return is_known || is_added;
}

bool holdings_trust_final(struct isolate *isolate, const struct field *field)
{
    versions_lock();
    bool is_trusted = !is_written(isolate->jit, field->mirror_slot, (int32_t)field_constant_offset(field));
    versions_unlock();
    return is_trusted;
}

struct jit_usage jit_get_usage(struct isolate *isolate)
{
    versions_lock();
    struct jit_usage usage = isolate->jit->usage;
    usage.bytes = isolate->jit->held_bytes + isolate->jit->profile_bytes;
    versions_unlock();
    return usage;
}

bool jit_open_isolate(struct isolate *isolate)
{
    static _Atomic uint32_t isolate_count;
    isolate->jit = calloc(1, sizeof *isolate->jit);
    if (!isolate->jit)
        return false;
    *isolate->jit = (struct jit_isolate){ .isolate = isolate, .number = ++isolate_count };
    const struct jit_isolate *origin = isolate->origin ? isolate->origin->jit : NULL;
    for (size_t i = 0; origin && i < origin->written_finals.count; i++)
        if (!VECTOR_PUSH(&isolate->jit->written_finals, origin->written_finals.items[i]))
            return false;
    return true;
}

void holdings_close(struct jit_isolate *own)
{
    versions_lock();
    for (size_t i = 0; i < own->holds.count && !shares_process(own->isolate); i++)
        stop_entering(own, low_pointer(own->holds.items[i]));
    release_unless(own, NULL);
    profiles_forget(own, true);
    versions_unlock();
    table_free(&own->profiles);
    free(own->holds.items);
    free(own->written_finals.items);
    own->isolate->jit = NULL;
    free(own);
}
