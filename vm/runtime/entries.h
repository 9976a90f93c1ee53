/* What generated code calls through stubs.call_runtime, from any tier. References come and go raw. */
#pragma once

#include "vm/link/site.h"
#include "vm/runtime/thread.h"

/* A safepoint; throws StackOverflowError if the calling frame's sp is below the limit. */
void runtime_poll(struct thread *self);
uint64_t runtime_resolve(struct thread *self, struct shape *holder, const struct site *site);

ref runtime_new(struct thread *self, const struct shape *shape);
ref runtime_new_array(struct thread *self, const struct shape *array, int32_t length);
/* The lengths are in thread->arguments, outermost first. */
ref runtime_new_multi_array(struct thread *self, const struct shape *array, uint32_t dimensions);

void runtime_monitor_enter(struct thread *self, ref object);
void runtime_monitor_exit(struct thread *self, ref object);

/* These always throw. */
void runtime_throw(struct thread *self, ref exception); /* athrow, with its null check */
void runtime_throw_bad_method(struct thread *self, ref receiver, const struct method *method);
void runtime_throw_null_pointer(struct thread *self);
void runtime_throw_division_by_zero(struct thread *self);
void runtime_throw_index(struct thread *self, int32_t index, int32_t length);
void runtime_throw_array_store(struct thread *self, ref value);
void runtime_throw_class_cast(struct thread *self, ref object, const struct shape *target);
void runtime_throw_missing_interface(struct thread *self, ref receiver, const struct shape *interface);
