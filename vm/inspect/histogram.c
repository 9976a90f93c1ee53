/* A class may be unloaded once the walk is over, so each is named when its first object turns up. */
#include "vm/base/low_memory.h"
#include "vm/heap/heap.h"
#include "vm/inspect/inspect.h"
#include "vm/inspect/text.h"
#include "vm/link/describe.h"

#include <inttypes.h>
#include <string.h>

struct row {
    uint64_t instances, bytes;
    char *name;
};

struct census {
    struct ref_visitor visitor;
    struct thread *self;
    VECTOR(struct row) rows;
    struct table places; /* a shape's number to its row's index plus one */
    bool has_failed;
};

static char *name_class(struct thread *self, const struct shape *shape)
{
    char *name = NULL;
    size_t length;
    FILE *text = open_memstream(&name, &length);
    if (!text)
        return NULL;
    report_text(text, describe_class(shape).text);
    long plain = ftell(text);
    fputs(" (", text);
    bool has_module = report_module(text, self, shape);
    fputc(')', text);
    if (fclose(text) == 0 && name && !has_module)
        name[plain] = '\0';
    return name;
}

static void count_object(struct ref_visitor *visitor, ref *place)
{
    struct census *census = (struct census *)visitor;
    const struct shape *shape = object_shape(census->self->base, *place);
    struct table_key key = { .owner = low_number(shape) };
    size_t number = table_get(&census->places, key);
    if (!number && !census->has_failed) {
        census->has_failed = !VECTOR_PUSH(&census->rows, (struct row){ .name = name_class(census->self, shape) }) ||
                             !census->rows.items[census->rows.count - 1].name ||
                             !table_put(&census->places, key, number = census->rows.count);
    }
    if (census->has_failed)
        return;
    census->rows.items[number - 1].instances++;
    census->rows.items[number - 1].bytes += heap_object_bytes(census->self->base, *place);
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *one = first, *other = second;
    return one->bytes != other->bytes ? (one->bytes < other->bytes ? 1 : -1) : strcmp(one->name, other->name);
}

static void put_rows(struct row *rows, size_t count, FILE *output)
{
    struct row total = { 0 };
    if (rows)
        qsort(rows, count, sizeof *rows, compare_rows);
    fputs(" num     #instances         #bytes  class name (module)\n"
          "-------------------------------------------------------\n",
          output);
    for (size_t i = 0; rows && i < count; i++) {
        fprintf(output, "%4zu: %13" PRIu64 " %14" PRIu64 "  %s\n", i + 1, rows[i].instances, rows[i].bytes,
                rows[i].name);
        total.instances += rows[i].instances;
        total.bytes += rows[i].bytes;
    }
    fprintf(output, "Total %13" PRIu64 " %14" PRIu64 "\n", total.instances, total.bytes);
}

bool inspect_histogram(struct thread *self, FILE *output)
{
    struct census census = { { count_object }, .self = self };
    heap_walk(self, &census.visitor);
    if (!census.has_failed)
        put_rows(census.rows.items, census.rows.count, output);
    for (size_t i = 0; i < census.rows.count; i++)
        free(census.rows.items[i].name);
    free(census.rows.items);
    table_free(&census.places);
    return !census.has_failed;
}
