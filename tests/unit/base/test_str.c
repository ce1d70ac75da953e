#include "base/number.h"
#include "tests/unit/base/support.h"

Test(str, offsets_beyond_the_end_are_clamped)
{
    ASSERT_TEXT(str_first(STR("abc"), 2), "ab");
    ASSERT_TEXT(str_first(STR("abc"), 9), "abc");
    ASSERT_TEXT(str_skip(STR("abc"), 2), "c");
    ASSERT_TEXT(str_skip(STR("abc"), 9), "");
    ASSERT_TEXT(str_skip(str_from(NULL), 1), "");
}

Test(str, trim_takes_spaces_and_tabs_only)
{
    ASSERT_TEXT(str_trim(STR(" \ta b\t ")), "a b");
    ASSERT_TEXT(str_trim(STR("\na\r")), "\na\r");
    ASSERT_TEXT(str_trim(STR("  ")), "");
}

Test(str, comparisons_see_past_a_nul_and_fold_only_ascii)
{
    cr_assert_not(str_equal(STR("a\0b"), STR("a\0c")));
    cr_assert(str_has(STR("a\0b"), 'b'));
    cr_assert(str_starts(STR("abc"), STR("")) && str_ends(STR("abc"), STR("bc")));
    cr_assert_not(str_starts(STR("ab"), STR("abc")) || str_ends(STR("bc"), STR("abc")));
    cr_assert(str_starts_nocase(STR("Content-Type"), STR("CONTENT-")) && str_ends_nocase(STR("a.PHP"), STR(".php")));
    cr_assert_not(str_equal_nocase(STR("["), STR("{")) || str_equal_nocase(STR("\xc4"), STR("\xe4")));
}

Test(str, cut_keeps_empty_parts)
{
    str rest = STR("a,,b");
    ASSERT_TEXT(str_cut(&rest, ','), "a");
    ASSERT_TEXT(str_cut(&rest, ','), "");
    ASSERT_TEXT(str_cut(&rest, ','), "b");
    cr_assert_eq(rest.len, 0);
}

Test(str, a_list_holds_whole_tokens)
{
    cr_assert(str_lists(STR("keep-alive , Upgrade"), STR("upgrade")));
    cr_assert_not(str_lists(STR("closed, not close"), STR("close")));
}

Test(str, numbers_survive_the_round_trip)
{
    static const uint64_t numbers[] = {0, 9, 10, UINT32_MAX, UINT64_MAX};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char space[STR_NUMBER_BYTES];
        uint64_t read = 1;
        cr_assert(str_to_number(str_from_number(numbers[i], space), &read));
        cr_assert_eq(read, numbers[i]);
    }
}

Test(str, only_digits_that_fit_are_a_number)
{
    static const char *const texts[] = {"", "-1", "+1", " 1", "1 ", "0x1", "1.0", "18446744073709551616"};
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        cr_assert_not(str_to_number(str_from(texts[i]), &number), "%s", texts[i]);
}

Test(number, backoff_doubles_up_to_its_ceiling_less_jitter)
{
    uint64_t dice = 1;
    for (unsigned failures = 1; failures < 100; failures++) {
        uint64_t full_ms = failures < 7 ? UINT64_C(50) << failures : 5000;
        uint64_t pause_ms = backoff_ms(failures, 100, 5000, &dice);
        cr_assert(pause_ms <= full_ms && pause_ms >= full_ms * 3 / 4, "after %u failures", failures);
    }
}
