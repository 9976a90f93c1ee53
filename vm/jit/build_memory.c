/* Fields and array elements: reusing what was loaded or stored before, and folding what never changes. */
#include "vm/base/low_memory.h"
#include "vm/jit/builder.h"
#include "vm/jit/holdings.h"
#include "vm/link/class.h"

#include <string.h>

struct node *build_access(struct builder *b, enum ir_op op, enum ir_type type, struct access access, struct node *value,
                          struct node *expected)
{
    struct node *inputs[] = { access.base, access.index, value, expected };
    struct node *node = append(b->c, op, type, 2 + (value != NULL) + (expected != NULL), inputs);
    node->value = access.offset;
    node->shift = access.shift;
    node->element = access.element;
    node->alias = access.alias;
    node->flags = access.flags;
    node->check = access.check;
    if (access.flags & NODE_FAULTS) {
        node->state = state_before(b);
        node->reason = REASON_THROWS;
    }
    return node;
}

static struct access fold_index(struct access access)
{
    if (access.index && is_constant(access.index) && access.index->value >= 0 && access.index->value < (1 << 24)) {
        access.offset += (int32_t)access.index->value << access.shift;
        access.index = NULL;
    }
    return access;
}

static struct value_key key_of(const struct builder *b, const struct access *access)
{
    return (struct value_key){
        .op = IR_LOAD,
        .detail = access->element,
        .version = b->path.versions[access->alias] * ALIAS_COUNT + access->alias,
        .value = access->offset,
        .left = access->base,
        .right = access->index,
    };
}

struct node *build_load(struct builder *b, struct access access)
{
    access = fold_index(access);
    struct value_key key = key_of(b, &access);
    struct node *node = access.flags & NODE_PINNED ? NULL : values_find(b->c, &key);
    if (node)
        return node;
    node = build_access(b, IR_LOAD, ir_type_of(access.element), access, NULL, NULL);
    limit_to_type(node, access.element);
    if (!(access.flags & NODE_PINNED))
        values_add(b->c, &key, node);
    return node;
}

void build_store(struct builder *b, struct access access, struct node *value)
{
    access = fold_index(access);
    struct node *stored = value->type == TYPE_INT ? make_narrow(b->c, access.element, value) : value;
    if (value->op == IR_NARROW && type_shift((char)value->value) >= type_shift(access.element))
        value = value->inputs[0];
    build_access(b, IR_STORE, TYPE_VOID, access, access.element == 'Z' ? stored : value, NULL);
    if (access.flags & NODE_PINNED) {
        builder_change_memory(b, access.alias ? 1U << access.alias : ALL_ALIASES);
        return;
    }
    builder_change_memory(b, 1U << access.alias & ALL_ALIASES);
    struct value_key key = key_of(b, &access);
    values_add(b->c, &key, stored);
}

struct node *build_immutable(struct builder *b, struct node *base, size_t offset, char element)
{
    return build_load(b, (struct access){ .base = base, .offset = (int32_t)offset, .element = element });
}

struct node *build_shape_of(struct builder *b, struct node *object)
{
    struct fact fact = fact_sum(b->c, object);
    return fact.is_exact ? make_pointer(b->c, fact.shape) : build_immutable(b, object, OBJECT_SHAPE, 'I');
}

struct node *build_mirrored_shape(struct builder *b, struct node *mirror)
{
    if (constant_class(mirror))
        return make_pointer(b->c, constant_class(mirror));
    return mirror->op == IR_MIRROR ? mirror->inputs[0] : build_immutable(b, mirror, known.Class_vm_shape, 'I');
}

static uint64_t assumed_value(const struct builder *b, uint16_t number)
{
    return b->c->assumptions.items[number - 1].expected;
}

static struct assumption place_in(uint16_t parent, int32_t offset, char element)
{
    return (struct assumption){ element == 'L' ? ASSUME_OBJECT : ASSUME_NUMBER, type_shift(element), parent, offset,
                                0 };
}

static void describe_constant(struct builder *b, struct node *object, uint16_t number)
{
    object->assumption = number;
    struct shape *shape = low_pointer((uint32_t)assumed_value(b, number));
    struct block *everywhere = node_is(object, FLOATS) ? object->block : NULL;
    fact_add(b->c, object, (struct fact){ .block = everywhere, .shape = shape, .is_exact = true, .is_not_null = true });
}

void builder_assume_object(struct builder *b, struct node *object)
{
    if (object->op != IR_SLOT || object->assumption || b->c->is_portable)
        return;
    uint16_t number = assume_content(b->c, place_in(0, (int32_t)object->value, 'L'), HOLDS_SHAPE, false);
    if (number)
        describe_constant(b, object, number);
}

/* The object is still loaded if the code needs it, since it is another in each isolate. */
static struct node *assumed_object(struct builder *b, struct access access, uint16_t number)
{
    if (!assumed_value(b, number))
        return make_null(b->c);
    if (assumed_value(b, number) == low_number(known.Class)) {
        uint16_t mirrored =
            assume_content(b->c, place_in(number, (int32_t)known.Class_vm_shape, 'I'), HOLDS_SHAPE, false);
        if (mirrored)
            return make_class(b->c, low_pointer((uint32_t)assumed_value(b, mirrored)));
    }
    access.alias = ALIAS_IMMUTABLE;
    access.flags = 0;
    access.check = NULL;
    struct node *object = build_load(b, access);
    if (object->op == IR_LOAD && !object->assumption)
        describe_constant(b, object, number);
    return object;
}

struct node *build_assumed(struct builder *b, struct access access, enum slot_content content, bool is_set)
{
    access = fold_index(access);
    builder_assume_object(b, access.base);
    if (!access.base->assumption || access.index)
        return NULL;
    uint16_t number =
        assume_content(b->c, place_in(access.base->assumption, access.offset, access.element), content, is_set);
    if (!number)
        return NULL;
    if (access.element == 'L')
        return assumed_object(b, access, number);
    struct node *constant = make_constant(b->c, ir_type_of(access.element), (int64_t)assumed_value(b, number));
    return constant->type == TYPE_INT ? make_narrow(b->c, access.element, constant) : constant;
}

struct node *build_length(struct builder *b, struct node *array)
{
    build_null_check(b, array);
    if (array->op == IR_NEW_ARRAY)
        return array->inputs[1];
    struct access access = { .base = array, .offset = ARRAY_LENGTH, .element = 'I' };
    bool folds = b->c->folds_numbers || (array->flags & NODE_STABLE);
    struct node *length = folds && array->assumption ? build_assumed(b, access, HOLDS_NUMBER, true) : NULL;
    if (!length) {
        length = build_load(b, access);
        length->low = 0;
        length->high = ARRAY_MAX_LENGTH;
    }
    return length;
}

/* Fields */

static bool is_in_handles(const struct shape *shape)
{
    return strcmp(shape->package, "java/lang/invoke") == 0;
}

static bool names_own_final(const struct shape *shape, unsigned constant)
{
    const struct field *field = shape_declared_field(shape, constant_member_name(shape->file, constant),
                                                     constant_member_descriptor(shape->file, constant));
    return field && (field->access & ACC_FINAL);
}

static bool writes_finals(const struct shape *shape, const struct method_info *method)
{
    const struct code_attribute *code = &method->code;
    if (strcmp(method->member.name, "<clinit>") == 0)
        return false;
    for (uint32_t bci = 0; code->bytecode && bci < code->length; bci += bytecode_length(code->bytecode, bci))
        if (code->bytecode[bci] == OP_putstatic && names_own_final(shape, read_u16(code->bytecode + bci + 1)))
            return true;
    return false;
}

/* Before Java 9, any method of a class could write its final fields (JVMS 6.5, putstatic). */
static bool rewrites_final_statics(struct shape *shape)
{
    enum { NOT_KNOWN, NO, YES, JAVA_9 = 53 };
    if (shape->file->major_version < JAVA_9 && shape->final_writes == NOT_KNOWN) {
        bool rewrites = false;
        for (uint32_t i = 0; i < shape->file->method_count && !rewrites; i++)
            rewrites = writes_finals(shape, &shape->file->methods[i]);
        shape->final_writes = rewrites ? YES : NO;
    }
    return shape->final_writes == YES;
}

/* Reflection can write other final instance fields. System's streams and a call site's target change. */
static bool is_truly_final(const struct field *field)
{
    const struct shape *holder = field->holder;
    if (!(field->access & ACC_FINAL))
        return false;
    if (field->access & ACC_STATIC)
        return holder != known.System && !rewrites_final_statics(field->holder);
    if (is_in_handles(holder))
        return holder != known.CallSite;
    bool is_value = holder == known.String || holder == known.Class || holder == known.Integer ||
                    holder == known.Long || holder == known.Short || holder == known.Character ||
                    holder == known.Double || holder == known.Float || holder == known.Byte || holder == known.Boolean;
    /* Layouts, which are mostly constants, decide how a memory segment is read. */
    is_value |= (holder->flags & SHAPE_BOOT) && strcmp(holder->package, "jdk/internal/foreign/layout") == 0;
    return is_value || (holder->flags & SHAPE_HIDDEN) || holder->super == known.Record;
}

/* Each access to a memory segment must see for itself that its session has not been closed. */
static bool is_session_state(const struct field *field)
{
    return (field->holder->flags & SHAPE_BOOT) && (field->info->annotated & ANNOTATED_STABLE) &&
           strcmp(field->holder->name, "jdk/internal/foreign/MemorySessionImpl") == 0;
}

static struct access field_access(const struct field *field, struct node *base)
{
    struct access access = { .base = base, .offset = (int32_t)field->offset, .element = field->type };
    bool is_referent = field->holder == known.Reference && field->offset == known.Reference_referent;
    /* A static is written while its class is initialised, and a handle's form is replaced. */
    bool is_immutable = is_truly_final(field) && !(field->access & ACC_STATIC) && field->holder != known.MethodHandle &&
                        field->holder != known.Class && field->holder->super != known.Record;
    if (!is_immutable)
        access.alias = ALIAS_FIRST_FIELD + low_number(field) / sizeof *field % (ALIAS_COUNT - ALIAS_FIRST_FIELD);
    if ((field->access & ACC_VOLATILE) || is_referent || is_session_state(field))
        access.flags = NODE_PINNED;
    return access;
}

struct node *build_box(struct builder *b, struct shape *shape, struct node *number, struct node *box)
{
    const struct field *field = shape_declared_field(shape, "value", NULL);
    /* Only javac sees to it that an int which is passed for a short is one. */
    if (number->type == TYPE_INT && !fits_type(number, field->type))
        return box;
    box = append(b->c, IR_BOX, TYPE_REF, 3, (struct node *[]){ make_pointer(b->c, shape), number, box });
    box->value = field->offset;
    box->element = field->type;
    fact_add(b->c, box, (struct fact){ .shape = shape, .is_not_null = true });
    struct access access = field_access(field, box);
    struct value_key key = key_of(b, &access);
    values_add(b->c, &key, number);
    return box;
}

static struct node *fold_class_field(struct builder *b, const struct field *field, const struct shape *shape)
{
    if (field->offset == known.Class_componentType)
        return shape->component ? make_class(b->c, shape->component) : make_null(b->c);
    return field->offset == known.Class_primitive ? make_int(b->c, shape->kind == SHAPE_PRIMITIVE) : NULL;
}

/* A target can change, so the code compares it with the one that it has folded, which the call site keeps. */
static struct node *fold_call_site(struct builder *b, struct access access)
{
    builder_assume_object(b, access.base);
    struct access kept = access;
    kept.offset = access.base->assumption && !b->c->is_portable ? assume_call_target(b->c, access.base->assumption) : 0;
    struct node *target = kept.offset ? build_assumed(b, kept, HOLDS_NUMBER, false) : NULL;
    access.flags = NODE_PINNED;
    if (target)
        build_guard(b, test_of(TEST_EQUAL, build_load(b, access), target), REASON_TARGET);
    return target;
}

static struct node *fold_field(struct builder *b, const struct field *field, struct access access)
{
    struct compilation *c = b->c;
    bool is_static = field->access & ACC_STATIC;
    bool is_stable = field->info->annotated & ANNOTATED_STABLE, is_final = is_truly_final(field);
    if (!is_static && field->holder == known.Class && constant_class(access.base))
        return fold_class_field(b, field, constant_class(access.base));
    bool is_wanted = c->folds_numbers || field->type == 'L' || field->type == 'Z' || is_in_handles(field->holder);
    c->forgoes_numbers |= !is_wanted && is_static && is_final && !c->is_portable;
    if (!is_static && field->holder == known.CallSite && field->offset == known.CallSite_target)
        return fold_call_site(b, access);
    /* A constructor may let its object out and then write a field again, with an object of another class. */
    if (!is_static && field->type == 'L' && !(field->holder->flags & SHAPE_TRUSTED) && !is_in_handles(field->holder))
        return NULL;
    if (c->is_portable || !is_wanted || !(is_final || is_stable) || (!is_static && field->holder == known.Class))
        return NULL;
    slot state = field->holder->state_slot;
    if (is_static &&
        (peek_slot(c, state, HOLDS_NUMBER) != CLASS_INITIALISED || !assume_slot(c, state, CLASS_INITIALISED)))
        return NULL;
    if (is_static && is_final) {
        if (!holdings_trust_final(c->isolate, field))
            return NULL;
        access.offset = (int32_t)field_constant_offset(field);
    }
    struct node *value = build_assumed(b, access, HOLDS_NUMBER, is_final);
    if (value && value->assumption && is_stable && field->info->descriptor[0] == '[')
        value->flags |= NODE_STABLE;
    return value;
}

static struct node *load_field(struct builder *b, const struct field *field, struct access access)
{
    struct node *value = fold_field(b, field, access);
    if (value)
        return value;
    value = build_load(b, access);
    if (field->type == 'Z')
        value->high = LESSER(value->high, 1);
    if (field->type == 'L')
        fact_add_declared(b->c, value, field->info->descriptor);
    if (field->access & ACC_VOLATILE)
        builder_change_memory(b, ALL_ALIASES);
    return value;
}

struct node *build_unbox(struct builder *b, const struct shape *shape, struct node *box)
{
    const struct field *field = shape_declared_field(shape, "value", NULL);
    return load_field(b, field, field_access(field, box));
}

/* A field that is only known at run time is taken for volatile. */
static struct access unknown_field_access(struct builder *b, struct node *field, struct node *object)
{
    if (!object)
        object = make_mirror(b->c, build_immutable(b, field, offsetof(struct field, holder), 'I'));
    struct node *offset = build_immutable(b, field, offsetof(struct field, offset), 'I');
    return (struct access){ .base = object, .index = offset, .element = builder_site(b)->type, .flags = NODE_PINNED };
}

void build_field_access(struct builder *b, enum opcode opcode)
{
    bool is_static = opcode <= OP_putstatic, stores = opcode == OP_putstatic || opcode == OP_putfield;
    struct node *resolved = build_site(b, HOLDS_FIELD, is_static);
    struct node *value = stores ? builder_pop(b, ir_type_of(builder_site(b)->type)) : NULL;
    struct node *object = is_static ? NULL : builder_pop(b, TYPE_REF);
    if (object)
        build_dereference(b, object);
    const struct field *field = constant_pointer(resolved);
    struct access access = field ? field_access(field, object ? object : make_class(b->c, field->holder))
                                 : unknown_field_access(b, resolved, object);
    if (!stores) {
        builder_push(b, field ? load_field(b, field, access) : build_load(b, access));
        return;
    }
    build_store(b, access, value);
    if (!field || (field->access & ACC_VOLATILE)) {
        append(b->c, IR_FENCE, TYPE_VOID, 0, NULL);
        builder_change_memory(b, ALL_ALIASES);
    }
}

/* Arrays */

static struct access element_access(struct builder *b, char element)
{
    struct node *index = builder_pop(b, TYPE_INT), *array = builder_pop(b, TYPE_REF);
    build_dereference(b, array);
    struct node *length = build_length(b, array);
    struct node *check = build_check(b, test_of(TEST_BELOW, index, length), "ArrayIndexOutOfBoundsException");
    uint8_t flags = check || (is_constant(length) && is_constant(index)) ? 0 : NODE_DEPENDENT;
    unsigned shift = type_shift(element);
    return (struct access){ array,
                            index,
                            (int32_t)array_data_offset(shift),
                            shift,
                            element,
                            alias_of_array(element),
                            flags,
                            flags ? length : check };
}

void build_array_load(struct builder *b, char element)
{
    struct access access = element_access(b, element);
    bool is_checked = !access.check && !access.flags && builder_is_live(b);
    struct node *value =
        is_checked && access.base->flags & NODE_STABLE ? build_assumed(b, access, HOLDS_NUMBER, false) : NULL;
    if (!value)
        value = build_load(b, access);
    const struct shape *array = fact_sum(b->c, access.base).shape;
    if (element == 'L' && array && array->kind == SHAPE_REFERENCE_ARRAY &&
        !fact_is_instance(b->c, value, array->component))
        fact_add(b->c, value, (struct fact){ .shape = array->component });
    builder_push(b, value);
}

/* bastore also serves arrays of booleans, which keep only the lowest bit. */
static struct node *mask_if_boolean(struct builder *b, struct node *array, struct node *value)
{
    if (value->low >= 0 && value->high <= 1)
        return value;
    struct test is_boolean =
        test_of(TEST_EQUAL, build_shape_of(b, array), make_pointer(b->c, shape_primitive('Z')->array));
    return make_binary(b->c, IR_AND, value, make_select(b->c, is_boolean, make_int(b->c, 1), make_int(b->c, -1)));
}

static void check_array_store(struct builder *b, struct node *array, struct node *value)
{
    if (value->op == IR_LOAD && value->inputs[0] == array && value->alias == alias_of_array('L'))
        return;
    struct node *shape = build_shape_of(b, array);
    const struct shape *exact = constant_pointer(shape);
    struct node *component = exact ? make_pointer(b->c, exact->component)
                                   : build_immutable(b, shape, offsetof(struct shape, component), 'I');
    build_guard(b, (struct test){ TEST_CASTS, value, component, known.Object }, REASON_THROWS);
}

void build_array_store(struct builder *b, char element)
{
    struct node *value = builder_pop(b, ir_type_of(element));
    struct access access = element_access(b, element);
    if (element == 'B')
        value = mask_if_boolean(b, access.base, value);
    else if (element == 'L')
        check_array_store(b, access.base, value);
    build_store(b, access, value);
}
