/* Resolution of symbolic references, with access checks and loader constraints (JVMS 5.4.3, 5.4.4).
 * All of it may run Java code, and fails with an exception pending. `from` is the class that holds the reference. */
#pragma once

#include "vm/classfile/descriptor.h"
#include "vm/link/class.h"

struct member_reference {
    struct shape *from;  /* NULL: check neither access nor constraints */
    struct shape *owner; /* the class that the reference names */
    const char *name, *descriptor;
    bool skip_access; /* but do check the constraints */
};

struct shape *resolve_class(struct thread *self, struct shape *from, unsigned constant);
MUST_CHECK bool resolve_check_class_access(struct thread *self, struct shape *from, struct shape *target);

struct field *resolve_field(struct thread *self, const struct member_reference *reference);
/* As for a Method constant, or with `in_interface` an InterfaceMethod. Signature-polymorphic names are not found. */
struct method *resolve_method(struct thread *self, const struct member_reference *reference, bool in_interface);
/* The method that invokespecial runs for a resolved one. */
struct method *resolve_special(struct thread *self, const struct member_reference *reference, struct method *resolved);

/* Whether `owner` declares a signature-polymorphic method of that name (JVMS 2.9.3). Throws nothing. */
bool resolve_is_polymorphic(const struct shape *owner, const char *name);
/* invokeBasic or a linkTo method for a descriptor; NULL, with nothing pending, for any other name. */
struct method *resolve_handle_intrinsic(const char *name, const char *descriptor);

/* Any constant that ldc can load, with a primitive in its box. A dynamic constant may be NULL with nothing pending. */
handle resolve_constant(struct thread *self, struct shape *from, unsigned constant);
/* The class of the field descriptor that starts at `type`, which `from` must have access to. */
struct shape *resolve_type(struct thread *self, struct shape *from, const char *type);

struct signature {
    struct shape *result;
    unsigned count;
    struct shape *parameters[MAX_PARAMETER_SLOTS + 1];
};

/* The classes of a method descriptor, from left to right. */
MUST_CHECK bool resolve_signature(struct thread *self, struct shape *from, const char *descriptor,
                                  struct signature *signature);
/* The java.lang.invoke.MethodType of a descriptor. */
handle resolve_method_type(struct thread *self, struct shape *from, const char *descriptor);
