/* A method's code as a whole: its entry, the layout of its blocks, its calls and jumps, and its side paths. */
#include "vm/base/low_memory.h"
#include "vm/jit/code_memory.h"
#include "vm/jit/policy.h"
#include "vm/x86/emitter.h"

static struct operand operand_at(const struct node *value, int location)
{
    if (location >= LOCATION_STACK)
        return mem(RBP, -8L * (location - LOCATION_STACK + 1));
    if (location != LOCATION_NONE)
        return reg(location);
    return is_constant(value) ? imm(value->value) : in_slot((slot)value->value);
}

struct operand input_of(const struct node *node, unsigned index)
{
    return operand_at(node->inputs[index], node->allocation->inputs[index]);
}

static struct label *literal_for(struct emitter *e, int64_t value)
{
    enum { LOOK_BACK = 16 };
    for (uint32_t i = e->literals.count; i && i + LOOK_BACK > e->literals.count; i--)
        if (e->literals.items[i - 1].value == value)
            return &e->literals.items[i - 1].label;
    PUSH(e->c, e->literals, ((struct literal){ .value = value }));
    return &e->literals.items[e->literals.count - 1].label;
}

static void move_constant(struct emitter *e, enum width width, struct operand target, int64_t value)
{
    struct assembler *a = e->a;
    bool is_xmm = target.kind == OPERAND_REGISTER && reg_is_xmm(target.base);
    if (target.kind == OPERAND_REGISTER && value == 0) {
        asm_2(a, is_xmm ? X86_FXOR : X86_XOR, W32, target, target);
    } else if (is_xmm) {
        asm_load_at_label(a, width, target.base, literal_for(e, value));
    } else if (target.kind == OPERAND_MEMORY && !fits_int32(value)) {
        asm_move(a, width, reg(SCRATCH_REG), imm(value));
        asm_move(a, width, target, reg(SCRATCH_REG));
    } else {
        asm_move(a, width, target, imm(value));
    }
}

/* A value of 32 bits takes only the lower half of its word on the stack. */
void emit_move(struct emitter *e, enum ir_type type, struct operand target, struct operand source)
{
    enum width width = width_of(type);
    if (source.kind == OPERAND_IMMEDIATE) {
        move_constant(e, width, target, source.value);
    } else if (target.kind == OPERAND_MEMORY && source.kind == OPERAND_MEMORY) {
        asm_move(e->a, width, reg(FLOAT_SCRATCH_REG), source);
        asm_move(e->a, width, target, reg(FLOAT_SCRATCH_REG));
    } else if (target.kind != source.kind || target.base != source.base) {
        asm_move(e->a, width, target, source);
    }
}

struct side_path *emit_side_path(struct emitter *e, const struct node *node)
{
    struct side_path *path = NEW(e->c, struct side_path, 1);
    path->node = node;
    *(e->last_side_path ? &e->last_side_path->next : &e->side_paths) = path;
    return e->last_side_path = path;
}

struct label *emit_deoptimisation(struct emitter *e, const struct node *node)
{
    const struct node *last = e->last_side_path ? e->last_side_path->node : NULL;
    bool is_shared = last && last->op == IR_GUARD && last->allocation->record == node->allocation->record;
    return &(is_shared ? e->last_side_path : emit_side_path(e, node))->entry;
}

static void add_stop(struct emitter *e, const struct node *node, uint32_t offset)
{
    PUSH(e->c, e->stops, ((struct stop){ offset, node->allocation->record }));
}

void emit_may_fault(struct emitter *e, const struct node *node)
{
    if (node->flags & NODE_FAULTS)
        add_stop(e, node, e->a->size + 1);
}

void emit_runtime_call(struct emitter *e, const struct node *node, const void *function)
{
    asm_move(e->a, W64, reg(RAX), imm_pointer(function));
    asm_call_code(e->a, stubs.call_runtime);
    add_stop(e, node, e->a->size);
}

static void call_deoptimise(struct emitter *e, const struct node *node)
{
    asm_call_code(e->a, compiler_stubs.deoptimise);
    add_stop(e, node, e->a->size);
}

static void call_leaf(struct emitter *e, const void *function)
{
    if (!e->has_frame) {
        macro_call_leaf(e->a, function);
        return;
    }
    asm_2(e->a, X86_AND, W64, reg(RSP), imm(-16));
    asm_move(e->a, W64, reg(RAX), imm_pointer(function));
    asm_1(e->a, X86_CALL, W64, reg(RAX));
    asm_2(e->a, X86_LEA, W64, reg(RSP), mem(RBP, -8L * e->c->frame_words));
}

/* Shared code goes by the entry slot, which spares it the dispatcher's jump and a load from the version's record. */
static void call_method(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    const struct method *callee = is_constant(node->inputs[0]) ? (const void *)node->inputs[0]->value : NULL;
    if (!e->c->is_shared || (callee && callee->kind != METHOD_BYTECODE)) {
        asm_1(a, X86_CALL, W64, MEMBER(METHOD_REG, struct method, entry));
        return;
    }
    int32_t offset = callee ? __atomic_load_n(&callee->entry_slot_offset, __ATOMIC_ACQUIRE) : 0;
    if (!offset)
        asm_2(a, X86_MOVSX32, W64, reg(RAX), MEMBER(METHOD_REG, struct method, entry_slot_offset));
    asm_2(a, X86_MOVSX32, W64, reg(RAX),
          offset ? in_slot(SLOT_NOTHING + offset) : indexed(BASE_REG, RAX, 0, SLOT_NOTHING));
    asm_address_of_code(a, R11, compiler_stubs.enter_method);
    asm_2(a, X86_ADD, W64, reg(RAX), reg(R11));
    asm_1(a, X86_CALL, W64, reg(RAX));
}

static void emit_call(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum reg result = RAX;
    if (node->op == IR_CALL_RUNTIME) {
        emit_runtime_call(e, node, (const void *)node->value);
    } else if (node->op == IR_CALL_LEAF) {
        asm_move(a, W64, reg(c_argument_registers[0]), reg(BASE_REG));
        call_leaf(e, (const void *)node->value);
        result = type_is_float(node->type) ? XMM0 : RAX;
    } else {
        call_method(e, node);
        add_stop(e, node, a->size);
    }
    for (const struct node *catch = node->next; catch->op == IR_CATCH; catch = catch->block->successors[0]->first) {
        struct landing landing = { a->size, catch->block->successors[1]->order, catch->shift, catch->value };
        PUSH(e->c, e->landings, landing);
    }
    if (node->type != TYPE_VOID && node->allocation->last_position != node->allocation->position)
        emit_move(e, node->type, reg(result_of(node)), reg(result));
}

/* Jumps */

static bool is_empty(const struct block *block)
{
    const struct node *last = block->last;
    return block->predecessor_count && last->op == IR_JUMP && !last->allocation->move_count &&
           (!last->previous || last->previous->op == IR_PHI);
}

/* Every loop polls or branches, so this ends. */
static const struct block *skip_empty(const struct block *block)
{
    while (is_empty(block))
        block = block->successors[0];
    return block;
}

static struct label *label_of(struct emitter *e, const struct block *block)
{
    return &e->labels[skip_empty(block)->order];
}

static void emit_jump(struct emitter *e, const struct block *block)
{
    if (skip_empty(block) != e->follower)
        asm_jump(e->a, label_of(e, block));
}

static void emit_branch(struct emitter *e, const struct node *node)
{
    struct block **successors = node->block->successors;
    bool is_second_next = skip_empty(successors[1]) == e->follower;
    bool negates = !is_second_next &&
                   (skip_empty(successors[0]) == e->follower || successors[1]->frequency > successors[0]->frequency);
    emit_test(e, node, negates, label_of(e, successors[negates]));
    emit_jump(e, successors[!negates]);
}

/* Each entry of the table is its target's distance from the entry's end. */
static void emit_switch(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    enum reg index = input_of(node, 0).base, distance = node->allocation->temporary;
    asm_2(a, X86_CMP, W32, reg(index), imm(node->value));
    asm_branch(a, IF_ABOVE_EQUAL, label_of(e, node->block->successors[0]));
    asm_label_address(a, RAX, &emit_side_path(e, node)->entry);
    asm_2(a, X86_LEA, W64, reg(RAX), indexed(RAX, index, W32, sizeof(int32_t)));
    asm_2(a, X86_MOVSX32, W64, reg(distance), mem(RAX, -(int)sizeof(int32_t)));
    asm_2(a, X86_ADD, W64, reg(RAX), reg(distance));
    asm_1(a, X86_JMP, W64, reg(RAX));
}

static void emit_return(struct emitter *e, const struct node *node)
{
    if (node->input_count)
        emit_move(e, node->inputs[0]->type, reg(RAX), input_of(node, 0));
    if (e->has_frame)
        asm_0(e->a, X86_LEAVE);
    asm_0(e->a, X86_RET);
}

static void emit_node(struct emitter *e, const struct node *node)
{
    struct assembler *a = e->a;
    for (const struct move *move = node->allocation->moves;
         move < node->allocation->moves + node->allocation->move_count; move++)
        emit_move(e, move->value->type, operand_at(move->value, move->to), operand_at(move->value, move->from));
    switch (node->op) {
    case IR_PARAMETER:
    case IR_PHI:
    case IR_KEEP_ALIVE:
    case IR_UNREACHABLE:
        break;
    case IR_CAUGHT:
        emit_move(e, TYPE_REF, reg(result_of(node)), reg(RAX));
        break;
    case IR_MIRROR:
        emit_mirror(e, node);
        break;
    case IR_TEST:
        emit_test_value(e, node);
        break;
    case IR_SELECT:
        emit_select(e, node);
        break;
    case IR_GUARD:
        emit_test(e, node, true, emit_deoptimisation(e, node));
        break;
    case IR_LOAD ... IR_COMPARE_SET:
        emit_access(e, node);
        break;
    case IR_VECTOR_LOOP:
        emit_vector_loop(e, node);
        break;
    case IR_BYTES_EQUAL:
        emit_bytes_equal(e, node);
        break;
    case IR_ADDRESS:
        asm_2(a, X86_LEA, W64, reg(result_of(node)), in_object(input_of(node, 0).base, 0));
        break;
    case IR_FENCE:
        macro_full_fence(a);
        break;
    case IR_SPIN_WAIT:
        asm_0(a, X86_PAUSE);
        break;
    case IR_FIND_METHOD:
        emit_find_method(e, node);
        break;
    case IR_RESOLVE ... IR_COUNT:
        emit_fast_path(e, node);
        break;
    case IR_ARGUMENT:
        emit_move(e, node->inputs[0]->type, reg(RAX), input_of(node, 0));
        asm_move(a, W64, THREAD(arguments[node->value]), reg(RAX));
        break;
    case IR_CALL ... IR_CALL_LEAF:
        emit_call(e, node);
        break;
    case IR_JUMP:
    case IR_CATCH:
        emit_jump(e, node->block->successors[0]);
        break;
    case IR_BRANCH:
        emit_branch(e, node);
        break;
    case IR_SWITCH:
        emit_switch(e, node);
        break;
    case IR_RETURN:
        emit_return(e, node);
        break;
    case IR_TRAP:
        call_deoptimise(e, node);
        break;
    default:
        emit_arithmetic(e, node);
    }
}

/* Layout */

/* A loop that tests at its top is laid out with that test at its bottom, which saves a jump in each turn. */
static bool is_rotated(const struct loop *loop)
{
    const struct block *header = loop->header;
    return header->last->op == IR_BRANCH && !header->is_cold && !loop->last->is_cold &&
           loop_contains(loop, header->successors[0]) != loop_contains(loop, header->successors[1]);
}

/* The cold blocks go last. Ends with NULL. */
static const struct block **lay_out(struct compilation *c)
{
    const struct block **layout = NEW(c, const struct block *, c->block_count + 1), **next = layout;
    for (unsigned is_cold = 0; is_cold < 2; is_cold++) {
        FOR_BLOCKS (block, c) {
            if (block->is_cold != is_cold)
                continue;
            if (!is_empty(block) && !(block_is_header(block) && is_rotated(block->loop)))
                *next++ = block;
            if (block->loop && block->loop->last == block && is_rotated(block->loop))
                *next++ = block->loop->header;
        }
    }
    return layout;
}

/* A short loop that makes many turns is quicker for each line that it does not reach into. It is entered by a jump, so
 * the padding is never run. */
static bool is_tight(const struct compilation *c, const struct loop *loop)
{
    enum { MOST_NODES = 40 };
    return !c->is_portable && is_rotated(loop) && loop->uncounted_turns > 2 &&
           block_end(loop->last) - block_start(loop->header) < MOST_NODES;
}

static void emit_blocks(struct emitter *e)
{
    const struct loop *loop = NULL;
    for (const struct block **block = lay_out(e->c); *block; block++) {
        const struct loop *own = (*block)->loop;
        if (own && own != loop && !(*block)->is_cold && !own->first_call && (!loop || loop_contains(loop, own->header)))
            asm_align(e->a, is_tight(e->c, own) ? CODE_LINE_BYTES : CODE_ALIGNMENT);
        loop = own;
        e->follower = block[1];
        asm_bind(e->a, &e->labels[(*block)->order]);
        FOR_NODES (node, *block)
            emit_node(e, node);
    }
}

static void emit_side_paths(struct emitter *e)
{
    for (struct side_path *path = e->side_paths; path; path = path->next) {
        const struct node *node = path->node;
        asm_bind(e->a, &path->entry);
        if (node_is(node, THROWS))
            emit_slow_path(e, path);
        else if (node->op != IR_SWITCH)
            call_deoptimise(e, node);
        for (int64_t i = 0; node->op == IR_SWITCH && i < node->value; i++)
            asm_label_distance(e->a, label_of(e, node->block->successors[node->cases[i]]));
    }
}

static void emit_literals(struct emitter *e)
{
    for (uint32_t i = 0; i < e->literals.count; i++) {
        asm_align(e->a, sizeof(int64_t));
        asm_bind(e->a, &e->literals.items[i].label);
        asm_data(e->a, W64, (uint64_t)e->literals.items[i].value);
    }
}

static bool needs_frame(const struct compilation *c)
{
    return c->frame_words || c->records.count || c->loop_bci >= 0;
}

/* Shared or modest code starts with a way in that counts. Portable code has no other. */
static void emit_entry(struct emitter *e)
{
    struct assembler *a = e->a;
    const struct compilation *c = e->c;
    if (c->loop_bci >= 0) {
        asm_bind(a, &e->body);
        asm_2(a, X86_LEA, W64, reg(RSP), mem(RBP, -8L * c->frame_words));
        return;
    }
    if (c->is_portable)
        asm_bind(a, &e->body);
    if (c->is_shared || c->is_modest) {
        asm_2(a, X86_ADD, W32, in_slot(c->heat_slot), imm(-HEAT_OF_CALL));
        asm_branch_to_code(a, IF_SIGN, stubs.ask_compiler);
    }
    if (!c->is_portable)
        asm_bind(a, &e->body);
    if (!e->has_frame)
        return;
    asm_push(a, reg(RBP));
    asm_move(a, W64, reg(RBP), reg(RSP));
    if (c->frame_words)
        asm_2(a, X86_SUB, W64, reg(RSP), imm(8L * c->frame_words));
}

static void install(struct emitter *e, struct code *code)
{
    struct compilation *c = e->c;
    for (struct landing *landing = e->landings.items; landing < e->landings.items + e->landings.count; landing++)
        landing->offset = e->labels[landing->offset].offset;
    code->method = c->method;
    code->number = c->number;
    code->size = e->a->size;
    code->frame_words = c->frame_words;
    code->loop_bci = c->loop_bci;
    code->block_locks = c->block_locks;
    code->stress = (uint8_t)c->stress;
    code->is_wary = c->is_wary || c->is_cautious;
    code->forgoes_numbers = c->forgoes_numbers;
    policy_weigh(c, code);
    code->is_portable = c->is_portable;
    code->stop_count = e->stops.count;
    code->landing_count = e->landings.count;
    code->start = asm_install(e->a, code);
    if (code->start && code_add_tables(c, code, e->stops.items, e->landings.items)) {
        code->ways = (struct ways_in){ code->start + e->body.offset, code->start };
        c->code = code;
    } else {
        code_destroy(code);
    }
}

void emit_code(struct compilation *c)
{
    struct code *code = low_alloc(sizeof *code);
    if (code) {
        struct assembler assembler = { 0 };
        struct emitter e = { c, &assembler, NEW(c, struct label, c->block_count), .has_frame = needs_frame(c) };
        emit_entry(&e);
        emit_blocks(&e);
        emit_side_paths(&e);
        emit_literals(&e);
        install(&e, code);
    }
    if (!c->code)
        give_up(c, "there is no room for its code");
}
