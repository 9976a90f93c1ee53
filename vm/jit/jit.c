#include "vm/jit/jit.h"

bool jit_start(void)
{
    return true;
}

int32_t jit_first_countdown(void)
{
    return INT32_MAX;
}

void jit_method_is_hot(UNUSED struct thread *self, struct method *method)
{
    method->countdown = INT32_MAX;
}

const void *jit_loop_is_hot(struct thread *self, struct method *method, UNUSED uint32_t bci)
{
    jit_method_is_hot(self, method);
    return NULL;
}

bool jit_frame_activation(UNUSED const struct frame *frame, UNUSED unsigned index, UNUSED struct activation *activation)
{
    FATAL("no method is compiled");
}

void jit_frame_visit(UNUSED const struct frame *frame, UNUSED struct ref_visitor *visitor)
{
    FATAL("no method is compiled");
}

bool jit_frame_catch(UNUSED struct thread *self, UNUSED struct frame *frame)
{
    FATAL("no method is compiled");
}

bool jit_handle_fault(UNUSED struct thread *self, UNUSED void *context)
{
    return false;
}

void jit_forget_isolate(UNUSED struct isolate *isolate)
{
}

void jit_forget_shape(UNUSED struct shape *shape)
{
}
