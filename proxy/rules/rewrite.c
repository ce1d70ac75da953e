#include "proxy/rules/rewrite.h"

#include "proxy/rules/cookies.h"
#include "proxy/rules/evaluate.h"
#include "proxy/rules/expand.h"
#include "proxy/rules/scope.h"
#include "proxy/rules/text.h"

#define MAX_RESTARTS 100

// What a rule would change the request to.
typedef struct {
    str path, query;
} rewritten;

static bool rule_matches(rules_run *run, const rule_entry *entry, str subject)
{
    const rewrite_rule *rule = run->rule = entry->rewrite;
    run->current = entry->origin;
    run->rule_groups.count = run->condition_groups.count = 0;
    if (run->is_subrequest && (rule->skips_subrequests || rule->action == REWRITE_REDIRECT))
        return false;
    // A rule that answers with a success, as for CORS, forbids nothing.
    if (run->asked.purpose == RULES_ACCESS && rule->action == REWRITE_REFUSE && rule->status < 400)
        return false;
    return run_match(run, rule->pattern, subject, &run->rule_groups) != rule->negated &&
           (!rule->conditions || evaluate_conditions(run, rule->conditions)) && !run->is_decided;
}

// A ? that came in as %3F must not start a query, which would cut off what the rule appends.
static str expand_target(rules_run *run, const rewrite_rule *rule)
{
    str whole = STR("");
    bool may_smuggle = !rule->allows_decoded_mark && str_has(run->verdict.place.path, '?');
    run->escapes_groups = rule->escapes_groups;
    for (const rule_text *part = rule->target; part; part = part->next) {
        str piece = expand_part(run, part);
        if (may_smuggle && part->kind != PART_LITERAL && str_has(piece, '?') && !str_has(whole, '?'))
            run_decide(run, RULES_REFUSE, 403, run->current, "the path's %3F would become a query");
        whole = run_join(run, whole, piece);
    }
    run->escapes_groups = false;
    return whole;
}

static rewritten split_target(rules_run *run, const rewrite_rule *rule)
{
    str target = expand_target(run, rule);
    str old_query = rule->drops_query ? STR("") : run->verdict.query;
    size_t mark = target.len;
    for (size_t i = 0; i < target.len; i++)
        if (target.data[i] == '?' && (mark == target.len || rule->splits_at_last_mark))
            mark = i;
    if (mark == target.len)
        return (rewritten){target, old_query};
    str query = str_skip(target, mark + 1);
    if (rule->appends_query && old_query.len && query.len)
        query = run_join(run, run_join(run, query, STR("&")), old_query);
    else if (rule->appends_query && old_query.len)
        query = old_query;
    query.len -= str_ends(query, STR("&"));
    return (rewritten){str_first(target, mark), query};
}

static str join_query(rules_run *run, str url, str query)
{
    return query.len ? run_join(run, run_join(run, url, STR("?")), query) : url;
}

// For a rule that has matched. True if it has a target.
static bool act(rules_run *run, const rule_entry *entry)
{
    const rewrite_rule *rule = entry->rewrite;
    evaluate_assignments(run, rule->assignments);
    cookies_set(run, rule->cookies);
    if (rule->type)
        run->type = expand_text(run, rule->type);
    if (rule->action == REWRITE_REFUSE)
        run_decide(run, RULES_REFUSE, rule->status, entry->origin, "a rule file refuses it");
    else if (rule->action == REWRITE_ABORT)
        run_decide(run, RULES_ABORT, 403, entry->origin, "a rule file drops the request");
    else if (rule->action == REWRITE_UNSUPPORTED)
        run_fail(run, "rules cannot hand a request to another server or handler");
    else if (rule->action == REWRITE_NOTHING)
        run_trace(run, entry->origin, STR(""));
    return rule->action == REWRITE_PATH || rule->action == REWRITE_REDIRECT;
}

// Apache

typedef struct {
    str folder; // on disk, with a slash at its end
    str base;   // the same as a URL
    str path_info;
    str first_query;
    unsigned status; // of the redirect so far
    bool keeps_unescaped;
    rule_origin *origin; // of the last change
} folder_pass;

static str to_url(rules_run *run, const folder_pass *pass, str file)
{
    str root = run->asked.root;
    if (str_starts(file, pass->folder))
        return run_join(run, pass->base, str_skip(file, pass->folder.len));
    return str_starts(file, root) && str_starts(str_skip(file, root.len), STR("/")) ? str_skip(file, root.len) : file;
}

static str redirect_url(rules_run *run, const folder_pass *pass, str file, str query)
{
    str url = to_url(run, pass, file);
    if (pass->keeps_unescaped)
        return join_query(run, url, query);
    size_t length = text_origin_length(url);
    url = run_join(run, str_first(url, length), text_encode(run->memory, str_skip(url, length), KEPT_IN_PATHS));
    bool is_as_sent = str_equal(query, pass->first_query);
    return join_query(run, url, is_as_sent ? query : text_encode(run->memory, query, KEPT_IN_PATHS));
}

// False if the run ignores the rule's target.
static bool move_file(rules_run *run, folder_pass *pass, const rule_entry *entry)
{
    const rewrite_rule *rule = entry->rewrite;
    rewritten next = split_target(run, rule);
    str file = next.path;
    bool is_url = text_origin_length(file) > 0;
    if (!is_url && !str_starts(file, STR("/")) && !(run->asked.root.len && str_starts(file, run->asked.root)))
        file = run_join(run, pass->folder, file);
    bool redirects = is_url || rule->action == REWRITE_REDIRECT;
    if (run_ignores_target(run, to_url(run, pass, file), redirects))
        return false;
    run->file = file;
    run->verdict.query = next.query;
    pass->status = !redirects ? 0 : rule->status ? rule->status : pass->status ? pass->status : 302;
    pass->keeps_unescaped = rule->keeps_unescaped;
    pass->path_info.len *= !rule->drops_path_info;
    pass->origin = entry->origin;
    if (run->host->trace)
        run_trace(run, entry->origin, join_query(run, to_url(run, pass, file), next.query));
    return true;
}

// Later rules see a redirect's whole URL.
static str subject_of(rules_run *run, const folder_pass *pass)
{
    if (pass->status)
        return run_join(run, run_absolute_url(run, to_url(run, pass, run->file)), pass->path_info);
    if (!pass->origin && str_starts(run->file, pass->folder))
        return str_skip(run->verdict.place.path, run->verdict.place.name.len + pass->folder.len - run->file.len);
    str whole = run_join(run, run->file, pass->path_info);
    return str_starts(whole, pass->folder) ? str_skip(whole, pass->folder.len) : whole;
}

static const rule_entry *skip_chain(const rule_entry *entry)
{
    while (entry->next && entry->rewrite->is_chained)
        entry = entry->next;
    return entry;
}

// False if no later list of rules may run.
static bool run_list(rules_run *run, folder_pass *pass, const rule_entry *first)
{
    unsigned restarts = 0;
    str subject = subject_of(run, pass);
    for (const rule_entry *entry = first; entry && !run->is_decided;) {
        const rewrite_rule *rule = entry->rewrite;
        if (!rule_matches(run, entry, subject) || (act(run, entry) && !move_file(run, pass, entry))) {
            entry = skip_chain(entry)->next;
            continue;
        }
        run->has_ended_rewriting = rule->is_end;
        if (rule->is_last || rule->is_end)
            return false;
        if (rule->restarts && ++restarts > MAX_RESTARTS)
            run_fail(run, "the flag N has started the rules again 100 times");
        subject = subject_of(run, pass);
        for (unsigned i = 0; i <= rule->skip_count && entry; i++)
            entry = entry->next;
        entry = rule->restarts ? first : entry;
    }
    return !run->is_decided;
}

static bool has_rewrite_directives(const rule_block *block)
{
    return block->lists[LIST_REWRITE_ENGINE] || block->lists[LIST_REWRITE_BASE] || block->lists[LIST_REWRITE_INHERIT] ||
           block->lists[LIST_REWRITES];
}

// Runs the innermost rules among the first `count` scopes, and those that they inherit.
static bool run_lists(rules_run *run, folder_pass *pass, size_t count)
{
    while (count && !has_rewrite_directives(run->scopes[count - 1].block))
        count--;
    if (!count)
        return true;
    const rule_entry *option = NULL;
    for (size_t i = count; i-- > 0 && !option;)
        option = run->scopes[i].block->list_ends[LIST_REWRITE_INHERIT];
    bool is_for_those_below =
        option && !option->is_on && option == run->scopes[count - 1].block->list_ends[LIST_REWRITE_INHERIT];
    unsigned inheritance = option && !is_for_those_below ? option->number : INHERIT_NONE;
    return (inheritance != INHERIT_BEFORE || run_lists(run, pass, count - 1)) &&
           run_list(run, pass, run->scopes[count - 1].block->lists[LIST_REWRITES]) &&
           (inheritance != INHERIT_AFTER || run_lists(run, pass, count - 1));
}

static str finish_pass(rules_run *run, const folder_pass *pass)
{
    str query = run->verdict.query;
    if (pass->status) {
        run_redirect(run, pass->status, redirect_url(run, pass, run->file, query), pass->origin);
        return STR("");
    }
    if (!header_value_is_valid(query) || str_has(query, ' ') || str_has(query, '\t'))
        run_decide(run, RULES_REFUSE, 403, pass->origin,
                   "the rewritten query has a space or a control byte; add the flag B");
    if (str_equal(run->file, run->verdict.place.file))
        return STR("");
    run->verdict.origin = run->is_decided ? run->verdict.origin : pass->origin;
    return text_decode(run->memory, to_url(run, pass, run->file));
}

str rewrite_by_folder(rules_run *run)
{
    const rule_entry *engine = scope_last(run, LIST_REWRITE_ENGINE);
    if (!engine || !engine->is_on || run->has_ended_rewriting)
        return STR("");
    const scope *within = scope_innermost(run, LIST_REWRITE_ENGINE, LIST_REWRITES);
    // As in Apache, a folder's rules do not apply to its URL without the final slash.
    if (str_equal(run->file, within->folder->path))
        return STR("");
    const rule_entry *given = within->block->list_ends[LIST_REWRITE_BASE];
    str base = given && str_starts(given->value, STR("/")) ? given->value : within->folder->url;
    folder_pass pass = {.folder = run_join(run, within->folder->path, STR("/")),
                        .base = str_ends(base, STR("/")) ? base : run_join(run, base, STR("/")),
                        .path_info = run->verdict.place.path_info,
                        .first_query = run->verdict.query};
    run_lists(run, &pass, run->scope_count);
    run->rule = NULL;
    return pass.origin && !run->is_decided ? finish_pass(run, &pass) : STR("");
}

// IIS

// The path in a URL of this very site, or else the URL.
static str without_own_origin(const rules_run *run, str url)
{
    size_t length = text_origin_length(url);
    str scheme = run->asked.https ? STR("https://") : STR("http://");
    bool is_own = str_starts_nocase(url, scheme) &&
                  str_equal_nocase(str_skip(str_first(url, length), scheme.len), run->asked.authority);
    return !is_own ? url : length < url.len ? str_skip(url, length) : STR("/");
}

// False if the run ignores the rule's target.
static bool move_url(rules_run *run, const rule_entry *entry, str folder, str *path)
{
    const rewrite_rule *rule = entry->rewrite;
    rewritten next = split_target(run, rule);
    str url = str_skip(next.path, str_starts(next.path, STR("~/")));
    bool redirects = rule->action == REWRITE_REDIRECT;
    url = redirects ? url : without_own_origin(run, text_replace_byte(run->memory, url, '\\', '/'));
    if (!text_origin_length(url) && !str_starts(url, STR("/")))
        url = run_join(run, run_join(run, folder, STR("/")), url);
    if (run_ignores_target(run, url, redirects))
        return false;
    if (redirects) {
        run_redirect(run, rule->status, join_query(run, url, next.query), entry->origin);
    } else if (text_origin_length(url)) {
        run_fail(run, "rules cannot hand a request to another server");
    } else if (!run->is_decided) {
        run->verdict.query = text_encode(run->memory, next.query, KEPT_IN_URLS);
        run->verdict.origin = entry->origin;
        run->file = run_join(run, run->asked.root, url);
        run_trace(run, entry->origin, join_query(run, url, next.query));
        *path = url;
    }
    return true;
}

str rewrite_by_url(rules_run *run)
{
    const rules_place *place = &run->verdict.place;
    str moved = STR("");
    if (scope_last(run, LIST_URL_RULES) && place->kind != OS_FILE_REGULAR)
        run->file = run_join(run, place->file, place->path_info);
    for (list_walk at = {LIST_URL_RULES}; !run->is_decided && scope_next(run, &at);) {
        str path = moved.len ? moved : place->path;
        str folder = str_first(place->path, at.within->url_bytes);
        str below = str_skip(path, folder.len);
        if (!str_starts_nocase(path, folder) || (below.len && below.data[0] != '/') ||
            !rule_matches(run, at.entry, str_skip(below, 1)) ||
            (act(run, at.entry) && !move_url(run, at.entry, folder, &moved)))
            continue;
        if (at.entry->rewrite->is_last)
            break;
    }
    run->rule = NULL;
    run->file = place->file;
    return moved;
}
