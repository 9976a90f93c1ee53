/* Looking a few instructions ahead to the branch that ends a block, to see whether one path decides it. */
#include "vm/jit/builder.h"

enum { MAX_INSTRUCTIONS = 6 };

/* A path's frame, with what the instructions ahead have done to it. */
struct preview {
    const struct path *path;
    struct node *pushed[MAX_INSTRUCTIONS], *stored;
    uint32_t pushed_count, top, stored_index;
};

static struct node *take(struct preview *p)
{
    return p->pushed_count ? p->pushed[--p->pushed_count] : p->path->values[--p->top];
}

static struct node *peek(const struct preview *p)
{
    return p->pushed_count ? p->pushed[p->pushed_count - 1] : p->path->values[p->top - 1];
}

/* False for an instruction that does more than move ints and references about. */
static bool follow(struct builder *b, struct preview *p, const struct instruction *instruction)
{
    struct node *value = NULL;
    switch (instruction->opcode) {
    case OP_aconst_null:
        value = make_null(b->c);
        break;
    case OP_iconst_m1 ... OP_iconst_5:
    case OP_bipush:
        value = make_int(b->c, instruction->value);
        break;
    case OP_iload:
    case OP_aload:
        value = p->stored && p->stored_index == instruction->index ? p->stored : p->path->values[instruction->index];
        break;
    case OP_dup:
        value = peek(p);
        break;
    case OP_arraylength:
        value = peek(p)->op == IR_NEW_ARRAY || peek(p)->assumption ? build_length(b, take(p)) : NULL;
        break;
    case OP_istore:
    case OP_astore:
        if (p->stored)
            return false;
        p->stored = take(p);
        p->stored_index = instruction->index;
        return true;
    default:
        break;
    }
    p->pushed[p->pushed_count++] = value;
    return value != NULL;
}

bool builder_foresee(struct builder *b, uint32_t bci, struct test *test)
{
    struct preview p = { .path = &b->path, .top = b->path.top };
    for (unsigned i = 0; i < MAX_INSTRUCTIONS && bci < b->scope->block->end; i++) {
        struct instruction instruction = bytecode_decode(b->scope->flow->code->bytecode, bci);
        enum opcode opcode = instruction.opcode;
        if ((opcode >= OP_ifeq && opcode <= OP_if_acmpne) || opcode == OP_ifnull || opcode == OP_ifnonnull) {
            struct node *right = take(&p);
            bool has_two = bytecode_info[opcode].pops[1];
            struct node *left = has_two ? take(&p) : right;
            *test = test_of(branch_test(opcode), left, has_two ? right : make_constant(b->c, left->type, 0));
            return true;
        }
        if (!follow(b, &p, &instruction))
            return false;
        bci += instruction.length;
    }
    return false;
}
