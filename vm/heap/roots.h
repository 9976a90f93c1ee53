/* References that the VM holds outside the heap and the threads. None of these functions is a safepoint. */
#pragma once

#include "vm/heap/object.h"

struct isolate;
struct thread;

enum root_strength {
    ROOT_STRONG,
    ROOT_WEAK, /* zeroed when the object dies, after finalization, like a phantom reference */
};

/* Puts a reference in a slot that holds zero, and returns what the slot then holds: of racing threads, the first wins.
 * 0 when the system has no memory. */
ref roots_publish_slot(struct thread *self, slot number, ref object, enum root_strength strength);
/* For class unloading, which zeroes slots and then gives their numbers to other uses: forgets a few weak slots that
 * hold zero. From one thread at a time; false once it has been through them all. */
bool roots_drop_empty_slots(struct isolate *isolate);

/* A place that stays put until it is deleted; its address is a handle. NULL when memory is short. */
ref *roots_new_global(struct thread *self, ref object, enum root_strength strength);
void roots_delete_global(struct isolate *isolate, ref *place);
/* Call it before native code gets a weak global, which it can read with no barrier. */
void roots_note_weak_handle(struct isolate *isolate);
/* False if `place` is not one of the isolate's globals. */
bool roots_global_strength(struct thread *self, const ref *place, enum root_strength *strength);

/* The table of interned strings is weak, and lies over the template's. `bytes` is the content of a String's `value`. */
ref roots_find_interned(struct thread *self, const void *bytes, size_t length, bool is_utf16);
/* Whether a sealed template has interned this ASCII text. From any thread. */
bool roots_template_has_interned(const struct isolate *template, const char *text);
/* Returns the interned string that equals `string`, which it becomes if there is none. 0 when memory is short. */
ref roots_intern(struct thread *self, ref string);
