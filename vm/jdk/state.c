/* An isolate's native state, and the native memory that it owns. */
#include "vm/jdk/jni_entry.h"
#include "vm/jdk/management_memory.h"

bool jdk_open(struct isolate *isolate)
{
    struct jdk_state *state = calloc(1, sizeof *state);
    if (!state || !(state->memory_watch = calloc(1, sizeof *state->memory_watch))) {
        free(state);
        return false;
    }
    pthread_mutex_init(&state->lock, NULL);
    state->blocks.next = state->blocks.previous = &state->blocks;
    if (isolate->origin)
        memcpy(state->signal_actions, isolate->origin->jdk->signal_actions, sizeof state->signal_actions);
    isolate->jdk = state;
    return true;
}

void jdk_close(struct isolate *isolate)
{
    struct jdk_state *state = isolate->jdk;
    if (!state)
        return;
    signals_forget(isolate);
    jni_forget(isolate);
    upcalls_forget(isolate);
    for (struct native_block *block = state->blocks.next, *next; block != &state->blocks; block = next) {
        next = block->next;
        isolate_refund(isolate, block->bytes);
        free(block);
    }
    table_free(&state->functions);
    free(state->memory_watch);
    pthread_mutex_destroy(&state->lock);
    free(state);
    isolate->jdk = NULL;
}

/* `bytes`, with the head, has been charged. */
static void *allocate_charged(struct isolate *isolate, size_t bytes)
{
    struct jdk_state *state = isolate->jdk;
    /* calloc passes by the thread's cache of small blocks. */
    struct native_block *block = bytes <= KIB ? malloc(bytes) : calloc(1, bytes);
    if (!block) {
        isolate_refund(isolate, bytes);
        return NULL;
    }
    if (bytes <= KIB)
        memset(block + 1, 0, bytes - sizeof *block);
    pthread_mutex_lock(&state->lock);
    *block = (struct native_block){ state->blocks.next, &state->blocks, state, bytes };
    block->next->previous = block;
    state->blocks.next = block;
    pthread_mutex_unlock(&state->lock);
    return block + 1;
}

/* No request this large can be met, and the account cannot overflow below it. */
static size_t block_bytes(size_t bytes)
{
    return LESSER(bytes, (size_t)1 << 48) + sizeof(struct native_block);
}

void *jdk_try_allocate(struct isolate *isolate, size_t bytes)
{
    return isolate_charge(isolate, block_bytes(bytes)) ? allocate_charged(isolate, block_bytes(bytes)) : NULL;
}

void *jdk_allocate(struct thread *self, size_t bytes, const char *what)
{
    if (!isolate_charge_or_throw(self, block_bytes(bytes), what))
        return NULL;
    void *memory = allocate_charged(self->isolate, block_bytes(bytes));
    return memory ? memory : throw_new(self, "java/lang/OutOfMemoryError", "Unable to allocate %zu bytes", bytes);
}

size_t jdk_allocated_bytes(const void *memory)
{
    return ((const struct native_block *)memory - 1)->bytes - sizeof(struct native_block);
}

void jdk_free(struct isolate *isolate, void *memory)
{
    if (!memory)
        return;
    struct native_block *block = (struct native_block *)memory - 1;
    struct jdk_state *state = isolate->jdk;
    if (block->owner != state)
        return;
    pthread_mutex_lock(&state->lock);
    block->previous->next = block->next;
    block->next->previous = block->previous;
    pthread_mutex_unlock(&state->lock);
    isolate_refund(isolate, block->bytes);
    free(block);
}
