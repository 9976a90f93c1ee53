/* Which access flags may go together (JVMS 4.1, 4.5, 4.6). Flags without a meaning are dropped. */
#include "vm/classfile/parser.h"

#include <string.h>

enum {
    VISIBILITY = ACC_PUBLIC | ACC_PRIVATE | ACC_PROTECTED,
    CLASS_FLAGS =
        ACC_PUBLIC | ACC_FINAL | ACC_SUPER | ACC_INTERFACE | ACC_ABSTRACT | ACC_SYNTHETIC | ACC_ANNOTATION | ACC_ENUM,
    FIELD_FLAGS = VISIBILITY | ACC_STATIC | ACC_FINAL | ACC_VOLATILE | ACC_TRANSIENT | ACC_SYNTHETIC | ACC_ENUM,
    METHOD_FLAGS = VISIBILITY | ACC_STATIC | ACC_FINAL | ACC_SYNCHRONIZED | ACC_BRIDGE | ACC_VARARGS | ACC_NATIVE |
                   ACC_ABSTRACT | ACC_STRICT | ACC_SYNTHETIC,
};

static bool has_all(unsigned flags, unsigned wanted)
{
    return (flags & wanted) == wanted;
}

static bool has_one_visibility(unsigned flags)
{
    unsigned visibility = flags & VISIBILITY;
    return (visibility & (visibility - 1)) == 0;
}

/* `flags` for a file of `version` or later, and none for an older one. */
static unsigned flags_since(const struct parser *parser, enum class_version version, unsigned flags)
{
    return parser_since(parser, version) ? flags : 0;
}

uint16_t parse_class_modifiers(struct parser *parser, bool is_inner)
{
    unsigned known =
        CLASS_FLAGS | (is_inner ? VISIBILITY | ACC_STATIC : 0) | flags_since(parser, VERSION_MODULES, ACC_MODULE);
    unsigned flags = parser_u16(parser) & known;
    bool is_interface = flags & ACC_INTERFACE;
    if (is_interface && !parser_since(parser, VERSION_STACK_MAPS))
        flags |= ACC_ABSTRACT;
    unsigned forbidden = flags_since(parser, VERSION_JAVA_5, is_interface ? ACC_SUPER | ACC_ENUM : ACC_ANNOTATION);
    if (flags & ACC_MODULE)
        parser_raise(parser, "java/lang/NoClassDefFoundError",
                     "%s is not a class because access_flag ACC_MODULE is set", parser->name);
    else if (flags & forbidden || has_all(flags, ACC_ABSTRACT | ACC_FINAL) || (is_interface && !(flags & ACC_ABSTRACT)))
        parser_fail_plainly(parser, "Illegal class modifiers in class %s: 0x%X", parser->name, flags);
    return (uint16_t)flags;
}

uint16_t check_field_modifiers(struct parser *parser, uint16_t flags)
{
    flags &= FIELD_FLAGS;
    bool legal = has_one_visibility(flags) && !has_all(flags, ACC_FINAL | ACC_VOLATILE);
    if (parser->file->access & ACC_INTERFACE)
        legal = legal && has_all(flags, ACC_PUBLIC | ACC_STATIC | ACC_FINAL) &&
                !(flags & (ACC_TRANSIENT | flags_since(parser, VERSION_JAVA_5, ACC_ENUM)));
    if (!legal)
        parser_fail_plainly(parser, "Illegal field modifiers in class %s: 0x%X", parser->name, flags);
    return flags;
}

static bool are_legal_method_flags(const struct parser *parser, unsigned flags, bool is_constructor)
{
    unsigned required = 0, forbidden = 0;
    if (flags & ACC_ABSTRACT) {
        unsigned strict = parser_since(parser, VERSION_ALWAYS_STRICT) ? 0 : ACC_STRICT;
        forbidden = ACC_FINAL | ACC_NATIVE | ACC_PRIVATE | ACC_STATIC |
                    flags_since(parser, VERSION_JAVA_5, ACC_SYNCHRONIZED | strict);
    }
    if (parser->file->access & ACC_INTERFACE) {
        forbidden |= ACC_PROTECTED | ACC_FINAL | ACC_NATIVE | flags_since(parser, VERSION_JAVA_5, ACC_SYNCHRONIZED);
        if (!parser_since(parser, VERSION_DEFAULT_METHODS))
            required = ACC_PUBLIC | ACC_ABSTRACT;
        else if (!(flags & ACC_PRIVATE))
            required = ACC_PUBLIC;
    } else if (is_constructor) {
        forbidden |= ACC_STATIC | ACC_FINAL | ACC_SYNCHRONIZED | ACC_NATIVE | ACC_ABSTRACT |
                     flags_since(parser, VERSION_JAVA_5, ACC_BRIDGE);
    }
    return has_one_visibility(flags) && has_all(flags, required) && !(flags & forbidden);
}

uint16_t check_method_modifiers(struct parser *parser, uint16_t flags, const char *name)
{
    if (*name == '<' && strcmp(name, "<clinit>") == 0) {
        if (!parser_since(parser, VERSION_INVOKE_DYNAMIC))
            return ACC_STATIC;
        if (!(flags & ACC_STATIC))
            parser_fail(parser, "Method <clinit> is not static");
        return flags & (parser_since(parser, VERSION_ALWAYS_STRICT) ? ACC_STATIC : ACC_STATIC | ACC_STRICT);
    }
    if (!are_legal_method_flags(parser, flags, *name == '<'))
        parser_fail_plainly(parser, "Method %s in class %s has illegal modifiers: 0x%X", name, parser->name, flags);
    if (*name == '<' && parser->file->access & ACC_INTERFACE)
        parser_fail_plainly(parser, "Interface cannot have a method named <init>, class file %s", parser->name);
    return flags & METHOD_FLAGS;
}
