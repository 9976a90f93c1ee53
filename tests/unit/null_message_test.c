#include "tests/unit/class_writer.h"
#include "tests/unit/unit.h"
#include "vm/classfile/null_message.h"

#define LENGTH "Cannot read the array length"
#define NEXT "getfield F=T.next:LT; "

/* In the instance method m(long, T, int), the instruction at the label `here` meets null. */
/* clang-format off */
static const struct {
    const char *code, *message;
} cases[] = {
    { "aload_3 here: getfield F=T.f:I", "Cannot read field \"f\" because \"<parameter2>\" is null" },
    { "aconst_null astore_3 aload_3 here: athrow", "Cannot throw exception because \"<local3>\" is null" },
    { "aload 7 here: monitorenter", "Cannot enter synchronized block because \"named\" is null" },
    { "aload_0 " NEXT "lconst_0 here: putfield F=T.f:J", "Cannot assign field \"f\" because \"this.next\" is null" },
    { "aconst_null iconst_0 dconst_0 here: dastore", "Cannot store to double array because \"null\" is null" },
    { "getstatic F=p/A.all:[[[B iload 4 aaload sipush w-300 aaload iconst_0 here: baload",
      "Cannot load from byte/boolean array because \"p.A.all[<parameter3>][-300]\" is null" },
    { "iconst_1 anewarray C=[I iconst_0 ineg aaload here: arraylength", LENGTH " because \"<array>[...]\" is null" },
    { "aload_0 " NEXT NEXT NEXT NEXT NEXT NEXT "here: arraylength", LENGTH " because \"next.next.next.next.next\" is null" },
    { "invokestatic M=p/A.get:()LT; checkcast C=[I dup here: arraylength", LENGTH " because the return value of \"p.A.get()\" is null" },
    { "invokestatic M=p/A.get:()LT; " NEXT "here: arraylength", LENGTH " because \"p.A.get().next\" is null" },
    { "aload_3 aconst_null aconst_null lconst_0 here: invokevirtual M=java/lang/String.m:([Ljava/lang/Object;Lp/A;J)V",
      "Cannot invoke \"String.m(Object[], p.A, long)\" because \"<parameter2>\" is null" },
    { "aload_3 iload 4 ifeq >here pop aconst_null here: arraylength", LENGTH },
    { "new C=T here: invokespecial M=T.<init>:()V", NULL },
    { "here: invokestatic M=T.m:()V", NULL },
};
/* clang-format on */

static void messages(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *code = format_text("%s end: return", cases[i].code);
        struct classfile *file = parse_written_class(&(struct class_text){
            .method = "w0 U=m U=(JLT;I)V",
            .code = code,
            .code_attributes = "w1 U=LocalVariableTable { w1 w0 @end U=named U=LT; w7 }",
        });
        AUTO_FREE char *message = null_pointer_message(file, file->methods, written_label("here"));
        if (cases[i].message)
            assert_string_equal(message, cases[i].message);
        else
            assert_null(message);
        classfile_free(file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(messages) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
