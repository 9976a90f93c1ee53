/* A compiled version of a method, with what the VM needs to know about its frames. */
#pragma once

#include "vm/jit/assumptions.h"
#include "vm/jit/ir.h"

/* Where a value is: a register's number, or LOCATION_STACK + n for the frame's word at fp[-1 - n]. */
enum { LOCATION_NONE = -1, LOCATION_STACK = 32 };

/* An activation within a compiled frame. */
struct position {
    uint32_t method;
    uint16_t bci, caller; /* 1 + the caller's index, or 0 */
};

/* A return address, or 1 past the start of an instruction that may fault; and where its record starts. */
struct stop {
    uint32_t offset, record;
};

/* The call that returns to `call` has compiled code for one handler, of the activation `level` callers out. */
struct landing {
    uint32_t call, offset;
    uint16_t level, bci;
};

/* Where compiled code has been left, and why. */
struct failure {
    uint16_t bci;
    uint8_t reason;
};

/* A method that has this many counts as having failed everywhere. */
enum { MAX_FAILURES = 1024 };

struct failures {
    VECTOR(struct failure) list;
};

bool failures_have(const struct failures *failures, uint32_t bci, enum reason reason);

/* Something that a profile said, which costs speed and no trap in an isolate where it is not so. */
struct guess {
    uint32_t method;
    uint16_t bci;
    uint8_t kind;
    float cost; /* if it is wrong: about how many more nodes are run for each call */
};

enum guess_kind { GUESS_RARELY_TAKEN, GUESS_RARELY_PASSED, GUESS_MANY_RECEIVERS };

/* A version slot names one of these two words, in low memory. Only code has the second, which counts calls. */
struct ways_in {
    const void *plain, *counting;
};

/* In low memory. */
struct code {
    struct ways_in ways; /* first */
    const uint8_t *start;
    struct method *method;
    uint32_t number, size, frame_words;
    uint32_t bytes;       /* with its tables */
    int32_t loop_bci;     /* where it takes over an interpreted frame, or -1 if it is called */
    uint32_t block_locks; /* that frame's */

    uint8_t stress; /* enum stress_mode: only isolates with the same take it */
    bool is_portable;
    bool is_wary;          /* its author's traps have made it slower */
    bool forgoes_numbers;  /* it reads constants that isolates have disagreed about */
    uint32_t modest_calls; /* if a generous version would inline more: how many calls make that worthwhile */
    bool was_put_away;     /* changes: a continuation has been suspended in it */

    /* Under the versions' lock. */
    struct jit_method *record;
    struct code *older, *older_idle, *newer_idle;
    uint32_t author; /* an isolate's number */
    uint32_t holders, idle_since;
    uint32_t traps; /* if it is portable */
    bool is_outdated, is_on_stack;

    uint32_t stop_count, landing_count, assumption_count, pin_count, inlined_count, guess_count;
    void *tables; /* one malloc'd block that holds all of these */
    const struct assumption *assumptions;
    const struct pin *pins;
    const uint32_t *inlined;
    float work; /* about how many nodes are run for each call */
    const struct guess *guesses;
    const struct stop *stops; /* in order */
    const struct landing *landings;
    const struct position *positions;
    const uint8_t *records; /* see records.h */
};

/* Frees all of it and drops its pins. Call it with no lock held. */
void code_destroy(struct code *code);
