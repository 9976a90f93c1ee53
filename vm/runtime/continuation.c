/* A suspended stack is two ordinary arrays, so the collector needs to know nothing of it:
 *
 *     long[]     struct frozen | the frames, with their links as offsets | a bit for each 32-bit place with a reference
 *     Object[]   those references, from the lowest place up | the light locks | the mirrors of the frames' methods
 *
 * They hang from the continuation's StackChunk, and serve again the next time if they are large enough. */
#include "vm/runtime/continuation.h"

#include "vm/heap/heap.h"
#include "vm/jit/jit.h"
#include "vm/link/class.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/monitor.h"
#include "vm/runtime/objects.h"
#include "vm/x86/stubs.h"

#include <string.h>

/* Continuation.pinnedReason's numbers. */
enum { NOT_PINNED = 0, PINNED_CRITICAL = 2, PINNED_NATIVE = 3, PINNED_MONITOR = 4 };

struct frozen {
    struct waiter *waiter;
    uint32_t words;  /* of frames, the last two being the link to call_java */
    uint16_t anchor; /* its place among them */
    uint16_t lock_count;
    uint64_t frames[];
};

static size_t bitmap_words(size_t frame_words)
{
    return (frame_words * 2 + 63) / 64;
}

static uint64_t *link_to_caller(const uint64_t *fp)
{
    return (const void *)fp[1] == stubs.call_java_return ? NULL : (uint64_t *)fp[0];
}

/* The fp of the outermost frame that no C code parts from the anchor. */
static uint64_t *outermost_frame(uint64_t *fp)
{
    while (link_to_caller(fp))
        fp = link_to_caller(fp);
    return fp;
}

/* Pinning */

const struct continuation *continuation_of_virtual_thread(const struct thread *thread)
{
    const struct continuation *continuation = thread->continuation;
    while (continuation && !continuation->is_virtual_thread)
        continuation = continuation->outer;
    return continuation;
}

jint continuation_pin_reason(struct thread *self)
{
    const struct continuation *continuation = self->continuation;
    if (!continuation)
        return NOT_PINNED;
    if (continuation->pins)
        return PINNED_CRITICAL;
    if (((uint64_t **)outermost_frame(self->anchor)[0])[SAVED_ANCHOR] != continuation->anchor)
        return PINNED_NATIVE;
    /* Only a virtual thread owns its locks; those of another continuation are its carrier's. */
    return !continuation->is_virtual_thread && self->lock_count != continuation->lock_count ? PINNED_MONITOR
                                                                                            : NOT_PINNED;
}

bool continuation_can_preempt(struct thread *self)
{
    return self->continuation && self->continuation->is_virtual_thread && continuation_pin_reason(self) == NOT_PINNED;
}

void continuation_pin(struct thread *self)
{
    if (self->continuation)
        self->continuation->pins++;
}

void continuation_unpin(struct thread *self)
{
    if (self->continuation && self->continuation->pins == 0)
        throw_new(self, "java/lang/IllegalStateException", "Not pinned");
    else if (self->continuation)
        self->continuation->pins--;
}

/* Suspending */

void continuation_request_suspension(struct thread *self, struct waiter *waiter)
{
    self->continuation->wants_suspension = true;
    self->continuation->waiter = waiter;
    self->exception = deref(self->continuation->object);
}

jint continuation_yield(struct thread *self)
{
    jint reason = continuation_pin_reason(self);
    if (reason == NOT_PINNED)
        continuation_request_suspension(self, NULL);
    return reason;
}

/* What a walk of the frames finds. The places stay the same across a safepoint, and the classes are named by shape. */
struct survey {
    struct ref_visitor visitor;
    char *base;
    ref *lowest, *end;
    uint64_t *bitmap;
    uint32_t place_count;
    VECTOR(const struct shape *) classes;
    bool failed;
};

static void survey_place(struct ref_visitor *visitor, ref *place)
{
    struct survey *survey = (struct survey *)visitor;
    if (!*place)
        return;
    if (place >= survey->lowest && place < survey->end) {
        size_t index = place - survey->lowest;
        survey->bitmap[index / 64] |= (uint64_t)1 << index % 64;
        survey->place_count++;
        return;
    }
    uint32_t number = *(uint32_t *)((char *)object_address(survey->base, *place) + known.Class_vm_shape);
    const struct shape *shape = (const struct shape *)(uintptr_t)number;
    if (!survey->classes.count || survey->classes.items[survey->classes.count - 1] != shape)
        survey->failed |= !VECTOR_PUSH(&survey->classes, shape);
}

static handle array_with_room(struct thread *self, handle chunk, uint32_t offset, struct shape *component,
                              size_t length)
{
    handle array = field_get(self, chunk, offset);
    if (array && (size_t)array_length(self, array) >= length)
        return array;
    array = array_new(self, component, (int32_t)length);
    field_set(self, chunk, offset, array);
    return array;
}

/* NULL with an exception pending. */
static handle chunk_with_room(struct thread *self, const struct survey *survey, size_t words)
{
    handle object = self->continuation->object, chunk = field_get(self, object, known.Continuation_tail);
    if (!chunk)
        chunk = object_new(self, known.StackChunk);
    size_t longs = sizeof(struct frozen) / sizeof(uint64_t) + words + bitmap_words(words);
    size_t references = survey->place_count + self->lock_count + survey->classes.count;
    if (!chunk || !array_with_room(self, chunk, known.StackChunk_vm_frames, shape_primitive('J'), longs) ||
        !array_with_room(self, chunk, known.StackChunk_vm_references, known.Object, references))
        return NULL;
    field_set(self, object, known.Continuation_tail, chunk);
    return chunk;
}

static void freeze(struct thread *self, handle chunk, const struct survey *survey, size_t words)
{
    const struct continuation *continuation = self->continuation;
    uint64_t *lowest = (uint64_t *)survey->lowest;
    struct frozen *frozen = array_data(self, field_get(self, chunk, known.StackChunk_vm_frames));
    *frozen = (struct frozen){ .waiter = continuation->waiter,
                               .words = words,
                               .anchor = self->anchor - lowest,
                               .lock_count = self->lock_count - continuation->lock_count };
    memcpy(frozen->frames, lowest, words * sizeof *lowest);
    memcpy(frozen->frames + words, survey->bitmap, bitmap_words(words) * sizeof *lowest);
    for (const uint64_t *fp = self->anchor; link_to_caller(fp); fp = link_to_caller(fp))
        frozen->frames[fp - lowest] = link_to_caller(fp) - lowest;

    handle references = field_get(self, chunk, known.StackChunk_vm_references);
    ref *first = array_data(self, references), *next = first;
    for (size_t i = 0; i < bitmap_words(words); i++)
        for (uint64_t bits = survey->bitmap[i]; bits; bits &= bits - 1)
            *next++ = survey->lowest[i * 64 + __builtin_ctzll(bits)];
    for (uint32_t i = continuation->lock_count; i < self->lock_count; i++)
        *next++ = self->locks[i];
    self->lock_count = continuation->lock_count;
    for (size_t i = 0; i < survey->classes.count; i++)
        *next++ = class_mirror_ref(self->base, survey->classes.items[i]);
    if (next > first)
        heap_mark_cards(self->base, (size_t)((char *)first - self->base), next - first);
    FIELD(self, chunk, known.StackChunk_bottom, int32_t) = 1; /* not empty */
}

/* False if the thread is to go on here. */
static bool put_away(struct thread *self, uint64_t *lowest, uint64_t *end)
{
    HANDLE_SCOPE(self);
    size_t words = end - lowest;
    uint64_t small_bitmap[32] = { 0 };
    AUTO_FREE uint64_t *large_bitmap =
        bitmap_words(words) > COUNT_OF(small_bitmap) ? calloc(bitmap_words(words), sizeof(uint64_t)) : NULL;
    struct survey survey = { .visitor = { survey_place },
                             .base = self->base,
                             .lowest = (ref *)lowest,
                             .end = (ref *)end,
                             .bitmap = bitmap_words(words) > COUNT_OF(small_bitmap) ? large_bitmap : small_bitmap };
    struct frame frame;
    for (bool more = survey.bitmap && frame_first(self, &frame); more && frame.fp < end; more = frame_next(&frame)) {
        frame_visit(self->base, &frame, &survey.visitor);
        if (!frame_is_interpreted(&frame))
            jit_frame_is_put_away(self->isolate, &frame);
    }
    handle chunk = survey.bitmap && !survey.failed ? chunk_with_room(self, &survey, words)
                                                   : throw_out_of_memory(self, "continuation");
    struct waiter *waiter = self->continuation->waiter;
    if (!chunk && waiter) {
        exception_take(self);
        monitor_block_pinned(self, waiter);
    }
    bool goes = chunk && (!waiter || monitor_unmounting(self, waiter));
    if (goes)
        freeze(self, chunk, &survey, words);
    free((void *)survey.classes.items);
    return goes;
}

bool continuation_suspend(struct thread *self, struct frame *frame, uint64_t *lowest)
{
    if (!self->continuation || !self->continuation->wants_suspension)
        return false;
    self->continuation->wants_suspension = false;
    self->exception = 0;
    uint64_t *outermost = outermost_frame(self->anchor);
    if (put_away(self, lowest, outermost + 2))
        *frame = (struct frame){ .pc = stubs.call_java_unwind, .fp = (uint64_t *)outermost[0], .sp = outermost + 2 };
    else
        *frame = (struct frame){ .pc = stubs.proceed, .fp = self->anchor, .sp = lowest };
    return true;
}

/* Going on */

static const struct frozen *frozen_of(struct thread *self, handle object)
{
    return array_data(self,
                      field_get(self, field_get(self, object, known.Continuation_tail), known.StackChunk_vm_frames));
}

/* Returns the anchor. */
static uint64_t *copy_frames(const struct frozen *frozen, uint64_t *lowest, const uint64_t *caller_fp)
{
    memcpy(lowest, frozen->frames, frozen->words * sizeof *lowest);
    uint64_t *fp = lowest + frozen->anchor;
    for (; fp != lowest + frozen->words - 2; fp = (uint64_t *)fp[0])
        fp[0] = (uintptr_t)(lowest + fp[0]);
    fp[0] = (uintptr_t)caller_fp;
    return lowest + frozen->anchor;
}

void continuation_thaw(struct thread *self, uint64_t *lowest, uint64_t *fp)
{
    HANDLE_SCOPE(self);
    handle object = self->continuation->object, chunk = field_get(self, object, known.Continuation_tail);
    const struct frozen *frozen = frozen_of(self, object);
    self->anchor = copy_frames(frozen, lowest, fp);
    self->continuation->waiter = frozen->waiter;
    handle references = field_get(self, chunk, known.StackChunk_vm_references);
    ref *first = array_data(self, references), *next = first;
    for (size_t i = 0; i < bitmap_words(frozen->words); i++)
        for (uint64_t bits = frozen->frames[frozen->words + i]; bits; bits &= bits - 1)
            ((ref *)lowest)[i * 64 + __builtin_ctzll(bits)] = *next++;
    for (uint32_t i = 0; i < frozen->lock_count; i++)
        self->locks[self->lock_count++] = *next++;
    memset(first, 0, array_length(self, references) * sizeof *first);
    FIELD(self, chunk, known.StackChunk_bottom, int32_t) = 0;
}

void continuation_resume(struct thread *self)
{
    HANDLE_SCOPE(self);
    struct waiter *waiter = self->continuation->waiter;
    if (waiter && !monitor_try_after_mounting(self, waiter))
        continuation_request_suspension(self, waiter);
}

static void resume(struct thread *self, handle object)
{
    size_t bytes = frozen_of(self, object)->words * sizeof(uint64_t);
    if (!thread_grow_stack(self, (uintptr_t)__builtin_frame_address(0) - bytes))
        return;
    self->arguments[0] = bytes;
    stubs.call_java(self, &(struct method){ .entry = stubs.thaw });
}

void continuation_enter(struct thread *self, handle object, jboolean has_started, jboolean is_virtual_thread)
{
    if (is_virtual_thread && !monitor_keep_for_carrier(self))
        return;
    struct continuation continuation = { .outer = self->continuation,
                                         .object = object,
                                         .anchor = self->anchor,
                                         .lock_count = self->lock_count,
                                         .is_virtual_thread = is_virtual_thread };
    self->continuation = &continuation;
    if (has_started)
        resume(self, object);
    else
        call_static(self, known.Continuation_enter, object, false);
    self->continuation = continuation.outer;
}

uint64_t *continuation_walk(struct thread *self, handle object, struct stack_walk *walk)
{
    HANDLE_SCOPE(self);
    *walk = (struct stack_walk){ 0 };
    handle chunk = field_get(self, object, known.Continuation_tail);
    if (!chunk || !FIELD(self, chunk, known.StackChunk_bottom, int32_t))
        return NULL;
    const struct frozen *frozen = frozen_of(self, object);
    /* Beyond the frames is a call_java frame with no anchor, where the walk ends. */
    uint64_t *copy = calloc(frozen->words - SAVED_ANCHOR, sizeof *copy);
    if (!copy)
        return throw_out_of_memory(self, "continuation");
    *walk = stack_walk_between(copy_frames(frozen, copy, copy + frozen->words - SAVED_ANCHOR), copy + frozen->words);
    if (!frozen->waiter)
        stack_walk_next(walk); /* doYield */
    return copy;
}
