#include "tests/unit/class_writer.h"
#include "tests/unit/unit.h"
#include "vm/classfile/reference_map.h"

#include <stdlib.h>

/* The frame at the label `here`: four locals, a bar, and the stack, with R for a reference. */
/* clang-format off */
static const struct {
    const char *code, *handlers, *frame;
} cases[] = {
    { "here: return", NULL, "RRR.|" },
    { "aload_0 here: aload_1 return", NULL, "RRR.|R" },
    { "iconst_0 istore_0 aconst_null astore_3 here: return", NULL, ".RRR|" },
    { "lconst_0 lstore_0 here: return", NULL, "..R.|" },
    { "top: nop here: iconst_0 istore_1 iload_3 ifeq >top return", NULL, "R.R.|" },
    { "iload_3 ifeq >here iconst_0 istore_0 aconst_null astore_3 here: return", NULL, ".RR.|" },
    { "lconst_0 aload_0 dup_x2 iconst_0 swap here: return", NULL, "RRR.|R...R" },
    { "new C=T aload_0 lconst_0 invokestatic M=T.m:(LT;J)[I getstatic F=T.f:D ldc_w S=x here: return", NULL, "RRR.|RR..R" },
    { "iload_3 lookupswitch pad >>here i1 i7 >>other other: iconst_0 istore_1 return here: return", NULL, "RRR.|" },
    /* A handler sees the locals as they are before each instruction of its range. */
    { "iconst_0 istore_1 end: return here: return", "w1 w0 @end @here w0", "RRR.|R" },
    { "iconst_0 istore_1 aconst_null astore_1 end: return here: return", "w1 w0 @end @here w0", "R.R.|R" },
    { "aconst_null astore_3 nop end: return here: return", "w1 w0 @end @here w0", "RRR.|R" },
    /* Unreachable code, which old classes do not have verified, leaves no trace. */
    { "iconst_0 goto >here dead: istore_0 caught: aconst_null here: return", "w1 @dead @caught @caught w0", "RRR.|." },
};
/* clang-format on */

static bool is_set(const uint64_t *bits, unsigned index)
{
    return bits[index / 64] >> index % 64 & 1;
}

static void frames(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct classfile *file = parse_written_class(&(struct class_text){ .method = "w8 U=m U=(LT;LT;LT;I)V",
                                                                           .limits = "w8 w4",
                                                                           .code = cases[i].code,
                                                                           .handlers = cases[i].handlers });
        size_t bytes;
        AUTO_FREE struct reference_maps *maps = reference_maps_compute(file, file->methods, &bytes);
        uint64_t bits = UINT64_MAX;
        unsigned depth = reference_maps_at(maps, written_label("here"), &bits);
        char frame[16] = "....|";
        for (unsigned slot = 0; slot < 4 + depth; slot++)
            frame[slot + (slot >= 4)] = is_set(&bits, slot) ? 'R' : '.';
        assert_string_equal(frame, cases[i].frame);
        assert_int_equal(bits >> (4 + depth), 0);
        classfile_free(file);
    }
}

static void many_locals(UNUSED void **state)
{
    enum { LOCALS = 6000, PAIR_BYTES = 5 };
    AUTO_FREE char *stores = repeat_text("", "aconst_null wide astore w# ", LOCALS, "");
    AUTO_FREE char *code = repeat_text(stores, "wide aload w# pop ", LOCALS, "return");
    struct classfile *file = parse_written_class(&(struct class_text){ .limits = "w1 w6000", .code = code });
    size_t bytes;
    AUTO_FREE struct reference_maps *maps = reference_maps_compute(file, file->methods, &bytes);
    assert_in_range(bytes, 1, 6 * file->methods->code.length);
    for (unsigned pair = 0; pair <= 2 * LOCALS; pair += 97) {
        uint64_t bits[LOCALS / 64 + 1];
        assert_int_equal(reference_maps_at(maps, pair * PAIR_BYTES, bits), 0);
        for (unsigned local = 0; local < LOCALS; local++)
            assert_int_equal(is_set(bits, local), local < pair);
    }
    classfile_free(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(frames), cmocka_unit_test(many_locals) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
