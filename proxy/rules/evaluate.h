// Tries tests on a request, and carries out assignments.
#pragma once

#include "proxy/rules/run.h"

// Beyond a limit these end the run, and give false.
bool evaluate_test(rules_run *run, const rule_test *test);
// The same for a rewrite's conditions. If they pass, the headers that they have read go into Vary.
bool evaluate_conditions(rules_run *run, const rule_test *conditions);
void evaluate_assignments(rules_run *run, const rule_assignment *assignments);
