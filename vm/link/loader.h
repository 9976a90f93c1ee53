/* Loading and defining classes (JVMS 5.3). A NULL loader is the boot loader. Names are as in class files.
 * Unless it says otherwise a function may run Java code, and returns NULL with an exception pending. */
#pragma once

#include "vm/link/class.h"

/* Loads a class or array class, with `loader` as its initiating loader. What is not found gives
 * ClassNotFoundException from loader_find, and NoClassDefFoundError from loader_load. */
struct shape *loader_find(struct thread *self, handle loader, const char *name);
struct shape *loader_load(struct thread *self, handle loader, const char *name);
/* The class of the field descriptor that starts at `type`; primitives and void too. */
struct shape *loader_load_type(struct thread *self, handle loader, const char *type);
/* NULL with nothing pending if the boot loader has no such class. */
struct shape *loader_find_boot(struct thread *self, const char *name);
/* The class recorded under this loader and name, or NULL. Runs no Java code and throws nothing. */
struct shape *loader_find_loaded(struct thread *self, handle loader, const char *name);

struct class_definition {
    handle loader, protection_domain;
    const char *name; /* the expected one, or NULL. A hidden class takes this name, whatever its file says. */
    struct bytes bytes;
    const char *source;   /* where it came from, or NULL */
    struct shape *lookup; /* the class of the Lookup that defines it, or NULL */
    bool is_hidden, is_nestmate, is_strong, reads_vm_annotations;
    bool may_exist; /* if the loader has the class already, that is the result and no error */
    handle class_data;
};

/* The new class's mirror is in a handle of the caller's scope. */
struct shape *loader_define(struct thread *self, const struct class_definition *definition);

/* The packages from which the boot loader has defined classes: a String[] of names, and where one came from (a String,
 * or NULL with nothing pending). */
handle loader_boot_packages(struct thread *self);
handle loader_boot_package_location(struct thread *self, const char *package);

MUST_CHECK bool loader_append_boot_path(struct thread *self, handle path);
/* A Class[] of the classes recorded under a loader, or else of all the isolate's. */
handle loader_list_classes(struct thread *self, handle loader, bool all);
