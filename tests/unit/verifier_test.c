#include "tests/unit/class_writer.h"
#include "tests/unit/unit.h"
#include "vm/classfile/verifier.h"

#include <string.h>

#define OBJECT "java/lang/Object"
#define CONSTRUCTOR "w0 U=<init> U=()V"
#define SUPER_CALL "invokespecial M=p/Base.<init>:()V"
#define TAKES(types) "w8 U=m U=(" types ")V"
#define BAD_OPERAND "Bad type on operand stack"

/* The classes that exist. Members named `guarded`, `clone` and p/Root's constructor are protected. */
static const struct known_class {
    const char *name, *super;
    bool is_interface;
} classes[] = {
    { OBJECT, NULL, false },
    { "p/Root", OBJECT, false },
    { "p/Base", "p/Root", false },
    { "T", "p/Base", false },
    { "Sub", "T", false },
    { "Sibling", "p/Base", false },
    { "Other", OBJECT, false },
    { "Face", OBJECT, true },
    { "java/lang/Throwable", OBJECT, false },
    { "Oops", "java/lang/Throwable", false },
};

static const struct known_class *find_class(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(classes); i++)
        if (strcmp(classes[i].name, name) == 0)
            return &classes[i];
    return NULL;
}

static bool extends(const char *name, const char *super)
{
    while (name && strcmp(name, super) != 0)
        name = find_class(name)->super;
    return name != NULL;
}

static enum verifier_answer answer(UNUSED struct verifier_oracle *oracle, enum verifier_question question,
                                   const char *first, const char *second, UNUSED const char *third)
{
    if (question == ASK_PROTECTED)
        return extends("p/Base", first) && (strcmp(second, "guarded") == 0 || strcmp(second, "clone") == 0 ||
                                            (strcmp(second, "<init>") == 0 && strcmp(first, "p/Root") == 0));
    const struct known_class *class = find_class(question == ASK_INTERFACE ? first : second);
    if (class && (question == ASK_INTERFACE || class->is_interface))
        return class->is_interface;
    return class && find_class(first) ? extends(first, second) : ANSWER_FAILED;
}

struct verifier_case {
    const char *name;
    struct class_text class;
    const char *error;
};

/* clang-format off */
/* Run under both type checking and inference. */
static const struct verifier_case shared_cases[] = {
    { "arithmetic", { .code = "lconst_1 iconst_2 lshl l2d dconst_0 dcmpl pop return" }, NULL },
    { "int as float", { .code = "iconst_0 fneg return" }, BAD_OPERAND },
    { "int as reference", { .code = "iconst_0 astore_0 return" }, BAD_OPERAND },
    { "underflow", { .code = "pop return" }, "Operand stack underflow" },
    { "overflow", { .code = "lconst_0 return", .limits = "w1 w0" }, "Operand stack overflow" },
    { "runs off the end", { .code = "nop" }, "VerifyError" },
    { "unknown opcode", { .code = "202 return" }, "Bad instruction" },
    { "cut instruction", { .code = "return sipush 0" }, "Bad instruction" },
    { "wide of the wrong thing", { .code = "wide iadd w0 return" }, "Bad instruction" },
    { "jump into an instruction", { .code = "goto w4 sipush w0xb1b1" }, "VerifyError" },
    { "huge switch", { .code = "iconst_0 tableswitch pad i0 i0x80000000 i0x7fffffff" }, "Bad instruction" },
    { "unsorted switch", { .code = "iconst_0 lookupswitch pad i0 i2 i5 i0 i5 i0" }, "Bad lookupswitch" },

    { "unset local", { .code = "aload_1 return" }, "Bad local variable type" },
    { "local out of range", { .code = "lconst_0 lstore 7 return" }, "VerifyError" },
    { "long's second half overwritten", { .code = "lconst_0 lstore_0 iconst_0 istore_1 lload_0 return" }, "Bad local" },
    { "long over a reference", { .code = "aconst_null astore_1 lconst_0 lstore_0 aload_1 return" }, "Bad local" },
    { "iinc on a reference", { .code = "aconst_null astore_0 iinc 0 1 return" }, "Bad local" },
    { "shuffles", { .code = "lconst_0 iconst_0 dup_x2 pop dup2_x1 dup2 dup2_x2 return", .limits = "w12 w0" }, NULL },
    { "half a long popped", { .code = "lconst_0 pop return" }, BAD_OPERAND },
    { "half a long swapped", { .code = "lconst_0 swap return" }, BAD_OPERAND },
    { "long split by dup_x1", { .code = "lconst_0 iconst_0 dup_x1 return" }, BAD_OPERAND },
    { "long split by dup2_x1", { .code = "lconst_0 iconst_0 dup2_x1 return" }, BAD_OPERAND },
    { "narrow ldc of a long", { .code = "ldc_w J=1 return" }, "Illegal type at constant pool entry" },
    { "no such constant", { .code = "getstatic w999 return" }, "Illegal constant pool index 999" },

    { "boolean array", { .method = TAKES("[Z"), .code = "aload_0 iconst_0 baload return" }, NULL },
    { "wrong array", { .method = TAKES("[B"), .code = "aload_0 iconst_0 iaload return" }, BAD_OPERAND " in iaload" },
    { "aaload of ints", { .method = TAKES("[I"), .code = "aload_0 iconst_0 aaload return" }, BAD_OPERAND },
    { "nested array", { .method = TAKES("[[J"), .code = "aload_0 iconst_0 aaload iconst_0 laload return" }, NULL },
    { "length of an object", { .method = TAKES("LT;"), .code = "aload_0 arraylength return" }, BAD_OPERAND },
    { "covariant arrays", { .method = "w8 U=m U=([[LSub;)[[LT;", .code = "aload_0 areturn" }, NULL },
    { "arrays are objects", { .method = "w8 U=m U=([[I)[L" OBJECT ";", .code = "aload_0 areturn" }, NULL },
    { "ints are not", { .method = "w8 U=m U=([I)[L" OBJECT ";", .code = "aload_0 areturn" }, "Bad return type" },
    { "bytes are not booleans", { .method = "w8 U=m U=([B)[Z", .code = "aload_0 areturn" }, "Bad return type" },
    { "array as an interface", { .method = "w8 U=m U=([I)LFace;", .code = "aload_0 areturn" }, "Bad return type" },
    { "too many dimensions given", { .code = "iconst_0 iconst_0 multianewarray C=[I 2 return" }, "Illegal dimension" },
    { "new array by new", { .code = "new C=[I return" }, "Illegal new instruction" },

    { "downcast", { .method = "w8 U=m U=(LT;)LSub;", .code = "aload_0 areturn" }, "Type 'T' (current frame, stack[0])" },
    { "missing class as itself", { .method = "w8 U=m U=(LGone;)LGone;", .code = "aload_0 areturn" }, NULL },
    { "missing class as an interface", { .method = "w8 U=m U=(LGone;)LFace;", .code = "aload_0 areturn" }, NULL },
    { "missing class needed", { .method = "w8 U=m U=(LGone;)LT;", .code = "aload_0 areturn" }, "oracle" },
    { "value from void", { .code = "iconst_0 ireturn" }, "does not expect a return value" },
    { "no value", { .method = "w8 U=m U=()I" }, "expects a return value" },
    { "throws anything", { .method = TAKES("LT;"), .code = "aload_0 athrow" }, BAD_OPERAND },
    { "catches anything", { .handlers = "w1 w0 w1 w0 C=T" }, "Catch type is not a subclass of Throwable" },
    { "field of another class", { .method = TAKES("LOther;"), .code = "aload_0 getfield F=T.f:I return" }, BAD_OPERAND },
    { "argument count", { .code = "aconst_null invokeinterface IM=Face.m:()V 2 0 return" }, "Inconsistent args count" },

    { "construction", { .code = "new C=Other dup astore_0 invokespecial M=Other.<init>:()V aload_0 checkcast C=T return" }, NULL },
    { "use before construction", { .code = "new C=T getfield F=T.f:I return" }, BAD_OPERAND },
    { "another's constructor", { .code = "new C=T " SUPER_CALL " return" }, "Call to wrong <init> method" },
    { "constructed twice", { .method = CONSTRUCTOR, .code = "aload_0 " SUPER_CALL " aload_0 " SUPER_CALL " return" }, "Bad operand type" },
    { "no super call", { .method = CONSTRUCTOR }, "Constructor must call super()" },
    { "skips a superclass", { .method = CONSTRUCTOR, .code = "aload_0 invokespecial M=p/Root.<init>:()V return" }, "Bad <init>" },
    { "virtual constructor call", { .code = "new C=T invokevirtual M=T.<init>:()V return" }, "Illegal call to internal" },
    { "own field set early", { .method = CONSTRUCTOR, .fields = "w1 w0 U=f U=I w0",
        .code = "aload_0 iconst_0 putfield F=T.f:I aload_0 " SUPER_CALL " return" }, NULL },
    { "inherited field set early", { .method = CONSTRUCTOR, .code = "aload_0 iconst_0 putfield F=T.f:I return" }, "in putfield" },
    { "failed super call swallowed", { .method = CONSTRUCTOR, .code = "aload_0 call: " SUPER_CALL " end: return caught: return",
        .handlers = "w1 @call @end @caught w0", .stack_map = "w1 255 @caught w0 w1 7 C=Oops" }, "VerifyError" },

    { "special call up", { .method = "w0 U=m U=()V", .code = "aload_0 invokespecial M=p/Root.m:()V return" }, NULL },
    { "special call aside", { .method = "w0 U=m U=()V", .code = "aload_0 invokespecial M=Other.m:()V return" }, "isn't assignable" },
    { "special call to an interface", { .method = "w0 U=m U=()V", .code = "aload_0 invokespecial M=Face.m:()V return" }, "direct superinterface" },
    { "special call on a sibling", { .method = TAKES("LSibling;"), .code = "aload_0 invokespecial M=p/Base.m:()V return" }, BAD_OPERAND },
    { "protected via a subclass", { .method = TAKES("LSub;"), .code = "aload_0 getfield F=p/Base.guarded:I return" }, NULL },
    { "protected via a sibling", { .method = TAKES("LSibling;"), .code = "aload_0 getfield F=p/Base.guarded:I return" }, "protected data in getfield" },
    { "protected constructor", { .code = "new C=p/Root invokespecial M=p/Root.<init>:()V return" }, "protected <init>" },
    { "array clone", { .method = TAKES("[I"), .code = "aload_0 invokevirtual M=" OBJECT ".clone:()L" OBJECT "; return" }, NULL },
    { "object clone", { .method = TAKES("LOther;"), .code = "aload_0 invokevirtual M=" OBJECT ".clone:()L" OBJECT "; return" }, "protected data" },

    { "handler sees a later store", { .method = TAKES("LT;"), .code = "iconst_0 istore_0 nop end: return caught: aload_0 return",
        .handlers = "w1 w0 @end @caught C=Oops", .stack_map = "w1 247 @caught 7 C=Oops" }, "VerifyError" },
    { "handler misses the last store", { .method = TAKES("LT;"), .code = "iconst_0 istore_0 end: return caught: aload_0 return",
        .handlers = "w1 w0 @end @caught C=Oops", .stack_map = "w1 247 @caught 7 C=Oops" }, NULL },
    { "range that starts later", { .code = "nop start: return end: aload_0 return", .handlers = "w1 @start @end @end C=Oops",
        .stack_map = "w1 255 @end w1 7 C=T w1 7 C=Oops" }, "VerifyError" },
};

#define SKIP "iconst_0 ifeq >end nop end: return"
#define EITHER(types, use) .version = 49, .method = TAKES(types), .code = "aload_0 iconst_0 ifeq >join pop aload_1 join: " use " return"

static const struct verifier_case particular_cases[] = {
    { "frame", { .code = SKIP, .stack_map = "w1 251 @end" }, NULL },
    { "no frame", { .code = SKIP }, "VerifyError: Expecting a stackmap frame at branch target 5\nException Details:" },
    { "no frame at 50", { .code = SKIP, .version = 50 }, NULL },
    { "unreadable table at 50", { .code = SKIP, .stack_map = "w1 200", .version = 50 }, "reserved frame type" },
    { "invented local", { .code = SKIP, .stack_map = "w1 252 @end 7 C=T" }, "Inconsistent stackmap frames" },
    { "invented stack", { .code = SKIP, .stack_map = "w1 247 @end 1" }, "Inconsistent stackmap frames" },
    { "chopped long", { .method = TAKES("IJ"), .code = "nop end: iload_0 lload_1 return", .stack_map = "w1 250 @end" }, "@2: lload_1" },
    { "chopped too much", { .code = SKIP, .stack_map = "w1 250 @end" }, "ClassFormatError" },
    { "frame within an instruction", { .code = SKIP, .stack_map = "w1 2" }, "bad offset" },
    { "uninitialised without new", { .code = SKIP, .stack_map = "w1 252 @end 8 w0" }, "bad offset for Uninitialized" },
    { "top on the stack", { .code = "iconst_0 end: return", .stack_map = "w1 247 @end 0" }, "has top there" },
    { "frame forgets this", { .method = CONSTRUCTOR, .code = "nop end: return", .stack_map = "w1 250 @end" }, "does not match" },
    { "dead code", { .code = "return return" }, "Expecting a stack map frame" },
    { "jsr since 51", { .code = "jsr >end end: return", .version = 51 }, "Bad instruction" },

    { "old wording", { .code = "pop", .version = 49 }, "VerifyError: (class: T, method: m signature: ()V) " },
    { "old dead code", { .code = "return pop", .version = 49 }, NULL },
    { "old dead operand", { .code = "return iload 99", .version = 49 }, "Illegal local variable number" },
    { "old class constant", { .code = "ldc_w C=T return", .version = 48 }, "Illegal type" },
    { "merge loads nothing", { EITHER("LGone;LLost;", "pop") }, NULL },
    { "merge to a superclass", { EITHER("LT;LSibling;", "getfield F=p/Base.f:I") }, NULL },
    { "merge is not either", { EITHER("LT;LSibling;", "getfield F=T.f:I") }, BAD_OPERAND },
    { "merged arrays", { EITHER("[LT;[LSibling;", "iconst_0 aaload getfield F=p/Base.f:I") }, NULL },
    { "merged unlike arrays", { EITHER("[I[F", "iconst_0 iaload") }, BAD_OPERAND },
    { "stack heights", { .code = "iconst_0 ifeq >end iconst_0 end: return", .version = 49 }, "Inconsistent stack height" },
    { "stack types", { .code = "iconst_0 dup ifeq >end i2f end: return", .version = 49 }, "Mismatched stack types" },
    { "loop spoils a local", { .method = TAKES("LT;"), .code = "top: aload_0 pop iconst_0 istore_0 goto >top", .version = 49 }, "Bad local" },
    { "no room for an exception", { .limits = "w0 w0", .handlers = "w1 w0 w1 w0 w0", .version = 49 }, "Stack size too large" },

    { "subroutine keeps each caller's locals", { .version = 50,
        .code = "iconst_0 istore_0 jsr >sub iload_0 i2f fstore_0 jsr >sub fload_0 return sub: astore_1 ret 1" }, NULL },
    { "recursive subroutine", { .code = "jsr >sub return sub: astore_1 jsr >sub ret 1", .version = 49 }, "Recursive call to jsr" },
    { "ret from elsewhere", { .code = "jsr >sub return sub: astore_1 ret 2", .version = 49 }, "Illegal return from subroutine" },
    { "ret alone", { .code = "ret 0", .version = 49 }, "VerifyError" },
    { "jsr to nowhere", { .code = "jsr w99 return", .version = 49 }, "VerifyError" },
};
/* clang-format on */

static void expect_verdict(const char *name, const struct class_text *text, const char *expected)
{
    struct classfile *file = parse_written_class(text);
    struct class_error error;
    assert_outcome(name, verify_class(file, &(struct verifier_oracle){ .ask = answer }, &error) ? NULL : &error,
                   expected);
    classfile_free(file);
}

static void shared_rules(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(shared_cases); i++) {
        struct class_text text = shared_cases[i].class;
        expect_verdict(shared_cases[i].name, &text, shared_cases[i].error);
        text.version = VERSION_JAVA_5;
        expect_verdict(shared_cases[i].name, &text, shared_cases[i].error);
    }
}

static void particular_rules(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(particular_cases); i++)
        expect_verdict(particular_cases[i].name, &particular_cases[i].class, particular_cases[i].error);
}

static void a_hidden_class_is_not_its_namesake(UNUSED void **state)
{
    static const struct verifier_case cases[] = {
        { "as its superclass", { .method = "w0 U=m U=()Lp/Root;", .code = "aload_0 areturn" }, NULL },
        { "as an interface", { .method = "w0 U=m U=()LFace;", .code = "aload_0 areturn" }, NULL },
        { "its own field", { .method = "w0 U=m U=()I", .code = "aload_0 getfield F=T.f:I ireturn" }, NULL },
        { "as the namesake", { .method = "w0 U=m U=()LT;", .code = "aload_0 areturn" }, "Bad return type" },
        { "from the namesake", { .method = TAKES("LT;"), .code = "aload_0 getfield F=T.f:I return" }, BAD_OPERAND },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct classfile *file = parse_written_class(&cases[i].class);
        struct verifier_oracle oracle = { .ask = answer, .is_hidden = true };
        struct class_error error;
        assert_outcome(cases[i].name, verify_class(file, &oracle, &error) ? NULL : &error, cases[i].error);
        classfile_free(file);
    }
}

static void costly_classes_are_refused(UNUSED void **state)
{
    AUTO_FREE char *wide_frames = repeat_text("iconst_0 wide istore w65000 ", "goto w3 ", 20000, "return");
    expect_verdict("frames", &(struct class_text){ .version = 49, .limits = "w1 w65535", .code = wide_frames },
                   "too complex");

    AUTO_FREE char *stores =
        repeat_text("", "iconst_0 istore_0 fconst_0 fstore_0 ", 16000, "end: return caught: return");
    AUTO_FREE char *handlers = repeat_text("w60000 ", "w0 @end @caught w0 ", 60000, "");
    expect_verdict("handlers", &(struct class_text){ .version = 49, .code = stores, .handlers = handlers },
                   "too complex");

    AUTO_FREE char *doubling =
        repeat_text("jsr >s0 return ", "s#: astore # jsr w8 jsr w5 ret # ", 30, "astore 31 ret 31");
    expect_verdict("subroutines", &(struct class_text){ .version = 49, .limits = "w1 w32", .code = doubling },
                   "too large");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_rules),
        cmocka_unit_test(particular_rules),
        cmocka_unit_test(a_hidden_class_is_not_its_namesake),
        cmocka_unit_test(costly_classes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
