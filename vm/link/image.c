#include "vm/link/image.h"

#include <dlfcn.h>
#include <stdlib.h>

static struct {
    void *file;
    const char *(*package_to_module)(void *file, const char *package);
    int64_t (*find_resource)(void *file, const char *module, const char *version, const char *name, int64_t *size);
    int64_t (*get_resource)(void *file, int64_t location, char *buffer, int64_t size);
    image_editor *editor;
} image;

char *image_open(const char *home)
{
    AUTO_FREE char *library_path = format_text("%s/lib/libjimage.so", home);
    AUTO_FREE char *image_path = format_text("%s/lib/modules", home);
    void *library = dlopen(library_path, RTLD_NOW);
    if (!library)
        return format_text("%s", dlerror());
    void *(*open_image)(const char *path, int32_t *error) = dlsym(library, "JIMAGE_Open");
    image.package_to_module = dlsym(library, "JIMAGE_PackageToModule");
    image.find_resource = dlsym(library, "JIMAGE_FindResource");
    image.get_resource = dlsym(library, "JIMAGE_GetResource");
    if (!open_image || !image.package_to_module || !image.find_resource || !image.get_resource)
        return format_text("%s is not the libjimage of a JDK 25", library_path);
    int32_t error;
    image.file = open_image(image_path, &error);
    return image.file ? NULL : format_text("cannot open the JDK's image %s", image_path);
}

const char *image_package_module(const char *package)
{
    return image.package_to_module(image.file, package);
}

struct bytes image_read_class(const char *module, const char *name)
{
    AUTO_FREE char *resource = format_text("%s.class", name);
    int64_t size = 0;
    int64_t location = resource ? image.find_resource(image.file, module, "25", resource, &size) : 0;
    char *data = location ? malloc(size) : NULL;
    if (data)
        image.get_resource(image.file, location, data, size);
    struct bytes file = { (uint8_t *)data, (uint32_t)size };
    return image.editor ? image.editor(name, file) : file;
}

void image_set_editor(image_editor *editor)
{
    image.editor = editor;
}
