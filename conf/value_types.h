// One parser for each kind of value. Lists, "off" and the wording of errors are value.c's.
#pragma once

#include "conf/quantity.h"
#include "conf/value.h"

typedef struct {
    // Parses a whole value, or one item of a list. False with no failure text means "not of this kind".
    bool (*parse)(const value_input *input, str text, void *place, failure *why);
    size_t bytes; // of the value, or of one item
    const char *description;
    enum { SHAPE_TEXT, SHAPE_PLAIN, SHAPE_LIST } shape; // a plain value holds no semicolon
    quantity_kind quantity;
} value_type;

const value_type *value_type_of(const setting *spec);
bool value_means_off(str text);
