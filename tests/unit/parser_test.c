#include "tests/unit/class_writer.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

#define INTERFACE "w0x601 C=T C=java/lang/Object w0"
#define CODE "w1 U=Code { w1 w1 { return } w0 w0 }"

/* clang-format off */
static const struct {
    struct class_text class;
    const char *error;
} cases[] = {
    { { .version = 45, .minor_version = 3 }, NULL },
    { { .version = 55, .minor_version = 7 }, NULL },
    { { .version = 44 }, "UnsupportedClassVersionError: T (class file version 44.0) was compiled with an invalid major" },
    { { .version = 70 }, "UnsupportedClassVersionError: T has been compiled by a more recent version" },
    { { .version = 56, .minor_version = 1 }, "invalid non-zero minor version" },
    { { .version = 68, .minor_version = 65535 }, "preview features that are unsupported" },
    { { .minor_version = 65535 }, "Preview features are not enabled for T" },

    { { .constant = "2 w0" }, "ClassFormatError: Unknown constant tag 2 in class file T" },
    { { .constant = "19 U=a" }, "Unknown constant tag 19" },
    { { .constant = "19 U=a", .header = "w0x8000 C=T w0 w0" }, "NoClassDefFoundError: T is not a class" },
    { { .constant = "5 i0 i0" }, "Invalid constant pool entry" },
    { { .constant = "16 U=()V", .version = 50 }, "does not support constant tag 16" },
    { { .constant = "16 U=I" }, "has illegal signature \"I\"" },
    { { .constant = "1 w2 0xc0 0x80" }, NULL },
    { { .constant = "1 w9 97 97 97 0 97 97 97 97 97" }, "Illegal UTF8 string" },
    { { .constant = "1 w2 0xc1 0x81" }, "Illegal UTF8 string" },
    { { .constant = "1 w2 0xc1 0x81", .version = 47 }, NULL },
    { { .constant = "1 w2 0xe2 0x82" }, "Illegal UTF8 string" },
    { { .constant = "1 w4 0xf0 0x9f 0x98 0x80" }, "Illegal UTF8 string" },
    { { .constant = "7 w999" }, "Invalid constant pool index 999" },
    { { .constant = "7 U=a//b" }, "Illegal class name \"a//b\"" },
    { { .constant = "7 U=a.b" }, "Illegal class name" },
    { { .constant = "7 U=[V" }, "Illegal class name" },
    { { .constant = "7 U=a-b" }, NULL },
    { { .constant = "7 U=a-b", .version = 48 }, "Illegal class name" },
    { { .constant = "7 U=[L;" }, "Class name is empty or contains illegal character in descriptor" },
    { { .constant = "9 C=T N=f:()V" }, "Field \"f\" in class T has illegal signature" },
    { { .constant = "10 C=T N=m:I" }, "Method \"m\" in class T has illegal signature" },
    { { .constant = "10 C=T N=<clinit>:()V" }, "Bad method name" },
    { { .constant = "10 C=T N=<init>:()I" }, "has illegal signature" },
    { { .constant = "12 U= U=I" }, "Illegal zero length constant pool entry" },
    { { .constant = "15 1 M=T.m:()V" }, "(not a field)" },
    { { .constant = "15 6 IM=T.m:()V" }, NULL },
    { { .constant = "15 6 IM=T.m:()V", .version = 51 }, "(not a method)" },
    { { .constant = "15 8 M=T.m:()V" }, "Bad constructor name" },
    { { .constant = "15 7 M=T.<init>:()V" }, "Bad method name" },
    { { .constant = "15 10 M=T.m:()V" }, "Bad method handle kind" },
    { { .constant = "18 w0 N=m:()V" }, "Missing BootstrapMethods" },
    { { .constant = "18 w0 N=m:()V", .attributes = "w1 U=BootstrapMethods { w0 }" }, "Short length on BootstrapMethods" },

    { { .header = "w0x410 C=T C=S w0" }, "Illegal class modifiers in class T: 0x410" },
    { { .header = "w1 C=[I C=S w0" }, "Bad class name" },
    { { .header = "w1 C=T w0 w0" }, "Invalid superclass index 0" },
    { { .header = "w0x601 C=T C=S w0" }, "Interfaces must have java.lang.Object as superclass" },
    { { .header = "w1 C=T C=S w3 C=A C=B C=A" }, "Duplicate interface name \"A\"" },

    { { .fields = "w2 w0 U=f U=I w0 w0 U=f U=J w0" }, NULL },
    { { .fields = "w2 w0 U=f U=I w0 w0 U=f U=I w0" }, "Duplicate field name \"f\" with signature \"I\"" },
    { { .fields = "w2 w0 U=f U=I w0 w0 w8 U=I w0", .methods = "w0", .constant = "1 w1 102",
        .attributes = "w1 U=Other { }" }, "Duplicate field name \"f\"" },
    { { .fields = "w1 w3 U=f U=I w0" }, "Illegal field modifiers" },
    { { .fields = "w1 w0 U=a;b U=I w0" }, "Illegal field name" },
    { { .fields = "w1 w8 U=f U=J w1 U=ConstantValue { I=1 }" }, "Inconsistent constant value type" },
    { { .fields = "w1 w8 U=f U=LT; w1 U=ConstantValue { S=x }" }, "Bad string initial value" },
    { { .fields = "w1 w0 U=f U=J w1 U=ConstantValue { I=1 }" }, NULL },

    { { .method = "w8 U=a<b U=()V" }, "Illegal method name" },
    { { .method = "w8 U=m U=(V)V" }, "has illegal signature" },
    { { .method = "w8 U=<init> U=()V" }, "has illegal modifiers: 0x8" },
    { { .method = "w0 U=<clinit> U=()V" }, "Method <clinit> is not static" },
    { { .method = "w0 U=<clinit> U=()V", .version = 50 }, NULL },
    { { .method = "w8 U=<clinit> U=(I)V" }, "has illegal signature" },
    { { .method = "w0x100 U=m U=()V" }, "Code attribute in native or abstract methods" },
    { { .method = "w1 U=m U=()V", .header = INTERFACE }, NULL },
    { { .method = "w1 U=m U=()V", .header = INTERFACE, .version = 51 }, "has illegal modifiers" },
    { { .method = "w1 U=<init> U=()V", .header = INTERFACE }, "Interface cannot have a method named <init>" },
    { { .method = "w0 U=m U=(J)V", .limits = "w0 w2" }, "Arguments can't fit into locals" },
    { { .methods = "w1 w0 U=m U=()V w0" }, "Absent Code attribute" },
    { { .methods = "w2 w0 U=m U=()V " CODE " w1 U=m U=()V " CODE }, "Duplicate method name \"m\"" },
    { { .methods = "w1 w0x100 U=m U=()V w1 U=Exceptions { w1 U=E }" }, "Exception name has bad type" },
    { { .methods = "w1 w0x100 U=m U=()V w1 U=MethodParameters { 1 }" }, "Invalid MethodParameters" },

    { { .code = "" }, "Invalid method Code length 0" },
    { { .handlers = "w1 w0 w2 w0 w0" }, "Illegal exception table range" },
    { { .handlers = "w1 w0 w1 w1 w0" }, "Illegal exception table handler" },
    { { .handlers = "w1 w0 w1 w0 U=E" }, "Catch type in exception table has bad constant type" },
    { { .code_attributes = "w0 0" }, "Code segment has wrong length" },
    { { .code_attributes = "w1 U=LineNumberTable { w1 w1 w7 }" }, "Invalid pc in LineNumberTable" },
    { { .code_attributes = "w1 U=LocalVariableTable { w1 w0 w1 U=v U=J w7 }" }, "Invalid index 7" },
    { { .code_attributes = "w1 U=LocalVariableTable { w2 w0 w1 U=v U=I w0 w0 w1 U=v U=F w0 }" }, "Duplicated Local" },
    { { .code_attributes = "w2 U=LocalVariableTable { w1 w0 w1 U=v U=I w0 } "
                           "U=LocalVariableTypeTable { w1 w0 w1 U=x U=TX; w0 }" }, "LVTT entry for 'x'" },
    { { .code_attributes = "w2 U=StackMapTable { w0 } U=StackMapTable { w0 }" }, "Multiple StackMapTable" },

    { { .attributes = "w0 0" }, "Extra bytes at the end of class file T" },
    { { .attributes = "w2 U=Unknown { 1 2 3 } U=Code { }" }, NULL },
    { { .attributes = "w1 U=Signature { }", .version = 48 }, NULL },
    { { .attributes = "w2 U=SourceFile { U=a } U=SourceFile { U=a }" }, "Multiple SourceFile attributes" },
    { { .attributes = "w1 U=InnerClasses { w1 C=A C=A w0 w0 }" }, "Class is both outer and inner class" },
    { { .attributes = "w1 U=InnerClasses { w2 C=A w0 w0 w0 C=A w0 w0 w0 }" }, "Duplicate entry in InnerClasses" },
    { { .attributes = "w1 U=EnclosingMethod { C=A C=A }" }, "out-of-bounds method index" },
    { { .attributes = "w2 U=NestHost { C=A } U=NestMembers { w0 }" }, "Conflicting NestHost and NestMembers" },
    { { .attributes = "w1 U=PermittedSubclasses { w0 }", .header = "w0x10 C=T C=S w0" }, "in final class" },
    { { .attributes = "w1 U=Record { w1 U=x U=V w0 }" }, "has illegal signature" },
};

static const struct class_text rich_class = {
    .header = "w0x21 C=T C=p/Base w1 C=Face",
    .fields = "w1 w0x18 U=f U=J w2 U=ConstantValue { J=-2 } U=Synthetic { }",
    .methods = "w1 w9 U=m U=()V w2 U=Code { w1 w2 {code nop second: nop return } w1 w0 w1 @second C=E "
               "w2 U=LineNumberTable { w1 @second w20 } U=LineNumberTable { w1 w0 w10 } } "
               "U=RuntimeVisibleAnnotations { w2 U=LOther; w1 U=v 91 w1 101 U=a U=b "
               "U=Ljdk/internal/vm/annotation/Hidden; w0 }",
    .attributes = "w3 U=SourceFile { U=T.java } U=NestMembers { w0 } U=Record { w1 U=x U=I w1 U=Signature { U=TX; } }",
};
/* clang-format on */

static void expect_parse(const char *name, struct bytes bytes, unsigned options, const char *expected)
{
    struct class_error error;
    struct classfile *file = classfile_parse(bytes, "T", options, &error);
    assert_outcome(name, file ? NULL : &error, expected);
    classfile_free(file);
}

static void format_checks(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *name = format_text("case %zu", i);
        expect_parse(name, write_class(&cases[i].class), 0, cases[i].error);
    }
    expect_parse("preview", write_class(&(struct class_text){ .minor_version = 65535 }), CLASSFILE_PREVIEW, NULL);
}

static void contents_are_kept(UNUSED void **state)
{
    struct classfile *file = parse_written_class(&rich_class);
    write_class(&(struct class_text){ 0 }); /* the parser has its own copy */
    assert_string_equal(file->name, "T");
    assert_string_equal(file->source_file, "T.java");
    assert_string_equal(file->constants[file->interfaces.items[0]].text, "Face");
    assert_int_equal(file->fields[0].access, ACC_STATIC | ACC_FINAL | ACC_SYNTHETIC);
    assert_int_equal(file->constants[file->fields[0].constant_value].bits, (uint64_t)-2);
    assert_non_null(file->nest_members.items);
    assert_null(file->permitted_subclasses.items);
    assert_string_equal(file->components[0].signature, "TX;");
    const struct code_attribute *code = &file->methods[0].code;
    assert_memory_equal(code->bytecode, "\0\0\xb1", 3);
    assert_string_equal(file->constants[code->handlers[0].catch_type].text, "E");
    assert_int_equal(code_line_number(code, 0), 10);
    assert_int_equal(code_line_number(code, 2), 20);
    classfile_free(file);
}

static void vm_annotations_need_trust(UNUSED void **state)
{
    for (int trusted = 0; trusted < 2; trusted++) {
        struct class_error error;
        struct classfile *file =
            classfile_parse(write_class(&rich_class), NULL, trusted ? CLASSFILE_TRUSTED : 0, &error);
        assert_int_equal(file->methods[0].member.annotated, trusted ? ANNOTATED_HIDDEN : 0);
        classfile_free(file);
    }
}

static void every_truncation_is_refused(UNUSED void **state)
{
    struct bytes bytes = write_class(&rich_class);
    while (bytes.length-- > 0)
        expect_parse("prefix", bytes, 0, "ClassFormatError: Truncated class file");
}

static void counted_limits(UNUSED void **state)
{
    for (unsigned count = 255; count <= 256; count++) {
        AUTO_FREE char *method = repeat_text("w8 U=m U=(", "I", count, ")V");
        AUTO_FREE char *array = repeat_text("7 U=", "[", count, "I");
        expect_parse("arguments", write_class(&(struct class_text){ .method = method, .limits = "w0 w300" }), 0,
                     count > 255 ? "Too many arguments" : NULL);
        expect_parse("dimensions", write_class(&(struct class_text){ .constant = array }), 0,
                     count > 255 ? "more than 255 dimensions" : NULL);
    }
    AUTO_FREE char *fields = repeat_text("w60001 ", "w0 U=f# U=I w0 ", 60000, "w0 U=f31337 U=I w0");
    expect_parse("many fields", write_class(&(struct class_text){ .fields = fields }), 0, "name \"f31337\"");
}

static void long_messages_end_on_a_character(UNUSED void **state)
{
    AUTO_FREE char *constant = repeat_text("7 U=;", "\xe2\x82\xac", 1000, "");
    struct class_error error;
    assert_null(classfile_parse(write_class(&(struct class_text){ .constant = constant }), "T", 0, &error));
    assert_in_range(strlen(error.message), 1000, sizeof error.message - 1);
    assert_null(strstr(error.message + strlen(error.message) - 2, "\xe2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_checks),
        cmocka_unit_test(contents_are_kept),
        cmocka_unit_test(vm_annotations_need_trust),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(counted_limits),
        cmocka_unit_test(long_messages_end_on_a_character),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
