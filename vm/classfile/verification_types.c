/* The verifier's types: making them from names and descriptors, comparing them and merging them. */
#include "vm/classfile/descriptor.h"
#include "vm/classfile/verification.h"

#include <stdio.h>

/* No file can spell it. */
#define HIDDEN_NAME "[hidden class]"

/* Filled in on first use. */
struct constant_types {
    union {
        vtype class;                       /* of a Class */
        const struct signature *signature; /* of a Utf8 that is a descriptor */
    };
};

/* Names */

/* The slot that holds a name's number, or the empty one where it belongs. Collisions cost their makers' budget. */
static uint32_t *find_name(struct verifier *verifier, const char *text, size_t length)
{
    for (uint32_t probe = hash_bytes(text, length);; probe++) {
        uint32_t *slot = &verifier->name_table[probe & (verifier->name_table_size - 1)];
        if (!verifier_spend(verifier, 1 + length / 8))
            return NULL;
        const char *name = *slot ? verifier->names.items[*slot - NAME_OBJECT] : NULL;
        if (!name || (strncmp(name, text, length) == 0 && !name[length]))
            return slot;
    }
}

static bool grow_name_table(struct verifier *verifier)
{
    uint32_t size = GREATER(verifier->name_table_size * 4, 128);
    uint32_t *table = verifier_allocate(verifier, &verifier->class_memory, size * sizeof *table);
    if (!table)
        return false;
    verifier->name_table = table;
    verifier->name_table_size = size;
    for (uint32_t i = 0; i < verifier->names.count; i++) {
        uint32_t *slot = find_name(verifier, verifier->names.items[i], strlen(verifier->names.items[i]));
        if (!slot)
            return false;
        *slot = NAME_OBJECT + i;
    }
    return true;
}

static vtype type_of_name(struct verifier *verifier, const char *text, size_t length)
{
    if (verifier->names.count * 2 >= verifier->name_table_size && !grow_name_table(verifier))
        return TYPE_OBJECT;
    uint32_t *slot = find_name(verifier, text, length);
    if (slot && !*slot) {
        char *copy = text[length] ? verifier_allocate(verifier, &verifier->class_memory, length + 1) : NULL;
        if (NAME_OBJECT + verifier->names.count == TYPE_NUMBER_LIMIT)
            verifier_fail_limit(verifier);
        if (!verifier->failed && VECTOR_PUSH(&verifier->names, copy ? memcpy(copy, text, length) : text))
            *slot = NAME_OBJECT + verifier->names.count - 1;
        else
            verifier_out_of_memory(verifier);
    }
    return slot && *slot ? NAMED_TYPE(*slot) : TYPE_OBJECT;
}

bool types_start(struct verifier *verifier)
{
    /* In the order of their numbers. */
    static const char *const known[] = { "java/lang/Object", "java/lang/Throwable", "java/lang/Cloneable",
                                         "java/io/Serializable" };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        type_of_name(verifier, known[i], strlen(known[i]));
    size_t size = verifier->file->constant_count * sizeof *verifier->constants;
    verifier->constants = verifier_allocate(verifier, &verifier->class_memory, size);
    if (!verifier->constants)
        return false;
    unsigned this_class = verifier->file->this_class;
    if (verifier->oracle->is_hidden)
        verifier->constants[this_class].class = type_of_name(verifier, HIDDEN_NAME, strlen(HIDDEN_NAME));
    verifier->this_type = type_of_class(verifier, this_class);
    return !verifier->failed;
}

const char *type_name(const struct verifier *verifier, vtype named)
{
    return verifier->names.items[type_number(named) - NAME_OBJECT];
}

void type_describe(const struct verifier *verifier, vtype type, char *text, size_t size)
{
    static const char *const words[] = {
        [TYPE_TOP] = "top",
        [TYPE_INT] = "integer",
        [TYPE_FLOAT] = "float",
        [TYPE_DOUBLE] = "double",
        [TYPE_LONG] = "long",
        [TYPE_NULL] = "null",
        [TYPE_UNINITIALIZED_THIS] = "uninitializedThis",
        [TYPE_SET] = "merged reference",
        [TYPE_ANY_REFERENCE] = "reference type",
    };
    char brackets[MAX_ARRAY_DIMENSIONS + 1] = { 0 };
    memset(brackets, '[', type_dimensions(type));
    if (type_kind(type) == TYPE_UNINITIALIZED)
        snprintf(text, size, "uninitialized %u", type_number(type));
    else if (type_kind(type) != TYPE_NAMED)
        snprintf(text, size, "%s", words[type_kind(type)]);
    else if (type_number(type) < NAME_OBJECT)
        snprintf(text, size, "'%s%c'", brackets, (char)type_number(type));
    else
        snprintf(text, size, *brackets ? "'%sL%s;'" : "'%s%s'", brackets, type_name(verifier, type));
}

/* Descriptors */

static vtype type_of_primitive(unsigned descriptor)
{
    return descriptor == 'J'   ? TYPE_LONG
           : descriptor == 'D' ? TYPE_DOUBLE
           : descriptor == 'F' ? TYPE_FLOAT
           : descriptor == 'V' ? TYPE_TOP
                               : TYPE_INT;
}

vtype type_of_descriptor(struct verifier *verifier, const char *descriptor)
{
    const char *element = descriptor;
    while (*element == '[')
        element++;
    vtype dimensions = (vtype)(element - descriptor) * TYPE_DIMENSION;
    if (*element == 'L')
        return type_of_name(verifier, element + 1, strchr(element, ';') - element - 1) + dimensions;
    return dimensions ? NAMED_TYPE(*element) + dimensions : type_of_primitive(*element);
}

vtype type_of_class(struct verifier *verifier, unsigned constant)
{
    vtype *known = &verifier->constants[constant].class;
    if (*known)
        return *known;
    const char *name = verifier->file->constants[constant].text;
    vtype type = *name == '[' ? type_of_descriptor(verifier, name) : type_of_name(verifier, name, strlen(name));
    /* After a failure the type is a stand-in, which the fall-back to inference must not find. */
    if (!verifier->failed)
        *known = type;
    return type;
}

const struct signature *signature_parse(struct verifier *verifier, const char *descriptor, struct arena *arena)
{
    uint32_t count = 0;
    const char *result = descriptor;
    if (*descriptor == '(') {
        for (result++; *result != ')'; result = descriptor_skip(result))
            count++;
        result++;
    }
    verifier_spend(verifier, result - descriptor);
    struct signature *signature = verifier_allocate(verifier, arena, sizeof *signature + count * sizeof(vtype));
    if (!signature)
        return NULL;
    for (const char *type = descriptor + 1; signature->parameter_count < count; type = descriptor_skip(type)) {
        signature->parameters[signature->parameter_count++] = type_of_descriptor(verifier, type);
        signature->parameter_slots += descriptor_slots(*type);
    }
    signature->result = type_of_descriptor(verifier, result);
    return verifier->failed ? NULL : signature;
}

const struct signature *signature_of_member(struct verifier *verifier, unsigned constant)
{
    const union constant *constants = verifier->file->constants;
    unsigned descriptor = constants[constants[constant].second].second;
    const struct signature **known = &verifier->constants[descriptor].signature;
    if (!*known)
        *known = signature_parse(verifier, constants[descriptor].text, &verifier->class_memory);
    return *known;
}

/* Relations */

struct type_list type_members(const struct verifier *verifier, const vtype *type)
{
    return type_kind(*type) == TYPE_SET ? verifier->sets.items[type_number(*type)] : (struct type_list){ type, 1 };
}

vtype type_component(vtype array)
{
    bool is_primitive = type_dimensions(array) == 1 && type_number(array) < NAME_OBJECT;
    return is_primitive ? type_of_primitive(type_number(array)) : array - TYPE_DIMENSION;
}

static bool is_class_assignable(struct verifier *verifier, vtype from, vtype to)
{
    if (verifier->oracle->is_hidden) {
        if (to == verifier->this_type)
            return false;
        if (from == verifier->this_type && verifier->file->super_class)
            from = type_of_class(verifier, verifier->file->super_class);
        if (from == to || from == verifier->this_type)
            return from == to;
    }
    uint64_t pair = (uint64_t)from << 32 | to;
    size_t slot = (type_number(from) * 7 + type_number(to)) % COUNT_OF(verifier->known_assignable);
    if (verifier->known_assignable[slot] == pair)
        return true;
    if (!verifier_ask(verifier, ASK_ASSIGNABLE, from, type_name(verifier, to), NULL))
        return false;
    verifier->known_assignable[slot] = pair;
    return true;
}

static bool is_named_assignable(struct verifier *verifier, vtype from, vtype to)
{
    if (from == to)
        return true;
    unsigned dimensions = type_dimensions(to), element = type_number(to);
    if (type_dimensions(from) > dimensions)
        return element == NAME_OBJECT || element == NAME_CLONEABLE || element == NAME_SERIALIZABLE;
    if (type_dimensions(from) < dimensions || type_number(from) < NAME_OBJECT || element < NAME_OBJECT)
        return false;
    return element == NAME_OBJECT || is_class_assignable(verifier, NAMED_TYPE(type_number(from)), NAMED_TYPE(element));
}

static bool is_initialized_reference(vtype type)
{
    return type == TYPE_NULL || type_kind(type) == TYPE_NAMED || type_kind(type) == TYPE_SET;
}

bool type_is_assignable(struct verifier *verifier, vtype from, vtype to)
{
    if (from == to || to == TYPE_TOP)
        return true;
    if (to == TYPE_ANY_REFERENCE)
        return type_kind(from) >= TYPE_NULL;
    if (type_kind(to) != TYPE_NAMED || !is_initialized_reference(from))
        return false;
    if (from == TYPE_NULL)
        return true;
    struct type_list members = type_members(verifier, &from);
    for (uint32_t i = 0; i < members.count; i++)
        if (!is_named_assignable(verifier, members.items[i], to))
            return false;
    return verifier_spend(verifier, members.count);
}

/* Returns the size of the union, and writes it if there is a `result`. */
static uint32_t unite(struct type_list first, struct type_list second, vtype *result)
{
    uint32_t count = 0;
    for (uint32_t i = 0, j = 0; i < first.count || j < second.count; count++) {
        vtype left = i < first.count ? first.items[i] : UINT32_MAX;
        vtype right = j < second.count ? second.items[j] : UINT32_MAX;
        if (result)
            result[count] = LESSER(left, right);
        i += left <= right;
        j += right <= left;
    }
    return count;
}

vtype type_merge(struct verifier *verifier, vtype first, vtype second)
{
    if (first == second)
        return first;
    if (!is_initialized_reference(first) || !is_initialized_reference(second))
        return TYPE_TOP;
    if (first == TYPE_NULL || second == TYPE_OBJECT)
        return second;
    if (second == TYPE_NULL || first == TYPE_OBJECT)
        return first;

    struct type_list left = type_members(verifier, &first), right = type_members(verifier, &second);
    if (!verifier_spend(verifier, left.count + right.count))
        return first;
    uint32_t count = unite(left, right, NULL);
    if (count == left.count || count == right.count)
        return count == left.count ? first : second;
    if (verifier->sets.count == TYPE_NUMBER_LIMIT)
        verifier_fail_limit(verifier);
    vtype *members = verifier_allocate(verifier, &verifier->method_memory, count * sizeof *members);
    if (!members || !VECTOR_PUSH(&verifier->sets, ((struct type_list){ members, unite(left, right, members) }))) {
        verifier_out_of_memory(verifier);
        return first;
    }
    return (vtype)(verifier->sets.count - 1) * TYPE_NUMBER + TYPE_SET;
}
