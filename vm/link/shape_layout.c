/* Where a shape's fields lie: in its instances, and for statics after the Class fields of its mirror. */
#include "vm/classfile/descriptor.h"
#include "vm/link/known.h"
#include "vm/link/shape_build.h"

/* Statics start here. Classes are laid out before java.lang.Class is, so this cannot come from its shape. */
enum { MIRROR_BYTES = 104 };
/* Processors fetch cache lines in pairs. */
enum { CONTENDED_PADDING = 128 };

enum field_group { GROUP_STATIC, GROUP_PLAIN, GROUP_CONTENDED };

#define AS_INJECTED(holder, field, type) { #holder, { .name = #field, .descriptor = (type), .access = ACC_PRIVATE } },
static const struct {
    const char *holder;
    struct member_info info;
} injected[] = { INJECTED_FIELDS(AS_INJECTED) };

static bool is_injected_into(unsigned index, const char *class_name)
{
    const char *slash = strrchr(class_name, '/');
    return slash && strcmp(slash + 1, injected[index].holder) == 0 &&
           known_class_is_named(injected[index].holder, class_name);
}

unsigned injected_field_count(const char *class_name)
{
    unsigned count = 0;
    for (unsigned i = 0; i < COUNT_OF(injected); i++)
        count += is_injected_into(i, class_name);
    return count;
}

static void describe_fields(struct shape *shape)
{
    uint32_t count = 0;
    for (; count < shape->file->field_count; count++)
        shape->fields[count].info = &shape->file->fields[count];
    for (unsigned i = 0; count < shape->field_count; i++)
        if (is_injected_into(i, shape->name))
            shape->fields[count++].info = &injected[i].info;
    for (uint32_t i = 0; i < count; i++) {
        struct field *field = &shape->fields[i];
        field->holder = shape;
        field->mirror_slot = shape->mirror_slot;
        field->access = field->info->access;
        field->type = descriptor_kind(field->info->descriptor);
    }
}

/* No class of the JDK names more than one group in its @Contended annotations. */
static enum field_group group_of(const struct field *field)
{
    if (field->access & ACC_STATIC)
        return GROUP_STATIC;
    return field->info->annotated & ANNOTATED_CONTENDED ? GROUP_CONTENDED : GROUP_PLAIN;
}

/* Places the unplaced fields of one group from `end` on, always the widest that needs no padding. Returns the new end.
 */
static uint32_t place_fields(struct shape *shape, enum field_group group, uint32_t end)
{
    uint32_t next[4] = { 0 }; /* for each size, where the search for another field goes on */
    for (;;) {
        struct field *chosen = NULL;
        for (int shift = 3; shift >= 0; shift--) {
            struct field *field = NULL;
            for (; !field && next[shift] < shape->field_count; next[shift] += !field) {
                struct field *candidate = &shape->fields[next[shift]];
                if (!candidate->offset && group_of(candidate) == group &&
                    type_shift(candidate->type) == (unsigned)shift)
                    field = candidate;
            }
            chosen = field ? field : chosen;
            if (field && end % (1U << shift) == 0)
                break;
        }
        if (!chosen)
            return end;
        uint32_t size = 1U << type_shift(chosen->type);
        chosen->offset = align_up(end, size);
        end = chosen->offset + size;
    }
}

static uint32_t place_instance_fields(struct shape *shape, uint32_t end)
{
    uint32_t padding = shape->file && shape->file->annotated & ANNOTATED_CONTENDED ? CONTENDED_PADDING : 0;
    end = place_fields(shape, GROUP_PLAIN, end + padding);
    uint32_t contended_end = place_fields(shape, GROUP_CONTENDED, end + CONTENDED_PADDING);
    return contended_end > end + CONTENDED_PADDING ? contended_end + CONTENDED_PADDING : end + padding;
}

static void place_statics(struct shape *shape)
{
    uint32_t end = shape->static_references_offset = MIRROR_BYTES;
    for (uint32_t i = 0; i < shape->field_count; i++) {
        if (shape->fields[i].access & ACC_STATIC && shape->fields[i].type == 'L') {
            shape->fields[i].offset = end;
            unsigned words = shape->fields[i].access & ACC_FINAL ? 2 : 1; /* see field_constant_offset */
            end += words * sizeof(ref);
            shape->static_reference_count += words;
        }
    }
    shape->mirror_bytes = align_up(place_fields(shape, GROUP_STATIC, end), 8);
}

static bool is_traced(const struct shape *shape, const struct field *field)
{
    return field->type == 'L' && !(field->access & ACC_STATIC) &&
           !(strcmp(field->info->name, "referent") == 0 && strcmp(shape->name, "java/lang/ref/Reference") == 0);
}

static bool list_references(struct shape *shape)
{
    uint32_t inherited = shape->super ? shape->super->reference_count : 0, count = inherited;
    for (uint32_t i = 0; i < shape->field_count; i++)
        count += is_traced(shape, &shape->fields[i]);
    shape->reference_count = count;
    shape->reference_offsets = inherited ? shape->super->reference_offsets : NULL;
    if (count == inherited)
        return true;
    uint32_t *offsets = arena_alloc(&shape->arena, count * sizeof *offsets);
    if (!offsets)
        return false;
    if (inherited)
        memcpy(offsets, shape->reference_offsets, inherited * sizeof *offsets);
    for (uint32_t i = 0; i < shape->field_count; i++)
        if (is_traced(shape, &shape->fields[i]))
            offsets[inherited++] = shape->fields[i].offset;
    shape->reference_offsets = offsets;
    return true;
}

bool shape_lay_out(struct shape *shape)
{
    if (shape->file)
        describe_fields(shape);
    shape->fields_end = place_instance_fields(shape, shape->super ? shape->super->fields_end : OBJECT_HEADER_BYTES);
    shape->instance_bytes = align_up(shape->fields_end, 8);
    if (shape->kind == SHAPE_MIRROR) {
        ASSERT(shape->instance_bytes <= MIRROR_BYTES);
        shape->instance_bytes = MIRROR_BYTES;
    }
    place_statics(shape);
    return list_references(shape);
}
