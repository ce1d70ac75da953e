// An upstream's reply reads the same at any split, and what is taken from it is safe to send to a client. After a 101,
// the same holds for the ends of the WebSocket's frames.
#include "proxy/transport/frames.h"
#include "proxy/upstream/http_reply.h"
#include "tests/fuzz/support.h"

typedef struct {
    buf text; // all that would be passed on
    bool has_failed, has_ended;
    frame_reader frames;
    uint64_t length, body_bytes;
} reading;

static void take_head(reading *self, const sink_head *head)
{
    INVARIANT(head->status == 101 || (head->status >= 200 && head->status <= 999));
    INVARIANT(header_value_is_valid(head->reason) && head->headers.count <= HTTP_REPLY_MAX_FIELDS);
    INVARIANT(!self->text.len && (head->length == UNKNOWN || head->length <= INT64_MAX));
    self->length = head->length;
    buf_add_format(&self->text, "%u %.*s\n", head->status, STR_ARG(head->reason));
    for (size_t i = 0; i < head->headers.count; i++) {
        header field = head->headers.items[i];
        INVARIANT(header_name_is_valid(field.name) && header_value_is_valid(field.value));
        INVARIANT(!str_lists(STR("content-length,transfer-encoding,connection,date"), field.name));
        INVARIANT(!str_equal_nocase(field.name, STR("upgrade")) || head->status == 101 || head->status == 426);
        buf_add_format(&self->text, "%.*s: %.*s\n", STR_ARG(field.name), STR_ARG(field.value));
    }
}

static void take_frames(reading *self, str bytes)
{
    while (bytes.len) {
        size_t count = frames_read(&self->frames, bytes);
        INVARIANT(count && count <= bytes.len);
        buf_add(&self->text, str_first(bytes, count));
        buf_add(&self->text, frames_are_whole(&self->frames) ? STR("|") : STR(""));
        bytes = str_skip(bytes, count);
    }
}

static void take_piece(reading *self, http_reply_parser *parser, splitter *pieces, str piece)
{
    http_reply_progress progress = http_reply_read(parser, pieces->copy, piece.len);
    self->has_failed = progress.fault != NULL;
    self->has_ended = progress.end;
    if (progress.head)
        take_head(self, progress.head);
    self->body_bytes += progress.body.len;
    INVARIANT(self->body_bytes <= self->length);
    buf_add(&self->text, progress.body);
    take_frames(self, progress.rest);
}

static reading read_reply(splitter pieces, str method)
{
    reading self = {0};
    arena memory = {0};
    http_reply_parser *parser = http_reply_parser_new();
    http_reply_begin(parser, &memory, method, true);
    for (str piece; split_next(&pieces, &piece);) {
        if (self.has_ended)
            take_frames(&self, piece);
        else if (!self.has_failed)
            take_piece(&self, parser, &pieces, piece);
    }
    INVARIANT(self.has_failed || self.has_ended || !http_reply_may_end_here(parser) || self.length == UNKNOWN);
    http_reply_parser_free(parser);
    arena_free(&memory);
    return self;
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t count)
{
    str input = {bytes, count};
    str method = count % 4 ? STR("GET") : STR("HEAD");
    reading whole = read_reply((splitter){input}, method);
    reading split = read_reply(split_at_random(input), method);
    INVARIANT(whole.has_failed == split.has_failed && whole.has_ended == split.has_ended);
    INVARIANT(whole.has_failed || str_equal(buf_view(&whole.text), buf_view(&split.text)));
    buf_free(&whole.text);
    buf_free(&split.text);
    return 0;
}
