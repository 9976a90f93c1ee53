/* Access control (JVMS 5.4.4). The JDK's own code was checked when it was built. */
#include "vm/link/describe.h"
#include "vm/link/linkage.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/strings.h"

#include <stdio.h>
#include <string.h>

bool access_to_class(struct thread *self, const struct shape *from, const struct shape *target)
{
    target = shape_element(target);
    if (from->flags & SHAPE_TRUSTED || from == target || !target->file)
        return true;
    if (target->access & ACC_PUBLIC)
        return module_access(self, from, target) == MODULE_ACCESSIBLE;
    return class_same_package(self, from, target);
}

enum member_reach access_reach(const struct shape *from, const struct shape *owner, const struct shape *holder,
                               uint16_t access)
{
    if (access & ACC_PUBLIC || from == holder || from->flags & SHAPE_TRUSTED)
        return REACH_ALWAYS;
    if (access & ACC_PRIVATE)
        return REACH_IN_NEST;
    bool is_inherited = access & ACC_PROTECTED && !shape_is_interface(from) && shape_is_subtype(from, holder) &&
                        (access & ACC_STATIC || shape_is_subtype(owner, from) || shape_is_subtype(from, owner));
    return is_inherited ? REACH_ALWAYS : REACH_IN_PACKAGE;
}

bool access_to_member(struct thread *self, struct shape *from, const struct shape *owner, struct shape *holder,
                      uint16_t access)
{
    enum member_reach reach = access_reach(from, owner, holder, access);
    if (reach != REACH_IN_NEST)
        return reach == REACH_ALWAYS || class_same_package(self, from, holder);
    const struct shape *host = class_nest_host(self, from);
    return host && host == class_nest_host(self, holder);
}

/* An unnamed module is told by its hash. */
static struct description identify_module(struct thread *self, const struct shape *shape)
{
    struct description description = describe_module(self, shape);
    handle module = class_module(self, shape);
    size_t length = strlen(description.text);
    if (!FIELD(self, module, known.Module_name, ref))
        snprintf(description.text + length, sizeof description.text - length, " @0x%x",
                 object_hash(self, deref(module)));
    return description;
}

void *throw_inaccessible_class(struct thread *self, const struct shape *from, const struct shape *target,
                               const char *role)
{
    const char *error = "java/lang/IllegalAccessError";
    target = shape_element(target);
    if (!(target->access & ACC_PUBLIC) && role)
        return throw_new(self, error, "class %s cannot access its %s%s %s (%s)", describe_class(from).text,
                         (target->access & (ACC_ABSTRACT | ACC_INTERFACE)) == ACC_ABSTRACT ? "abstract " : "", role,
                         describe_class(target).text, describe_origins(self, from, target).text);
    if (!(target->access & ACC_PUBLIC))
        return throw_new(self, error, "failed to access class %s from class %s (%s)", describe_class(target).text,
                         describe_class(from).text, describe_origins(self, target, from).text);
    struct description reader = identify_module(self, from), owner = identify_module(self, target);
    AUTO_FREE char *package = text_replace(strdup(target->package), '/', '.');
    AUTO_FREE char *reason =
        module_access(self, from, target) == MODULE_NOT_READ
            ? format_text("%s does not read %s", reader.text, owner.text)
            : format_text("%s does not export %s to %s", owner.text, package ? package : "", reader.text);
    return throw_new(self, error, "%s%sclass %s (in %s) cannot access class %s (in %s) because %s", role ? role : "",
                     role ? " access check failed: " : "", describe_class(from).text, reader.text,
                     describe_class(target).text, owner.text, reason ? reason : "it is not exported");
}
