#include "proxy/rules/template.h"

#include "proxy/rules/text.h"

typedef struct {
    builder *out;
    template_syntax syntax;
    unsigned depth;
} reader;

static bool read_parts(reader *in, str rest, const rule_text **text);

rule_text *template_call(builder *out, str name, const rule_text *argument)
{
    static const word_meaning functions[] = {
        {"http,req", PART_VARIED_HEADER},
        {"req_novary", PART_UNVARIED_HEADER},
        {"resp", PART_REPLY_HEADER},
        {"reqenv,v,ssl,note", PART_ENVIRONMENT},
        {"osenv", PART_SYSTEM_ENVIRONMENT},
        {"env", PART_ANY_ENVIRONMENT},
        {"tolower", PART_LOWER},
        {"toupper", PART_UPPER},
        {"escape", PART_ENCODE},
        {"unescape", PART_DECODE},
        {"base64", PART_TO_BASE64},
        {"unbase64", PART_FROM_BASE64},
        {"md5", PART_MD5},
        {"sha1", PART_SHA1},
        {0},
    };
    // mod_ssl answers for the server's own variables too.
    bool may_name_variable = str_equal_nocase(name, STR("ssl")) && argument && argument->kind == PART_LITERAL;
    rule_text *variable = may_name_variable && !argument->next ? build_named_variable(out, argument->literal) : NULL;
    if (variable)
        return variable;
    part_kind kind = (part_kind)text_meaning(functions, name, PART_MAP);
    if (kind != PART_MAP)
        return build_part(out, (rule_text){.kind = kind, .argument = argument});
    return BUILD_FAIL(out, "the function '%.*s' is not supported", STR_ARG(name));
}

static rule_text *group(builder *out, bool of_condition, char digit)
{
    part_kind kind = of_condition ? PART_CONDITION_GROUP : PART_RULE_GROUP;
    return build_part(out, (rule_text){.kind = kind, .number = (unsigned)digit - '0'});
}

static rule_text *read_apache_reference(reader *in, str inside)
{
    // In a folder's rules, a look ahead finds what is already known.
    if (str_starts_nocase(inside, STR("LA-U:")) || str_starts_nocase(inside, STR("LA-F:")))
        inside = str_skip(inside, 5);
    if (str_has(inside, ':')) {
        str name = str_cut(&inside, ':');
        const rule_text *argument;
        if (!read_parts(in, inside, &argument))
            return NULL;
        rule_text *call = template_call(in->out, name, argument);
        return call || in->syntax == TEMPLATE_EXPRESSION ? call : build_literal(in->out, STR(""));
    }
    rule_text *part = build_named_variable(in->out, inside);
    // No client has a certificate here.
    if (!part && in->syntax == TEMPLATE_EXPRESSION && !str_starts_nocase(inside, STR("SSL_CLIENT_")))
        return BUILD_FAIL(in->out, "the variable '%.*s' is not supported", STR_ARG(inside));
    // mod_rewrite reads a name that it does not know as empty.
    return part ? part : build_literal(in->out, STR(""));
}

static rule_text *read_iis_variable(builder *out, str name)
{
    if (str_equal_nocase(name, STR("REQUEST_URI")))
        return build_variable(out, VARIABLE_PATH_AND_QUERY);
    if (str_equal_nocase(name, STR("PATH_INFO")))
        return build_variable(out, VARIABLE_PATH);
    rule_text *part = build_named_variable(out, name);
    return part ? part : build_call(out, PART_ENVIRONMENT, name);
}

static rule_text *read_iis_reference(reader *in, str inside)
{
    static const word_meaning functions[] = {
        {"ToLower", PART_LOWER},
        {"UrlEncode,EscapeDataString", PART_ENCODE},
        {"UrlDecode", PART_DECODE},
        {0},
    };
    if (!str_has(inside, ':'))
        return read_iis_variable(in->out, inside);
    str name = str_cut(&inside, ':');
    if (str_lists(STR("R,C"), name) && inside.len == 1 && ascii_is_digit(inside.data[0]))
        return group(in->out, str_equal_nocase(name, STR("C")), inside.data[0]);
    const rule_text *argument;
    if (!read_parts(in, inside, &argument))
        return NULL;
    part_kind kind = (part_kind)text_meaning(functions, name, PART_MAP);
    return build_part(in->out, (rule_text){.kind = kind, .literal = name, .argument = argument});
}

static rule_text *read_literal(reader *in, str *rest)
{
    size_t length = 1;
    while (length < rest->len && !str_has(STR("\\$%{"), rest->data[length]))
        length++;
    str literal = str_first(*rest, length);
    *rest = str_skip(*rest, length);
    return build_literal(in->out, literal);
}

static rule_text *read_header_part(reader *in, str *rest)
{
    str after = str_skip(*rest, 1);
    str name;
    if (rest->data[0] != '%' || !after.len)
        return read_literal(in, rest);
    if (after.data[0] == '%') {
        *rest = after;
        return read_literal(in, rest);
    }
    if (text_take_braces(&after, &name) && (str_starts(after, STR("e")) || str_starts(after, STR("s")))) {
        *rest = str_skip(after, 1);
        return template_call(in->out, after.data[0] == 's' ? STR("ssl") : STR("reqenv"), build_literal(in->out, name));
    }
    return BUILD_FAIL(in->out, "of a header's formats, only %%{NAME}e and %%%% are supported");
}

static rule_text *read_apache_part(reader *in, str *rest)
{
    char mark = rest->data[0];
    str after = str_skip(*rest, 1);
    str inside;
    bool is_rewrite = in->syntax == TEMPLATE_REWRITE;
    if (mark == '\\' && after.len) {
        *rest = after;
    } else if ((mark == '$' || (mark == '%' && is_rewrite)) && after.len && ascii_is_digit(after.data[0])) {
        *rest = str_skip(after, 1);
        return group(in->out, !is_rewrite || mark == '%', after.data[0]);
    } else if (mark == '%' && in->syntax != TEMPLATE_GROUPS && text_take_braces(&after, &inside)) {
        *rest = after;
        rule_text *part = read_apache_reference(in, inside);
        if (part && (part->kind == PART_HEADER || part->kind == PART_VARIED_HEADER))
            part->kind = is_rewrite ? PART_HEADER : PART_VARIED_HEADER;
        return part;
    } else if (mark == '$' && is_rewrite && text_take_braces(&after, &inside) && str_has(inside, ':')) {
        *rest = after;
        fail(&in->out->why, "it uses a RewriteMap, which only Apache's own configuration can define");
        return build_unknown(in->out);
    }
    return read_literal(in, rest);
}

static rule_text *read_part(reader *in, str *rest)
{
    str inside;
    if (in->syntax == TEMPLATE_HEADER)
        return read_header_part(in, rest);
    if (in->syntax != TEMPLATE_IIS)
        return read_apache_part(in, rest);
    return text_take_braces(rest, &inside) ? read_iis_reference(in, inside) : read_literal(in, rest);
}

static bool read_parts(reader *in, str rest, const rule_text **text)
{
    if (++in->depth > RULES_MAX_NESTING)
        return fail(&in->out->why, "its references are nested more than %d deep", RULES_MAX_NESTING);
    rule_text start = {0};
    for (rule_text *last = &start; rest.len; last = last->next)
        if (!(last->next = read_part(in, &rest)))
            return false;
    *text = start.next;
    in->depth--;
    return true;
}

bool template_read(builder *out, template_syntax syntax, str source, const rule_text **text)
{
    if (source.len > TEMPLATE_MAX_BYTES)
        return fail(&out->why, "a value is longer than %d bytes", TEMPLATE_MAX_BYTES);
    return read_parts(&(reader){out, syntax}, source, text);
}
