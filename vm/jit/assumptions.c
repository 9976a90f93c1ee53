#include "vm/base/low_memory.h"
#include "vm/jit/compilation.h"
#include "vm/jit/jit.h"
#include "vm/link/known.h"
#include "vm/runtime/isolate.h"

#include <time.h>

enum { PEEK_PATIENCE_NANOS = 50 * 1000 * 1000, PEEK_PAUSE_NANOS = 100 * 1000 };

static uint64_t read_place(char *base, ref object, const struct assumption *place)
{
    const char *address = (char *)object_address(base, object) + place->offset;
    switch (place->shift) {
    case 0:
        return *(const volatile uint8_t *)address;
    case 1:
        return *(const volatile uint16_t *)address;
    case 2:
        return *(const volatile uint32_t *)address;
    default:
        return *(const volatile uint64_t *)address;
    }
}

/* What `expected` would have to be. */
static uint64_t describe(char *base, const struct assumption *place, uint64_t content)
{
    return place->kind == ASSUME_OBJECT && content ? low_number(object_shape(base, (ref)content)) : content;
}

/* A slot is a field of the object at the base, which is null. A parent's shape, and an array's length, are checked
 * before anything in it is read. */
enum verdict assumptions_check(const struct assumption *assumptions, uint32_t count, char *base)
{
    ref objects[MAX_ASSUMPTIONS + 1];
    objects[0] = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct assumption *place = &assumptions[i];
        uint64_t content = place->kind == ASSUME_SAME ? objects[place->parent] == objects[place->offset]
                                                      : read_place(base, objects[place->parent], place);
        if (describe(base, place, content) != place->expected)
            return content && place->parent ? ASSUMPTIONS_DIFFER : ASSUMPTIONS_UNRESOLVED;
        objects[i + 1] = (ref)content;
    }
    return ASSUMPTIONS_HOLD;
}

/* A collection starts by setting stopped_by under the lock. */
bool peek_begin(struct isolate *isolate)
{
    for (int64_t waited = 0; waited < PEEK_PATIENCE_NANOS && !isolate->dying; waited += PEEK_PAUSE_NANOS) {
        isolate_lock_from_outside(isolate);
        if (!isolate->stopped_by)
            return true;
        pthread_mutex_unlock(&isolate->lock);
        nanosleep(&(struct timespec){ 0, PEEK_PAUSE_NANOS }, NULL);
    }
    return false;
}

void peek_end(struct isolate *isolate)
{
    pthread_mutex_unlock(&isolate->lock);
}

void jit_await_peeks(struct isolate *isolate)
{
    isolate_lock_from_outside(isolate);
    pthread_mutex_unlock(&isolate->lock);
}

static bool begin(struct compilation *c)
{
    if (!c->failure && !peek_begin(c->isolate)) {
        give_up(c, "the isolate is stopped");
        c->may_retry = true;
    }
    return !c->failure;
}

static struct shape *pin(struct compilation *c, uint32_t number, bool keeps_loaded)
{
    for (uint32_t i = c->pins.count; i--;) {
        if (c->pins.items[i].shape == number) {
            c->pins.items[i].keeps_loaded |= keeps_loaded;
            return low_pointer(number);
        }
    }
    struct shape *shape = shape_pin(number);
    if (shape)
        PUSH(c, c->pins, ((struct pin){ number, keeps_loaded && !(shape->flags & SHAPE_BOOT) }));
    return shape;
}

/* The isolate has the class, so the pin cannot fail. */
static void pin_content(struct compilation *c, uint64_t value, enum slot_content content, bool keeps_loaded)
{
    if (!value || content == HOLDS_NUMBER)
        return;
    const struct shape *shape = low_pointer((uint32_t)value);
    if (content == HOLDS_FIELD)
        shape = ((const struct field *)shape)->holder;
    else if (content == HOLDS_METHOD)
        shape = ((const struct method *)shape)->holder;
    if (!(shape->flags & SHAPE_BOOT))
        pin(c, low_number(shape), keeps_loaded);
}

uint32_t peek_slot(struct compilation *c, slot number, enum slot_content content)
{
    const uint32_t *place = slot_address(c->isolate->base, number);
    uint32_t value = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    if (!value || content == HOLDS_NUMBER)
        return value;
    if (!begin(c))
        return 0;
    value = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    pin_content(c, value, content, false);
    peek_end(c->isolate);
    return value;
}

struct shape *peek_hint(struct compilation *c, uint32_t number)
{
    struct shape *shape = number ? pin(c, number, true) : NULL;
    return shape && peek_slot(c, shape->mirror_slot, HOLDS_NUMBER) ? shape : NULL;
}

static uint16_t find(const struct compilation *c, const struct assumption *place)
{
    for (uint32_t i = c->assumptions.count; i--;) {
        const struct assumption *known = &c->assumptions.items[i];
        if (known->offset == place->offset && known->parent == place->parent && known->kind == place->kind)
            return (uint16_t)(i + 1);
    }
    return 0;
}

static uint16_t add(struct compilation *c, struct assumption assumption)
{
    if (c->assumptions.count == MAX_ASSUMPTIONS)
        return 0;
    PUSH(c, c->assumptions, assumption);
    return (uint16_t)c->assumptions.count;
}

bool assume_slot(struct compilation *c, slot number, uint32_t value)
{
    struct assumption assumption = { ASSUME_NUMBER, 2, 0, number, value };
    return find(c, &assumption) || add(c, assumption);
}

/* Objects move between peeks, so each is found again from its slot. 0 if the way there has changed. */
static ref find_object(const struct compilation *c, uint16_t number)
{
    const struct assumption *place = &c->assumptions.items[number - 1];
    ref parent = place->parent ? find_object(c, place->parent) : 0;
    if (place->parent && !parent)
        return 0;
    ref object = (ref)read_place(c->isolate->base, parent, place);
    return describe(c->isolate->base, place, object) == place->expected ? object : 0;
}

uint16_t assume_content(struct compilation *c, struct assumption place, enum slot_content content, bool is_set)
{
    uint16_t number = find(c, &place);
    if (number || !begin(c))
        return number;
    char *base = c->isolate->base;
    ref parent = place.parent ? find_object(c, place.parent) : 0;
    if (parent || !place.parent) {
        uint64_t found = place.kind == ASSUME_SAME ? parent == find_object(c, (uint16_t)place.offset)
                                                   : read_place(base, parent, &place);
        place.expected = describe(base, &place, found);
        pin_content(c, place.expected, place.kind == ASSUME_OBJECT ? HOLDS_SHAPE : content, true);
        number = found || is_set ? add(c, place) : 0;
    }
    peek_end(c->isolate);
    return number;
}

int32_t assume_call_target(struct compilation *c, uint16_t site)
{
    const uint32_t offsets[] = { known.CallSite_vm_folded0, known.CallSite_vm_folded1, known.CallSite_vm_folded2,
                                 known.CallSite_vm_folded3 };
    if (!begin(c))
        return 0;
    ref object = find_object(c, site);
    char *address = object_address(c->isolate->base, object);
    ref target = object ? *(volatile ref *)(address + known.CallSite_target) : 0;
    int32_t found = 0;
    for (unsigned i = 0; target && !found && i < COUNT_OF(offsets); i++) {
        ref *kept = (ref *)(address + offsets[i]);
        if (!*kept) {
            __atomic_store_n(kept, target, __ATOMIC_RELEASE);
            card_mark(c->isolate->base, ((size_t)object << REF_SHIFT) + offsets[i]);
        }
        found = *kept == target ? (int32_t)offsets[i] : 0;
    }
    peek_end(c->isolate);
    return found;
}
