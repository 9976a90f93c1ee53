#include "vm/runtime/strings.h"

#include "vm/heap/roots.h"
#include "vm/link/known.h"
#include "vm/runtime/exceptions.h"
#include "vm/runtime/objects.h"

#include <string.h>

static handle string_from_bytes(struct thread *self, const void *bytes, size_t length, bool is_utf16)
{
    handle string = object_new(self, known.String);
    if (!string)
        return NULL;
    HANDLE_SCOPE(self);
    handle value = array_from_bytes(self, bytes, length);
    if (!value)
        return NULL;
    field_set(self, string, known.String_value, value);
    FIELD(self, string, known.String_coder, uint8_t) = is_utf16;
    return string;
}

handle string_from_utf16(struct thread *self, const jchar *units, size_t count)
{
    jchar all = 0;
    for (size_t i = 0; i < count; i++)
        all |= units[i];
    if (all > UINT8_MAX)
        return string_from_bytes(self, units, count * sizeof *units, true);
    AUTO_FREE uint8_t *latin1 = malloc(count + 1);
    if (!latin1)
        return throw_out_of_memory(self, "a string's text");
    for (size_t i = 0; i < count; i++)
        latin1[i] = (uint8_t)units[i];
    return string_from_bytes(self, latin1, count, false);
}

uint32_t text_decode(const uint8_t **text)
{
    const uint8_t *at = (*text)++;
    unsigned more = *at < 0xc0 || *at >= 0xf8 ? 0 : *at < 0xe0 ? 1 : *at < 0xf0 ? 2 : 3;
    uint32_t point = *at & 0x3f >> more;
    for (unsigned i = 1; i <= more; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return *at;
        point = point << 6 | (at[i] & 0x3f);
    }
    *text += more;
    return more ? point : *at;
}

static bool is_ascii(const char *text, size_t length)
{
    uint64_t all = 0, word;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        all |= word;
    }
    while (length--)
        all |= (uint8_t)text[length];
    return !(all & 0x8080808080808080U);
}

handle string_new(struct thread *self, const char *text)
{
    size_t length = strlen(text), count = 0;
    if (is_ascii(text, length))
        return string_from_bytes(self, text, length, false);
    AUTO_FREE jchar *units = calloc(length + 1, sizeof *units);
    if (!units)
        return throw_out_of_memory(self, "a string's text");
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        uint32_t point = text_decode(&at);
        if (point > 0xffff)
            units[count++] = 0xd7c0 + (point >> 10);
        units[count++] = point > 0xffff ? 0xdc00 | (point & 0x3ff) : point;
    }
    return string_from_utf16(self, units, count);
}

handle string_intern(struct thread *self, handle string)
{
    handle interned = handle_new(self, roots_intern(self, deref(string)));
    return interned ? interned : throw_out_of_memory(self, "interned strings");
}

handle string_interned(struct thread *self, const char *text)
{
    size_t length = strlen(text);
    handle string = is_ascii(text, length) ? handle_new(self, roots_find_interned(self, text, length, false)) : NULL;
    if (string)
        return string;
    string = string_new(self, text);
    return string ? string_intern(self, string) : NULL;
}

struct view {
    const void *data;
    int32_t length;
    bool is_utf16;
};

static struct view view_of(struct thread *self, handle string)
{
    handle value = field_address(self, string, known.String_value);
    bool is_utf16 = FIELD(self, string, known.String_coder, uint8_t);
    /* A String that Unsafe has allocated has no value. */
    if (!deref(value))
        return (struct view){ "", 0, false };
    return (struct view){ array_data(self, value), array_length(self, value) >> is_utf16, is_utf16 };
}

static jchar unit_at(struct view view, int32_t index)
{
    return view.is_utf16 ? ((const jchar *)view.data)[index] : ((const uint8_t *)view.data)[index];
}

int32_t string_length(struct thread *self, handle string)
{
    return view_of(self, string).length;
}

void string_get_utf16(struct thread *self, handle string, int32_t start, int32_t count, jchar *units)
{
    struct view view = view_of(self, string);
    for (int32_t i = 0; i < count; i++)
        units[i] = unit_at(view, start + i);
}

size_t string_get_utf8(struct thread *self, handle string, int32_t start, int32_t count, char *text)
{
    struct view view = view_of(self, string);
    const char *latin1 = (const char *)view.data + start;
    if (!view.is_utf16 && is_ascii(latin1, count) && !memchr(latin1, 0, count)) {
        if (text)
            memcpy(text, latin1, count);
        return count;
    }
    size_t length = 0;
    for (int32_t i = 0; i < count; i++) {
        jchar unit = unit_at(view, start + i);
        unsigned more = unit >= 0x800 ? 2 : unit >= 0x80 || unit == 0;
        if (text) {
            text[length] = (char)("\x00\xc0\xe0"[more] | unit >> 6 * more);
            for (unsigned j = 1; j <= more; j++)
                text[length + j] = (char)(0x80 | (unit >> 6 * (more - j) & 0x3f));
        }
        length += 1 + more;
    }
    return length;
}

char *string_text(struct thread *self, handle string)
{
    int32_t count = string_length(self, string);
    char *text = malloc(string_get_utf8(self, string, 0, count, NULL) + 1);
    if (!text)
        return throw_out_of_memory(self, "a string's text");
    text[string_get_utf8(self, string, 0, count, text)] = 0;
    return text;
}

char *text_replace(char *text, char from, char to)
{
    for (char *at = text; at && (at = strchr(at, from)); at++)
        *at = to;
    return text;
}
