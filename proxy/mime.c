#include "proxy/mime.h"

#include "proxy/path.h"

// clang-format off
#define TYPE(extension, type) {STR_INIT(extension), STR_INIT(type)}
// clang-format on

// The commonest come first. No charset is named, since it would override the one that the file declares.
static const struct {
    str extension, type;
} types[] = {
    TYPE("css", "text/css"),
    TYPE("js", "text/javascript"),
    TYPE("mjs", "text/javascript"),
    TYPE("html", "text/html"),
    TYPE("htm", "text/html"),
    TYPE("png", "image/png"),
    TYPE("jpg", "image/jpeg"),
    TYPE("jpeg", "image/jpeg"),
    TYPE("webp", "image/webp"),
    TYPE("svg", "image/svg+xml"),
    TYPE("gif", "image/gif"),
    TYPE("avif", "image/avif"),
    TYPE("ico", "image/x-icon"),
    TYPE("apng", "image/apng"),
    TYPE("bmp", "image/bmp"),
    TYPE("heic", "image/heic"),
    TYPE("jxl", "image/jxl"),
    TYPE("tif", "image/tiff"),
    TYPE("tiff", "image/tiff"),
    TYPE("woff2", "font/woff2"),
    TYPE("woff", "font/woff"),
    TYPE("ttf", "font/ttf"),
    TYPE("otf", "font/otf"),
    TYPE("eot", "application/vnd.ms-fontobject"),
    TYPE("txt", "text/plain"),
    TYPE("csv", "text/csv"),
    TYPE("md", "text/markdown"),
    TYPE("ics", "text/calendar"),
    TYPE("vtt", "text/vtt"),
    TYPE("json", "application/json"),
    TYPE("map", "application/json"),
    TYPE("jsonld", "application/ld+json"),
    TYPE("webmanifest", "application/manifest+json"),
    TYPE("xml", "application/xml"),
    TYPE("xsl", "application/xslt+xml"),
    TYPE("xhtml", "application/xhtml+xml"),
    TYPE("rss", "application/rss+xml"),
    TYPE("atom", "application/atom+xml"),
    TYPE("wasm", "application/wasm"),
    TYPE("pdf", "application/pdf"),
    TYPE("mp3", "audio/mpeg"),
    TYPE("m4a", "audio/mp4"),
    TYPE("aac", "audio/aac"),
    TYPE("flac", "audio/flac"),
    TYPE("ogg", "audio/ogg"),
    TYPE("oga", "audio/ogg"),
    TYPE("opus", "audio/ogg"),
    TYPE("wav", "audio/wav"),
    TYPE("mp4", "video/mp4"),
    TYPE("m4v", "video/mp4"),
    TYPE("webm", "video/webm"),
    TYPE("ogv", "video/ogg"),
    TYPE("mov", "video/quicktime"),
    TYPE("avi", "video/x-msvideo"),
    TYPE("mpeg", "video/mpeg"),
    TYPE("m3u8", "application/vnd.apple.mpegurl"),
    TYPE("mpd", "application/dash+xml"),
    TYPE("zip", "application/zip"),
    TYPE("gz", "application/gzip"),
    TYPE("tar", "application/x-tar"),
    TYPE("7z", "application/x-7z-compressed"),
    TYPE("epub", "application/epub+zip"),
    TYPE("rtf", "application/rtf"),
    TYPE("doc", "application/msword"),
    TYPE("xls", "application/vnd.ms-excel"),
    TYPE("ppt", "application/vnd.ms-powerpoint"),
    TYPE("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
    TYPE("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    TYPE("pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation"),
    TYPE("odt", "application/vnd.oasis.opendocument.text"),
    TYPE("ods", "application/vnd.oasis.opendocument.spreadsheet"),
    TYPE("odp", "application/vnd.oasis.opendocument.presentation"),
};

str mime_type(str path)
{
    str extension = path_extension(path);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (str_equal_nocase(extension, types[i].extension))
            return types[i].type;
    return STR("application/octet-stream");
}

bool mime_is_asset(str path)
{
    str type = mime_type(path);
    return str_lists(STR("text/css,text/javascript,application/pdf"), type) ||
           str_lists(STR("image,font,audio,video"), str_cut(&type, '/'));
}

bool mime_is_compressible(str content_type)
{
    str type = str_trim(str_cut(&content_type, ';'));
    if (str_starts_nocase(type, STR("text/")))
        return !str_equal_nocase(type, STR("text/event-stream"));
    return str_ends_nocase(type, STR("+xml")) || str_ends_nocase(type, STR("+json")) ||
           str_lists(STR("application/json,application/javascript,application/x-javascript,application/xml,"
                         "application/wasm,font/ttf,font/otf,image/x-icon"),
                     type);
}
