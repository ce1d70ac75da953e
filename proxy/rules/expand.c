#include "proxy/rules/expand.h"

#include "proxy/rules/scope.h"
#include "proxy/rules/text.h"
#include "proxy/rules/variables.h"

#define MAX_NOTED_HEADERS 32

static str group_text(rules_run *run, const pattern_groups *groups, unsigned number)
{
    str text = number < groups->count ? groups->items[number] : STR("");
    if (!run->escapes_groups || !run_may_make_text(run, 3 * text.len))
        return text;
    bool uses_plus = !run->rule->escapes_space_as_hex;
    return text_replace_byte(run->memory, text_encode(run->memory, text, uses_plus ? STR("_ ") : STR("_")), ' ', '+');
}

// Repeated fields count as one, or a rule could be dodged by sending a harmless one first.
static str joined_header(rules_run *run, const header_list *headers, str name)
{
    str value = STR("");
    str separator = str_equal_nocase(name, STR("Cookie")) ? STR("; ") : STR(", ");
    for (size_t i = 0; i < headers->count; i++)
        if (str_equal_nocase(headers->items[i].name, name))
            value = run_join(run, value.len ? run_join(run, value, separator) : value, headers->items[i].value);
    return value;
}

static str matching_header(rules_run *run, const rule_pattern *pattern)
{
    const header_list *headers = &run->verdict.headers;
    for (size_t i = 0; i < headers->count; i++)
        if (run_match(run, pattern, headers->items[i].name, NULL))
            return headers->items[i].value;
    return STR("");
}

static str look_up(rules_run *run, str map, str key)
{
    const rule_entry *entry = scope_named(run, LIST_MAPS, run_join(run, run_join(run, map, STR("\n")), key));
    entry = entry ? entry : scope_named(run, LIST_MAPS, map);
    if (!entry)
        run_fail(run, "it names a rewrite map that is not defined");
    return entry ? entry->value : STR("");
}

void expand_note_header(rules_run *run, header_list *noted, str name)
{
    if (noted->count < MAX_NOTED_HEADERS && !str_equal_nocase(name, STR("Host")) && header_name_is_valid(name) &&
        !headers_find(noted, name))
        headers_add(noted, run->memory, text_as_header_name(run->memory, name), STR(""));
}

const header *expand_variable(rules_run *run, str name)
{
    str first_name = name;
    while (str_starts_nocase(first_name, STR("REDIRECT_")))
        first_name = str_skip(first_name, STR("REDIRECT_").len);
    const rule_entry *unknown = scope_named(run, LIST_UNKNOWN_VARIABLES, first_name);
    if (unknown)
        run_refuse_unjudged(run, unknown->origin);
    return headers_find(&run->verdict.variables, name);
}

static str read_variable(rules_run *run, str name, bool or_systems)
{
    const header *variable = expand_variable(run, name);
    if (variable)
        return variable->value;
    if (str_equal_nocase(name, STR("HTTPS")) && run->asked.https)
        return STR("on");
    return or_systems ? run->host->environment(run->host->context, name) : STR("");
}

static str convert(arena *memory, part_kind how, str text)
{
    switch (how) {
    case PART_ENCODE:
        return percent_encode(memory, text, STR("-._~"), HEX_UPPER); // in upper case, as IIS does
    case PART_DECODE:
        return text_decode(memory, text);
    case PART_TO_BASE64:
        return text_to_base64(memory, text);
    case PART_FROM_BASE64:
        return text_from_base64(memory, text);
    case PART_MD5:
        return text_digest(memory, text, "MD5");
    case PART_SHA1:
        return text_digest(memory, text, "SHA1");
    default:
        return text_change_case(memory, text, how == PART_UPPER);
    }
}

static str call(rules_run *run, const rule_text *part, str argument)
{
    const rules_verdict *now = &run->verdict;
    switch (part->kind) {
    case PART_HEADER:
        if (run->is_in_conditions && headers_find(&now->headers, argument))
            expand_note_header(run, &run->tested_headers, argument);
        return joined_header(run, &now->headers, argument);
    case PART_VARIED_HEADER:
        expand_note_header(run, &run->varied_headers, argument);
        return joined_header(run, &now->headers, argument);
    case PART_UNVARIED_HEADER:
        return joined_header(run, &now->headers, argument);
    case PART_REPLY_HEADER:
        return run->reply ? joined_header(run, run->reply->headers, argument) : STR("");
    case PART_HEADER_OR_ENVIRONMENT:
        if (headers_find(&now->headers, argument))
            return joined_header(run, &now->headers, argument);
        return expand_variable(run, argument) ? headers_value(&now->variables, argument) : STR("");
    case PART_ENVIRONMENT:
    case PART_ANY_ENVIRONMENT:
        return read_variable(run, argument, part->kind == PART_ANY_ENVIRONMENT);
    case PART_SYSTEM_ENVIRONMENT:
        return run->host->environment(run->host->context, argument);
    case PART_MAP:
        return look_up(run, part->literal, argument);
    default:
        return run_may_make_text(run, argument.len) ? convert(run->memory, part->kind, argument) : STR("");
    }
}

str expand_part(rules_run *run, const rule_text *part)
{
    switch (part->kind) {
    case PART_LITERAL:
        return part->literal;
    case PART_RULE_GROUP:
        return group_text(run, &run->rule_groups, part->number);
    case PART_CONDITION_GROUP:
        return group_text(run, &run->condition_groups, part->number);
    case PART_VARIABLE:
        return variables_read(run, (rule_variable)part->number);
    case PART_UNKNOWN:
        run_refuse_unjudged(run, run->current);
        return STR("");
    case PART_MATCHING_HEADER:
        return matching_header(run, part->pattern);
    default:
        return call(run, part, expand_text(run, part->argument));
    }
}

str expand_text(rules_run *run, const rule_text *text)
{
    str whole = STR("");
    for (; text; text = text->next)
        whole = run_join(run, whole, expand_part(run, text));
    return whole;
}
