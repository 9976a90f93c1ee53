/* Builds class files for tests from text. Each word of a text writes some bytes:
 *
 *   iload_0   an opcode            7  w7  i7   a number in one, two or four bytes
 *   name:     defines a label      @name       its position in the code (two bytes)
 *   >name     a jump to it (2)     >>name      the same in four bytes        pad   aligns a switch
 *   { ... }   the enclosed bytes, after their length in four bytes
 *   U=text  C=class  S=string  I=7  J=7  N=name:type  F=class.name:type  M=...  IM=...
 *             the two-byte index of a Utf8, Class, String, Integer, Long, NameAndType, Field, Method or InterfaceMethod
 */
#pragma once

#include "vm/classfile/classfile.h"

/* A class T with one method. What is left out has a harmless default; tables start with their count. */
struct class_text {
    unsigned version, minor_version; /* 69 */
    const char *constant;            /* the bytes of one more constant, which comes last */
    const char *header;              /* flags, this, super and interfaces: public class T extends p/Base */
    const char *fields;
    const char *methods; /* replaces the one method */
    const char *method;  /* its flags, name and descriptor: static void m() */
    const char *limits;  /* max_stack and max_locals: 8 and 8 */
    const char *code;    /* return */
    const char *handlers;
    const char *stack_map; /* the body of a StackMapTable, in place of `code_attributes` */
    const char *code_attributes;
    const char *attributes;
};

/* Both results hold until the next class is written. */
struct bytes write_class(const struct class_text *text);
uint32_t written_label(const char *name);

/* Fails the test unless the class parses. */
struct classfile *parse_written_class(const struct class_text *text);

/* Fails the test unless "TYPE: MESSAGE" contains `expected`. NULL stands for success on both sides. */
void assert_outcome(const char *case_name, const struct class_error *error, const char *expected);

/* A malloc'd text: `before`, `count` copies of `pattern` with each # replaced by the copy's number, and `after`. */
char *repeat_text(const char *before, const char *pattern, unsigned count, const char *after);
