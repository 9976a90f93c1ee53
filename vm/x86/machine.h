/* The processor as the compiler's other passes see it. A set of registers has a bit for each enum reg. */
#pragma once

#include "vm/jit/code.h"
#include "vm/x86/macros.h"

/* Never allocated, so that any instruction may use them. */
#define SCRATCH_REG RAX
#define FLOAT_SCRATCH_REG XMM15

#define REG_BIT(number) (1U << (number))
#define INTEGER_REGISTERS \
    (0xffffU & ~(REG_BIT(SCRATCH_REG) | REG_BIT(RSP) | REG_BIT(RBP) | REG_BIT(BASE_REG) | REG_BIT(THREAD_REG)))
#define FLOAT_REGISTERS (0xffff0000U & ~REG_BIT(FLOAT_SCRATCH_REG))
#define ALL_REGISTERS (INTEGER_REGISTERS | FLOAT_REGISTERS)

/* What a node that is no call needs. Its result may share a register with an input that is not needed later. */
struct constraints {
    /* A letter for each input. r: a register; m: that or memory; i: a register or an immediate; a: any of them. */
    const char *inputs;
    uint32_t changes;     /* registers, which then hold none of its inputs */
    bool needs_temporary; /* an integer register */
    bool writes_early;    /* so the result shares with nothing */
};

struct constraints machine_constraints(const struct node *node);
bool machine_is_immediate(const struct node *constant);
/* Where a call takes an input, and the registers that it leaves alone. */
enum reg machine_call_register(const struct node *call, unsigned input);
uint32_t machine_call_keeps(const struct node *call);
/* Whether this processor can do an operation that not all can. */
bool machine_supports(enum ir_op op);

extern struct compiler_stubs {
    /* Compiled code calls the first, with its registers as the stop's record has them. The second takes the stop's
     * address in rax in place of on the stack. */
    const uint8_t *deoptimise, *deoptimise_at;
    const uint8_t *enter_handler;      /* see frames_enter_handler */
    const uint8_t *enter_method;       /* goes to the entry of the method in METHOD_REG */
    const struct ways_in *interpreted; /* for a version slot: to stubs.interpret */
} compiler_stubs;

bool compiler_stubs_generate(void);
/* A method's entry that goes where its version slot says, with the slot's value in rax. NULL when memory is short. */
const uint8_t *machine_make_dispatcher(slot version_slot);
/* Of a signal handler's ucontext. */
const uint8_t *machine_fault_address(const void *context);
void machine_deoptimise_on_return(void *context, const uint8_t *stop);
/* These two have the thread go on elsewhere: as if generated code had called the runtime, or on the stack below `sp`.
 */
void machine_call_runtime_on_return(void *context, void (*function)(struct thread *self));
void machine_call_on_return(void *context, void (*function)(void), const void *sp);
