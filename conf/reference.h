#pragma once

#include "base/buf.h"

// Appends every setting as Markdown, one table for each section.
void config_write_reference(buf *out);
