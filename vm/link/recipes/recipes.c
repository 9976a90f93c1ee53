#include "vm/link/recipes/recipes.h"

#include "vm/jdk/jdk.h"
#include "vm/runtime/objects.h"

#include <stdio.h>

#define LOOKUP_AND_NAME "(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;"
#define METHOD_TYPE "Ljava/lang/invoke/MethodType;"
#define METHOD_HANDLE "Ljava/lang/invoke/MethodHandle;"
#define GIVES_CALL_SITE ")Ljava/lang/invoke/CallSite;"

static const struct recipe {
    const char *holder, *name, *descriptor;
    struct method *(*link)(struct recipe_site *site);
} recipes[] = {
    { "java/lang/invoke/LambdaMetafactory", "metafactory",
      LOOKUP_AND_NAME METHOD_TYPE METHOD_TYPE METHOD_HANDLE METHOD_TYPE GIVES_CALL_SITE, recipe_for_lambda },
    { "java/lang/invoke/StringConcatFactory", "makeConcatWithConstants",
      LOOKUP_AND_NAME METHOD_TYPE "Ljava/lang/String;[Ljava/lang/Object;" GIVES_CALL_SITE, recipe_for_concatenation },
    { "java/lang/runtime/ObjectMethods", "bootstrap",
      LOOKUP_AND_NAME "Ljava/lang/invoke/TypeDescriptor;Ljava/lang/Class;Ljava/lang/String;[" METHOD_HANDLE
                      ")Ljava/lang/Object;",
      recipe_for_record },
};

static const struct recipe *find_recipe(const struct classfile *file, unsigned handle_constant)
{
    unsigned member = file->constants[handle_constant].second;
    if (file->constants[handle_constant].first != REF_INVOKE_STATIC || file->tags[member] != CONSTANT_METHOD)
        return NULL;
    for (const struct recipe *recipe = recipes; recipe < recipes + COUNT_OF(recipes); recipe++)
        if (strcmp(recipe->holder, constant_member_class(file, member)) == 0 &&
            strcmp(recipe->name, constant_member_name(file, member)) == 0 &&
            strcmp(recipe->descriptor, constant_member_descriptor(file, member)) == 0)
            return recipe;
    return NULL;
}

/* An agent may have changed the bootstrap methods, and these properties ask things of them. */
static bool is_bootstrap_watched(struct thread *self)
{
    const struct vm_options *options = &self->isolate->options;
    return jdk_wants_classes(self) || options_property(options, "jdk.invoke.LambdaMetafactory.dumpProxyClassFiles") ||
           options_property(options, "jdk.internal.lambda.disableEagerInitialization");
}

struct method *recipe_link(struct thread *self, struct shape *holder, unsigned constant, handle *appendix)
{
    const struct classfile *file = holder->file;
    const struct bootstrap_method *bootstrap = &file->bootstraps[file->constants[constant].first];
    const struct recipe *recipe = find_recipe(file, bootstrap->handle);
    /* Another class cannot name a hidden one. */
    if (!recipe || holder->flags & SHAPE_HIDDEN || holder->original || is_bootstrap_watched(self))
        return NULL;
    struct recipe_site site = {
        .self = self,
        .holder = holder,
        .constant = constant,
        .name = constant_member_name(file, constant),
        .descriptor = constant_member_descriptor(file, constant),
        .arguments = &bootstrap->arguments,
    };
    struct method *method = recipe->link(&site);
    *appendix = site.appendix;
    return method;
}

const union constant *recipe_argument(const struct recipe_site *site, unsigned index, enum constant_tag tag)
{
    const struct classfile *file = site->holder->file;
    bool fits = index < site->arguments->count && file->tags[site->arguments->items[index]] == tag;
    return fits ? &file->constants[site->arguments->items[index]] : NULL;
}

void recipe_begin_nestmate(const struct recipe_site *site, struct class_writer *writer, const char *suffix,
                           const char *interface)
{
    AUTO_FREE char *name = format_text("%s%s", site->holder->name, suffix);
    writer->has_failed |= !name;
    writer_begin_class(writer, name ? name : "", interface);
}

struct shape *recipe_define(const struct recipe_site *site, struct class_writer *writer, bool is_nestmate)
{
    struct thread *self = site->self;
    /* With bytes of its own, a site gets the same shape in every isolate, in whatever order sites are linked. */
    writer_long(writer,
                (uint64_t)site->holder->content_hash << 32 | hash_text(site->holder->name) << 16 | site->constant);
    struct class_definition definition = {
        .bytes = writer_finish(writer),
        .source = "__VM_Recipe__",
        .is_hidden = true,
        .reads_vm_annotations = !is_nestmate,
    };
    AUTO_FREE void *bytes = (void *)definition.bytes.data;
    if (!bytes)
        return NULL;
    if (is_nestmate) {
        definition.loader = class_loader(self, site->holder);
        definition.protection_domain = field_get(self, class_mirror(self, site->holder), known.Class_protectionDomain);
        definition.lookup = site->holder;
        definition.is_nestmate = definition.is_strong = true;
    }
    struct shape *shape = loader_define(self, &definition);
    return shape && class_initialise(self, shape) ? shape : NULL;
}

struct method *recipe_entry(const struct shape *shape)
{
    return shape ? shape_declared_method(shape, RECIPE_ENTRY, NULL) : NULL;
}
