#include "vm/jit/versions.h"

#include "vm/base/low_memory.h"
#include "vm/jit/code_memory.h"
#include "vm/jit/jit.h"
#include "vm/link/site.h"
#include "vm/x86/machine.h"

/* Each reload of an app brings versions that have inlined its own classes, so a method keeps only a few in the cache.
 */
enum { IDLE_BYTES = 64 << 20, IDLE_FOR_ONE_ENTRY = 3 };

static struct {
    pthread_mutex_t lock;
    struct jit_method *records;
    struct code *oldest_idle, *newest_idle;
    size_t idle_bytes;
    uint32_t idle_clock;
    struct code *dropped; /* linked by `older` */
} versions = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Stands for the record of a method whose shape is gone. */
static const struct jit_method forgotten;

void versions_lock(void)
{
    pthread_mutex_lock(&versions.lock);
}

void versions_unlock(void)
{
    struct code *code = versions.dropped;
    versions.dropped = NULL;
    pthread_mutex_unlock(&versions.lock);
    for (struct code *older; code; code = older) {
        older = code->older;
        code_destroy(code);
    }
}

struct jit_method *versions_record(struct method *method)
{
    if (method->jit)
        return method->jit == &forgotten ? NULL : method->jit;
    struct jit_method *record = calloc(1, sizeof *record);
    if (!record || !site_take_slot(method->holder, &record->version_slot) ||
        !site_take_slot(method->holder, &record->heat_slot) || !site_take_slot(method->holder, &record->entry_slot)) {
        free(record);
        return NULL;
    }
    record->method = method;
    __atomic_store_n(&method->entry_slot_offset, record->entry_slot - SLOT_NOTHING, __ATOMIC_RELEASE);
    record->next = versions.records;
    if (versions.records)
        versions.records->previous = record;
    __atomic_store_n(&method->jit, versions.records = record, __ATOMIC_RELEASE);
    return record;
}

struct jit_method *versions_first_record(void)
{
    return versions.records;
}

void versions_set_entry(const struct jit_method *record, const void *entry)
{
    struct method *method = record->method;
    __atomic_store_n(method->redirect ? &method->redirect->entry : &method->entry, entry, __ATOMIC_RELEASE);
}

bool versions_add_dispatcher(struct jit_method *record)
{
    if (!record->dispatcher && (record->dispatcher = machine_make_dispatcher(record->version_slot)))
        versions_set_entry(record, record->dispatcher);
    return record->dispatcher != NULL;
}

static void leave_cache(struct code *code)
{
    *(code->older_idle ? &code->older_idle->newer_idle : &versions.oldest_idle) = code->newer_idle;
    *(code->newer_idle ? &code->newer_idle->older_idle : &versions.newest_idle) = code->older_idle;
    versions.idle_bytes -= code->bytes;
}

static void drop_idle(struct code *code)
{
    leave_cache(code);
    struct code **link = &code->record->newest;
    while (*link != code)
        link = &(*link)->older;
    *link = code->older;
    code->older = versions.dropped;
    versions.dropped = code;
}

static void trim_alike(const struct code *code)
{
    struct code *oldest = NULL;
    unsigned count = 0;
    for (struct code *other = code->record->newest; other; other = other->older) {
        if (other->holders || other->loop_bci != code->loop_bci || other->is_portable != code->is_portable)
            continue;
        count++;
        if (!oldest || (int32_t)(other->idle_since - oldest->idle_since) < 0)
            oldest = other;
    }
    if (count > IDLE_FOR_ONE_ENTRY)
        drop_idle(oldest);
}

static void enter_cache(struct code *code)
{
    code->idle_since = ++versions.idle_clock;
    code->older_idle = versions.newest_idle;
    code->newer_idle = NULL;
    *(code->older_idle ? &code->older_idle->newer_idle : &versions.oldest_idle) = code;
    versions.newest_idle = code;
    versions.idle_bytes += code->bytes;
    if (code->is_outdated)
        drop_idle(code);
    else
        trim_alike(code);
    while (versions.idle_bytes > IDLE_BYTES)
        drop_idle(versions.oldest_idle);
}

void versions_publish(struct jit_method *record, struct code *code)
{
    code->record = record;
    code->older = record->newest;
    record->newest = code;
    enter_cache(code);
}

void versions_hold(struct code *code)
{
    if (code->holders++ == 0)
        leave_cache(code);
}

void versions_release(struct code *code)
{
    if (--code->holders == 0)
        enter_cache(code);
}

void versions_outdate(struct code *code)
{
    code->is_outdated = true;
    if (!code->holders)
        drop_idle(code);
}

bool jit_add_redirect(struct method *method)
{
    versions_lock();
    struct redirect *redirect = method->redirect ? NULL : low_alloc(sizeof *redirect);
    if (redirect && site_take_slot(method->holder, &redirect->slot)) {
        redirect->entry = method->entry;
        __atomic_store_n(&method->redirect, redirect, __ATOMIC_RELEASE);
        __atomic_store_n(&method->entry, stubs.redirect, __ATOMIC_RELEASE);
    } else if (redirect) {
        low_free(redirect, sizeof *redirect);
    }
    versions_unlock();
    return method->redirect != NULL;
}

static void forget_record(struct jit_method *record)
{
    *(record->previous ? &record->previous->next : &versions.records) = record->next;
    if (record->next)
        record->next->previous = record->previous;
    while (record->newest) {
        ASSERT(!record->newest->holders);
        drop_idle(record->newest);
    }
    if (record->dispatcher)
        code_free(record->dispatcher);
    free(record->failures.list.items);
    free(record);
}

void jit_forget_shape(struct shape *shape)
{
    versions_lock();
    for (struct method *method = shape->methods; method < shape->methods + shape->method_count; method++) {
        if (method->kind != METHOD_BYTECODE)
            continue;
        if (method->jit)
            forget_record(method->jit);
        method->jit = (struct jit_method *)&forgotten;
        method->entry = stubs.interpret;
        method->entry_slot_offset = 0;
    }
    versions_unlock();
}
