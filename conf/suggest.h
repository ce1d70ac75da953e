// What a mistyped name was probably meant to be.
#pragma once

#include "conf/settings.h"

// The nearest key of this section, unless another section has a clearly nearer one. Give SECTION_KINDS for any.
const setting *suggest_setting(section_kind section, str key);
section_kind suggest_section(str name);
