// The rounds of a request. Each finds the blocks for the current path, checks access, and then either decides or
// moves on to another path: a rewritten one, a folder's index, or a fallback.
#include "proxy/rules/engine.h"

#include "proxy/rules/access.h"
#include "proxy/rules/evaluate.h"
#include "proxy/rules/handlers.h"
#include "proxy/rules/redirects.h"
#include "proxy/rules/rewrite.h"
#include "proxy/rules/scope.h"
#include "proxy/rules/text.h"
#include "proxy/rules/variables.h"

#include <string.h>

#define MAX_SCOPES 256
#define MAX_INDEX_NAMES 64

static void add_scope(rules_run *run, scope added, size_t position)
{
    if (run->scope_count == MAX_SCOPES) {
        run_fail(run, "more than 256 sections apply to the request");
        return;
    }
    run->scopes = arena_grow(run->memory, run->scopes, run->scope_count, sizeof added);
    memmove(run->scopes + position + 1, run->scopes + position, (run->scope_count++ - position) * sizeof added);
    run->scopes[position] = added;
}

static void add_by_depth(rules_run *run, scope added)
{
    size_t position = run->scope_count;
    while (position && run->scopes[position - 1].url_bytes > added.url_bytes)
        position--;
    add_scope(run, added, position);
}

static void add_folder(rules_run *run, const rules_folder *folder)
{
    str below = str_skip(run->verdict.place.path, folder->url.len);
    add_by_depth(run, (scope){folder->file->top, folder, folder->url.len});
    for (const rule_block *block = folder->file->top->first; block && run_spend(run, VISIT_STEPS);
         block = block->next) {
        size_t length = block->path.len;
        if (block->kind == BLOCK_LOCATION && str_starts_nocase(below, block->path) &&
            (below.len == length || below.data[length] == '/'))
            add_by_depth(run, (scope){block, folder, folder->url.len + length});
    }
}

static void add_files(rules_run *run, scope outer)
{
    for (const rule_block *block = outer.block->first; block && run_spend(run, VISIT_STEPS); block = block->next) {
        if (block->kind != BLOCK_FILES)
            continue;
        run->current = block->origin;
        if (run_match(run, block->pattern, str_after_last(run->verdict.place.name, '/'), NULL))
            add_scope(run, (scope){block, outer.folder, outer.url_bytes}, run->scope_count);
    }
}

static void add_conditionals(rules_run *run, scope outer)
{
    bool is_taken = false;
    for (const rule_block *block = outer.block->first; block && run_spend(run, VISIT_STEPS); block = block->next) {
        is_taken &= block->kind == BLOCK_ELSE;
        run->current = block->origin;
        if (block->test && !is_taken && (is_taken = evaluate_test(run, block->test)))
            add_scope(run, (scope){block, outer.folder, outer.url_bytes}, run->scope_count);
    }
}

// In the order of merging: folders first, then <Files>, then <If>.
static void find_scopes(rules_run *run)
{
    const rules_place *place = &run->verdict.place;
    run->scope_count = 0;
    for (size_t i = 0; i < place->folder_count; i++)
        add_folder(run, &place->folders[i]);
    for (size_t i = 0; i < run->scope_count; i++)
        add_files(run, run->scopes[i]);
    size_t unconditional_count = run->scope_count;
    for (size_t i = 0; i < run->scope_count; i++) {
        if (i >= unconditional_count)
            add_files(run, run->scopes[i]);
        add_conditionals(run, run->scopes[i]);
    }
}

static bool locate(rules_run *run, str path)
{
    rules_place place;
    if (++run->rounds > RULES_MAX_ROUNDS + 1)
        run_decide(run, RULES_FAIL, 500, run->verdict.origin, "the path is still being rewritten after 10 rounds");
    else if (!run->host->locate(run->host->context, path, &place))
        run_decide(run, RULES_REFUSE, 400, run->verdict.origin, "the rewritten path is malformed, or leaves the root");
    else
        run->verdict.place = place;
    run->file = run->verdict.place.file;
    return !run->is_decided;
}

static void set_variables(rules_run *run, list_kind list)
{
    for (list_walk at = {list}; scope_next(run, &at);)
        if (!at.entry->test || evaluate_test(run, at.entry->test))
            evaluate_assignments(run, at.entry->assignments);
}

// A page may be named from the root or from the current folder, and may bring a query.
static str path_of_page(rules_run *run, str page, str folder)
{
    str path = str_cut(&page, '?');
    run->verdict.query = page.len ? page : run->verdict.query;
    return str_starts(path, STR("/")) ? path : run_join(run, folder, path);
}

static bool is_file(rules_run *run, str name)
{
    rules_place place;
    str path = str_starts(name, STR("/")) ? name : run_join(run, run->verdict.place.path, name);
    return ++run->look_count < MAX_INDEX_NAMES + MAX_LOOKS &&
           run->host->locate(run->host->context, str_cut(&path, '?'), &place) && place.kind == OS_FILE_REGULAR;
}

// Inner blocks' names come first, and the settings' last.
static str find_index(rules_run *run)
{
    str folder = run->verdict.place.path;
    for (size_t i = run->scope_count; i-- > 0;) {
        list_walk at = {LIST_INDEX, .next_scope = i};
        for (size_t tried = 0; tried < MAX_INDEX_NAMES && scope_next(run, &at) && at.within == &run->scopes[i]; tried++)
            if (is_file(run, at.entry->name))
                return path_of_page(run, at.entry->name, folder);
    }
    for (size_t i = 0; i < run->asked.index_count; i++) {
        str name = str_from(run->asked.index[i]);
        if (!scope_last_mention(run, LIST_INDEX, name) && is_file(run, name))
            return run_join(run, folder, name);
    }
    return STR("");
}

static str find_fallback(rules_run *run)
{
    const rules_place *place = &run->verdict.place;
    const rule_entry *fallback = scope_last(run, LIST_FALLBACK);
    if (!fallback || place->is_script || run->is_subrequest || str_equal_nocase(fallback->value, STR("disabled")))
        return STR("");
    str path = path_of_page(run, fallback->value,
                            str_first(place->path, place->path.len - str_after_last(place->path, '/').len));
    run_trace(run, fallback->origin, path);
    return path;
}

static void redirect_to_folder(rules_run *run)
{
    const rules_place *place = &run->verdict.place;
    const rule_entry *wanted = scope_last(run, LIST_FOLDER_SLASH);
    if (place->kind != OS_FILE_DIRECTORY || str_ends(place->path, STR("/")) || (wanted && !wanted->is_on))
        return;
    str url = run_join(run, text_encode(run->memory, place->path, KEPT_IN_PATHS), STR("/"));
    run_redirect(run, 301, run_join(run, url, variables_read(run, VARIABLE_MARKED_QUERY)), NULL);
}

// Gives the path of the next round, or the empty string.
static str rewrite(rules_run *run)
{
    str moved = run->verdict.was_rewritten || run->is_subrequest ? STR("") : rewrite_by_url(run);
    if (moved.len) {
        run->verdict.was_rewritten = true;
        return moved;
    }
    moved = rewrite_by_folder(run);
    redirects_apply(run);
    redirect_to_folder(run);
    set_variables(run, LIST_VARIABLES);
    if (moved.len) {
        variables_rename_for_redirect(run, run->error_status ? run->error_status : 200);
        run->is_subrequest = false;
        run->type = STR("");
    }
    return moved;
}

static str do_round(rules_run *run)
{
    const rules_place *place = &run->verdict.place;
    find_scopes(run);
    set_variables(run, LIST_EARLY_VARIABLES);
    access_apply_rules(run);
    str next = run->is_decided ? STR("") : rewrite(run);
    if (next.len || run->is_decided)
        return next;
    if (place->kind == OS_FILE_DIRECTORY && str_ends(place->path, STR("/")))
        next = find_index(run);
    else if (place->kind == OS_FILE_MISSING)
        next = find_fallback(run);
    else if (place->kind == OS_FILE_REGULAR)
        handlers_check(run);
    run->is_subrequest |= next.len > 0;
    return next;
}

static void do_rounds(rules_run *run, str path)
{
    while (path.len && !run->is_decided && locate(run, path))
        path = do_round(run);
    if (!run->is_decided && run->asked.purpose == RULES_WHOLE)
        edits_apply_to_request(run);
    run_decide(run, RULES_SERVE, 0, run->verdict.origin, NULL);
    pattern_free_working_memory(&run->matcher);
}

rules_run *rules_start(arena *memory, const rules_host *host, const rules_request *asked)
{
    rules_run *run = arena_alloc(memory, sizeof *run);
    run->memory = memory;
    run->host = host;
    run->asked = *asked;
    run->matcher.max_steps = asked->max_steps;
    run->verdict.query = asked->query;
    run->verdict.headers = asked->headers;
    do_rounds(run, asked->path);
    return run;
}

const rules_verdict *rules_verdict_of(const rules_run *run)
{
    return &run->verdict;
}

rules_page_kind rules_find_error_page(rules_run *run, unsigned status, str *page)
{
    char digits[STR_NUMBER_BYTES];
    const rule_entry *entry = scope_named(run, LIST_ERROR_PAGES, str_from_number(status, digits));
    if (!entry)
        return RULES_PAGE_NONE;
    *page = entry->number == RULES_PAGE_URL ? text_encode(run->memory, entry->value, KEPT_IN_URLS) : entry->value;
    if (entry->number == RULES_PAGE_PATH && !str_starts(*page, STR("/"))) {
        const scope *within = scope_innermost(run, LIST_ERROR_PAGES, LIST_ERROR_PAGES);
        *page = run_join(run, run_join(run, within->folder->url, STR("/")), *page);
    }
    return (rules_page_kind)entry->number;
}

void rules_serve_error_page(rules_run *run, unsigned status, str page)
{
    run->is_decided = run->verdict.decision == RULES_OVER_BUDGET;
    run->is_subrequest = run->has_ended_rewriting = false;
    run->rounds = 1;
    run->error_status = status;
    run->type = STR("");
    variables_rename_for_redirect(run, status);
    variables_set(run, STR("REDIRECT_REQUEST_METHOD"), run->asked.method);
    run->verdict.query = STR("");
    do_rounds(run, text_decode(run->memory, path_of_page(run, page, STR("/"))));
}
