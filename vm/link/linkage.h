/* An isolate's classes, loaders and modules, as link/ keeps them. Private to link/.
 * Tables name a loader or a module by a number that is never used again in the isolate; the boot loader's is 0. */
#pragma once

#include "vm/link/resolve.h"
#include "vm/link/site.h"

/* A numbered loader or module. */
struct numbered {
    uint32_t number;
    ref *object; /* a weak global */
};

enum unloading_step {
    UNLOADING_DONE,
    UNLOADING_CLASSES,
    UNLOADING_ROOTS,
    UNLOADING_NUMBERS,
    UNLOADING_DICTIONARY, /* and four more tables */
    UNLOADING_SHAPES = UNLOADING_DICTIONARY + 5,
};

/* What is left of the classes that died last: see unloading.c. */
struct unloading {
    _Atomic unsigned step;
    size_t cursor, gap;   /* the second counts the nulls among the classes */
    uint32_t capacity;    /* of the table that the cursor is in */
    struct table numbers; /* of the dead loaders and modules */
    VECTOR(struct shape *) shapes;
};

struct linkage {
    pthread_mutex_t lock;           /* guards all below, and is never held across a safepoint */
    struct table dictionary;        /* (initiating loader, name) to shape */
    struct table constraints;       /* see constraints.c */
    struct table packages;          /* (loader, package) to the global that holds its named module */
    struct table reads;             /* (module, module) */
    struct table exports;           /* (module, module, package) */
    VECTOR(struct shape *) classes; /* all but the template's; while some are unloaded, nulls too */
    VECTOR(struct numbered) numbered;
    struct loading *loading;        /* see define.c */
    _Atomic bool has_appended_path; /* there is a boot class path */
    bool is_rehearsing;             /* see rehearsal.h */
    uint32_t last_number;
    uint64_t unloaded_count;
    struct unloading unloading;
    size_t unloadable_bytes, bytes_after_unloading; /* of the shapes of classes that are not permanent */
    uint32_t first_mortal_loader;
    _Atomic uint32_t initialisation_waiters;
};

static inline struct linkage *linkage_lock(struct thread *self)
{
    pthread_mutex_lock(&self->isolate->linkage->lock);
    return self->isolate->linkage;
}

static inline void linkage_unlock(struct thread *self)
{
    pthread_mutex_unlock(&self->isolate->linkage->lock);
}

/* Gives up a class's shape. Subtypes should go first, so that they are evicted before the shapes that they pin. */
void linkage_release(struct isolate *isolate, struct shape *shape, bool is_ending);

/* Unless they say otherwise, these fail with an exception pending. */

/* Gives a loader or module the number in its field at `offset`, if it has none. Returns its weak global if it is new.
 */
MUST_CHECK bool linkage_number(struct thread *self, handle object, uint32_t offset, ref **global);
/* Makes `object` live as long as `owner`, whose list is at `offset`. */
MUST_CHECK bool linkage_keep(struct thread *self, handle owner, uint32_t offset, handle object);
/* The same, but does nothing if at that instant the dictionary has `class`, which may be NULL. */
MUST_CHECK bool linkage_keep_unless_loaded(struct thread *self, handle owner, uint32_t offset, handle object,
                                           const struct table_key *class);
void *throw_metaspace(struct thread *self);

/* What an isolate pays for having a class: nothing for the JDK's own, but for those made on its behalf. */
static inline size_t shape_charge(const struct shape *shape)
{
    return (shape->flags & (SHAPE_TRUSTED | SHAPE_HIDDEN)) == SHAPE_TRUSTED ? 0 : shape->bytes;
}

static inline uint32_t loader_number(struct thread *self, handle loader)
{
    return loader ? FIELD(self, loader, known.ClassLoader_vm_number, uint32_t) : 0;
}

/* The boot, platform and application loaders, which live as long as the isolate. Throws nothing. */
bool loader_is_built_in(struct thread *self, handle loader);
/* Enters a class in a loader's dictionary. Returns the class that is then there, which may be an earlier one. */
struct shape *loader_record(struct thread *self, handle loader, struct shape *shape);
/* Makes `object` live as long as the loader. */
MUST_CHECK bool loader_keep(struct thread *self, handle loader, handle object);
/* Defines a class from -Xbootclasspath/a, or from the patches of `module`. NULL, with nothing pending, if there is
 * none. */
struct shape *boot_path_define(struct thread *self, const char *module, const char *name);

/* A mirror that no one else sees yet, and publishing it. Of two threads' mirrors for one shape the first stands. */
handle mirror_new(struct thread *self, const struct shape *shape, handle loader, handle module);
MUST_CHECK bool class_publish(struct thread *self, struct shape *shape, handle mirror);
/* Never unloaded. Throws nothing. */
bool class_is_permanent(struct thread *self, const struct shape *shape);
/* Makes `object` live as long as the class. */
MUST_CHECK bool class_keep(struct thread *self, const struct shape *shape, handle object);
/* Remembers an error under a key, and finds it again (NULL, with nothing pending, if there is none). */
void class_record_failure(struct thread *self, const struct shape *shape, int32_t key, handle error,
                          const struct table_key *unless_loaded);
handle class_recorded_failure(struct thread *self, const struct shape *shape, int32_t key);
MUST_CHECK bool class_verify(struct thread *self, struct shape *shape);

/* Requires the two classes' loaders to agree on each class in a descriptor. On a violation `*name` is a malloc'd copy
 * of the class's name, and nothing is pending. */
MUST_CHECK bool constraints_add(struct thread *self, const struct shape *first, const struct shape *second,
                                const char *descriptor, char **name);
/* Whether loaders could disagree on some class in a descriptor. */
bool constraints_apply_to(const char *descriptor);
enum constraint_result { CONSTRAINT_HOLDS, CONSTRAINT_VIOLATED, CONSTRAINT_NO_MEMORY };
/* With the lock held: a loader is about to record `shape` under its name. */
enum constraint_result constraints_settle(struct linkage *linkage, uint32_t loader, const struct shape *shape);
/* False for an entry that concerned only a dead loader or an unloaded class. */
bool constraints_need(const struct table_entry *entry, char *base, bool is_owner_dead);

/* The module of a loader's package: NULL, with nothing pending, before the module system is up. */
handle module_of_package(struct thread *self, handle loader, const char *package);
bool module_has_package(struct thread *self, handle loader, const char *package);
enum module_access { MODULE_ACCESSIBLE, MODULE_NOT_READ, MODULE_NOT_EXPORTED };
enum module_access module_access(struct thread *self, const struct shape *from, const struct shape *target);

/* Whether `from` may use a class; and a member of `holder` with these flags, named through `owner`. The second may load
 * a nest host, and so fail. */
bool access_to_class(struct thread *self, const struct shape *from, const struct shape *target);
bool access_to_member(struct thread *self, struct shape *from, const struct shape *owner, struct shape *holder,
                      uint16_t access);
/* What access to a member depends on, beyond the shapes. */
enum member_reach { REACH_ALWAYS, REACH_IN_PACKAGE, REACH_IN_NEST };
enum member_reach access_reach(const struct shape *from, const struct shape *owner, const struct shape *holder,
                               uint16_t access);
/* Throws the IllegalAccessError for a class that is out of reach; `role` is as "superclass", or NULL. */
void *throw_inaccessible_class(struct thread *self, const struct shape *from, const struct shape *target,
                               const char *role);

/* Resolution fails the same way each time (JVMS 5.4.3). The first throws again and returns true if it has failed under
 * this key before; the second remembers a pending LinkageError. */
bool resolution_failed_before(struct thread *self, const struct shape *from, int32_t key);
void resolution_has_failed(struct thread *self, const struct shape *from, int32_t key);

MUST_CHECK bool resolve_check_method_access(struct thread *self, const struct member_reference *reference,
                                            const struct method *method);

/* As resolve_constant, for a SITE_REFERENCE or a SITE_DYNAMIC_CONSTANT. */
handle dynamic_load_constant(struct thread *self, struct shape *holder, const struct site *site);
/* Links an invokedynamic or signature-polymorphic site, and returns the method in its slot. */
struct method *dynamic_link_site(struct thread *self, struct shape *holder, const struct site *site);
