/* The interpreter's skeleton: dispatch, the parts that templates share, and branches. */
#include "vm/x86/interpreter.h"

#include "vm/base/low_memory.h"
#include "vm/interp/interp_runtime.h"
#include "vm/interp/prepare.h"
#include "vm/runtime/entries.h"

_Static_assert(QUICK_END <= 256, "an opcode is one byte");
_Static_assert(sizeof(struct site) == 24, "template_find_site multiplies by 24");

void template_begin(struct generator *g, unsigned opcode)
{
    asm_align(&g->a, 16);
    asm_bind(&g->a, &g->templates[opcode]);
}

void template_dispatch(struct generator *g, unsigned length)
{
    asm_2(&g->a, X86_MOVZX8, W32, reg(RAX), operand_at(length));
    if (length)
        asm_2(&g->a, X86_ADD, W64, reg(CODE_REG), imm(length));
    asm_1(&g->a, X86_JMP, W64, indexed(NO_REG, RAX, 3, (intptr_t)g->table));
}

void template_drop(struct generator *g, int entries)
{
    if (entries)
        asm_2(&g->a, X86_LEA, W64, reg(RSP), mem(RSP, (int64_t)entries * ENTRY_BYTES));
}

void template_push(struct generator *g, enum reg value, unsigned entries)
{
    while (entries--)
        asm_push(&g->a, reg(value));
}

void template_call_runtime(struct generator *g, const void *function)
{
    asm_move(&g->a, W64, FRAME(code), reg(CODE_REG));
    asm_move(&g->a, W64, reg(RAX), imm_pointer(function));
    asm_call_code(&g->a, stubs.call_runtime);
}

void template_null_check(struct generator *g, enum reg object)
{
    asm_2(&g->a, X86_TEST, W32, reg(object), reg(object));
    asm_branch(&g->a, IF_EQUAL, &g->throw_null_pointer);
}

void template_find_site(struct generator *g, enum width index_width)
{
    asm_2(&g->a, index_width == W8 ? X86_MOVZX8 : X86_MOVZX16, W32, reg(RBX), operand_at(1));
    asm_2(&g->a, X86_LEA, W32, reg(RBX), indexed(RBX, RBX, 1, 0));
    asm_2(&g->a, X86_LEA, W64, reg(RBX), indexed(SITES_REG, RBX, 3, 0));
}

void template_resolve_site(struct generator *g, enum width index_width)
{
    struct assembler *a = &g->a;
    struct label resolved = { 0 };
    template_find_site(g, index_width);
    asm_2(a, X86_MOVSX32, W64, reg(RAX), MEMBER(RBX, struct site, slot));
    asm_move(a, W32, reg(RAX), indexed(BASE_REG, RAX, 0, 0));
    asm_2(a, X86_TEST, W32, reg(RAX), reg(RAX));
    asm_branch_short(a, IF_NOT_EQUAL, &resolved);
    asm_move(a, W64, reg(RSI), reg(RBX));
    template_call_runtime(g, interp_resolve);
    asm_bind(a, &resolved);
}

void template_note_shape(struct generator *g)
{
    struct assembler *a = &g->a;
    struct label done = { 0 }, slow = { 0 };
    asm_move(a, W32, reg(R10), PREPARED(code_length));
    for (int64_t i = 0; i < 3; i++) {
        struct label next = { 0 };
        struct operand count = indexed(CODE_REG, R10, 0, i);
        struct operand seen = mem(RBX, (int64_t)offsetof(struct site, seen) + LESSER(i, 1) * (int64_t)sizeof(uint32_t));
        asm_2(a, X86_CMP, W32, seen, i < 2 ? reg(RAX) : imm(0));
        asm_branch_short(a, i < 2 ? IF_NOT_EQUAL : IF_EQUAL, i < 2 ? &next : &slow);
        /* Every eighth miss may change the shapes, and no count may wrap. */
        asm_move(a, W8, reg(R11), count);
        asm_1(a, X86_INC, W8, reg(R11));
        asm_2(a, X86_TEST, W8, reg(R11), imm(i < 2 ? UINT8_MAX : 7));
        asm_branch_short(a, IF_EQUAL, &slow);
        asm_move(a, W8, count, reg(R11));
        asm_branch_short(a, ALWAYS, &done);
        asm_bind(a, &next);
    }
    asm_bind(a, &slow);
    asm_call_label(a, &g->tally);
    asm_bind(a, &done);
}

static void emit_tally(struct generator *g)
{
    struct assembler *a = &g->a;
    uint32_t saved = 1U << RAX | 1U << RCX | 1U << RDX | 1U << RSI | 1U << RDI;
    asm_bind(a, &g->tally);
    macro_save_registers(a, saved);
    asm_move(a, W64, reg(RDI), reg(RBX));
    asm_2(a, X86_LEA, W64, reg(RSI), indexed(CODE_REG, R10, 0, 0));
    asm_move(a, W32, reg(RDX), reg(RAX));
    macro_call_leaf(a, prepared_tally);
    macro_restore_registers(a, saved);
    asm_0(a, X86_RET);
}

void template_load_typed(struct generator *g, char type, enum reg target, struct operand source)
{
    enum x86_op op = type == 'Z'   ? X86_MOVZX8
                     : type == 'B' ? X86_MOVSX8
                     : type == 'C' ? X86_MOVZX16
                     : type == 'S' ? X86_MOVSX16
                                   : X86_MOV;
    asm_2(&g->a, op, type_shift(type) == 3 ? W64 : W32, reg(target), source);
}

/* Branches */

/* Moves by the distance in rax. Going back counts towards compilation, and polls. */
static void emit_take_branch(struct generator *g, struct label *slow)
{
    struct assembler *a = &g->a;
    struct label go_on = { 0 };
    asm_2(a, X86_ADD, W64, reg(CODE_REG), reg(RAX));
    asm_2(a, X86_TEST, W32, reg(RAX), reg(RAX));
    asm_branch_short(a, IF_GREATER, &go_on);
    asm_1(a, X86_DEC, W32, PREPARED(countdown));
    asm_branch(a, IF_SIGN, slow);
    macro_poll(a, slow);
    asm_bind(a, &go_on);
    template_dispatch(g, 0);
}

static void count_branch(struct assembler *a, bool is_taken)
{
    struct label counted = { 0 };
    struct operand own = indexed(CODE_REG, RAX, 0, is_taken), other = indexed(CODE_REG, RAX, 0, !is_taken);
    asm_move(a, W32, reg(RAX), PREPARED(code_length));
    asm_1(a, X86_INC, W8, own);
    asm_branch_short(a, IF_NOT_EQUAL, &counted);
    asm_move(a, W8, own, imm(128));
    asm_2(a, X86_SHR, W8, other, imm(1));
    asm_2(a, X86_ADC, W8, other, imm(0));
    asm_bind(a, &counted);
}

/* With the flags set: jumps if `condition` holds. */
static void emit_conditional(struct generator *g, enum condition condition, struct label *slow)
{
    struct label not_taken = { 0 };
    if (condition != ALWAYS) {
        asm_branch_short(&g->a, condition_negate(condition), &not_taken);
        count_branch(&g->a, true);
    }
    asm_2(&g->a, X86_MOVSX16, W64, reg(RAX), operand_at(1));
    emit_take_branch(g, slow);
    asm_bind(&g->a, &not_taken);
    count_branch(&g->a, false);
    template_dispatch(g, 3);
}

static void emit_comparison(struct generator *g, unsigned opcode, enum condition condition, struct label *slow)
{
    template_begin(g, opcode);
    asm_pop(&g->a, reg(RAX));
    if (bytecode_info[opcode].pops[1]) {
        asm_pop(&g->a, reg(RCX));
        asm_2(&g->a, X86_CMP, W32, reg(RCX), reg(RAX));
    } else {
        asm_2(&g->a, X86_TEST, W32, reg(RAX), reg(RAX));
    }
    emit_conditional(g, condition, slow);
}

/* Pops the key into rcx, and points rbx at the aligned operands. The prepared code starts aligned. */
static void begin_switch(struct generator *g, unsigned opcode)
{
    template_begin(g, opcode);
    asm_pop(&g->a, reg(RCX));
    asm_2(&g->a, X86_LEA, W64, reg(RBX), operand_at(4));
    asm_2(&g->a, X86_AND, W64, reg(RBX), imm(-4));
}

static void emit_switches(struct generator *g)
{
    struct assembler *a = &g->a;
    struct label chosen = { 0 }, search = { 0 }, above = { 0 }, found = { 0 };
    begin_switch(g, OP_tableswitch); /* default, low, high, distances */
    asm_2(a, X86_CMP, W32, reg(RCX), mem(RBX, 8));
    asm_branch(a, IF_GREATER, &chosen);
    asm_2(a, X86_SUB, W32, reg(RCX), mem(RBX, 4));
    asm_branch(a, IF_LESS, &chosen);
    asm_2(a, X86_LEA, W64, reg(RBX), indexed(RBX, RCX, 2, 12));
    asm_jump(a, &chosen);

    begin_switch(g, OP_lookupswitch); /* default, count, pairs; the key is among those from rsi to before rdi */
    asm_2(a, X86_XOR, W32, reg(RSI), reg(RSI));
    asm_move(a, W32, reg(RDI), mem(RBX, 4));
    asm_bind(a, &search);
    asm_2(a, X86_CMP, W32, reg(RSI), reg(RDI));
    asm_branch(a, IF_ABOVE_EQUAL, &chosen);
    asm_2(a, X86_LEA, W32, reg(RDX), indexed(RSI, RDI, 0, 0));
    asm_2(a, X86_SHR, W32, reg(RDX), imm(1));
    asm_2(a, X86_CMP, W32, reg(RCX), indexed(RBX, RDX, 3, 8));
    asm_branch_short(a, IF_EQUAL, &found);
    asm_branch_short(a, IF_GREATER, &above);
    asm_move(a, W32, reg(RDI), reg(RDX));
    asm_jump(a, &search);
    asm_bind(a, &above);
    asm_2(a, X86_LEA, W32, reg(RSI), mem(RDX, 1));
    asm_jump(a, &search);
    asm_bind(a, &found);
    asm_2(a, X86_LEA, W64, reg(RBX), indexed(RBX, RDX, 3, 12));
    asm_bind(a, &chosen);
    asm_move(a, W32, reg(RAX), PREPARED(code_length));
    asm_1(a, X86_INC, W32, indexed(RBX, RAX, 0, 0));
    asm_2(a, X86_MOVSX32, W64, reg(RAX), mem(RBX, 0));
    asm_jump(a, &g->take_branch);
}

static void templates_for_branches(struct generator *g)
{
    static const enum condition conditions[] = { IF_EQUAL,         IF_NOT_EQUAL, IF_LESS,
                                                 IF_GREATER_EQUAL, IF_GREATER,   IF_LESS_EQUAL };
    struct assembler *a = &g->a;
    struct label slow = { 0 }, interpret = { 0 };
    for (unsigned opcode = OP_ifeq; opcode <= OP_if_acmpne; opcode++)
        emit_comparison(g, opcode, conditions[(opcode - OP_ifeq) % COUNT_OF(conditions)], &slow);
    emit_comparison(g, OP_ifnull, IF_EQUAL, &slow);
    emit_comparison(g, OP_ifnonnull, IF_NOT_EQUAL, &slow);
    template_begin(g, OP_goto);
    emit_conditional(g, ALWAYS, &slow);
    emit_switches(g);
    template_begin(g, OP_goto_w);
    asm_2(a, X86_MOVSX32, W64, reg(RAX), operand_at(1));
    asm_bind(a, &g->take_branch);
    emit_take_branch(g, &slow);

    asm_bind(a, &slow);
    template_call_runtime(g, interp_loop);
    asm_2(a, X86_TEST, W64, reg(RAX), reg(RAX));
    asm_branch_short(a, IF_EQUAL, &interpret);
    asm_1(a, X86_JMP, W64, reg(RAX));
    asm_bind(a, &interpret);
    template_dispatch(g, 0);
}

static void emit_throws(struct generator *g)
{
    asm_bind(&g->a, &g->throw_null_pointer);
    template_call_runtime(g, runtime_throw_null_pointer);
    asm_bind(&g->a, &g->throw_index);
    asm_move(&g->a, W32, reg(RDX), in_object(RAX, ARRAY_LENGTH));
    template_call_runtime(g, runtime_throw_index);
    template_begin(g, OP_athrow);
    asm_move(&g->a, W32, reg(RSI), stacked(0));
    template_call_runtime(g, runtime_throw);
}

bool interpreter_generate(void)
{
    struct generator generator = { .table = (const void **)low_alloc(256 * sizeof(void *)) }, *g = &generator;
    if (!g->table)
        return false;
    /* Unbound labels lie here: verified code has no such opcode. */
    asm_0(&g->a, X86_UD2);
    templates_for_values(g);
    templates_for_branches(g);
    templates_for_objects(g);
    templates_for_calls(g);
    emit_throws(g);
    emit_tally(g);
    asm_0(&g->a, X86_UD2);
    uint32_t size = g->a.size;
    const uint8_t *code = asm_install(&g->a, NULL);
    if (!code)
        return false;
    for (unsigned opcode = 0; opcode < COUNT_OF(g->templates); opcode++)
        g->table[opcode] = code + g->templates[opcode].offset;
    stubs.interpreter_start = code;
    stubs.interpreter_end = code + size;
    stubs.interpret = stubs.entries[METHOD_BYTECODE] = code + g->entry.offset;
    stubs.interpret_profiled = code + g->profiled_entry.offset;
    stubs.ask_compiler = code + g->asking_entry.offset;
    stubs.entries[METHOD_NATIVE] = code + g->native_entry.offset;
    stubs.interpreter_return = code + g->after_call.offset;
    stubs.interpreter_resume = code + g->resume.offset;
    stubs.interpreter_catch = code + g->catch_exception.offset;
    return true;
}
