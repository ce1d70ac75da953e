#include "proxy/resolve/search.h"

#include "proxy/http/path.h"

void search_refuse(search *state, outcome why, const char *cause)
{
    state->plan->kind = PLAN_REFUSAL;
    state->plan->refusal = (plan_refusal){why, outcomes[why].status, cause};
    if (why == OUTCOME_CLIENT_RATE || why == OUTCOME_RULES_CHANGING)
        state->plan->refusal.retry_after_s = 1;
}

void search_redirect(search *state, unsigned status, str location)
{
    state->plan->kind = PLAN_REDIRECT;
    state->plan->redirect = (plan_redirect){status, location};
}

void search_redirect_for_good(search *state, str location)
{
    // After a 301, clients turn a POST into a GET and drop its body.
    search_redirect(state, request_is_fetch(state->work->req) ? 301 : 308, location);
}

bool search_has_file(const search *state)
{
    return state->plan->kind == PLAN_PHP || state->plan->kind == PLAN_FILE;
}

static mount open_mount(facts *known, const char *prefix, const char *folder)
{
    str place = facts_place(known, str_from(folder), STR(""));
    // A root that is missing may be in the middle of a deploy.
    if (!place.len)
        place = facts_real_path(known, str_from(folder));
    return (mount){path_without_end_slash(str_from(prefix)), arena_copy(known->memory, path_without_end_slash(place)),
                   place.len > 0};
}

static mount open_site_root(const site_config *site, facts *known)
{
    return site->root ? open_mount(known, "", site->root) : (mount){STR(""), STR("")};
}

// The longest prefix with a root of its own; NULL if there is none.
static const rule_config *find_root_rule(const site_config *site, str path)
{
    for (size_t i = site->rule_count; i-- > 0;)
        if (site->rules[i].root && path_is_under(path, str_from(site->rules[i].prefix), os_has_windows_paths))
            return &site->rules[i];
    return NULL;
}

mount search_mount(const search *state, str path)
{
    const rule_config *rule = find_root_rule(state->plan->site, path);
    return rule ? open_mount(state->known, rule->prefix, rule->root) : state->root;
}

mount search_mount_of(const site_config *site, facts *known, str path)
{
    const rule_config *rule = find_root_rule(site, path);
    return rule ? open_mount(known, rule->prefix, rule->root) : open_site_root(site, known);
}

search *search_begin(resolution *work)
{
    const request *req = work->req;
    const site_config *site = config_find_site(req->settings, req->host);
    arena *memory = work->known.memory;
    search *state = arena_alloc(memory, sizeof *state);
    request_plan *plan = state->plan = arena_alloc(memory, sizeof *plan);
    state->work = work;
    state->known = &work->known;
    state->memory = memory;
    plan->site = site;
    plan->pool = site->pool;
    plan->page_cache_ms = site->page_cache_ms;
    plan->max_body_bytes = req->settings->server.max_body_bytes;
    plan->headers = req->headers;
    plan->query = req->target;
    str path;
    if (!path_decode(memory, str_cut(&plan->query, '?'), &plan->sent_path)) {
        search_refuse(state, OUTCOME_BAD_REQUEST, "the path has a broken % escape, a NUL or a #, or no leading slash");
    } else if (!path_normalize(memory, plan->sent_path, &path)) {
        search_refuse(state, OUTCOME_BAD_REQUEST, "the path climbs above the root");
    } else {
        plan->path = path;
        state->asked_query = plan->query;
        state->root = open_site_root(site, state->known);
        plan->root = state->root.folder;
    }
    return state;
}

str search_file_of(const site_config *site, facts *known, str target)
{
    str decoded, path;
    if (!site->root || !path_decode(known->memory, str_cut(&target, '?'), &decoded) ||
        !path_normalize(known->memory, decoded, &path))
        return STR("");
    mount within = search_mount_of(site, known, path);
    str rest = str_skip(path, within.prefix.len);
    if (!within.exists || !path_can_name_file(rest, os_has_windows_paths))
        return STR("");
    return arena_join(known->memory, within.folder, rest);
}
