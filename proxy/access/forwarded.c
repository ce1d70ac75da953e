#include "proxy/access/forwarded.h"

#include "base/log.h"

// IIS writes the zone of a link-local address, as in [fe80::1%12]:50000.
static bool parse_hop(str text, address *hop)
{
    if (!str_has(text, '%'))
        return address_parse(text, hop);
    str ip = str_cut(&text, '%');
    return address_parse(str_skip(ip, str_starts(ip, STR("[")) ? 1 : 0), hop) && hop->family == ADDRESS_IPV6;
}

// Reads a comma list from the right, through every header of one name.
typedef struct {
    const header_list *headers;
    str name;
    size_t unread_count;
    str rest;
} list_reader;

static list_reader read_from_right(const header_list *headers, str name)
{
    return (list_reader){headers, name, headers->count};
}

// Empty at the end.
static str next_item(list_reader *reader)
{
    str item = {0};
    while (!item.len && (reader->rest.len || reader->unread_count)) {
        if (!reader->rest.len && str_equal_nocase(reader->headers->items[--reader->unread_count].name, reader->name))
            reader->rest = reader->headers->items[reader->unread_count].value;
        item = str_after_last(reader->rest, ',');
        reader->rest.len = excess(reader->rest.len, item.len + 1);
        item = str_trim(item);
    }
    return item;
}

// Follows X-Forwarded-For back from the peer, and returns how many trusted proxies the request has passed.
static size_t trace_client(const header_list *headers, range_list trusted, address *client)
{
    list_reader hops = read_from_right(headers, STR("X-Forwarded-For"));
    size_t proxy_count = 0;
    while (address_in_ranges(client, trusted)) {
        proxy_count++;
        address hop;
        if (!parse_hop(next_item(&hops), &hop))
            break;
        *client = hop;
    }
    return proxy_count;
}

address forwarded_client(const header_list *headers, const address *peer, range_list trusted)
{
    address client = *peer;
    trace_client(headers, trusted, &client);
    return client;
}

bool forwarded_is_https(const header_list *headers, const address *peer, range_list trusted, bool tls)
{
    address client = *peer;
    size_t proxy_count = trace_client(headers, trusted, &client);
    if (!proxy_count)
        return tls;
    // IIS appends its scheme to what the client has sent, so only one entry for each trusted proxy counts.
    list_reader schemes = read_from_right(headers, STR("X-Forwarded-Proto"));
    str scheme = {0};
    for (str earlier; proxy_count-- && (earlier = next_item(&schemes)).len;)
        scheme = earlier;
    if (scheme.len)
        return str_equal_nocase(scheme, STR("https"));
    return tls || headers_value(headers, STR("X-ARR-SSL")).len;
}

bool forwarded_trusts_headers(const request *req)
{
    // A proxy that uses the PROXY protocol may pass on its client's headers without reading them.
    const server_config *server = &req->settings->server;
    return !server->proxy_protocol && !req->connection.uses_proxy_protocol &&
           address_in_ranges(&req->connection.peer, server->trusted_proxies);
}

static void log_unbelieved_https(const request *req)
{
    bool claims_https = str_starts_nocase(headers_value(&req->headers, STR("X-Forwarded-Proto")), STR("https")) ||
                        headers_value(&req->headers, STR("X-ARR-SSL")).len;
    if (claims_https)
        LOG_AT_MOST(
            1, log_private(
                   LOG_LEVEL_WARNING,
                   "a request from %s claims HTTPS, but the trusted proxy's X-Forwarded-Proto says HTTP. If a proxy "
                   "further out ends TLS, list it in server.trusted_proxies, and have each proxy pass its scheme on",
                   address_format_ip(&req->client.remote).text));
}

void forwarded_identify(request *req)
{
    bool trusts_headers = forwarded_trusts_headers(req);
    range_list trusted = trusts_headers ? req->settings->server.trusted_proxies : (range_list){0};
    req->client.is_proxied = trusts_headers || req->connection.uses_proxy_protocol;
    req->client.remote = forwarded_client(&req->headers, &req->connection.peer, trusted);
    req->client.https = forwarded_is_https(&req->headers, &req->connection.peer, trusted,
                                           req->connection.tls_version || req->connection.tls_at_proxy);
    if (trusts_headers && !req->client.https)
        log_unbelieved_https(req);
    // Applications read this header too.
    if (req->client.is_proxied && !req->client.https)
        headers_remove(&req->headers, STR("X-ARR-SSL"));
}
