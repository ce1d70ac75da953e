// Loads settings in a folder of the test's own, which is the current directory and holds the folders www and etc.
#pragma once

#include "conf/config.h"

#include <criterion/criterion.h>

#define FLAGS(...) ((text_list){(const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})
#define NO_FLAGS ((text_list){0})

void scratch_enter(void);
// Also frees what the functions below have returned.
void scratch_leave(void);

const char *scratch_path(const char *relative);
void scratch_write(const char *relative, str content);

// The text goes to etc/gate.ini, and NULL means no file. These fail the test if the outcome is the other one.
const config *load(const char *text, text_list flags);
const char *load_error(const char *text, text_list flags);
const char *instance_name(const char *path, text_list flags);

// With the root given as a flag.
const config *load_rooted(const char *text);
void expect_error(const char *text, const char *part_of_message);
