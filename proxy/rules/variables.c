#include "proxy/rules/variables.h"

#include "base/os/clock.h"

#define MAX_VARIABLES 256

static str read_time(rules_run *run, rule_variable variable)
{
    static const char *const formats[] = {"%Y%m%d%H%M%S", "%Y", "%m", "%d", "%H", "%M", "%S", "%w"};
    char text[32];
    struct tm now = os_utc(run->asked.wall_ms / 1000);
    return arena_copy(run->memory, (str){text, strftime(text, sizeof text, formats[variable - VARIABLE_TIME], &now)});
}

static str read_all_headers(rules_run *run)
{
    const header_list *headers = &run->asked.headers;
    buf all = {0};
    for (size_t i = 0; i < headers->count; i++)
        buf_add_format(&all, "%.*s: %.*s\r\n", STR_ARG(headers->items[i].name), STR_ARG(headers->items[i].value));
    return arena_take(run->memory, &all);
}

// These need formatting and never change, so each is made once a run.
static str make_constant(rules_run *run, rule_variable variable)
{
    const rules_request *asked = &run->asked;
    switch (variable) {
    case VARIABLE_REQUEST_LINE:
        return arena_format(run->memory, "%.*s %.*s %.*s", STR_ARG(asked->method), STR_ARG(asked->target),
                            STR_ARG(asked->protocol));
    case VARIABLE_WHOLE_URL:
        return arena_format(run->memory, "http%s://%.*s%.*s", asked->https ? "s" : "", STR_ARG(asked->authority),
                            STR_ARG(asked->target));
    case VARIABLE_PORT:
        return arena_format(run->memory, "%u", asked->port);
    case VARIABLE_LOCAL_ADDRESS:
        return arena_copy(run->memory, str_from(address_format_ip(&asked->local).text));
    case VARIABLE_REMOTE_ADDRESS:
        return arena_copy(run->memory, str_from(address_format_ip(&asked->remote).text));
    case VARIABLE_PEER_ADDRESS:
        return arena_copy(run->memory, str_from(address_format_ip(&asked->peer).text));
    case VARIABLE_ALL_HEADERS:
        return read_all_headers(run);
    case VARIABLE_REMOTE_PORT:
        return arena_format(run->memory, "%u", asked->remote.port);
    case VARIABLE_ROOT_WITH_SLASH:
        return arena_join(run->memory, asked->root, STR("/"));
    default:
        return read_time(run, variable);
    }
}

static str read_constant(rules_run *run, rule_variable variable)
{
    if (!run->constants)
        run->constants = arena_alloc(run->memory, VARIABLE_COUNT * sizeof *run->constants);
    if (!run->constants[variable].data)
        run->constants[variable] = make_constant(run, variable);
    return run->constants[variable];
}

static str marked_query(rules_run *run)
{
    return run->verdict.query.len ? run_join(run, STR("?"), run->verdict.query) : STR("");
}

static str protocol_number(str protocol)
{
    return str_starts(protocol, STR("HTTP/2")) ? STR("2000") : str_ends(protocol, STR("0")) ? STR("1000") : STR("1001");
}

str variables_read(rules_run *run, rule_variable variable)
{
    const rules_request *asked = &run->asked;
    const rules_verdict *now = &run->verdict;
    // clang-format off
    switch (variable) {
    case VARIABLE_PATH:           return now->place.path;
    case VARIABLE_PATH_AND_QUERY: return run_join(run, now->place.path, marked_query(run));
    case VARIABLE_TARGET:         return asked->target;
    case VARIABLE_FILE:           return run->file;
    case VARIABLE_SCRIPT_NAME:    return now->place.name;
    case VARIABLE_PATH_INFO:      return now->place.path_info;
    case VARIABLE_QUERY:          return now->query;
    case VARIABLE_MARKED_QUERY:   return marked_query(run);
    case VARIABLE_METHOD:         return asked->method;
    case VARIABLE_PROTOCOL:       return asked->protocol;
    case VARIABLE_PROTOCOL_NUMBER: return protocol_number(asked->protocol);
    case VARIABLE_TLS_VERSION:    return asked->tls_version;
    case VARIABLE_SCHEME:         return asked->https ? STR("https") : STR("http");
    case VARIABLE_HTTPS:          return asked->https ? STR("on") : STR("off");
    case VARIABLE_HTTPS_DIGIT:    return asked->https ? STR("1") : STR("0");
    case VARIABLE_HTTP2:          return str_starts(asked->protocol, STR("HTTP/2")) ? STR("on") : STR("off");
    case VARIABLE_HOST:           return asked->host;
    case VARIABLE_USER:           return now->user;
    case VARIABLE_AUTH_TYPE:      return now->user.len ? STR("Basic") : STR("");
    case VARIABLE_IPV6:           return asked->remote.family == ADDRESS_IPV6 ? STR("on") : STR("off");
    case VARIABLE_SOFTWARE:       return STR("phpgate/" PHPGATE_VERSION " (Apache compatible)");
    case VARIABLE_EMPTY:          return STR("");
    case VARIABLE_ROOT:           return asked->root;
    case VARIABLE_IS_SUBREQUEST:  return run->is_subrequest ? STR("true") : STR("false");
    case VARIABLE_STATUS:         return arena_format(run->memory, "%u", run->reply ? run->reply->status : 200);
    case VARIABLE_CONTENT_TYPE:   return headers_value(run->reply ? run->reply->headers : &now->headers, STR("Content-Type"));
    default:                      return read_constant(run, variable);
    }
    // clang-format on
}

void variables_set(rules_run *run, str name, str value)
{
    header_list *variables = &run->verdict.variables;
    headers_remove(variables, name);
    if (variables->count == MAX_VARIABLES)
        run_fail(run, "the rules set more than 256 variables");
    else if (name.len)
        headers_add(variables, run->memory, name, value);
}

void variables_rename_for_redirect(rules_run *run, unsigned status)
{
    header_list *variables = &run->verdict.variables;
    char digits[STR_NUMBER_BYTES];
    headers_remove(variables, STR("REDIRECT_URL"));
    headers_remove(variables, STR("REDIRECT_QUERY_STRING"));
    for (size_t i = 0; i < variables->count; i++)
        variables->items[i].name = run_join(run, STR("REDIRECT_"), variables->items[i].name);
    variables_set(run, STR("REDIRECT_STATUS"), arena_copy(run->memory, str_from_number(status, digits)));
    variables_set(run, STR("REDIRECT_URL"), run->verdict.place.path);
    if (run->verdict.query.len)
        variables_set(run, STR("REDIRECT_QUERY_STRING"), run->verdict.query);
}
