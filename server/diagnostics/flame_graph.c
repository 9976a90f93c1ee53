/* Each frame is an inner <svg>, which clips its label, and whose place is in percent. So the picture fits any width,
 * and flame.js zooms by changing two attributes. */
#include "server/diagnostics/flame_graph.h"

#include "server/console/console.h"
#include "vm/base/vector.h"

#include <inttypes.h>
#include <string.h>

enum { ROW_PIXELS = 18, NARROWEST = 2000 /* a frame with less than this fraction of the time is left out */ };
#define SEPARATOR "\1" /* sorts before any character of a name, so that a frame's stacks lie together */

struct stack {
    char *text;
    const char *rest; /* the frames that are yet to be drawn */
    uint64_t milliseconds;
};

struct drawing {
    FILE *output; /* NULL while it is only measured */
    uint64_t total;
    unsigned rows;
};

static void put_escaped(FILE *output, const char *text, size_t length)
{
    for (const char *end = text + length; text < end; text++) {
        if (strchr("<>&\"", *text))
            fprintf(output, "&#%d;", *text);
        else if (strncmp(text, "\xef\xbf\xbe", 3) == 0 || strncmp(text, "\xef\xbf\xbf", 3) == 0)
            text += 2; /* XML has no U+FFFE or U+FFFF */
        else
            fputc(*text, output);
    }
}

/* The JDK's frames are cool and the app's warm, with a shade that follows the name. */
static void put_colour(FILE *output, const char *name, size_t length)
{
    static const char *const platform[] = { "java.", "javax.", "jdk.", "sun.", "com.sun." };
    unsigned shade = hash_bytes(name, length) % 24, hue = 14 + shade, saturation = name[0] == '[' ? 0 : 92;
    for (size_t i = 0; i < COUNT_OF(platform); i++)
        if (strncmp(name, platform[i], strlen(platform[i])) == 0) {
            hue = 172 + shade;
            saturation = 48;
        }
    fprintf(output, "hsl(%u,%u%%,%u%%)", hue, saturation, 66 + shade % 8);
}

/* Class and method, with no package. */
static const char *short_name(const char *name, size_t length)
{
    const char *method = memrchr(name, '.', length),
               *class = method ? memrchr(name, '.', (size_t)(method - name)) : NULL;
    return class ? class + 1 : name;
}

static void put_frame(struct drawing *drawing, const char *name, size_t length, unsigned row, uint64_t start,
                      uint64_t milliseconds)
{
    FILE *output = drawing->output;
    drawing->rows = GREATER(drawing->rows, row + 1);
    if (!output)
        return;
    uint64_t total = GREATER(drawing->total, 1), left = start * 100000000 / total;
    uint64_t width = row == 0 ? 100000000 : milliseconds * 100000000 / total;
    fprintf(output, "<svg x=\"%" PRIu64 "e-6%%\" y=\"%u\" width=\"%" PRIu64 "e-6%%\" height=\"%d\"><title>", left,
            row * ROW_PIXELS, width, ROW_PIXELS - 1);
    put_escaped(output, name, length);
    fprintf(output,
            " (%" PRIu64 " ms, %" PRIu64 ".%" PRIu64
            "%%)</title><rect width=\"100%%\" height=\"100%%\" rx=\"2\" stroke=\"#fff\" stroke-opacity=\".5\" fill=\"",
            milliseconds, width / 1000000, width / 100000 % 10);
    put_colour(output, row == 0 ? "[" : name, row == 0 ? 1 : length);
    fputs("\"/><text x=\"4\" y=\"12.5\">", output);
    const char *label = row == 0 ? name : short_name(name, length);
    put_escaped(output, label, length - (size_t)(label - name));
    fputs("</text></svg>\n", output);
}

/* The stacks have the same frames above `row`. */
static void put_row(struct drawing *drawing, struct stack *first, const struct stack *end, unsigned row, uint64_t start)
{
    for (struct stack *next; first < end; first = next) {
        const char *name = first->rest;
        size_t length = strcspn(name, SEPARATOR);
        uint64_t milliseconds = 0;
        for (next = first;
             next < end && strcspn(next->rest, SEPARATOR) == length && memcmp(next->rest, name, length) == 0; next++) {
            milliseconds += next->milliseconds;
            next->rest += length + (next->rest[length] != '\0');
        }
        if (length > 0 && milliseconds * NARROWEST >= drawing->total) {
            put_frame(drawing, name, length, row, start, milliseconds);
            put_row(drawing, first, next, row + 1, start);
        }
        start += milliseconds;
    }
}

static void put_frames(struct drawing *drawing, const char *title, struct stack *stacks, size_t count)
{
    put_frame(drawing, title, strlen(title), 0, 0, drawing->total);
    for (size_t i = 0; i < count; i++)
        stacks[i].rest = stacks[i].text;
    if (count > 0)
        put_row(drawing, stacks, stacks + count, 1, 0);
}

static int compare_stacks(const void *one, const void *other)
{
    return strcmp(((const struct stack *)one)->text, ((const struct stack *)other)->text);
}

bool flame_graph_draw(FILE *stacks, const char *title, FILE *output)
{
    VECTOR(struct stack) all = { 0 };
    struct drawing drawing = { 0 };
    AUTO_FREE char *line = NULL;
    bool has_memory = true;
    for (size_t capacity = 0; has_memory && getline(&line, &capacity, stacks) > 0;) {
        const char *space = strrchr(line, ' ');
        if (!space)
            continue;
        struct stack stack = { strndup(line, (size_t)(space - line)), NULL, strtoull(space, NULL, 10) };
        for (char *at = stack.text; at && (at = strchr(at, ';'));)
            *at = *SEPARATOR;
        drawing.total += stack.milliseconds;
        if (!(has_memory = stack.text && VECTOR_PUSH(&all, stack)))
            free(stack.text);
    }
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, compare_stacks);
    put_frames(&drawing, title, all.items, all.count);
    fprintf(
        output,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\" font-family=\"system-ui,sans-serif\" "
        "font-size=\"11.5\" fill=\"#1b2027\" cursor=\"pointer\">\n",
        drawing.rows * ROW_PIXELS);
    drawing.output = output;
    put_frames(&drawing, title, all.items, all.count);
    fprintf(output, "<script><![CDATA[\n%smakeZoomable(document.documentElement);\n]]></script>\n</svg>\n",
            console_file("flame.js"));
    for (size_t i = 0; i < all.count; i++)
        free(all.items[i].text);
    free(all.items);
    return has_memory;
}
