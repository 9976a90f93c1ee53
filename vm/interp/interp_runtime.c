#include "vm/interp/interp_runtime.h"

#include "vm/interp/interp_frame.h"
#include "vm/interp/prepare.h"
#include "vm/jit/jit.h"
#include "vm/link/describe.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/monitor.h"

static struct interp_frame *calling_frame(const struct thread *self)
{
    return interp_frame_at((uint64_t *)self->anchor[0]);
}

void interp_enter(struct thread *self)
{
    struct method *method = calling_frame(self)->method;
    const struct prepared_method *prepared = method->kind == METHOD_NATIVE ? NULL : method_prepare(method);
    if (!prepared && method->kind != METHOD_NATIVE)
        throw_out_of_memory(self, "Metaspace");
    else if (thread_poll(self))
        (void)!thread_grow_stack(self, (uintptr_t)(self->anchor + 2) - (prepared ? prepared->frame_bytes : 0));
}

/* The frame may be starting a handler, which should get to run. So only frames that go on piling up past the end of the
 * stack overflow here. */
void interp_resume(struct thread *self)
{
    enum { TOLERATED_BYTES = 32 << 10 };
    uintptr_t sp = (uintptr_t)(self->anchor + 2);
    if (thread_poll(self))
        (void)!thread_grow_stack(self, sp < self->stack_floor - TOLERATED_BYTES ? sp : GREATER(sp, self->stack_floor));
}

const void *interp_loop(struct thread *self)
{
    const struct interp_frame *frame = calling_frame(self);
    const struct prepared_method *prepared = interp_frame_prepared(frame);
    if (!thread_poll(self) || prepared->countdown >= 0)
        return NULL;
    return jit_loop_is_hot(self, frame->method, (uint32_t)(frame->code - prepared->code));
}

uint64_t interp_resolve(struct thread *self, const struct site *site)
{
    return site_resolve(self, calling_frame(self)->method->holder, site);
}

void interp_lock_method(struct thread *self, ref object)
{
    handle locked = handle_new(self, object);
    if (monitor_enter_or_unmount(self, locked))
        calling_frame(self)->locked = deref(locked);
}

void interp_unlock_method(struct thread *self)
{
    struct interp_frame *frame = calling_frame(self);
    handle locked = handle_new(self, frame->locked);
    frame->locked = 0;
    monitor_exit(self, locked);
}

void interp_check_receiver(struct thread *self, ref receiver)
{
    const struct shape *shape = object_shape(self->base, receiver),
                       *interface = shape_class(calling_frame(self)->method->holder);
    if (!shape_find_interface(shape, interface))
        throw_new(self, "java/lang/IllegalAccessError",
                  "Receiver class %s must be the current class or a subtype of interface %s",
                  describe_class(shape).text, describe_class(interface).text);
}

void interp_throw_unbalanced(struct thread *self)
{
    calling_frame(self)->block_locks = 0;
    throw_new(self, "java/lang/IllegalMonitorStateException", NULL);
}
