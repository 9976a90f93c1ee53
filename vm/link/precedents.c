#include "vm/link/precedents.h"

#include "vm/base/low_memory.h"
#include "vm/link/linkage.h"
#include "vm/link/rehearsal.h"

#include <string.h>

/* Sites past this many in a class are linked one by one, which keeps insertion cheap. */
enum { MOST_PRECEDENTS = 4096, LOCK_COUNT = 64 };

struct precedent {
    uint32_t owner_serial; /* while that shape lives, so does the target */
    uint32_t target;
    slot slot, extra;
    uint16_t constant;
    uint16_t class_constant; /* 0 for a site that is only there to be rehearsed */
    uint8_t kind;            /* enum site_kind */
    bool needs_same_loader;
};

struct precedents {
    uint32_t count, capacity;
    struct precedent items[]; /* in order of `class_constant` */
};

static struct {
    pthread_mutex_t lock;
} __attribute__((aligned(64))) stripes[LOCK_COUNT];

static pthread_mutex_t *lock_of(const struct shape *holder)
{
    return &stripes[holder->serial % LOCK_COUNT].lock;
}

static uint32_t first_for(const struct precedents *precedents, unsigned constant)
{
    uint32_t low = 0, high = precedents->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (precedents->items[middle].class_constant < constant)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void insert_locked(struct shape *holder, struct precedent precedent)
{
    struct precedents *all = holder->precedents;
    uint32_t count = all ? all->count : 0, at = all ? first_for(all, precedent.class_constant) : 0;
    for (; at < count && all->items[at].class_constant == precedent.class_constant; at++) {
        if (all->items[at].slot == precedent.slot) {
            all->items[at] = precedent;
            return;
        }
    }
    if (!all || count == all->capacity) {
        uint32_t capacity = count + count / 2 + 4;
        all = count < MOST_PRECEDENTS ? realloc(all, sizeof *all + capacity * sizeof precedent) : NULL;
        if (!all)
            return;
        all->capacity = capacity;
        holder->precedents = all;
    }
    memmove(&all->items[at + 1], &all->items[at], (count - at) * sizeof precedent);
    all->items[at] = precedent;
    all->count = count + 1;
    if (rehearsal_covers(holder))
        rehearsal_note_site();
}

static void insert(struct shape *holder, struct precedent precedent)
{
    pthread_mutex_lock(lock_of(holder));
    insert_locked(holder, precedent);
    pthread_mutex_unlock(lock_of(holder));
}

void precedents_record_use(struct thread *self, struct shape *holder, const struct site *site)
{
    if (self->isolate->is_hosted && rehearsal_covers(holder))
        insert(holder, (struct precedent){
                           .slot = site->slot, .extra = site->extra, .constant = site->constant, .kind = site->kind });
}

struct site *precedents_list_sites(const struct shape *holder, size_t *count)
{
    pthread_mutex_lock(lock_of(holder));
    const struct precedents *all = holder->precedents;
    struct site *sites = all ? calloc(all->count, sizeof *sites) : NULL;
    *count = sites ? all->count : 0;
    for (size_t i = 0; i < *count; i++) {
        const struct precedent *at = &all->items[i];
        sites[i] = (struct site){
            .slot = at->slot, .extra = at->extra, .constant = at->constant, .kind = at->kind, .type = 'L'
        };
    }
    pthread_mutex_unlock(lock_of(holder));
    return sites;
}

void precedents_record(struct thread *self, struct shape *holder, const struct site *site, const struct shape *owner,
                       const void *target)
{
    if (!self->isolate->is_hosted || owner->serial > UINT32_MAX)
        return;
    struct precedent precedent = {
        .owner_serial = (uint32_t)owner->serial,
        .target = low_number(target),
        .slot = site->slot,
        .extra = site->extra,
        .constant = site->constant,
        .class_constant = site_class_constant(holder, site),
        .kind = site->kind,
    };
    const struct shape *from = shape_class(holder), *declarer = site_declaring_class(site->kind, target);
    if (site->kind > SITE_NEW) {
        uint16_t access = site_names_method(site->kind) ? ((const struct method *)target)->access
                                                        : ((const struct field *)target)->access;
        enum member_reach reach = access_reach(from, owner, declarer, access);
        /* Each isolate has to load the host of a nest. */
        if (reach == REACH_IN_NEST)
            return;
        precedent.needs_same_loader = reach == REACH_IN_PACKAGE ||
                                      (from != declarer && !(from->flags & declarer->flags & SHAPE_BOOT) &&
                                       constraints_apply_to(constant_member_descriptor(holder->file, site->constant)));
    }
    insert(holder, precedent);
}

/* Reading first leaves a clean page clean. */
static void fill(char *base, slot number, uint32_t value)
{
    if (!*slot_address(base, number))
        __atomic_store_n(slot_address(base, number), value, __ATOMIC_RELEASE);
}

static void follow(struct thread *self, const struct shape *holder, const struct shape *owner,
                   const struct precedent *precedent)
{
    enum site_kind kind = precedent->kind;
    const void *target = low_pointer(precedent->target);
    if ((precedent->needs_same_loader && !class_same_loader(self, holder, site_declaring_class(kind, target))) ||
        (kind == SITE_ARRAY_CLASS && !class_mirror_ref(self->base, target)))
        return;
    if (site_initialises(kind)) {
        fill(self->base, precedent->extra, precedent->target);
        if (class_state(self->base, site_declaring_class(kind, target)) != CLASS_INITIALISED)
            return;
    } else if (kind == SITE_INVOKE_INTERFACE) {
        fill(self->base, precedent->extra, low_number(owner));
    }
    fill(self->base, precedent->slot, precedent->target);
}

void precedents_follow(struct thread *self, const struct shape *holder, unsigned constant, const struct shape *owner)
{
    if (!__atomic_load_n(&holder->precedents, __ATOMIC_RELAXED))
        return;
    pthread_mutex_lock(lock_of(holder));
    const struct precedents *all = holder->precedents;
    for (uint32_t at = all ? first_for(all, constant) : 0;
         all && at < all->count && all->items[at].class_constant == constant; at++)
        if (all->items[at].owner_serial == owner->serial)
            follow(self, holder, owner, &all->items[at]);
    pthread_mutex_unlock(lock_of(holder));
}
