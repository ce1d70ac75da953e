// One request's state in the engine: what has been decided, and how much work has been spent.
#pragma once

#include "proxy/rules/interface.h"
#include "proxy/rules/model.h"

#define MAX_LOOKS 1000
#define VISIT_STEPS 8 // what it costs to look at one entry, test or section

// A block that applies to the request.
typedef struct {
    const rule_block *block;
    const rules_folder *folder;
    size_t url_bytes; // how much of the path is the block's folder or <location>
} scope;

struct rules_run {
    arena *memory;
    const rules_host *host;
    rules_request asked;
    rules_verdict verdict; // its place and query are the current round's
    bool is_decided;
    rule_origin *current; // of the rule being tried

    scope *scopes; // outermost first
    size_t scope_count;
    str file; // REQUEST_FILENAME, which each rewrite changes
    str type; // from the flag T
    unsigned rounds, error_status;
    bool is_subrequest, has_ended_rewriting;
    const rules_reply *reply; // while it is being edited

    header_list cookies;        // from the flag CO, by their names
    header_list varied_headers; // that have had a part in choosing the reply; without values
    header_list tested_headers; // by a rewrite's conditions; they join those if the conditions pass
    bool is_in_conditions;
    header_list unset_headers; // of the reply; without values
    str client_name;           // with no data until it has been asked for
    unsigned forward_name_count;

    pattern_groups rule_groups, condition_groups;
    const rewrite_rule *rule; // whose conditions or target are being evaluated
    bool escapes_groups;
    str *constants; // by rule_variable
    pattern_matcher matcher;
    size_t text_bytes, look_count;
};

// Only the first decision counts.
void run_decide(rules_run *run, rules_decision decision, unsigned status, rule_origin *origin, const char *cause);
void run_fail(rules_run *run, const char *cause);
// For a request that depends on a line that might restrict access, and that the gate cannot judge.
void run_refuse_unjudged(rules_run *run, rule_origin *origin);
void run_deny(rules_run *run, unsigned status, rule_origin *origin);
void run_trace(rules_run *run, const rule_origin *origin, str result);

// Beyond a limit these end the run, and give false or the empty text.
bool run_spend(rules_run *run, uint64_t steps);
bool run_match(rules_run *run, const rule_pattern *pattern, str subject, pattern_groups *groups);
bool run_may_scan(rules_run *run, size_t bytes);
bool run_may_make_text(rules_run *run, size_t bytes);
str run_join(rules_run *run, str first, str second);

// With RULES_ACCESS, a rule that redirects, or that leads to another file, is ignored.
bool run_ignores_target(rules_run *run, str url, bool redirects);
str run_absolute_url(rules_run *run, str url);
// `url` may be a path. What may not stand in a URL is encoded.
void run_redirect(rules_run *run, unsigned status, str url, rule_origin *origin);
