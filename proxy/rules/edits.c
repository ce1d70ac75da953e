#include "proxy/rules/edits.h"

#include "base/date.h"
#include "proxy/rules/cors.h"
#include "proxy/rules/evaluate.h"
#include "proxy/rules/expand.h"
#include "proxy/rules/scope.h"

#define MAX_HEADERS 512

static void add(rules_run *run, header_list *headers, str name, str value)
{
    if (header_value_is_valid(value) && headers->count < MAX_HEADERS)
        headers_add(headers, run->memory, name, value);
}

static void set(rules_run *run, header_list *headers, str name, str value)
{
    headers_remove(headers, name);
    add(run, headers, name, value);
}

static str replace_matches(rules_run *run, const header_edit *edit, str rest)
{
    str done = STR("");
    while (run_match(run, edit->pattern, rest, &run->condition_groups)) {
        str match = run->condition_groups.items[0];
        size_t start = run->condition_groups.start;
        done = run_join(run, run_join(run, done, str_first(rest, start)), expand_text(run, edit->value));
        rest = str_skip(rest, start + match.len);
        if (edit->action == EDIT_FIRST || !match.len || !rest.len)
            break;
    }
    return run_join(run, done, rest);
}

static void edit_values(rules_run *run, header_list *headers, const rule_entry *entry)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (!str_equal_nocase(headers->items[i].name, entry->name))
            continue;
        str value = replace_matches(run, entry->edit, headers->items[i].value);
        if (header_value_is_valid(value))
            headers->items[i].value = value;
    }
}

static void apply(rules_run *run, header_list *headers, const rule_entry *entry)
{
    edit_action action = entry->edit->action;
    if (entry->test && !evaluate_test(run, entry->test))
        return;
    header *present = (header *)headers_find(headers, entry->name);
    str value = entry->edit->pattern ? STR("") : expand_text(run, entry->edit->value);
    if (action == EDIT_UNSET && run->reply && !headers_find(&run->unset_headers, entry->name))
        headers_add(&run->unset_headers, run->memory, entry->name, STR(""));
    if (entry->edit->pattern)
        edit_values(run, headers, entry);
    else if (action == EDIT_UNSET)
        headers_remove(headers, entry->name);
    else if (action == EDIT_SET)
        set(run, headers, entry->name, value);
    else if (action == EDIT_ADD || !present)
        add(run, headers, entry->name, value);
    else if ((action == EDIT_APPEND || (action == EDIT_MERGE && !str_lists(present->value, value))) &&
             header_value_is_valid(value))
        present->value = run_join(run, run_join(run, present->value, STR(", ")), value);
}

void edits_apply_to_request(rules_run *run)
{
    if (!scope_last(run, LIST_REQUEST_EDITS))
        return;
    run->verdict.headers = headers_copy(&run->asked.headers, run->memory);
    for (list_walk at = {LIST_REQUEST_EDITS}; scope_next(run, &at);)
        apply(run, &run->verdict.headers, at.entry);
}

static bool is_label(str name)
{
    return str_equal_nocase(name, STR("Content-Type")) || str_equal_nocase(name, STR("Content-Encoding"));
}

// A file's labels (Content-Type and Content-Encoding) are edited first, since they decide whether it is compressed.
static void apply_reply_edits(rules_run *run, header_list *headers, bool of_labels)
{
    const rules_reply *reply = run->reply;
    for (list_walk at = {LIST_REPLY_EDITS}; scope_next(run, &at);) {
        bool is_settled = is_label(at.entry->name) && (of_labels || reply->is_file || reply->is_own);
        if (of_labels ? is_settled : !is_settled && (at.entry->edit->always || !reply->is_own))
            apply(run, headers, at.entry);
    }
}

void rules_label_file(rules_run *run, header_list *labels)
{
    const rule_entry *type = scope_last(run, LIST_FORCED_TYPE);
    const rule_entry *encoding = scope_by_extension(run, LIST_ENCODINGS);
    if (!type || str_equal_nocase(type->value, STR("none"))) {
        // The type of an earlier extension is meant only if the file is stored compressed, as in a.css.gz.
        type = scope_by_extension(run, LIST_TYPES);
        type = type && (encoding || str_ends_nocase(run->verdict.place.name, type->name)) ? type : NULL;
    }
    if (run->type.len || type)
        add(run, labels, STR("Content-Type"), run->type.len ? run->type : type->value);
    if (encoding)
        add(run, labels, STR("Content-Encoding"), encoding->value);
    apply_reply_edits(run, labels, true);
    pattern_free_working_memory(&run->matcher);
}

static str media_type(const header_list *headers)
{
    str type = headers_value(headers, STR("Content-Type"));
    return str_trim(str_cut(&type, ';'));
}

static void add_charset(rules_run *run, header_list *headers)
{
    str type = media_type(headers);
    const rule_entry *charset = scope_by_extension(run, LIST_CHARSETS);
    if (!charset && str_lists(STR("text/plain,text/html"), type))
        charset = scope_last(run, LIST_DEFAULT_CHARSET);
    if (charset && type.len && !str_lists(STR("on,off"), charset->value))
        set(run, headers, STR("Content-Type"), run_join(run, run_join(run, type, STR("; charset=")), charset->value));
}

static const rule_entry *find_lifetime(rules_run *run, str type)
{
    const rule_entry *entry = scope_named(run, LIST_EXPIRY, type);
    // Older rule files know JavaScript by the types that Apache used to give it.
    for (str others = STR("application/javascript,application/x-javascript");
         !entry && others.len && str_equal_nocase(type, STR("text/javascript"));)
        entry = scope_named(run, LIST_EXPIRY, str_cut(&others, ','));
    if (!entry && type.len)
        entry = scope_named(run, LIST_EXPIRY, run_join(run, str_cut(&type, '/'), STR("/*")));
    return entry ? entry : scope_named(run, LIST_EXPIRY, STR("*"));
}

// Valid until the thread's next call. Most replies of one second have the same date, and formatting is slow.
static str format_date(uint64_t time_s)
{
    static _Thread_local char text[DATE_BYTES];
    static _Thread_local uint64_t formatted_s;
    if (!text[0] || time_s != formatted_s)
        date_format(formatted_s = time_s, text);
    return str_from(text);
}

static bool sets_expiry(const rules_run *run)
{
    const rule_entry *active = scope_last(run, LIST_EXPIRY_ACTIVE);
    return active && active->is_on;
}

static bool has_lifetime(const header_list *headers)
{
    return headers_find(headers, STR("Expires")) || headers_find(headers, STR("Cache-Control"));
}

// Keeps a lifetime that the script or a path rule has set. A 304 has no Content-Type to look one up by.
static void add_expiry(rules_run *run, const rules_reply *reply)
{
    if (!sets_expiry(run) || reply->is_own || reply->status >= 400 || reply->status == 304 ||
        has_lifetime(reply->headers))
        return;
    const rule_entry *lifetime = find_lifetime(run, media_type(reply->headers));
    if (!lifetime || (lifetime->is_on && !reply->is_file))
        return;
    uint64_t end_s = (lifetime->is_on ? reply->modified_ms : reply->wall_ms) / 1000 + lifetime->number;
    char digits[STR_NUMBER_BYTES];
    str max_age = str_from_number(excess(end_s, reply->wall_ms / 1000), digits);
    add(run, reply->headers, STR("Cache-Control"), arena_join(run->memory, STR("max-age="), max_age));
    add(run, reply->headers, STR("Expires"), arena_copy(run->memory, format_date(end_s)));
}

static void add_listed(rules_run *run, list_kind list, header_list *headers)
{
    for (list_walk at = {list}; scope_next(run, &at);)
        if (!is_label(at.entry->name))
            add(run, headers, at.entry->name, at.entry->value);
}

// A 304 must not replace the lifetime that the file's type gave the client's copy.
static void add_usual_lifetime(rules_run *run, const rules_reply *reply)
{
    if (reply->usual_lifetime.len && !has_lifetime(reply->headers) && !(reply->status == 304 && sets_expiry(run)) &&
        !headers_find(&run->unset_headers, STR("Cache-Control")))
        add(run, reply->headers, STR("Cache-Control"), reply->usual_lifetime);
}

void rules_edit_reply(rules_run *run, const rules_reply *reply)
{
    run->matcher.max_steps = 0;
    run->matcher.is_hurried = true;
    run->reply = reply;
    run->unset_headers.count = 0;
    for (size_t i = 0; i < run->cookies.count; i++)
        add(run, reply->headers, STR("Set-Cookie"), run->cookies.items[i].value);
    if (reply->is_file && !reply->is_own) {
        add_charset(run, reply->headers);
        if (!headers_find(reply->headers, STR("Cache-Control")))
            add_listed(run, LIST_FILE_HEADERS, reply->headers);
    }
    add_expiry(run, reply);
    add_listed(run, LIST_CUSTOM_HEADERS, reply->headers);
    cors_add_headers(run, reply->headers);
    apply_reply_edits(run, reply->headers, false);
    add_usual_lifetime(run, reply);
    run->reply = NULL;
    pattern_free_working_memory(&run->matcher);
}

static bool varies_by(const header_list *headers, str name)
{
    for (size_t i = 0; i < headers->count; i++)
        if (str_equal_nocase(headers->items[i].name, STR("Vary")) && str_lists(headers->items[i].value, name))
            return true;
    return false;
}

void rules_add_vary(rules_run *run, header_list *headers)
{
    for (size_t i = 0; i < run->varied_headers.count && !headers_find(&run->unset_headers, STR("Vary")); i++) {
        str name = run->varied_headers.items[i].name;
        header *vary = (header *)headers_find(headers, STR("Vary"));
        if (!vary)
            add(run, headers, STR("Vary"), name);
        else if (!varies_by(headers, name))
            vary->value = arena_format(run->memory, "%.*s, %.*s", STR_ARG(vary->value), STR_ARG(name));
    }
}
