// What both readers compile to, and the engine runs. All of it lives in its file's arena.
#pragma once

#include "base/address.h"
#include "proxy/rules/file.h"

typedef enum {
#define VARIABLE(constant, names) VARIABLE_##constant,
#include "proxy/rules/variable_names.def"
#undef VARIABLE
    VARIABLE_COUNT
} rule_variable;

typedef enum {
    PART_LITERAL,
    PART_RULE_GROUP,      // $1, {R:1}
    PART_CONDITION_GROUP, // %1, {C:1}
    PART_VARIABLE,
    PART_UNKNOWN,         // what the gate cannot judge; a request that needs it is refused
    PART_MATCHING_HEADER, // the first whose name matches `pattern`
    // These are functions of `argument`.
    PART_HEADER,          // named in Vary if the request has it, and a rewrite's conditions pass
    PART_VARIED_HEADER,   // always named in Vary, as in Apache's expressions
    PART_UNVARIED_HEADER, // never
    PART_REPLY_HEADER,
    PART_ENVIRONMENT,
    PART_SYSTEM_ENVIRONMENT,
    PART_ANY_ENVIRONMENT, // the rules' variable, or else the system's
    PART_HEADER_OR_ENVIRONMENT,
    PART_LOWER,
    PART_UPPER,
    PART_ENCODE,
    PART_DECODE,
    PART_TO_BASE64,
    PART_FROM_BASE64,
    PART_MD5,
    PART_SHA1,
    PART_MAP,
} part_kind;

// Text with references in it, as a chain of parts. NULL is the empty text.
typedef struct rule_text {
    struct rule_text *next;
    part_kind kind;
    str literal;     // or a map's name
    unsigned number; // of a group, or a rule_variable
    const struct rule_text *argument;
    const rule_pattern *pattern;
} rule_text;

enum { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4 };

typedef enum {
    TEST_TRUE,
    TEST_IS_ANONYMOUS,
    TEST_ALL,
    TEST_ANY,
    TEST_MATCH,
    TEST_TEXT_ORDER,
    TEST_NUMBER_ORDER,
    TEST_WILDCARDS, // `right` is the pattern
    TEST_CONTAINS,  // in any letter case
    TEST_ADDRESS,
    TEST_CLIENT_NAME,  // `left` is a pattern with * for the name that the client's address has
    TEST_FORWARD_NAME, // `left` is a name that leads to the client's address
    TEST_IS_SET,       // `left` names a variable
    TEST_FILE,
    TEST_FILLED_FILE,
    TEST_EXECUTABLE,
    TEST_FOLDER,
    TEST_EXISTS,
    TEST_LINK,
} test_kind;

typedef struct rule_test {
    struct rule_test *next;
    test_kind kind;
    bool negated, any_case;
    bool adds_no_vary;
    unsigned orders;           // those of left to right that pass
    unsigned wildcard_options; // see base/wildcard.h
    const rule_text *left, *right;
    const rule_pattern *pattern;
    address_range range;
    uint8_t ignored_bits[4];        // of an IPv4 address, since a mask may have gaps
    struct rule_test *first, *last; // of ALL and ANY
} rule_test;

typedef struct rule_assignment {
    struct rule_assignment *next;
    const rule_text *name, *value;
    bool unsets;
} rule_assignment;

typedef enum {
    REWRITE_NOTHING,
    REWRITE_PATH,
    REWRITE_REDIRECT,
    REWRITE_REFUSE,
    REWRITE_ABORT,
    REWRITE_UNSUPPORTED, // fails the requests that it matches
} rewrite_action;

typedef struct {
    const rule_pattern *pattern;
    const rule_test *conditions; // may be NULL
    const rule_text *target, *type;
    rule_assignment *assignments;
    rule_assignment *cookies; // each value is that of a flag CO
    rewrite_action action;
    unsigned status, skip_count;
    bool negated, is_last, is_end, restarts, is_chained, skips_subrequests;
    bool appends_query, drops_query, splits_at_last_mark, drops_path_info;
    bool escapes_groups, escapes_space_as_hex, keeps_unescaped, allows_decoded_mark;
    bool tracks_all_groups;
} rewrite_rule;

// Redirect, RedirectMatch and httpRedirect.
typedef struct {
    const rule_pattern *pattern; // or else `prefix`
    str prefix;
    const rule_text *target;
    unsigned status;
} redirect_rule;

// The methods that <Limit> or <LimitExcept> covers. A zeroed one covers all.
typedef struct {
    str methods; // a comma list
    bool is_exception;
} method_limit;

typedef struct requirement {
    struct requirement *next, *first, *last;
    enum { REQUIRE_ALL, REQUIRE_ANY, REQUIRE_TEST, REQUIRE_USER, REQUIRE_GROUP } kind;
    bool negated;
    method_limit limit;
    const rule_test *test;
    str names; // of users or groups, each ended by a newline; empty for any user
    rule_origin *origin;
} requirement;

typedef enum { EDIT_SET, EDIT_ADD, EDIT_APPEND, EDIT_MERGE, EDIT_FILL, EDIT_UNSET, EDIT_FIRST, EDIT_ALL } edit_action;

typedef struct {
    edit_action action;
    bool always; // on the gate's own errors and redirects too
    const rule_text *value;
    const rule_pattern *pattern; // of EDIT_FIRST and EDIT_ALL
} header_edit;

// What IIS's CORS module tells an origin. The lists have commas.
typedef struct {
    str methods, headers, exposed_headers, max_age;
    bool allows_credentials, allows_any_header;
} cors_terms;

// The kinds of entry, each with the fields that it uses.
typedef enum {
    LIST_REWRITE_ENGINE,   // is_on
    LIST_REWRITE_BASE,     // value
    LIST_REWRITE_INHERIT,  // number: a rewrite_inheritance, is_on: for this block too, not only those below
    LIST_REWRITES,         // rewrite; the deepest folder's win, and start again after a change
    LIST_URL_RULES,        // name, rewrite; IIS's, which add up from the root and run once
    LIST_MAPS,             // name (the map's, a newline and the key; or the map's alone for its default), value
    LIST_REDIRECTS,        // redirect
    LIST_FOLDER_REDIRECTS, // redirect, whose pattern is for the path below the folder
    LIST_INDEX,            // name
    LIST_FOLDER_SLASH,     // is_on
    LIST_FALLBACK,         // value
    LIST_ERROR_PAGES,      // name (the status), value, number: a rules_page_kind

    LIST_REQUIREMENTS,  // requirement
    LIST_MERGING,       // is_on: with outer requirements, number: REQUIRE_ALL or REQUIRE_ANY
    LIST_HOST_ORDER,    // limit, is_on: those not listed are allowed
    LIST_HOSTS,         // limit, test, is_on: Allow
    LIST_SATISFY_ANY,   // limit, is_on
    LIST_REALM,         // value
    LIST_PASSWORD_FILE, // value
    LIST_GROUP_FILE,    // value
    LIST_USERS_IN_FILE, // is_on: not in a database or a directory
    LIST_BASIC,         // is_on
    LIST_FILTERS,       // name, test: refused if it passes
    LIST_SCANS,         // the same, for IIS's filteringRules; value: its extensions, or empty for all
    LIST_ALLOWED_URLS,  // name; as are the next four
    LIST_ALLOWED_QUERIES,
    LIST_SEGMENTS,
    LIST_SEQUENCES,
    LIST_QUERY_SEQUENCES,
    LIST_EXTENSIONS,   // name, is_on: allowed. The name "*" stands for those not listed
    LIST_VERBS,        // the same
    LIST_ADDRESSES,    // the same, with test
    LIST_VISITORS,     // name, limit, is_on: allowed, number: the VISITORS_ that it covers
    LIST_ASP_VISITORS, // the same; the first that applies decides
    LIST_CORS,         // is_on, number: whether an origin that is not listed is refused
    LIST_ORIGINS,      // name, is_on: allowed, cors

    // From here to LIST_FORCED_TYPE, any may turn PHP off.
    LIST_PHP_ENGINE,     // is_on
    LIST_PHP_HANDLERS,   // name, is_on: it runs PHP
    LIST_READING,        // is_on
    LIST_FORCED_HANDLER, // value
    LIST_HANDLERS,       // name (an extension), value; as are the next three
    LIST_TYPES,
    LIST_ENCODINGS,
    LIST_CHARSETS,
    LIST_FORCED_TYPE,       // value
    LIST_DEFAULT_CHARSET,   // value
    LIST_EARLY_VARIABLES,   // test, assignments
    LIST_UNKNOWN_VARIABLES, // name: one that is set by a line that the gate cannot judge
    LIST_VARIABLES,         // assignments
    LIST_REQUEST_EDITS,     // name, edit, test
    LIST_REPLY_EDITS,       // the same
    LIST_CUSTOM_HEADERS,    // name, value
    LIST_FILE_HEADERS,      // the same, for static files only
    LIST_EXPIRY_ACTIVE,     // is_on
    LIST_EXPIRY,            // name (a type, or "*"), number (seconds), is_on: from the file's last change
    LIST_COUNT
} list_kind;

typedef enum { INHERIT_NONE, INHERIT_AFTER, INHERIT_BEFORE } rewrite_inheritance;

typedef struct rule_entry {
    struct rule_entry *next;
    const struct rule_entry *next_removal; // the next that is not an addition
    rule_origin *origin;
    // A removal undoes the earlier entries of its name, and a clearing all earlier ones, in outer blocks too.
    enum { ENTRY_ADD, ENTRY_REMOVE, ENTRY_CLEAR } operation;
    unsigned number;
    str name, value;
    bool is_on;
    method_limit limit;
    const rule_test *test;
    union {
        const rewrite_rule *rewrite;
        const redirect_rule *redirect;
        requirement *requirement;
        const header_edit *edit;
        const cors_terms *cors;
        rule_assignment *assignments;
    };
} rule_entry;

typedef struct rule_block {
    struct rule_block *next, *first, *last;
    enum { BLOCK_TOP, BLOCK_FILES, BLOCK_IF, BLOCK_ELSE, BLOCK_LOCATION } kind;
    const rule_pattern *pattern; // of FILES
    const rule_test *test;       // of IF and ELSE
    str path;                    // of LOCATION, from a slash on
    rule_origin *origin;
    rule_origin *closed_by; // a line in it that might restrict access, and is not understood
    rule_entry *lists[LIST_COUNT], *list_ends[LIST_COUNT];
} rule_block;

enum { VISITORS_ANONYMOUS = 1, VISITORS_SIGNED_IN = 2 };
