// Dropping copies: on request, and after a change.
#include "proxy/cache/state.h"

#include "proxy/http/name_list.h"
#include "proxy/http/path.h"
#include "proxy/http/reply.h"

typedef struct {
    str host; // empty for any
    str rest; // of the URL
    bool is_prefix;
} url_pattern;

static bool matches_url(str url, const void *context)
{
    const url_pattern *pattern = context;
    str rest = url;
    str host = str_cut(&rest, '/');
    rest = str_skip(url, host.len);
    return (!pattern->host.len || str_equal_nocase(host, pattern->host)) &&
           (pattern->is_prefix ? str_starts(rest, pattern->rest) : str_equal(rest, pattern->rest));
}

static bool matches_copy(const copy *each, const void *pattern)
{
    return matches_url(each->url, pattern);
}

static size_t drop_matching(page_cache *self, const url_pattern *pattern)
{
    fills_purge_if(self, matches_url, pattern);
    return store_drop_if(&self->copies, matches_copy, pattern);
}

static size_t drop_url(page_cache *self, str url)
{
    fills_purge_url(self, url);
    return store_drop_url(&self->copies, url);
}

size_t cache_purge_all(page_cache *self)
{
    return drop_matching(self, &(url_pattern){.is_prefix = true});
}

typedef struct {
    const config *settings;
    const site_config *site;
} site_pattern;

static bool is_url_of_site(str url, const void *context)
{
    const site_pattern *pattern = context;
    return config_find_site(pattern->settings, str_cut(&url, '/')) == pattern->site;
}

static bool is_copy_of_site(const copy *each, const void *pattern)
{
    return is_url_of_site(each->url, pattern);
}

// Under all of its hosts. An empty host is any site.
static size_t drop_site(page_cache *self, const config *settings, str host)
{
    if (!host.len)
        return cache_purge_all(self);
    site_pattern pattern = {settings, config_find_site(settings, host)};
    fills_purge_if(self, is_url_of_site, &pattern);
    return store_drop_if(&self->copies, is_copy_of_site, &pattern);
}

// WordPress's plug-ins write "everything below" as the pattern .*
static str without_wildcard(str target)
{
    return str_without_end(target, str_ends(target, STR(".*")) ? STR(".*") : STR("*"));
}

size_t cache_purge(page_cache *self, const config *settings, str host, str target)
{
    str start = without_wildcard(target);
    bool is_prefix = start.len < target.len;
    host.len -= str_ends(host, STR("."));
    arena memory = {0};
    str url = key_url(&memory, &settings->page_cache, host, start);
    size_t count;
    if (!url.len || str_has(start, '*'))
        count = drop_site(self, settings, host);
    else if (host.len && !is_prefix)
        count = drop_url(self, url);
    else
        count = drop_matching(self, &(url_pattern){host, str_skip(url, host.len), is_prefix});
    arena_free(&memory);
    return count;
}

// Each application has its own header for tags or patterns, so any header that is not known to be harmless may be one.
static bool may_name_other_pages(const request *req, const header *field)
{
    // clang-format off
    static const char *const harmless[] = {"host", "user-agent", "accept*", "authorization", "cookie", "connection",
        "proxy-connection", "keep-alive", "te", "content-length", "content-type", "cache-control", "pragma", "sec-*",
        "forwarded", "x-forwarded-*"};
    // clang-format on
    if (str_equal_nocase(field->name, STR("X-Purge-Method")))
        return !str_lists(STR("default,exact"), field->value) &&
               !(str_equal_nocase(field->value, STR("regex")) && str_ends(req->target, STR(".*")));
    return !name_is_listed((text_list){harmless, COUNT_OF(harmless)}, field->name) &&
           !name_is_listed(req->settings->page_cache.ignored_headers, field->name);
}

static bool has_any_of(str text, str bytes)
{
    for (size_t i = 0; i < bytes.len; i++)
        if (str_has(text, bytes.data[i]))
            return true;
    return false;
}

// Ordinary paths hold parentheses and plus signs, and queries brackets too, so those count only before a wildcard.
static bool looks_like_pattern(str target)
{
    str start = without_wildcard(target), query = start;
    str path = str_cut(&query, '?');
    return has_any_of(start, start.len < target.len ? STR("^$|\\([{+") : STR("^|\\")) || has_any_of(path, STR("[{")) ||
           str_ends(start, STR("$")) || str_ends(start, STR("?")) || str_contains_nocase(start, STR(".+")) ||
           str_contains_nocase(start, STR("]+"));
}

static bool purges_by_url_alone(const request *req)
{
    for (size_t i = 0; i < req->headers.count; i++)
        if (may_name_other_pages(req, &req->headers.items[i]))
            return false;
    return str_equal(req->method, STR("PURGE")) && !req->declared_length && !looks_like_pattern(req->target);
}

// Some applications, such as Magento, send the cache's own name as the Host. That says nothing of the site.
static str host_to_purge(const request *req)
{
    address parsed;
    bool is_a_domain = str_has(req->host, '.') && !address_parse(req->host, &parsed);
    return req->connection.on_status_listener && !is_a_domain ? STR("") : req->host;
}

bool cache_takes_purge(const request *req)
{
    const config *settings = req->settings;
    // The others are what Drupal and Symfony's FOSHttpCache send to Varnish for tags and patterns.
    if (request_is_safe(req) || !str_lists(STR("PURGE,BAN,PURGEKEYS"), req->method))
        return false;
    bool is_used = config_find_site(settings, req->host)->uses_page_cache;
    for (size_t i = 0; i < settings->site_count && !host_to_purge(req).len; i++)
        is_used |= settings->sites[i].uses_page_cache;
    return is_used;
}

void cache_answer_purge(page_cache *self, request *req)
{
    str host = host_to_purge(req);
    size_t count = purges_by_url_alone(req) ? cache_purge(self, req->settings, host, req->target)
                                            : drop_site(self, req->settings, host);
    req->outcome = OUTCOME_PURGE;
    reply_add_header(req, STR("Cache-Control"), STR("no-store"));
    reply_send(req, 200, STR("text/plain; charset=utf-8"), arena_format(&req->memory, "purged %zu\n", count));
}

// After a comment or an edit, applications send the visitor to the page that has changed.
static void drop_location(page_cache *self, request *req, str location)
{
    str host = req->host;
    str target;
    if (path_split_url(&req->memory, location, &host, &target) && (!host.len || str_equal_nocase(host, req->host)))
        drop_url(self, key_url(&req->memory, &req->settings->page_cache, req->host, target));
}

void cache_note_reply(page_cache *self, request *req)
{
    if (!req->plan->site || !req->plan->site->uses_page_cache)
        return;
    answer_add_status(req);
    if (request_is_safe(req) || req->outcome != OUTCOME_PHP || req->reply.status >= 400)
        return;
    drop_url(self, key_url(&req->memory, &req->settings->page_cache, req->host, req->target));
    drop_location(self, req, headers_value(&req->reply.headers, STR("Location")));
    drop_location(self, req, headers_value(&req->reply.headers, STR("Content-Location")));
}
