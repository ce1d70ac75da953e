#include "proxy/rules/evaluate.h"

#include "base/wildcard.h"
#include "proxy/rules/expand.h"
#include "proxy/rules/variables.h"

#define MAX_FORWARD_NAMES 32

static bool match_condition(rules_run *run, const rule_test *test, str subject)
{
    pattern_groups *kept = &run->condition_groups;
    if (test->negated || !run->rule || !run->rule->tracks_all_groups || !kept->count)
        return run_match(run, test->pattern, subject, test->negated ? NULL : kept);
    pattern_groups found;
    if (!run_match(run, test->pattern, subject, &found))
        return false;
    for (unsigned i = 1; i < found.count && kept->count < PATTERN_GROUPS; i++)
        kept->items[kept->count++] = found.items[i];
    return true;
}

static unsigned order_of(int64_t left, int64_t right)
{
    return left < right ? ORDER_LESS : left > right ? ORDER_GREATER : ORDER_EQUAL;
}

static unsigned order_texts(rules_run *run, const rule_test *test, str left, str right)
{
    // mod_rewrite orders texts by length first; expressions do not.
    if (run->rule && !test->any_case && left.len != right.len)
        return order_of((int64_t)left.len, (int64_t)right.len);
    for (size_t i = 0; i < left.len && i < right.len; i++) {
        unsigned char a = (unsigned char)(test->any_case ? ascii_lower(left.data[i]) : left.data[i]);
        unsigned char b = (unsigned char)(test->any_case ? ascii_lower(right.data[i]) : right.data[i]);
        if (a != b)
            return order_of(a, b);
    }
    return order_of((int64_t)left.len, (int64_t)right.len);
}

static int64_t leading_number(str text)
{
    bool is_negative = str_starts(text, STR("-"));
    int64_t number = 0;
    for (size_t i = is_negative; i < text.len && i < 18 && ascii_is_digit(text.data[i]); i++)
        number = number * 10 + (text.data[i] - '0');
    return is_negative ? -number : number;
}

static bool reads_identity(const rules_run *run, const rule_text *text)
{
    for (; text; text = text->next) {
        bool is_header = (text->kind == PART_HEADER || text->kind == PART_VARIED_HEADER ||
                          text->kind == PART_UNVARIED_HEADER || text->kind == PART_HEADER_OR_ENVIRONMENT) &&
                         text->argument;
        // A proxy's address is the same for all of its clients.
        bool is_address =
            text->kind == PART_VARIABLE && (text->number == VARIABLE_REMOTE_ADDRESS ||
                                            (text->number == VARIABLE_PEER_ADDRESS && !run->asked.is_proxied));
        // A function of a secret is that secret too.
        if (is_address || (!is_header && reads_identity(run, text->argument)) ||
            (is_header && str_lists(STR("Cookie,Authorization,X-Forwarded-For,X-Real-IP,CF-Connecting-IP"),
                                    text->argument->literal)))
            return true;
    }
    return false;
}

static bool is_in_range(rules_run *run, const rule_test *test)
{
    address client = run->asked.remote;
    const rule_text *left = test->left;
    bool is_client = left->kind == PART_VARIABLE && left->number == VARIABLE_REMOTE_ADDRESS && !left->next;
    if (!is_client && !address_parse(expand_text(run, left), &client))
        return false;
    for (size_t i = 0; i < sizeof test->ignored_bits; i++)
        client.ip[i] &= (uint8_t)~test->ignored_bits[i];
    bool is_inside = address_in_ranges(&client, (range_list){&test->range, 1});
    run->verdict.knows_visitor |= is_inside && reads_identity(run, left);
    return is_inside;
}

static bool test_name(rules_run *run, test_kind kind, str name)
{
    const rules_host *host = run->host;
    bool matches = false;
    if (kind == TEST_CLIENT_NAME) {
        if (!run->client_name.data)
            run->client_name = arena_copy(run->memory, host->client_name(host->context, STR("")));
        matches = run->client_name.len && run_may_scan(run, run->client_name.len) &&
                  wildcard_match(name, run->client_name, WILDCARD_ANY_CASE);
    } else if (++run->forward_name_count > MAX_FORWARD_NAMES) {
        run_fail(run, "the rules look up too many host names");
    } else {
        matches = name.len && host->client_name(host->context, name).len;
    }
    run->verdict.knows_visitor |= matches;
    return matches;
}

static bool test_file(rules_run *run, test_kind kind, str path)
{
    const rules_host *host = run->host;
    if (++run->look_count > MAX_LOOKS) {
        run_fail(run, "the rules test too many files");
        return false;
    }
    bool is_own = kind != TEST_FILLED_FILE && kind != TEST_EXECUTABLE && str_equal(path, run->verdict.place.file);
    os_file_info info = is_own ? (os_file_info){run->verdict.place.kind} : host->look(host->context, path);
    if (kind == TEST_EXECUTABLE)
        return info.is_executable;
    if (kind == TEST_FOLDER)
        return info.kind == OS_FILE_DIRECTORY;
    if (kind == TEST_FILE || kind == TEST_FILLED_FILE)
        return info.kind == OS_FILE_REGULAR && (kind == TEST_FILE || info.size_bytes > 0);
    return info.kind >= OS_FILE_REGULAR && (kind == TEST_EXISTS || host->is_link(host->context, path));
}

// A pattern such as (.*) identifies nobody. It is recognized by also matching RFC 7600's dummy address.
static bool match_visitor(rules_run *run, const rule_test *test, str subject)
{
    bool matches = match_condition(run, test, subject);
    if (matches && subject.len && reads_identity(run, test->left))
        run->verdict.knows_visitor |= !run_match(run, test->pattern, STR("192.0.0.8"), NULL);
    return matches;
}

static bool match_visitor_wildcards(rules_run *run, const rule_test *test, str subject)
{
    str pattern = expand_text(run, test->right);
    bool matches =
        run_may_scan(run, pattern.len * subject.len) && wildcard_match(pattern, subject, test->wildcard_options);
    run->verdict.knows_visitor |= matches && (reads_identity(run, test->left) || reads_identity(run, test->right));
    return matches;
}

static bool compare_texts(rules_run *run, const rule_test *test, str left)
{
    unsigned order = order_texts(run, test, left, expand_text(run, test->right));
    if (order == ORDER_EQUAL && left.len)
        run->verdict.knows_visitor |= reads_identity(run, test->left) || reads_identity(run, test->right);
    return test->orders & order;
}

static bool holds(rules_run *run, const rule_test *test)
{
    if (test->kind == TEST_ALL || test->kind == TEST_ANY) {
        const rule_test *member = test->first;
        while (member && evaluate_test(run, member) == (test->kind == TEST_ALL))
            member = member->next;
        return (member == NULL) == (test->kind == TEST_ALL);
    }
    if (test->kind == TEST_IS_ANONYMOUS)
        return !run->asked.is_signed_in;
    if (test->kind == TEST_ADDRESS)
        return is_in_range(run, test);
    str left = expand_text(run, test->left);
    switch (test->kind) {
    case TEST_TRUE:
        return true;
    case TEST_MATCH:
        return match_visitor(run, test, left);
    case TEST_WILDCARDS:
        return match_visitor_wildcards(run, test, left);
    case TEST_CONTAINS:
        return run_may_scan(run, left.len) && str_contains_nocase(left, test->right->literal);
    case TEST_CLIENT_NAME:
    case TEST_FORWARD_NAME:
        return test_name(run, test->kind, left);
    case TEST_TEXT_ORDER:
        return compare_texts(run, test, left);
    case TEST_NUMBER_ORDER:
        return test->orders & order_of(leading_number(left), leading_number(expand_text(run, test->right)));
    case TEST_IS_SET:
        return expand_variable(run, left) != NULL;
    default:
        return test_file(run, test->kind, left);
    }
}

bool evaluate_test(rules_run *run, const rule_test *test)
{
    size_t tested_count = run->tested_headers.count, varied_count = run->varied_headers.count;
    bool passes = run_spend(run, VISIT_STEPS) && holds(run, test) != test->negated;
    if (test->adds_no_vary) {
        run->tested_headers.count = tested_count;
        run->varied_headers.count = varied_count;
    }
    return passes;
}

bool evaluate_conditions(rules_run *run, const rule_test *conditions)
{
    run->tested_headers.count = 0;
    run->is_in_conditions = true;
    bool passes = evaluate_test(run, conditions);
    run->is_in_conditions = false;
    for (size_t i = 0; passes && i < run->tested_headers.count; i++)
        expand_note_header(run, &run->varied_headers, run->tested_headers.items[i].name);
    return passes;
}

void evaluate_assignments(rules_run *run, const rule_assignment *assignments)
{
    for (const rule_assignment *each = assignments; each; each = each->next) {
        str name = expand_text(run, each->name);
        if (each->unsets)
            headers_remove(&run->verdict.variables, name);
        else
            variables_set(run, name, expand_text(run, each->value));
    }
}
