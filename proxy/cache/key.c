#include "proxy/cache/key.h"

#include "proxy/http/client_kind.h"
#include "proxy/http/name_list.h"
#include "proxy/http/path.h"

#define MAX_KEY_BYTES (8 * KIB)

static str pick_parameters(arena *memory, const page_cache_config *settings, str query, bool ignored)
{
    char *kept = query.len ? arena_alloc(memory, query.len + 1) : NULL;
    size_t length = 0;
    for (str rest = query; rest.len;) {
        str pair = str_cut(&rest, '&');
        str value = pair;
        if (!pair.len || name_is_listed(settings->ignored_parameters, str_cut(&value, '=')) != ignored)
            continue;
        if (length)
            kept[length++] = '&';
        memcpy(kept + length, pair.data, pair.len);
        length += pair.len;
    }
    return (str){kept, length};
}

static str clean_target(arena *memory, const page_cache_config *settings, str target)
{
    str path = str_cut(&target, '?');
    str query = pick_parameters(memory, settings, target, false);
    return query.len ? arena_join(memory, arena_join(memory, path, STR("?")), query) : path;
}

static str url_of(arena *memory, str host, str clean)
{
    str decoded, path;
    if (!path_decode(memory, str_cut(&clean, '?'), &decoded) || !path_normalize(memory, decoded, &path))
        return STR("");
    host.len -= str_ends(host, STR("."));
    str url = arena_join(memory, host, path);
    for (size_t i = 0; i < host.len; i++)
        ((char *)url.data)[i] = ascii_lower(url.data[i]);
    return clean.len ? arena_join(memory, arena_join(memory, url, STR("?")), clean) : url;
}

str key_url(arena *memory, const page_cache_config *settings, str host, str target)
{
    return url_of(memory, host, clean_target(memory, settings, target));
}

static bool has_only_ignored_cookies(const page_cache_config *settings, str cookies)
{
    while (cookies.len) {
        str cookie = str_trim(str_cut(&cookies, ';'));
        if (cookie.len && !name_is_listed(settings->ignored_cookies, str_cut(&cookie, '=')))
            return false;
    }
    return true;
}

// Whether a trusted proxy gives the client's address in it, and nothing but addresses. Each CDN names it its own way.
static bool holds_clients_address(const request *req, const header *field)
{
    bool is_named = false;
    for (str rest = field->value; rest.len && req->client.is_proxied;) {
        address named;
        if (!address_parse(str_trim(str_cut(&rest, ',')), &named))
            return false;
        named.port = req->client.remote.port;
        is_named |= address_equal(&named, &req->client.remote);
    }
    return is_named;
}

bool key_hides_an_address_in(const request *req, str names)
{
    for (size_t i = 0; i < req->headers.count && names.len; i++) {
        const header *field = &req->headers.items[i];
        if (str_lists(names, field->name) &&
            (str_equal_nocase(field->name, STR("Forwarded")) || holds_clients_address(req, field)))
            return true;
    }
    return false;
}

// Forwarded (RFC 7239) holds the host and the scheme, which may change a page, beside addresses, which may not.
static str without_addresses(arena *memory, str forwarded)
{
    buf kept = {0};
    while (forwarded.len) {
        str hop = str_cut(&forwarded, ',');
        for (str separator = kept.len ? STR(", ") : STR(""); hop.len;) {
            str pair = str_trim(str_cut(&hop, ';'));
            if (str_starts_nocase(pair, STR("for=")) || str_starts_nocase(pair, STR("by=")))
                continue;
            buf_add(&kept, separator);
            buf_add(&kept, pair);
            separator = STR(";");
        }
    }
    return arena_take(memory, &kept);
}

typedef enum { HEADER_KEYED, HEADER_ORDINARY, HEADER_WITHHELD } header_treatment;

static header_treatment treatment_of(const request *req, const header *field)
{
    // clang-format off
    static const char *const ordinary[] = {"host", "user-agent", "accept-language", "accept-charset", "connection",
        "keep-alive", "te", "cache-control", "pragma", "upgrade-insecure-requests", "sec-*", "dnt", "priority",
        "purpose", "save-data", "from"};
    // The cache answers conditions and ranges itself. A request that gets this far has only ignored cookies.
    static const char *const withheld[] = {"cookie", "range", "if-match", "if-none-match", "if-modified-since",
        "if-unmodified-since", "if-range", "content-length"};
    // clang-format on
    if (name_is_listed(req->settings->page_cache.ignored_headers, field->name) ||
        name_is_listed((text_list){withheld, COUNT_OF(withheld)}, field->name))
        return HEADER_WITHHELD;
    if (str_equal_nocase(field->name, STR("Accept-Encoding")))
        return req->plan->site->gzip ? HEADER_WITHHELD : HEADER_ORDINARY;
    if (str_equal_nocase(field->name, STR("Accept")))
        return client_accepts_as_browsers_do(field->value) ? HEADER_ORDINARY : HEADER_KEYED;
    if (name_is_listed((text_list){ordinary, COUNT_OF(ordinary)}, field->name))
        return HEADER_ORDINARY;
    return holds_clients_address(req, field) ? HEADER_WITHHELD : HEADER_KEYED;
}

// With its length, so that no two lists of parts give the same bytes.
static void add_part(buf *out, str part)
{
    uint32_t length = (uint32_t)part.len;
    buf_add(out, (str){(const char *)&length, sizeof length});
    buf_add(out, part);
}

static void add_headers(buf *out, const header_list *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        add_part(out, headers->items[i].name);
        add_part(out, headers->items[i].value);
    }
}

static pass_reason find_identity(const request *req)
{
    if (!request_is_fetch(req))
        return REASON_METHOD;
    if (req->declared_length)
        return REASON_BODY;
    if (req->client.user.len)
        return REASON_USER;
    for (size_t i = 0; i < req->headers.count; i++) {
        const header *field = &req->headers.items[i];
        if (str_equal_nocase(field->name, STR("Authorization")))
            return REASON_AUTHORIZATION;
        if (str_equal_nocase(field->name, STR("Cookie")) &&
            !has_only_ignored_cookies(&req->settings->page_cache, field->value))
            return REASON_COOKIE;
    }
    return REASON_NONE;
}

// Variables that repeat the URL lose its ignored parameters too.
static void clean_variables(request *req, php_view *view)
{
    const header_list *given = &req->plan->variables;
    for (size_t i = 0; i < given->count; i++) {
        header variable = given->items[i];
        if (str_ends(variable.name, STR("QUERY_STRING")))
            variable.value = pick_parameters(&req->memory, &req->settings->page_cache, variable.value, false);
        else if (str_equal(variable.value, req->target))
            variable.value = view->target;
        if (variable.value.len || !given->items[i].value.len)
            headers_add(&view->variables, &req->memory, variable.name, variable.value);
    }
}

static void write_rest(request *req, php_view *view, buf *out)
{
    const request_plan *plan = req->plan;
    client_kind kind = client_kind_of(&req->headers);
    const uint64_t numbers[] = {plan->site->fingerprint, req->client.https,     request_server_port(req),
                                plan->error_status,      view->variables.count, kind.traits};
    buf_add(out, (str){(const char *)numbers, sizeof numbers});
    const str parts[] = {req->authority,    view->target,    view->query, plan->file,
                         plan->script_name, plan->path_info, kind.product};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        add_part(out, parts[i]);
    add_headers(out, &view->variables);
    // Without a Host, PHP takes the server's address for its name.
    if (!req->host.len)
        add_part(out, (str){(const char *)req->connection.local.ip, sizeof req->connection.local.ip});
    header_list keyed = {0};
    for (size_t i = 0; i < req->headers.count; i++) {
        header field = req->headers.items[i];
        header_treatment treatment = treatment_of(req, &field);
        if (str_equal_nocase(field.name, STR("Forwarded"))) {
            field.value = without_addresses(&req->memory, field.value);
            treatment = field.value.len ? treatment : HEADER_WITHHELD;
        }
        if (treatment == HEADER_KEYED)
            headers_add(&keyed, &req->memory, field.name, field.value);
        if (treatment != HEADER_WITHHELD)
            headers_add(&view->headers, &req->memory, field.name, field.value);
    }
    add_headers(out, &keyed);
}

pass_reason key_make(request *req, page_key *key)
{
    static buf rest;
    pass_reason reason = find_identity(req);
    if (reason)
        return reason;
    const page_cache_config *settings = &req->settings->page_cache;
    key->view = (php_view){.method = STR("GET"),
                           .target = clean_target(&req->memory, settings, req->target),
                           .query = pick_parameters(&req->memory, settings, req->plan->query, false)};
    key->url = url_of(&req->memory, req->host, key->view.target);
    str query = req->target;
    str_cut(&query, '?');
    key->tracking =
        key->view.target.len < req->target.len ? pick_parameters(&req->memory, settings, query, true) : STR("");
    clean_variables(req, &key->view);
    buf_clear(&rest);
    write_rest(req, &key->view, &rest);
    if (rest.len > MAX_KEY_BYTES)
        return REASON_LONG_REQUEST;
    key->rest = arena_copy(&req->memory, buf_view(&rest));
    return REASON_NONE;
}

void key_write_variant(const header_list *headers, str names, buf *out)
{
    while (names.len) {
        str name = str_cut(&names, ',');
        for (size_t i = 0; i < headers->count; i++)
            if (str_equal_nocase(headers->items[i].name, name))
                add_part(out, headers->items[i].value);
        // Longer than any value.
        buf_add(out, STR("\xff\xff\xff\xff"));
    }
}
