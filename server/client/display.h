/* How the client writes for people. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Members of an answer: "" and 0 where one is absent. */
const char *text_of(const json_t *object, const char *name);
json_int_t integer_of(const json_t *object, const char *name);

/* Cells of a table. Any value is written on one line, and one that is absent or empty as "-". */
json_t *cell_of(const json_t *object, const char *name);
json_t *size_cell(const json_t *object, const char *name);

/* `rows` is an array of arrays of strings, and is taken over. */
void print_table(json_t *rows);
/* `headings` are separated by spaces, and `make_row` returns an array for each item of the answer's `list`. */
void print_list(const json_t *answer, const char *list, const char *headings, json_t *(*make_row)(const json_t *item));

/* On standard error, with its further lines indented. */
void print_failure(const char *subject, const char *text);

/* A bar on standard error, if that is a terminal. */
struct progress {
    const char *name;
    uint64_t total;
    double drawn_at;
};
void progress_show(struct progress *progress, uint64_t done);
void progress_end(struct progress *progress);
