/* Finding the JDK's annotations that speak to the VM (JVMS 4.7.16). Malformed annotations are no format error: the
 * search just ends there. */
#include "vm/classfile/parser.h"

#include <string.h>

#define VM_ANNOTATION(name) "Ljdk/internal/vm/annotation/" name ";"

enum { MAX_NESTING = 32 };

static const struct {
    const char *type;
    enum vm_annotation bit;
} known_annotations[] = {
    { VM_ANNOTATION("ForceInline"), ANNOTATED_FORCE_INLINE },
    { VM_ANNOTATION("IntrinsicCandidate"), ANNOTATED_INTRINSIC_CANDIDATE },
    { VM_ANNOTATION("Stable"), ANNOTATED_STABLE },
    { VM_ANNOTATION("Hidden"), ANNOTATED_HIDDEN },
    { VM_ANNOTATION("DontInline"), ANNOTATED_DONT_INLINE },
    { VM_ANNOTATION("Contended"), ANNOTATED_CONTENDED },
    { VM_ANNOTATION("ReservedStackAccess"), ANNOTATED_RESERVED_STACK_ACCESS },
    { VM_ANNOTATION("ChangesCurrentThread"), ANNOTATED_CHANGES_CURRENT_THREAD },
    { "Ljdk/internal/reflect/CallerSensitive;", ANNOTATED_CALLER_SENSITIVE },
    { "Ljava/lang/invoke/LambdaForm$Compiled;", ANNOTATED_COMPILED_LAMBDA_FORM },
    { "Ljdk/internal/misc/ScopedMemoryAccess$Scoped;", ANNOTATED_SCOPED },
};

/* Zero once the bytes have run out. */
static unsigned take(struct bytes *rest, unsigned size)
{
    if (rest->length < size) {
        rest->length = 0;
        return 0;
    }
    unsigned value = size == 1 ? *rest->data : read_u16(rest->data);
    rest->data += size;
    rest->length -= size;
    return value;
}

/* Skips a count and as many element values, each after a name if `named`. */
static void skip_values(struct bytes *rest, bool named, unsigned depth)
{
    if (depth > MAX_NESTING)
        rest->length = 0;
    for (unsigned count = take(rest, 2); count > 0 && rest->length; count--) {
        if (named)
            take(rest, 2);
        unsigned tag = take(rest, 1);
        if (tag != '[')
            take(rest, 2);
        if (tag == 'e')
            take(rest, 2);
        if (tag == '[' || tag == '@')
            skip_values(rest, tag == '@', depth + 1);
    }
}

uint16_t find_vm_annotations(const struct classfile *file, struct bytes annotations)
{
    uint16_t found = 0;
    for (unsigned count = take(&annotations, 2); count > 0; count--) {
        unsigned type = take(&annotations, 2);
        if (!constant_is(file, type, CONSTANT_UTF8))
            break;
        for (size_t i = 0; i < COUNT_OF(known_annotations); i++)
            if (strcmp(file->constants[type].text, known_annotations[i].type) == 0)
                found |= known_annotations[i].bit;
        skip_values(&annotations, true, 0);
    }
    return found;
}
