// An HTTP/2 session sends only whole frames, nothing on a stream that it has ended, and leaves nothing alive. Unless
// something is cancelled or refused, PHP gets the same requests however the bytes are split.
//
// Mutation would spoil nearly every real frame's length, so an input is a list of short frames: a byte each for type,
// flags, stream and length, then the payload.
#include "tests/fuzz/connection.h"

#define FRAME_HEAD_BYTES 9
#define MAX_FRAME_BYTES 16384
// Two types that stand for something else.
#define RAW_BYTES 0xff
#define MANY_HEADERS 0xfe
#define MANY 140

enum { DATA, HEADERS, RST_STREAM = 3, SETTINGS };
enum { END_STREAM = 1 };

static void add_frame(buf *wire, uint8_t type, uint8_t flags, unsigned id, str payload)
{
    const uint8_t head[FRAME_HEAD_BYTES] = {0, 0, payload.len, type, flags, 0, 0, id >> 8, id & 0xff};
    buf_add(wire, (str){(const char *)head, sizeof head});
    buf_add(wire, payload);
}

static buf expand(str input)
{
    buf wire = {0};
    buf_add(&wire, STR("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
    add_frame(&wire, SETTINGS, 0, 0, STR(""));
    for (bool had_many = false; input.len >= 4;) {
        const uint8_t *head = (const uint8_t *)input.data;
        str payload = str_first(str_skip(input, 4), head[3]);
        input = str_skip(input, 4 + payload.len);
        if (head[0] == RAW_BYTES) {
            buf_add(&wire, payload);
        } else if (head[0] == MANY_HEADERS && !had_many) {
            for (unsigned i = 0; i < MANY; i++)
                add_frame(&wire, HEADERS, head[1], head[2] + 2 * i, str_first(payload, 24));
            had_many = true;
        } else {
            add_frame(&wire, head[0], head[1], head[2], payload);
        }
    }
    return wire;
}

static void check_frames(transcript *seen)
{
    bool ended[512] = {false};
    for (str rest = buf_view(&seen->wire); rest.len;) {
        INVARIANT(rest.len >= FRAME_HEAD_BYTES);
        const uint8_t *head = (const uint8_t *)rest.data;
        size_t length = (size_t)head[0] << 16 | (size_t)head[1] << 8 | head[2];
        size_t id = (size_t)head[5] << 24 | (size_t)head[6] << 16 | (size_t)head[7] << 8 | head[8];
        INVARIANT(length <= MAX_FRAME_BYTES && FRAME_HEAD_BYTES + length <= rest.len);
        if (head[3] <= HEADERS && id < COUNT_OF(ended)) {
            INVARIANT(!ended[id]);
            ended[id] = head[4] & END_STREAM;
        }
        seen->troubled |= head[3] == RST_STREAM;
        rest = str_skip(rest, FRAME_HEAD_BYTES + length);
    }
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    buf get = expand(STR("\x01\x05\x01\x0d\x82\x87\x01\x01h\x04\x06/a.php"));
    connection_expect_served(&http2_protocol, buf_view(&get));
    buf_free(&get);
    return 0;
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t count)
{
    buf frames = expand((str){bytes, count});
    str input = buf_view(&frames);
    transcript plays[] = {connection_play(&http2_protocol, (splitter){input}),
                          connection_play(&http2_protocol, split_at_random(input)),
                          connection_play_with_faults(&http2_protocol, input)};
    for (size_t i = 0; i < COUNT_OF(plays); i++)
        check_frames(&plays[i]);
    if (!plays[0].troubled && !plays[1].troubled)
        INVARIANT(str_equal(buf_view(&plays[0].scripts), buf_view(&plays[1].scripts)));
    for (size_t i = 0; i < COUNT_OF(plays); i++)
        transcript_free(&plays[i]);
    buf_free(&frames);
    return 0;
}
