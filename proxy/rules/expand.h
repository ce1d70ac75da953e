// Gives texts their values for a request.
#pragma once

#include "proxy/rules/run.h"

// Beyond a limit these end the run, and give the empty text.
str expand_text(rules_run *run, const rule_text *text);
str expand_part(rules_run *run, const rule_text *part);
// NULL if it is not set. One that is unknown refuses the request.
const header *expand_variable(rules_run *run, str name);
// Adds a request header to `varied_headers` or `tested_headers`.
void expand_note_header(rules_run *run, header_list *noted, str name);
