#include "vm/x86/macros.h"

const enum reg argument_registers[REGISTER_ARGUMENTS] = { RSI, RDX, RCX, R8, R9, RDI, R12, R13 };
const enum reg c_argument_registers[6] = { RDI, RSI, RDX, RCX, R8, R9 };

#define SHAPE(base, member) MEMBER(base, struct shape, member)

/* Takes a shape and a supertype pushed in that order, and leaves them there. Sets ZF if the first is a subtype, and
 * keeps every register. */
static const uint8_t *subtype_stub;

static const struct shape *constant_shape(struct operand shape)
{
    return shape.kind == OPERAND_IMMEDIATE ? (const struct shape *)(intptr_t)shape.value : NULL;
}

/* Only the low word of each: no value is wider. */
static void move_float_registers(struct assembler *a, uint32_t set, bool saves)
{
    int64_t offset = 8L * __builtin_popcount(set >> XMM0);
    for (enum reg number = XMM0; number < REG_COUNT; number++) {
        if (set >> number & 1) {
            struct operand place = mem(RSP, offset -= 8);
            asm_move(a, W64, saves ? place : reg(number), saves ? reg(number) : place);
        }
    }
}

void macro_save_registers(struct assembler *a, uint32_t set)
{
    for (enum reg number = RAX; number < XMM0; number++)
        if (set >> number & 1)
            asm_push(a, reg(number));
    if (set >> XMM0)
        asm_2(a, X86_SUB, W64, reg(RSP), imm(8L * __builtin_popcount(set >> XMM0)));
    move_float_registers(a, set, true);
}

void macro_restore_registers(struct assembler *a, uint32_t set)
{
    move_float_registers(a, set, false);
    if (set >> XMM0)
        asm_2(a, X86_ADD, W64, reg(RSP), imm(8L * __builtin_popcount(set >> XMM0)));
    for (enum reg number = R15; number >= RAX; number--)
        if (set >> number & 1)
            asm_pop(a, reg(number));
}

/* rax and rcx hold the two shapes. Sets ZF for a subtype. */
static void call_shape_is_subtype(struct assembler *a)
{
    uint32_t saved = 1U << RSI | 1U << RDI | 0xfU << R8 | 0xffffU << XMM0;
    macro_save_registers(a, saved);
    asm_move(a, W32, reg(RDI), reg(RAX));
    asm_move(a, W32, reg(RSI), reg(RCX));
    macro_call_leaf(a, shape_is_subtype);
    macro_restore_registers(a, saved);
    asm_2(a, X86_CMP, W8, reg(RAX), imm(true));
}

bool macros_start(void)
{
    struct assembler assembler = { 0 }, *a = &assembler;
    struct label not_interface = { 0 }, missing = { 0 }, done = { 0 };
    asm_push(a, reg(RAX));
    asm_push(a, reg(RCX));
    asm_push(a, reg(RDX));
    asm_move(a, W32, reg(RAX), mem(RSP, 40));
    asm_move(a, W32, reg(RCX), mem(RSP, 32));
    asm_2(a, X86_TEST, W16, SHAPE(RCX, access), imm(ACC_INTERFACE));
    asm_branch(a, IF_EQUAL, &not_interface);
    macro_find_interface(a, RDX, RAX, reg(RCX), &missing);
    asm_bind(a, &done);
    asm_pop(a, reg(RDX));
    asm_pop(a, reg(RCX));
    asm_pop(a, reg(RAX));
    asm_0(a, X86_RET);
    asm_bind(a, &missing);
    asm_2(a, X86_TEST, W32, reg(RAX), reg(RAX));
    asm_jump(a, &done);
    asm_bind(a, &not_interface);
    call_shape_is_subtype(a);
    asm_jump(a, &done);
    subtype_stub = asm_install(a, NULL);
    return subtype_stub != NULL;
}

static void mark_card(struct assembler *a, enum reg offset, unsigned shift)
{
    asm_2(a, X86_SHR, W64, reg(offset), imm(shift));
    asm_move(a, W8, indexed(BASE_REG, offset, 0, -CARDS_BELOW), imm(CARD_DIRTY));
}

void macro_card_mark_field(struct assembler *a, enum reg object, int64_t offset, enum reg scratch)
{
    asm_2(a, X86_LEA, W32, reg(scratch), mem(object, offset >> REF_SHIFT));
    mark_card(a, scratch, CARD_SHIFT - REF_SHIFT);
}

void macro_card_mark_place(struct assembler *a, struct operand offset, enum reg scratch)
{
    asm_2(a, X86_LEA, W64, reg(scratch), offset);
    mark_card(a, scratch, CARD_SHIFT);
}

/* The element's offset is counted in units of one reference. */
void macro_card_mark_element(struct assembler *a, enum reg array, struct operand index, enum reg scratch)
{
    int64_t first = array_data_offset(W32) >> W32;
    asm_2(a, X86_LEA, W64, reg(scratch), indexed(index.base, array, REF_SHIFT - W32, first + index.value));
    mark_card(a, scratch, CARD_SHIFT - W32);
}

void macro_surviving(struct assembler *a, enum reg object, enum reg scratch)
{
    struct label done = { 0 };
    asm_2(a, X86_CMP, W32, reg(object), in_slot(SLOT_JUDGED_END));
    asm_branch_short(a, IF_ABOVE_EQUAL, &done);
    asm_2(a, X86_CMP, W32, reg(object), in_slot(SLOT_JUDGED_START));
    asm_branch_short(a, IF_BELOW, &done);
    asm_move(a, W32, reg(scratch), reg(object));
    asm_2(a, X86_SHR, W32, reg(scratch), imm(5));
    asm_move(a, W32, reg(scratch), indexed(BASE_REG, scratch, W32, -MARKS_BELOW));
    asm_2(a, X86_BT_BY, W32, reg(scratch), reg(object));
    asm_branch_short(a, IF_BELOW, &done);
    asm_2(a, X86_XOR, W32, reg(object), reg(object));
    asm_bind(a, &done);
}

/* Decides at once if `super` is in the display, and falls through if it is not. */
static void check_display(struct assembler *a, enum reg sub, enum reg super, enum reg scratch, struct label *yes,
                          struct label *no)
{
    struct label too_deep = { 0 };
    asm_move(a, W32, reg(scratch), SHAPE(super, depth));
    asm_2(a, X86_CMP, W32, reg(scratch), imm(DISPLAY_DEPTH));
    asm_branch_short(a, IF_ABOVE_EQUAL, &too_deep);
    asm_2(a, X86_CMP, W32, indexed(sub, scratch, W64, offsetof(struct shape, display)), reg(super));
    asm_branch_short(a, IF_EQUAL, yes);
    asm_2(a, X86_CMP, W32, indexed(super, scratch, W64, offsetof(struct shape, display)), reg(super));
    asm_branch(a, IF_EQUAL, no);
    asm_bind(a, &too_deep);
}

void macro_subtype_check(struct assembler *a, enum reg sub, struct operand super, enum reg scratch, struct label *fail)
{
    const struct shape *shape = constant_shape(super);
    if (shape && shape_is_interface(shape)) {
        macro_find_interface(a, scratch, sub, super, fail);
    } else if (shape && shape_is_in_display(shape)) {
        asm_2(a, X86_CMP, W32, SHAPE(sub, display[shape->depth]), super);
        asm_branch(a, IF_NOT_EQUAL, fail);
    } else if (shape && shape_is_array(shape) && shape->component->kind == SHAPE_INSTANCE && !shape->component->super &&
               !shape_is_interface(shape->component)) {
        asm_2(a, X86_CMP, W8, SHAPE(sub, kind), imm(SHAPE_REFERENCE_ARRAY));
        asm_branch(a, IF_NOT_EQUAL, fail);
    } else {
        struct label yes = { 0 };
        asm_2(a, X86_CMP, W32, reg(sub), super);
        asm_branch_short(a, IF_EQUAL, &yes);
        if (!shape)
            check_display(a, sub, super.base, scratch, &yes, fail);
        asm_push(a, reg(sub));
        asm_push(a, super);
        asm_call_code(a, subtype_stub);
        asm_2(a, X86_LEA, W64, reg(RSP), mem(RSP, 16));
        asm_branch(a, IF_NOT_EQUAL, fail);
        asm_bind(a, &yes);
    }
}

void macro_find_interface(struct assembler *a, enum reg result, enum reg shape, struct operand interface,
                          struct label *missing)
{
    _Static_assert(sizeof(struct interface_entry) == 16, "entries are indexed by a shift of 4");
    const struct shape *constant = constant_shape(interface);
    struct label next = { 0 }, found = { 0 };
    asm_move(a, W32, reg(result), constant ? imm(constant->interface_hash) : SHAPE(interface.base, interface_hash));
    asm_2(a, X86_AND, W32, reg(result), SHAPE(shape, interface_mask));
    asm_2(a, X86_SHL, W32, reg(result), imm(4));
    asm_2(a, X86_ADD, W64, reg(result), SHAPE(shape, interface_table));
    asm_bind(a, &next);
    asm_2(a, X86_CMP, W32, mem(result, 0), interface);
    asm_branch_short(a, IF_EQUAL, &found);
    asm_2(a, X86_ADD, W64, reg(result), imm(16));
    asm_2(a, X86_CMP, W32, mem(result, -16), imm(0));
    asm_branch(a, IF_NOT_EQUAL, &next);
    asm_jump(a, missing);
    asm_bind(a, &found);
}

/* `result` holds the buffer's top and `end` the object's end. Leaves `result` an offset. */
static void claim_buffer(struct assembler *a, enum reg result, struct operand shape, enum reg end, struct label *slow)
{
    asm_2(a, X86_CMP, W64, reg(end), THREAD(buffer_end));
    asm_branch(a, IF_ABOVE, slow);
    asm_move(a, W64, THREAD(buffer_top), reg(end));
    asm_move(a, W32, indexed(BASE_REG, result, 0, OBJECT_SHAPE), shape);
}

void macro_allocate_object(struct assembler *a, enum reg result, struct operand shape, enum reg scratch,
                           struct label *slow)
{
    const struct shape *constant = constant_shape(shape);
    asm_move(a, W64, reg(result), THREAD(buffer_top));
    if (constant) {
        asm_2(a, X86_LEA, W64, reg(scratch), mem(result, constant->instance_bytes));
    } else {
        asm_move(a, W32, reg(scratch), SHAPE(shape.base, instance_bytes));
        asm_2(a, X86_ADD, W64, reg(scratch), reg(result));
    }
    claim_buffer(a, result, shape, scratch, slow);
    asm_2(a, X86_SHR, W64, reg(result), imm(REF_SHIFT));
}

/* A negative length reads as 2 GiB or more, which no buffer has. Rounding up also covers the padding that precedes
 * elements of 8 bytes. */
void macro_allocate_array(struct assembler *a, enum reg result, struct operand shape, struct operand element_shift,
                          struct operand length, enum reg scratch, struct label *slow)
{
    int64_t rounding = array_data_offset(W8) + 7;
    bool is_fixed = length.kind == OPERAND_IMMEDIATE && element_shift.kind == OPERAND_IMMEDIATE;
    asm_move(a, W64, reg(result), THREAD(buffer_top));
    if (is_fixed && length.value >= 0 && length.value <= UINT16_MAX) {
        asm_2(a, X86_LEA, W64, reg(scratch), mem(result, ((length.value << element_shift.value) + rounding) & -8));
    } else {
        if (length.kind == OPERAND_REGISTER && element_shift.kind == OPERAND_IMMEDIATE) {
            asm_2(a, X86_LEA, W64, reg(scratch), indexed(result, length.base, (unsigned)element_shift.value, rounding));
        } else {
            asm_move(a, W32, reg(scratch), length);
            asm_2(a, X86_SHL, W64, reg(scratch), element_shift);
            asm_2(a, X86_LEA, W64, reg(scratch), indexed(result, scratch, 0, rounding));
        }
        asm_2(a, X86_AND, W64, reg(scratch), imm(-8));
    }
    claim_buffer(a, result, shape, scratch, slow);
    asm_move(a, W32, indexed(BASE_REG, result, 0, ARRAY_LENGTH), length);
    asm_2(a, X86_SHR, W64, reg(result), imm(REF_SHIFT));
}

/* The entry just below the lock stack is the count, which is never mistaken for a reference. */
static struct operand lock_entry(enum reg count, int from_count)
{
    _Static_assert(offsetof(struct thread, locks) == offsetof(struct thread, lock_count) + sizeof(ref), "see above");
    return indexed(THREAD_REG, count, W32, (int64_t)offsetof(struct thread, locks) + 4L * from_count);
}

/* One of `from` and `to` is LOCK_FREE. */
static void swap_lock_bits(struct assembler *a, enum reg object, enum reg scratch, int from, int to, struct label *slow)
{
    asm_move(a, W32, reg(RAX), in_object(object, OBJECT_MARK));
    asm_2(a, X86_LEA, W32, reg(scratch), mem(RAX, to - from));
    asm_2(a, X86_TEST, W32, reg(from == LOCK_FREE ? RAX : scratch), imm(LOCK_MASK));
    asm_branch(a, IF_NOT_EQUAL, slow);
    asm_2(a, X86_LOCK_CMPXCHG, W32, in_object(object, OBJECT_MARK), reg(scratch));
    asm_branch(a, IF_NOT_EQUAL, slow);
}

void macro_lock(struct assembler *a, enum reg object, enum reg scratch, struct label *slow)
{
    struct label owned = { 0 };
    asm_move(a, W32, reg(scratch), THREAD(lock_count));
    asm_2(a, X86_CMP, W32, reg(scratch), imm(LOCK_STACK_DEPTH));
    asm_branch(a, IF_ABOVE_EQUAL, slow);
    asm_2(a, X86_CMP, W32, lock_entry(scratch, -1), reg(object));
    asm_branch_short(a, IF_EQUAL, &owned);
    swap_lock_bits(a, object, scratch, LOCK_FREE, LOCK_LIGHT, slow);
    asm_move(a, W32, reg(scratch), THREAD(lock_count));
    asm_bind(a, &owned);
    asm_move(a, W32, lock_entry(scratch, 0), reg(object));
    asm_1(a, X86_INC, W32, THREAD(lock_count));
}

void macro_unlock(struct assembler *a, enum reg object, enum reg scratch, struct label *slow)
{
    struct label released = { 0 };
    asm_move(a, W32, reg(scratch), THREAD(lock_count));
    asm_2(a, X86_CMP, W32, lock_entry(scratch, -1), reg(object));
    asm_branch(a, IF_NOT_EQUAL, slow);
    asm_2(a, X86_CMP, W32, lock_entry(scratch, -2), reg(object));
    asm_branch_short(a, IF_EQUAL, &released);
    swap_lock_bits(a, object, scratch, LOCK_LIGHT, LOCK_FREE, slow);
    asm_bind(a, &released);
    asm_1(a, X86_DEC, W32, THREAD(lock_count));
}

void macro_poll(struct assembler *a, struct label *slow)
{
    asm_2(a, X86_CMP, W64, reg(RSP), THREAD(poll_limit));
    asm_branch(a, IF_BELOW, slow);
}

/* Cheaper than mfence. The word lies below rsp, so that nothing nearby waits for it. */
void macro_full_fence(struct assembler *a)
{
    asm_2(a, X86_LOCK_ADD, W32, mem(RSP, -64), imm(0));
}

/* The processor gives the least integer for a NaN and for all that is out of range, and only from that does
 * subtracting 1 overflow. */
void macro_float_to_integer(struct assembler *a, enum width to, enum reg result, enum width from, enum reg source)
{
    struct label done = { 0 };
    asm_2(a, from == W64 ? X86_CVTTSD2SI : X86_CVTTSS2SI, to, reg(result), reg(source));
    asm_2(a, X86_CMP, to, reg(result), imm(1));
    asm_branch_short(a, IF_NO_OVERFLOW, &done);
    asm_2(a, X86_XOR, W32, reg(result), reg(result));
    asm_2(a, X86_FCOMPARE, from, reg(source), reg(source));
    asm_branch_short(a, IF_PARITY, &done);
    /* Spread the sign, and turn 0 into the greatest integer and -1 into the least. */
    asm_move(a, from, reg(result), reg(source));
    asm_2(a, X86_ADD, from, reg(result), reg(result));
    asm_2(a, X86_SBB, to, reg(result), reg(result));
    asm_1(a, X86_NOT, to, reg(result));
    asm_2(a, X86_BTC, to, reg(result), imm((8 << to) - 1));
    asm_bind(a, &done);
}

/* A NaN compares as below. */
void macro_float_compare(struct assembler *a, enum width width, enum reg result, enum reg left, enum reg right,
                         int unordered)
{
    bool swaps = unordered > 0;
    asm_2(a, X86_XOR, W32, reg(result), reg(result));
    asm_2(a, X86_FCOMPARE, width, reg(swaps ? right : left), reg(swaps ? left : right));
    asm_set_if(a, IF_ABOVE, result);
    asm_2(a, X86_SBB, W32, reg(result), imm(0));
    if (swaps)
        asm_1(a, X86_NEG, W32, reg(result));
}

/* Dividing the least integer by -1 would trap. */
void macro_divide(struct assembler *a, enum width width, enum reg divisor)
{
    struct label ordinary = { 0 }, done = { 0 };
    asm_2(a, X86_CMP, width, reg(divisor), imm(-1));
    asm_branch_short(a, IF_NOT_EQUAL, &ordinary);
    asm_1(a, X86_NEG, width, reg(RAX));
    asm_2(a, X86_XOR, W32, reg(RDX), reg(RDX));
    asm_branch_short(a, ALWAYS, &done);
    asm_bind(a, &ordinary);
    asm_0(a, width == W64 ? X86_CQO : X86_CDQ);
    asm_1(a, X86_IDIV, width, reg(divisor));
    asm_bind(a, &done);
}

/* Of two copies of the old rsp, one is at [rsp + 8] however the alignment turns out. */
void macro_call_leaf(struct assembler *a, const void *function)
{
    asm_push(a, reg(RSP));
    asm_push(a, mem(RSP, 0));
    asm_2(a, X86_AND, W64, reg(RSP), imm(-16));
    asm_move(a, W64, reg(RAX), imm_pointer(function));
    asm_1(a, X86_CALL, W64, reg(RAX));
    asm_move(a, W64, reg(RSP), mem(RSP, 8));
}
