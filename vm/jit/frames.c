/* Compiled frames, as the stack walker, the collector, the unwinder and the interpreter need them. */
#include "vm/jit/frames.h"

#include "vm/base/low_memory.h"
#include "vm/interp/interp_frame.h"
#include "vm/interp/prepare.h"
#include "vm/jit/code_memory.h"
#include "vm/jit/flow.h"
#include "vm/jit/jit.h"
#include "vm/jit/policy.h"
#include "vm/jit/profiles.h"
#include "vm/jit/records.h"
#include "vm/jit/virtual_objects.h"
#include "vm/link/class.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/monitor.h"
#include "vm/x86/machine.h"

#include <string.h>

enum { MAX_ACTIVATIONS = 64 };

/* What frames_find_handler leaves in thread->arguments. */
enum { CATCH_PC, CATCH_LEVEL, CATCH_BCI };

bool jit_frame_activation(const struct frame *frame, struct activation_cursor *cursor, struct activation *activation)
{
    if (!cursor->has_begun) {
        struct record record = record_open(frame->pc, frame->fp);
        *cursor = (struct activation_cursor){ true, record.code, record.position };
    }
    const struct position *position = cursor->next;
    if (position) {
        *activation = (struct activation){ low_pointer(position->method), position->bci };
        cursor->next = position_caller(cursor->code, position);
    }
    return position != NULL;
}

void jit_frame_visit(const struct frame *frame, char *base, struct ref_visitor *visitor)
{
    struct record record = record_open(frame->pc, frame->fp);
    for (uint32_t i = 0; i < record.root_count; i++)
        visitor->visit(visitor, (ref *)record_root(&record));
    for (uint32_t i = 0; i < record.code->pin_count; i++) {
        const struct pin *pin = &record.code->pins[i];
        ref mirror = pin->keeps_loaded ? class_mirror_ref(base, low_pointer(pin->shape)) : 0;
        if (mirror)
            visitor->visit(visitor, &mirror);
    }
}

/* An activation whose values are in the record. */
struct kept {
    const struct position *position;
    const uint8_t *values;
    uint32_t level, block_locks, value_count, entry_count; /* the last includes the blanks */
};

/* From the record's objects on. Innermost first; returns how many there are. */
static unsigned list_kept(struct record *record, char *base, struct kept *kept)
{
    record_skip_objects(record, base);
    uint32_t skipped = record_number(record), level = 0, count = 0;
    for (const struct position *at = record->position; at; at = position_caller(record->code, at), level++) {
        if (level < skipped)
            continue;
        ASSERT(count < MAX_ACTIVATIONS);
        kept[count] = (struct kept){ .position = at, .level = level, .block_locks = record_number(record) };
        kept[count].value_count = record_number(record);
        kept[count].entry_count = kept[count].value_count + record_number(record);
        kept[count].values = record->next;
        for (uint32_t i = 0; i < kept[count].value_count; i++)
            record_value(record, base);
        count++;
    }
    return count;
}

/* Returns the activations, having made the objects that they name, and taken the locks that those from `level` out have
 * done without. A safepoint, if there are any. */
static unsigned prepare_to_leave(struct thread *self, struct record *record, const uint8_t *pc, uint32_t level,
                                 struct kept *kept, handle *objects)
{
    uint64_t anchor[] = { (uintptr_t)record->fp, (uintptr_t)pc }, *outer = self->anchor;
    record_skip_roots(record);
    struct record rest = *record;
    unsigned count = list_kept(&rest, self->base, kept);
    if (!record->object_count)
        return count;
    self->anchor = anchor;
    virtual_objects_make(self, record, objects);
    for (unsigned i = count; i-- && kept[i].level >= level && !thread_failed(self);) {
        rest.next = kept[i].values;
        rest.lacks_object = false;
        record_value(&rest, self->base);
        record->next = kept[i].values;
        if (rest.lacks_object)
            monitor_enter(self, handle_new(self, (ref)record_value(record, self->base)));
    }
    self->anchor = outer;
    return count;
}

/* Lays out the activations from `kept[count - 1]`, which takes the compiled frame's place, in to `kept[0]`. */
static struct resumption write_frames(struct thread *self, struct record *record, const struct kept *kept,
                                      unsigned count, uint64_t *image)
{
    char *base = self->base;
    ptrdiff_t shift = record->fp - image;
    uint64_t *fp = image, *sp = image;
    for (unsigned i = count; i--;) {
        if (sp != image) {
            *--sp = (uintptr_t)stubs.interpreter_return;
            *--sp = (uintptr_t)(fp + shift);
            fp = sp;
        }
        struct method *method = low_pointer(kept[i].position->method);
        const struct prepared_method *prepared = self->isolate->is_hosted && !record->code->is_portable
                                                     ? profile_prepared(self->isolate, method)
                                                     : method->prepared;
        record->next = kept[i].values;
        record->lacks_object = false;
        *interp_frame_at(fp) = (struct interp_frame){
            .locked = (ref)record_value(record, base),
            .block_locks = kept[i].block_locks,
            .sites = prepared->sites,
            .code = prepared->code + kept[i].position->bci,
            .method = method,
        };
        sp = interp_locals(fp) + 1;
        for (uint32_t j = 1; j < kept[i].entry_count; j++)
            *--sp = j < kept[i].value_count ? record_value(record, base) : 0;
        /* It cannot run even a handler, so the pending OutOfMemoryError passes through it. */
        if (record->lacks_object) {
            interp_frame_at(fp)->code = NULL;
            memset(sp, 0, (size_t)(interp_locals(fp) + 1 - sp) * sizeof *sp);
        }
    }
    return (struct resumption){ sp + shift, fp + shift };
}

/* The interpreter is about to catch an exception, in one of these handlers. The next version is to have them. */
static void note_handlers(struct thread *self, struct code *code, const struct kept *kept, unsigned count)
{
    for (const struct kept *at = kept; at < kept + count; at++) {
        struct method *method = low_pointer(at->position->method);
        const struct code_attribute *attribute = &method->info->code;
        for (uint32_t i = 0; i < attribute->handler_count; i++)
            if (handler_covers(&attribute->handlers[i], at->position->bci))
                policy_note_trap(self, code, method, attribute->handlers[i].handler, REASON_CATCH);
    }
}

struct resumption frames_deoptimise(struct thread *self, uint64_t *fp, uint64_t *image, const uint8_t *pc,
                                    bool has_faulted)
{
    HANDLE_SCOPE(self);
    struct record record = record_open(pc, fp);
    struct kept kept[MAX_ACTIVATIONS];
    handle objects[MAX_VIRTUAL_OBJECTS];
    unsigned count = prepare_to_leave(self, &record, pc, 0, kept, objects);
    enum reason reason = has_faulted ? REASON_NULL : record.reason;
    policy_note_trap(self, (struct code *)record.code, low_pointer(record.position->method), record.position->bci,
                     reason);
    if (reason == REASON_IGNORED)
        note_handlers(self, (struct code *)record.code, kept, count);
    return write_frames(self, &record, kept, count, image);
}

struct resumption frames_enter_handler(struct thread *self, uint64_t *fp, uint64_t *image, ref exception)
{
    HANDLE_SCOPE(self);
    const uint8_t *pc = (const uint8_t *)self->arguments[CATCH_PC];
    uint32_t level = self->arguments[CATCH_LEVEL], bci = self->arguments[CATCH_BCI];
    struct record record = record_open(pc, fp);
    struct kept kept[MAX_ACTIVATIONS] = { 0 }, *catcher = kept;
    handle objects[MAX_VIRTUAL_OBJECTS], thrown = handle_new(self, exception);
    unsigned count = prepare_to_leave(self, &record, pc, level, kept, objects);
    while (catcher->level != level)
        catcher++;
    struct position at_handler = *catcher->position;
    at_handler.bci = (uint16_t)bci;
    catcher->position = &at_handler;
    catcher->entry_count = 1 + ((struct method *)low_pointer(at_handler.method))->prepared->local_count;
    struct resumption resumption = write_frames(self, &record, catcher, count - (unsigned)(catcher - kept), image);
    image[--resumption.sp - fp] = deref(thrown);
    return resumption;
}

/* Returns whether the handler is in the same code. */
static bool go_to_handler(struct thread *self, struct frame *frame, const struct record *record, struct method *method,
                          uint32_t level, uint32_t bci)
{
    const struct code *code = record->code;
    for (const struct landing *landing = code->landings; landing < code->landings + code->landing_count; landing++) {
        if (code->start + landing->call == frame->pc && landing->level == level && landing->bci == bci) {
            frame->pc = code->start + landing->offset;
            return true;
        }
    }
    bool is_call = record->reason == REASON_CATCH;
    policy_note_trap(self, (struct code *)code, method, bci, is_call ? REASON_CATCH : REASON_THROWS);
    self->arguments[CATCH_PC] = (uintptr_t)frame->pc;
    self->arguments[CATCH_LEVEL] = level;
    self->arguments[CATCH_BCI] = bci;
    frame->pc = compiler_stubs.enter_handler;
    return false;
}

/* From the record's objects on. */
static void release_own_lock(struct thread *self, struct record record, uint32_t level)
{
    HANDLE_SCOPE(self);
    struct kept kept[MAX_ACTIVATIONS];
    unsigned count = list_kept(&record, self->base, kept);
    ASSERT(count && level - kept[0].level < count);
    record.next = kept[level - kept[0].level].values;
    ref locked = (ref)record_value(&record, self->base);
    if (locked)
        monitor_exit(self, handle_new(self, locked));
}

/* From the record's objects on: the innermost activation that may have a handler or a lock. One without values is
 * outside its handlers, as it is entered or left. */
static uint32_t first_level_to_search(struct record record, char *base)
{
    record_skip_objects(&record, base);
    uint32_t skipped = record_number(&record), level = 0;
    for (const struct position *at = record.position; at; at = position_caller(record.code, at)) {
        if (level++ == skipped) {
            record_number(&record);
            return skipped + !record_number(&record);
        }
    }
    return skipped;
}

/* Only a lock needs the values, which take long to read. */
enum catch_result frames_find_handler(struct thread *self, struct frame *frame)
{
    enum catch_result result = CATCH_NONE;
    struct record record = record_open(frame->pc, frame->fp);
    record_skip_roots(&record);
    uint32_t first = first_level_to_search(record, self->base), level = 0;
    for (const struct position *at = record.position; at; at = position_caller(record.code, at), level++) {
        if (level < first)
            continue;
        struct method *method = low_pointer(at->method);
        int index = exception_find_handler(self, method, at->bci);
        if (method->access & ACC_SYNCHRONIZED && index < 0) {
            release_own_lock(self, record, level);
            result = CATCH_NONE_AFTER_UNLOCKING;
        } else if (index >= 0) {
            bool is_compiled =
                go_to_handler(self, frame, &record, method, level, method->info->code.handlers[index].handler);
            return is_compiled && result == CATCH_NONE ? CATCH_IN_CODE : CATCH_WITH_WORK;
        }
    }
    return result;
}

/* A stop that follows the start of an instruction by one byte can be no return address. */
bool jit_handle_fault(UNUSED struct thread *self, void *context)
{
    const uint8_t *pc = machine_fault_address(context);
    const struct code *code = code_contains(pc) ? code_owner(pc) : NULL;
    if (!code || !records_find_stop(code, pc + 1))
        return false;
    machine_deoptimise_on_return(context, pc + 1);
    return true;
}
