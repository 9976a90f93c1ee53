#include "tests/unit/unit.h"
#include "vm/base/arena.h"
#include "vm/base/vector.h"

static void arena_gives_zeroed_aligned_memory(UNUSED void **state)
{
    struct arena arena = { 0 };
    for (size_t size = 0; size < 3000; size += 37) {
        uint8_t *memory = arena_alloc(&arena, size);
        assert_non_null(memory);
        assert_int_equal((uintptr_t)memory % 8, 0);
        for (size_t i = 0; memory && i < size; i++) {
            assert_int_equal(memory[i], 0);
            memory[i] = 0xff;
        }
    }
    arena_free(&arena);
}

static void arena_refuses_to_pass_its_limit(UNUSED void **state)
{
    struct arena arena = { .limit = 64 * KIB };
    assert_null(arena_alloc(&arena, 65 * KIB));
    assert_non_null(arena_alloc(&arena, 40 * KIB));
    assert_null(arena_alloc(&arena, 40 * KIB));
    arena_free(&arena);
    assert_non_null(arena_alloc(&arena, 40 * KIB));
    arena_free(&arena);
}

static void vector_keeps_its_items_as_it_grows(UNUSED void **state)
{
    VECTOR(size_t) squares = { 0 };
    for (size_t i = 0; i < 1000; i++)
        assert_true(VECTOR_PUSH(&squares, i * i));
    assert_int_equal(squares.count, 1000);
    for (size_t i = 0; i < squares.count; i++)
        assert_int_equal(squares.items[i], i * i);
    free(squares.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arena_gives_zeroed_aligned_memory),
        cmocka_unit_test(arena_refuses_to_pass_its_limit),
        cmocka_unit_test(vector_keeps_its_items_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
