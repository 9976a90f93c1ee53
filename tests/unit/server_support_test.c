#include "isolation/free_space.h"
#include "server/support/catalog.h"
#include "server/support/problem.h"
#include "server/support/quantity.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <string.h>

static void sizes(UNUSED void **state)
{
    static const char *const forms[] = { "64M",    "64m",    "64MB",    "64Mi",    "64MiB",
                                         "64 mib", "65536K", "0.0625G", "67108864" };
    static const char *const wrong[] = { "",    "M",    "-1M",  "64X", "64MM",       "64iB",
                                         "1e3", "0x10", "1,5G", "1.5", "9999999999T" };
    uint64_t bytes;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_true(parse_size(forms[i], &bytes));
        assert_int_equal(bytes, 64 * MIB);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(parse_size(wrong[i], &bytes));
    char text[SIZE_TEXT_BYTES];
    format_size(1843200, text);
    assert_string_equal(text, "1.8M");
    format_size(GIB, text);
    assert_string_equal(text, "1G");
}

static void cores(UNUSED void **state)
{
    static const char *const forms[] = { "0.5", ".5", "500m" };
    static const char *const wrong[] = { "", "half", "500M", "50%", "0,5", "nan", "-1" };
    double value;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_true(parse_cores(forms[i], &value) && value == 0.5);
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(parse_cores(wrong[i], &value));
}

static void names(UNUSED void **state)
{
    static const char *const wrong[] = { "", "-a", "a-", "a..b", ".a", "*.a", "a/b", "a b", "a:b", "a:80:80", "[::1]" };
    char host[HOST_BYTES];
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(is_dns_label(wrong[i]));
        assert_false(host_of_authority(wrong[i], host));
    }
    assert_true(is_dns_label("a-1"));
    assert_false(is_dns_label("a.b"));
    assert_true(host_of_authority("Shop.Example.COM.:8443", host));
    assert_string_equal(host, "shop.example.com");
}

static void any_bytes_become_json(UNUSED void **state)
{
    json_auto_t *text = json_from_bytes("é\xff€\xed\xa0\x80 \xe2\x82");
    assert_string_equal(json_string_value(text), "é\uFFFD€\uFFFD\uFFFD\uFFFD \uFFFD\uFFFD");
}

static void a_catalog_keeps_its_order(UNUSED void **state)
{
    struct catalog catalog = { 0 };
    int values[100];
    char name[16];
    for (int i = 0; i < 200; i++) {
        snprintf(name, sizeof name, "%02d", i * 37 % 100);
        assert_true(catalog_put(&catalog, name, &values[i * 37 % 100]));
    }
    assert_int_equal(catalog.entries.count, 100);
    for (int i = 0; i < 100; i++) {
        snprintf(name, sizeof name, "%02d", i);
        assert_string_equal(catalog.entries.items[0].name, name);
        assert_ptr_equal(catalog_get(&catalog, name), &values[i]);
        catalog_remove(&catalog, name);
        assert_null(catalog_get(&catalog, name));
    }
    free(catalog.entries.items);
}

static void the_last_of_the_disk_is_for_small_tenants_and_the_server(UNUSED void **state)
{
    const int64_t mib = MIB, total = 100000 * mib;
    assert_true(free_space_room(total, 5000 * mib, 90000 * mib) == (5000 - 1024) * mib);
    assert_true(free_space_room(total, 1024 * mib, 90000 * mib) == 0);
    assert_true(free_space_room(total, 1024 * mib, 4 * mib) == 60 * mib);
    assert_true(free_space_room(total, 64 * mib, 0) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_of_the_disk_is_for_small_tenants_and_the_server),
        cmocka_unit_test(sizes),
        cmocka_unit_test(cores),
        cmocka_unit_test(names),
        cmocka_unit_test(any_bytes_become_json),
        cmocka_unit_test(a_catalog_keeps_its_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
