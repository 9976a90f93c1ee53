/* The process's shapes: finding one again, and keeping it while it is wanted. Private to link/.
 *
 * A shape's `users` are the isolates that have its class. With none it waits in a bounded least-recently-used list.
 * Its `pins` keep its memory: one for being findable, one for each direct subtype, and those of compiled code.
 * An array's shape lives as long as its element's. Boot shapes are not counted, and stay. */
#pragma once

#include "vm/link/shape_build.h"

/* The shape of a class in the JDK's image, for the boot loader. NULL if there is none, or with `error->type` set. */
struct shape *shape_cache_boot(const char *name, struct class_error *error);
/* Makes component->array if need be. NULL when memory is short. */
struct shape *shape_cache_array(struct shape *component);
MUST_CHECK bool shape_cache_make_primitives(void);

/* A class file on its way to a shape. */
struct shape_request {
    struct bytes bytes;
    const char *name; /* for messages */
    unsigned parse_options;
    uint32_t hash;
    const struct classfile *file; /* `parsed`, or the file of `model` */
    struct classfile *parsed;
    struct shape *model; /* a pinned shape with the same bytes */
};

/* Sets `file`, parsing the bytes only if no shape has them. */
MUST_CHECK bool shape_request_open(struct shape_request *request, struct class_error *error);
/* A shape for these bytes and this recipe that the isolate does not have yet. It becomes the isolate's: it has one more
 * user, and its state there is CLASS_LOADED. */
struct shape *shape_request_claim(struct shape_request *request, const struct shape_recipe *recipe, char *base,
                                  struct class_error *error);
void shape_request_close(struct shape_request *request);

/* An isolate has dropped the class: as it ends, or while it lives on. */
void shape_cache_release(struct shape *shape, bool is_ending);
/* After an isolate has released all of its shapes. */
void shape_cache_note_ending(void);
