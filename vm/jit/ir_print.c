#include "vm/jit/compilation.h"

#include <inttypes.h>

#define AS_OP_NAME(name, flags) #name,
#define AS_NAME(name) #name,
const char *const ir_op_names[] = { IR_OPS(AS_OP_NAME) NULL };
const char *const ir_test_names[] = { IR_TESTS(AS_NAME) NULL };
const char *const reason_names[] = { REASONS(AS_NAME) NULL };

static void print_value(const struct node *value, FILE *out)
{
    if (!value)
        fputs(" -", out);
    else if (is_constant(value))
        fprintf(out, " %" PRId64 "%.*s", value->value, value->type != TYPE_INT, &"VIJFDL"[value->type]);
    else if (value->op == IR_SLOT)
        fprintf(out, " slot[%" PRId64 "]", value->value);
    else if (value->op == IR_STATIC)
        fprintf(out, " assumed[%" PRId64 "]", value->value);
    else
        fprintf(out, " v%u", value->id);
}

static void print_state(const struct node *node, FILE *out)
{
    bool is_kept = false;
    const struct state *kept = node_kept_state(node);
    for (; kept && kept->wrapped; kept = kept->caller) {
        fprintf(out, " | %s", kept->values[WRAPPED_OBJECT]->layout->shape->name);
        for (uint32_t i = 0; i < kept->value_count; i++)
            print_value(kept->values[i], out);
    }
    for (const struct state *state = node->state ? state_unwrapped(node->state) : NULL; state; state = state->caller) {
        fprintf(out, " | %s@%u", state->method ? method_name(state->method) : "", state->bci);
        is_kept |= state == kept;
        for (uint32_t i = 0; is_kept && i < state->value_count; i++)
            print_value(state->values[i], out);
    }
}

static void print_node(const struct node *node, FILE *out)
{
    fputs("    ", out);
    if (node->type != TYPE_VOID)
        fprintf(out, "v%u:%c = ", node->id, "VIJFDL"[node->type]);
    fputs(ir_op_names[node->op], out);
    if (node_is(node, TESTS))
        fprintf(out, " %s", ir_test_names[node->test]);
    for (unsigned i = 0; i < node->input_count; i++)
        print_value(node->inputs[i], out);
    if (node->element)
        fprintf(out, " %c", node->element);
    if (node->value)
        fprintf(out, " #%" PRId64, node->value);
    if (node->op == IR_CALL && is_constant(node->inputs[0])) {
        const struct method *callee = (const struct method *)node->inputs[0]->value;
        fprintf(out, " %s.%s", callee->holder->name, method_name(callee));
    }
    if (node->state && !node_is(node, THROWS))
        fprintf(out, " else %s", reason_names[node->reason]);
    for (uint32_t i = 0; node_is(node, ENDS) && i < node->block->successor_count; i++)
        fprintf(out, " b%u", node->block->successors[i]->id);
    print_state(node, out);
    fputc('\n', out);
}

void ir_print(const struct compilation *c, FILE *out)
{
    FOR_BLOCKS (block, c) {
        fprintf(out, "  b%u: frequency %.3g%s%s", block->id, block->frequency, block->is_cold ? ", cold" : "",
                block_is_header(block) ? ", loop" : "");
        for (uint32_t i = 0; i < block->predecessor_count; i++)
            fprintf(out, "%s b%u", i ? "" : ", from", block->predecessors[i]->id);
        fputc('\n', out);
        FOR_NODES (node, block)
            print_node(node, out);
    }
}
