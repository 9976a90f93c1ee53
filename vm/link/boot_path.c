/* The boot loader's classes from outside the JDK's image: -Xbootclasspath/a, --patch-module and agents' JARs. The class
 * library already finds resources there, so it reads these too. */
#include "vm/link/linkage.h"
#include "vm/link/loader.h"
#include "vm/runtime/call.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/strings.h"

#include <string.h>

static bool has_patches(const struct vm_options *options)
{
    for (size_t i = 0; i < options->properties.count; i++)
        if (strncmp(options->properties.items[i].name, "jdk.module.patch.", 17) == 0)
            return true;
    return false;
}

static bool is_worth_asking(struct thread *self, const char *module)
{
    const struct isolate *isolate = self->isolate;
    if (!*slot_address(self->base, SLOT_APP_LOADER))
        return false;
    return module ? has_patches(&isolate->options) : isolate->linkage->has_appended_path;
}

struct shape *boot_path_define(struct thread *self, const char *module, const char *name)
{
    if (!is_worth_asking(self, module))
        return NULL;
    HANDLE_SCOPE(self);
    AUTO_FREE char *resource = format_text("%s.class", name);
    handle resource_name = resource ? string_new(self, resource) : throw_metaspace(self);
    handle module_name = module && resource_name ? string_new(self, module) : NULL;
    handle stream = call_static_named(self, "jdk/internal/loader/BootLoader", "findResourceAsStream", NULL, module_name,
                                      resource_name)
                        .l;
    handle array = stream ? call_virtual_named(self, stream, "readAllBytes", "()[B").l : NULL;
    if (!array)
        return NULL;
    call_virtual_named(self, stream, "close", "()V");
    AUTO_FREE uint8_t *bytes = thread_failed(self) ? NULL : array_to_bytes(self, array);
    struct class_definition definition = { .name = name,
                                           .bytes = { bytes, array_length(self, array) },
                                           .may_exist = true };
    return bytes ? loader_define(self, &definition) : NULL;
}

bool loader_append_boot_path(struct thread *self, handle path)
{
    handle loader = call_static_named(self, "jdk/internal/loader/ClassLoaders", "bootLoader", NULL).l;
    if (call_virtual_named(self, loader, "hasClassPath", "()Z").z)
        call_virtual_named(self, loader, "appendClassPath", NULL, path);
    else
        call_virtual_named(
            self, loader, "setClassPath", NULL,
            call_constructor(self, "jdk/internal/loader/URLClassPath", "(Ljava/lang/String;Z)V", path, true));
    self->isolate->linkage->has_appended_path = true;
    return !thread_failed(self);
}
