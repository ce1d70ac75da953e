// Whom an .htaccess lets in: requirements, sections, expressions, handlers, and lines that are not understood.
#include "rules_site.h"

#include "base/buf.h"

#include <criterion/criterion.h>

#define DENY "Require all denied\n"
#define BASIC "AuthType Basic\nAuthName \"Staff only\"\nAuthUserFile users\n"
#define IF(expression) "<If \"" expression "\">\n" DENY "</If>"

Test(rules_access, requirements_and_hosts)
{
    static const rules_case cases[] = {
        {"Require ip 127.0.0.1", "/a.txt", "/a.txt"},
        {"Require ip 10.0.0.0/255.0.0.0 192.168", "/a.txt", "403"},
        {NULL, "/a.txt\nclient: 10.1.2.3", "/a.txt"},
        {NULL, "/a.txt\nclient: 192.168.9.9", "/a.txt"},
        {"Require ip 10\nRequire local", "/a.txt\nclient: ::1", "/a.txt"},
        {"Require host a.test", "/a.txt", "403"},
        {"Require method GET", "HEAD /a.txt", "/a.txt"},
        {NULL, "POST /a.txt", "403"},
        {"Require ssl", "/a.txt\nhttps: on", "/a.txt"},
        {"SSLRequireSSL", "/a.txt", "403"},
        {"<RequireAll>\nRequire all granted\nRequire not ip 127\n</RequireAll>", "/a.txt", "403"},
        {NULL, "/a.txt\nclient: 10.0.0.1", "/a.txt"},
        {"<RequireAll>\nRequire local\n<RequireNone>\nRequire method PUT\n</RequireNone>\n</RequireAll>", "PUT /a.txt",
         "403"},
        {DENY "@/sub\nRequire all granted", "/sub/a.txt", "/sub/a.txt"},
        {DENY "@/sub\nAllow from all", "/sub/a.txt", "403"},
        {"Order allow,deny", "/a.txt", "403"},
        {"order deny,allow\ndeny from all\nallow from 127.0", "/a.txt", "/a.txt"},
        {"Order allow,deny\nAllow from all\nDeny from 127.0.0.1", "/a.txt", "403"},
        {"SetEnvIf Host ^site near\nDeny from env=near", "/a.txt", "403"},
        {"SetEnvIf Host ^site near\nRequire env near", "/a.txt", "/a.txt"},
        {"\xef\xbb\xbfREQUIRE \\\r\n  'all' \"Denied\"\r\n", "/a.txt", "403"},
    };
    CHECK_CASES(RULES_HTACCESS, view_verdict, cases);
}

Test(rules_access, passwords)
{
    static const rules_case cases[] = {
        {BASIC "Require valid-user", "/a.txt", "401 Staff only /www/users"},
        {NULL, "/a.txt\nuser: ann", "/a.txt"},
        {BASIC "Require user bob \"ann b\"", "/a.txt\nuser: ann", "401 Staff only /www/users"},
        {NULL, "/a.txt\nuser: ann b", "/a.txt"},
        {BASIC "Require valid-user\nRequire local", "/a.txt", "/a.txt"},
        {BASIC "Require valid-user\nDeny from all", "/a.txt\nuser: ann", "403"},
        {"Require valid-user\nOrder deny,allow\nDeny from all\nAllow from localhost\nSatisfy Any", "/a.txt", "/a.txt"},
        {"AuthType None\nRequire valid-user", "/a.txt\nuser: ann", "403"},
    };
    CHECK_CASES(RULES_HTACCESS, view_verdict, cases);
}

Test(rules_access, sections)
{
    static const rules_case cases[] = {
        {"<Limit POST>\n" DENY "</Limit>", "/a.txt", "/a.txt"},
        {NULL, "POST /a.txt", "403"},
        {"<LimitExcept POST>\n" DENY "</LimitExcept>", "/a.txt", "403"},
        {"<Files *.t?t>\n" DENY "</Files>\nRequire all granted", "/a.txt", "403"},
        {NULL, "/a.html", "/a.html"},
        {"<Files [!a].txt>\n" DENY "</Files>", "/b.txt", "403"},
        {"<FilesMatch ^app\\.php$>\n" DENY "</FilesMatch>", "/app.php/x", "403"},
        {"<Files a.txt>\n" DENY "</Files>\n@/sub\nRequire all granted", "/sub/a.txt", "403"},
        {"<If \"%{QUERY_STRING} == 'a'\">\nRequire all granted\n</If>\n<ElseIf \"-n %{QUERY_STRING}\">\nRedirect gone "
         "/\n"
         "</ElseIf>\n<Else>\n" DENY "</Else>",
         "/a.txt?a", "/a.txt?a"},
        {NULL, "/a.txt?b", "410"},
        {NULL, "/a.txt", "403"},
        {"<IfModule !mod_authz_core.c>\nDeny from all\n</IfModule>", "/a.txt", "/a.txt"},
        {"<IfModule rewrite_module>\n" DENY "</IfModule>", "/a.txt", "403"},
        {"<IfModule mod_other.c>\n" DENY "</IfModule>", "/a.txt", "/a.txt"},
        {"<IfVersion >= 2.4>\n" DENY "</IfVersion>", "/a.txt", "403"},
        {"<IfVersion ~ ^2\\.2>\n" DENY "</IfVersion>", "/a.txt", "/a.txt"},
        {"<IfDefine !a>\n" DENY "</IfDefine>", "/a.txt", "403"},
    };
    CHECK_CASES(RULES_HTACCESS, view_verdict, cases);
}

// Line 2 is the denial. A broken expression would close the folder at line 1.
Test(rules_access, expressions)
{
    static const rules_case cases[] = {
        {IF("true && !(false || false)"), "/x", "403 at 2"},
        {IF("true or true and false"), "/x", "403 at 2"},
        {IF("%{HTTP_HOST} != 'site.test'"), "/x", "0 at 0"},
        {IF("'a' . %{REQUEST_METHOD} == 'aGET'"), "/x", "403 at 2"},
        {IF("'10' < '9' && 10 -gt 9 && -1 lt 0"), "/x", "403 at 2"},
        {IF("%{REQUEST_URI} =~ m#^/(X)#i && $1 == 'x'"), "/x", "403 at 2"},
        {IF("%{REQUEST_URI} !~ /x/"), "/x", "0 at 0"},
        {IF("%{REQUEST_METHOD} in {'PUT', 'POST'}"), "POST /x", "403 at 2"},
        {NULL, "/x", "0 at 0"},
        {IF("-R '10.0.0.0/8' || req('X-Real') -ipmatch '10.0.0.0/8'"), "/x\nX-Real: 10.0.0.1", "403 at 2"},
        {NULL, "/x", "0 at 0"},
        {IF("%{HTTP_HOST} -strcmatch 'SITE.*'"), "/x", "403 at 2"},
        {IF("-z %{QUERY_STRING} && -T 'yes' && !-T 'Off'"), "/x", "403 at 2"},
        {IF("-f %{REQUEST_FILENAME} && -d %{DOCUMENT_ROOT}"), "/a.txt", "403 at 2"},
        {IF("toupper(unescape(%{QUERY_STRING})) == 'A B' && escape('a b') == 'a%20b'"), "/x?a%20b", "403 at 2"},
        {IF("true &&"), "/x", "403 at 1"},
        {IF("%{NO_SUCH} == ''"), "/x", "403 at 1"},
        {IF("ldap('a') == ''"), "/x", "403 at 1"},
    };
    CHECK_CASES(RULES_HTACCESS, view_origin, cases);
}

Test(rules_access, ways_to_turn_php_off)
{
    static const char *const ways[] = {
        "<IfModule mod_php7.c>\nphp_flag engine off\n</IfModule>",
        "<IfModule !mod_php.c>\nSetHandler none\n</IfModule>",
        "RemoveHandler .php",
        "AddType text/plain .php",
        "ForceType text/plain",
        "AddHandler cgi-script .php .pl",
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const rules_case cases[] = {
            {ways[i], "/app.php", "403"}, {NULL, "/app.php/x.png", "403"}, {NULL, "/a.txt", "/a.txt"}};
        CHECK_CASES(RULES_HTACCESS, view_verdict, cases);
    }
    static const rules_case kept[] = {
        {"RemoveHandler .php\nAddType application/x-httpd-php74 .php .html", "/app.php", "/app.php"},
        {NULL, "/a.html", "403"},
        {"SetHandler None\nAddHandler php-script .php", "/app.php", "/app.php"},
        {"php_flag engine off\n@/sub\nphp_flag engine on", "/sub/a.php", "/sub/a.php"},
    };
    CHECK_CASES(RULES_HTACCESS, view_verdict, kept);
}

Test(rules_access, what_is_not_understood_closes_its_folder_or_is_skipped)
{
    static const rules_case cases[] = {
        {"\nRequier all granted", "/a.txt", "closed at 2: the directive Requier is not supported"},
        {"Require not ip 10", "/a.txt", "closed at 1: Require not has an effect only*"},
        {"<Files a>", "/a.txt", "closed at 1: <Files> is never closed"},
        {"<Files a>\n</If>", "/a.txt", "closed at 2: it ends a section*"},
        {"RewriteRule ( - [F]", "/a.txt", "closed at 1: its pattern is not valid*"},
        {"RewriteRule a b [X]", "/a.txt", "closed at 1: the flag 'X' is not known"},
        {"<Odd>\nDeny from all\n</Odd>", "/a.txt", "closed at 1: the section <Odd> is not supported"},
        {"Require ldap-group x\nAuthType Digest\nRewriteRule a ${map:b}\nOptions +MultiViews", "/a.txt",
         "skipped 1 2 3 4"},
        {"<FilesMatch \"*.php\">\nphp_flag engine off\n</FilesMatch>", "/a.txt", "closed at 1: its pattern*"},
        {"Frobnicate on\nphp_value a 1\nphp_value b 2\nHeader bad\n<Odd>\nHeader set A b\n</Odd>", "/a.txt",
         "skipped 1 2 4 5"},
        {"Allow from 10.*\nSecRuleEngine Off\nHeader set Content-Length 1", "/a.txt", "skipped 1 2 3"},
        {"Options -Indexes\nRewriteOptions AllowNoSlash\n# Require nothing", "/a.txt", "fine"},
    };
    CHECK_CASES(RULES_HTACCESS, view_notes, cases);
}

Test(rules_access, a_file_beyond_a_limit_closes_its_folder)
{
    static const struct {
        str piece;
        size_t count;
        str note;
    } cases[] = {
        {STR_INIT("<IfDefine !a>\n"), 40, STR_INIT("closed at 33: sections are nested more than 32 deep")},
        {STR_INIT("########"), MIB / 8 + 1, STR_INIT("closed at 0: it is larger than 1 MB")},
        {STR_INIT("x"), 16385, STR_INIT("closed at 1: the line is longer than 16384 bytes")},
        {STR_INIT("RewriteRule a b\n"), 10001, STR_INIT("closed at 10001: the file has more than 10000 patterns")},
        {STR_INIT("R\0e\0"), 1, STR_INIT("closed at 0: it holds NUL bytes")},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        buf text = {0};
        for (size_t count = 0; count < cases[i].count; count++)
            buf_add(&text, cases[i].piece);
        rules_site site;
        site_open(&site, RULES_HTACCESS, buf_view(&text));
        str note = view_notes(&site, site_ask(&site, STR("/sub/a.txt"), 0));
        cr_expect(str_starts(note, cases[i].note), "%.*s", STR_ARG(note));
        site_close(&site);
        buf_free(&text);
    }
}

static str view_is_known(rules_site *site, rules_run *run)
{
    return rules_verdict_of(run)->knows_visitor ? STR("known") : STR("stranger");
}

Test(rules_access, a_test_that_a_stranger_would_fail_marks_the_visitor_as_known)
{
    static const rules_case cases[] = {
        {"Require ip 10", "/a.txt\nclient: 10.0.0.1", "known"},
        {"Deny from 10", "/a.txt", "stranger"},
        {"SetEnvIf Cookie staff=1 in", "/a.txt\nCookie: staff=1", "known"},
        {"Require expr md5(%{HTTP_COOKIE}) =~ /^0cc175b9/", "/a.txt\nCookie: a", "known"},
        {"SetEnvIf Authorization (.*) COPY=$1", "/a.txt\nAuthorization: x", "stranger"},
    };
    CHECK_CASES(RULES_HTACCESS, view_is_known, cases);
}
