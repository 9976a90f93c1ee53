/* sun.misc.Unsafe and sun.reflect.ReflectionFactory each pass every call to one class of java.base. In a server that
 * class's name is changed, as they are read, to that of one which checks first. */
#include "isolation/sandbox/guards.h"

#include <string.h>

#define ADDED_CLASSES(X)                  \
    X(internals, "misc/Internals")        \
    X(vetted, "misc/Vetted")              \
    X(fields, "misc/VettedFields")        \
    X(field, "misc/VettedFields$Entry")   \
    X(of_class, "misc/VettedFields$1")    \
    X(memory, "misc/VettedMemory")        \
    X(region, "misc/VettedMemory$Region") \
    X(reflection, "reflect/CheckedReflection")

#define EMBED(label, name)                                                                           \
    __asm__(".pushsection .rodata\n" #label "_start: .incbin \"isolation/sandbox/jdk/internal/" name \
            ".class\"\n" #label "_end:\n.popsection");                                               \
    extern const uint8_t label##_start[] __attribute__((visibility("hidden")));                      \
    extern const uint8_t label##_end[] __attribute__((visibility("hidden")));
ADDED_CLASSES(EMBED)

#define AS_ROW(label, name) { "jdk/internal/" name, label##_start, label##_end },
static const struct {
    const char *name;
    const uint8_t *start, *end;
} added[] = { ADDED_CLASSES(AS_ROW) };

/* Both names have one length, so that nothing in the file moves. */
static const struct {
    const char *caller, *from, *to;
} diversions[] = {
    { "sun/misc/Unsafe", "jdk/internal/misc/Unsafe", "jdk/internal/misc/Vetted" },
    { "sun/reflect/ReflectionFactory", "jdk/internal/reflect/ReflectionFactory",
      "jdk/internal/reflect/CheckedReflection" },
};

static void divert(struct bytes file, const char *from, const char *to)
{
    size_t length = strlen(from);
    ASSERT(strlen(to) == length);
    for (uint8_t *at = (uint8_t *)file.data; (at = memmem(at, file.length - (size_t)(at - file.data), from, length));)
        at = mempcpy(at, to, length);
}

struct bytes guards_edit_class(const char *name, struct bytes file)
{
    for (size_t i = 0; file.data && i < COUNT_OF(diversions); i++)
        if (strcmp(name, diversions[i].caller) == 0)
            divert(file, diversions[i].from, diversions[i].to);
    for (size_t i = 0; !file.data && i < COUNT_OF(added); i++) {
        size_t length = (size_t)(added[i].end - added[i].start);
        uint8_t *copy = strcmp(name, added[i].name) == 0 ? malloc(length) : NULL;
        if (copy)
            file = (struct bytes){ memcpy(copy, added[i].start, length), (uint32_t)length };
    }
    return file;
}
