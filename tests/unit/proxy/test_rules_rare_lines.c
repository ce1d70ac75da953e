// Lines that Apache accepts and that few files have. None may close more than it could protect.
#include "rules_site.h"

#include <criterion/criterion.h>

#define ON "RewriteEngine On\n"
#define SIGN_IN "AuthType Basic\nAuthUserFile u\n"
#define WORDS "a-rather-long-name-of-a-picture-"
#define LONG_NAME "/" WORDS WORDS WORDS WORDS WORDS WORDS "x.jpg"

Test(rules_rare_lines, block_lists)
{
    static const rules_case cases[] = {
        {"Deny from 127.0.0.* 127.0.0.1, 127.0.0.1-127.0.0.9 10.0.0.1", "/x", "/x"},
        {NULL, "/x\nclient: 10.0.0.1", "403"},
        {"Deny from 010.000.000.001", "/x\nclient: 10.0.0.1", "403"},
        {"Deny from 10.9.0.1/255.0.255.255", "/x\nclient: 10.7.0.1", "403"},
        {NULL, "/x\nclient: 10.9.0.2", "/x"},
        {"Deny from 300.1.1.1", "/x", "403"},
        {"Deny from b.test", "/x\nclient-name: a.B.test", "403"},
        {NULL, "/x\nclient-name: b.test", "403"},
        {NULL, "/x\nclient-name: ab.test", "/x"},
        {"Require host .b.test", "/x\nclient-name: b.test", "403"},
        {"Require forward-dns b.test", "/x\nclient-name: b.test", "/x"},
    };
    CHECK_CASES(RULES_HTACCESS, view_verdict, cases);
}

Test(rules_rare_lines, what_cannot_be_judged_refuses_only_what_depends_on_it)
{
    static const rules_case cases[] = {
        {"<Files a.txt>\nShibRequireSession On\n</Files>", "/a.txt", "403"},
        {NULL, "/b.txt", "/b.txt"},
        {"<Files a.txt>\n<If \"odd()\">\nDeny from all\n</If>\n</Files>", "/a.txt", "403"},
        {NULL, "/b.txt", "/b.txt"},
        {"<If \"odd()\">\nDeny from all\n</If>", "/b.txt", "403"},
        {ON "RewriteCond %{REQUEST_URI} -U\nRewriteRule ^a - [F]\nRewriteRule ^m ${map:a}", "/a.txt", "403"},
        {NULL, "/m", "403"},
        {NULL, "/b.txt", "/b.txt"},
        {"SetEnvIfExpr \"ldap('a') == 'b'\" BAD\n<Files a.txt>\nDeny from env=BAD\n</Files>", "/a.txt", "403"},
        {NULL, "/b.txt", "/b.txt"},
        {ON "<Files a>\nRewriteCond a b\nRewriteRule ^ - [X]\n</Files>\nRewriteRule ^b - [F]", "/b.txt", "403"},
        {"Require ldap-group x\nRequire ip 10", "/x", "403"},
        {NULL, "/x\nclient: 10.0.0.1", "/x"},
        {"<RequireAll>\nRequire all granted\nRequire not ldap-group x\n</RequireAll>", "/x", "403"},
        {"AuthType Digest\nAuthDigestDomain /\nAuthUserFile u\n<Files a.txt>\nRequire valid-user\n</Files>",
         "/a.txt\nuser: a", "403"},
        {NULL, "/b.txt", "/b.txt"},
        {"AuthBasicProvider ldap\n" SIGN_IN "Require valid-user", "/x\nuser: a", "403"},
    };
    CHECK_CASES(RULES_HTACCESS, view_verdict, cases);
}

Test(rules_rare_lines, sections_expressions_and_directives)
{
    static const rules_case cases[] = {
        {"<IfFile /www/a.txt>\nDeny from all\n</IfFile>", "/x", "403"},
        {"<IfFile !\"/www/a.txt\">\nDeny from all\n</IfFile>\n<IfFile a.txt>\nDeny from all\n</IfFile>", "/x", "/x"},
        {"<IfDirective RewriteRule>\n<IfSection !Macro>\nDeny from all\n</IfSection>\n</IfDirective>", "/x", "403"},
        {"<IfModule mod_rewrite.c>\n" ON "RewriteRule ^x$ a.txt", "/x", "/a.txt"},
        {"<IfModule mod_other.c>\n", "/x", "403"},
        {"Require expr osenv('STAGE') == 'test' && env('STAGE') == 'test' && -z reqenv('STAGE')", "/x", "/x"},
        {"Require expr %{HTTP_REFERER} -strmatch '*://%{tolower:%{HTTP_HOST}}/*'", "/x\nReferer: http://site.test/a",
         "/x"},
        {NULL, "/x\nReferer: http://other.test/a", "403"},
        {"Require expr md5('a') == '0cc175b9c0f1b6a831c399e269772661' && sha1('a') =~ /^86f7e437.{24}377667b8$/", "/x",
         "/x"},
        {"Require expr base64(%{QUERY_STRING}) == 'YWI=' && unbase64(req('A')) == 'a'", "/x?ab\nA: YQ==", "/x?ab"},
        {NULL, "/x?ab\nA: YQ", "/x?ab"},
        {NULL, "/x\nA: ?", "403"},
        {NULL, "/x?ab", "403"},
        {"Require expr %{SERVER_PROTOCOL_VERSION} -eq 1001 && -z %{SSL_PROTOCOL}", "/x", "/x"},
        {"Require expr %{REQUEST_URI} -fnmatch '/*.txt'", "/sub/a.txt", "403"},
        {"Require expr %{CONN_REMOTE_ADDR} -ipmatch '10.0.0.0/8'", "/x\nproxy: 10.0.0.1", "/x"},
        {"SSLRequire %{HTTP_HOST} eq \"other.test\"", "/x\nhttps: on", "403"},
        {NULL, "/x", "/x"},
        {SIGN_IN "AuthGroupFile g\nRequire group editors", "/x\nuser: a", "/x"},
        {SIGN_IN "AuthGroupFile g\nRequire group guests", "/x\nuser: a", "401*"},
        {SIGN_IN "AuthGroupFile missing\nRequire group staff", "/x\nuser: a", "500"},
        {"Require ip 10\n@/sub\nAuthMerging And\nRequire all granted", "/sub/a.txt", "403"},
        {"Require ip 127\n@/sub\nAuthMerging Or\nRequire all denied", "/sub/a.txt", "/sub/a.txt"},
        {ON "RewriteOptions InheritDown\nRewriteRule ^a.txt - [F]\n@/sub\n" ON, "/sub/a.txt", "403"},
        {ON "RewriteOptions InheritDown\nRewriteRule ^a.txt - [F]\n@/sub\nRewriteOptions IgnoreInherit", "/sub/a.txt",
         "/sub/a.txt"},
        {"Redirect 301 https://new.test%{REQUEST_URI}", "/x?q", "301 https://new.test/x?q"},
        {ON "RewriteRule ^[\\w-.]+$ /new [R=301L]", "/a-b.c", "301 http://site.test/new"},
    };
    CHECK_CASES(RULES_HTACCESS, view_verdict, cases);
}

Test(rules_rare_lines, cookies_and_vary)
{
    static const rules_case cases[] = {
        {ON "RewriteRule ^ /new [R,CO=a:b:site.test,CO=a:c:site.test,CO=no:domain]", "/x",
         "Set-Cookie=a=b; path=/; domain=site.test"},
        {ON "RewriteRule ^ - [CO=;a;b:c;site.test;10;/p;secure;1;Lax]", "/a.txt",
         "Set-Cookie=a=b:c; path=/p; domain=site.test; expires=Tue, 14 Nov 2023 22:23:20 GMT; secure; HttpOnly; "
         "SameSite=Lax"},
        {ON "RewriteRule ^ - [CO=a:%{QUERY_STRING}:site.test]", "/a.txt?b;domain=test", ""},
        {ON "RewriteCond %{HTTP_ACCEPT} webp\nRewriteCond %{HTTP_HOST}%{HTTP:A} .\nRewriteCond %{HTTP:B} . "
            "[NV]\nRewriteRule ^a b.txt",
         "/a.txt\nAccept: webp\nA: 1\nB: 1", "Vary=Accept, A"},
        {NULL, "/a.txt\nAccept: webp", ""},
        {"<If \"req('A') == '1'\">\nHeader append Vary a\n</If>", "/a.txt\nA: 1", "Vary=a"},
        // An expression names its headers even if it fails, or the request lacks them.
        {NULL, "/a.txt", "Vary=A"},
        {"Header set B 1 \"expr=%{HTTP:Origin} == 'a' || req_novary('C') == 'a'\"", "/a.txt\nOrigin: b", "Vary=Origin"},
        {"Header set B \"expr=%{HTTP:A}\"", "/a.txt\nA: 1", "B=1|Vary=A"},
        {"Require expr %{HTTP_USER_AGENT} !~ /bad/ && -z req(%{QUERY_STRING})", "/a.txt?a:b", "Vary=User-Agent"},
        {ON
         "RewriteCond expr \"-z req('A')\" [NV]\nRewriteCond expr \"%{HTTP_ACCEPT} =~ /webp/\"\nRewriteRule ^a b.txt",
         "/a.txt", "Vary=Accept"},
    };
    CHECK_CASES(RULES_HTACCESS, view_reply, cases);
}

Test(rules_rare_lines, a_pattern_with_countless_ways_to_fail_still_gives_its_answer)
{
    static const rules_case cases[] = {
        {ON "RewriteRule ^([a-z0-9-]+)*\\.(html|php)$ - [F]", LONG_NAME, LONG_NAME},
        {ON "RewriteRule ([a-z]+-?)+\\.(png|gif)$ - [F]", LONG_NAME, LONG_NAME},
        {ON "RewriteRule ^([a-z]+-?)+\\.png$|(?>x|x\\.)\\.jpg$ - [F]", LONG_NAME, "500"},
        {ON "RewriteRule ^(.*)-(.*)-(.*)-(.*)-(.*)-(\\d+)\\.jpg$ - [F]", LONG_NAME, LONG_NAME},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rules_site site;
        site_open(&site, RULES_HTACCESS, str_from(cases[i].rules));
        str seen = view_verdict(&site, site_ask(&site, str_from(cases[i].request), 0));
        cr_expect(str_equal(seen, str_from(cases[i].expected)), "%s gives %.*s", cases[i].rules, STR_ARG(seen));
        site_close(&site);
    }
}
