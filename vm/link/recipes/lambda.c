/* The recipe for LambdaMetafactory.metafactory. To reflection, the class looks as the JDK's would. */
#include "vm/link/recipes/recipes.h"
#include "vm/link/resolve.h"
#include "vm/runtime/objects.h"

#include <stdio.h>

enum { MOST_SLOTS = 100 }; /* of a signature; it keeps the class well inside the format's limits */

struct lambda {
    struct recipe_site *site;
    struct class_writer writer;
    struct signature captures;       /* its result is the interface */
    struct signature erased, actual; /* the interface's method, and the types that it has here */
    struct signature target;         /* as a call passes and gets them: with a receiver, or a new object */
    const char *erased_descriptor;
    enum reference_kind kind;
    struct member_reference member;
};

static bool is_primitive(const struct shape *shape)
{
    return shape->kind == SHAPE_PRIMITIVE;
}

/* Conversions */

static bool widens(char from, char to)
{
    static const char order[] = "BSIJFD";
    const char *start = strchr(order, from == 'C' ? 'S' : from), *end = strchr(order, to);
    return from == to || (start && end && start < end);
}

/* The primitive that a class boxes, or 0. */
static char boxed_type(const struct shape *shape)
{
    const char *type = "ZBCSIJFD";
    while (*type && box_shape(*type) != shape)
        type++;
    return *type;
}

/* An argument must fit as it is; a result may need a cast. */
static bool converts(const struct shape *from, const struct shape *to, bool may_cast)
{
    if (from->type == 'V' || to->type == 'V')
        return from == to;
    if (is_primitive(from))
        return is_primitive(to) ? widens(from->type, to->type) : shape_is_subtype(box_shape(from->type), to);
    if (is_primitive(to))
        return boxed_type(from) && widens(boxed_type(from), to->type);
    return may_cast || shape_is_subtype(from, to);
}

static void write_cast(struct class_writer *writer, const struct shape *from, const struct shape *to)
{
    if (from != to && to != known.Object)
        writer_op_with(writer, OP_checkcast, writer_class(writer, to->name));
}

static void write_widening(struct class_writer *writer, char from, char to)
{
    if (from == to || !strchr("JFD", to))
        return;
    if (from == 'F')
        writer_op(writer, OP_f2d);
    else if (from == 'J')
        writer_op(writer, to == 'F' ? OP_l2f : OP_l2d);
    else
        writer_op(writer, to == 'J' ? OP_i2l : to == 'F' ? OP_i2f : OP_i2d);
}

static void write_conversion(struct class_writer *writer, const struct shape *from, const struct shape *to)
{
    char name[32], descriptor[48];
    if (is_primitive(from) && is_primitive(to)) {
        write_widening(writer, from->type, to->type);
    } else if (is_primitive(from)) {
        const char *box = box_shape(from->type)->name;
        snprintf(descriptor, sizeof descriptor, "(%c)L%s;", from->type, box);
        writer_call(writer, OP_invokestatic, box, "valueOf", descriptor);
    } else if (is_primitive(to)) {
        const struct shape *held = shape_primitive(boxed_type(from));
        snprintf(name, sizeof name, "%sValue", held->name);
        snprintf(descriptor, sizeof descriptor, "()%c", held->type);
        writer_call(writer, OP_invokevirtual, from->name, name, descriptor);
        write_widening(writer, held->type, to->type);
    } else {
        write_cast(writer, from, to);
    }
}

/* Reading the site */

static bool resolve_target(struct lambda *lambda, const union constant *handle_constant)
{
    struct thread *self = lambda->site->self;
    struct shape *holder = lambda->site->holder;
    const struct classfile *file = holder->file;
    unsigned constant = handle_constant->second;
    lambda->kind = handle_constant->first;
    struct shape *owner =
        lambda->kind >= REF_INVOKE_VIRTUAL ? resolve_class(self, holder, file->constants[constant].first) : NULL;
    struct member_reference *member = &lambda->member;
    *member = (struct member_reference){ holder, owner, constant_member_name(file, constant),
                                         constant_member_descriptor(file, constant), false };
    if (!owner || !owner->file || resolve_is_polymorphic(owner, member->name) ||
        shape_is_interface(owner) != (file->tags[constant] == CONSTANT_INTERFACE_METHOD))
        return false;
    const struct method *method = resolve_method(self, member, shape_is_interface(owner));
    /* A nestmate can make neither a subclass's nor a superclass's call. */
    if (!method || !(method->access & ACC_STATIC) == (lambda->kind == REF_INVOKE_STATIC) ||
        (method->access & ACC_PROTECTED && !class_same_package(self, holder, method->holder)) ||
        (lambda->kind == REF_INVOKE_SPECIAL &&
         (owner != holder || method->holder != holder || !(method->access & ACC_PRIVATE))))
        return false;
    struct signature *target = &lambda->target;
    if (!resolve_signature(self, holder, member->descriptor, target) || !class_link(self, owner))
        return false;
    if (lambda->kind == REF_NEW_INVOKE_SPECIAL) {
        target->result = owner;
    } else if (lambda->kind != REF_INVOKE_STATIC) {
        memmove((void *)(target->parameters + 1), (void *)target->parameters, target->count++ * sizeof(struct shape *));
        target->parameters[0] = owner;
    }
    return true;
}

static bool resolve_lambda(struct lambda *lambda)
{
    struct recipe_site *site = lambda->site;
    const union constant *erased = recipe_argument(site, 0, CONSTANT_METHOD_TYPE);
    const union constant *target = recipe_argument(site, 1, CONSTANT_METHOD_HANDLE);
    const union constant *actual = recipe_argument(site, 2, CONSTANT_METHOD_TYPE);
    if (!erased || !target || !actual || site->arguments->count != 3 || strchr(site->name, '<') ||
        strcmp(site->name, RECIPE_ENTRY) == 0 ||
        descriptor_parameter_slots(site->descriptor) + descriptor_parameter_slots(erased->text) > MOST_SLOTS)
        return false;
    lambda->erased_descriptor = erased->text;
    return resolve_signature(site->self, site->holder, site->descriptor, &lambda->captures) &&
           resolve_signature(site->self, site->holder, erased->text, &lambda->erased) &&
           resolve_target(lambda, target) && resolve_signature(site->self, site->holder, actual->text, &lambda->actual);
}

static bool has_receiver(const struct lambda *lambda)
{
    return lambda->kind != REF_INVOKE_STATIC && lambda->kind != REF_NEW_INVOKE_SPECIAL;
}

static bool types_fit(const struct lambda *lambda)
{
    const struct signature *captures = &lambda->captures, *erased = &lambda->erased, *actual = &lambda->actual;
    const struct signature *target = &lambda->target;
    /* A lambda that is serializable only by accident needs methods that refuse. */
    if (!shape_is_interface(captures->result) || shape_is_subtype(captures->result, known.Serializable) ||
        captures->result->file->permitted_subclasses.items || erased->count != actual->count ||
        target->count != captures->count + erased->count)
        return false;
    for (unsigned i = 0; i < target->count; i++) {
        const struct shape *given =
            i < captures->count ? captures->parameters[i] : actual->parameters[i - captures->count];
        if (i == 0 && has_receiver(lambda) ? !shape_is_subtype(given, target->parameters[i])
            : i < captures->count          ? given != target->parameters[i]
                                           : !converts(given, target->parameters[i], false))
            return false;
    }
    for (unsigned i = 0; i < erased->count; i++)
        if (!shape_is_subtype(actual->parameters[i], erased->parameters[i]))
            return false;
    return shape_is_subtype(actual->result, erased->result) &&
           (actual->result->type == 'V' || converts(target->result, actual->result, true));
}

/* Writing the class */

/* Declares a field for each captured value, and returns their constants. */
static void write_fields(struct lambda *lambda, uint16_t *fields)
{
    struct class_writer *writer = &lambda->writer;
    const char *type = lambda->site->descriptor + 1;
    for (unsigned i = 0; i < lambda->captures.count; i++, type = descriptor_skip(type)) {
        char name[16];
        snprintf(name, sizeof name, "arg$%u", i + 1);
        AUTO_FREE char *descriptor = strndup(type, descriptor_skip(type) - type);
        writer->has_failed |= !descriptor;
        writer_add_field(writer, ACC_PRIVATE | ACC_FINAL, name, descriptor ? descriptor : "");
        fields[i] = writer_member(writer, CONSTANT_FIELD, writer->this_class, name, descriptor ? descriptor : "");
    }
}

static void write_construction(struct lambda *lambda, const uint16_t *fields)
{
    struct class_writer *writer = &lambda->writer;
    const struct signature *captures = &lambda->captures;
    const char *descriptor = lambda->site->descriptor;
    AUTO_FREE char *constructor = format_text("%.*sV", (int)(descriptor_result(descriptor) - descriptor), descriptor);
    if (!constructor) {
        writer->has_failed = true;
        return;
    }
    unsigned local = writer_load(writer, 'L', 0);
    writer_call(writer, OP_invokespecial, "java/lang/Object", "<init>", "()V");
    for (unsigned i = 0; i < captures->count; i++) {
        writer_load(writer, 'L', 0);
        local += writer_load(writer, captures->parameters[i]->type, local);
        writer_op_with(writer, OP_putfield, fields[i]);
    }
    writer_return(writer, 'V');
    writer_add_method(writer, ACC_PRIVATE, "<init>", constructor, 3, local);
    if (!captures->count)
        return;
    writer_op_with(writer, OP_new, writer->this_class);
    writer_op(writer, OP_dup);
    local = 0;
    for (unsigned i = 0; i < captures->count; i++)
        local += writer_load(writer, captures->parameters[i]->type, local);
    writer_op_with(writer, OP_invokespecial,
                   writer_member(writer, CONSTANT_METHOD, writer->this_class, "<init>", constructor));
    writer_return(writer, 'L');
    writer_add_method(writer, ACC_PRIVATE | ACC_STATIC, RECIPE_ENTRY, descriptor, local + 2, local);
}

static void write_target_call(struct lambda *lambda)
{
    struct class_writer *writer = &lambda->writer;
    const struct member_reference *member = &lambda->member;
    bool in_interface = shape_is_interface(member->owner);
    enum opcode opcode = lambda->kind == REF_INVOKE_STATIC ? OP_invokestatic
                         : !has_receiver(lambda)           ? OP_invokespecial
                         : in_interface                    ? OP_invokeinterface
                                                           : OP_invokevirtual;
    writer_op_with(writer, opcode,
                   writer_member(writer, in_interface ? CONSTANT_INTERFACE_METHOD : CONSTANT_METHOD,
                                 writer_class(writer, member->owner->name), member->name, member->descriptor));
    if (opcode == OP_invokeinterface) {
        writer_op(writer, 1 + descriptor_parameter_slots(member->descriptor));
        writer_op(writer, 0);
    }
}

static void write_forwarding(struct lambda *lambda, const uint16_t *fields)
{
    struct class_writer *writer = &lambda->writer;
    const struct signature *erased = &lambda->erased, *target = &lambda->target;
    if (lambda->kind == REF_NEW_INVOKE_SPECIAL) {
        writer_op_with(writer, OP_new, writer_class(writer, lambda->member.owner->name));
        writer_op(writer, OP_dup);
    }
    unsigned local = 1, captured = lambda->captures.count;
    for (unsigned i = 0; i < captured; i++) {
        writer_load(writer, 'L', 0);
        writer_op_with(writer, OP_getfield, fields[i]);
    }
    for (unsigned i = 0; i < erased->count; i++) {
        local += writer_load(writer, erased->parameters[i]->type, local);
        write_cast(writer, erased->parameters[i], lambda->actual.parameters[i]);
        write_conversion(writer, lambda->actual.parameters[i], target->parameters[captured + i]);
    }
    write_target_call(lambda);
    if (erased->result->type != 'V')
        write_conversion(writer, target->result, erased->result);
    writer_return(writer, erased->result->type);
    writer_add_method(writer, ACC_PUBLIC, lambda->site->name, lambda->erased_descriptor,
                      descriptor_parameter_slots(lambda->member.descriptor) + 4, local);
}

struct method *recipe_for_lambda(struct recipe_site *site)
{
    AUTO_FREE struct lambda *lambda = malloc(sizeof *lambda);
    if (!lambda)
        return NULL;
    lambda->site = site;
    lambda->writer = (struct class_writer){ 0 };
    if (!resolve_lambda(lambda) || !types_fit(lambda))
        return NULL;
    uint16_t fields[MOST_SLOTS] = { 0 };
    recipe_begin_nestmate(site, &lambda->writer, "$$Lambda", lambda->captures.result->name);
    write_fields(lambda, fields);
    write_construction(lambda, fields);
    write_forwarding(lambda, fields);
    struct shape *shape = recipe_define(site, &lambda->writer, true);
    if (!shape || lambda->captures.count)
        return recipe_entry(shape);
    /* With nothing captured there is one instance, which the site is handed, and returns. */
    site->appendix = object_new(site->self, shape);
    return site->appendix ? known.Objects_requireNonNull : NULL;
}
