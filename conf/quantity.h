// Numbers with units, as people write them: 512M, 1.5 GB, 30s, 10/min, 80%.
#pragma once

#include "base/str.h"

typedef enum { QUANTITY_COUNT, QUANTITY_BYTES, QUANTITY_MS, QUANTITY_RATE, QUANTITY_PERCENT } quantity_kind;

typedef struct {
    char text[32];
} quantity_text;

// The amount is in bytes, milliseconds, events a second or percent. A duration with no unit is in seconds.
bool quantity_parse(quantity_kind kind, str text, double *amount);
// In the largest unit that shows it whole.
quantity_text quantity_format(quantity_kind kind, double amount);
