/* Classes: what a shape is in one isolate. Its state is a slot; its loader, module and statics are in its mirror.
 * A shape is valid to use while its class cannot be unloaded: keep a handle to the mirror, or to an instance. */
#pragma once

#include "vm/link/known.h"
#include "vm/runtime/handle.h"

enum class_state { CLASS_ABSENT, CLASS_LOADED, CLASS_LINKED, CLASS_INITIALISING, CLASS_FAILED, CLASS_INITIALISED };

static inline ref class_mirror_ref(char *base, const struct shape *shape)
{
    return *slot_address(base, shape->mirror_slot);
}

static inline handle class_mirror(struct thread *self, const struct shape *shape)
{
    return handle_new(self, class_mirror_ref(self->base, shape));
}

static inline struct shape *mirror_shape(struct thread *self, handle mirror)
{
    return (struct shape *)(uintptr_t)FIELD(self, mirror, known.Class_vm_shape, uint32_t);
}

static inline enum class_state class_state(char *base, const struct shape *shape)
{
    return __atomic_load_n(slot_address(base, shape->state_slot), __ATOMIC_ACQUIRE);
}

/* NULL for the boot loader. */
handle class_loader(struct thread *self, const struct shape *shape);
handle class_module(struct thread *self, const struct shape *shape);

/* All of these may run Java code, and fail with an exception pending. */
MUST_CHECK bool class_link(struct thread *self, struct shape *shape);
/* Also true while this very thread is initialising the class. */
MUST_CHECK bool class_initialise(struct thread *self, struct shape *shape);
struct shape *class_array_of(struct thread *self, struct shape *component);
struct shape *class_nest_host(struct thread *self, struct shape *shape);
/* Gives the isolate the class of a SHAPE_BOOT shape, which another isolate may have told native code about. */
MUST_CHECK bool class_adopt_boot(struct thread *self, struct shape *shape);

bool class_same_loader(struct thread *self, const struct shape *first, const struct shape *second);
bool class_same_package(struct thread *self, const struct shape *first, const struct shape *second);
/* As Class.getName gives it; malloc'd, or NULL. */
char *class_external_name(const struct shape *shape);

/* For the collector, in a pause in which it has zeroed mirror slots, and after which it reads no dead object. An
 * instance, or a frame of one of its methods, keeps a class's mirror alive. */
void classes_begin_unloading(struct isolate *isolate);
/* After that, from any thread and until it returns false: frees a little of what those classes had. */
bool classes_finish_unloading(struct isolate *isolate);
bool classes_are_unloading(const struct isolate *isolate);

/* Whether the slots of its sites may still hold what it had resolved. That also goes for a class being defined. */
static inline bool class_is_dying(char *base, const struct shape *shape)
{
    return !class_mirror_ref(base, shape) && class_state(base, shape) != CLASS_ABSENT;
}

/* Sets isolate->linkage, over the template's if there is one; and drops the isolate's hold on its shapes. */
MUST_CHECK bool classes_open(struct isolate *isolate);
void classes_close(struct isolate *isolate);
/* Gives an isolate that has no template the known classes and the primitives. */
MUST_CHECK bool classes_adopt_known(struct thread *self);

struct class_counts {
    uint64_t loaded, unloaded; /* since the isolate began, the template's included */
};

struct class_counts classes_count(struct isolate *isolate);
/* How far below the base the slots that have been handed out reach. */
size_t classes_slot_bytes(void);
/* Makes the present values of its static finals the ones that the compiler folds (see field_constant_offset). No code
 * that has folded earlier ones may be running. */
void class_fix_constants(struct thread *self, const struct shape *shape);
