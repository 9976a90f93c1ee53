#include "vm/x86/stubs.h"

#include "vm/jit/code_memory.h"
#include "vm/link/known.h"
#include "vm/runtime/continuation.h"
#include "vm/runtime/entries.h"
#include "vm/runtime/stack.h"
#include "vm/x86/interpreter.h"

struct stubs stubs;

static struct operand thread_argument(int64_t index)
{
    return mem(THREAD_REG, (int64_t)offsetof(struct thread, arguments) + index * ENTRY_BYTES);
}

static bool generate_call_java(void)
{
    static const enum reg saved[] = { RBX, R12, R13, R14, R15 };
    struct assembler assembler = { 0 }, *a = &assembler;
    struct label returned = { 0 };
    asm_push(a, reg(RBP));
    asm_move(a, W64, reg(RBP), reg(RSP));
    _Static_assert(SAVED_ANCHOR == -1, "it is pushed first");
    asm_push(a, MEMBER(RDI, struct thread, anchor));
    for (unsigned i = 0; i < COUNT_OF(saved); i++)
        asm_push(a, reg(saved[i]));
    asm_move(a, W64, reg(THREAD_REG), reg(RDI));
    asm_move(a, W64, reg(BASE_REG), THREAD(base));
    asm_move(a, W64, reg(METHOD_REG), reg(RSI));
    for (unsigned i = 0; i < REGISTER_ARGUMENTS; i++)
        asm_move(a, W64, reg(argument_registers[i]), thread_argument(i));
    asm_1(a, X86_CALL, W64, MEMBER(METHOD_REG, struct method, entry));
    asm_bind(a, &returned);
    asm_move(a, W64, reg(RCX), mem(RBP, (int64_t)SAVED_ANCHOR * ENTRY_BYTES));
    asm_move(a, W64, THREAD(anchor), reg(RCX));
    for (int64_t i = 0; i < (int64_t)COUNT_OF(saved); i++)
        asm_move(a, W64, reg(saved[i]), mem(RBP, -ENTRY_BYTES * (i + 2)));
    asm_0(a, X86_LEAVE);
    asm_0(a, X86_RET);
    const uint8_t *code = asm_install(a, NULL);
    stubs.call_java = (uint64_t(*)(struct thread *, struct method *))code;
    stubs.call_java_return = stubs.call_java_unwind = code + returned.offset;
    return code != NULL;
}

static void call_c(struct assembler *a, const void *function)
{
    asm_2(a, X86_AND, W64, reg(RSP), imm(-16));
    asm_move(a, W64, reg(RDI), reg(THREAD_REG));
    asm_move(a, W64, reg(RAX), imm_pointer(function));
    asm_1(a, X86_CALL, W64, reg(RAX));
}

static bool generate_unwind(void)
{
    static const enum reg kept[] = { RBX, R12, R13 };
    struct assembler assembler = { 0 }, *a = &assembler;
    struct label again = { 0 }, thaw = { 0 }, proceed = { 0 };
    for (unsigned i = 0; i < COUNT_OF(kept); i++)
        asm_push(a, reg(kept[i]));
    asm_bind(a, &again);
    asm_move(a, W64, THREAD(anchor), reg(RBP));
    asm_move(a, W64, reg(RDX), reg(RSP));
    asm_2(a, X86_SUB, W64, reg(RSP), imm(sizeof(struct frame)));
    asm_move(a, W64, reg(RBX), reg(RSP));
    asm_move(a, W64, reg(RSI), reg(RSP));
    call_c(a, stack_unwind);
    asm_move(a, W32, reg(RCX), reg(RAX));
    asm_move(a, W64, reg(RAX), reg(RCX));
    asm_move(a, W64, reg(RBP), MEMBER(RBX, struct frame, fp));
    asm_move(a, W64, reg(R11), MEMBER(RBX, struct frame, pc));
    asm_move(a, W64, reg(RSP), MEMBER(RBX, struct frame, sp));
    asm_1(a, X86_JMP, W64, reg(R11));

    /* The stack to be put back ends with the return address that is now on top. */
    asm_bind(a, &thaw);
    asm_2(a, X86_LEA, W64, reg(RBX), mem(RSP, ENTRY_BYTES));
    asm_2(a, X86_SUB, W64, reg(RBX), reg(RSI));
    asm_move(a, W64, reg(RSP), reg(RBX));
    asm_move(a, W64, reg(RSI), reg(RBX));
    asm_move(a, W64, reg(RDX), reg(RBP));
    call_c(a, continuation_thaw);
    asm_move(a, W64, reg(RBP), THREAD(anchor));
    asm_move(a, W64, reg(RSP), reg(RBX));

    call_c(a, continuation_resume);
    asm_move(a, W64, reg(RSP), reg(RBX));
    asm_bind(a, &proceed);
    asm_2(a, X86_CMP, W32, THREAD(exception), imm(0));
    asm_branch(a, IF_NOT_EQUAL, &again);
    for (unsigned i = COUNT_OF(kept); i-- > 0;)
        asm_pop(a, reg(kept[i]));
    asm_2(a, X86_XOR, W32, reg(RAX), reg(RAX));
    asm_0(a, X86_RET);
    const uint8_t *code = asm_install(a, NULL);
    stubs.unwind = code;
    stubs.thaw = code + thaw.offset;
    stubs.proceed = code + proceed.offset;
    return code != NULL;
}

static bool generate_call_runtime(void)
{
    struct assembler assembler = { 0 }, *a = &assembler;
    struct label unwind = { 0 }, done = { 0 };
    asm_push(a, reg(RBP));
    asm_move(a, W64, reg(RBP), reg(RSP));
    asm_move(a, W64, THREAD(anchor), reg(RBP));
    asm_push(a, THREAD(next_handle));
    asm_2(a, X86_AND, W64, reg(RSP), imm(-16));
    asm_move(a, W64, reg(RDI), reg(THREAD_REG));
    asm_1(a, X86_CALL, W64, reg(RAX));
    asm_move(a, W64, reg(RCX), mem(RBP, -ENTRY_BYTES));
    asm_move(a, W64, THREAD(next_handle), reg(RCX));
    asm_2(a, X86_CMP, W32, THREAD(exception), imm(0));
    asm_branch_short(a, IF_NOT_EQUAL, &unwind);
    asm_bind(a, &done);
    asm_0(a, X86_LEAVE);
    asm_0(a, X86_RET);
    asm_bind(a, &unwind);
    asm_move(a, W64, reg(RSP), reg(RBP));
    asm_call_code(a, stubs.unwind);
    asm_jump(a, &done);
    stubs.call_runtime = asm_install(a, NULL);
    return stubs.call_runtime != NULL;
}

/* From a stub with no frame: the exception seems to come from the call. */
static void emit_throw(struct assembler *a, const void *function)
{
    asm_move(a, W64, reg(RAX), imm_pointer(function));
    asm_branch_to_code(a, ALWAYS, stubs.call_runtime);
}

static bool generate_bad_method(void)
{
    struct assembler a = { 0 };
    asm_move(&a, W64, reg(RDX), reg(METHOD_REG));
    emit_throw(&a, runtime_throw_bad_method);
    const void *code = asm_install(&a, NULL);
    stubs.entries[METHOD_ABSTRACT] = stubs.entries[METHOD_CONFLICT] = stubs.entries[METHOD_INACCESSIBLE] = code;
    return code != NULL;
}

static bool generate_redirect(void)
{
    struct assembler assembler = { 0 }, *a = &assembler;
    struct label own = { 0 };
    asm_move(a, W64, reg(R10), MEMBER(METHOD_REG, struct method, redirect));
    asm_2(a, X86_MOVSX32, W64, reg(RAX), MEMBER(R10, struct redirect, slot));
    asm_move(a, W32, reg(RAX), indexed(BASE_REG, RAX, 0, 0));
    asm_2(a, X86_TEST, W32, reg(RAX), reg(RAX));
    asm_branch_short(a, IF_EQUAL, &own);
    asm_move(a, W32, reg(METHOD_REG), reg(RAX));
    asm_1(a, X86_JMP, W64, MEMBER(METHOD_REG, struct method, entry));
    asm_bind(a, &own);
    asm_1(a, X86_JMP, W64, MEMBER(R10, struct redirect, entry));
    stubs.redirect = asm_install(a, NULL);
    return stubs.redirect != NULL;
}

void emit_select_method(struct assembler *a, struct label *missing)
{
    struct label done = { 0 }, by_interface = { 0 };
    asm_move(a, W32, reg(R11), MEMBER(METHOD_REG, struct method, table_index));
    asm_2(a, X86_CMP, W8, MEMBER(METHOD_REG, struct method, dispatch), imm(DISPATCH_VTABLE));
    asm_branch(a, IF_BELOW, &done);
    asm_branch_short(a, IF_ABOVE, &by_interface);
    asm_move(a, W64, reg(METHOD_REG), indexed(RAX, R11, 3, offsetof(struct shape, vtable)));
    asm_jump(a, &done);
    asm_bind(a, &by_interface);
    asm_move(a, W64, reg(RBX), MEMBER(METHOD_REG, struct method, holder));
    macro_find_interface(a, R10, RAX, reg(RBX), missing);
    asm_move(a, W64, reg(R10), MEMBER(R10, struct interface_entry, methods));
    asm_move(a, W64, reg(METHOD_REG), indexed(R10, R11, 3, 0));
    asm_bind(a, &done);
}

/* Leaves the MemberName, which is the last argument, in rax. */
static void load_last_argument(struct assembler *a)
{
    for (unsigned i = 0; i < REGISTER_ARGUMENTS; i++)
        asm_move(a, W64, thread_argument(i), reg(argument_registers[i]));
    asm_2(a, X86_MOVZX8, W32, reg(RAX), MEMBER(METHOD_REG, struct method, argument_slots));
    asm_move(a, W32, reg(RAX), indexed(THREAD_REG, RAX, 3, offsetof(struct thread, arguments) - ENTRY_BYTES));
}

/* These go on to their target with the arguments in place. It ignores a MemberName after its own. */
static const void *generate_handle_intrinsic(enum method_kind kind)
{
    struct assembler assembler = { 0 }, *a = &assembler;
    struct label null_receiver = { 0 }, missing = { 0 };
    if (kind != METHOD_LINK_TO_STATIC) {
        asm_2(a, X86_TEST, W32, reg(RSI), reg(RSI));
        asm_branch(a, IF_EQUAL, &null_receiver);
    }
    if (kind == METHOD_INVOKE_BASIC) {
        asm_move(a, W32, reg(RAX), in_object(RSI, known.MethodHandle_form));
        asm_move(a, W32, reg(RAX), in_object(RAX, known.LambdaForm_vmentry));
    } else {
        load_last_argument(a);
    }
    asm_move(a, W32, reg(METHOD_REG), in_object(RAX, known.MemberName_vm_member));
    if (kind >= METHOD_LINK_TO_VIRTUAL) {
        asm_move(a, W32, reg(RAX), in_object(RSI, OBJECT_SHAPE));
        emit_select_method(a, &missing);
    }
    asm_1(a, X86_JMP, W64, MEMBER(METHOD_REG, struct method, entry));
    asm_bind(a, &null_receiver);
    emit_throw(a, runtime_throw_null_pointer);
    asm_bind(a, &missing);
    asm_move(a, W64, reg(RDX), reg(RBX));
    emit_throw(a, runtime_throw_missing_interface);
    return asm_install(a, NULL);
}

bool stubs_generate(void)
{
    return code_memory_start() && macros_start() && generate_call_java() && generate_unwind() &&
           generate_call_runtime() && generate_bad_method() && generate_redirect() && interpreter_generate();
}

bool stubs_generate_handle_intrinsics(void)
{
    for (enum method_kind kind = METHOD_INVOKE_BASIC; kind <= METHOD_LINK_TO_INTERFACE; kind++) {
        stubs.entries[kind] = generate_handle_intrinsic(kind);
        if (!stubs.entries[kind])
            return false;
    }
    return true;
}
