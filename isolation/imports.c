#include "isolation/imports.h"
#include "isolation/belongings.h"
#include "isolation/descriptors.h"
#include "isolation/environment.h"
#include "isolation/ports.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const libraries[] = { "java", "nio", "net", "extnet" };
static const struct import *const tables[] = { belonging_imports, descriptor_imports, environment_imports,
                                               port_imports };

/* The JDK's lib/modules. */
static struct {
    const char *bytes;
    size_t length;
} image;

typedef void *replacer(const char *name);
static replacer replacement;

/* libnio looks some functions up as it starts. */
static void *find_symbol(void *library, const char *name)
{
    void *function = replacement(name);
    return function ? function : dlsym(library, name);
}

static void *replacement(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct import *import = tables[i]; import->name; import++)
            if (strcmp(import->name, name) == 0)
                return import->function;
    return strcmp(name, "dlsym") == 0 ? (void *)find_symbol : NULL;
}

/* libjimage reads through a descriptor of the server's, which an app's threads do not have. */
static ssize_t read_image(int descriptor UNUSED, void *buffer, size_t length, off_t position)
{
    size_t start = LESSER((size_t)position, image.length);
    length = LESSER(length, image.length - start);
    memcpy(buffer, image.bytes + start, length);
    return (ssize_t)length;
}

static void *image_replacement(const char *name)
{
    return strcmp(name, "pread") == 0 || strcmp(name, "pread64") == 0 ? read_image : NULL;
}

static bool map_image(const char *jdk_home)
{
    AUTO_FREE char *path = format_text("%s/lib/modules", jdk_home);
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    image.length = (size_t)lseek(file, 0, SEEK_END);
    image.bytes = mmap(NULL, image.length, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    return image.bytes != MAP_FAILED;
}

/* The loader has already made the section's addresses absolute. */
static uintptr_t dynamic_entry(const struct link_map *library, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = library->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static bool rebind_table(const struct link_map *library, Elf64_Sxword table_tag, Elf64_Sxword size_tag,
                         replacer *replace)
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_entry(library, DT_SYMTAB);
    const char *names = (const char *)dynamic_entry(library, DT_STRTAB);
    const Elf64_Rela *relocations = (const Elf64_Rela *)dynamic_entry(library, table_tag);
    for (size_t i = 0; i < dynamic_entry(library, size_tag) / sizeof *relocations; i++) {
        void *function = replace(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name);
        if (!function)
            continue;
        /* The page stays writable, since the library's own data may share it. */
        uintptr_t place = library->l_addr + relocations[i].r_offset;
        if (mprotect((void *)(place & ~(PAGE_BYTES - 1)), PAGE_BYTES, PROT_READ | PROT_WRITE) != 0)
            return false;
        *(void **)place = function;
    }
    return true;
}

static bool rebind(const char *jdk_home, const char *name, replacer *replace)
{
    AUTO_FREE char *path = format_text("%s/lib/lib%s.so", jdk_home, name);
    void *opened = path ? dlopen(path, RTLD_NOW) : NULL;
    struct link_map *library;
    return opened && dlinfo(opened, RTLD_DI_LINKMAP, (void *)&library) == 0 &&
           rebind_table(library, DT_JMPREL, DT_PLTRELSZ, replace) && rebind_table(library, DT_RELA, DT_RELASZ, replace);
}

bool imports_rebind(const char *jdk_home)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (!rebind(jdk_home, libraries[i], replacement))
            return false;
    return map_image(jdk_home) && rebind(jdk_home, "jimage", image_replacement);
}
