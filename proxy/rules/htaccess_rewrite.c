#include "proxy/rules/htaccess_rewrite.h"

#include "proxy/rules/expression.h"
#include "proxy/rules/interface.h"
#include "proxy/rules/template.h"
#include "proxy/rules/text.h"

#include <stddef.h>

#define MAX_FLAGS 64

static bool take_flags(htaccess_reader *in, str *flags)
{
    if (!htaccess_raw_word(in, flags) || str_starts(*flags, STR("#"))) {
        *flags = STR("");
        return true;
    }
    if (!str_starts(*flags, STR("[")) || !str_ends(*flags, STR("]")))
        return htaccess_expect(in, "its flags in square brackets, with no spaces");
    *flags = str_skip(str_first(*flags, flags->len - 1), 1);
    return true;
}

static rule_test *read_comparison(builder *out, const rule_text *subject, str pattern, bool any_case)
{
    for (size_t length = 3; length; length--) {
        str operation = str_first(pattern, length);
        bool of_numbers;
        unsigned orders = expression_orders(operation, &of_numbers);
        if (!orders || pattern.len <= length || of_numbers != (length == 3) || str_equal(operation, STR("==")))
            continue;
        str right = str_skip(pattern, length);
        rule_test *test = build_equality(out, subject, str_equal(right, STR("\"\"")) ? STR("") : right);
        test->kind = of_numbers ? TEST_NUMBER_ORDER : TEST_TEXT_ORDER;
        test->orders = orders;
        test->any_case = any_case;
        return test;
    }
    return build_match(out, subject, pattern, any_case);
}

static rule_test *read_condition_test(htaccess_reader *in, str source, str pattern, bool any_case)
{
    const rule_text *subject;
    test_kind kind;
    if (str_equal_nocase(source, STR("expr")))
        return expression_read(in->out, pattern);
    if (!template_read(in->out, TEMPLATE_REWRITE, source, &subject))
        return NULL;
    if (pattern.len == 2 && pattern.data[0] == '-' && expression_file_test(pattern.data[1], &kind))
        return build_test(in->out, kind, subject);
    if (str_equal(pattern, STR("-x")))
        return build_test(in->out, TEST_EXECUTABLE, subject);
    if (str_equal(pattern, STR("-U")))
        return BUILD_FAIL(in->out, "the test -U is not supported");
    return read_comparison(in->out, subject, pattern, any_case);
}

static void add_condition(htaccess_reader *in, rule_test *test, bool or_next)
{
    if (!in->conditions)
        in->conditions = build_test(in->out, TEST_ALL, NULL);
    if (or_next && !in->alternatives) {
        in->alternatives = build_test(in->out, TEST_ANY, NULL);
        build_add_test(in->conditions, in->alternatives);
    }
    build_add_test(in->alternatives ? in->alternatives : in->conditions, test);
    if (!or_next)
        in->alternatives = NULL;
}

static bool read_condition(htaccess_reader *in, int unused)
{
    str source;
    str pattern;
    str flags;
    if (!htaccess_raw_word(in, &source) || !htaccess_raw_word(in, &pattern))
        return htaccess_expect(in, "a text and a pattern");
    if (!take_flags(in, &flags))
        return false;
    for (str rest = flags; rest.len;)
        if (!str_lists(STR("NC,nocase,OR,ornext,NV,novary"), str_trim(str_cut(&rest, ','))))
            return htaccess_expect(in, "only the flags NC, OR and NV");
    bool negated = text_take_negation(&pattern);
    bool any_case = str_lists(flags, STR("NC")) || str_lists(flags, STR("nocase"));
    rule_test *test = read_condition_test(in, source, pattern, any_case);
    test = test ? test : build_unknown_test(in->out);
    test->negated ^= negated;
    test->adds_no_vary = str_lists(flags, STR("NV")) || str_lists(flags, STR("novary"));
    add_condition(in, test, str_lists(flags, STR("OR")) || str_lists(flags, STR("ornext")));
    return true;
}

static bool read_status(str word, unsigned *status)
{
    static const word_meaning names[] = {{"permanent", 301}, {"temp", 302}, {"seeother", 303}, {"gone", 410}, {0}};
    uint64_t number = text_meaning(names, word, 0);
    if ((!number && !str_to_number(word, &number)) || number < 200 || number > 599)
        return false;
    *status = (unsigned)number;
    return true;
}

static bool set_switch_flag(rewrite_rule *rule, str name)
{
    static const word_meaning switches[] = {
        {"L,last,PT,passthrough", offsetof(rewrite_rule, is_last)},
        {"END", offsetof(rewrite_rule, is_end)},
        {"N,next", offsetof(rewrite_rule, restarts)},
        {"C,chain", offsetof(rewrite_rule, is_chained)},
        {"NS,nosubreq", offsetof(rewrite_rule, skips_subrequests)},
        {"QSA,qsappend", offsetof(rewrite_rule, appends_query)},
        {"QSD,qsdiscard", offsetof(rewrite_rule, drops_query)},
        {"QSL,qslast", offsetof(rewrite_rule, splits_at_last_mark)},
        {"DPI,discardpath", offsetof(rewrite_rule, drops_path_info)},
        {"B,BCTLS", offsetof(rewrite_rule, escapes_groups)},
        {"BNP,backrefnoplus", offsetof(rewrite_rule, escapes_space_as_hex)},
        {"NE,noescape", offsetof(rewrite_rule, keeps_unescaped)},
        {"UnsafeAllow3F", offsetof(rewrite_rule, allows_decoded_mark)},
        {0},
    };
    unsigned offset = text_meaning(switches, name, 0); // no switch is the first member
    if (offset)
        return *(bool *)((char *)rule + offset) = true;
    return str_lists(STR("NC,nocase,BNE,UnsafePrefixStat,UNC"), name);
}

static bool read_assignment(builder *out, rewrite_rule *rule, str text)
{
    rule_assignment *added = build_assignment(out, &rule->assignments);
    added->unsets = text_take_negation(&text);
    return template_read(out, TEMPLATE_REWRITE, str_cut(&text, ':'), &added->name) &&
           template_read(out, TEMPLATE_REWRITE, text, &added->value);
}

static bool read_flag(builder *out, rewrite_rule *rule, str value)
{
    str name = str_cut(&value, '=');
    uint64_t count;
    if (str_lists(STR("E,env"), name))
        return read_assignment(out, rule, value);
    if (str_lists(STR("CO,cookie"), name))
        return template_read(out, TEMPLATE_REWRITE, value, &build_assignment(out, &rule->cookies)->value);
    if (str_lists(STR("T,type"), name))
        return template_read(out, TEMPLATE_REWRITE, value, &rule->type);
    if (str_lists(STR("F,forbidden,G,gone"), name)) {
        rule->status = ascii_lower(name.data[0]) == 'f' ? 403 : 410;
    } else if (str_lists(STR("R,redirect"), name)) {
        unsigned status = 302;
        // Apache reads only the digits of R=301L.
        if (value.len && !read_status(value, &status) && !read_status(str_first(value, 3), &status))
            return fail(&out->why, "'%.*s' is not a status", STR_ARG(value));
        rule->status = rule->status >= 400 ? rule->status : status;
    } else if (str_lists(STR("S,skip"), name) && str_to_number(value, &count)) {
        rule->skip_count = (unsigned)least(count, RULES_MAX_PATTERNS);
    } else if (str_lists(STR("P,proxy,H,handler"), name)) {
        rule->action = REWRITE_UNSUPPORTED;
        build_skip(out, "rules cannot hand a request to another server or handler, so those that match get 500");
    } else if (!set_switch_flag(rule, name)) {
        return fail(&out->why, "the flag '%.*s' is not known", STR_ARG(name));
    }
    return true;
}

static rewrite_action action_of(const rewrite_rule *rule, str target)
{
    if (rule->action == REWRITE_UNSUPPORTED)
        return rule->action;
    if (rule->status && rule->status / 100 != 3)
        return REWRITE_REFUSE;
    if (str_equal(target, STR("-")))
        return REWRITE_NOTHING;
    return rule->status ? REWRITE_REDIRECT : REWRITE_PATH;
}

static void attach_conditions(htaccess_reader *in, rewrite_rule *rule)
{
    // In Apache, a last condition with [OR] always passes.
    if (in->alternatives)
        add_condition(in, build_test(in->out, TEST_TRUE, NULL), false);
    rule->conditions = in->conditions;
    in->conditions = NULL;
}

static bool read_rule(htaccess_reader *in, int unused)
{
    builder *out = in->out;
    rewrite_rule *rule = BUILD(out, rewrite_rule);
    str pattern;
    str target;
    str flags;
    // First, so that a rule that is not understood leaves none for the next.
    attach_conditions(in, rule);
    if (!htaccess_raw_word(in, &pattern) || !htaccess_raw_word(in, &target))
        return htaccess_expect(in, "a pattern and a substitution");
    if (!take_flags(in, &flags) || !template_read(out, TEMPLATE_REWRITE, target, &rule->target))
        return false;
    bool any_case = str_lists(flags, STR("NC")) || str_lists(flags, STR("nocase"));
    for (unsigned count = 0; flags.len; count++)
        if (count == MAX_FLAGS ? !htaccess_expect(in, "fewer flags")
                               : !read_flag(out, rule, str_trim(str_cut(&flags, ','))))
            return false;
    rule->negated = text_take_negation(&pattern);
    rule->pattern = build_pattern(out, pattern, any_case);
    rule->action = action_of(rule, target);
    build_switch(out, LIST_REWRITES, true)->rewrite = rule;
    return rule->pattern != NULL;
}

static bool read_options(htaccess_reader *in, int unused)
{
    static const str without_effect = STR_INIT("AllowNoSlash,AllowAnyURI,MergeBase,IgnoreContextInfo,"
                                               "LegacyPrefixDocRoot,LongURLOptimization,UnsafePrefixStat");
    for (str word; htaccess_word(in, &word);) {
        if (str_lists(STR("Inherit,InheritBefore,InheritDown,InheritDownBefore"), word))
            build_switch(in->out, LIST_REWRITE_INHERIT, !str_contains_nocase(word, STR("Down")))->number =
                str_ends_nocase(word, STR("Before")) ? INHERIT_BEFORE : INHERIT_AFTER;
        else if (str_equal_nocase(word, STR("IgnoreInherit")) && !in->out->block->lists[LIST_REWRITE_INHERIT])
            build_switch(in->out, LIST_REWRITE_INHERIT, true)->number = INHERIT_NONE;
        else if (!str_starts_nocase(word, STR("MaxRedirects")) && !str_equal_nocase(word, STR("IgnoreInherit")) &&
                 !str_lists(without_effect, word))
            return htaccess_expect(in, "options such as Inherit or InheritDown");
    }
    return true;
}

enum { REDIRECT_BY_PATTERN = 0 };

// With no path, Redirect sends everything in its folder or section to one URL.
static bool redirect_all(builder *out, redirect_rule *rule, str url)
{
    if (!(rule->pattern = build_pattern(out, STR("^"), false)) ||
        !template_read(out, TEMPLATE_EXPRESSION, url, &rule->target))
        return false;
    build_switch(out, LIST_REDIRECTS, true)->redirect = rule;
    return true;
}

// `status` is the directive's default.
static bool read_redirect(htaccess_reader *in, int status)
{
    builder *out = in->out;
    redirect_rule *rule = BUILD(out, redirect_rule);
    str from = STR("");
    str to = STR("");
    rule->status = status == REDIRECT_BY_PATTERN ? 302 : (unsigned)status;
    bool lacks_path = htaccess_word(in, &from) && read_status(from, &rule->status) && !htaccess_word(in, &from);
    bool needs_target = rule->status / 100 == 3;
    if (lacks_path)
        from = STR("/");
    else if (needs_target && from.len && !str_trim(in->rest).len && str_equal_nocase(in->name, STR("Redirect")))
        return redirect_all(out, rule, from);
    if (!from.len || (needs_target && !htaccess_word(in, &to)))
        return htaccess_expect(in, "a status if wanted, a path and a URL");
    rule->prefix = from;
    rule->target = build_literal(out, to);
    if (status == REDIRECT_BY_PATTERN &&
        (!(rule->pattern = build_pattern(out, from, false)) || !template_read(out, TEMPLATE_GROUPS, to, &rule->target)))
        return false;
    build_switch(out, LIST_REDIRECTS, true)->redirect = rule;
    return true;
}

static bool read_index(htaccess_reader *in, int unused)
{
    if (!in->out->block->lists[LIST_INDEX])
        build_switch(in->out, LIST_INDEX, false)->operation = ENTRY_CLEAR;
    for (str name; htaccess_word(in, &name);)
        build_entry(in->out, LIST_INDEX, name, STR(""))->operation =
            str_equal_nocase(name, STR("disabled")) ? ENTRY_CLEAR : ENTRY_ADD;
    return true;
}

static bool read_error_page(htaccess_reader *in, int unused)
{
    str code;
    unsigned status;
    if (!htaccess_word(in, &code) || !read_status(code, &status) || !str_trim(in->rest).len)
        return htaccess_expect(in, "a status, and a path, a URL or a text");
    str page = htaccess_remainder(in);
    bool is_one_word = !str_has(page, ' ');
    rule_entry *entry = build_entry(in->out, LIST_ERROR_PAGES, code, page);
    entry->operation = str_equal_nocase(page, STR("default")) ? ENTRY_REMOVE : ENTRY_ADD;
    entry->number = is_one_word && str_starts(page, STR("/")) ? RULES_PAGE_PATH
                    : is_one_word && text_origin_length(page) ? RULES_PAGE_URL
                                                              : RULES_PAGE_TEXT;
    return true;
}

const htaccess_directive htaccess_rewrite_directives[] = {
    {"RewriteEngine", htaccess_read_switch, LIST_REWRITE_ENGINE, true},
    {"RewriteBase", htaccess_read_value, LIST_REWRITE_BASE, false},
    {"RewriteCond", read_condition, 0, true},
    {"RewriteRule", read_rule, 0, true},
    {"RewriteOptions", read_options, 0, true},
    {"Redirect", read_redirect, 302, true},
    {"RedirectTemp", read_redirect, 302, true},
    {"RedirectPermanent", read_redirect, 301, true},
    {"RedirectMatch", read_redirect, REDIRECT_BY_PATTERN, true},
    {"DirectoryIndex", read_index, 0, false},
    {"DirectorySlash", htaccess_read_switch, LIST_FOLDER_SLASH, false},
    {"FallbackResource", htaccess_read_value, LIST_FALLBACK, false},
    {"ErrorDocument", read_error_page, 0, false},
    {0},
};
