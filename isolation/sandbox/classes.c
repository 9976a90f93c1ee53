/* sun.misc.Unsafe and the two ReflectionFactory classes each pass their calls to one class of java.base. In a server
 * that class's name is changed, as they are read, to that of one which checks first. The messages for a closed module
 * are changed too, to name the grant. */
#include "isolation/sandbox/guards.h"

#include "isolation/embedded.h"

#define ADDED_CLASSES(X)                            \
    X(internals, "misc/Internals")                  \
    X(vetted, "misc/Vetted")                        \
    X(base, "misc/VettedBase")                      \
    X(fields, "misc/VettedFields")                  \
    X(field, "misc/VettedFields$Entry")             \
    X(of_class, "misc/VettedFields$1")              \
    X(memory, "misc/VettedMemory")                  \
    X(region, "misc/VettedMemory$Region")           \
    X(reflection, "reflect/CheckedReflection")      \
    X(maker, "reflect/CallerCheckingAccessorMaker") \
    X(accessor, "reflect/CallerCheckingAccessorMaker$Checking")

#define EMBED(label, name) EMBED_CLASS(label, "isolation/sandbox/jdk/internal/" name)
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
    { "jdk/internal/reflect/ReflectionFactory", "jdk/internal/reflect/MethodHandleAccessorFactory",
      "jdk/internal/reflect/CallerCheckingAccessorMaker" },
};

static void divert(struct bytes file, const char *from, const char *to)
{
    size_t length = strlen(from);
    ASSERT(strlen(to) == length);
    for (uint8_t *at = (uint8_t *)file.data; (at = memmem(at, file.length - (size_t)(at - file.data), from, length));)
        at = mempcpy(at, to, length);
}

#define THAT_NEEDS "(in the sandbox, that needs the \"internals\" grant)"

/* Each is a whole string constant. */
static const struct {
    const char *holder, *from, *to;
} rewordings[] = {
    { "java/lang/reflect/AccessibleObject", " accessible", " accessible " THAT_NEEDS },
    { "java/lang/invoke/MethodHandles", " does not open ", " does not open " THAT_NEEDS " " },
    { "jdk/internal/reflect/Reflection", " does not export ", " does not export " THAT_NEEDS " " },
};

static uint8_t *write_constant(uint8_t *at, const char *text)
{
    size_t length = strlen(text);
    return mempcpy(mempcpy(at, (uint8_t[]){ CONSTANT_UTF8, 0, (uint8_t)length }, 3), text, length);
}

/* A class file holds no offsets, so a constant can grow. Where it cannot be done, the old words stay. */
static struct bytes reword(struct bytes file, const char *from, const char *to)
{
    uint8_t old[UINT8_MAX + 3];
    size_t old_length = (size_t)(write_constant(old, from) - old);
    const uint8_t *found = memmem(file.data, file.length, old, old_length);
    uint32_t length = (uint32_t)(file.length + strlen(to) - strlen(from));
    uint8_t *longer = found ? malloc(length) : NULL;
    if (!longer)
        return file;
    size_t before = (size_t)(found - file.data);
    memcpy(write_constant(mempcpy(longer, file.data, before), to), found + old_length,
           file.length - before - old_length);
    free((void *)file.data);
    return (struct bytes){ longer, length };
}

struct bytes guards_edit_class(const char *name, struct bytes file)
{
    for (size_t i = 0; file.data && i < COUNT_OF(diversions); i++)
        if (strcmp(name, diversions[i].caller) == 0)
            divert(file, diversions[i].from, diversions[i].to);
    for (size_t i = 0; file.data && i < COUNT_OF(rewordings); i++)
        if (strcmp(name, rewordings[i].holder) == 0)
            file = reword(file, rewordings[i].from, rewordings[i].to);
    for (size_t i = 0; !file.data && i < COUNT_OF(added); i++)
        if (strcmp(name, added[i].name) == 0)
            file = embedded_copy(added[i].start, added[i].end);
    return file;
}
