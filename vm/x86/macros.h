/* Instruction sequences that both the interpreter and the compiler emit.
 *
 * Each changes the flags and the registers that it calls a result or scratch, and no others unless it says so. A
 * sequence's registers are all different. One that takes a label falls through on success. An operand that stands for
 * a shape is a register or imm_pointer(shape). */
#pragma once

#include "vm/runtime/thread.h"
#include "vm/x86/assembler.h"
#include "vm/x86/stubs.h"

#define THREAD_REG R15
#define BASE_REG R14
#define METHOD_REG RBX

extern const enum reg argument_registers[REGISTER_ARGUMENTS];
extern const enum reg c_argument_registers[6];

#define THREAD(member) MEMBER(THREAD_REG, struct thread, member)

/* A place in the object that a register refers to. */
static inline struct operand in_object(enum reg object, int64_t offset)
{
    return indexed(BASE_REG, object, REF_SHIFT, offset);
}

static inline struct operand in_slot(slot number)
{
    return mem(BASE_REG, number);
}

/* Call once, after code_memory_start and before any other function here. */
bool macros_start(void);

/* After storing a reference. `scratch` may be one of the other registers. */
void macro_card_mark_field(struct assembler *a, enum reg object, int64_t offset, enum reg scratch);
void macro_card_mark_element(struct assembler *a, enum reg array, struct operand index, enum reg scratch);
/* `offset` is a memory operand whose address is the place's offset from the base. */
void macro_card_mark_place(struct assembler *a, struct operand offset, enum reg scratch);
/* surviving() of heap/object.h, in place. No safepoint may come between the load and this. */
void macro_surviving(struct assembler *a, enum reg object, enum reg scratch);

/* Pushes a set of registers, a bit for each, from the lowest number up, and pops them again. */
void macro_save_registers(struct assembler *a, uint32_t set);
void macro_restore_registers(struct assembler *a, uint32_t set);

/* Whether the shape in `sub` is a subtype. It may write below rsp. */
void macro_subtype_check(struct assembler *a, enum reg sub, struct operand super, enum reg scratch, struct label *fail);
/* The result points at the shape's struct interface_entry. */
void macro_find_interface(struct assembler *a, enum reg result, enum reg shape, struct operand interface,
                          struct label *missing);

/* From the thread's buffer. A finalizable shape, or a negative length, takes the slow path. */
void macro_allocate_object(struct assembler *a, enum reg result, struct operand shape, enum reg scratch,
                           struct label *slow);
/* `element_shift` is an immediate or reg(RCX). `length` is an immediate, or a zero-extended register. */
void macro_allocate_array(struct assembler *a, enum reg result, struct operand shape, struct operand element_shift,
                          struct operand length, enum reg scratch, struct label *slow);

/* Light locking of an object that is not null (see monitor.h). Both also change rax. */
void macro_lock(struct assembler *a, enum reg object, enum reg scratch, struct label *slow);
void macro_unlock(struct assembler *a, enum reg object, enum reg scratch, struct label *slow);

void macro_poll(struct assembler *a, struct label *slow);
/* Orders earlier stores before later loads. */
void macro_full_fence(struct assembler *a);

/* f2i, f2l, d2i and d2l. `source` is an XMM register. */
void macro_float_to_integer(struct assembler *a, enum width to, enum reg result, enum width from, enum reg source);
/* fcmp and dcmp of two XMM registers: -1, 0 or 1, and `unordered` (-1 or 1) for a NaN. */
void macro_float_compare(struct assembler *a, enum width width, enum reg result, enum reg left, enum reg right,
                         int unordered);
/* idiv, irem, ldiv and lrem of rax by a register that is not zero: the quotient in rax, the remainder in rdx. */
void macro_divide(struct assembler *a, enum width width, enum reg divisor);

/* Calls a C function that is no safepoint, whatever rsp's alignment. C's convention holds for the arguments, the
 * result (whose upper bits may be anything) and the registers that change. */
void macro_call_leaf(struct assembler *a, const void *function);
