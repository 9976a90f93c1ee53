/* Having the pool touch pages that the heap is about to use, so that neither a pause nor the program waits for the
 * kernel to supply them: under a hypervisor one huge page can take milliseconds. It changes no byte, so it goes on
 * through pauses. */
#pragma once

#include "vm/gc/pool.h"

enum prefault_space { PREFAULT_OLD, PREFAULT_SURVIVORS, PREFAULT_EDEN = PREFAULT_SURVIVORS + 2, PREFAULT_SPACES };

struct prefault {
    struct offer offer;
    struct {
        _Atomic size_t next, end;
    } ranges[PREFAULT_SPACES];
    /* One is held while a huge page is touched: the kernel would clear a page for each thread that came for it. */
    pthread_mutex_t locks[4];
};

/* With the heap's lock. The range is charged already. It joins what is left of that space's last. */
void prefault_request(struct heap *heap, enum prefault_space space, size_t from, size_t to);
/* With the heap's lock, before young spaces give back their last pages. */
void prefault_cut(struct heap *heap, size_t from, size_t to);
/* Touches what the pool has not, of the pages that a young collection needs. A safepoint; false if the thread is dying.
 */
MUST_CHECK bool prefault_catch_up(struct thread *self);
/* Before `bytes` are taken from eden: waits for the next huge page if it is new, and touches those that `bytes` reach.
 * A safepoint. */
void prefault_eden(struct thread *self, size_t bytes);
/* Returns once the pool has let go of the heap. */
void prefault_stop(struct heap *heap);
