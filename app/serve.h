// The running gate, from start-up to exit.
#pragma once

#include "conf/config.h"

// Serves until told to stop, and returns the exit code.
int serve(const config_source *source);
