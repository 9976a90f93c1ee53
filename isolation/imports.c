#include "isolation/imports.h"
#include "isolation/belongings.h"
#include "isolation/descriptors.h"
#include "isolation/environment.h"
#include "isolation/ports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

static const char *const libraries[] = { "java", "nio", "net", "extnet" };
static const struct import *const tables[] = { belonging_imports, descriptor_imports, environment_imports,
                                               port_imports };

static void *replacement(const char *name);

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

/* The loader has already made the section's addresses absolute. */
static uintptr_t dynamic_entry(const struct link_map *library, Elf64_Sxword tag)
{
    const Elf64_Dyn *entry = library->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static bool rebind(const struct link_map *library, Elf64_Sxword table_tag, Elf64_Sxword size_tag)
{
    const Elf64_Sym *symbols = (const Elf64_Sym *)dynamic_entry(library, DT_SYMTAB);
    const char *names = (const char *)dynamic_entry(library, DT_STRTAB);
    const Elf64_Rela *relocations = (const Elf64_Rela *)dynamic_entry(library, table_tag);
    for (size_t i = 0; i < dynamic_entry(library, size_tag) / sizeof *relocations; i++) {
        void *function = replacement(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name);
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

bool imports_rebind(const char *jdk_home)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        AUTO_FREE char *path = format_text("%s/lib/lib%s.so", jdk_home, libraries[i]);
        void *opened = path ? dlopen(path, RTLD_NOW) : NULL;
        struct link_map *library;
        if (!opened || dlinfo(opened, RTLD_DI_LINKMAP, (void *)&library) != 0 ||
            !rebind(library, DT_JMPREL, DT_PLTRELSZ) || !rebind(library, DT_RELA, DT_RELASZ))
            return false;
    }
    return true;
}
