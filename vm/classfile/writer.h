/* Writing the small class files that the VM makes for itself. A zeroed writer is ready for writer_begin_class.
 * Nothing here fails: a writer that has run out of memory or room says so at writer_finish. */
#pragma once

#include "vm/base/vector.h"
#include "vm/classfile/bytecode.h"
#include "vm/classfile/classfile.h"

typedef VECTOR(uint8_t) byte_vector;

struct class_writer {
    byte_vector constants, header, fields, methods, code;
    VECTOR(uint32_t) constant_ends; /* the second half of a long has none of its own, and repeats the first's */
    uint16_t this_class, field_count, method_count;
    uint16_t frames[2]; /* see writer_place_label */
    unsigned frame_count;
    bool has_failed;
};

/* A final, synthetic subclass of Object. `interface` may be NULL. */
void writer_begin_class(struct class_writer *writer, const char *name, const char *interface);
/* The malloc'd file, or no data. Either way the writer is spent. */
struct bytes writer_finish(struct class_writer *writer);

/* Each returns the index of a constant, which it adds if need be. */
uint16_t writer_text(struct class_writer *writer, const char *text);
uint16_t writer_string(struct class_writer *writer, const char *text, size_t length);
uint16_t writer_long(struct class_writer *writer, uint64_t value);
uint16_t writer_class(struct class_writer *writer, const char *name);
uint16_t writer_member(struct class_writer *writer, enum constant_tag tag, uint16_t holder, const char *name,
                       const char *descriptor);

void writer_add_field(struct class_writer *writer, uint16_t access, const char *name, const char *descriptor);
/* Makes a method of the code that has been written since the last. */
void writer_add_method(struct class_writer *writer, uint16_t access, const char *name, const char *descriptor,
                       unsigned max_stack, unsigned max_locals);

void writer_op(struct class_writer *writer, unsigned opcode);
/* With an operand of two bytes. */
void writer_op_with(struct class_writer *writer, enum opcode opcode, uint16_t operand);
/* `type` is a descriptor's first character. These return the slots that it takes. */
unsigned writer_load(struct class_writer *writer, char type, unsigned local);
unsigned writer_store(struct class_writer *writer, char type, unsigned local);
void writer_return(struct class_writer *writer, char type);
/* Calls a method of a class. */
void writer_call(struct class_writer *writer, enum opcode opcode, const char *holder, const char *name,
                 const char *descriptor);

/* A label lies ahead of its jumps, and a method has at most two. There, the stack is empty and the locals are the
 * method's arguments. A zeroed label has no jumps yet. */
struct writer_label {
    uint16_t last_jump; /* its operand's position; the operand holds that of the jump before */
};
void writer_jump(struct class_writer *writer, enum opcode opcode, struct writer_label *label);
void writer_place_label(struct class_writer *writer, const struct writer_label *label);
