/* Templates for calls and returns, and the entries of interpreted and native methods. */
#include "vm/interp/interp_runtime.h"
#include "vm/interp/prepare.h"
#include "vm/jdk/jdk.h"
#include "vm/jit/profiles.h"
#include "vm/runtime/entries.h"
#include "vm/x86/interpreter.h"

static struct operand thread_argument(enum reg index)
{
    return indexed(THREAD_REG, index, 3, offsetof(struct thread, arguments));
}

/* Loads the arguments that lie below r10, whose number of slots is in rax. Registers past the last get anything. */
static void load_arguments(struct assembler *a)
{
    struct label few = { 0 }, next = { 0 };
    asm_2(a, X86_CMP, W32, reg(RAX), imm(REGISTER_ARGUMENTS));
    asm_branch_short(a, IF_BELOW_EQUAL, &few);
    asm_bind(a, &next);
    asm_1(a, X86_DEC, W32, reg(RAX));
    asm_move(a, W64, reg(RSI), reg(RAX));
    asm_1(a, X86_NOT, W64, reg(RSI));
    asm_move(a, W64, reg(RSI), indexed(R10, RSI, 3, 0));
    asm_move(a, W64, thread_argument(RAX), reg(RSI));
    asm_2(a, X86_CMP, W32, reg(RAX), imm(REGISTER_ARGUMENTS));
    asm_branch(a, IF_ABOVE, &next);
    asm_bind(a, &few);
    for (int64_t i = 0; i < REGISTER_ARGUMENTS; i++)
        asm_move(a, W64, reg(argument_registers[i]), mem(R10, -ENTRY_BYTES * (i + 1)));
}

static void reload_registers(struct assembler *a)
{
    asm_move(a, W64, reg(CODE_REG), FRAME(code));
    asm_move(a, W64, reg(SITES_REG), FRAME(sites));
}

/* Calls */

/* Calls the method in rbx with the top rcx entries. */
static void emit_call(struct generator *g)
{
    struct assembler *a = &g->a;
    asm_align(a, 16);
    asm_bind(a, &g->call);
    asm_move(a, W64, FRAME(code), reg(CODE_REG));
    asm_move(a, W32, reg(RAX), reg(RCX));
    asm_2(a, X86_LEA, W64, reg(R10), indexed(RSP, RCX, 3, 0));
    load_arguments(a);
    asm_move(a, W64, reg(RSP), reg(R10));
    asm_1(a, X86_CALL, W64, MEMBER(METHOD_REG, struct method, entry));

    asm_bind(a, &g->after_call);
    reload_registers(a);
    template_find_site(g, W16);
    asm_2(a, X86_MOVZX8, W32, reg(RCX), MEMBER(RBX, struct site, result_slots));
    asm_move(a, W64, mem(RSP, -ENTRY_BYTES), reg(RAX));
    asm_2(a, X86_SHL, W32, reg(RCX), imm(3));
    asm_2(a, X86_SUB, W64, reg(RSP), reg(RCX));
    template_dispatch(g, 3);

    asm_bind(a, &g->catch_exception);
    asm_push(a, reg(RAX));
    reload_registers(a);
    template_dispatch(g, 0);

    struct label slow = { 0 };
    asm_bind(a, &g->resume);
    reload_registers(a);
    asm_2(a, X86_CMP, W32, THREAD(exception), imm(0));
    asm_branch(a, IF_NOT_EQUAL, &slow);
    macro_poll(a, &slow);
    template_dispatch(g, 0);
    asm_bind(a, &slow);
    template_call_runtime(g, interp_resume);
    template_dispatch(g, 0);
}

/* Leaves the site in rbx, the resolved method in rdi, the count of slots in rcx and any receiver in rsi. */
static void begin_invoke(struct generator *g, unsigned opcode, bool has_receiver)
{
    struct assembler *a = &g->a;
    template_begin(g, opcode);
    template_resolve_site(g, W16);
    asm_move(a, W32, reg(RDI), reg(RAX));
    asm_2(a, X86_MOVZX8, W32, reg(RCX), MEMBER(RBX, struct site, argument_slots));
    if (has_receiver) {
        asm_move(a, W32, reg(RSI), indexed(RSP, RCX, 3, -ENTRY_BYTES));
        template_null_check(g, RSI);
    }
}

static void load_extra(struct assembler *a)
{
    asm_2(a, X86_MOVSX32, W64, reg(RDX), MEMBER(RBX, struct site, extra));
    asm_move(a, W32, reg(RDX), indexed(BASE_REG, RDX, 0, 0));
}

static void emit_direct_invoke(struct generator *g, unsigned opcode, bool has_receiver, bool has_appendix)
{
    begin_invoke(g, opcode, has_receiver);
    if (has_appendix) {
        load_extra(&g->a);
        asm_push(&g->a, reg(RDX));
        asm_1(&g->a, X86_INC, W32, reg(RCX));
    }
    asm_move(&g->a, W32, reg(METHOD_REG), reg(RDI));
    asm_jump(&g->a, &g->call);
}

static void emit_checking_invoke(struct generator *g)
{
    begin_invoke(g, QUICK_INVOKE_FROM_INTERFACE, true);
    template_call_runtime(g, interp_check_receiver);
    asm_jump(&g->a, &g->templates[OP_invokespecial]);
}

static void emit_dispatching_invoke(struct generator *g, unsigned opcode)
{
    struct assembler *a = &g->a;
    struct label missing = { 0 }, lacks_named = { 0 };
    begin_invoke(g, opcode, true);
    asm_move(a, W32, reg(RAX), in_object(RSI, OBJECT_SHAPE));
    template_note_shape(g);
    if (opcode == OP_invokeinterface) {
        load_extra(a);
        macro_find_interface(a, R10, RAX, reg(RDX), &lacks_named);
    }
    asm_move(a, W32, reg(METHOD_REG), reg(RDI));
    emit_select_method(a, &missing);
    asm_jump(a, &g->call);
    asm_bind(a, &missing);
    asm_move(a, W64, reg(RDX), reg(RBX));
    asm_bind(a, &lacks_named);
    template_call_runtime(g, runtime_throw_missing_interface);
}

/* Returns */

/* Falls through once the frame holds no lock. Keeps the operand stack. */
static void emit_unlock_frame(struct generator *g)
{
    struct assembler *a = &g->a;
    struct label done = { 0 }, slow = { 0 }, balanced = { 0 };
    asm_2(a, X86_CMP, W32, FRAME(block_locks), imm(0));
    asm_branch_short(a, IF_EQUAL, &balanced);
    template_call_runtime(g, interp_throw_unbalanced);
    asm_bind(a, &balanced);
    asm_move(a, W32, reg(RSI), FRAME(locked));
    macro_unlock(a, RSI, R10, &slow);
    asm_move(a, W32, FRAME(locked), imm(0));
    asm_jump(a, &done);
    asm_bind(a, &slow);
    template_call_runtime(g, interp_unlock_method);
    asm_bind(a, &done);
}

static void emit_return(struct generator *g, unsigned opcode, char type, struct label *holds_locks)
{
    struct assembler *a = &g->a;
    template_begin(g, opcode);
    _Static_assert(offsetof(struct interp_frame, block_locks) == sizeof(ref), "one comparison tests both");
    asm_2(a, X86_CMP, W64, FRAME(locked), imm(0));
    asm_branch(a, IF_NOT_EQUAL, holds_locks);
    if (type != 'V')
        template_load_typed(g, type, RAX, stacked(type == 'J'));
    if (type == 'Z')
        asm_2(a, X86_AND, W32, reg(RAX), imm(1));
    asm_0(a, X86_LEAVE);
    asm_0(a, X86_RET);
}

static void emit_returns(struct generator *g)
{
    struct label holds_locks = { 0 };
    for (unsigned opcode = OP_ireturn; opcode <= OP_return; opcode++)
        emit_return(g, opcode, "IJIJLV"[opcode - OP_ireturn], &holds_locks);
    for (unsigned i = 0; i < QUICK_NARROW_COUNT; i++)
        emit_return(g, QUICK_RETURN_NARROW + i, QUICK_TYPES[i], &holds_locks);
    asm_bind(&g->a, &holds_locks);
    emit_unlock_frame(g);
    template_dispatch(g, 0);
}

/* Entries. Until a frame is whole, its `code` and CODE_REG are zero, and it holds only the arguments. */

static void begin_frame(struct assembler *a)
{
    struct label done = { 0 }, next = { 0 };
    asm_push(a, reg(RBP));
    asm_move(a, W64, reg(RBP), reg(RSP));
    asm_push(a, reg(METHOD_REG));
    asm_2(a, X86_XOR, W32, reg(RAX), reg(RAX));
    for (size_t i = 1; i < sizeof(struct interp_frame) / ENTRY_BYTES; i++)
        asm_push(a, reg(RAX));
    for (unsigned i = 0; i < REGISTER_ARGUMENTS; i++)
        asm_push(a, reg(argument_registers[i]));
    asm_2(a, X86_XOR, W32, reg(CODE_REG), reg(CODE_REG));
    asm_move(a, W32, reg(RAX), imm(REGISTER_ARGUMENTS));
    asm_bind(a, &next);
    asm_2(a, X86_CMP, W8, reg(RAX), MEMBER(METHOD_REG, struct method, argument_slots));
    asm_branch_short(a, IF_ABOVE_EQUAL, &done);
    asm_push(a, thread_argument(RAX));
    asm_1(a, X86_INC, W32, reg(RAX));
    asm_jump(a, &next);
    asm_bind(a, &done);
}

/* Leaves the frame with the number of locals in rax, and an empty operand stack. */
static void drop_to_locals(struct assembler *a)
{
    asm_1(a, X86_NEG, W64, reg(RAX));
    asm_2(a, X86_LEA, W64, reg(RSP), indexed(RBP, RAX, 3, FIRST_LOCAL + ENTRY_BYTES));
}

static void test_synchronized(struct assembler *a, struct label *synchronized)
{
    asm_2(a, X86_TEST, W8, MEMBER(METHOD_REG, struct method, access), imm(ACC_SYNCHRONIZED));
    asm_branch(a, IF_NOT_EQUAL, synchronized);
}

static void emit_lock_frame(struct generator *g, struct label *done)
{
    struct assembler *a = &g->a;
    struct label has_object = { 0 }, slow = { 0 };
    asm_move(a, W32, reg(RSI), mem(RBP, FIRST_LOCAL));
    asm_2(a, X86_TEST, W8, MEMBER(METHOD_REG, struct method, access), imm(ACC_STATIC));
    asm_branch_short(a, IF_EQUAL, &has_object);
    asm_move(a, W64, reg(RSI), MEMBER(METHOD_REG, struct method, holder));
    asm_2(a, X86_MOVSX32, W64, reg(RSI), MEMBER(RSI, struct shape, mirror_slot));
    asm_move(a, W32, reg(RSI), indexed(BASE_REG, RSI, 0, 0));
    asm_bind(a, &has_object);
    macro_lock(a, RSI, R10, &slow);
    asm_move(a, W32, FRAME(locked), reg(RSI));
    asm_jump(a, done);
    asm_bind(a, &slow);
    template_call_runtime(g, interp_lock_method);
    asm_jump(a, done);
}

/* If the compiler has just given the method code, this very call goes to it. */
static void emit_hot_entry(struct generator *g, struct label *interpret)
{
    struct assembler *a = &g->a;
    asm_move(a, W64, reg(RSI), reg(METHOD_REG));
    asm_move(a, W64, reg(RDX), reg(SITES_REG));
    template_call_runtime(g, jit_method_is_hot);
    asm_2(a, X86_TEST, W8, reg(RAX), reg(RAX));
    asm_branch(a, IF_EQUAL, interpret);
    asm_2(a, X86_MOVZX8, W32, reg(RAX), MEMBER(METHOD_REG, struct method, argument_slots));
    asm_2(a, X86_LEA, W64, reg(R10), mem(RBP, FIRST_LOCAL + ENTRY_BYTES));
    load_arguments(a);
    asm_0(a, X86_LEAVE);
    asm_1(a, X86_JMP, W64, MEMBER(METHOD_REG, struct method, entry));
}

static void emit_entry(struct generator *g)
{
    struct assembler *a = &g->a;
    struct label slow = { 0 }, has_room = { 0 }, hot = { 0 }, counted = { 0 }, synchronized = { 0 }, locked = { 0 };
    struct label has_frame = { 0 }, is_prepared = { 0 };
    asm_align(a, 16);
    asm_bind(a, &g->entry);
    begin_frame(a);
    asm_bind(a, &has_frame);
    asm_move(a, W64, reg(SITES_REG), MEMBER(METHOD_REG, struct method, prepared));
    asm_2(a, X86_TEST, W64, reg(SITES_REG), reg(SITES_REG));
    asm_branch(a, IF_EQUAL, &slow);
    asm_bind(a, &is_prepared);
    asm_move(a, W32, reg(RCX), MEMBER(SITES_REG, struct prepared_method, frame_bytes));
    asm_move(a, W64, reg(RAX), reg(RSP));
    asm_2(a, X86_SUB, W64, reg(RAX), reg(RCX));
    asm_2(a, X86_CMP, W64, reg(RAX), THREAD(poll_limit));
    asm_branch(a, IF_BELOW, &slow);
    asm_bind(a, &has_room);
    asm_2(a, X86_SUB, W32, MEMBER(SITES_REG, struct prepared_method, countdown), imm(JIT_CALL_COST));
    asm_branch(a, IF_SIGN, &hot);
    asm_bind(a, &counted);
    test_synchronized(a, &synchronized);
    asm_bind(a, &locked);
    asm_move(a, W32, reg(RAX), MEMBER(SITES_REG, struct prepared_method, local_count));
    drop_to_locals(a);
    asm_move(a, W64, reg(CODE_REG), MEMBER(SITES_REG, struct prepared_method, code));
    asm_move(a, W64, reg(SITES_REG), MEMBER(SITES_REG, struct prepared_method, sites));
    asm_move(a, W64, FRAME(sites), reg(SITES_REG));
    template_dispatch(g, 0);

    asm_bind(a, &slow);
    template_call_runtime(g, interp_enter);
    asm_2(a, X86_TEST, W64, reg(SITES_REG), reg(SITES_REG));
    asm_move_if(a, IF_EQUAL, W64, SITES_REG, MEMBER(METHOD_REG, struct method, prepared));
    asm_jump(a, &has_room);
    asm_bind(a, &hot);
    emit_hot_entry(g, &counted);

    asm_bind(a, &g->profiled_entry);
    asm_move(a, W64, reg(R10), MEMBER(RAX, struct profile, copy));
    begin_frame(a);
    asm_move(a, W64, reg(SITES_REG), reg(R10));
    asm_jump(a, &is_prepared);

    asm_bind(a, &g->asking_entry);
    begin_frame(a);
    asm_2(a, X86_XOR, W32, reg(SITES_REG), reg(SITES_REG));
    emit_hot_entry(g, &has_frame);

    asm_bind(a, &synchronized);
    emit_lock_frame(g, &locked);
}

static void emit_native_entry(struct generator *g)
{
    struct assembler *a = &g->a;
    struct label slow = { 0 }, has_room = { 0 }, synchronized = { 0 }, locked = { 0 }, unlock = { 0 }, done = { 0 };
    asm_align(a, 16);
    asm_bind(a, &g->native_entry);
    begin_frame(a);
    /* Every parked virtual thread keeps such a frame, so it holds no more than its arguments. */
    asm_2(a, X86_MOVZX8, W32, reg(RAX), MEMBER(METHOD_REG, struct method, argument_slots));
    drop_to_locals(a);
    macro_poll(a, &slow);
    asm_bind(a, &has_room);
    test_synchronized(a, &synchronized);
    asm_bind(a, &locked);
    asm_move(a, W64, reg(RSI), reg(METHOD_REG));
    asm_2(a, X86_LEA, W64, reg(RDX), mem(RBP, FIRST_LOCAL));
    template_call_runtime(g, jdk_call_native);
    test_synchronized(a, &unlock);
    asm_bind(a, &done);
    asm_0(a, X86_LEAVE);
    asm_0(a, X86_RET);

    asm_bind(a, &slow);
    template_call_runtime(g, interp_enter);
    asm_jump(a, &has_room);
    asm_bind(a, &synchronized);
    emit_lock_frame(g, &locked);
    /* Unlocking moves no object unless it throws, so the result can wait in a register. */
    asm_bind(a, &unlock);
    asm_move(a, W64, reg(SITES_REG), reg(RAX));
    emit_unlock_frame(g);
    asm_move(a, W64, reg(RAX), reg(SITES_REG));
    asm_jump(a, &done);
}

void templates_for_calls(struct generator *g)
{
    emit_direct_invoke(g, OP_invokestatic, false, false);
    emit_direct_invoke(g, OP_invokespecial, true, false);
    emit_direct_invoke(g, OP_invokedynamic, false, true);
    emit_direct_invoke(g, QUICK_INVOKE_POLYMORPHIC, true, true);
    emit_checking_invoke(g);
    emit_dispatching_invoke(g, OP_invokevirtual);
    emit_dispatching_invoke(g, OP_invokeinterface);
    emit_call(g);
    emit_returns(g);
    emit_entry(g);
    emit_native_entry(g);
}
