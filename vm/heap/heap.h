/* An isolate's heap, as the rest of the VM uses it. Whatever allocates may collect, which moves objects. */
#pragma once

#include "vm/heap/object.h"

struct isolate;
struct thread;
struct heap_image;

/* Reserves the address space, and sets isolate->base and isolate->heap. With an image, the heap and the slots start as
 * a private copy of it. */
MUST_CHECK bool heap_open(struct isolate *isolate, const struct heap_image *image);
/* Returns once no collector thread reads the heap, or its classes. No thread may run in the isolate any more. */
void heap_stop_collector(struct isolate *isolate);
void heap_close(struct isolate *isolate);
/* Collects, and seals the live objects and the slots as an image. No other thread of the isolate may be running. */
struct heap_image *heap_seal(struct thread *self);
void heap_free_image(struct heap_image *image);

/* A zeroed object of `bytes` (a multiple of 8) with its shape set. The caller writes an array's length, or a mirror's
 * shape, before its next safepoint. Returns 0, and throws nothing, if a full collection leaves no room. */
ref heap_allocate(struct thread *self, const struct shape *shape, size_t bytes);
/* Gives back the thread's allocation buffer as it ends. */
void heap_thread_ends(struct thread *self);

/* A full collection. `cause` is for -verbose:gc. */
void heap_collect(struct thread *self, const char *cause);
/* Also returns once all that was dead has been found, but in a large heap the other threads run on meanwhile. */
void heap_collect_beside(struct thread *self, const char *cause);
/* Has all that is dead found soon, beside the program, unless a cycle is under way already. */
void heap_begin_cycle(struct thread *self, const char *cause);
bool heap_is_in_cycle(const struct thread *self);
/* As heap_collect, and also clears soft references and gives all free memory back to the isolate's account. */
void heap_squeeze(struct thread *self);
/* When a collection last left references to be enqueued, by the monotonic clock. */
int64_t heap_last_enqueued(const struct isolate *isolate);
/* Gives back what an idle program does not need; soft references stay. */
void heap_trim(struct thread *self);
/* To be asked every second, by any one thread: whether the program has gone quiet with memory worth trimming. */
bool heap_wants_trim(struct isolate *isolate);
/* Collects, and shows the visitor every live object while the other threads are still stopped. */
void heap_walk(struct thread *self, struct ref_visitor *visitor);
/* Under -Xstress:gc, collects now. */
void heap_stress(struct thread *self);

/* Dirties the cards of `count` array elements from byte `offset` of the heap on. */
void heap_mark_cards(char *base, size_t offset, size_t count);
/* The size of an object in bytes. */
size_t heap_object_bytes(char *base, ref object);
/* A template object: never moved or freed, and the same reference in every copy. */
bool heap_is_immortal(const struct isolate *isolate, ref object);
/* Walks the objects of an isolate that has just been sealed: the first comes after 0, and 0 after the last. */
ref heap_next_sealed(const struct isolate *isolate, ref object);

struct collector_counts {
    uint64_t young_collections, full_collections; /* every pause is one or the other */
    int64_t young_nanos, full_nanos, longest_pause_nanos;
    uint64_t cycles, evacuated_regions; /* of the old space, beside the program */
};

struct heap_usage {
    size_t used, committed, maximum;
    size_t eden_used, eden_committed, survivor_used, live;
    uint64_t allocated; /* in all its life */
    size_t charged;     /* to the isolate's account */
    struct collector_counts counts;
    int64_t cpu_nanos; /* that any thread has spent collecting this heap */
};
void heap_get_usage(struct isolate *isolate, struct heap_usage *usage);

/* The java.lang.ref.Reference objects that collections have cleared, linked through `discovered`. */
ref heap_take_pending_references(struct thread *self);
bool heap_has_pending_references(struct thread *self);
/* Blocks until there are some, or the thread is dying. */
void heap_wait_for_pending_references(struct thread *self);
/* Has the thread that waits there call the isolate's `attend` hook soon. From any thread. */
void heap_call_attendant(struct isolate *isolate);
