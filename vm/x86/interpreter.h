/* The interpreter's generator: one template for each opcode, each ending in its own jump to the next. Private to x86/.
 *
 * Between instructions CODE_REG points at the current one and SITES_REG at the method's sites; rsp is the top of the
 * operand stack. Both registers outlive calls to C, and are reloaded from the frame after calls to Java. */
#pragma once

#include "vm/interp/interp_frame.h"
#include "vm/interp/quick.h"
#include "vm/x86/macros.h"

#define CODE_REG R13
#define SITES_REG R12

#define FRAME(member) mem(RBP, (int64_t)offsetof(struct interp_frame, member) - (int64_t)sizeof(struct interp_frame))
/* The prepared method lies just before its sites. */
#define PREPARED(member) \
    mem(SITES_REG, (int64_t)offsetof(struct prepared_method, member) - (int64_t)sizeof(struct prepared_method))
enum { ENTRY_BYTES = 8, FIRST_LOCAL = -(int)sizeof(struct interp_frame) - ENTRY_BYTES };

struct generator {
    struct assembler a;
    const void **table; /* by opcode, in low memory */
    struct label templates[256];
    /* Shared tails. throw_index takes the index in rsi and the array in rax; take_branch, the distance in rax. */
    struct label throw_null_pointer, throw_index, take_branch, call, tally;
    struct label entry, profiled_entry, asking_entry, native_entry, after_call, resume, catch_exception;
};

/* The entry that lies `depth` below the top of the operand stack. */
static inline struct operand stacked(unsigned depth)
{
    return mem(RSP, (int64_t)depth * ENTRY_BYTES);
}

static inline struct operand operand_at(unsigned offset)
{
    return mem(CODE_REG, offset);
}

/* Starts an opcode's template. Several opcodes may start at one place. */
void template_begin(struct generator *g, unsigned opcode);
void template_dispatch(struct generator *g, unsigned length);
/* Neither changes the flags. */
void template_drop(struct generator *g, int entries);
void template_push(struct generator *g, enum reg value, unsigned entries);
/* Makes the frame show the current instruction, and calls through stubs.call_runtime. */
void template_call_runtime(struct generator *g, const void *function);
void template_null_check(struct generator *g, enum reg object);
/* Points rbx at the instruction's site, whose index has the given width, and loads its resolved slot into rax. */
void template_find_site(struct generator *g, enum width index_width);
void template_resolve_site(struct generator *g, enum width index_width);
/* Records the shape in rax at the site in rbx. Changes r8 to r11. */
void template_note_shape(struct generator *g);
/* Extends the low bits of a value of one of QUICK_TYPES to what a register holds. */
void template_load_typed(struct generator *g, char type, enum reg target, struct operand source);

void templates_for_values(struct generator *g);
void templates_for_objects(struct generator *g);
void templates_for_calls(struct generator *g);

bool interpreter_generate(void);
/* From the resolved method in rbx and the receiver's shape in rax to the selected method in rbx. Changes rax, r10 and
 * r11. At `missing`, rbx is the interface that the receiver lacks. */
void emit_select_method(struct assembler *a, struct label *missing);
