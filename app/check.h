// What can be known about loaded settings without starting, or disturbing, a gate.
#pragma once

#include "conf/config.h"

bool check_settings(const config *settings, failure *why);
