#include "tests/unit/class_writer.h"
#include "tests/unit/unit.h"

/* clang-format off */
static const struct {
    const char *code, *handlers;
    const char *expanded, *expanded_handlers;
} cases[] = {
    /* Each call gets a copy. */
    { "jsr >sub jsr_w >>sub return sub: astore_0 wide ret w0", NULL,
      "aconst_null goto >one a: aconst_null goto >two b: return one: astore_0 goto >a two: astore_0 goto >b", NULL },
    /* A jump to the caller's code leaves the subroutine. */
    { "top: jsr >sub return sub: astore_0 iload_1 ifeq >top ret 0", NULL,
      "top: aconst_null goto >sub a: return sub: astore_0 iload_1 ifeq >top goto >a", NULL },
    /* The inner subroutine returns from the outer, whose address is stored late. */
    { "jsr >outer return outer: iconst_0 swap astore_0 pop jsr >inner ret 0 inner: nop astore_1 ret 0", NULL,
      "aconst_null goto >outer a: return outer: iconst_0 swap astore_0 pop aconst_null goto >inner goto >a "
      "inner: nop astore_1 goto >a", NULL },
    /* The last instruction is a call that never returns. */
    { "goto >call sub: pop return call: jsr >sub", NULL, "goto >call call: aconst_null goto >sub sub: pop return", NULL },
    /* A switch is aligned anew. */
    { "jsr >sub return sub: astore_0 iload_1 tableswitch pad >>sub2 i4 i4 >>sub2 sub2: ret 0", NULL,
      "aconst_null goto >sub a: return sub: astore_0 iload_1 tableswitch pad >>b i4 i4 >>b b: goto >a", NULL },
    /* The handler around everything is shared, and the one inside is copied. */
    { "jsr >sub return sub: astore_0 try: nop done: ret 0 inner: pop ret 0 outer: athrow", "w2 @try @done @inner C=E w0 @outer @outer w0",
      "aconst_null goto >sub a: return outer: athrow sub: astore_0 try: nop done: goto >a inner: pop goto >a end:",
      "w3 w0 @outer @outer w0 @try @done @inner C=E @sub @end @outer w0" },
};
/* clang-format on */

static void expect_expansion(struct class_text before, struct class_text after)
{
    before.version = after.version = VERSION_JAVA_5;
    struct classfile *found = parse_written_class(&before), *wanted = parse_written_class(&after);
    const struct code_attribute *code = &found->methods[0].code, *expected = &wanted->methods[0].code;
    assert_int_equal(code->subroutines, SUBROUTINES_EXPANDED);
    assert_int_equal(code->length, expected->length);
    assert_memory_equal(code->bytecode, expected->bytecode, code->length);
    assert_int_equal(code->handler_count, expected->handler_count);
    assert_memory_equal(code->handlers, expected->handlers, code->handler_count * sizeof *code->handlers);
    assert_int_equal(code->variable_count, expected->variable_count);
    assert_memory_equal(code->variables, expected->variables, code->variable_count * sizeof *code->variables);
    for (uint32_t bci = 0; bci < code->length; bci++)
        assert_int_equal(code_line_number(code, bci), code_line_number(expected, bci));
    classfile_free(found);
    classfile_free(wanted);
}

static void control_flow(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_expansion((struct class_text){ .code = cases[i].code, .handlers = cases[i].handlers },
                         (struct class_text){ .code = cases[i].expanded, .handlers = cases[i].expanded_handlers });
}

static void debug_tables(UNUSED void **state)
{
    struct class_text before = {
        .code = cases[0].code,
        .code_attributes = "w2 U=LineNumberTable { w2 w0 w10 @sub w20 } U=LocalVariableTable { w1 @sub w5 U=v U=I w1 }",
    };
    struct class_text after = {
        .code = cases[0].expanded,
        .code_attributes = "w2 U=LineNumberTable { w2 w0 w10 @one w20 } U=LocalVariableTable { w2 @one w4 U=v U=I w1 "
                           "@two w4 U=v U=I w1 }",
    };
    expect_expansion(before, after);
}

static void far_jumps(UNUSED void **state)
{
    AUTO_FREE char *before = repeat_text("top: jsr_w >>sub ", "nop ", 40000,
                                         "return sub: astore_0 iload_1 ifle >out aload_2 ifnull >out out: ret 0");
    AUTO_FREE char *after = repeat_text(
        "aconst_null goto_w >>sub a: ", "nop ", 40000,
        "return sub: astore_0 iload_1 ifgt w8 goto_w >>out aload_2 ifnonnull w8 goto_w >>out out: goto_w >>a");
    expect_expansion((struct class_text){ .code = before }, (struct class_text){ .code = after });
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(control_flow),
        cmocka_unit_test(debug_tables),
        cmocka_unit_test(far_jumps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
