#include "server/client/display.h"

#include "server/support/loop.h"
#include "server/support/problem.h"
#include "server/support/quantity.h"

#include <string.h>
#include <unistd.h>

enum { MOST_COLUMNS = 12, BAR_WIDTH = 24 };
static const double redraw_seconds = 0.1;

const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

json_int_t integer_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

json_t *cell_of(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return NULL;
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : value && !json_is_null(value)); i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        fputs(i ? ", " : "", stream);
        if (json_is_string(item))
            fputs(json_string_value(item), stream);
        else
            json_dumpf(item, stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    }
    fclose(stream);
    make_printable(text);
    return json_string(length ? text : "-");
}

json_t *size_cell(const json_t *object, const char *name)
{
    char text[SIZE_TEXT_BYTES];
    format_size((uint64_t)integer_of(object, name), text);
    return json_string(text);
}

void print_table(json_t *rows)
{
    size_t widths[MOST_COLUMNS] = { 0 }, row_index, column;
    const json_t *row, *cell;
    json_array_foreach (rows, row_index, row)
        json_array_foreach (row, column, cell)
            widths[column] = GREATER(widths[column], json_string_length(cell));
    json_array_foreach (rows, row_index, row)
        json_array_foreach (row, column, cell) {
            bool is_last = column + 1 == json_array_size(row);
            printf("%-*s%s", is_last ? 0 : (int)widths[column], json_string_value(cell), is_last ? "\n" : "  ");
        }
    json_decref(rows);
}

void print_list(const json_t *answer, const char *list, const char *headings, json_t *(*make_row)(const json_t *item))
{
    json_t *rows = json_pack("[[]]");
    for (size_t length; (length = strcspn(headings, " ")); headings += length + (headings[length] == ' '))
        json_array_append_new(json_array_get(rows, 0), json_stringn(headings, length));
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(answer, list), index, item)
        json_array_append_new(rows, make_row(item));
    print_table(rows);
}

void print_failure(const char *subject, const char *text)
{
    AUTO_FREE char *copy = strdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
        make_printable(line);
        fprintf(stderr, "%s%s%s\n", line == copy ? subject : "", line == copy ? ": " : "    ", line);
    }
}

void progress_show(struct progress *progress, uint64_t done)
{
    double now = monotonic_seconds();
    if ((now - progress->drawn_at < redraw_seconds && done < progress->total) || !isatty(STDERR_FILENO))
        return;
    progress->drawn_at = now;
    char bar[BAR_WIDTH + 1] = "", done_text[SIZE_TEXT_BYTES], total_text[SIZE_TEXT_BYTES];
    memset(bar, '#', done * BAR_WIDTH / progress->total);
    format_size(done, done_text);
    format_size(progress->total, total_text);
    fprintf(stderr, "\r%.28s [%-*s] %3u%% %s/%s\033[K", progress->name, BAR_WIDTH, bar,
            (unsigned)(done * 100 / progress->total), done_text, total_text);
}

void progress_end(struct progress *progress)
{
    if (progress->drawn_at > 0)
        fputc('\n', stderr);
}
