/* A thread remembers what became of an exception of some class at some call in compiled code. Interpreters of other
 * languages return and break by exceptions, which pass the same deeply inlined frames again and again. */
#include "vm/base/low_memory.h"
#include "vm/jit/code_memory.h"
#include "vm/jit/frames.h"
#include "vm/jit/holdings.h"

#include <string.h>

enum { OUTCOME_BITS = 7 };

struct outcome_of_throw {
    uint32_t code_number, call, shape;
    uint32_t unloadings; /* a dead class's shape may come to serve another, whose names resolve otherwise */
    uint32_t landing;    /* or 0 if it passes through */
};

bool jit_frame_catch(struct thread *self, struct frame *frame)
{
    const struct code *code = code_owner(frame->pc - 1);
    const struct shape *shape = object_shape(self->base, self->exception);
    struct outcome_of_throw asked = { code->number, (uint32_t)(frame->pc - code->start), low_number(shape),
                                      self->isolate->jit->unloadings, 0 };
    if (!self->throws)
        self->throws = calloc(1 << OUTCOME_BITS, sizeof *self->throws);
    uint32_t index = ((uint32_t)(uintptr_t)frame->pc + asked.shape) * 0x9e3779b9U >> (32 - OUTCOME_BITS);
    struct outcome_of_throw *earlier = self->throws ? &self->throws[index] : NULL;
    if (earlier && memcmp(earlier, &asked, offsetof(struct outcome_of_throw, landing)) == 0) {
        frame->pc = earlier->landing ? code->start + earlier->landing : frame->pc;
        return earlier->landing != 0;
    }
    enum catch_result result = frames_find_handler(self, frame);
    asked.landing = result == CATCH_IN_CODE ? (uint32_t)(frame->pc - code->start) : 0;
    bool is_same_exception = self->exception && object_shape(self->base, self->exception) == shape;
    if (earlier && is_same_exception && (result == CATCH_IN_CODE || result == CATCH_NONE))
        *earlier = asked;
    return result == CATCH_IN_CODE || result == CATCH_WITH_WORK;
}
