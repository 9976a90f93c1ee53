/* Classes that the command line gives the boot loader: -Xbootclasspath/a and --patch-module. JARs are read through the
 * JDK's libzip. */
#include "vm/link/linkage.h"
#include "vm/runtime/vm.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CLASS_BYTES = 64 << 20 };

static struct bytes read_from_folder(const char *folder, const char *resource)
{
    AUTO_FREE char *path = format_text("%s/%s", folder, resource);
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return (struct bytes){ 0 };
    struct stat status;
    uint8_t *data = fstat(file, &status) == 0 && status.st_size <= MAX_CLASS_BYTES ? malloc(status.st_size + 1) : NULL;
    ssize_t length = data ? read(file, data, status.st_size) : 0;
    close(file);
    return (struct bytes){ data, GREATER(length, 0) };
}

static struct bytes read_from_jar(const char *jar, const char *resource)
{
    AUTO_FREE char *library_path = format_text("%s/lib/libzip.so", vm_jdk_home());
    void *library = library_path ? dlopen(library_path, RTLD_NOW) : NULL;
    if (!library)
        return (struct bytes){ 0 };
    void *(*zip_open)(const char *, char **) = dlsym(library, "ZIP_Open");
    void *(*zip_find)(void *, const char *, jint *, jint *) = dlsym(library, "ZIP_FindEntry");
    jboolean (*zip_read)(void *, void *, uint8_t *, char *) = dlsym(library, "ZIP_ReadEntry");
    void (*zip_close)(void *) = dlsym(library, "ZIP_Close");
    char *problem = NULL;
    void *zip = zip_open(jar, &problem);
    if (!zip)
        return (struct bytes){ 0 };
    jint size = 0, name_length = 0;
    void *entry = zip_find(zip, resource, &size, &name_length);
    uint8_t *data = entry && size >= 0 && size <= MAX_CLASS_BYTES ? malloc(size + name_length + 1) : NULL;
    if (data && !zip_read(zip, entry, data, (char *)data + size))
        size = 0;
    zip_close(zip);
    return (struct bytes){ data, size };
}

static struct bytes read_from_path(const char *path, const char *name)
{
    AUTO_FREE char *resource = format_text("%s.class", name);
    AUTO_FREE char *entries = strdup(path);
    struct bytes bytes = { 0 };
    for (char *rest = entries; resource && rest && !bytes.data;) {
        const char *entry = strsep(&rest, ":");
        struct stat status;
        if (stat(entry, &status) == 0)
            bytes = S_ISDIR(status.st_mode) ? read_from_folder(entry, resource) : read_from_jar(entry, resource);
    }
    return bytes;
}

struct bytes boot_path_read(const struct vm_options *options, const char *patched_module, const char *name)
{
    struct bytes bytes = { 0 };
    for (size_t i = 0; !patched_module && !bytes.data && i < options->boot_class_path.count; i++)
        bytes = read_from_path(options->boot_class_path.items[i], name);
    for (size_t i = 0; patched_module && !bytes.data && i < options->properties.count; i++) {
        const struct property *property = &options->properties.items[i];
        size_t length = strlen(patched_module);
        if (strncmp(property->name, "jdk.module.patch.", 17) == 0 &&
            strncmp(property->value, patched_module, length) == 0 && property->value[length] == '=')
            bytes = read_from_path(property->value + length + 1, name);
    }
    return bytes;
}
