#include "vm/gc/pool.h"

#include "vm/base/machine_limits.h"
#include "vm/base/threads.h"
#include "vm/heap/spaces.h"

enum { TURN_NANOS = 1000000, THREAD_STACK_BYTES = 1 << 20, WITHDRAWAL_SPINS = 2000 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_left;
    struct offer *offers; /* the one that was served longest ago comes first */
    unsigned size, started, idle;
} pool = { .lock = PTHREAD_MUTEX_INITIALIZER,
           .has_work = PTHREAD_COND_INITIALIZER,
           .has_left = PTHREAD_COND_INITIALIZER };

static void unlist(struct offer *offer)
{
    if (!offer->is_listed)
        return;
    struct offer **link = &pool.offers;
    while (*link != offer)
        link = &(*link)->next;
    *link = offer->next;
    offer->is_listed = false;
}

static void list_last(struct offer *offer)
{
    unlist(offer);
    struct offer **link = &pool.offers;
    while (*link)
        link = &(*link)->next;
    *link = offer;
    offer->next = NULL;
    offer->is_listed = true;
}

/* An isolate's offers that are not urgent share one allowance of threads. */
static bool has_seat(const struct offer *offer)
{
    return (offer->is_urgent ? offer->helpers : offer->isolate->heap->background_helpers) < offer->wanted;
}

/* An isolate that is paused is in debt for CPU time, and runs up no more here. */
static struct offer *choose(void)
{
    struct offer *best = NULL;
    for (struct offer *offer = pool.offers, *next; offer; offer = next) {
        next = offer->next;
        if (__atomic_load_n(&offer->isolate->paused, __ATOMIC_RELAXED))
            unlist(offer);
        else if (has_seat(offer) && (!best || (offer->is_urgent && !best->is_urgent)))
            best = offer;
    }
    return best;
}

static bool take_turn(struct offer *offer)
{
    struct isolate *isolate = offer->isolate;
    int64_t start = thread_clock_nanos();
    bool has_more = offer->serve(offer, monotonic_nanos() + TURN_NANOS);
    int64_t nanos = thread_clock_nanos() - start;
    isolate->heap->cpu_nanos += nanos;
    isolate->heap->background_nanos += offer->is_urgent ? 0 : nanos;
    isolate->ended_cpu_nanos += nanos;
    return has_more;
}

static void *serve_offers(void *unused UNUSED)
{
    pthread_setname_np(pthread_self(), "sunda-collector");
    give_way_to_others();
    pthread_mutex_lock(&pool.lock);
    for (;;) {
        struct offer *offer = choose();
        if (!offer) {
            pool.idle++;
            pthread_cond_wait(&pool.has_work, &pool.lock);
            pool.idle--;
            continue;
        }
        offer->helpers++;
        offer->isolate->heap->background_helpers += !offer->is_urgent;
        list_last(offer);
        /* Pool threads start the others, which so inherit nothing from an app's thread. */
        bool starts_another = pool.idle == 0 && pool.started < pool.size;
        pool.started += starts_another;
        pthread_mutex_unlock(&pool.lock);
        bool has_failed = starts_another && !background_thread_start(serve_offers, NULL, THREAD_STACK_BYTES),
             has_more = take_turn(offer);
        pthread_mutex_lock(&pool.lock);
        pool.started -= has_failed;
        if (has_more && offer->wanted)
            list_last(offer);
        else
            unlist(offer);
        bool is_awaited = !offer->wanted;
        offer->isolate->heap->background_helpers -= !offer->is_urgent;
        offer->helpers--; /* after this it may be freed */
        if (is_awaited)
            pthread_cond_broadcast(&pool.has_left);
    }
    return NULL;
}

bool pool_start(void)
{
    pool.size = LESSER(processors_allowed(), POOL_MOST_THREADS);
    pool.started = 1;
    return background_thread_start(serve_offers, NULL, THREAD_STACK_BYTES);
}

unsigned pool_size(void)
{
    return pool.size;
}

void pool_offer(struct offer *offer, unsigned wanted)
{
    pthread_mutex_lock(&pool.lock);
    offer->wanted = wanted;
    list_last(offer);
    pthread_mutex_unlock(&pool.lock);
    for (unsigned i = 0; i < wanted; i++)
        pthread_cond_signal(&pool.has_work);
}

void pool_withdraw(struct offer *offer)
{
    pthread_mutex_lock(&pool.lock);
    offer->wanted = 0;
    unlist(offer);
    pthread_mutex_unlock(&pool.lock);
    /* Helpers that have a processor leave sooner than this thread would wake. */
    for (unsigned i = 0; offer->helpers && i < WITHDRAWAL_SPINS; i++)
        __builtin_ia32_pause();
    if (!offer->helpers)
        return;
    pthread_mutex_lock(&pool.lock);
    while (offer->helpers)
        pthread_cond_wait(&pool.has_left, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}
