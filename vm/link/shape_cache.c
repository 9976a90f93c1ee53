#include "vm/link/shape_cache.h"

#include "vm/base/low_memory.h"
#include "vm/base/table.h"
#include "vm/jit/jit.h"
#include "vm/link/class.h"
#include "vm/link/image.h"

#include <stdio.h>
#include <string.h>

/* An ended app's shapes wait for its next release, within MOST_IDLE_BYTES. Those that the next few apps have not found
 * again were that release's own, and those that a living app has dropped are seldom seen again. Both kinds come without
 * end, so few of them are kept. */
enum idle_list_kind { IDLE_PROVEN, IDLE_UNPROVEN, IDLE_DROPPED, IDLE_LISTS };
enum { MOST_IDLE_BYTES = 96 << 20, FEW_BYTES = 4 << 20, ENDINGS_TO_BE_FOUND_IN = 32 };

/* An isolate may define one class any number of times, so a search tries only this many shapes of a ring. If it
 * gives up, the next starts where it stopped. */
enum { MAX_CANDIDATES = 64 };

struct idle_list {
    struct shape *newest, *oldest;
    size_t bytes;
};

static struct {
    pthread_mutex_t lock;
    struct table boot;       /* by name */
    struct table by_content; /* by hash: a ring through next_alike */
    struct table numbers;    /* of all shapes that may be pinned */
    struct idle_list idle[IDLE_LISTS];
    struct shape *primitives['Z' + 1];
    uint64_t last_serial;
    _Atomic uint32_t endings;
} cache = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct table_key number_key(uint32_t number)
{
    return (struct table_key){ .owner = number };
}

static bool register_number(struct shape *shape)
{
    shape->serial = ++cache.last_serial;
    return table_put(&cache.numbers, number_key(low_number(shape)), (uintptr_t)shape);
}

static void *out_of_memory(struct class_error *error)
{
    error->type = "java/lang/OutOfMemoryError";
    snprintf(error->message, sizeof error->message, "Metaspace");
    return NULL;
}

/* Pins */

static void pin_locked(struct shape *shape)
{
    if (shape && !(shape->flags & SHAPE_BOOT))
        shape_element(shape)->pins++;
}

static void unpin_locked(struct shape *shape, struct shape **dead)
{
    if (!shape || shape->flags & SHAPE_BOOT)
        return;
    shape = shape_element(shape);
    if (--shape->pins == 0) {
        shape->next_alike = *dead;
        *dead = shape;
    }
}

struct shape *shape_pin(uint32_t number)
{
    pthread_mutex_lock(&cache.lock);
    struct shape *shape = (struct shape *)table_get(&cache.numbers, number_key(number));
    pin_locked(shape);
    pthread_mutex_unlock(&cache.lock);
    return shape;
}

void shape_unpin(struct shape *shape)
{
    struct shape *dead = NULL, *unreachable = NULL;
    pthread_mutex_lock(&cache.lock);
    unpin_locked(shape, &dead);
    while (dead) {
        shape = dead;
        dead = shape->next_alike;
        unpin_locked(shape->super, &dead);
        unpin_locked(shape->original, &dead);
        for (uint32_t i = 0; i < shape->interface_count; i++)
            unpin_locked(shape->interfaces[i], &dead);
        for (; shape; shape = shape->array) {
            table_remove(&cache.numbers, number_key(low_number(shape)));
            shape->next_alike = unreachable;
            unreachable = shape;
        }
    }
    pthread_mutex_unlock(&cache.lock);
    while (unreachable) {
        shape = unreachable;
        unreachable = shape->next_alike;
        shape_destroy(shape);
    }
}

/* Shapes that no isolate uses */

static void leave_idle_list(struct shape *shape)
{
    struct idle_list *list = &cache.idle[shape->idle_list];
    *(shape->newer ? &shape->newer->older : &list->newest) = shape->older;
    *(shape->older ? &shape->older->newer : &list->oldest) = shape->newer;
    shape->newer = shape->older = NULL;
    list->bytes -= shape->bytes;
}

static void join_idle_list(struct shape *shape)
{
    struct idle_list *list = &cache.idle[shape->idle_list];
    shape->older = list->newest;
    *(list->newest ? &list->newest->newer : &list->oldest) = shape;
    list->newest = shape;
    list->bytes += shape->bytes;
}

static struct shape *first_alike(uint32_t hash)
{
    return (struct shape *)table_get(&cache.by_content, number_key(hash));
}

/* Replacing a value takes no memory. */
static void set_first_alike(struct shape *shape)
{
    ASSERT(table_put(&cache.by_content, number_key(shape->content_hash), (uintptr_t)shape));
}

static struct shape *find_surplus_locked(void)
{
    const struct idle_list *proven = &cache.idle[IDLE_PROVEN], *unproven = &cache.idle[IDLE_UNPROVEN];
    if (cache.idle[IDLE_DROPPED].bytes > FEW_BYTES)
        return cache.idle[IDLE_DROPPED].oldest;
    uint32_t unproven_age = unproven->oldest ? cache.endings - unproven->oldest->idle_since : 0;
    if (unproven->bytes > FEW_BYTES && unproven_age > ENDINGS_TO_BE_FOUND_IN)
        return unproven->oldest;
    if (proven->bytes + unproven->bytes <= MOST_IDLE_BYTES)
        return NULL;
    bool is_proven_older =
        proven->oldest && (!unproven->oldest || cache.endings - proven->oldest->idle_since > unproven_age);
    return (is_proven_older ? proven : unproven)->oldest;
}

/* Takes a shape out of the cache if that holds too many. */
static struct shape *evict(void)
{
    pthread_mutex_lock(&cache.lock);
    struct shape *shape = find_surplus_locked();
    if (shape) {
        leave_idle_list(shape);
        shape->previous_alike->next_alike = shape->next_alike;
        shape->next_alike->previous_alike = shape->previous_alike;
        if (shape->next_alike == shape)
            table_remove(&cache.by_content, number_key(shape->content_hash));
        else if (first_alike(shape->content_hash) == shape)
            set_first_alike(shape->next_alike);
    }
    pthread_mutex_unlock(&cache.lock);
    return shape;
}

/* A class that one app has defined again and again is no library. */
static bool is_one_of_many(const struct shape *shape)
{
    const struct shape *other = shape->next_alike;
    for (unsigned count = 1; count < MAX_CANDIDATES && other != shape; count++)
        other = other->next_alike;
    return other != shape;
}

void shape_cache_release(struct shape *shape, bool is_ending)
{
    pthread_mutex_lock(&cache.lock);
    if (--shape->users == 0) {
        shape->idle_list = !is_ending || is_one_of_many(shape) ? IDLE_DROPPED
                           : shape->was_found_again            ? IDLE_PROVEN
                                                               : IDLE_UNPROVEN;
        shape->idle_since = cache.endings;
        join_idle_list(shape);
    }
    pthread_mutex_unlock(&cache.lock);
    while ((shape = evict())) {
        jit_forget_shape(shape);
        shape_unpin(shape);
    }
}

void shape_cache_note_ending(void)
{
    cache.endings++;
}

/* Shapes from bytes */

static bool has_bytes(const struct shape *shape, const struct shape_request *request)
{
    const struct classfile *file = shape->file;
    return file->bytes.length == request->bytes.length &&
           !(shape->flags & SHAPE_TRUSTED) == !(request->parse_options & CLASSFILE_TRUSTED) &&
           (file->minor_version != UINT16_MAX || request->parse_options & CLASSFILE_PREVIEW) &&
           memcmp(file->bytes.data, request->bytes.data, file->bytes.length) == 0;
}

static bool has_recipe(const struct shape *shape, const struct shape_recipe *recipe)
{
    if (shape->original || recipe->original || shape->super != recipe->super ||
        shape->package_mate != recipe->package_mate || (shape->flags ^ recipe->flags) & SHAPE_HIDDEN)
        return false;
    for (uint32_t i = 0; i < shape->interface_count; i++)
        if (shape->interfaces[i] != recipe->interfaces[i])
            return false;
    if (!recipe->hidden_name)
        return true;
    size_t length = strrchr(shape->name, '+') - shape->name;
    return strlen(recipe->hidden_name) == length && memcmp(shape->name, recipe->hidden_name, length) == 0;
}

bool shape_request_open(struct shape_request *request, struct class_error *error)
{
    request->hash = hash_bytes(request->bytes.data, request->bytes.length);
    pthread_mutex_lock(&cache.lock);
    struct shape *first = first_alike(request->hash), *shape = first;
    for (unsigned tries = 0; shape && !request->model && tries < MAX_CANDIDATES; tries++) {
        request->model = has_bytes(shape, request) ? shape : NULL;
        shape = shape->next_alike == first ? NULL : shape->next_alike;
    }
    pin_locked(request->model);
    pthread_mutex_unlock(&cache.lock);
    if (!request->model)
        request->parsed = classfile_parse(request->bytes, request->name, request->parse_options, error);
    request->file = request->model ? request->model->file : request->parsed;
    return request->file != NULL;
}

static struct shape *claim_locked(struct shape *shape, char *base)
{
    shape->users++;
    if (!shape->original)
        *slot_address(base, shape->state_slot) = CLASS_LOADED;
    return shape;
}

/* An isolate that defines the same class again passes over the shapes that it has, and so gets another. */
static struct shape *claim_existing_locked(const struct shape_request *request, const struct shape_recipe *recipe,
                                           char *base)
{
    struct shape *first = first_alike(request->hash), *shape = first, *found = NULL;
    if (!first)
        return NULL;
    unsigned tries = 0;
    do {
        if (class_state(base, shape) == CLASS_ABSENT && (shape == request->model || has_bytes(shape, request)) &&
            has_recipe(shape, recipe))
            found = shape;
        shape = shape->next_alike;
    } while (!found && shape != first && ++tries < MAX_CANDIDATES);
    if (tries == MAX_CANDIDATES)
        set_first_alike(shape);
    if (found)
        found->was_found_again = true;
    if (found && found->users == 0)
        leave_idle_list(found);
    return found ? claim_locked(found, base) : NULL;
}

/* A new shape goes last, so that all isolates take the same one for their first definition of a class. */
static bool publish_locked(struct shape *shape, uint32_t hash)
{
    shape->content_hash = hash;
    if (!register_number(shape))
        return false;
    struct shape *first = first_alike(hash);
    if (!first && !table_put(&cache.by_content, number_key(hash), (uintptr_t)shape)) {
        table_remove(&cache.numbers, number_key(low_number(shape)));
        return false;
    }
    shape->next_alike = first ? first : shape;
    shape->previous_alike = first ? first->previous_alike : shape;
    shape->previous_alike->next_alike = shape->next_alike->previous_alike = shape;
    shape->pins = 1;
    pin_locked(shape->super);
    pin_locked(shape->original);
    for (uint32_t i = 0; i < shape->interface_count; i++)
        pin_locked(shape->interfaces[i]);
    return true;
}

struct shape *shape_request_claim(struct shape_request *request, const struct shape_recipe *recipe, char *base,
                                  struct class_error *error)
{
    pthread_mutex_lock(&cache.lock);
    struct shape *shape = claim_existing_locked(request, recipe, base);
    pthread_mutex_unlock(&cache.lock);
    if (shape)
        return shape;

    struct classfile *file = request->parsed;
    request->parsed = NULL;
    request->file = NULL;
    if (!file)
        file = classfile_parse(request->bytes, request->name, request->parse_options, error);
    struct shape *built = file ? shape_build(file, recipe, error) : NULL;
    if (!built)
        return NULL;
    pthread_mutex_lock(&cache.lock);
    shape = claim_existing_locked(request, recipe, base);
    if (!shape && publish_locked(built, request->hash))
        shape = claim_locked(built, base);
    pthread_mutex_unlock(&cache.lock);
    if (shape != built)
        shape_destroy(built);
    return shape ? shape : out_of_memory(error);
}

void shape_request_close(struct shape_request *request)
{
    if (request->parsed)
        classfile_free(request->parsed);
    if (request->model)
        shape_unpin(request->model);
}

/* Boot shapes, arrays and primitives */

static struct shape *build_boot(const char *name, struct class_error *error)
{
    AUTO_FREE char *package = strndup(name, package_length(name));
    const char *module = package && *package ? image_package_module(package) : NULL;
    struct bytes bytes = module ? image_read_class(module, name) : (struct bytes){ 0 };
    struct classfile *file =
        bytes.data ? classfile_parse(bytes, name, CLASSFILE_TRUSTED | CLASSFILE_PREVIEW, error) : NULL;
    free((void *)bytes.data);
    if (!file)
        return NULL;
    struct shape *interfaces[file->interfaces.count + 1];
    struct shape_recipe recipe = { .interfaces = interfaces, .flags = SHAPE_BOOT | SHAPE_TRUSTED };
    if (file->super_class)
        recipe.super = shape_cache_boot(file->constants[file->super_class].text, error);
    bool found = recipe.super || !file->super_class;
    for (uint32_t i = 0; found && i < file->interfaces.count; i++) {
        interfaces[i] = shape_cache_boot(file->constants[file->interfaces.items[i]].text, error);
        found = interfaces[i] != NULL;
    }
    if (!found) {
        classfile_free(file);
        return NULL;
    }
    for (recipe.package_mate = recipe.super; recipe.package_mate; recipe.package_mate = recipe.package_mate->super)
        if (strcmp(recipe.package_mate->package, package) == 0)
            break;
    return shape_build(file, &recipe, error);
}

struct shape *shape_cache_boot(const char *name, struct class_error *error)
{
    struct table_key key = { .name = name };
    error->type = NULL;
    pthread_mutex_lock(&cache.lock);
    struct shape *shape = (struct shape *)table_get(&cache.boot, key);
    pthread_mutex_unlock(&cache.lock);
    struct shape *built = shape ? NULL : build_boot(name, error);
    if (!built)
        return shape;
    pthread_mutex_lock(&cache.lock);
    shape = (struct shape *)table_get(&cache.boot, key);
    if (!shape && register_number(built)) {
        if (table_put(&cache.boot, key, (uintptr_t)built))
            shape = built;
        else
            table_remove(&cache.numbers, number_key(low_number(built)));
    }
    pthread_mutex_unlock(&cache.lock);
    if (shape != built)
        shape_destroy(built);
    return shape ? shape : out_of_memory(error);
}

struct shape *shape_cache_array(struct shape *component)
{
    struct shape *array = __atomic_load_n(&component->array, __ATOMIC_ACQUIRE);
    struct shape *built = array ? NULL : shape_build_array(component);
    if (!built)
        return array;
    pthread_mutex_lock(&cache.lock);
    if (!component->array && register_number(built))
        __atomic_store_n(&component->array, built, __ATOMIC_RELEASE);
    array = component->array;
    pthread_mutex_unlock(&cache.lock);
    if (array != built)
        shape_destroy(built);
    return array;
}

bool shape_cache_make_primitives(void)
{
    static const char *const names[] = { "Zboolean", "Bbyte",  "Cchar",   "Sshort", "Iint",
                                         "Jlong",    "Ffloat", "Ddouble", "Vvoid" };
    for (unsigned i = 0; i < COUNT_OF(names); i++) {
        struct shape *shape = shape_build_primitive(names[i][0], names[i] + 1);
        if (!shape || !register_number(shape) || (shape->type != 'V' && !shape_cache_array(shape)))
            return false;
        cache.primitives[(int)shape->type] = shape;
    }
    return true;
}

struct shape *shape_primitive(char type)
{
    return (uint8_t)type < COUNT_OF(cache.primitives) ? cache.primitives[(uint8_t)type] : NULL;
}
