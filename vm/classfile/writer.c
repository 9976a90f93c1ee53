#include "vm/classfile/writer.h"

#include "vm/classfile/descriptor.h"

enum { SAME_FRAME_EXTENDED = 251 };

static void put_bytes(struct class_writer *writer, byte_vector *to, const void *bytes, size_t length)
{
    while (!writer->has_failed && to->capacity - to->count < length)
        writer->has_failed = !vector_grow(&to->items, to->capacity, &to->capacity, 1);
    if (!writer->has_failed && length) {
        memcpy(to->items + to->count, bytes, length);
        to->count += length;
    }
}

static void put(struct class_writer *writer, byte_vector *to, uint64_t number, unsigned width)
{
    if (width < sizeof number && number >> 8 * width)
        writer->has_failed = true;
    uint64_t big_endian = __builtin_bswap64(number);
    put_bytes(writer, to, (uint8_t *)(&big_endian + 1) - width, width);
}

/* Constants */

/* Closes the constant whose bytes have just been put, or drops it for an equal one. */
static uint16_t end_constant(struct class_writer *writer)
{
    const uint32_t *ends = writer->constant_ends.items;
    size_t count = writer->constant_ends.count, start = count ? ends[count - 1] : 0;
    size_t length = writer->constants.count - start;
    const uint8_t *bytes = writer->constants.items;
    for (size_t i = 0, at = 0; i < count && !writer->has_failed; at = ends[i++]) {
        if (ends[i] - at == length && memcmp(bytes + at, bytes + start, length) == 0) {
            writer->constants.count = start;
            return i + 1;
        }
    }
    for (unsigned halves = !writer->has_failed && bytes[start] == CONSTANT_LONG ? 2 : 1; halves > 0; halves--)
        writer->has_failed |= !VECTOR_PUSH(&writer->constant_ends, writer->constants.count);
    return count + 1;
}

static uint16_t number_constant(struct class_writer *writer, enum constant_tag tag, uint64_t number, unsigned width)
{
    put(writer, &writer->constants, tag, 1);
    put(writer, &writer->constants, number, width);
    return end_constant(writer);
}

static uint16_t text_constant(struct class_writer *writer, const char *text, size_t length)
{
    put(writer, &writer->constants, CONSTANT_UTF8, 1);
    put(writer, &writer->constants, length, 2);
    put_bytes(writer, &writer->constants, text, length);
    return end_constant(writer);
}

uint16_t writer_text(struct class_writer *writer, const char *text)
{
    return text_constant(writer, text, strlen(text));
}

uint16_t writer_string(struct class_writer *writer, const char *text, size_t length)
{
    return number_constant(writer, CONSTANT_STRING, text_constant(writer, text, length), 2);
}

uint16_t writer_long(struct class_writer *writer, uint64_t value)
{
    return number_constant(writer, CONSTANT_LONG, value, 8);
}

uint16_t writer_class(struct class_writer *writer, const char *name)
{
    return number_constant(writer, CONSTANT_CLASS, writer_text(writer, name), 2);
}

uint16_t writer_member(struct class_writer *writer, enum constant_tag tag, uint16_t holder, const char *name,
                       const char *descriptor)
{
    uint32_t texts = (uint32_t)writer_text(writer, name) << 16;
    texts |= writer_text(writer, descriptor);
    return number_constant(writer, tag,
                           (uint32_t)holder << 16 | number_constant(writer, CONSTANT_NAME_AND_TYPE, texts, 4), 4);
}

/* Code */

void writer_op(struct class_writer *writer, unsigned opcode)
{
    put(writer, &writer->code, opcode, 1);
}

void writer_op_with(struct class_writer *writer, enum opcode opcode, uint16_t operand)
{
    writer_op(writer, opcode);
    put(writer, &writer->code, operand, 2);
}

/* How far a type's instruction lies from the one for an int. */
static unsigned variant_of(char type)
{
    return descriptor_is_reference(type) ? 4 : type == 'D' ? 3 : type == 'F' ? 2 : type == 'J';
}

unsigned writer_load(struct class_writer *writer, char type, unsigned local)
{
    writer_op(writer, OP_iload + variant_of(type));
    put(writer, &writer->code, local, 1);
    return descriptor_slots(type);
}

unsigned writer_store(struct class_writer *writer, char type, unsigned local)
{
    writer_op(writer, OP_istore + variant_of(type));
    put(writer, &writer->code, local, 1);
    return descriptor_slots(type);
}

void writer_return(struct class_writer *writer, char type)
{
    writer_op(writer, type == 'V' ? OP_return : OP_ireturn + variant_of(type));
}

void writer_call(struct class_writer *writer, enum opcode opcode, const char *holder, const char *name,
                 const char *descriptor)
{
    writer_op_with(writer, opcode,
                   writer_member(writer, CONSTANT_METHOD, writer_class(writer, holder), name, descriptor));
}

void writer_jump(struct class_writer *writer, enum opcode opcode, struct writer_label *label)
{
    writer_op_with(writer, opcode, label->last_jump);
    label->last_jump = writer->code.count - 2;
}

void writer_place_label(struct class_writer *writer, const struct writer_label *label)
{
    ASSERT(writer->frame_count < COUNT_OF(writer->frames));
    writer->frames[writer->frame_count++] = writer->code.count;
    writer->has_failed |= writer->code.count > INT16_MAX;
    for (unsigned at = label->last_jump; at && !writer->has_failed;) {
        uint8_t *operand = writer->code.items + at;
        unsigned distance = writer->code.count - (at - 1);
        at = read_u16(operand);
        operand[0] = distance >> 8;
        operand[1] = distance;
    }
}

/* The class */

static void put_member(struct class_writer *writer, byte_vector *to, uint16_t access, const char *name,
                       const char *descriptor, unsigned attribute_count)
{
    put(writer, to, access, 2);
    put(writer, to, writer_text(writer, name), 2);
    put(writer, to, writer_text(writer, descriptor), 2);
    put(writer, to, attribute_count, 2);
}

void writer_add_field(struct class_writer *writer, uint16_t access, const char *name, const char *descriptor)
{
    put_member(writer, &writer->fields, access, name, descriptor, 0);
    writer->field_count++;
}

void writer_add_method(struct class_writer *writer, uint16_t access, const char *name, const char *descriptor,
                       unsigned max_stack, unsigned max_locals)
{
    byte_vector *to = &writer->methods;
    size_t map_bytes = 2 + 3 * writer->frame_count;
    writer->has_failed |= writer->code.count > UINT16_MAX;
    put_member(writer, to, access, name, descriptor, 1);
    put(writer, to, writer_text(writer, "Code"), 2);
    put(writer, to, 12 + writer->code.count + (writer->frame_count ? 6 + map_bytes : 0), 4);
    put(writer, to, max_stack, 2);
    put(writer, to, max_locals, 2);
    put(writer, to, writer->code.count, 4);
    put_bytes(writer, to, writer->code.items, writer->code.count);
    put(writer, to, 0, 2); /* handlers */
    put(writer, to, writer->frame_count > 0, 2);
    if (writer->frame_count) {
        put(writer, to, writer_text(writer, "StackMapTable"), 2);
        put(writer, to, map_bytes, 4);
        put(writer, to, writer->frame_count, 2);
    }
    for (unsigned i = 0; i < writer->frame_count; i++) {
        put(writer, to, SAME_FRAME_EXTENDED, 1);
        put(writer, to, writer->frames[i] - (i ? writer->frames[i - 1] + 1 : 0), 2);
    }
    writer->code.count = writer->frame_count = 0;
    writer->method_count++;
}

void writer_begin_class(struct class_writer *writer, const char *name, const char *interface)
{
    writer->this_class = writer_class(writer, name);
    put(writer, &writer->header, ACC_FINAL | ACC_SUPER | ACC_SYNTHETIC, 2);
    put(writer, &writer->header, writer->this_class, 2);
    put(writer, &writer->header, writer_class(writer, "java/lang/Object"), 2);
    put(writer, &writer->header, interface != NULL, 2);
    if (interface)
        put(writer, &writer->header, writer_class(writer, interface), 2);
}

struct bytes writer_finish(struct class_writer *writer)
{
    byte_vector file = { 0 };
    put(writer, &file, 0xcafebabe, 4);
    put(writer, &file, VERSION_NEWEST, 4);
    put(writer, &file, writer->constant_ends.count + 1, 2);
    put_bytes(writer, &file, writer->constants.items, writer->constants.count);
    put_bytes(writer, &file, writer->header.items, writer->header.count);
    put(writer, &file, writer->field_count, 2);
    put_bytes(writer, &file, writer->fields.items, writer->fields.count);
    put(writer, &file, writer->method_count, 2);
    put_bytes(writer, &file, writer->methods.items, writer->methods.count);
    put(writer, &file, 0, 2); /* attributes */
    void *parts[] = { writer->constants.items, writer->header.items, writer->fields.items,
                      writer->methods.items,   writer->code.items,   writer->constant_ends.items };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        free(parts[i]);
    if (!writer->has_failed)
        return (struct bytes){ file.items, file.count };
    free(file.items);
    return (struct bytes){ 0 };
}
