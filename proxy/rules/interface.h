// What the engine is given, and what it gives back.
#pragma once

#include "base/address.h"
#include "base/header.h"
#include "base/os/file.h"
#include "proxy/rules/file.h"

#define RULES_MAX_FOLDERS 32 // with a rule file, on one path
#define RULES_MAX_ROUNDS 10
// A budget that takes a millisecond at the worst, and that ordinary rule files stay far below.
#define RULES_QUICK_STEPS 250000

typedef struct rules_run rules_run;

typedef struct {
    str url, path; // of the folder, as a URL and on disk, with no slash at the end
    const rule_file *file;
} rules_folder;

// Where a URL's path leads on disk: through the folders that exist, to one more name. The rest is PATH_INFO.
typedef struct {
    str path; // without dot segments and repeated slashes
    str name, path_info;
    str file; // `name` on disk
    os_file_kind kind;
    bool is_script;
    const rules_folder *folders; // those with a rule file, outermost first
    size_t folder_count;
} rules_place;

typedef struct {
    void *context;
    // `path` is decoded. False if it is malformed or climbs above the root.
    bool (*locate)(void *context, str path, rules_place *place);
    // These take a path on disk that a rule has built.
    os_file_info (*look)(void *context, str path);
    bool (*is_link)(void *context, str path);
    // Whether the request's credentials are known to be good for this password file.
    bool (*is_verified)(void *context, str password_file);
    // The groups of the request's user in this file, each ended by a newline. False if it cannot be used.
    bool (*find_groups)(void *context, str group_file, str *groups);
    // `claimed` or, if that is empty, the name of the client's address; but empty unless it leads to that address.
    str (*client_name)(void *context, str claimed);
    // A variable of the server's own environment, or the empty string.
    str (*environment)(void *context, str name);
    // May be NULL. Told of each rule that fires; `result` may be empty.
    void (*trace)(void *context, const rule_origin *origin, str result);
} rules_host;

typedef enum {
    RULES_WHOLE,
    RULES_ACCESS, // for a file that has already been chosen: ignores the rules that lead away from it
} rules_purpose;

typedef struct {
    rules_purpose purpose;
    str method, target, protocol; // as sent
    str path, query;              // the path is decoded
    str authority, host;
    header_list headers;
    address remote, local;
    address peer;
    bool is_proxied; // the peer is a trusted proxy
    unsigned port;
    bool https;
    str tls_version;   // such as TLSv1.3; empty unless the gate itself does the TLS
    str user;          // from the Authorization header, not yet verified
    bool is_signed_in; // at a proxy
    str root;
    const char *const *index; // the names for a folder, where the rules give none
    size_t index_count;
    uint64_t wall_ms;
    uint64_t max_steps; // the budget of work; with 0, only the limits that end in RULES_FAIL apply
} rules_request;

typedef enum {
    RULES_SERVE,
    RULES_REDIRECT,
    RULES_REFUSE,
    RULES_ASK_PASSWORD,
    RULES_ABORT,
    RULES_FAIL,        // the rules cannot be carried out
    RULES_OVER_BUDGET, // max_steps ran out, so nothing else in the verdict is valid. Start again with 0
} rules_decision;

typedef struct {
    rules_decision decision;
    unsigned status;
    rule_origin *origin; // of the rule that decided or last changed the path; may be NULL
    const char *cause;   // of a refusal or a failure
    str location;
    str realm, password_file;

    rules_place place;
    str query;
    bool was_rewritten; // by IIS's rules
    str user;           // if verified
    bool knows_visitor; // a test has matched an address, a cookie or a password that a stranger would not have
    header_list variables;
    header_list headers; // the request's, as the rules leave them
} rules_verdict;

typedef enum { RULES_PAGE_NONE, RULES_PAGE_PATH, RULES_PAGE_URL, RULES_PAGE_TEXT } rules_page_kind;

typedef struct {
    unsigned status;
    header_list *headers;
    bool is_own;        // one of the gate's errors or redirects
    bool is_file;       // a static file
    str usual_lifetime; // a Cache-Control for the case that the rules say nothing of caching; may be empty
    uint64_t modified_ms;
    uint64_t wall_ms;
} rules_reply;
