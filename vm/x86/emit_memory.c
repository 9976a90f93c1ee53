/* Memory accesses, allocation, locks and polls. */
#include "vm/jit/policy.h"
#include "vm/link/known.h"
#include "vm/runtime/entries.h"
#include "vm/x86/emitter.h"

/* May put part of it in `scratch`. */
static struct operand address_of(struct emitter *e, const struct node *node, enum reg scratch)
{
    struct assembler *a = e->a;
    enum reg base = node->inputs[0] ? input_of(node, 0).base : THREAD_REG;
    enum reg index = node->inputs[1] ? input_of(node, 1).base : NO_REG;
    if (!node->inputs[0] || node->inputs[0]->type != TYPE_REF)
        return indexed(base, index, node->shift, node->value);
    if (index == NO_REG && !(node->flags & NODE_MAYBE_NULL))
        return in_object(base, node->value);
    asm_2(a, X86_LEA, W64, reg(scratch), in_object(base, 0));
    if (node->flags & NODE_MAYBE_NULL) {
        asm_2(a, X86_TEST, W32, reg(base), reg(base));
        asm_move_if(a, IF_EQUAL, W64, scratch, reg(base));
    }
    return indexed(scratch, index, node->shift, node->value);
}

static void mark_card(struct emitter *e, const struct node *node, enum reg scratch)
{
    if (node->element != 'L' || is_constant(node->inputs[2]) || (node->flags & NODE_INTO_NEW))
        return;
    enum reg object = input_of(node, 0).base;
    if (!node->inputs[1]) {
        macro_card_mark_field(e->a, object, node->value, scratch);
    } else if (node->shift == W32 && node->value == array_data_offset(W32)) {
        macro_card_mark_element(e->a, object, input_of(node, 1), scratch);
    } else {
        asm_2(e->a, X86_LEA, W64, reg(scratch), indexed(NO_REG, object, REF_SHIFT, 0));
        macro_card_mark_place(e->a, indexed(scratch, input_of(node, 1).base, node->shift, node->value), scratch);
    }
}

static void emit_compare_exchange(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum reg scratch = node->allocation->temporary;
    struct operand address = address_of(e, node, scratch);
    emit_move(e, node->inputs[3]->type, reg(RAX), input_of(node, 3));
    emit_may_fault(e, node);
    asm_2(a, X86_LOCK_CMPXCHG, type_shift(node->element), address, input_of(node, 2));
    if (node->op == IR_COMPARE_SET) {
        asm_set_if(a, IF_EQUAL, RAX);
        asm_2(a, X86_MOVZX8, W32, reg(RAX), reg(RAX));
    }
    mark_card(e, node, scratch);
    emit_move(e, node->type, reg(result_of(node)), reg(RAX));
}

/* A referent's load is always pinned, and only an array's elements have a scaled index. */
static bool may_load_referent(const struct node *node)
{
    return node->element == 'L' && (node->flags & NODE_PINNED) && node->inputs[0] &&
           (node->inputs[1] ? node->shift == 0 : node->value == known.Reference_referent);
}

void emit_access(struct emitter *e, const struct node *node)
{
    if (node->op >= IR_COMPARE_EXCHANGE) {
        emit_compare_exchange(e, node);
        return;
    }
    struct assembler *a = e->a;
    enum width width = type_shift(node->element);
    if (node->op >= IR_EXCHANGE)
        emit_move(e, node->type, reg(result_of(node)), input_of(node, 2));
    struct operand address = address_of(e, node, RAX);
    emit_may_fault(e, node);
    if (node->op == IR_LOAD) {
        enum x86_op narrow = width == W8            ? (node->element == 'Z' ? X86_MOVZX8 : X86_MOVSX8)
                             : node->element == 'C' ? X86_MOVZX16
                                                    : X86_MOVSX16;
        asm_2(a, width < W32 ? narrow : X86_MOV, GREATER(width, W32), reg(result_of(node)), address);
        if (may_load_referent(node))
            macro_surviving(a, result_of(node), RAX);
        return;
    }
    if (node->op == IR_STORE)
        asm_move(a, width, address, input_of(node, 2));
    else
        asm_2(a, node->op == IR_EXCHANGE ? X86_XCHG : X86_LOCK_XADD, width, address, reg(result_of(node)));
    mark_card(e, node, RAX);
}

/* Eight bytes at a time from the end, and so perhaps into the headers, whose shapes and lengths are the same. */
void emit_bytes_equal(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum reg first = input_of(node, 0).base, second = input_of(node, 1).base, left = node->allocation->temporary;
    struct operand result = reg(result_of(node));
    int64_t last_word = array_data_offset(W8) - sizeof(uint64_t);
    struct label next = { 0 }, done = { 0 };
    emit_move(e, TYPE_INT, reg(left), input_of(node, 2));
    asm_2(a, X86_CMP, W32, reg(left), in_object(second, ARRAY_LENGTH));
    asm_branch_short(a, IF_NOT_EQUAL, &done);
    asm_bind(a, &next);
    asm_2(a, X86_LEA, W64, reg(RAX), indexed(BASE_REG, left, 0, last_word));
    asm_move(a, W64, result, indexed(RAX, first, REF_SHIFT, 0));
    asm_2(a, X86_CMP, W64, result, indexed(RAX, second, REF_SHIFT, 0));
    asm_branch_short(a, IF_NOT_EQUAL, &done);
    asm_2(a, X86_SUB, W32, reg(left), imm(sizeof(uint64_t)));
    asm_branch_short(a, IF_GREATER, &next);
    asm_2(a, X86_XOR, W32, reg(RAX), reg(RAX));
    asm_bind(a, &done);
    asm_set_if(a, IF_EQUAL, RAX);
    asm_2(a, X86_MOVZX8, W32, result, reg(RAX));
}

void emit_mirror(struct emitter *e, const struct node *node)
{
    asm_2(e->a, X86_MOVSX32, W64, reg(RAX), MEMBER(input_of(node, 0).base, struct shape, mirror_slot));
    asm_move(e->a, W32, reg(result_of(node)), indexed(BASE_REG, RAX, 0, 0));
}

void emit_find_method(struct emitter *e, const struct node *node)
{
    const struct method *method = (const struct method *)node->value;
    macro_find_interface(e->a, RAX, input_of(node, 0).base, imm_pointer(method->holder), emit_deoptimisation(e, node));
    asm_move(e->a, W64, reg(RAX), MEMBER(RAX, struct interface_entry, methods));
    asm_move(e->a, W32, reg(result_of(node)), mem(RAX, method->table_index * (int64_t)sizeof method));
}

void emit_fast_path(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    struct side_path *slow = emit_side_path(e, node);
    enum reg result = result_of(node);
    switch (node->op) {
    case IR_RESOLVE:
        asm_move(a, W32, reg(result), in_slot(((const struct site *)node->value)->slot));
        asm_2(a, X86_TEST, W32, reg(result), reg(result));
        asm_branch(a, IF_EQUAL, &slow->entry);
        break;
    case IR_NEW:
        macro_allocate_object(a, result, input_of(node, 0), RAX, &slow->entry);
        break;
    case IR_NEW_ARRAY:
        macro_allocate_array(a, result, input_of(node, 0), imm(node->shift), input_of(node, 1), RAX, &slow->entry);
        break;
    case IR_LOCK:
    case IR_UNLOCK:
        (node->op == IR_LOCK ? macro_lock : macro_unlock)(a, input_of(node, 0).base, node->allocation->temporary,
                                                          &slow->entry);
        break;
    case IR_COUNT:
        asm_2(a, X86_ADD, W32, in_slot(e->c->heat_slot), imm(-HEAT_OF_TURN));
        asm_branch(a, IF_SIGN, &slow->entry);
        break;
    default:
        macro_poll(a, &slow->entry);
    }
    asm_bind(a, &slow->back);
}

static const void *slow_function(enum ir_op op)
{
    switch (op) {
    case IR_RESOLVE:
        return runtime_resolve;
    case IR_NEW:
        return runtime_new;
    case IR_NEW_ARRAY:
        return runtime_new_array;
    case IR_LOCK:
        return runtime_monitor_enter;
    case IR_UNLOCK:
        return runtime_monitor_exit;
    case IR_COUNT:
        return policy_loop_is_hot;
    default:
        return runtime_poll;
    }
}

void emit_slow_path(struct emitter *e, struct side_path *path)
{
    struct assembler *a = e->a;
    const struct node *node = path->node;
    struct operand first = reg(c_argument_registers[1]), second = reg(c_argument_registers[2]);
    macro_save_registers(a, node->allocation->saved);
    if (node->input_count > 1)
        emit_move(e, TYPE_INT, reg(RAX), input_of(node, 1));
    if (node->input_count)
        emit_move(e, TYPE_INT, first, input_of(node, 0));
    if (node->input_count > 1)
        emit_move(e, TYPE_INT, second, reg(RAX));
    if (node->op == IR_RESOLVE) {
        asm_move(a, W64, first, imm_pointer(node->shape));
        asm_move(a, W64, second, imm(node->value));
    } else if (node->op == IR_COUNT) {
        asm_move(a, W64, first, imm_pointer(e->c->method));
    }
    emit_runtime_call(e, node, slow_function(node->op));
    if (node->type != TYPE_VOID)
        emit_move(e, node->type, reg(result_of(node)), reg(RAX));
    macro_restore_registers(a, node->allocation->saved);
    asm_jump(a, &path->back);
}
