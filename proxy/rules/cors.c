#include "proxy/rules/cors.h"

#include "base/wildcard.h"
#include "proxy/rules/expand.h"
#include "proxy/rules/scope.h"

static str asked_header(const rules_run *run, const char *name)
{
    return headers_value(&run->asked.headers, str_from(name));
}

static bool is_preflight(const rules_run *run)
{
    return str_equal(run->asked.method, STR("OPTIONS")) && asked_header(run, "Access-Control-Request-Method").len;
}

// NULL unless the module is on.
static const rule_entry *find_module(const rules_run *run)
{
    const rule_entry *module = scope_last(run, LIST_CORS);
    return module && module->is_on ? module : NULL;
}

// The longest that matches, so that * comes last; or NULL.
static const rule_entry *find_origin(rules_run *run, str origin)
{
    const rule_entry *best = NULL;
    for (list_walk at = {LIST_ORIGINS}; scope_next(run, &at);)
        if ((!best || at.entry->name.len >= best->name.len) && run_may_scan(run, at.entry->name.len * origin.len) &&
            wildcard_match(at.entry->name, origin, WILDCARD_ANY_CASE))
            best = at.entry;
    return best;
}

void cors_check(rules_run *run)
{
    const rule_entry *module = find_module(run);
    if (!module)
        return;
    expand_note_header(run, &run->varied_headers, STR("Origin"));
    str origin = asked_header(run, "Origin");
    // Browsers send it with the site's own forms too.
    if (!origin.len || str_equal_nocase(str_after_last(origin, '/'), run->asked.authority))
        return;
    const rule_entry *listed = find_origin(run, origin);
    if (listed ? !listed->is_on : module->number != 0)
        run_deny(run, 403, listed ? listed->origin : module->origin);
    else if (is_preflight(run) && run->asked.purpose == RULES_WHOLE)
        run_decide(run, RULES_REFUSE, 204, module->origin, "<cors> answers a preflight request");
}

static void set(rules_run *run, header_list *headers, const char *name, str value)
{
    if (!value.len || !header_value_is_valid(value))
        return;
    headers_remove(headers, str_from(name));
    headers_add(headers, run->memory, str_from(name), value);
}

void cors_add_headers(rules_run *run, header_list *headers)
{
    str origin = find_module(run) ? asked_header(run, "Origin") : STR("");
    const rule_entry *listed = origin.len ? find_origin(run, origin) : NULL;
    if (!listed || !listed->is_on)
        return;
    const cors_terms *terms = listed->cors;
    bool is_anybody = str_equal(listed->name, STR("*"));
    set(run, headers, "Access-Control-Allow-Origin", is_anybody ? listed->name : origin);
    if (terms->allows_credentials && !is_anybody)
        set(run, headers, "Access-Control-Allow-Credentials", STR("true"));
    if (!is_preflight(run)) {
        set(run, headers, "Access-Control-Expose-Headers", terms->exposed_headers);
        return;
    }
    set(run, headers, "Access-Control-Allow-Methods", terms->methods);
    set(run, headers, "Access-Control-Allow-Headers",
        terms->allows_any_header ? asked_header(run, "Access-Control-Request-Headers") : terms->headers);
    set(run, headers, "Access-Control-Max-Age", terms->max_age);
}
