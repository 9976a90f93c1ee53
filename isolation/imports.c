#include "isolation/imports.h"
#include "isolation/belongings.h"
#include "isolation/children.h"
#include "isolation/descriptors.h"
#include "isolation/environment.h"
#include "isolation/idle_waits.h"
#include "isolation/lookups.h"
#include "isolation/neighbours.h"
#include "isolation/own_libraries.h"
#include "isolation/ports.h"
#include "isolation/sandbox/files.h"
#include "isolation/sandbox/network.h"
#include "isolation/sandbox/refusals.h"
#include "isolation/transfers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *const libraries[] = { "java", "nio", "net", "extnet", "prefs" };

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

static void *find_in(const struct import *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->function;
}

static void *common_replacement(const char *name)
{
    const struct import *const tables[] = { descriptor_imports, environment_imports, port_imports,   network_imports,
                                            refusal_imports,    neighbour_imports,   lookup_imports, transfer_imports,
                                            children_imports,   idle_wait_imports };
    void *function = NULL;
    for (size_t i = 0; i < COUNT_OF(tables) && !function; i++)
        function = find_in(tables[i], name);
    return function;
}

/* Belongings are listed only for the libraries whose use of them is known. */
static void *replacement(const char *name)
{
    void *function = strcmp(name, "dlsym") == 0 ? find_symbol : find_in(belonging_imports, name);
    function = function ? function : find_in(file_imports, name);
    return function ? function : common_replacement(name);
}

static void *canonical_path_replacement(const char *name)
{
    return find_in(canonical_path_imports, name);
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

static uintptr_t dynamic_entry(const struct link_map *library, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = library->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The loader has made these absolute, unless the section is read-only. */
static const void *dynamic_address(const struct link_map *library, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_entry(library, tag);
    return (const void *)(address < library->l_addr ? address + library->l_addr : address);
}

static bool rebind_table(const struct link_map *library, Elf64_Sxword table_tag, Elf64_Sxword size_tag,
                         replacer *replace)
{
    const Elf64_Sym *symbols = dynamic_address(library, DT_SYMTAB);
    const char *names = dynamic_address(library, DT_STRTAB);
    const Elf64_Rela *relocations = dynamic_address(library, table_tag);
    for (size_t i = 0; i < dynamic_entry(library, size_tag) / sizeof *relocations; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        void *function = symbol->st_shndx == SHN_UNDEF ? replace(names + symbol->st_name) : NULL;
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

static bool rebind_opened(void *opened, replacer *replace)
{
    struct link_map *library;
    return opened && dlinfo(opened, RTLD_DI_LINKMAP, (void *)&library) == 0 &&
           rebind_table(library, DT_JMPREL, DT_PLTRELSZ, replace) && rebind_table(library, DT_RELA, DT_RELASZ, replace);
}

static bool rebind(const char *jdk_home, const char *name, replacer *replace)
{
    AUTO_FREE char *path = format_text("%s/lib/lib%s.so", jdk_home, name);
    return path && rebind_opened(dlopen(path, RTLD_NOW), replace);
}

static void *own_library_replacement(const char *name)
{
    void *function = find_in(own_library_imports, name);
    return function ? function : common_replacement(name);
}

bool imports_rebind_library(void *library)
{
    return rebind_opened(library, own_library_replacement);
}

static bool is_part_of_libc(const char *name)
{
    static const char *const parts[] = { "libc.so.6",       "libm.so.6",     "libdl.so.2",          "librt.so.1",
                                         "libpthread.so.0", "libgcc_s.so.1", "ld-linux-x86-64.so.2" };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcmp(name, parts[i]) == 0)
            return true;
    return false;
}

bool imports_are_all_from_libc(void *opened)
{
    struct link_map *library;
    if (dlinfo(opened, RTLD_DI_LINKMAP, (void *)&library) != 0)
        return false;
    const char *names = dynamic_address(library, DT_STRTAB);
    for (const Elf64_Dyn *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && !is_part_of_libc(names + entry->d_un.d_val))
            return false;
    return true;
}

bool imports_rebind(const char *jdk_home)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (!rebind(jdk_home, libraries[i], replacement))
            return false;
    return rebind(jdk_home, "java", canonical_path_replacement) && map_image(jdk_home) &&
           rebind(jdk_home, "jimage", image_replacement);
}
