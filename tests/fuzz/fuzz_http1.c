// An HTTP/1 connection gives PHP the same requests, and the client the same statuses, however its bytes are split.
// A disagreement about where a request ends is what request smuggling needs.
#include "tests/fuzz/connection.h"

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    connection_expect_served(&http1_protocol, STR("GET /a.php HTTP/1.1\r\nHost: h\r\n\r\n"));
    return 0;
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t count)
{
    str input = {bytes, count};
    transcript whole = connection_play(&http1_protocol, (splitter){input});
    transcript split = connection_play(&http1_protocol, split_at_random(input));
    INVARIANT(str_equal(buf_view(&whole.scripts), buf_view(&split.scripts)));
    INVARIANT(whole.status_sum == split.status_sum);

    // A fault may lose requests, and never makes one up.
    transcript faulty = connection_play_with_faults(&http1_protocol, input);
    INVARIANT(str_starts(buf_view(&whole.scripts), buf_view(&faulty.scripts)));
    transcript_free(&whole);
    transcript_free(&split);
    transcript_free(&faulty);
    return 0;
}
