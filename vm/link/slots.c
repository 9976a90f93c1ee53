#include "vm/link/slots.h"

#include "vm/link/class.h"

#include <string.h>

/* An isolate pays for each page of slots that it writes. So a library's slots come from runs of its own, told by the
 * start of its package names, and an app touches only the runs of the libraries that it uses. */
enum { POOL_COUNT = 64, RUN_BYTES = 1024, POOL_NAME_PARTS = 3 };

struct pool {
    slot next, end;
    VECTOR(slot) free;
};

static struct {
    pthread_mutex_t lock; /* also guards each shape's `slots` */
    slot lowest;
    struct pool pools[POOL_COUNT];
} slots = { .lock = PTHREAD_MUTEX_INITIALIZER, .lowest = -FIXED_SLOT_BYTES };

struct slot_use {
    slot slot, extra;
    uint32_t next; /* another use of the same constant: its position plus one */
    uint8_t kind;
};

struct slot_run {
    VECTOR(struct slot_use) uses;
    uint32_t first_use[]; /* by constant */
};

static struct pool *pool_of(const struct shape *shape)
{
    if (shape->flags & SHAPE_TRUSTED)
        return &slots.pools[0];
    const char *end = shape->package;
    for (unsigned parts = 0; *end && (*end != '/' || ++parts < POOL_NAME_PARTS);)
        end++;
    return &slots.pools[1 + hash_bytes(shape->package, end - shape->package) % (POOL_COUNT - 1)];
}

/* 0 when they have run out. */
static slot take(struct pool *pool)
{
    if (pool->free.count)
        return pool->free.items[--pool->free.count];
    if (pool->next == pool->end) {
        if (slots.lowest - RUN_BYTES < -SLOT_BYTES)
            return 0;
        pool->next = slots.lowest;
        pool->end = slots.lowest -= RUN_BYTES;
    }
    return pool->next -= sizeof(uint32_t);
}

/* With no memory to list it in, a number just stays unused. */
static void give_back(struct pool *pool, slot number)
{
    if (number)
        (void)VECTOR_PUSH(&pool->free, number);
}

size_t classes_slot_bytes(void)
{
    pthread_mutex_lock(&slots.lock);
    size_t bytes = -slots.lowest;
    pthread_mutex_unlock(&slots.lock);
    return bytes;
}

bool slots_open(struct shape *shape)
{
    if (shape->original) {
        shape->mirror_slot = shape->original->mirror_slot;
        shape->state_slot = shape->original->state_slot;
        return true;
    }
    struct pool *pool = pool_of(shape);
    pthread_mutex_lock(&slots.lock);
    shape->mirror_slot = take(pool);
    shape->state_slot = take(pool);
    pthread_mutex_unlock(&slots.lock);
    return shape->mirror_slot && shape->state_slot;
}

void slots_close(struct shape *shape)
{
    if (!shape->mirror_slot)
        return;
    struct pool *pool = pool_of(shape);
    pthread_mutex_lock(&slots.lock);
    if (!shape->original) {
        give_back(pool, shape->mirror_slot);
        give_back(pool, shape->state_slot);
    }
    for (size_t i = 0; shape->slots && i < shape->slots->uses.count; i++) {
        give_back(pool, shape->slots->uses.items[i].slot);
        give_back(pool, shape->slots->uses.items[i].extra);
    }
    pthread_mutex_unlock(&slots.lock);
    if (shape->slots)
        free(shape->slots->uses.items);
    free(shape->slots);
}

/* Reading first leaves a clean page clean. */
static void clear(char *base, slot number)
{
    if (number && *slot_address(base, number))
        *slot_address(base, number) = 0;
}

void slots_clear_sites(const struct shape *shape, char *base)
{
    pthread_mutex_lock(&slots.lock);
    for (size_t i = 0; shape->slots && i < shape->slots->uses.count; i++) {
        clear(base, shape->slots->uses.items[i].slot);
        clear(base, shape->slots->uses.items[i].extra);
    }
    pthread_mutex_unlock(&slots.lock);
}

void slots_clear_state(const struct shape *shape, char *base)
{
    if (!shape->original)
        __atomic_store_n(slot_address(base, shape->state_slot), CLASS_ABSENT, __ATOMIC_RELEASE);
}

static bool has_extra(enum site_kind kind)
{
    return site_initialises(kind) || (kind >= SITE_INVOKE_INTERFACE && kind <= SITE_INVOKE_DYNAMIC);
}

static const struct slot_use *use_for(struct shape *holder, const struct site *site)
{
    if (!holder->slots)
        holder->slots = calloc(1, sizeof *holder->slots + holder->file->constant_count * sizeof(uint32_t));
    struct slot_run *run = holder->slots;
    if (!run)
        return NULL;
    uint32_t *first = &run->first_use[site->constant];
    ASSERT(!*first || run->uses.items);
    for (uint32_t at = *first; at && site->kind != SITE_INVOKE_DYNAMIC; at = run->uses.items[at - 1].next)
        if (run->uses.items[at - 1].kind == site->kind)
            return &run->uses.items[at - 1];
    struct pool *pool = pool_of(holder);
    struct slot_use use = { .slot = take(pool), .next = *first, .kind = site->kind };
    bool needs_extra = site->constant && has_extra(site->kind);
    use.extra = needs_extra ? take(pool) : 0;
    if (!use.slot || (needs_extra && !use.extra) || !VECTOR_PUSH(&run->uses, use)) {
        give_back(pool, use.slot);
        give_back(pool, use.extra);
        return NULL;
    }
    *first = run->uses.count;
    return &run->uses.items[*first - 1];
}

bool site_assign_slots(struct shape *holder, struct site *site)
{
    pthread_mutex_lock(&slots.lock);
    const struct slot_use *use = use_for(holder, site);
    if (use) {
        site->slot = use->slot;
        site->extra = use->extra;
    }
    pthread_mutex_unlock(&slots.lock);
    return use != NULL;
}

/* No instruction names constant 0. */
bool site_take_slot(struct shape *holder, slot *number)
{
    struct site site = { .kind = SITE_INVOKE_DYNAMIC };
    bool has_slot = site_assign_slots(holder, &site);
    *number = site.slot;
    return has_slot;
}
