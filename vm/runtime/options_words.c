#include "vm/runtime/options_words.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char no_memory[] = "out of memory";

static bool is_space(char character)
{
    return isspace((unsigned char)character);
}

/* `at` follows a backslash within quotes. */
static const char *read_escape(const char *at, char **out)
{
    if (*at == '\n' || *at == '\r') {
        while (is_space(*at))
            at++;
        return at;
    }
    if (!*at)
        return at;
    const char *letters = "nrtf", *letter = strchr(letters, *at);
    *(*out)++ = *(letter ? "\n\r\t\f" + (letter - letters) : at);
    return at + 1;
}

/* Copies one word to `*out`, and returns where it ended; NULL for a variable's unmatched quote. In a file, the end of
 * the line closes a quote. */
static const char *read_word(const char *at, bool is_file, char **out)
{
    char quote = 0;
    while (*at && (quote || !is_space(*at))) {
        if (is_file && (*at == '\n' || *at == '\r' || (*at == '#' && !quote)))
            return at;
        char character = *at++;
        if (character == quote)
            quote = 0;
        else if (!quote && (character == '"' || character == '\''))
            quote = character;
        else if (is_file && quote && character == '\\')
            at = read_escape(at, out);
        else
            *(*out)++ = character;
    }
    return quote && !is_file ? NULL : at;
}

static const char *split(struct arena *arena, const char *at, bool is_file, text_list *words)
{
    char *out = arena_alloc(arena, strlen(at) + 1);
    if (!out)
        return no_memory;
    while (*at) {
        if (is_space(*at)) {
            at++;
        } else if (is_file && *at == '#') {
            at += strcspn(at, "\n\r");
        } else {
            const char *word = out;
            at = read_word(at, is_file, &out);
            if (!at)
                return "unmatched quote";
            *out++ = '\0';
            if (!VECTOR_PUSH(words, word))
                return no_memory;
        }
    }
    return NULL;
}

const char *words_from_variable(struct arena *arena, const char *text, text_list *words)
{
    return split(arena, text, false, words);
}

const char *words_from_file(struct arena *arena, const char *path, text_list *words)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return strerrordesc_np(errno);
    AUTO_FREE char *text = NULL;
    size_t capacity = 0;
    bool is_empty = getdelim(&text, &capacity, '\0', file) < 0;
    const char *problem = ferror(file) ? strerrordesc_np(errno) : NULL;
    (void)fclose(file);
    return problem || is_empty ? problem : split(arena, text, true, words);
}

const char *words_join(struct arena *arena, const text_list *words, char separator)
{
    size_t length = 1;
    for (size_t i = 0; i < words->count; i++)
        length += strlen(words->items[i]) + 1;
    char *text = arena_alloc(arena, length), *out = text;
    for (size_t i = 0; text && i < words->count; i++) {
        if (i > 0)
            *out++ = separator;
        out = stpcpy(out, words->items[i]);
    }
    return text;
}

static int is_jar(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && (strcmp(suffix, ".jar") == 0 || strcmp(suffix, ".JAR") == 0) && !strchr(entry->d_name, ':');
}

static bool add_jars(struct arena *arena, const char *wildcard, text_list *entries)
{
    int prefix = (int)strlen(wildcard) - 1;
    const char *folder = prefix ? arena_text(arena, wildcard, (size_t)prefix) : ".";
    struct dirent **found = NULL;
    int count = folder ? scandir(folder, &found, is_jar, alphasort) : 0;
    bool succeeded = count > 0 || VECTOR_PUSH(entries, wildcard);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = format_text("%.*s%s", prefix, wildcard, found[i]->d_name);
        const char *kept = path ? arena_text(arena, path, strlen(path)) : NULL;
        succeeded = succeeded && kept && VECTOR_PUSH(entries, kept);
        free(found[i]);
    }
    free((void *)found);
    return succeeded;
}

const char *words_expand_class_path(struct arena *arena, const char *class_path)
{
    text_list entries = { 0 };
    char *rest = arena_text(arena, class_path, strlen(class_path));
    bool succeeded = rest != NULL;
    while (succeeded && rest) {
        const char *entry = strsep(&rest, ":"), *slash = strrchr(entry, '/');
        bool is_wildcard = strcmp(slash ? slash + 1 : entry, "*") == 0 && access(entry, F_OK) != 0;
        succeeded = is_wildcard ? add_jars(arena, entry, &entries) : VECTOR_PUSH(&entries, entry);
    }
    const char *expanded = succeeded ? words_join(arena, &entries, ':') : NULL;
    free((void *)entries.items);
    return expanded;
}
