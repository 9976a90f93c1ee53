#include "server/apply/yaml.h"

#include "server/support/files.h"
#include "server/support/quantity.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

enum { MOST_BYTES = 8 << 20, MOST_VALUES = 1000000, DEEPEST = 16 };

struct reading {
    struct yaml_file *file;
    const char *const *verbatim;
    struct problem *problem;
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors; /* each is [value, how many values it holds] */
    size_t values;   /* an alias counts as all that it stands for */
};

static char *place_key(char text[PATH_MAX], const json_t *object, const char *key)
{
    return format_path(text, "%p %s", (const void *)object, key ? key : "");
}

static int line_of(const struct reading *reading)
{
    return (int)reading->event.start_mark.line + 1;
}

static json_t *refuse(struct reading *reading, const char *cause, const char *detail)
{
    problem_set(reading->problem, 400, "%s:%d: %s%.200s", reading->file->path, line_of(reading), cause, detail);
    return NULL;
}

static bool advance(struct reading *reading)
{
    const yaml_parser_t *parser = &reading->parser;
    yaml_event_delete(&reading->event);
    if (yaml_parser_parse(&reading->parser, &reading->event))
        return true;
    if (parser->error == YAML_READER_ERROR)
        return problem_set(reading->problem, 400, "%s: byte %zu: %s; save the file as UTF-8", reading->file->path,
                           parser->problem_offset + 1, parser->problem);
    const char *at = parser->buffer.pointer ? (const char *)parser->buffer.pointer : "";
    return problem_set(reading->problem, 400, "%s:%zu: %s %s%s", reading->file->path, parser->problem_mark.line + 1,
                       parser->problem ? parser->problem : "out of memory", parser->context ? parser->context : "",
                       *at == '\t' ? "; indent with spaces, not tabs" : "");
}

static json_t *read_scalar(struct reading *reading, bool is_verbatim)
{
    const char *text = (const char *)reading->event.data.scalar.value;
    if (strlen(text) != reading->event.data.scalar.length)
        return refuse(reading, "a value holds a NUL", "");
    if (!reading->event.data.scalar.plain_implicit || is_verbatim)
        return json_string(text);
    if (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0)
        return json_null();
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return json_boolean(strcasecmp(text, "true") == 0);
    json_t *number = isdigit((unsigned char)text[text[0] == '-']) ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    return number ? number : json_string(text);
}

static json_t *read_value(struct reading *reading, bool is_verbatim, int depth);

static json_t *read_sequence(struct reading *reading, bool is_verbatim, int depth)
{
    json_auto_t *array = json_array();
    while (advance(reading)) {
        if (reading->event.type == YAML_SEQUENCE_END_EVENT)
            return json_incref(array);
        if (json_array_append_new(array, read_value(reading, is_verbatim, depth + 1)) != 0)
            break;
    }
    return NULL;
}

static bool note_line(struct reading *reading, const json_t *object, const char *key)
{
    char text[PATH_MAX];
    return json_object_set_new(reading->file->lines, place_key(text, object, key), json_integer(line_of(reading))) == 0;
}

static bool read_member(struct reading *reading, json_t *object, bool is_verbatim, int depth)
{
    if (reading->event.type != YAML_SCALAR_EVENT)
        return refuse(reading, "a key must be plain text", "");
    AUTO_FREE char *key = strdup((const char *)reading->event.data.scalar.value);
    if (!key)
        return false;
    for (char *letter = key; !is_verbatim && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (json_object_get(object, key))
        return refuse(reading, "this key is given twice: ", key);
    for (const char *const *name = reading->verbatim; *name; name++)
        is_verbatim |= strcmp(*name, key) == 0;
    return note_line(reading, object, key) && advance(reading) &&
           json_object_set_new(object, key, read_value(reading, is_verbatim, depth + 1)) == 0;
}

static json_t *read_mapping(struct reading *reading, bool is_verbatim, int depth)
{
    json_auto_t *object = json_object();
    bool is_sound = note_line(reading, object, NULL);
    while (is_sound && (is_sound = advance(reading)) && reading->event.type != YAML_MAPPING_END_EVENT)
        is_sound = read_member(reading, object, is_verbatim, depth);
    json_auto_t *merged = json_incref(json_object_get(object, "<<"));
    json_object_del(object, "<<");
    if (is_sound && merged && json_object_update_missing(object, merged) != 0)
        return refuse(reading, "<< takes one mapping", "");
    return is_sound ? json_incref(object) : NULL;
}

static json_t *read_alias(struct reading *reading)
{
    const char *name = (const char *)reading->event.data.alias.anchor;
    const json_t *anchor = json_object_get(reading->anchors, name);
    if (!anchor)
        return refuse(reading, "a value that begins with * needs quotes, or an anchor before it: *", name);
    reading->values += (size_t)json_integer_value(json_array_get(anchor, 1));
    return json_incref(json_array_get(anchor, 0));
}

/* The current event is the value's first, and then its last. */
static json_t *read_value(struct reading *reading, bool is_verbatim, int depth)
{
    const yaml_event_t *event = &reading->event;
    size_t first = reading->values;
    reading->values += 1 + (event->type == YAML_SCALAR_EVENT ? event->data.scalar.length / 64 : 0);
    if (depth > DEEPEST || reading->values > MOST_VALUES)
        return refuse(reading,
                      depth > DEEPEST ? "it is nested more than 16 deep" : "it holds more than a million values", "");
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reading);
    const yaml_char_t *given = event->type == YAML_SCALAR_EVENT           ? event->data.scalar.anchor
                               : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor
                                                                          : event->data.mapping_start.anchor;
    AUTO_FREE char *anchor = given ? strdup((const char *)given) : NULL;
    json_t *value = event->type == YAML_SCALAR_EVENT           ? read_scalar(reading, is_verbatim)
                    : event->type == YAML_SEQUENCE_START_EVENT ? read_sequence(reading, is_verbatim, depth)
                                                               : read_mapping(reading, is_verbatim, depth);
    if (value && anchor)
        json_object_set_new(reading->anchors, anchor, json_pack("[OI]", value, (json_int_t)(reading->values - first)));
    return value;
}

static bool skip(struct reading *reading, int events)
{
    while (events > 0 && advance(reading))
        events--;
    return events == 0;
}

static bool read_stream(struct reading *reading)
{
    if (!skip(reading, 2))
        return false;
    if (reading->event.type == YAML_STREAM_END_EVENT)
        return refuse(reading, "the file is empty", "");
    return advance(reading) && (reading->file->root = read_value(reading, false, 0)) && skip(reading, 2) &&
           (reading->event.type == YAML_STREAM_END_EVENT || refuse(reading, "a second document begins; use one", ""));
}

bool yaml_read(struct yaml_file *file, const char *path, const char *const *verbatim, struct problem *problem)
{
    *file = (struct yaml_file){ .path = path, .lines = json_object() };
    json_auto_t *anchors = json_object();
    struct reading reading = { .file = file, .verbatim = verbatim, .problem = problem, .anchors = anchors };
    size_t length;
    problem_no_memory(problem);
    AUTO_FREE char *text = read_whole_file(strcmp(path, "-") == 0 ? NULL : path, MOST_BYTES, &length, problem);
    if (!text || !yaml_parser_initialize(&reading.parser))
        return false;
    yaml_parser_set_input_string(&reading.parser, (const unsigned char *)text, length);
    bool is_read = read_stream(&reading);
    yaml_event_delete(&reading.event);
    yaml_parser_delete(&reading.parser);
    return is_read;
}

void yaml_free(struct yaml_file *file)
{
    json_decref(file->root);
    json_decref(file->lines);
}

int yaml_line(const struct yaml_file *file, const json_t *object, const char *key)
{
    char text[PATH_MAX];
    const json_t *line = json_object_get(file->lines, place_key(text, object, key));
    line = line ? line : json_object_get(file->lines, place_key(text, object, NULL));
    return line ? (int)json_integer_value(line) : 1;
}

bool yaml_blame(const struct yaml_file *file, const json_t *object, const char *key, struct problem *problem)
{
    struct problem cause = *problem;
    return problem_set(problem, cause.status, "%s:%d: %.2000s", file->path, yaml_line(file, object, key), cause.detail);
}
