/* Sites, constants, allocation, casts and locks. */
#include "vm/base/low_memory.h"
#include "vm/jit/builder.h"
#include "vm/link/class.h"
#include "vm/runtime/entries.h"
#include "vm/runtime/objects.h"

#include <string.h>

const struct site *builder_site(const struct builder *b)
{
    return method_site_at(b->scope->method, b->scope->bci);
}

struct receivers builder_receivers(const struct builder *b)
{
    const struct prepared_method *prepared = b->scope->flow->experience.counts;
    const struct site *site = &prepared->sites[builder_site(b) - b->scope->method->prepared->sites];
    enum opcode opcode = b->scope->flow->code->bytecode[b->scope->bci];
    struct receivers receivers = { 0 };
    if (site->kind >= SITE_INVOKE_POLYMORPHIC || opcode == OP_invokestatic || opcode == OP_invokespecial)
        return receivers;
    struct receiver_counts counts = prepared_receiver_counts(prepared, b->scope->bci);
    float total = (float)GREATER(counts.seen[0] + counts.seen[1] + counts.others, 1);
    for (unsigned i = 0, first = counts.seen[1] > counts.seen[0]; i < 2; i++) {
        receivers.shapes[i] = __atomic_load_n(&site->seen[i ^ first], __ATOMIC_RELAXED);
        receivers.shares[i] = (float)counts.seen[i ^ first] / total;
    }
    receivers.count = (uint32_t)total;
    receivers.has_others = counts.others;
    return receivers;
}

void builder_require(struct builder *b, slot number, uint32_t value)
{
    struct compilation *c = b->c;
    if (c->is_portable || !assume_slot(c, number, value))
        build_guard(b, test_of(TEST_EQUAL, make_slot(c, TYPE_INT, number), make_int(c, value)), REASON_SLOT);
}

static struct shape *holder_of(uint32_t value, enum slot_content content)
{
    if (content == HOLDS_SHAPE)
        return low_pointer(value);
    return content == HOLDS_FIELD ? ((struct field *)low_pointer(value))->holder
                                  : ((struct method *)low_pointer(value))->holder;
}

/* Whether the site resolves to something of this shape's in every isolate in which it resolves at all. */
static bool resolves_alike(const struct shape *from, const struct site *site, const struct shape *target)
{
    if (site->kind >= SITE_INVOKE_POLYMORPHIC)
        return false;
    if (from->flags & target->flags & SHAPE_BOOT)
        return true;
    if (target != from)
        return false;
    return site->kind <= SITE_NEW || strcmp(constant_member_class(from->file, site->constant), from->file->name) == 0;
}

static bool initialises(const struct site *site)
{
    return site->kind >= SITE_NEW && site->kind <= SITE_INVOKE_STATIC;
}

/* A static method runs only once its class is initialised, or on the thread that is initialising it. */
static bool is_surely_initialised(const struct builder *b, const struct shape *shape)
{
    return shape == b->c->method->holder && (b->c->method->access & ACC_STATIC);
}

static struct node *resolve_at_run_time(struct builder *b, enum ir_type type)
{
    if (builder_may_speculate(b, REASON_UNRESOLVED) && !peek_slot(b->c, builder_site(b)->slot, HOLDS_NUMBER))
        build_trap(b, REASON_UNRESOLVED);
    struct node *node = build_stop(b, IR_RESOLVE, type, 0, NULL, state_before(b));
    node->value = (intptr_t)builder_site(b);
    node->shape = b->scope->method->holder;
    builder_change_memory(b, ALL_ALIASES);
    return node;
}

/* `needs_class` says that the isolate must have the class, and not just that no object of it can turn up otherwise. */
struct node *build_site(struct builder *b, enum slot_content content, bool needs_class)
{
    const struct site *site = builder_site(b);
    const struct shape *from = b->scope->method->holder;
    uint32_t value = peek_slot(b->c, site->slot, content);
    uint32_t early = value || !initialises(site) ? value : peek_slot(b->c, site->extra, content);
    const struct shape *target = early ? holder_of(early, content) : NULL;
    bool is_alike = target && resolves_alike(from, site, target);
    if (is_alike && (initialises(site) ? is_surely_initialised(b, target) : !needs_class || target == from))
        return make_int(b->c, early);
    if (!value || (b->c->is_portable && builder_has_failed(b, REASON_SLOT)))
        return resolve_at_run_time(b, TYPE_INT);
    if (is_alike && initialises(site))
        builder_require(b, target->state_slot, CLASS_INITIALISED);
    else
        builder_require(b, site->slot, value);
    return make_int(b->c, value);
}

static struct node *build_reference(struct builder *b, const struct site *site)
{
    struct node *object = make_slot(b->c, TYPE_REF, site->slot);
    builder_assume_object(b, object);
    if (object->assumption)
        return object;
    object = resolve_at_run_time(b, TYPE_REF);
    bool is_string = b->scope->method->holder->file->tags[site->constant] == CONSTANT_STRING;
    fact_add(b->c, object, (struct fact){ .shape = is_string ? known.String : NULL, .is_not_null = true });
    return object;
}

/* NULL unless the constant is resolved. A number comes in its box. */
static struct node *load_dynamic_constant(struct builder *b, const struct site *site)
{
    struct node *array = make_slot(b->c, TYPE_REF, site->slot);
    struct access access = { .base = array,
                             .offset = (int32_t)array_data_offset(2),
                             .element = 'L',
                             .alias = alias_of_array('L'),
                             .flags = NODE_PINNED };
    struct node *value = b->c->is_portable ? NULL : build_assumed(b, access, HOLDS_SHAPE, true);
    if (value || !peek_slot(b->c, site->slot, HOLDS_NUMBER) || builder_has_failed(b, REASON_SLOT))
        return value;
    build_guard(b, test_of(TEST_NOT_EQUAL, array, make_null(b->c)), REASON_SLOT);
    return build_load(b, access);
}

static struct node *build_dynamic_constant(struct builder *b, const struct site *site)
{
    struct compilation *c = b->c;
    struct node *value = load_dynamic_constant(b, site);
    if (value && site->type == 'L')
        return value;
    if (value && value->assumption && fact_sum(c, value).shape == box_shape(site->type))
        return build_unbox(b, box_shape(site->type), value);
    struct node *arguments[] = { make_pointer(c, b->scope->method->holder),
                                 make_constant(c, TYPE_LONG, (intptr_t)site) };
    return build_runtime_call(b, runtime_resolve, ir_type_of(site->type), 2, arguments);
}

void build_constant(struct builder *b)
{
    struct compilation *c = b->c;
    const struct site *site = builder_site(b);
    if (site->kind == SITE_NUMBER) {
        builder_push(b, make_constant(c, ir_type_of(site->type), (int64_t)site->number));
    } else if (site->kind == SITE_CLASS) {
        builder_push(b, make_mirror(c, build_site(b, HOLDS_SHAPE, true)));
    } else if (site->kind == SITE_REFERENCE) {
        builder_push(b, build_reference(b, site));
    } else {
        builder_push(b, build_dynamic_constant(b, site));
    }
}

static struct node *describe_new(struct builder *b, struct node *object)
{
    struct shape *shape = constant_pointer(object->inputs[0]);
    fact_add(b->c, object, (struct fact){ .shape = shape, .is_exact = shape != NULL, .is_not_null = true });
    struct value_key key = { .op = IR_LOAD, .detail = 'I', .value = OBJECT_SHAPE, .left = object };
    if (!shape)
        values_add(b->c, &key, object->inputs[0]);
    return object;
}

struct node *build_new(struct builder *b, struct node *shape)
{
    return describe_new(b, build_stop(b, IR_NEW, TYPE_REF, 1, &shape, state_before(b)));
}

struct node *build_new_array(struct builder *b, struct node *shape, unsigned element_shift, struct node *length)
{
    struct node *array = build_stop(b, IR_NEW_ARRAY, TYPE_REF, 2, (struct node *[]){ shape, length }, state_before(b));
    array->shift = element_shift;
    return describe_new(b, array);
}

/* Returns false unless there are two dimensions, with only a few rows. */
static bool build_rows(struct builder *b, struct shape *shape, unsigned dimensions)
{
    enum { MAX_ROWS = 8 };
    struct node *rows = b->path.values[b->path.top - dimensions];
    if (!shape || dimensions != 2 || !is_constant(rows) || (uint64_t)rows->value > MAX_ROWS)
        return false;
    struct node *length = builder_pop(b, TYPE_INT);
    build_guard(b, test_of(TEST_GREATER_EQUAL, length, make_int(b->c, 0)), REASON_THROWS);
    struct node *array = build_new_array(b, make_pointer(b->c, shape), shape->element_shift, builder_pop(b, TYPE_INT));
    struct access row = { array, NULL, (int32_t)array_data_offset(shape->element_shift), .element = 'L',
                          .alias = alias_of_array('L') };
    for (int64_t i = 0; i < rows->value; i++, row.offset += sizeof(ref))
        build_store(b, row,
                    build_new_array(b, make_pointer(b->c, shape->component), shape->component->element_shift, length));
    builder_push(b, array);
    return true;
}

void build_multi_array(struct builder *b, unsigned dimensions)
{
    struct node *arguments[] = { build_site(b, HOLDS_SHAPE, true), make_int(b->c, dimensions) };
    if (build_rows(b, constant_pointer(arguments[0]), dimensions))
        return;
    for (unsigned i = dimensions; i--;)
        append(b->c, IR_ARGUMENT, TYPE_VOID, 1, (struct node *[]){ builder_pop(b, TYPE_INT) })->value = i;
    struct node *array = build_runtime_call(b, runtime_new_multi_array, TYPE_REF, 2, arguments);
    struct shape *shape = constant_pointer(arguments[0]);
    fact_add(b->c, array, (struct fact){ .shape = shape, .is_exact = shape != NULL, .is_not_null = true });
    builder_push(b, array);
}

static struct shape *likely_instance(struct builder *b, const struct shape *target)
{
    struct receivers receivers = builder_receivers(b);
    if (!target || shape_is_in_display(target) || receivers.shares[0] < 0.5F)
        return NULL;
    struct shape *seen = peek_hint(b->c, receivers.shapes[0]);
    return seen && shape_is_subtype(seen, target) ? seen : NULL;
}

/* If the test has only met one class, and no null, then checking for that class decides later tests and calls too. */
static void expect_usual_class(struct builder *b, struct node *object, struct test test)
{
    struct receivers receivers = builder_receivers(b);
    if (!b->c->is_generous || !is_constant(test.right) || receivers.shares[0] < 1 || receivers.count < MIN_SAMPLES ||
        test_decide(b->c, &test) != UNDECIDED || test.kind < TEST_INSTANCE ||
        shape_is_final(constant_pointer(test.right)) || !builder_may_speculate(b, REASON_RECEIVER) ||
        builder_has_failed(b, REASON_NULL))
        return;
    struct shape *usual = peek_hint(b->c, receivers.shapes[0]);
    if (!usual)
        return;
    state_before(b);
    build_null_check(b, object);
    build_guard(b, test_of(TEST_EQUAL, build_shape_of(b, object), make_pointer(b->c, usual)), REASON_RECEIVER);
}

static struct node *test_type(struct builder *b, struct node *object, bool is_cast)
{
    struct node *shape = build_site(b, HOLDS_SHAPE, false);
    struct test test = { is_cast ? TEST_CASTS : TEST_INSTANCE, object, shape,
                         likely_instance(b, constant_pointer(shape)) };
    expect_usual_class(b, object, test);
    if (is_cast)
        build_check(b, test, "ClassCastException");
    return is_cast ? object : make_test(b->c, test);
}

/* Null passes or fails without the class being resolved. */
void build_type_test(struct builder *b, bool is_cast)
{
    struct node *object = builder_pop(b, TYPE_REF);
    bool is_resolved = peek_slot(b->c, builder_site(b)->slot, HOLDS_NUMBER);
    if (is_resolved && !(b->c->is_portable && builder_has_failed(b, REASON_SLOT))) {
        if (!b->c->is_portable || fact_sum(b->c, object).is_not_null ||
            (b->scope->method->holder->flags & SHAPE_BOOT)) {
            builder_push(b, test_type(b, object, is_cast));
            return;
        }
    }
    struct test is_null = test_of(TEST_EQUAL, object, make_null(b->c));
    struct edge *not_null = NULL;
    state_before(b);
    if (!is_resolved && builder_may_speculate(b, REASON_UNRESOLVED))
        build_guard(b, is_null, REASON_UNRESOLVED);
    build_branch(b, is_null, 0.1F, &not_null);
    builder_push(b, is_cast ? object : make_int(b->c, 0));
    builder_leave(b, &b->scope->continuations);
    builder_merge(b, not_null, b->scope->bci);
    if (!not_null)
        return;
    builder_push(b, test_type(b, object, is_cast));
    builder_leave(b, &b->scope->continuations);
}

void build_monitor(struct builder *b, bool enters)
{
    struct node *object = builder_pop(b, TYPE_REF);
    build_null_check(b, object);
    if (!enters && !b->path.block_locks)
        build_trap(b, REASON_UNSUPPORTED);
    build_stop(b, enters ? IR_LOCK : IR_UNLOCK, TYPE_VOID, 1, &object, state_before(b));
    b->path.block_locks += enters ? 1 : -1;
    if (enters)
        builder_change_memory(b, ALL_ALIASES);
}
