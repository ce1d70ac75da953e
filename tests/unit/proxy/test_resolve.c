// Against real files in a scratch folder, which is also the current directory.
#include "proxy/resolve/resolve.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

static char scratch[] = "/tmp/.phpgate-resolve-XXXXXX";
static arena memory;
static config *settings;
static resolve_caches shared;
static request req;
static request_plan found;

static void write_file(const char *path, const char *content)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(arena_copy(&memory, (str){path, (size_t)(slash - path)}).data, 0700);
    FILE *file = fopen(path, "w");
    cr_assert_not_null(file);
    fputs(content, file);
    fclose(file);
}

static void make_files(const char *paths)
{
    for (str rest = str_from(paths); rest.len;)
        write_file(arena_copy(&memory, str_cut(&rest, ' ')).data, "");
}

static void make_link(const char *name, const char *target)
{
    cr_assert_eq(symlink(target, name), 0);
}

static void configure(const char *more)
{
    write_file("gate.ini", arena_format(&memory, "[php]\nbackend = 127.0.0.1:9000\n[site]\nroot = www\n%s", more).data);
    failure why;
    settings = config_load(&(config_source){.path = "gate.ini"}, &why);
    cr_assert_not_null(settings, "%s", why.text);
}

static void set_up(void)
{
    cr_assert(mkdtemp(scratch) && chdir(scratch) == 0);
    make_files("www/index.php www/a.php www/a.txt www/admin/index.php www/docs/index.html www/bare/x.txt");
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *position)
{
    return remove(path);
}

static void tear_down(void)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    request_clean_up(&req);
    if (settings)
        config_release(settings);
    arena_free(&memory);
    resolve_caches_free(&shared);
}

TestSuite(resolve, .init = set_up, .fini = tear_down);

static void ask_for(const char *target)
{
    request_clean_up(&req);
    req = request_imagine(settings, STR(""), str_from(target));
}

static const char *describe(const char *target)
{
    ask_for(target);
    found = *resolve_now(&shared, &req, NULL);
    switch (found.kind) {
    case PLAN_PROXY:
    case PLAN_PHP:
        return arena_format(&memory, "php %.*s|%.*s", STR_ARG(found.script_name), STR_ARG(found.path_info)).data;
    case PLAN_FILE:
        return arena_join(&memory, STR("file "), str_skip(found.file, strlen(scratch) + 1)).data;
    case PLAN_REDIRECT:
        return arena_join(&memory, STR("to "), found.redirect.location).data;
    default:
        return arena_format(&memory, "%u", found.refusal.status).data;
    }
}

static void expect(const char *targets, const char *wanted)
{
    for (str rest = str_from(targets); rest.len;) {
        const char *target = arena_copy(&memory, str_cut(&rest, ' ')).data;
        const char *got = describe(target);
        cr_expect_str_eq(got, wanted, "%s gave '%s', not '%s'", target, got, wanted);
    }
}

Test(resolve, finds_scripts_files_and_folders)
{
    make_files("www/lib.php/b.php");
    configure("");
    expect("/a.php /a.php?x=/y //bare/../%61.php", "php /a.php|");
    expect("/a.php/", "php /a.php|/");
    expect("/a.php/ns:page/.x/b.php", "php /a.php|/ns:page/.x/b.php");
    expect("/lib.php/b.php/c%2Fd", "php /lib.php/b.php|/c/d");
    expect("/admin/", "php /admin/index.php|");
    expect("/docs/", "file www/docs/index.html");
    expect("/a.txt", "file www/a.txt");
    expect("//admin?x=%20\"", "to /admin/?x=%20%22");
}

Test(resolve, gives_the_rest_to_the_front_controller)
{
    configure("static_extensions = png\n");
    expect("/ /nothing /nothing/ /gone.php /gone.php/x /bare /bare/ /a.txt/ /a.txt/x.php /wiki/.NET /a:b /x/a%2Fb",
           "php /index.php|");
    expect("/gone.png /gone.PNG", "404");
    expect("/a.php/gone.png", "php /a.php|/gone.png");
}

Test(resolve, without_a_front_controller_the_rest_is_missing)
{
    configure("front_controller = off\n");
    expect("/nothing /gone.php /bare /bare/", "404");
    expect("/", "php /index.php|");
}

Test(resolve, sees_a_change_at_once)
{
    configure("");
    expect("/new.php /bare/", "php /index.php|");
    expect("/a.php", "php /a.php|");
    expect("/a.txt", "file www/a.txt");
    make_files("www/new.php www/bare/index.php");
    write_file("www/.env", "KEY=1");
    cr_assert(unlink("www/a.php") == 0 && unlink("www/a.txt") == 0);
    make_link("www/a.txt", ".env");
    expect("/new.php", "php /new.php|");
    expect("/bare/", "php /bare/index.php|");
    expect("/a.php", "php /index.php|");
    expect("/a.txt", "403");
}

Test(resolve, judges_a_link_by_both_its_names)
{
    make_files("www/.git/config www/UP.PHP common/logo.png common/.env");
    make_link("www/source.txt", "a.php");
    make_link("www/text.php", "a.txt");
    make_link("www/repo", ".git");
    make_link("www/.hidden", "a.txt");
    make_link("www/shared", "../common");
    make_link("www/env.txt", "../common/.env");
    cr_assert_eq(mkfifo("www/pipe", 0600), 0);
    configure("");
    expect("/source.txt /text.php /repo/config /.hidden /shared/.env /env.txt /UP.PHP /pipe", "403");
    expect("/shared/logo.png", "file common/logo.png");
}

Test(resolve, deny_holds_for_every_way_in)
{
    make_files("www/private/a.txt store/a.txt elsewhere/b.txt");
    make_link("www/side", "private");
    make_link("www/private/out", "../../elsewhere");
    make_link("www/data", "../store");
    make_link("www/other", "../store");
    configure("[path /private]\ndeny = on\n[path /private/a.txt]\npriority = on\n[path /data]\ndeny = on\n");
    expect("/private /private/a.txt /private/none //%70rivate/a.txt /bare/../private/a.txt /side/a.txt /side/out/b.txt "
           "/other/a.txt /index.php/private/x /private/..%2Fa.txt",
           "403");
    expect("/privateer /x/private", "php /index.php|");
    expect("/a.php/private", "php /a.php|/private");
}

Test(resolve, a_rule_on_a_script_holds_through_its_folder_and_links)
{
    make_link("www/b.php", "a.php");
    configure("[path /admin/index.php]\ndeny = on\n[path /a.php/secret]\ndeny = on\n");
    expect("/admin /admin/ /admin/index.php/x /b.php/secret", "403");
    expect("/b.php/open", "php /b.php|/open");
}

Test(resolve, php_can_be_forbidden_where_files_are_not)
{
    make_files("www/up/x.php www/up/index.php www/up/x.png");
    make_link("www/x.php", "up/x.php");
    configure("[path /up]\nphp = off\n");
    expect("/up/x.php /up/x.php/y.png /up/ /x.php", "403");
    expect("/up/x.png", "file www/up/x.png");
    expect("/up/thumbnail.png", "php /index.php|");
}

Test(resolve, the_longest_prefix_sets_the_limits)
{
    configure("[path /shop/pay]\ntimeout = 9s\n[path /shop]\ntimeout = 5s\nmax_body = 1K\npriority = on\n");
    describe("/shop/pay/1");
    cr_expect(found.rule_count == 2 && found.timeout_ms == 9000 && found.max_body_bytes == 1024 && found.priority);
    describe("/shop/../a.php");
    cr_expect(found.rule_count == 0 && !found.priority);
    cr_expect_eq(found.timeout_ms, settings->pools[0].request_timeout_ms);
    cr_expect_eq(found.max_body_bytes, settings->server.max_body_bytes);
}

Test(resolve, thousands_of_rules_and_many_matches)
{
    make_link("www/last-of-all", "docs");
    buf text = {0};
    for (int i = 0; i < 4000; i++)
        buf_add_format(&text, "[path /r%d]\ndeny = on\n", i);
    for (int i = 1; i <= 6; i++)
        buf_add_format(&text, "[path %.*s]\ntimeout = %ds\n", 2 * i, "/a/b/c/d/e/f", i);
    buf_add(&text, STR("[path /last-of-all]\ndeny = on\n"));
    configure(buf_text(&text));
    buf_free(&text);
    expect("/r3999/x /docs/ /docs/index.html", "403");
    expect("/a/b/c/d/e/f", "php /index.php|");
    cr_assert_eq(found.rule_count, 6);
    for (size_t i = 0; i < 6; i++)
        cr_expect_eq(found.rules[i]->timeout_ms, 1000 * (i + 1));
}

Test(resolve, a_chain_of_links_is_bounded)
{
    make_link("www/self", ".");
    configure("[path /private]\ndeny = on\n");
    expect("/self/self/self/a.php/x", "php /self/self/self/a.php|/x");
    expect("/self/self/self/self/self/self/self/self/self/self/a.txt", "403");
}

Test(resolve, a_second_root_that_is_denied_has_no_other_way_in)
{
    configure("[path /m]\nroot = www/bare\ndeny = on\n");
    expect("/m/x.txt /bare/x.txt", "403");
    expect("/a.txt", "file www/a.txt");
}

Test(resolve, a_prefix_can_have_its_own_root)
{
    make_files(".media/a.png .media/index.html .media/tool.php .media/.env");
    configure("[path /m]\nroot = .media\n");
    expect("/m/a.png", "file .media/a.png");
    expect("/m", "to /m/");
    expect("/m/", "file .media/index.html");
    expect("/m/.env", "403");
    expect("/m../gate.ini /m/../gate.ini /m/none", "php /index.php|");
    expect("/m/tool.php/x", "php /m/tool.php|/x");
    cr_expect(str_ends(found.file, STR("/.media/tool.php")));
}

Test(resolve, the_closest_host_name_chooses_the_site)
{
    configure("[site wide]\nroot = www\nhosts = *.example.org\n[site narrow]\nroot = www\nhosts = *.b.example.org\n"
              "[site exact]\nroot = www\nhosts = example.net, a.b.example.org\n");
    static const char *const cases[][2] = {{"x.example.org", "wide"},     {"x.y.example.org", "wide"},
                                           {"x.b.example.org", "narrow"}, {"A.b.example.org", "exact"},
                                           {"example.net.", "exact"},     {"example.org", "default"},
                                           {"badexample.org", "default"}, {"", "default"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(config_find_site(settings, str_from(cases[i][0]))->name, cases[i][1], "%s", cases[i][0]);
}

// An old file is not waited for.
static void write_rules(const char *path, const char *text)
{
    write_file(path, text);
    cr_assert_eq(utime(path, &(struct utimbuf){1, 1}), 0);
}

// Resolves as the gate does, and spells the needs in order: Answer, Password, Thread, Rule file.
static const char *list_needs(auth_result password)
{
    resolution *work = resolution_new(&shared, &req, NULL);
    resolution_begin(work, &req);
    str needs = STR("");
    const request_plan *plan;
    while (!(plan = resolve(work))) {
        needs = arena_join(&memory, needs, (str){&"-APTR"[work->known.need.kind], 1});
        if (work->known.need.kind == NEED_PASSWORD) {
            facts_add_password(&work->known, password);
            resolution_begin(work, &req);
        } else {
            resolution_meet_need_here(work, &req);
        }
    }
    found = *plan;
    return needs.data;
}

static void sign_in(const char *target)
{
    ask_for(target);
    headers_add(&req.headers, &req.memory, STR("Authorization"), STR("Basic dTpwdw=="));
}

Test(resolve, a_rule_file_is_compiled_off_the_loop_and_only_once)
{
    write_rules("www/.htaccess", "RewriteEngine On\nRewriteRule ^old$ a.txt\n");
    configure("");
    ask_for("/old");
    cr_expect_str_eq(list_needs(AUTH_WRONG), "A");
    cr_expect(found.kind == PLAN_FILE && str_ends(found.file, STR("/a.txt")));
    ask_for("/a.php");
    cr_expect_str_eq(list_needs(AUTH_WRONG), "");
}

Test(resolve, nothing_is_concluded_from_what_is_not_known_yet)
{
    write_rules("www/admin/.htaccess", "Require all denied\n");
    configure("");
    settings->opens_may_block = true;
    ask_for("/admin/index.php");
    resolution *left = resolution_new(&shared, &req, NULL);
    resolution_begin(left, &req);
    for (int i = 0; i < 3; i++) {
        cr_assert_null(resolve(left));
        resolution_meet_need_here(left, &req);
    }
    expect("/admin/index.php /admin/", "403");
    expect("/a.txt", "file www/a.txt");
}

Test(resolve, costly_rules_move_to_a_thread_and_fetch_further_rule_files_from_the_loop)
{
    buf rules = buf_copy(STR("RewriteEngine On\n"));
    for (int i = 0; i < 8; i++)
        buf_add(&rules, STR("RewriteRule ^(.*)(.*)(.*)\\d$ - [F]\n"));
    buf_add(&rules, STR("RewriteRule ^x+$ admin/index.php [L]\n"));
    write_rules("www/.htaccess", buf_text(&rules));
    buf_free(&rules);
    write_rules("www/admin/.htaccess", "Require all denied\n");
    configure("");
    ask_for("/xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx");
    cr_expect_str_eq(list_needs(AUTH_WRONG), "ATRAT");
    cr_expect(found.kind == PLAN_REFUSAL && found.refusal.status == 403);
}

Test(resolve, each_password_file_is_asked_for_once)
{
    make_files("www/.one two");
    write_rules(
        "www/admin/.htaccess",
        arena_format(&memory, "AuthType Basic\nAuthName staff\nAuthUserFile %s/www/.one\nRequire valid-user\n", scratch)
            .data);
    configure("[path /admin]\npassword_file = two\n");
    sign_in("/admin/");
    cr_expect_str_eq(list_needs(AUTH_RIGHT), "APP");
    cr_expect(found.kind == PLAN_PHP && str_equal(headers_value(&found.variables, STR("REMOTE_USER")), STR("u")));
    sign_in("/admin/");
    cr_expect_str_eq(list_needs(AUTH_WRONG), "P");
    cr_expect(found.refusal.status == 401 && str_equal(found.challenge, STR("Basic realm=\"/admin\"")));
    sign_in("/admin/");
    list_needs(AUTH_TOO_MANY_GUESSES);
    cr_expect(found.refusal.status == 429 && found.refusal.retry_after_s == 1);
}

Test(resolve, a_client_that_is_blocked_costs_no_password_check)
{
    make_files("two");
    configure("[path /admin]\npassword_file = two\nblock = 127.0.0.1\n");
    sign_in("/admin/");
    cr_expect_str_eq(list_needs(AUTH_RIGHT), "");
    cr_expect_eq(found.refusal.status, 403);
}

Test(resolve, an_errors_page_is_guarded_like_any_other_file)
{
    write_rules("www/bare/.htaccess", "ErrorDocument 404 /docs/index.html\nErrorDocument 403 /a.txt\n"
                                      "<Files x.txt>\nRequire all denied\n</Files>\n");
    configure("[path /docs]\nallow = 192.0.2.1\n");
    expect("/bare/x.txt", "file www/a.txt");
    cr_expect_eq(found.error_status, 403);
    expect("/bare/missing", "403");
}
