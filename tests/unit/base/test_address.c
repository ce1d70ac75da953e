#include "base/address.h"
#include "tests/unit/base/support.h"

static address parsed(const char *text)
{
    address where;
    cr_assert(address_parse(str_from(text), &where), "%s", text);
    return where;
}

Test(address, each_spelling_has_one_form)
{
    static const char *const cases[][2] = {
        {"192.0.2.1", "192.0.2.1:0"},
        {"192.0.2.1:65535", "192.0.2.1:65535"},
        {"2001:DB8::1", "[2001:db8::1]:0"},
        {"[2001:db8:0:0:0:0:0:1]:80", "[2001:db8::1]:80"},
        {"[::]", "[::]:0"},
        {"[::ffff:192.0.2.1]:80", "192.0.2.1:80"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        address where = parsed(cases[i][0]);
        address_text text = address_format(&where);
        cr_expect_str_eq(text.text, cases[i][1]);
    }
}

Test(address, malformed_ones_are_refused)
{
    static const char *const texts[] = {"",         "localhost", "1.2.3",         "1.2.3.4.5",  "1.2.3.256",
                                        "+1.2.3.4", "1.2.3.4:",  "1.2.3.4:65536", "1.2.3.4:-1", "[1.2.3.4]",
                                        "[::1",     "[::1]80",   "::1::2",        "fe80::1%lo", "1.2.3.4294967297"};
    address where;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cr_expect_not(address_parse(str_from(texts[i]), &where), "%s", texts[i]);
    cr_expect_not(address_parse(STR("1.2.3.4\0.5"), &where));
}

static bool covers(const char *range_text, const char *text)
{
    address_range range;
    cr_assert(address_parse_range(str_from(range_text), &range), "%s", range_text);
    address where = parsed(text);
    return address_in_ranges(&where, (range_list){&range, 1});
}

Test(address, a_range_ends_at_its_prefix_and_its_family)
{
    cr_expect(covers("172.16.0.0/12", "172.31.255.255") && !covers("172.16.0.0/12", "172.32.0.0"));
    cr_expect(covers("192.0.2.1", "192.0.2.1:99") && !covers("192.0.2.1", "192.0.2.0"));
    cr_expect(covers("2001:db8::/33", "2001:db8:7fff::") && !covers("2001:db8::/33", "2001:db8:8000::"));
    cr_expect(covers("0.0.0.0/0", "::ffff:192.0.2.1") && !covers("0.0.0.0/0", "::1"));
    address_range range;
    cr_expect_not(address_parse_range(STR("10.0.0.0/33"), &range) || address_parse_range(STR("10.0.0.0/"), &range));
}

Test(address, loopback_and_equality)
{
    address local[] = {parsed("127.8.0.1:1"), parsed("127.8.0.1:2"), parsed("::1"), parsed("::ffff:127.8.0.1")};
    for (size_t i = 0; i < COUNT_OF(local); i++)
        cr_expect(address_is_loopback(&local[i]) && address_equal(&local[i], &local[0]) == (i == 0));
    address other = parsed("7f00::1");
    cr_expect_not(address_is_loopback(&other));
}
