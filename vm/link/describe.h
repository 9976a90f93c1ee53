/* Classes and members in the words of HotSpot's messages. A result is a temporary: use its `text` in the same
 * expression. None of these is a safepoint. Text that is too long is cut. */
#pragma once

#include "vm/link/shape.h"

#include <jni.h>

struct thread;

struct description {
    char text[640];
};

struct description describe_class(const struct shape *shape); /* java.lang.String */
struct description describe_type(const char *descriptor);     /* java.lang.String[] */
struct description describe_signature(const struct shape *holder, const char *name, const char *descriptor);
struct description describe_method(const struct method *method);                    /* 'void p.C.run(int)' */
struct description describe_loader(struct thread *self, jobject loader);            /* 'app' */
struct description describe_module(struct thread *self, const struct shape *shape); /* module java.base */
/* "C is in unnamed module of loader 'app'" */
struct description describe_origin(struct thread *self, const struct shape *shape);
/* The same for two classes, in one clause if they are in one module. */
struct description describe_origins(struct thread *self, const struct shape *first, const struct shape *second);
/* describe_origin, and the loader's parent if the loader is the program's own. */
struct description describe_lineage(struct thread *self, const struct shape *shape);
/* ", (why)" if either class was refused by the nest host that it names, and else nothing. */
struct description describe_broken_nests(struct thread *self, const struct shape *first, const struct shape *second);
/* "class", "abstract class" or "interface" */
const char *describe_kind(const struct shape *shape);
