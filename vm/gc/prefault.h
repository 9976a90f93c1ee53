/* Having the pool touch pages that the heap is about to use, so that neither a pause nor the program waits for the
 * kernel to supply them. It changes no byte, so it goes on through pauses. */
#pragma once

#include "vm/gc/pool.h"

enum prefault_space { PREFAULT_OLD, PREFAULT_SURVIVORS, PREFAULT_EDEN, PREFAULT_SPACES };

struct prefault {
    struct offer offer;
    struct {
        _Atomic size_t next, end;
    } ranges[PREFAULT_SPACES];
};

/* With the heap's lock. The range, which is charged already, replaces that space's last; an empty one cancels it. */
void prefault_request(struct heap *heap, enum prefault_space space, size_t from, size_t to);
/* Touches what the pool has not, of the pages that a young collection needs. A safepoint; false if the thread is dying.
 */
MUST_CHECK bool prefault_catch_up(struct thread *self);
/* Returns once the pool has let go of the heap. */
void prefault_stop(struct heap *heap);
