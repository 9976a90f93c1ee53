/* Templates for what touches the heap: constants, fields, arrays, allocation, casts and locks.
 * Operands stay on the stack until the last safepoint is past, where the reference maps expect them. */
#include "vm/classfile/descriptor.h"
#include "vm/interp/interp_runtime.h"
#include "vm/runtime/entries.h"
#include "vm/x86/interpreter.h"

/* Pushes rax as many times as the site in rbx says. */
static void push_site_result(struct generator *g)
{
    struct label single = { 0 };
    asm_push(&g->a, reg(RAX));
    asm_2(&g->a, X86_CMP, W8, MEMBER(RBX, struct site, result_slots), imm(2));
    asm_branch_short(&g->a, IF_NOT_EQUAL, &single);
    asm_push(&g->a, reg(RAX));
    asm_bind(&g->a, &single);
}

static void load_slot(struct generator *g, enum reg target, struct operand number)
{
    asm_2(&g->a, X86_MOVSX32, W64, reg(target), number);
    asm_move(&g->a, W32, reg(target), indexed(BASE_REG, target, 0, 0));
}

static void emit_load_constant(struct generator *g, enum quick_constant kind, enum width index_width)
{
    template_begin(g, (index_width == W8 ? QUICK_LDC : QUICK_LDC_WIDE) + kind);
    if (kind == LOAD_NUMBER) {
        template_find_site(g, index_width);
        asm_move(&g->a, W64, reg(RAX), MEMBER(RBX, struct site, number));
    } else if (kind == LOAD_DYNAMIC) {
        template_find_site(g, index_width);
        asm_move(&g->a, W64, reg(RSI), reg(RBX));
        template_call_runtime(g, interp_resolve);
    } else {
        template_resolve_site(g, index_width);
    }
    if (kind == LOAD_CLASS)
        load_slot(g, RAX, MEMBER(RAX, struct shape, mirror_slot));
    push_site_result(g);
    template_dispatch(g, index_width == W8 ? 2 : 3);
}

/* Fields */

/* Leaves the field in rax and its object in rcx, and returns its place. The object lies `depth` down the stack. */
static struct operand locate_field(struct generator *g, bool is_static, unsigned depth)
{
    template_resolve_site(g, W16);
    if (is_static) {
        load_slot(g, RCX, MEMBER(RAX, struct field, mirror_slot));
    } else {
        asm_move(&g->a, W32, reg(RCX), stacked(depth));
        template_null_check(g, RCX);
    }
    asm_move(&g->a, W32, reg(RDX), MEMBER(RAX, struct field, offset));
    asm_2(&g->a, X86_ADD, W64, reg(RDX), reg(BASE_REG));
    return indexed(RDX, RCX, REF_SHIFT, 0);
}

static void emit_get(struct generator *g, unsigned opcode, bool is_static, char type)
{
    template_begin(g, opcode);
    template_load_typed(g, type, RAX, locate_field(g, is_static, 0));
    if (type == 'L' && !is_static)
        macro_surviving(&g->a, RAX, RCX);
    if (!is_static)
        asm_pop(&g->a, reg(RCX));
    template_push(g, RAX, descriptor_slots(type));
    template_dispatch(g, 3);
}

static void emit_put(struct generator *g, unsigned opcode, bool is_static, char type)
{
    struct assembler *a = &g->a;
    struct label plain = { 0 };
    unsigned entries = descriptor_slots(type);
    template_begin(g, opcode);
    struct operand place = locate_field(g, is_static, entries);
    asm_move(a, W64, reg(RBX), stacked(entries - 1));
    if (type == 'Z')
        asm_2(a, X86_AND, W32, reg(RBX), imm(1));
    asm_move(a, type_shift(type), place, reg(RBX));
    if (type == 'L') {
        asm_2(a, X86_SUB, W64, reg(RDX), reg(BASE_REG));
        macro_card_mark_place(a, place, RCX);
    }
    template_drop(g, (int)entries + !is_static);
    asm_2(a, X86_TEST, W8, MEMBER(RAX, struct field, access), imm(ACC_VOLATILE));
    asm_branch_short(a, IF_EQUAL, &plain);
    macro_full_fence(a);
    asm_bind(a, &plain);
    template_dispatch(g, 3);
}

/* Arrays */

/* Checks an array, which goes to rax, and the index above it, which goes to rsi. Returns the element's place. */
static struct operand locate_element(struct generator *g, char type, unsigned index_depth)
{
    struct assembler *a = &g->a;
    asm_move(a, W32, reg(RSI), stacked(index_depth));
    asm_move(a, W32, reg(RAX), stacked(index_depth + 1));
    template_null_check(g, RAX);
    asm_2(a, X86_LEA, W64, reg(RDI), in_object(RAX, 0));
    asm_2(a, X86_CMP, W32, reg(RSI), mem(RDI, ARRAY_LENGTH));
    asm_branch(a, IF_ABOVE_EQUAL, &g->throw_index);
    return indexed(RDI, RSI, type_shift(type), array_data_offset(type_shift(type)));
}

static void check_store(struct generator *g, struct label *bad_store)
{
    struct assembler *a = &g->a;
    struct label fits = { 0 };
    asm_2(a, X86_TEST, W32, reg(RBX), reg(RBX));
    asm_branch(a, IF_EQUAL, &fits);
    asm_move(a, W32, reg(RCX), in_object(RBX, OBJECT_SHAPE));
    asm_move(a, W32, reg(RDX), mem(RDI, OBJECT_SHAPE));
    asm_move(a, W64, reg(RDX), MEMBER(RDX, struct shape, component));
    macro_subtype_check(a, RCX, reg(RDX), R10, bad_store);
    asm_bind(a, &fits);
}

/* bastore serves boolean arrays too, which keep only the lowest bit. */
static void narrow_if_boolean(struct generator *g)
{
    struct label is_byte = { 0 };
    asm_move(&g->a, W32, reg(RDX), mem(RDI, OBJECT_SHAPE));
    asm_move(&g->a, W64, reg(RDX), MEMBER(RDX, struct shape, component));
    asm_2(&g->a, X86_CMP, W8, MEMBER(RDX, struct shape, type), imm('Z'));
    asm_branch_short(&g->a, IF_NOT_EQUAL, &is_byte);
    asm_2(&g->a, X86_AND, W32, reg(RBX), imm(1));
    asm_bind(&g->a, &is_byte);
}

static void emit_array_accesses(struct generator *g)
{
    struct assembler *a = &g->a;
    struct label bad_store = { 0 };
    const char *types = "IJIJLBCS";
    for (unsigned i = 0; types[i]; i++) {
        unsigned entries = descriptor_slots(types[i]);
        template_begin(g, OP_iaload + i);
        template_load_typed(g, types[i], RAX, locate_element(g, types[i], 0));
        asm_pop(a, reg(RCX));
        asm_pop(a, reg(RCX));
        template_push(g, RAX, entries);
        template_dispatch(g, 1);

        template_begin(g, OP_iastore + i);
        struct operand place = locate_element(g, types[i], entries);
        asm_move(a, W64, reg(RBX), stacked(entries - 1));
        if (types[i] == 'L')
            check_store(g, &bad_store);
        if (types[i] == 'B')
            narrow_if_boolean(g);
        asm_move(a, type_shift(types[i]), place, reg(RBX));
        if (types[i] == 'L')
            macro_card_mark_element(a, RAX, reg(RSI), RCX);
        template_drop(g, (int)entries + 2);
        template_dispatch(g, 1);
    }
    asm_bind(a, &bad_store);
    asm_move(a, W32, reg(RSI), reg(RBX));
    template_call_runtime(g, runtime_throw_array_store);

    template_begin(g, OP_arraylength);
    asm_pop(a, reg(RAX));
    template_null_check(g, RAX);
    asm_move(a, W32, reg(RAX), in_object(RAX, ARRAY_LENGTH));
    asm_push(a, reg(RAX));
    template_dispatch(g, 1);
}

/* Allocation */

static void finish_allocation(struct generator *g, struct label *slow, const void *function, unsigned length)
{
    asm_push(&g->a, reg(RAX));
    template_dispatch(g, length);
    asm_bind(&g->a, slow);
    template_call_runtime(g, function);
    asm_move(&g->a, W32, reg(RCX), reg(RAX));
    asm_push(&g->a, reg(RCX));
    template_dispatch(g, length);
}

/* The array's shape is in rax. */
static void emit_new_array(struct generator *g, unsigned length)
{
    struct label slow = { 0 };
    asm_move(&g->a, W32, reg(RSI), reg(RAX));
    asm_pop(&g->a, reg(RDX));
    asm_2(&g->a, X86_MOVZX8, W32, reg(RCX), MEMBER(RSI, struct shape, element_shift));
    macro_allocate_array(&g->a, RAX, reg(RSI), reg(RCX), reg(RDX), R10, &slow);
    finish_allocation(g, &slow, runtime_new_array, length);
}

static const struct shape *primitive_array(enum array_type type)
{
    return shape_primitive(array_type_descriptor(type))->array;
}

static void emit_allocations(struct generator *g)
{
    struct assembler *a = &g->a;
    struct label slow = { 0 }, next_length = { 0 }, called = { 0 };
    template_begin(g, OP_new);
    template_resolve_site(g, W16);
    asm_move(a, W32, reg(RSI), reg(RAX));
    macro_allocate_object(a, RAX, reg(RSI), R10, &slow);
    finish_allocation(g, &slow, runtime_new, 3);

    template_begin(g, OP_newarray);
    asm_2(a, X86_MOVZX8, W32, reg(RDI), operand_at(1));
    macro_call_leaf(a, primitive_array);
    emit_new_array(g, 2);

    template_begin(g, OP_anewarray);
    template_resolve_site(g, W16);
    emit_new_array(g, 3);

    template_begin(g, OP_multianewarray);
    template_resolve_site(g, W16);
    asm_move(a, W32, reg(RSI), reg(RAX));
    asm_2(a, X86_MOVZX8, W32, reg(RDX), operand_at(3));
    asm_move(a, W32, reg(RCX), reg(RDX));
    asm_bind(a, &next_length);
    asm_pop(a, indexed(THREAD_REG, RCX, 3, offsetof(struct thread, arguments) - ENTRY_BYTES));
    asm_1(a, X86_DEC, W32, reg(RCX));
    asm_branch(a, IF_NOT_EQUAL, &next_length);
    asm_jump(a, &called);
    finish_allocation(g, &called, runtime_new_multi_array, 4);
}

/* Casts. Null resolves nothing. On failure the object is in rsi and the class in rdx. */
static void emit_type_test(struct generator *g, unsigned opcode, struct label *is_null, struct label *fails)
{
    struct assembler *a = &g->a;
    template_begin(g, opcode);
    struct label has_object = { 0 };
    asm_2(a, X86_CMP, W32, stacked(0), imm(0));
    asm_branch_short(a, IF_NOT_EQUAL, &has_object);
    asm_move(a, W32, reg(R10), PREPARED(code_length));
    asm_2(a, X86_OR, W8, indexed(CODE_REG, R10, 0, offsetof(struct receiver_counts, others)), imm(1));
    asm_jump(a, is_null);
    asm_bind(a, &has_object);
    template_resolve_site(g, W16);
    asm_move(a, W32, reg(RDX), reg(RAX));
    asm_move(a, W32, reg(RSI), stacked(0));
    asm_move(a, W32, reg(RAX), in_object(RSI, OBJECT_SHAPE));
    template_note_shape(g);
    macro_subtype_check(a, RAX, reg(RDX), R10, fails);
}

static void emit_casts(struct generator *g)
{
    struct assembler *a = &g->a;
    struct label passes = { 0 }, bad_cast = { 0 }, is_not = { 0 };
    emit_type_test(g, OP_checkcast, &passes, &bad_cast);
    asm_bind(a, &passes);
    template_dispatch(g, 3);
    asm_bind(a, &bad_cast);
    template_call_runtime(g, runtime_throw_class_cast);

    emit_type_test(g, OP_instanceof, &is_not, &is_not);
    asm_move(a, W64, stacked(0), imm(1));
    template_dispatch(g, 3);
    asm_bind(a, &is_not);
    asm_move(a, W64, stacked(0), imm(0));
    template_dispatch(g, 3);
}

static void emit_monitor(struct generator *g, bool enters)
{
    struct assembler *a = &g->a;
    struct label slow = { 0 }, done = { 0 }, unbalanced = { 0 };
    template_begin(g, enters ? OP_monitorenter : OP_monitorexit);
    asm_pop(a, reg(RSI));
    template_null_check(g, RSI);
    if (enters) {
        macro_lock(a, RSI, R10, &slow);
    } else {
        asm_2(a, X86_CMP, W32, FRAME(block_locks), imm(0));
        asm_branch(a, IF_EQUAL, &unbalanced);
        macro_unlock(a, RSI, R10, &slow);
    }
    asm_bind(a, &done);
    asm_1(a, enters ? X86_INC : X86_DEC, W32, FRAME(block_locks));
    template_dispatch(g, 1);
    asm_bind(a, &slow);
    template_call_runtime(g, enters ? runtime_monitor_enter : runtime_monitor_exit);
    asm_jump(a, &done);
    asm_bind(a, &unbalanced);
    template_call_runtime(g, interp_throw_unbalanced);
}

void templates_for_objects(struct generator *g)
{
    for (unsigned kind = 0; kind < QUICK_CONSTANT_COUNT; kind++) {
        emit_load_constant(g, kind, W8);
        emit_load_constant(g, kind, W16);
    }
    for (unsigned i = 0; i < QUICK_TYPE_COUNT; i++) {
        emit_get(g, QUICK_GET_STATIC + i, true, QUICK_TYPES[i]);
        emit_put(g, QUICK_PUT_STATIC + i, true, QUICK_TYPES[i]);
        emit_get(g, QUICK_GET_FIELD + i, false, QUICK_TYPES[i]);
        emit_put(g, QUICK_PUT_FIELD + i, false, QUICK_TYPES[i]);
    }
    emit_array_accesses(g);
    emit_allocations(g);
    emit_casts(g);
    emit_monitor(g, true);
    emit_monitor(g, false);
}
