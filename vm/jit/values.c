#include "vm/jit/values.h"

#include "vm/link/known.h"

#include <string.h>

enum { BUCKET_BITS = 10 };

struct value_entry {
    struct value_key key;
    struct node *node;
    struct block *block;
    struct value_entry *older;
};

static struct value_entry **bucket_of(struct compilation *c, const struct value_key *key)
{
    if (!c->values)
        c->values = NEW(c, struct value_entry *, 1 << BUCKET_BITS);
    uint32_t hash = key->op * 7U + key->version * 1021 + (uint32_t)(key->value ^ key->value >> 32) * 31;
    hash += (key->left ? key->left->id * 8191 : 0) + (key->right ? key->right->id * 524287 : 0);
    return &c->values[hash * 2654435761U >> (32 - BUCKET_BITS)];
}

struct node *values_find(struct compilation *c, const struct value_key *key)
{
    for (const struct value_entry *entry = *bucket_of(c, key); entry; entry = entry->older) {
        const struct value_key *other = &entry->key;
        if (other->left == key->left && other->right == key->right && other->value == key->value &&
            other->op == key->op && other->type == key->type && other->detail == key->detail &&
            other->version == key->version && !(entry->node->flags & NODE_IS_REMOVED) &&
            ir_dominates(entry->block, c->block))
            return entry->node;
    }
    return NULL;
}

void values_add(struct compilation *c, const struct value_key *key, struct node *node)
{
    struct value_entry **bucket = bucket_of(c, key), *entry = NEW(c, struct value_entry, 1);
    *entry = (struct value_entry){ *key, node, ir_op_flags[key->op] & FLOATS ? c->entry : c->block, *bucket };
    *bucket = entry;
}

struct node *append(struct compilation *c, enum ir_op op, enum ir_type type, unsigned input_count,
                    struct node *const *inputs)
{
    struct node *node = ir_new_node(c, op, type, input_count, inputs);
    if (node_is(node, FLOATS))
        node->block = c->entry;
    else
        ir_insert(c->block, NULL, node);
    return node;
}

struct node *make_pure(struct compilation *c, enum ir_op op, enum ir_type type, struct node *left, struct node *right,
                       int64_t value)
{
    struct value_key key = { .op = op, .type = type, .value = value, .left = left, .right = right };
    struct node *node = values_find(c, &key);
    if (!node) {
        node = append(c, op, type, (left != NULL) + (right != NULL), (struct node *[]){ left, right });
        node->value = value;
        values_add(c, &key, node);
    }
    return node;
}

struct node *make_constant(struct compilation *c, enum ir_type type, int64_t value)
{
    struct node *node = make_pure(c, IR_CONSTANT, type, NULL, NULL, type_is_wide(type) ? value : (int32_t)value);
    if (type == TYPE_INT)
        node->low = node->high = (int32_t)value;
    return node;
}

struct node *make_slot(struct compilation *c, enum ir_type type, slot number)
{
    return make_pure(c, IR_SLOT, type, NULL, NULL, number);
}

static struct node *as_mirror(struct compilation *c, struct node *node)
{
    if (!node->facts)
        fact_add(c, node, (struct fact){ .block = node->block, .shape = known.Class, .is_not_null = true });
    return node;
}

struct node *make_class(struct compilation *c, struct shape *shape)
{
    struct node *node = make_slot(c, TYPE_REF, shape->mirror_slot);
    node->shape = shape;
    return as_mirror(c, node);
}

struct node *make_mirror(struct compilation *c, struct node *shape)
{
    if (is_constant(shape))
        return make_class(c, constant_pointer(shape));
    return as_mirror(c, make_pure(c, IR_MIRROR, TYPE_REF, shape, NULL, 0));
}

bool shape_is_final(const struct shape *shape)
{
    shape = shape_element(shape);
    return shape->kind == SHAPE_PRIMITIVE || ((shape->access & ACC_FINAL) && !shape_is_interface(shape));
}

void fact_add(struct compilation *c, struct node *object, struct fact fact)
{
    if (is_constant(object))
        return;
    fact.block = fact.block ? fact.block : c->block;
    fact.is_exact |= fact.shape && shape_is_final(fact.shape);
    fact.next = object->facts;
    object->facts = NEW(c, struct fact, 1);
    *object->facts = fact;
}

/* Only the boot loader defines classes under java/, so these names mean the same to every class. */
void fact_add_declared(struct compilation *c, struct node *object, const char *descriptor)
{
    static const char string[] = "Ljava/lang/String;";
    struct shape *shape = NULL;
    if (descriptor[0] == '[' && shape_primitive(descriptor[1]))
        shape = shape_primitive(descriptor[1])->array;
    else if (strncmp(descriptor, string, sizeof string - 1) == 0)
        shape = known.String;
    if (shape && !fact_is_instance(c, object, shape))
        fact_add(c, object, (struct fact){ .shape = shape });
}

struct fact fact_sum(const struct compilation *c, const struct node *object)
{
    struct fact sum = { 0 };
    for (const struct fact *fact = object->facts; fact; fact = fact->next) {
        if (!ir_dominates(fact->block, c->block))
            continue;
        sum.is_not_null |= fact->is_not_null;
        if (!fact->shape || sum.is_exact)
            continue;
        if (fact->is_exact || !sum.shape || shape_is_subtype(fact->shape, sum.shape) ||
            (shape_is_interface(sum.shape) && fact->shape != known.Object)) {
            sum.shape = fact->shape;
            sum.is_exact = fact->is_exact;
        }
    }
    return sum;
}

bool fact_is_instance(const struct compilation *c, const struct node *object, const struct shape *shape)
{
    for (const struct fact *fact = object->facts; fact; fact = fact->next)
        if (fact->shape && ir_dominates(fact->block, c->block) && shape_is_subtype(fact->shape, shape))
            return true;
    return shape == known.Object || is_constant(object);
}
