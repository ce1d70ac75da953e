#include "conf/validate.h"

#include "base/os/file.h"
#include "base/os/system.h"
#include "conf/value.h"

#include <stdlib.h>
#include <string.h>

typedef enum { WANT_FOLDER, WANT_FILE, WANT_EITHER } wanted_kind;

static const char *path_fault(const char *path, wanted_kind wanted)
{
    switch (os_file_look(path).kind) {
    case OS_FILE_MISSING:
        return "does not exist; create it, or correct the path";
    case OS_FILE_DENIED:
        return "is closed to this account; grant access to it and to the folders above it";
    case OS_FILE_ERROR:
        return "cannot be examined; check its disk or share, and the links that lead to it";
    case OS_FILE_DIRECTORY:
        return wanted == WANT_FILE ? "is a folder; name the file in it" : NULL;
    default:
        return wanted == WANT_FOLDER ? "is not a folder; name the folder that holds it" : NULL;
    }
}

static void check_path(draft *settings, const section *part, const char *key, const char *path, wanted_kind wanted)
{
    const char *fault = path ? path_fault(path, wanted) : NULL;
    if (fault)
        draft_error(settings, draft_origin(part, key), "%s.%s: %.*s %s", section_specs[part->kind].name, key,
                    STR_ARG(value_excerpt(str_from(path))), fault);
}

static bool is_default(const draft *settings, const section *part)
{
    return part == settings->sections[part->kind];
}

static void check_site_paths(draft *settings, const section *part)
{
    const site_config *site = &part->values.site.settings;
    if (!site->root && is_default(settings, part))
        draft_error(settings, part->opened,
                    "site.root is not set; name the folder to serve, with root = DIR under [site] or with --root DIR");
    else if (!site->root)
        draft_error(settings, part->opened, "[site %s] has no root; add root = DIR", part->name);
    check_path(settings, part, "root", site->root, WANT_FOLDER);
    check_path(settings, part, "certificate", site->certificate, WANT_FILE);
    check_path(settings, part, "key", site->key, WANT_FILE);
    for (size_t i = 0; i < site->sendfile_roots.count; i++)
        check_path(settings, part, "sendfile_roots", site->sendfile_roots.items[i], WANT_FOLDER);
}

static void check_site(draft *settings, const section *part)
{
    const server_config *server = &settings->sections[SECTION_SERVER]->values.server;
    const site_config *site = &part->values.site.settings;
    const char *pool_name = part->values.site.pool_name;
    check_site_paths(settings, part);
    if (site->hosts.count == 0 && !is_default(settings, part))
        draft_error(settings, part->opened, "no request can reach [site %s]; add hosts = example.org", part->name);
    if (!draft_find(settings, SECTION_PHP, str_from(pool_name)))
        draft_error(settings, draft_origin(part, "php"), "site.php: there is no [php %s]; add it, or correct the name",
                    pool_name);
    if (site->certificate && !site->key)
        draft_error(settings, draft_origin(part, "certificate"), "site.certificate needs its key; add key = FILE");
    if (site->key && !site->certificate)
        draft_error(settings, draft_origin(part, "key"), "site.key needs its certificate; add certificate = FILE");
    if (site->redirect_to_https && server->listen_tls.count == 0 && server->trusted_proxies.count == 0)
        draft_error(settings, draft_origin(part, "redirect_to_https"),
                    "site.redirect_to_https would redirect for ever; set server.listen_tls, or server.trusted_proxies "
                    "if a proxy does the TLS");
}

typedef struct {
    const char *host;
    const section *site;
    size_t order;
} host_claim;

static int compare_claims(const void *first, const void *second)
{
    const host_claim *a = first;
    const host_claim *b = second;
    int by_host = strcmp(a->host, b->host);
    return by_host != 0 ? by_host : (a->order > b->order) - (a->order < b->order);
}

static void check_hosts_are_distinct(draft *settings)
{
    size_t count = 0;
    for (const section *part = settings->sections[SECTION_SITE]; part; part = part->next)
        count += part->values.site.settings.hosts.count;
    if (count == 0)
        return;
    host_claim *claims = arena_alloc(&settings->scratch, count * sizeof *claims);
    size_t order = 0;
    for (const section *part = settings->sections[SECTION_SITE]; part; part = part->next)
        for (size_t i = 0; i < part->values.site.settings.hosts.count; i++, order++)
            claims[order] = (host_claim){part->values.site.settings.hosts.items[i], part, order};
    qsort(claims, count, sizeof *claims, compare_claims);
    for (size_t i = 1; i < count; i++)
        if (claims[i].site != claims[i - 1].site && strcmp(claims[i].host, claims[i - 1].host) == 0)
            draft_error(settings, draft_origin(claims[i].site, "hosts"),
                        "site.hosts: %s already belongs to [site %s]; list it in one site only", claims[i].host,
                        claims[i - 1].site->name);
}

static void check_rule(draft *settings, const section *part)
{
    if (!draft_find(settings, SECTION_SITE, str_from(part->name)))
        draft_error(settings, part->opened, "there is no [site %s] for this rule; add it, or correct the name",
                    part->name);
    check_path(settings, part, "root", part->values.rule.root, WANT_FOLDER);
}

static void check_pool(draft *settings, const section *part)
{
    static const char *const own_worker_keys[] = {"binary", "ini", "env"};
    const pool_config *pool = &part->values.pool;
    if (pool->backend.family == ADDRESS_NONE) {
        check_path(settings, part, "ini", pool->ini, WANT_EITHER);
        return;
    }
    // A backend given as a flag overrides the file's own workers.
    for (size_t i = 0; i < COUNT_OF(own_worker_keys) && !draft_origin(part, "backend").flag; i++)
        if (draft_has(part, own_worker_keys[i]))
            draft_error(settings, draft_origin(part, own_worker_keys[i]),
                        "php.%s has no effect with php.backend; remove it, and set it in that server",
                        own_worker_keys[i]);
}

typedef struct {
    const section *part;
    const char *key;
    address_list addresses;
} listen_setting;

static void check_address_is_free(draft *settings, const listen_setting *lists, size_t list, size_t item)
{
    const listen_setting *own = &lists[list];
    const address *where = &own->addresses.items[item];
    for (const listen_setting *other = lists; other <= own; other++) {
        for (size_t i = 0; i < (other == own ? item : other->addresses.count); i++) {
            if (!address_overlaps(where, &other->addresses.items[i]))
                continue;
            draft_error(settings, draft_origin(own->part, own->key),
                        "%s.%s: %s overlaps %s in %s.%s; remove one, or use another port",
                        section_specs[own->part->kind].name, own->key, address_format(where).text,
                        address_format(&other->addresses.items[i]).text, section_specs[other->part->kind].name,
                        other->key);
            return;
        }
    }
}

static void check_listeners(draft *settings)
{
    const section *server = settings->sections[SECTION_SERVER];
    const section *status = settings->sections[SECTION_STATUS];
    const listen_setting lists[] = {
        {server, "listen", server->values.server.listen},
        {server, "listen_tls", server->values.server.listen_tls},
        {status, "listen", status->values.status.listen},
        {status, "agent_listen", status->values.status.agent_listen},
    };
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t item = 0; item < lists[list].addresses.count; item++)
            check_address_is_free(settings, lists, list, item);
}

static bool has_certificate(const draft *settings)
{
    const section *part = settings->sections[SECTION_SITE];
    while (part && !part->values.site.settings.certificate)
        part = part->next;
    return part != NULL;
}

static void check_server(draft *settings)
{
    const section *part = settings->sections[SECTION_SERVER];
    const server_config *server = &part->values.server;
    if (server->listen.count + server->listen_tls.count == 0)
        draft_error(settings, draft_origin(part, "listen"),
                    "the gate would listen nowhere; give server.listen or server.listen_tls an address");
    if (server->listen_tls.count > 0 && !has_certificate(settings))
        draft_error(settings, draft_origin(part, "listen_tls"),
                    "server.listen_tls needs a certificate; set certificate and key under [site]");
    check_path(settings, part, "spool_dir", server->spool_dir, WANT_FOLDER);
}

static void check_status(draft *settings)
{
    const section *part = settings->sections[SECTION_STATUS];
    if (part->values.status.listen.count > 0 && !part->values.status.path)
        draft_error(settings, draft_origin(part, "listen"),
                    "status.listen has nothing to serve while status.path is off; remove one of them");
}

static void check_log_target(draft *settings, const section *part, const char *key, const char *target)
{
    if (!os_has_event_log && strcmp(target, "eventlog") == 0)
        draft_error(settings, draft_origin(part, key), "log.%s: only Windows has an Event Log; use stderr or a file",
                    key);
}

static void check_logs(draft *settings)
{
    const section *part = settings->sections[SECTION_LOG];
    check_log_target(settings, part, "access", part->values.log.access);
    check_log_target(settings, part, "error", part->values.log.error);
}

void validate_draft(draft *settings)
{
    check_server(settings);
    check_listeners(settings);
    for (const section *part = settings->sections[SECTION_SITE]; part; part = part->next)
        check_site(settings, part);
    check_hosts_are_distinct(settings);
    for (const section *part = settings->sections[SECTION_PATH]; part; part = part->next)
        check_rule(settings, part);
    for (const section *part = settings->sections[SECTION_PHP]; part; part = part->next)
        check_pool(settings, part);
    check_status(settings);
    check_logs(settings);
}
