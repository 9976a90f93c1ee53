/* The code that all compiled methods share. */
#include "vm/base/low_memory.h"
#include "vm/jit/frames.h"
#include "vm/link/known.h"
#include "vm/x86/machine.h"

#include <ucontext.h>

struct compiler_stubs compiler_stubs;

/* Passes rax on to a function of frames.h, puts the frames that it describes in place, and interprets. */
static void emit_resume(struct assembler *a, const void *function)
{
    struct label next = { 0 };
    asm_move(a, W64, reg(RBX), reg(RSP));
    asm_2(a, X86_SUB, W64, reg(RSP), imm(FRAME_IMAGE_BYTES));
    asm_move(a, W64, reg(RDI), reg(THREAD_REG));
    asm_move(a, W64, reg(RSI), reg(RBP));
    asm_move(a, W64, reg(RDX), reg(RBX));
    asm_move(a, W64, reg(RCX), reg(RAX));
    macro_call_leaf(a, function);
    /* The image lies lower than its place, and may overlap it. */
    asm_bind(a, &next);
    asm_2(a, X86_SUB, W64, reg(RBX), imm(8));
    asm_2(a, X86_SUB, W64, reg(RBP), imm(8));
    asm_move(a, W64, reg(RCX), mem(RBX, 0));
    asm_move(a, W64, mem(RBP, 0), reg(RCX));
    asm_2(a, X86_CMP, W64, reg(RBP), reg(RAX));
    asm_branch(a, IF_ABOVE, &next);
    asm_move(a, W64, reg(RSP), reg(RAX));
    asm_move(a, W64, reg(RBP), reg(RDX));
    asm_branch_to_code(a, ALWAYS, stubs.interpreter_resume);
}

static void emit_deoptimise(struct assembler *a, bool has_faulted)
{
    macro_save_registers(a, ALL_REGISTERS);
    asm_move(a, W32, reg(R8), imm(has_faulted));
    emit_resume(a, frames_deoptimise);
}

/* Object.hashCode is mostly reached by calls that cannot be inlined, so it gets an entry that spares most of them the
 * way through native code. */
static void emit_hash_entry(struct assembler *a)
{
    asm_move(a, W32, reg(RAX), in_object(RSI, OBJECT_MARK));
    asm_2(a, X86_SHR, W32, reg(RAX), imm(HASH_SHIFT));
    asm_branch_to_code(a, IF_EQUAL, stubs.entries[METHOD_NATIVE]);
    asm_0(a, X86_RET);
}

/* Likewise Object's constructor, which has work only for a finalizable object. */
static void emit_constructor_entry(struct assembler *a)
{
    asm_move(a, W32, reg(RAX), in_object(RSI, OBJECT_SHAPE));
    asm_2(a, X86_TEST, W8, MEMBER(RAX, struct shape, flags), imm(SHAPE_FINALIZABLE));
    asm_branch_to_code(a, IF_NOT_EQUAL, stubs.entries[METHOD_NATIVE]);
    asm_0(a, X86_RET);
}

bool compiler_stubs_generate(void)
{
    struct assembler assembler = { 0 }, *a = &assembler;
    struct label at = { 0 }, handler = { 0 }, hash = { 0 }, constructor = { 0 }, method = { 0 };
    asm_pop(a, reg(RAX));
    emit_deoptimise(a, false);
    asm_bind(a, &at);
    emit_deoptimise(a, true);
    asm_bind(a, &handler);
    emit_resume(a, frames_enter_handler);
    asm_align(a, 16);
    asm_bind(a, &hash);
    emit_hash_entry(a);
    asm_align(a, 16);
    asm_bind(a, &constructor);
    emit_constructor_entry(a);
    asm_align(a, 16);
    asm_bind(a, &method);
    asm_1(a, X86_JMP, W64, MEMBER(METHOD_REG, struct method, entry));
    const uint8_t *code = asm_install(a, NULL);
    struct ways_in *interpreted = low_alloc(sizeof *interpreted);
    if (!code || !interpreted)
        return false;
    interpreted->plain = stubs.interpret;
    compiler_stubs =
        (struct compiler_stubs){ code, code + at.offset, code + handler.offset, code + method.offset, interpreted };
    shape_declared_method(known.Object, "hashCode", "()I")->entry = code + hash.offset;
    shape_declared_method(known.Object, "<init>", "()V")->entry = code + constructor.offset;
    return true;
}

const uint8_t *machine_make_dispatcher(slot version_slot)
{
    struct assembler assembler = { 0 }, *a = &assembler;
    asm_move(a, W32, reg(RAX), in_slot(version_slot));
    asm_2(a, X86_TEST, W32, reg(RAX), reg(RAX));
    asm_branch_to_code(a, IF_EQUAL, stubs.ask_compiler);
    asm_1(a, X86_JMP, W64, mem(RAX, 0));
    return asm_install(a, NULL);
}

const uint8_t *machine_fault_address(const void *context)
{
    return (const uint8_t *)((const ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

void machine_deoptimise_on_return(void *context, const uint8_t *stop)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RAX] = (greg_t)stop;
    registers[REG_RIP] = (greg_t)compiler_stubs.deoptimise_at;
}

void machine_call_runtime_on_return(void *context, void (*function)(struct thread *self))
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RSP] -= 8;
    *(greg_t *)registers[REG_RSP] = registers[REG_RIP];
    registers[REG_RAX] = (greg_t)function;
    registers[REG_RIP] = (greg_t)stubs.call_runtime;
}

void machine_call_on_return(void *context, void (*function)(void), const void *sp)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RSP] = ((greg_t)sp & -16) - 8;
    registers[REG_RIP] = (greg_t)function;
}
