// Compression of replies.
#pragma once

#include "proxy/request.h"

typedef struct gzip gzip;

// Called by reply_begin with the status, headers and length set. If this reply is worth compressing, it changes the
// head to say so and returns a compressor. Adds Vary where the choice depended on the request.
gzip *gzip_begin(request *req);
// Appends to `out`. Everything given so far can be decoded from what has come out.
void gzip_add(gzip *compressor, str bytes, bool last, buf *out);
void gzip_free(gzip *compressor);
