// The commands other than serving and the doctor. Each returns the exit code.
#pragma once

#include "app/arguments.h"

int command_check(const arguments *given);
// Has the running gate carry out the command.
int command_remote(const arguments *given);
int command_explain(const arguments *given);
int command_settings(const arguments *given);
int command_service(const arguments *given);
