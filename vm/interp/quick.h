/* The interpreter's own form of bytecode. Every instruction stays at its index, and:
 * - operands are in the machine's byte order, and a constant's index has become a site's;
 * - what the class file already tells (a field's type, a constant's kind, a narrow result) is in the opcode. */
#pragma once

#include "vm/classfile/bytecode.h"

/* The order of the opcodes that come in one variant for each type. A float is moved as an int, a double as a long. */
#define QUICK_TYPES "ZBCSIJL"
enum { QUICK_TYPE_COUNT = 7, QUICK_NARROW_COUNT = 4 };

enum quick_constant { LOAD_NUMBER, LOAD_REFERENCE, LOAD_CLASS, LOAD_DYNAMIC, QUICK_CONSTANT_COUNT };

enum quick_opcode {
    QUICK_GET_STATIC = OPCODE_COUNT, /* these four are in the order of getstatic to putfield */
    QUICK_PUT_STATIC = QUICK_GET_STATIC + QUICK_TYPE_COUNT,
    QUICK_GET_FIELD = QUICK_PUT_STATIC + QUICK_TYPE_COUNT,
    QUICK_PUT_FIELD = QUICK_GET_FIELD + QUICK_TYPE_COUNT,
    QUICK_RETURN_NARROW = QUICK_PUT_FIELD + QUICK_TYPE_COUNT,
    QUICK_LDC = QUICK_RETURN_NARROW + QUICK_NARROW_COUNT,
    QUICK_LDC_WIDE = QUICK_LDC + QUICK_CONSTANT_COUNT, /* ldc_w and ldc2_w */
    QUICK_INVOKE_POLYMORPHIC = QUICK_LDC_WIDE + QUICK_CONSTANT_COUNT,
    QUICK_INVOKE_FROM_INTERFACE, /* invokespecial, at a site that checks its receiver */
    QUICK_SKIP,                  /* the last two bytes of a five-byte call, so that every call returns three bytes on */
    QUICK_END,
};
