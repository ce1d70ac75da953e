// A rule holds for a file or a script however a URL spells it, so each rule is tried against all of its names.
#include "proxy/path.h"
#include "proxy/resolve_search.h"

#define MAX_LINKS 8

typedef struct {
    str files[2]; // the file as the URL names it, and as it lies under the root
    size_t file_count;
    str urls[7];
    size_t url_count;
    str *places; // the paths on disk that the file is reached through, one for each link that is followed
    size_t place_count;
} spellings;

static bool is_index(const site_config *site, str name)
{
    for (size_t i = 0; i < site->index.count; i++)
        if (path_equal(path_last_name(name), str_from(site->index.items[i]), os_has_windows_paths))
            return true;
    return false;
}

// Applications take /index.php/cart and /cart for the same page.
static void add_file(const search *state, spellings *all, str name)
{
    const site_config *site = state->found->site;
    str route = state->fell_to_front_controller ? state->found->path : state->found->path_info;
    all->files[all->file_count++] = name;
    if (!route.len)
        return;
    all->urls[all->url_count++] = arena_join(state->memory, name, route);
    if (state->fell_to_front_controller)
        return;
    if (path_equal(str_skip(name, 1), str_from(site->front_controller), os_has_windows_paths))
        all->urls[all->url_count++] = route;
    if (is_index(site, name)) {
        str folder = str_first(name, name.len - path_last_name(name).len - 1);
        all->urls[all->url_count++] = arena_join(state->memory, folder, route);
    }
}

// A link may lead into a guarded folder, and another out of it again.
static void add_places(search *state, spellings *all)
{
    mount within = state->fell_to_front_controller ? state->root : search_mount(state, state->found->path);
    str rest = str_skip(state->name, within.prefix.len);
    bool has_links =
        !str_starts(state->real_path, within.folder) || !str_equal(str_skip(state->real_path, within.folder.len), rest);
    all->places = arena_alloc(state->memory, (has_links ? 1 + MAX_LINKS : 1) * sizeof *all->places);
    all->places[all->place_count++] = state->real_path;
    for (size_t end = 1; has_links && end < rest.len; end++) {
        if (rest.data[end] != '/')
            continue;
        str folder = search_place(state, within.folder, str_first(rest, end));
        str last = all->places[all->place_count - 1];
        if (str_starts(last, folder) && str_equal(str_skip(last, folder.len), str_skip(rest, end)))
            continue;
        if (all->place_count > MAX_LINKS) {
            search_refuse(state, OUTCOME_FORBIDDEN, "it lies behind too many links");
            return;
        }
        all->places[all->place_count++] = arena_join(state->memory, folder, str_skip(rest, end));
    }
}

static spellings list_spellings(search *state)
{
    spellings all = {.urls = {state->found->path}, .url_count = 1};
    if (!state->real_path.len)
        return all;
    add_file(state, &all, state->name);
    add_places(state, &all);
    str under_root = str_skip(state->real_path, state->root.folder.len);
    if (under_root.len && path_is_under(state->real_path, state->root.folder, os_has_windows_paths) &&
        !str_equal(under_root, state->name))
        add_file(state, &all, under_root);
    return all;
}

static bool any_is_under(const str *paths, size_t count, str prefix)
{
    for (size_t i = 0; i < count; i++)
        if (path_is_under(paths[i], prefix, os_has_windows_paths))
            return true;
    return false;
}

static bool covers_file(search *state, const spellings *all, str prefix)
{
    if (any_is_under(all->files, all->file_count, prefix))
        return true;
    if (!state->real_path.len)
        return false;
    // The prefix may itself be a link, or a second root, to a place that has other ways in.
    mount within = search_mount(state, prefix);
    if (!within.exists)
        return false;
    str place = search_place(state, within.folder, path_without_end_slash(str_skip(prefix, within.prefix.len)));
    return place.len && any_is_under(all->places, all->place_count, place);
}

static bool covers_url(const search *state, const spellings *all, const rule_config *rule)
{
    str prefix = str_from(rule->prefix);
    if (any_is_under(all->urls, all->url_count, prefix))
        return true;
    // An application that routes by REQUEST_URI takes /admin/..%2Fx for a page under /admin.
    return (rule->deny || rule->allow.count) && path_is_under(state->sent_path, prefix, os_has_windows_paths);
}

static void apply(search *state, const rule_config *rule, bool to_file)
{
    destination *found = state->found;
    found->rules[found->rule_count++] = rule;
    found->priority |= rule->priority;
    if (rule->timeout_ms)
        found->timeout_ms = rule->timeout_ms;
    if (rule->max_body_bytes)
        found->max_body_bytes = rule->max_body_bytes;

    if (rule->deny)
        search_refuse(state, OUTCOME_FORBIDDEN, "a rule denies it");
    if (rule->forbids_php && to_file && found->kind == DESTINATION_PHP) {
        if (state->fell_to_front_controller)
            search_refuse(state, OUTCOME_NOT_FOUND, "there is no such file, and a rule forbids the front controller");
        else
            search_refuse(state, OUTCOME_FORBIDDEN, "a rule forbids PHP there");
    }
}

void search_apply_rules(search *state)
{
    const site_config *site = state->found->site;
    if (!site->rule_count)
        return;
    state->found->rules = arena_alloc(state->memory, site->rule_count * sizeof(const rule_config *));
    spellings all = list_spellings(state);
    for (size_t i = 0; i < site->rule_count; i++) {
        const rule_config *rule = &site->rules[i];
        bool to_file = covers_file(state, &all, str_from(rule->prefix));
        if (to_file || covers_url(state, &all, rule))
            apply(state, rule, to_file);
    }
}
