#include "conf/quantity.h"

#include "base/number.h"
#include "conf/ini.h"

#include <stdio.h>

#define MAX_DIGITS 24

typedef struct {
    quantity_kind kind;
    double factor;
    const char *spellings; // the first is the one that is written
} unit;

// Within a kind, the largest comes first.
static const unit units[] = {
    {QUANTITY_BYTES, 1024.0 * GIB, "T,TB,TiB"},
    {QUANTITY_BYTES, GIB, "G,GB,GiB"},
    {QUANTITY_BYTES, MIB, "M,MB,MiB"},
    {QUANTITY_BYTES, KIB, "K,KB,KiB"},
    {QUANTITY_BYTES, 1, ",B,bytes"},
    {QUANTITY_MS, 86400000, "d,day,days"},
    {QUANTITY_MS, 3600000, "h,hour,hours"},
    {QUANTITY_MS, 60000, "m,min,minute,minutes"},
    {QUANTITY_MS, 1000, "s,sec,second,seconds"},
    {QUANTITY_MS, 1, "ms"},
    {QUANTITY_RATE, 1, ",/s,r/s"},
    {QUANTITY_RATE, 1.0 / 60, "/m,/min,r/m"},
    {QUANTITY_PERCENT, 1, "%"},
};

// digits / divisor. They are kept apart until the unit is applied, so that 4.35s is exactly 4350 ms.
typedef struct {
    double digits, divisor;
} decimal;

// Not strtod, which follows the locale and takes signs, exponents, hexadecimal and "nan".
static bool take_decimal(str *rest, decimal *number)
{
    *number = (decimal){0, 1};
    size_t digit_count = 0;
    for (bool is_fraction = false; rest->len > 0 && digit_count < MAX_DIGITS; *rest = str_skip(*rest, 1)) {
        if (rest->data[0] == '.' && !is_fraction) {
            is_fraction = true;
            continue;
        }
        if (!ascii_is_digit(rest->data[0]))
            break;
        number->digits = number->digits * 10 + (rest->data[0] - '0');
        number->divisor *= is_fraction ? 10 : 1;
        digit_count++;
    }
    return digit_count > 0;
}

// 0 if this kind has no such unit.
static double unit_factor(quantity_kind kind, str suffix)
{
    if (suffix.len == 0 && kind != QUANTITY_PERCENT)
        return kind == QUANTITY_MS ? 1000 : 1;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (units[i].kind == kind && str_lists(str_from(units[i].spellings), suffix))
            return units[i].factor;
    return 0;
}

bool quantity_parse(quantity_kind kind, str text, double *amount)
{
    decimal number;
    if (!take_decimal(&text, &number))
        return false;
    double factor = unit_factor(kind, ini_trim(text));
    *amount = number.digits * factor / number.divisor;
    // In much of the world 10.000 is ten thousand.
    bool splits_a_whole = number.divisor > 1 && factor == 1 && kind != QUANTITY_RATE && kind != QUANTITY_PERCENT;
    return factor > 0 && !splits_a_whole;
}

quantity_text quantity_format(quantity_kind kind, double amount)
{
    str suffix = STR("");
    for (size_t i = 0; i < COUNT_OF(units) && kind != QUANTITY_RATE; i++) {
        double scaled = amount / units[i].factor;
        if (units[i].kind == kind && scaled >= 1 && scaled == (double)(uint64_t)scaled) {
            str spellings = str_from(units[i].spellings);
            suffix = str_cut(&spellings, ',');
            amount = scaled;
            break;
        }
    }
    quantity_text made;
    (void)snprintf(made.text, sizeof made.text, "%.15g%.*s", amount, STR_ARG(suffix));
    return made;
}
