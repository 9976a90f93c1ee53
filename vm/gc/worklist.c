#include "vm/gc/worklist.h"

#include <sched.h>
#include <string.h>

enum {
    RESIDENT_PACKETS = 8,
    RESIDENT_EDEN_SHARE = 64,
    SPINS_BETWEEN_LOOKS = 16,
    LOOKS_BEFORE_YIELDING = 32,
    MOST_TO_SHARE = 32
};

struct packet {
    struct packet *next;
    size_t count;
    uint64_t entries[PACKET_ENTRIES];
};

static struct packet *all_packets(const struct team *team)
{
    return (struct packet *)(team->heap->base - SCRATCH_BELOW + MOST_WORKERS * WORKER_SCRATCH_BYTES);
}

static struct packet *new_packet(struct team *team)
{
    pthread_mutex_lock(&team->packet_lock);
    struct packet *packet = team->spare_packets;
    if (packet)
        team->spare_packets = packet->next;
    else
        packet = all_packets(team) + team->packets_made++;
    ASSERT(team->packets_made <= (PACKETS_BYTES - MIB) / sizeof *packet);
    pthread_mutex_unlock(&team->packet_lock);
    return packet;
}

static void free_packet(struct team *team, struct packet *packet)
{
    pthread_mutex_lock(&team->packet_lock);
    packet->next = team->spare_packets;
    team->spare_packets = packet;
    pthread_mutex_unlock(&team->packet_lock);
}

void worklist_release_packets(struct team *team)
{
    FOR_WORKERS (worker, team)
        if (worker->shelves[GENERATION_YOUNG].first || worker->shelves[GENERATION_OLD].first)
            return;
    /* Eden has no bitmaps, so its share of what is charged for side tables pays for these. */
    size_t kept =
        RESIDENT_PACKETS + minus(team->heap->eden_end, EDEN_START) / RESIDENT_EDEN_SHARE / sizeof(struct packet);
    team->packets_resident = GREATER(team->packets_resident, team->packets_made);
    if (team->packets_resident > kept) {
        heap_discard((char *)(all_packets(team) + kept), (char *)(all_packets(team) + team->packets_resident + 2));
        team->packets_resident = kept;
    }
    team->spare_packets = NULL;
    team->packets_made = 0;
}

static void shelve_oldest(struct work_stack *stack, size_t count)
{
    struct worklist *list = stack->list;
    if (list->most_packets && list->packets >= list->most_packets) {
        for (size_t i = 0; i < count; i++)
            list->overflow(stack, stack->entries[i]);
    } else {
        struct packet *packet = new_packet(list->team);
        struct shelf *shelf = &stack->worker->shelves[list->generation];
        packet->count = count;
        memcpy(packet->entries, stack->entries, count * sizeof *stack->entries);
        list->outstanding++;
        list->packets++;
        pthread_mutex_lock(&shelf->lock);
        packet->next = shelf->first;
        shelf->first = packet;
        pthread_mutex_unlock(&shelf->lock);
    }
    stack->top -= count;
    memmove(stack->entries, stack->entries + count, work_depth(stack) * sizeof *stack->entries);
}

void work_begin(struct work_stack *stack, struct worklist *list, struct worker *worker)
{
    stack->list = list;
    stack->worker = worker;
    stack->top = stack->entries;
    list->outstanding++;
}

bool work_end(struct work_stack *stack)
{
    while (work_depth(stack))
        shelve_oldest(stack, LESSER(work_depth(stack), PACKET_ENTRIES));
    return --stack->list->outstanding == 0;
}

uint64_t *work_spill(struct work_stack *stack)
{
    shelve_oldest(stack, PACKET_ENTRIES);
    return stack->top;
}

/* The oldest few entries may stand for nearly all the work, so they are dealt out in turn. */
void work_share(struct work_stack *stack)
{
    const struct worklist *list = stack->list;
    size_t count = LESSER(work_depth(stack) / 2, MOST_TO_SHARE);
    if (!count || stack->worker->shelves[list->generation].first || team_sharing(list->team) == EXCLUSIVE)
        return;
    uint64_t kept[MOST_TO_SHARE];
    for (size_t i = 0; i < count; i++) {
        kept[i] = stack->entries[2 * i + 1];
        stack->entries[i] = stack->entries[2 * i];
    }
    memcpy(stack->entries + count, kept, count * sizeof *kept);
    shelve_oldest(stack, count);
}

static struct packet *take_from(struct worklist *list, struct worker *worker)
{
    struct shelf *shelf = &worker->shelves[list->generation];
    if (!shelf->first)
        return NULL;
    pthread_mutex_lock(&shelf->lock);
    struct packet *packet = shelf->first;
    if (packet) {
        shelf->first = packet->next;
        list->packets--;
    }
    pthread_mutex_unlock(&shelf->lock);
    return packet;
}

/* The packet's share of `outstanding` passes to the caller. Each worker robs the others in an order of its own. */
static bool unpack_any(struct work_stack *stack)
{
    struct worklist *list = stack->list;
    for (unsigned i = 0; list->packets && i < MOST_WORKERS; i++) {
        struct worker *victim = list->team->workers[stack->worker->number ^ i];
        struct packet *packet = victim ? take_from(list, victim) : NULL;
        if (packet) {
            memcpy(stack->entries, packet->entries, packet->count * sizeof *stack->entries);
            stack->top = stack->entries + packet->count;
            free_packet(list->team, packet);
            return true;
        }
    }
    return false;
}

bool work_take(struct work_stack *stack)
{
    if (!unpack_any(stack))
        return false;
    stack->list->outstanding--;
    return true;
}

enum work_outcome work_await(struct work_stack *stack)
{
    struct worklist *list = stack->list;
    list->outstanding--;
    for (unsigned looks = 0; !unpack_any(stack); looks++) {
        bool is_finished = list->outstanding == 0;
        if (is_finished || !worker_goes_on(stack->worker)) {
            list->outstanding++;
            return is_finished ? WORK_FINISHED : WORK_INTERRUPTED;
        }
        if (looks >= LOOKS_BEFORE_YIELDING)
            sched_yield();
        for (unsigned i = 0; i < SPINS_BETWEEN_LOOKS; i++)
            __builtin_ia32_pause();
    }
    return WORK_FOUND;
}

void worklist_drop(struct worklist *list)
{
    FOR_WORKERS (worker, list->team)
        for (struct packet *packet; (packet = take_from(list, worker));)
            free_packet(list->team, packet);
    list->outstanding = 0;
}
