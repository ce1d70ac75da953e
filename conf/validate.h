// Checks settings against each other and against the disk.
#pragma once

#include "conf/draft.h"

// Adds what is wrong to the draft's report.
void validate_draft(draft *settings);
