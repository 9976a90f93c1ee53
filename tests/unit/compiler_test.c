/* The compiler's passes on graphs that are given as text. Each case says what the result has, and what it lacks. */
#include "tests/unit/unit.h"
#include "vm/jit/compilation.h"
#include "vm/jit/vectors.h"

#include <stdlib.h>
#include <string.h>

#define START "b0:\n v0:I = PARAMETER #1\n v1:L = PARAMETER #2\n v2:L = PARAMETER #3\n v3:I = PARAMETER #6\n"
#define RETURNING(lines) START lines "\n RETURN v9"
#define CHOICE(share, side, first)                                                           \
    START "BRANCH LESS v0 v3 b1 b2\n b1: frequency " share ", from b0\n" side "\n JUMP b3\n" \
          "b2: frequency 0.5, from b0\n JUMP b3\n b3: from b1 b2\n v9:I = PHI " first " v3\n RETURN v9"
/* v4 counts up to v0, and v6 is a total that goes on as `total`. */
#define LOOP(body, total)                                                                                   \
    START "JUMP b1\n b1: frequency 8, loop, from b0 b2\n v4:I = PHI 0 v5\n v6:I = PHI 0 " total "\n POLL\n" \
          "BRANCH LESS v4 v0 b2 b3\n b2: frequency 7, from b1\n" body                                       \
          "\n v5:I = ADD v4 1\n JUMP b1\n b3: from b1\n RETURN v6"
#define CHECKED(index) LOOP(index "\n GUARD BELOW v7 v3 else THROWS", "v6")

static const struct {
    const char *name, *graph, *has, *lacks;
} cases[] = {
    { "overflow wraps", RETURNING("v9:I = DIV -2147483648 -1"), "RETURN -2147483648", "DIV" },
    { "a long wraps at 64 bits", RETURNING("v9:J = MUL 4294967296J 4294967297J"), "RETURN 4294967296J", "MUL" },
    { "division by a constant", RETURNING("v9:I = DIV v0 7"), "MUL", "DIV" },
    { "two shifts rotate", RETURNING("v7:I = SHL v0 5\n v8:I = USHR v0 27\n v9:I = OR v7 v8"), "ROTATE_LEFT", "SHL" },
    { "an even choice", CHOICE("0.5", "", "v0"), "SELECT LESS", "BRANCH" },
    { "a predictable choice", CHOICE("0.01", "", "v0"), "BRANCH", "SELECT" },
    { "a division may not run early", CHOICE("0.5", "v8:I = DIV v3 v0", "v8"), "BRANCH", "SELECT" },
    { "a branch that decides nothing", CHOICE("0.01", "", "v3"), "RETURN", "BRANCH" },
    { "a scaled index", CHECKED("v8:I = MUL v4 3\n v7:I = ADD v8 2"), "else RANGE", "else THROWS" },
    { "a falling index", CHECKED("v7:I = SUB v0 v4"), "else RANGE", "else THROWS" },
    { "a square is not linear", CHECKED("v7:I = MUL v4 v4"), "else THROWS", "else RANGE" },
    { "a loop that only counts", LOOP("v7:I = ADD v6 3", "v7"), "SELECT GREATER", "VECTOR_LOOP" },
};

static const struct {
    const char *name, *graph;
    bool is_vectorised;
} loops[] = {
    { "a sum", LOOP("v7:I = LOAD v1 v4 I #12\n v8:I = ADD v6 v7", "v8"), true },
    { "a hash", LOOP("v7:I = LOAD v1 v4 I #12\n v8:I = MUL v6 31\n v9:I = ADD v8 v7", "v9"), false },
    { "running totals", LOOP("v7:I = LOAD v1 v4 I #12\n v8:I = ADD v6 v7\n STORE v2 v4 v8 I #12", "v8"), false },
    { "moving down", LOOP("v7:I = ADD v4 1\n v8:I = LOAD v1 v7 B #12\n STORE v1 v4 v8 B #12", "v6"), true },
    { "smearing up", LOOP("v7:I = ADD v4 1\n v8:I = LOAD v1 v4 B #12\n STORE v1 v7 v8 B #12", "v6"), false },
    { "references", LOOP("STORE v1 v4 v2 L #12", "v6"), false },
};

/* The listing after the passes that need no running VM, or else why there is none. */
static char *compile(const char *graph)
{
    static void (*const passes[])(struct compilation *) = {
        order_blocks, simplify_phis, remove_branches, optimise_loops, remove_dead_nodes, vectorise_loops,
    };
    AUTO_FREE char *workspace = calloc(1, MEMORY_BUDGET);
    struct compilation c = { .workspace = workspace, .deadline = INT64_MAX };
    ir_parse(&c, graph);
    if (c.failure)
        return strdup(c.failure);
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        passes[i](&c);
        if (i)
            ir_check(&c);
    }
    char *listing = NULL;
    size_t length;
    FILE *out = open_memstream(&listing, &length);
    ir_print(&c, out);
    fclose(out);
    return listing;
}

static void expect(const char *name, const char *listing, const char *text, bool is_there)
{
    if ((strstr(listing, text) != NULL) != is_there)
        fail_msg("%s: %s %s in\n%s", name, text, is_there ? "is missing" : "is left", listing);
}

static void passes_do_their_work(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *listing = compile(cases[i].graph);
        expect(cases[i].name, listing, cases[i].has, true);
        expect(cases[i].name, listing, cases[i].lacks, false);
    }
}

static void only_independent_turns_are_vectorised(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        AUTO_FREE char *listing = compile(loops[i].graph);
        expect(loops[i].name, listing, "RETURN", true);
        expect(loops[i].name, listing, "VECTOR_LOOP", loops[i].is_vectorised && machine_has_lanes(IR_ADD, 'I', 0));
    }
}

static void a_listing_can_be_read_again(UNUSED void **state)
{
    AUTO_FREE char *first = compile(CHECKED("v7:I = MUL v4 v4"));
    AUTO_FREE char *second = compile(first);
    AUTO_FREE char *third = compile(second);
    expect("a second reading", second, "GUARD BELOW", true);
    assert_string_equal(second, third);
}

static void faults_in_the_text_are_named(UNUSED void **state)
{
    static const char *const texts[][2] = {
        { "", "there is no block" },
        { "RETURN", "a node is in no block" },
        { "b0:\n RETURN v1", "a value is not defined" },
        { "b0:\n JUMP b1", "a block has no end" },
        { "b0:\n LEAP", "a name is unknown" },
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        AUTO_FREE char *problem = compile(texts[i][0]);
        assert_string_equal(problem, texts[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes_do_their_work),
        cmocka_unit_test(only_independent_turns_are_vectorised),
        cmocka_unit_test(a_listing_can_be_read_again),
        cmocka_unit_test(faults_in_the_text_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
