/* An object's id is its reference. A name's id is its address. All numbers are big-endian. */
#include "vm/gc/dump.h"

#include "vm/gc/gc.h"
#include "vm/gc/root_walk.h"
#include "vm/link/class.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ID_BYTES = 8, NO_TRACE = 1, MAX_RECORD_BYTES = INT32_MAX - 64 };
enum record { RECORD_NAME = 0x01, RECORD_CLASS = 0x02, RECORD_TRACE = 0x05, RECORD_SEGMENT = 0x1c, RECORD_END = 0x2c };
enum item {
    ITEM_STICKY_CLASS = 0x05,
    ITEM_THREAD = 0x08,
    ITEM_CLASS = 0x20,
    ITEM_INSTANCE = 0x21,
    ITEM_OBJECT_ARRAY = 0x22,
    ITEM_PRIMITIVE_ARRAY = 0x23,
    ITEM_ROOT = 0xff,
};

struct dump {
    struct ref_visitor visitor;
    char *base;
    FILE *file;
    uint32_t class_count;
};

static void put(struct dump *dump, uint64_t value, unsigned bytes)
{
    while (bytes--)
        putc_unlocked((int)(value >> bytes * 8 & 0xff), dump->file);
}

static void put_id(struct dump *dump, uint64_t id)
{
    put(dump, id, ID_BYTES);
}

static void put_class_id(struct dump *dump, const struct shape *shape)
{
    put_id(dump, shape ? class_mirror_ref(dump->base, shape) : 0);
}

static void begin_record(struct dump *dump, enum record tag, size_t bytes)
{
    put(dump, tag, 1);
    put(dump, 0, 4);
    put(dump, bytes, 4);
}

/* Each item has a segment to itself, so that nothing need be buffered. `bytes` follow its id. */
static void begin_item(struct dump *dump, enum item tag, ref id, size_t bytes)
{
    begin_record(dump, RECORD_SEGMENT, 1 + ID_BYTES + bytes);
    put(dump, tag, 1);
    put_id(dump, id);
}

static unsigned value_bytes(char type)
{
    return type == 'L' ? ID_BYTES : 1U << type_shift(type);
}

static void put_type(struct dump *dump, char type)
{
    static const char codes[] = "..L.ZCFDBSIJ";
    put(dump, strchr(codes, type) - codes, 1);
}

static void put_value(struct dump *dump, char type, const char *place)
{
    uint64_t value = 0;
    memcpy(&value, place, 1U << type_shift(type));
    put(dump, value, value_bytes(type));
}

static const struct shape *mirrored(const struct dump *dump, ref object)
{
    if (object_shape(dump->base, object)->kind != SHAPE_MIRROR)
        return NULL;
    const struct shape *shape =
        (struct shape *)(uintptr_t) * (uint32_t *)((char *)object_address(dump->base, object) + known.Class_vm_shape);
    return shape->kind == SHAPE_PRIMITIVE ? NULL : shape;
}

static void put_name(struct dump *dump, const char *name)
{
    begin_record(dump, RECORD_NAME, ID_BYTES + strlen(name));
    put_id(dump, (uintptr_t)name);
    fputs_unlocked(name, dump->file);
}

static void name_class(struct ref_visitor *visitor, ref *place)
{
    struct dump *dump = (struct dump *)visitor;
    const struct shape *shape = mirrored(dump, *place);
    if (!shape)
        return;
    put_name(dump, shape->name);
    for (uint32_t i = 0; i < shape->field_count; i++)
        put_name(dump, shape->fields[i].info->name);
    begin_record(dump, RECORD_CLASS, 8 + 2 * ID_BYTES);
    put(dump, ++dump->class_count, 4);
    put_id(dump, *place);
    put(dump, NO_TRACE, 4);
    put_id(dump, (uintptr_t)shape->name);
}

static void put_fields(struct dump *dump, const struct shape *shape, const char *mirror, uint16_t static_flag)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < shape->field_count; i++)
        count += (shape->fields[i].access & ACC_STATIC) == static_flag;
    put(dump, count, 2);
    for (const struct field *field = shape->fields; field < shape->fields + shape->field_count; field++) {
        if ((field->access & ACC_STATIC) != static_flag)
            continue;
        put_id(dump, (uintptr_t)field->info->name);
        put_type(dump, field->type);
        if (static_flag)
            put_value(dump, field->type, mirror + field->offset);
    }
}

static size_t instance_value_bytes(const struct shape *shape)
{
    size_t bytes = 0;
    for (; shape; shape = shape->super)
        for (uint32_t i = 0; i < shape->field_count; i++)
            bytes += shape->fields[i].access & ACC_STATIC ? 0 : value_bytes(shape->fields[i].type);
    return bytes;
}

static void put_class(struct ref_visitor *visitor, ref *place)
{
    struct dump *dump = (struct dump *)visitor;
    ref object = *place;
    const struct shape *shape = mirrored(dump, object);
    if (!shape)
        return;
    const char *mirror = object_address(dump->base, object);
    size_t bytes = 4 + 6 * ID_BYTES + 4 + 3 * 2;
    for (uint32_t i = 0; i < shape->field_count; i++)
        bytes += ID_BYTES + 1 + (shape->fields[i].access & ACC_STATIC ? value_bytes(shape->fields[i].type) : 0);
    begin_item(dump, ITEM_CLASS, object, bytes);
    put(dump, NO_TRACE, 4);
    put_class_id(dump, shape->super);
    put_value(dump, 'L', mirror + known.Class_classLoader);
    put_id(dump, 0); /* signers */
    put_value(dump, 'L', mirror + known.Class_protectionDomain);
    put_id(dump, 0);
    put_id(dump, 0);
    put(dump, instance_value_bytes(shape), 4);
    put(dump, 0, 2); /* constants */
    put_fields(dump, shape, mirror, ACC_STATIC);
    put_fields(dump, shape, mirror, 0);
    if (shape->flags & SHAPE_BOOT)
        begin_item(dump, ITEM_STICKY_CLASS, object, 0);
}

static void put_instance(struct dump *dump, ref object, const struct shape *shape)
{
    size_t bytes = instance_value_bytes(shape);
    begin_item(dump, ITEM_INSTANCE, object, 8 + ID_BYTES + bytes);
    put(dump, NO_TRACE, 4);
    put_class_id(dump, shape);
    put(dump, bytes, 4);
    for (; shape; shape = shape->super)
        for (const struct field *field = shape->fields; field < shape->fields + shape->field_count; field++)
            if (!(field->access & ACC_STATIC))
                put_value(dump, field->type, (char *)object_address(dump->base, object) + field->offset);
}

/* An array that no record can hold is cut short. */
static void put_array(struct dump *dump, ref object, const struct shape *shape)
{
    const char *array = object_address(dump->base, object);
    char type = shape->component->type;
    size_t length = LESSER(*(uint32_t *)(array + ARRAY_LENGTH), MAX_RECORD_BYTES / value_bytes(type));
    begin_item(dump, type == 'L' ? ITEM_OBJECT_ARRAY : ITEM_PRIMITIVE_ARRAY, object,
               8 + (type == 'L' ? ID_BYTES : 1) + length * value_bytes(type));
    put(dump, NO_TRACE, 4);
    put(dump, length, 4);
    if (type == 'L')
        put_class_id(dump, shape);
    else
        put_type(dump, type);
    for (size_t i = 0; i < length; i++)
        put_value(dump, type, array + array_data_offset(shape->element_shift) + (i << shape->element_shift));
}

static void put_object(struct ref_visitor *visitor, ref *place)
{
    struct dump *dump = (struct dump *)visitor;
    const struct shape *shape = object_shape(dump->base, *place);
    if (shape_is_array(shape))
        put_array(dump, *place, shape);
    else if (!mirrored(dump, *place))
        put_instance(dump, *place, shape);
}

static void put_root(struct ref_visitor *visitor, ref *place)
{
    if (*place)
        begin_item((struct dump *)visitor, ITEM_ROOT, *place, 0);
}

static void put_heap(struct dump *dump, struct isolate *isolate)
{
    static const char format[] = "JAVA PROFILE 1.0.2";
    fwrite_unlocked(format, 1, sizeof format, dump->file);
    put(dump, ID_BYTES, 4);
    put(dump, time(NULL) * 1000, 8);
    dump->visitor.visit = name_class;
    gc_walk(isolate->heap, &dump->visitor);
    begin_record(dump, RECORD_TRACE, 12);
    put(dump, NO_TRACE, 4);
    put(dump, 0, 8); /* no thread, and no frames */

    /* Readers want a class before its instances. */
    dump->visitor.visit = put_class;
    gc_walk(isolate->heap, &dump->visitor);
    dump->visitor.visit = put_object;
    gc_walk(isolate->heap, &dump->visitor);
    uint32_t serial = 0;
    for (const struct thread *thread = isolate->threads; thread; thread = thread->next) {
        if (thread->carrier) {
            begin_item(dump, ITEM_THREAD, thread->carrier, 8);
            put(dump, ++serial, 4);
            put(dump, NO_TRACE, 4);
        }
    }
    dump->visitor.visit = put_root;
    isolate_visit_threads(isolate, &dump->visitor);
    gc_visit_roots(isolate->heap, ROOTS_STRONG, &dump->visitor);
    begin_record(dump, RECORD_END, 0);
}

void heap_dump_to(struct thread *self, FILE *file)
{
    struct dump dump = { .base = self->base, .file = file };
    safepoint_begin(self);
    gc_collect(self->isolate->heap, COLLECT_PACKED, "Heap Dump Initiated GC");
    put_heap(&dump, self->isolate);
    gc_resume(self);
}

int heap_dump(struct thread *self, const char *path)
{
    /* A heap holds secrets, and an earlier dump is not to be lost. */
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file) {
        int error = errno;
        if (descriptor >= 0)
            close(descriptor);
        return error;
    }
    heap_dump_to(self, file);
    bool has_failed = ferror(file);
    return fclose(file) != 0 || has_failed ? errno : 0;
}
