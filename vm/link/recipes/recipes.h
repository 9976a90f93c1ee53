/* Recipes: the VM links the call sites that javac writes for lambdas, concatenation and records by itself. It writes a
 * hidden class with a plain static method for the site to call, so no bootstrap method runs and no method handle is
 * made. The class's shape, and so its compiled code, is shared like any other.
 *
 * A recipe takes only sites that the JDK would link without complaint, and loads the classes that the JDK would, in the
 * same order. It leaves every other site to the JDK, which also words the errors. */
#pragma once

#include "vm/classfile/writer.h"
#include "vm/link/loader.h"

#include <string.h>

/* The static method that a site calls. Reflection does not show it. */
#define RECIPE_ENTRY "sunda$entry"

struct recipe_site {
    struct thread *self;
    struct shape *holder;
    unsigned constant;
    const char *name, *descriptor;
    const struct index_list *arguments; /* the bootstrap's */
    handle appendix;                    /* a result: what to pass after the site's arguments, or NULL */
};

/* The method for an invokedynamic's constant. NULL, with nothing pending, if no recipe takes it. */
struct method *recipe_link(struct thread *self, struct shape *holder, unsigned constant, handle *appendix);

static inline bool method_is_recipe_entry(const struct method *method)
{
    return method->holder->flags & SHAPE_HIDDEN && strcmp(method_name(method), RECIPE_ENTRY) == 0;
}

/* The recipes themselves, with results as above. */
struct method *recipe_for_lambda(struct recipe_site *site);
struct method *recipe_for_concatenation(struct recipe_site *site);
struct method *recipe_for_record(struct recipe_site *site);

/* The constant of a bootstrap argument, or NULL if there is none of that kind. */
const union constant *recipe_argument(const struct recipe_site *site, unsigned index, enum constant_tag tag);
/* Starts a class in the holder's package, named after it. */
void recipe_begin_nestmate(const struct recipe_site *site, struct class_writer *writer, const char *suffix,
                           const char *interface);
/* Finishes the class, and defines and initialises it: as a nestmate of the holder, or as a trusted class of the boot
 * loader. NULL, with nothing pending, if it could not be written. */
struct shape *recipe_define(const struct recipe_site *site, struct class_writer *writer, bool is_nestmate);
/* The entry of such a class, which may be NULL. */
struct method *recipe_entry(const struct shape *shape);
