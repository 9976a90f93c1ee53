#include "isolation/nested_jars.h"

#include "isolation/embedded.h"
#include "vm/classfile/bytecode.h"

#define CLASS_PATH "jdk/internal/loader/URLClassPath"
#define GENERAL CLASS_PATH "$Loader"
#define SPECIAL "jdk/internal/loader/NestedJarLoader"

enum { POOL_COUNT_OFFSET = 8 };

EMBED_CLASS(loader, "isolation/" SPECIAL)

static uint8_t *put_u16(uint8_t *at, unsigned value)
{
    return mempcpy(at, (uint8_t[]){ (uint8_t)(value >> 8), (uint8_t)value }, 2);
}

static size_t end_of_pool(const struct classfile *file)
{
    size_t at = POOL_COUNT_OFFSET + 2;
    for (unsigned i = 1; i < file->constant_count; i++) {
        unsigned tag = file->tags[i];
        if (tag == CONSTANT_UTF8)
            at += 3 + strlen(file->constants[i].text);
        else if (tag == CONSTANT_CLASS || tag == CONSTANT_STRING || tag == CONSTANT_METHOD_TYPE)
            at += 3;
        else /* the second half of a long has no tag */
            at += tag == 0 || tag == CONSTANT_METHOD_HANDLE ? 4 : 5;
    }
    return at;
}

/* Points the operands that make a GENERAL at the class constant `special` and the constructor after it. Returns the
 * constructor's name and type. */
static unsigned retarget(const struct classfile *file, uint8_t *copy, size_t growth, unsigned special)
{
    unsigned signature = 0;
    for (const struct method_info *method = file->methods; method < file->methods + file->method_count; method++) {
        const uint8_t *code = method->code.bytecode;
        for (uint32_t bci = 0; code && bci < method->code.length; bci += bytecode_length(code, bci)) {
            if (code[bci] != OP_new && code[bci] != OP_invokespecial)
                continue;
            unsigned index = read_u16(code + bci + 1), is_call = code[bci] == OP_invokespecial;
            if (strcmp(is_call ? constant_member_class(file, index) : file->constants[index].text, GENERAL) != 0)
                continue;
            put_u16(copy + growth + (code - file->bytes.data) + bci + 1, special + is_call);
            signature = is_call ? file->constants[index].second : signature;
        }
    }
    return signature;
}

/* Appends three constants. Where that cannot be done, the class stays as it is. */
static struct bytes make_special_loaders(struct bytes bytes)
{
    size_t growth = 3 + strlen(SPECIAL) + 3 + 5;
    struct classfile *file =
        classfile_parse(bytes, NULL, CLASSFILE_TRUSTED | CLASSFILE_BORROWED, &(struct class_error){ 0 });
    uint8_t *copy = file ? malloc(bytes.length + growth) : NULL;
    if (copy) {
        size_t end = end_of_pool(file);
        unsigned name = file->constant_count, special = name + 1;
        uint8_t *at = mempcpy(copy, bytes.data, end);
        memcpy(at + growth, bytes.data + end, bytes.length - end);
        put_u16(copy + POOL_COUNT_OFFSET, name + 3);
        *at = CONSTANT_UTF8;
        at = mempcpy(put_u16(at + 1, strlen(SPECIAL)), SPECIAL, strlen(SPECIAL));
        *at = CONSTANT_CLASS;
        at = put_u16(at + 1, name);
        *at = CONSTANT_METHOD;
        put_u16(put_u16(at + 1, special), retarget(file, copy, growth, special));
        free((void *)bytes.data);
        bytes = (struct bytes){ copy, (uint32_t)(bytes.length + growth) };
    }
    if (file)
        classfile_free(file);
    return bytes;
}

struct bytes nested_jars_edit_class(const char *name, struct bytes file)
{
    if (!file.data)
        return strcmp(name, SPECIAL) == 0 ? embedded_copy(loader_start, loader_end) : file;
    return strcmp(name, CLASS_PATH) == 0 ? make_special_loaders(file) : file;
}
