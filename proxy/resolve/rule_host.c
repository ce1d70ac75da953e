#include "proxy/resolve/rule_host.h"

#include "base/os/clock.h"
#include "proxy/http/credentials.h"
#include "proxy/http/path.h"
#include "proxy/resolve/client_names.h"
#include "proxy/resolve/rule_loading.h"
#include "proxy/resolve/user_groups.h"

#include <stdlib.h>

rule_syntax rule_host_preference(const site_config *site)
{
    bool is_iis = site->rule_file == RULE_FILE_AUTO ? os_has_windows_paths : site->rule_file == RULE_FILE_WEB_CONFIG;
    return is_iis ? RULES_WEB_CONFIG : RULES_HTACCESS;
}

static rule_folder folder_at(const search *state, const mount *within, str name)
{
    return (rule_folder){within->folder, str_skip(name, within->prefix.len), rule_host_preference(state->plan->site),
                         state->known->account};
}

static folder_rules rules_of(const search *state, rule_folder folder)
{
    return rule_cache_find(&state->work->rule_files, state->known, folder);
}

static void enter_folder(rule_host *self, const mount *within, str name, rules_place *place)
{
    rule_folder folder = folder_at(self->state, within, name);
    folder_rules rules = rules_of(self->state, folder);
    self->met_unsettled |= rules.is_unsettled;
    self->met_too_many |= rules.file && place->folder_count == RULES_MAX_FOLDERS;
    if (!rules.file || self->met_too_many)
        return;
    rules_folder *folders =
        arena_grow(self->state->memory, (void *)place->folders, place->folder_count, sizeof *folders);
    folders[place->folder_count++] =
        (rules_folder){name, str_first(place->file, folder.root.len + folder.rest.len), rules.file};
    place->folders = folders;
}

static os_file_kind kind_at(const search *state, const mount *within, str path, size_t end)
{
    rule_folder folder = folder_at(state, within, str_first(path, end));
    if (end < path.len && rule_cache_knows(&state->work->rule_files, state->known, folder))
        return OS_FILE_DIRECTORY;
    if (!path_can_name_file(folder.rest, os_has_windows_paths))
        return OS_FILE_MISSING;
    return facts_look(state->known, arena_join(state->memory, folder.root, folder.rest)).kind;
}

// The routes of a front controller, such as /blog/a-post, are not worth a look at /blog each.
static bool is_folder_on_the_way(const search *state, const mount *within, str path, size_t end, bool *has_guessed)
{
    cache_key key = {CACHED_MISSING, within->folder, str_skip(str_first(path, end), within->prefix.len)};
    bool is_last = end + 1 >= path.len;
    str nothing;
    if (has_guessed && !is_last && facts_recall(state->known, &key, &nothing)) {
        *has_guessed = true;
        return false;
    }
    os_file_kind kind = kind_at(state, within, path, end);
    if (!is_last && kind == OS_FILE_MISSING)
        facts_remember(state->known, &key, STR(""));
    return kind == OS_FILE_DIRECTORY;
}

bool rule_host_has_rules(const search *state, str path, bool *has_guessed)
{
    mount within = search_mount(state, path);
    size_t last = path_without_end_slash(path).len;
    for (size_t end = within.prefix.len; within.exists && end <= last; end++) {
        if (end < last && path.data[end] != '/')
            continue;
        if (end > within.prefix.len && !is_folder_on_the_way(state, &within, path, end, has_guessed))
            break;
        folder_rules rules = rules_of(state, folder_at(state, &within, str_first(path, end)));
        if (rules.file || rules.is_unsettled)
            return true;
    }
    return false;
}

static void walk(rule_host *self, rules_place *place)
{
    str path = place->path;
    mount within = search_mount(self->state, path);
    size_t end = within.prefix.len;
    place->file = arena_join(self->state->memory, within.folder, str_skip(path, end));
    place->kind = within.exists ? OS_FILE_DIRECTORY : OS_FILE_MISSING;
    while (place->kind == OS_FILE_DIRECTORY) {
        enter_folder(self, &within, str_first(path, end), place);
        if (end + 1 >= path.len) {
            end = path.len;
            break;
        }
        for (end++; end < path.len && path.data[end] != '/';)
            end++;
        place->kind = kind_at(self->state, &within, path, end);
    }
    place->name = str_first(path, end);
    place->path_info = str_skip(path, end);
    place->file.len -= place->path_info.len;
    place->is_script = path_has_extension(place->name, self->state->plan->site->php_extensions, os_has_windows_paths);
}

static bool normalize(arena *memory, str path, str *normal)
{
    bool is_plain = str_starts(path, STR("/"));
    for (size_t i = 1; i < path.len && is_plain; i++)
        is_plain = path.data[i] && (path.data[i] != '/' || path.data[i - 1] != '/');
    return (is_plain || path_decode(memory, path_encode(memory, path), &path)) && path_normalize(memory, path, normal);
}

static bool locate(void *context, str path, rules_place *place)
{
    rule_host *self = context;
    *place = (rules_place){0};
    if (!normalize(self->state->memory, path, &place->path))
        return false;
    walk(self, place);
    // With a need the run is of no use, and a false ends it before any costly pattern.
    return !self->state->known->need.kind;
}

// The root that holds this path on disk, or else an absent one.
static mount mount_holding(const search *state, str path)
{
    const site_config *site = state->plan->site;
    if (path_is_under(path, state->root.folder, os_has_windows_paths))
        return state->root;
    for (size_t i = 0; i < site->rule_count; i++) {
        mount other = site->rules[i].root ? search_mount(state, str_from(site->rules[i].prefix)) : (mount){0};
        if (other.exists && path_is_under(path, other.folder, os_has_windows_paths))
            return other;
    }
    return (mount){0};
}

bool rule_host_allows_password_file(const search *state, str path)
{
    str real_path = arena_copy(state->memory, facts_place(state->known, path, STR("")));
    text_list folders = state->plan->site->password_roots;
    for (size_t i = 0; i < folders.count && real_path.len; i++) {
        str folder = facts_place(state->known, str_from(folders.items[i]), STR(""));
        if (folder.len && path_is_under(real_path, folder, os_has_windows_paths))
            return true;
    }
    return real_path.len && mount_holding(state, real_path).exists;
}

// Empty for a path outside the site's roots, about which rules may learn nothing.
static str confine(rule_host *self, str path)
{
    mount within = mount_holding(self->state, path);
    str rest = str_skip(path, within.folder.len);
    if (!within.exists || !normalize(self->state->memory, rest.len ? rest : STR("/"), &rest) ||
        !path_can_name_file(rest, os_has_windows_paths))
        return STR("");
    return arena_join(self->state->memory, within.folder, rest);
}

static os_file_info look(void *context, str path)
{
    rule_host *self = context;
    path = confine(self, path);
    return path.len ? facts_look(self->state->known, path) : (os_file_info){OS_FILE_MISSING};
}

static bool is_link(void *context, str path)
{
    rule_host *self = context;
    path = path_without_end_slash(confine(self, path));
    str name = path_last_name(path);
    str folder = facts_place(self->state->known, str_first(path, path.len - name.len), STR(""));
    str plain = arena_format(self->state->memory, "%.*s/%.*s", STR_ARG(folder), STR_ARG(name));
    return path.len && !path_equal(facts_place(self->state->known, path, STR("")), plain, os_has_windows_paths);
}

static bool is_verified(void *context, str password_file)
{
    const rule_host *self = context;
    return facts_password(self->state->known, password_file) == AUTH_RIGHT &&
           rule_host_allows_password_file(self->state, password_file);
}

static bool find_groups(void *context, str group_file, str *groups)
{
    const search *state = ((rule_host *)context)->state;
    str user = credentials_user(&state->work->req->headers, state->memory);
    return rule_host_allows_password_file(state, group_file) &&
           user_groups_find(state->known, group_file, user, groups);
}

static str name_client(void *context, str claimed)
{
    rule_host *self = context;
    client_name name = client_names_ask(self->state->known, &self->state->work->req->client.remote, claimed);
    self->met_unknown_name |= name.is_unknown;
    return name.text;
}

// Rules may learn only what the site's scripts can, so the gate's own variables count only if its workers get them.
static str environment(void *context, str name)
{
    const search *state = ((rule_host *)context)->state;
    const pool_config *pool = state->plan->site->pool;
    const header *given = headers_find(&pool->environment, name);
    if (given || pool->account || pool->backend.family != ADDRESS_NONE)
        return given ? given->value : STR("");
    return str_from(getenv(arena_copy(state->memory, name).data));
}

static void trace(void *context, const rule_origin *origin, str result)
{
    rule_host *self = context;
    buf_add_format(self->state->work->trace, "%s: %.*s%s", rule_loading_describe(self->state->memory, origin).data,
                   STR_ARG(origin->text), result.len ? " => " : "");
    buf_add_escaped(self->state->work->trace, result);
    buf_add_byte(self->state->work->trace, '\0');
}

rule_host *rule_host_new(search *state)
{
    rule_host *self = arena_alloc(state->memory, sizeof *self);
    self->state = state;
    self->answers = (rules_host){self,        locate,      look,
                                 is_link,     is_verified, find_groups,
                                 name_client, environment, state->work->trace ? trace : NULL};
    return self;
}

// A site whose rules have just been too costly for the loop gets almost no budget there, so that its requests do not
// each use up a whole one before they move to a thread.
static rules_run *start_within_budget(rule_host *self, rules_request *asked)
{
    facts *known = self->state->known;
    cache_key key = {CACHED_COSTLY_RULES, asked->root};
    str nothing = STR("");
    bool was_costly = facts_recall(known, &key, &nothing);
    asked->max_steps = known->where == ON_THREAD ? 0 : was_costly ? 1 : RULES_QUICK_STEPS;
    rules_run *run = rules_start(known->memory, &self->answers, asked);
    if (!was_costly && rules_verdict_of(run)->decision == RULES_OVER_BUDGET)
        facts_remember(known, &key, nothing);
    return run;
}

rules_run *rule_host_run(rule_host *self, rules_purpose purpose, str path)
{
    const search *state = self->state;
    const request *req = state->work->req;
    str query = req->target;
    str_cut(&query, '?');
    rules_request asked = {.purpose = purpose,
                           .method = req->method,
                           .target = req->target,
                           .protocol = req->protocol,
                           .path = path,
                           .query = query,
                           .authority = req->authority,
                           .host = req->host,
                           .headers = req->headers,
                           .remote = req->client.remote,
                           .local = req->connection.local,
                           .peer = req->connection.peer,
                           .is_proxied = req->client.is_proxied,
                           .port = (unsigned)request_server_port(req),
                           .https = req->client.https,
                           .tls_version = str_from(req->connection.tls_version),
                           .user = credentials_user(&req->headers, state->memory),
                           .is_signed_in = req->client.user.len || req->client.windows_sid.len,
                           .root = state->root.folder,
                           .index = state->plan->site->index.items,
                           .index_count = state->plan->site->index.count,
                           .wall_ms = os_wall_ms()};
    return start_within_budget(self, &asked);
}
