/* Throwing from C: the exception is left pending on the thread, and the caller returns. All of these are safepoints.
 * The throw functions return NULL, so that `return throw_new(...)` serves a function that returns a pointer or a bool.
 */
#pragma once

#include "vm/runtime/handle.h"

/* `class_name` is a boot class, as in "java/lang/InternalError". A NULL format gives no message. */
void *throw_new(struct thread *self, const char *class_name, const char *format, ...) PRINTF_LIKE(3, 4);
/* The same, with the pending exception as the cause. */
void *throw_caused(struct thread *self, const char *class_name, const char *format, ...) PRINTF_LIKE(3, 4);
void *throw_object(struct thread *self, handle exception);
void *throw_null_pointer(struct thread *self);
void *throw_out_of_memory(struct thread *self, const char *message);
void *throw_stack_overflow(struct thread *self);
/* For C code that recurses as deep as its input: false, with StackOverflowError pending, if it must stop. */
MUST_CHECK bool ensure_stack(struct thread *self);

/* Returns the pending exception, and clears it. A dying thread's stays, and the result is NULL. */
handle exception_take(struct thread *self);
bool exception_is(struct thread *self, const struct shape *shape);

/* Throwable.fillInStackTrace: sets `backtrace` and `depth`. */
void exception_fill_backtrace(struct thread *self, handle exception);
/* Entry `index` of a throwable's `backtrace`. Not a safepoint. */
struct activation backtrace_at(struct thread *self, handle backtrace, int32_t index);
/* Whether the frame that threw was left out as a hidden one. */
bool backtrace_hides_top(struct thread *self, handle backtrace);

/* The handler in `method` for the pending exception at `bci`: its index in the exception table, or -1. Loading a catch
 * type may replace the exception. */
int exception_find_handler(struct thread *self, struct method *method, uint32_t bci);
