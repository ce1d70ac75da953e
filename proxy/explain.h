// `phpgate explain URL`.
#pragma once

#include "base/buf.h"
#include "conf/config.h"

// Writes the site, the file and the rules that a URL or a bare path comes to. In the running gate (`live`), also
// what the request is expected to cost. Fails on what is not a URL.
bool explain_url(const config *settings, str url, bool live, buf *out, failure *why);
