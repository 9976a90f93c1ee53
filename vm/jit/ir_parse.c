/* Reading a graph as ir_print writes it. States name methods, which only a running VM has, so each is left empty. */
#include "vm/jit/values.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBER = 4096, MAX_OPERANDS = 16 };

struct parser {
    struct compilation *c;
    char *rest; /* of the line */
    struct node **values;
    struct block **blocks;
};

static const char *next_word(struct parser *p)
{
    const char *word = strtok_r(NULL, " ,:", &p->rest);
    return word && *word != '|' ? word : "";
}

static uint32_t number_in(struct parser *p, const char *word)
{
    unsigned long number = *word ? strtoul(word + 1, NULL, 10) : MAX_NUMBER;
    if (number >= MAX_NUMBER)
        give_up(p->c, "a number is missing or too large");
    return number % MAX_NUMBER;
}

static unsigned find_name(struct parser *p, const char *const *names, const char *word)
{
    for (unsigned i = 0; names[i]; i++)
        if (strcmp(names[i], word) == 0)
            return i;
    give_up(p->c, "a name is unknown");
    return 0;
}

/* A phi may name a value ahead, which then gets a stand-in. */
static struct node *parse_value(struct parser *p, const char *word)
{
    if (*word == 'v') {
        struct node **value = &p->values[number_in(p, word)];
        return *value ? *value : (*value = ir_new_node(p->c, IR_PHI, TYPE_VOID, 0, NULL));
    }
    char *end;
    int64_t number = strtoll(word, &end, 10);
    return end == word ? NULL : make_constant(p->c, ir_type_of(*end), number);
}

/* A block's dominator is not known until its own line, so its node is filled in then. */
static struct block *block_named(struct parser *p, const char *word)
{
    struct block **block = &p->blocks[number_in(p, word)];
    return *block ? *block : (*block = NEW(p->c, struct block, 1));
}

static void parse_block(struct parser *p, const char *name)
{
    struct compilation *c = p->c;
    struct block *block = block_named(p, name), *dominator = NULL;
    struct block **predecessors = NEW(c, struct block *, MAX_OPERANDS);
    uint32_t count = 0;
    float frequency = 1;
    bool is_loop = false;
    for (const char *word; *(word = next_word(p)) && count < MAX_OPERANDS;) {
        is_loop |= strcmp(word, "loop") == 0;
        if (isdigit(*word))
            frequency = strtof(word, NULL);
        if (*word != 'b')
            continue;
        struct block *from = predecessors[count++] = block_named(p, word);
        if (from->last)
            dominator = dominator ? ir_common_dominator(dominator, from) : from;
    }
    *block = *ir_new_block(c, dominator, frequency);
    block->far_dominator = dominator ? block->far_dominator : block;
    block->predecessors = predecessors;
    block->predecessor_count = count;
    c->entry = c->entry ? c->entry : block;
    c->block = block;
    if (!is_loop)
        return;
    /* Loops are listed innermost first. */
    block->loop = NEW(c, struct loop, 1);
    *block->loop =
        (struct loop){ block, .entry_state = NEW(c, struct state, 1), .may_speculate = true, .may_check_ranges = true };
    PUSH(c, c->loops, block->loop);
    memmove(c->loops.items + 1, c->loops.items, (c->loops.count - 1) * sizeof *c->loops.items);
    c->loops.items[0] = block->loop;
}

/* What follows the inputs. */
static void parse_details(struct parser *p, struct node *node, const char *word)
{
    struct block *block = p->c->block;
    for (; *word; word = next_word(p)) {
        if (*word == '#') {
            node->value = strtoll(word + 1, NULL, 10);
        } else if (strcmp(word, "else") == 0) {
            node->reason = find_name(p, reason_names, next_word(p));
            node->state = NEW(p->c, struct state, 1);
        } else if (*word == 'b' && block->successor_count < MAX_OPERANDS) {
            block->successors = block->successors ? block->successors : NEW(p->c, struct block *, MAX_OPERANDS);
            block->successors[block->successor_count++] = block_named(p, word);
        } else if (!word[1] && strchr("ZBCSIJFDL", *word) && node->input_count > 1) {
            node->element = *word;
            node->shift = node->inputs[1] ? type_shift(*word) : 0;
            node->alias = node->inputs[1] ? alias_of_array(*word) : ALIAS_FIRST_FIELD;
            block->changes |= (uint32_t)(node->op != IR_LOAD) << node->alias;
            limit_to_type(node, *word);
        } else {
            give_up(p->c, "a word is out of place");
        }
    }
}

/* Arithmetic is folded, as it is when it comes from bytecode. */
static struct node *parse_node(struct parser *p, enum ir_type type, const char *name)
{
    enum ir_op op = find_name(p, ir_op_names, name);
    enum ir_test test = ir_op_flags[op] & TESTS ? find_name(p, ir_test_names, next_word(p)) : 0;
    struct node *inputs[MAX_OPERANDS];
    unsigned count = 0;
    const char *word = next_word(p);
    for (; (*word == 'v' || *word == '-' || isdigit(*word)) && count < MAX_OPERANDS; word = next_word(p))
        inputs[count++] = parse_value(p, word);
    if (op >= IR_ADD && op <= IR_UNSIGNED_MUL_HIGH && count == 2 && inputs[0] && inputs[1])
        return make_binary(p->c, op, inputs[0], inputs[1]);
    struct node *node = append(p->c, op, type, count, inputs);
    node->test = test;
    node->state = node_is(node, THROWS) ? NEW(p->c, struct state, 1) : NULL;
    parse_details(p, node, word);
    return node;
}

static void parse_line(struct parser *p, char *line)
{
    const char *word = strtok_r(line, " ,:", &p->rest);
    if (!word)
        return;
    if (*word == 'b') {
        parse_block(p, word);
    } else if (!p->c->block) {
        give_up(p->c, "a node is in no block");
    } else if (*word != 'v') {
        parse_node(p, TYPE_VOID, word);
    } else {
        struct node **value = &p->values[number_in(p, word)];
        enum ir_type type = ir_type_of(*next_word(p));
        next_word(p);
        struct node *node = parse_node(p, type, next_word(p));
        if (*value)
            (*value)->replacement = node;
        *value = node;
    }
}

void ir_parse(struct compilation *c, const char *text)
{
    struct parser p = { c, NULL, NEW(c, struct node *, MAX_NUMBER), NEW(c, struct block *, MAX_NUMBER) };
    char *rest = memcpy(NEW(c, char, strlen(text) + 1), text, strlen(text));
    while (rest && !c->failure)
        parse_line(&p, strsep(&rest, "\n"));
    for (uint32_t i = 0; i < MAX_NUMBER; i++) {
        if (p.values[i] && !p.values[i]->block)
            give_up(c, "a value is not defined");
        if (p.blocks[i] && !(p.blocks[i]->last && node_is(p.blocks[i]->last, ENDS)))
            give_up(c, "a block has no end");
    }
    if (!c->entry)
        give_up(c, "there is no block");
}
