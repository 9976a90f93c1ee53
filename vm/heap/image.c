/* The template's heap: sealed in a memory file, and mapped copy-on-write by every isolate that starts from it. */
#include "vm/gc/gc.h"
#include "vm/heap/written_pages.h"
#include "vm/link/class.h"
#include "vm/runtime/objects.h"
#include "vm/runtime/strings.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t object_pages_bytes(const struct heap_image *image)
{
    return align_up(image->top, PAGE_BYTES) - NULL_GUARD_BYTES;
}

static bool map_privately(char *address, size_t bytes, int file, size_t position)
{
    return mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file,
                (off_t)position) != MAP_FAILED;
}

static bool map_file(const struct heap_image *image, char *base)
{
    return map_privately(base - image->slot_bytes, image->slot_bytes, image->file, 0) &&
           map_privately(base + NULL_GUARD_BYTES, object_pages_bytes(image), image->file, image->slot_bytes);
}

bool heap_map_image(struct heap *heap, const struct heap_image *image)
{
    heap->image = image;
    heap->pending_references = image->pending_references;
    if (!map_file(image, heap->base))
        return false;
    written_pages_take(heap);
    return true;
}

static bool write_file(struct heap_image *image, char *base)
{
    size_t object_bytes = object_pages_bytes(image);
    image->file = memfd_create("sunda-template", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return write(image->file, base - image->slot_bytes, image->slot_bytes) == (ssize_t)image->slot_bytes &&
           write(image->file, base + NULL_GUARD_BYTES, object_bytes) == (ssize_t)object_bytes &&
           fcntl(image->file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

/* A copy pays for each page that it writes, if only to take a lock, so objects that it may write are kept together. */
enum group { GROUP_CONSTANT, GROUP_INVOKE, GROUP_MIRRORS, GROUP_CHANGING, GROUP_COUNT };

static unsigned group_of(const struct shape *shape)
{
    static const struct {
        const char *prefix;
        enum group group;
    } groups[] = {
        { "java/lang/String", GROUP_CONSTANT },   { "java/lang/module/", GROUP_CONSTANT },
        { "java/lang/reflect/", GROUP_CONSTANT }, { "java/util/Immutable", GROUP_CONSTANT },
        { "java/util/Hash", GROUP_CONSTANT },     { "java/lang/invoke/", GROUP_INVOKE },
        { "java/lang/ref/", GROUP_INVOKE },       { "java/util/concurrent/", GROUP_CHANGING },
    };
    if (shape->kind == SHAPE_MIRROR)
        return GROUP_MIRRORS;
    const struct shape *element = shape_element(shape);
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (strncmp(element->name, groups[i].prefix, strlen(groups[i].prefix)) == 0)
            return groups[i].group;
    bool is_box = element->super && strcmp(element->super->name, "java/lang/Number") == 0;
    return shape_is_array(shape) || is_box ? GROUP_CONSTANT : GROUP_CHANGING;
}

/* A hash that is already there costs no copy a private page. */
static void settle_hashes(struct thread *self, ref object)
{
    (void)object_hash(self, object);
    if (object_shape(self->base, object) != known.String)
        return;
    handle string = (handle)&object;
    int32_t hash = 0;
    for (int32_t i = 0; i < string_length(self, string); i++) {
        jchar unit;
        string_get_utf16(self, string, i, 1, &unit);
        hash = 31 * hash + unit;
    }
    FIELD(self, string, shape_declared_field(known.String, "hash", "I")->offset, int32_t) = hash;
    FIELD(self, string, shape_declared_field(known.String, "hashIsZero", "Z")->offset, bool) = hash == 0;
}

struct heap_image *heap_seal(struct thread *self)
{
    struct heap *heap = self->isolate->heap;
    ASSERT(!heap->image);
    safepoint_begin(self);
    gc_collect(heap, COLLECT_PACKED, "Template");
    gc_resume(self);
    prefault_stop(heap);
    struct heap_image *image = gc_regroup(heap, group_of, GROUP_COUNT) ? malloc(sizeof *image) : NULL;
    if (!image)
        return NULL;
    for (size_t at = heap->old.start; at < heap->old.packed_top; at += heap_object_bytes(heap->base, offset_ref(at)))
        settle_hashes(self, offset_ref(at));
    *image = (struct heap_image){
        .slot_bytes = align_up(classes_slot_bytes(), PAGE_BYTES),
        .top = heap->old.packed_top,
        .starts = heap_starts(heap->base),
        .pending_references = heap->pending_references,
        .roots = heap->roots,
    };
    if (write_file(image, heap->base) && (image->written = written_pages_new(image))) {
        /* The template is only read from now on, so it needs no pages of its own. */
        heap_discard(heap->base + YOUNG_START, heap->base + HEAP_RESERVED);
        if (map_file(image, heap->base))
            return image;
    }
    heap_free_image(image);
    return NULL;
}

void heap_free_image(struct heap_image *image)
{
    close(image->file);
    free(image->written);
    free(image);
}

ref heap_next_sealed(const struct isolate *isolate, ref object)
{
    size_t next = object ? ref_offset(object) + heap_object_bytes(isolate->base, object) : NULL_GUARD_BYTES;
    return next < isolate->image->top ? offset_ref(next) : 0;
}
