#include "vm/inspect/text.h"

#include "vm/link/class.h"
#include "vm/link/describe.h"
#include "vm/runtime/strings.h"

enum { MOST_CHARACTERS = 256 };

static void put_character(FILE *output, uint32_t point)
{
    if (point < ' ' || (point >= 0x7f && point < 0xa0) || (point >= 0xd800 && point < 0xe000) || point > 0x10ffff)
        point = 0xfffd;
    unsigned more = point >= 0x10000 ? 3 : point >= 0x800 ? 2 : point >= 0x80;
    putc_unlocked((int)((uint8_t) "\x00\xc0\xe0\xf0"[more] | point >> 6 * more), output);
    while (more--)
        putc_unlocked((int)(0x80 | (point >> 6 * more & 0x3f)), output);
}

void report_text(FILE *output, const char *text)
{
    const uint8_t *at = (const uint8_t *)text;
    for (unsigned count = 0; *at && count < MOST_CHARACTERS; count++) {
        uint32_t point = text_decode(&at);
        const uint8_t *after = at;
        uint32_t low = point >> 10 == 0xd800 >> 10 && *at ? text_decode(&after) : 0;
        if (low >> 10 == 0xdc00 >> 10) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
            at = after;
        }
        put_character(output, point);
    }
}

void report_string(FILE *output, struct thread *self, handle string)
{
    char text[3 * MOST_CHARACTERS + 1];
    int32_t count = string ? LESSER(string_length(self, string), MOST_CHARACTERS) : 0;
    text[count ? string_get_utf8(self, string, 0, count, text) : 0] = '\0';
    report_text(output, text);
}

bool report_module(FILE *output, struct thread *self, const struct shape *shape)
{
    HANDLE_SCOPE(self);
    handle module = class_mirror_ref(self->base, shape) ? class_module(self, shape) : NULL;
    handle name = module ? field_get(self, module, known.Module_name) : NULL;
    handle version = name ? field_get(self, module, known.Module_vm_version) : NULL;
    report_string(output, self, name);
    if (version) {
        putc_unlocked('@', output);
        report_string(output, self, version);
    }
    return name != NULL;
}

void report_method(FILE *output, const struct method *method)
{
    report_text(output, describe_class(shape_class(method->holder)).text);
    putc_unlocked('.', output);
    report_text(output, method_name(method));
}
