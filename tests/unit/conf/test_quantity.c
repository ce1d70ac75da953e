#include "base/number.h"
#include "conf/quantity.h"

#include <criterion/criterion.h>

typedef struct {
    quantity_kind kind;
    const char *text;
    double amount;
} example;

Test(quantity, spellings)
{
    const example examples[] = {
        {QUANTITY_COUNT, "0", 0},
        {QUANTITY_COUNT, "010", 10},
        {QUANTITY_BYTES, "500", 500},
        {QUANTITY_BYTES, "64k", 64 * KIB},
        {QUANTITY_BYTES, "512 MB", 512 * MIB},
        {QUANTITY_BYTES, "1.5GiB", 1536 * MIB},
        {QUANTITY_MS, "30", 30000},
        {QUANTITY_MS, "250ms", 250},
        {QUANTITY_MS, ".5s", 500},
        {QUANTITY_MS, "5 min", 300000},
        {QUANTITY_MS, "24H", 86400000},
        {QUANTITY_MS, "2d", 172800000},
        {QUANTITY_RATE, "0.5", 0.5},
        {QUANTITY_RATE, "10r/s", 10},
        {QUANTITY_RATE, "120/min", 2},
        {QUANTITY_PERCENT, "87.5 %", 87.5},
        {QUANTITY_MS, "1.001s", 1001},
        {QUANTITY_MS, "4.35s", 4350},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        double amount = -1;
        cr_expect(quantity_parse(examples[i].kind, str_from(examples[i].text), &amount), "%s", examples[i].text);
        cr_expect(amount == examples[i].amount, "%s gave %.17g", examples[i].text, amount);
    }
}

Test(quantity, what_is_ambiguous_is_refused)
{
    const example examples[] = {
        {QUANTITY_COUNT, ""},       {QUANTITY_COUNT, "-1"},     {QUANTITY_COUNT, "10.000"},
        {QUANTITY_COUNT, "10,000"}, {QUANTITY_COUNT, "10 000"}, {QUANTITY_COUNT, "1e3"},
        {QUANTITY_COUNT, "0x10"},   {QUANTITY_COUNT, "4K"},     {QUANTITY_BYTES, "M"},
        {QUANTITY_BYTES, "1,5G"},   {QUANTITY_BYTES, "1.024"},  {QUANTITY_BYTES, "5s"},
        {QUANTITY_MS, "1m30s"},     {QUANTITY_MS, "."},         {QUANTITY_RATE, "nan"},
        {QUANTITY_RATE, "1.2.3"},   {QUANTITY_PERCENT, "80"},   {QUANTITY_COUNT, "1000000000000000000000000000000"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        double amount;
        cr_expect_not(quantity_parse(examples[i].kind, str_from(examples[i].text), &amount), "%s", examples[i].text);
    }
}

Test(quantity, it_is_written_in_the_largest_whole_unit)
{
    cr_expect_str_eq(quantity_format(QUANTITY_BYTES, 1536 * MIB).text, "1536M");
    cr_expect_str_eq(quantity_format(QUANTITY_BYTES, 500).text, "500");
    cr_expect_str_eq(quantity_format(QUANTITY_MS, 7200000).text, "2h");
    cr_expect_str_eq(quantity_format(QUANTITY_MS, 10).text, "10ms");
    cr_expect_str_eq(quantity_format(QUANTITY_MS, 0).text, "0");
    cr_expect_str_eq(quantity_format(QUANTITY_RATE, 0.001).text, "0.001");
    cr_expect_str_eq(quantity_format(QUANTITY_COUNT, 1e9).text, "1000000000");
}
