// FastCGI records read the same however they are split, and the parameters that we write read back whole.
#include "fcgi/record.h"
#include "tests/fuzz/support.h"

static void read_pairs(str content)
{
    str name;
    str value;
    for (str rest = content; record_next_pair(&rest, &name, &value);)
        INVARIANT(name.data >= content.data && value.data + value.len <= content.data + content.len);
}

static buf transcribe(splitter pieces)
{
    buf transcript = {0};
    record_reader reader = {0};
    record_status status = RECORD_NEEDS_MORE;
    size_t offset = 0;
    for (str input; split_next(&pieces, &input);) {
        record_piece piece;
        while (status != RECORD_INVALID && (status = record_read(&reader, &input, &piece)) == RECORD_PIECE) {
            INVARIANT(piece.offset == offset && offset + piece.content.len <= RECORD_MAX_CONTENT_BYTES);
            offset = piece.last ? 0 : offset + piece.content.len;
            buf_add(&transcript, piece.content);
            if (piece.last)
                buf_add_format(&transcript, "<end of %d>", piece.type);
            read_pairs(piece.content);
        }
        INVARIANT(status == RECORD_INVALID || !input.len);
    }
    buf_add_number(&transcript, status);
    return transcript;
}

// Two bytes of input give a length, so that short inputs reach the size of a record.
static str next_text(str *input)
{
    static const char filler[UINT16_MAX + 1];
    str two = str_first(*input, 2);
    *input = str_skip(*input, 2);
    return (str){filler, two.len < 2 ? 0 : (size_t)(uint8_t)two.data[0] << 8 | (uint8_t)two.data[1]};
}

static str next_record(str *records, record_type type)
{
    const uint8_t *head = (const uint8_t *)records->data;
    INVARIANT(records->len >= RECORD_HEADER_BYTES && head[1] == type && head[6] == 0);
    str content = str_first(str_skip(*records, RECORD_HEADER_BYTES), (size_t)head[4] << 8 | head[5]);
    *records = str_skip(*records, RECORD_HEADER_BYTES + content.len);
    return content;
}

static void check_parameters(str lengths)
{
    buf out = {0};
    buf written = {0};
    buf found = {0};
    params_writer writer = params_begin(&out, true);
    while (lengths.len) {
        str name = next_text(&lengths);
        str value = next_text(&lengths);
        writer.too_large = false;
        params_add(&writer, name, value);
        INVARIANT(!writer.too_large || name.len + value.len + 8 > RECORD_MAX_CONTENT_BYTES);
        if (!writer.too_large)
            buf_add_format(&written, "%zu=%zu ", name.len, value.len);
    }
    params_end(&writer);

    str records = buf_view(&out);
    next_record(&records, RECORD_BEGIN_REQUEST);
    for (str content; (content = next_record(&records, RECORD_PARAMS)).len;) {
        for (str name, value; content.len;) {
            INVARIANT(record_next_pair(&content, &name, &value));
            buf_add_format(&found, "%zu=%zu ", name.len, value.len);
        }
    }
    INVARIANT(!records.len && str_equal(buf_view(&written), buf_view(&found)));
    buf_free(&out);
    buf_free(&written);
    buf_free(&found);
}

int LLVMFuzzerTestOneInput(const char *bytes, size_t count)
{
    str input = {bytes, count};
    buf whole = transcribe((splitter){input});
    buf split = transcribe(split_at_random(input));
    INVARIANT(str_equal(buf_view(&whole), buf_view(&split)));
    buf_free(&whole);
    buf_free(&split);
    check_parameters(str_first(input, 16));
    return 0;
}
