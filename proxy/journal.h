// What is kept of finished requests: the access log and the counters.
#pragma once

#include "base/log.h"
#include "proxy/request.h"

// Takes the sink for the access log, which may be NULL, and closes the one before.
void journal_use(log_sink *access_log);
// Once for each request. The reply's status is 0 if none began, and req->client_left makes it 499.
void journal_record(const request *req);
