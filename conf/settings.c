#include "conf/settings.h"

#include "base/number.h"
#include "conf/acme.h"

#define SECOND 1000.0
#define HOUR (3600 * SECOND)
#define DAY (24 * HOUR)
#define TIB (1024 * GIB)
#define MILLION 1000000

const section_spec section_specs[SECTION_KINDS] = {
    [SECTION_SERVER] = {"server", 1, "Addresses, and the limits that apply to every client."},
    [SECTION_SITE] = {"site", 1024,
                      "`[site]` is the default site. `[site NAME]` adds one, chosen by `hosts`; for what it leaves "
                      "out it takes the values of the site that it is `like`, or else the defaults below."},
    [SECTION_PATH] = {"path", 4096,
                      "`[path /PREFIX]` is a rule of the default site, and `[path SITE /PREFIX]` of a named one. Every "
                      "rule that matches applies. A prefix may hold `*`, and end in `?NAME=VALUE`."},
    [SECTION_PHP] =
        {"php", CONFIG_MAX_POOLS,
         "`[php]` is the default pool of workers. `[php NAME]` adds one, for a site or a "
         "rule to name; for what it leaves out it takes the defaults below. All pools share one memory budget."},
    [SECTION_PROGRAM] = {"program", 1024,
                         "`[program NAME]` keeps a command running, such as a queue worker, or runs it on time."},
    [SECTION_LIMITER] = {"limiter", 1, "When PHP requests start, wait or are refused."},
    [SECTION_MEMORY] = {"memory", 1, "How much memory may be used."},
    [SECTION_PAGE_CACHE] = {"page_cache", 1,
                            "For the sites that set `page_cache`. A list that you give adds to the default, unless it "
                            "starts with `none`."},
    [SECTION_ACME] = {"acme", 1, "The certificate authority, for the sites with `certificate = auto`."},
    [SECTION_STATUS] = {"status", 1, "The status page, the metrics and the readiness check."},
    [SECTION_LOG] = {"log", 1, "All logs are reopened on reload."},
};

#define ROW(section, key, kind, member) SECTION_##section, VALUE_##kind, key, offsetof(section_values, member)
#define SERVER(key, kind, member) ROW(SERVER, key, kind, server.member)
#define SITE(key, kind, member) ROW(SITE, key, kind, site.member)
#define RULE(key, kind, member) ROW(PATH, key, kind, rule.settings.member)
#define POOL(key, kind, member) ROW(PHP, key, kind, pool.member)
#define PROGRAM(key, kind, member) ROW(PROGRAM, key, kind, program.settings.member)
#define LIMITER(key, kind, member) ROW(LIMITER, key, kind, limiter.member)
#define MEMORY(key, kind, member) ROW(MEMORY, key, kind, memory.member)
#define CACHE(key, kind, member) ROW(PAGE_CACHE, key, kind, page_cache.member)
#define ACME(key, kind, member) ROW(ACME, key, kind, acme.member)
#define STATUS(key, kind, member) ROW(STATUS, key, kind, status.member)
#define LOG(key, kind, member) ROW(LOG, key, kind, log.member)

// clang-format off
// Key, kind and place; default; the word that is stored as zero; range; help.
const setting settings_table[] = {
    {SERVER("name", NAME, name), .help =
     "The name by which commands such as `phpgate reload` find this gate. By default it is made from the settings "
     "file's path or, with no file, from the first listen address."},
    {SERVER("include", PATH_LIST, includes), "none", "none", .help =
     "More settings files, such as `sites/*.ini`, read in alphabetical order. They may hold any section but `[server]`."},
    {SERVER("user", TEXT, user), "none", "none", .help =
     "Linux: the account that PHP runs as, and whose rights the gate has once the ports are open. Without it, root "
     "becomes `www-data`, or else `nobody`. `root` stays root."},
    {SERVER("listen", LISTEN_LIST, listen), "127.0.0.1:8080", "none", .help =
     "Addresses for HTTP. `*:80, [::]:80` serves the network."},
    {SERVER("listen_tls", LISTEN_LIST, listen_tls), "none", "none", .help =
     "Addresses for HTTPS and HTTP/2. Needs `site.certificate`; with `auto` it defaults to port 443 of `listen`."},
    {SERVER("trusted_proxies", RANGE_LIST, trusted_proxies), "none", "none", .help =
     "The proxies whose X-Forwarded-For, X-Forwarded-Proto and X-ARR-SSL headers are believed."},
    {SERVER("proxy_protocol", SWITCH, proxy_protocol), "off", .help =
     "Connections from `trusted_proxies` begin with a PROXY protocol header, version 1 or 2, that names the client. "
     "No forwarding header then counts."},
    {SERVER("identity", TEXT, identity), "none", "none", .help =
     "The request header in which `trusted_proxies` name the signed-in user, for REMOTE_USER, AUTH_USER and "
     "LOGON_USER. Under IIS's HttpPlatformHandler it is `X-IIS-WindowsAuthToken`."},
    {SERVER("underscore_headers", PATTERN_LIST, underscore_headers), "none", "none", .help =
     "Request headers with `_` in their names that reach PHP. Others are dropped, since PHP cannot tell `_` from `-`."},
    {SERVER("state_dir", PATH, state_dir), "none", "none", .help =
     "A folder where estimates, incidents, automatic certificates and the key for visitors' passes are kept "
     "across restarts."},
    {SERVER("max_header", SIZE, max_header_bytes), "64K", NULL, KIB, MIB,
     "The largest request line and headers, together. Larger ones get 414 or 431."},
    {SERVER("max_body", SIZE, max_body_bytes), "64M", NULL, 1, TIB,
     "The largest request body. A larger one gets 413. PHP's `post_max_size` and `upload_max_filesize` apply as "
     "well."},
    {SERVER("spool_dir", PATH, spool_dir), .help =
     "The folder for temporary files that hold large bodies and replies. By default `/var/tmp`, or on Windows the "
     "user's temporary folder."},
    {SERVER("max_spool", SIZE, max_spool_bytes), "2G", NULL, KIB, 64 * TIB,
     "The most that those files may hold together. On a tmpfs they count as memory, and the limit is lowered."},
    {SERVER("max_connections", COUNT, max_connections), "16384", NULL, 1, MILLION,
     "The most client connections that may be open. At the limit, idle and slow ones are closed first."},
    {SERVER("max_client_websockets", COUNT, max_client_websockets), "256", "off", 1, MILLION,
     "The most WebSockets that one address (for IPv6, one /64) may have open. Beyond it: 429."},
    {SERVER("header_timeout", DURATION, header_timeout_ms), "20s", NULL, 10, HOUR,
     "The time that a client has to send all of a request's headers."},
    {SERVER("idle_timeout", DURATION, idle_timeout_ms), "60s", NULL, 10, DAY,
     "How long a connection is kept open between requests."},
    {SERVER("transfer_timeout", DURATION, transfer_timeout_ms), "30s", NULL, 10, DAY,
     "How long a client may stall while it sends a body or reads a reply."},
    {SERVER("min_rate", SIZE, min_rate_bytes), "500", "off", 1, GIB,
     "The bytes a second that a client must keep up, sending a body or reading a reply."},
    {SERVER("stop_timeout", DURATION, stop_timeout_ms), "30s", NULL, 0, DAY,
     "How long a stopping gate waits for requests in progress."},

    {SITE("root", PATH, settings.root), .help =
     "The folder that is served. Required, unless the site's rules redirect or proxy."},
    {SITE("hosts", HOST_LIST, settings.hosts), "none", "none", .help =
     "The site's host names; a named site needs one. `*.example.org` covers what is below it. Any other host gets "
     "the default site."},
    {SITE("user", TEXT, settings.user), .help =
     "Linux: the account that the site's PHP runs as, and with which its files are read. By default `server.user`."},
    {SITE("like", NAME, settings.like), .help =
     "Another site, whose rules and settings this one starts from, except `hosts`. A named site without `hosts` is "
     "only a template for others."},
    {SITE("front_controller", SITE_FILE, settings.front_controller), "index.php", "off", .help =
     "The script that gets every path that names no file."},
    {SITE("index", FILE_LIST, settings.index), "index.php, index.html", "none", .help =
     "The files that answer for a folder, in this order."},
    {SITE("php_extensions", SUFFIX_LIST, settings.php_extensions), "php", "none", .help =
     "Files that PHP runs."},
    {SITE("static_extensions", SUFFIX_LIST, settings.static_extensions), "none", "none", .help =
     "A missing file of these kinds gets a plain 404 and never reaches the front controller."},
    {SITE("sendfile_roots", PATH_LIST, settings.sendfile_roots), "none", "none", .help =
     "Folders whose files a script may send with X-Sendfile or X-Accel-Redirect."},
    {SITE("rules", PERMISSION, settings.ignores_rule_files), "on", .help =
     "Obeys `.htaccess` and `web.config`: their access restrictions, rewrites and headers."},
    {SITE("rule_file", WORD, settings.rule_file), "auto", ".htaccess, web.config", .help =
     "Which to read in a folder that has both. `auto` is `web.config` on Windows and `.htaccess` on Linux."},
    {SITE("password_roots", PATH_LIST, settings.password_roots), "none", "none", .help =
     "Folders outside the root whose files `AuthUserFile` may name."},
    {SITE("php", NAME, pool_name), "default", .help =
     "The pool that runs the site's scripts: the NAME of a `[php NAME]`."},
    {SITE("value", VARIABLE_SET, settings.ini_values), .help =
     "Sets the php.ini value NAME for this site alone, as in `value.memory_limit = 256M`. It wins over `php.value`."},
    {SITE("certificate", CERTIFICATE, settings.certificate), "none", "none", .help =
     "`auto` gets and renews one for each of `hosts`, and agrees to the authority's terms. Or a PEM file: the "
     "certificate, then its chain."},
    {SITE("key", PATH, settings.key), "none", "none", .help =
     "The certificate's private key, as a PEM file."},
    {SITE("redirect_to_https", SWITCH, settings.redirect_to_https), "off", .help =
     "Answers plain HTTP with a redirect. With `certificate = auto`, the default does so for each host that has one."},
    {SITE("gzip", SWITCH, settings.gzip), "off", .help =
     "Compresses text for clients that accept it."},
    {SITE("cache", DURATION, settings.cache_ms), "off", "off", SECOND, 3650 * DAY,
     "How long browsers may keep static files."},
    {SITE("page_cache", DURATION, settings.page_cache_ms), "off", "off", SECOND, 365 * DAY,
     "Turns the page cache on, and says how long a page that states no lifetime is kept."},
    {SITE("busy_page", PATH, busy_page_path), "none", "none", .help =
     "An HTML file, of 256K at most, to send with the gate's 503s, and as the waiting page. Read at start and on reload."},
    {SITE("error_page", PAGE_SET, error_page_paths), .help =
     "An HTML file to send with the gate's own errors of one status, as in `error_page.404`. PHP's replies are left "
     "as they are."},
    {SITE("type", TYPE_SET, settings.types), .help =
     "The type of static files with the extension NAME, as in `type.gpx = application/gpx+xml`."},
    {SITE("charset", CHARSET, settings.charset), "none", "none", .help =
     "Added to the type of static text files, such as `utf-8`."},
    {SITE("access_log", LOG_TARGET, settings.access_log), .help =
     "Replaces `log.access` for this site."},
    {SITE("error_log", LOG_TARGET, settings.error_log), .help =
     "Replaces `log.error` for PHP's messages and other lines about this site's requests."},
    {SITE("maintenance", SWITCH, settings.maintenance), "off", .help =
     "Answers 503 with Retry-After to all but `maintenance_allow`."},
    {SITE("maintenance_allow", RANGE_LIST, settings.maintenance_allow), "none", "none", .help =
     "Clients that are served during maintenance."},
    {SITE("maintenance_page", PATH, maintenance_page_path), "none", "none", .help =
     "An HTML file to send during maintenance, in place of `busy_page`."},

    {RULE("deny", SWITCH, deny), "off", .help =
     "Answers 403, whatever other rules say."},
    {RULE("php", PERMISSION, forbids_php), "on", .help =
     "`off` forbids running scripts that lie here, as an uploads folder needs."},
    {RULE("serve_private", SWITCH, serves_private), "off", .help =
     "Serves files here that are named like a database, a dump, a log, a backup or a key, and password files."},
    {RULE("priority", SWITCH, priority), "off", .help =
     "When requests must wait, these get every other turn. For checkout or admin pages."},
    {RULE("allow", RANGE_LIST, allow), .help =
     "Only these clients are served; others get 403. By default, everybody."},
    {RULE("block", RANGE_LIST, block), "none", "none", .help =
     "These clients get 403."},
    {RULE("block_agents", PHRASE_LIST, block_agents), "none", "none", .help =
     "A request gets 403 if its User-Agent holds one of these, in any letter case."},
    {RULE("password_file", PATH, password_file), NULL, "off", .help =
     "Asks for a user and a password from this htpasswd file, and sets REMOTE_USER. `off` exempts a subfolder."},
    {RULE("redirect", REDIRECT, redirect), NULL, "off", .help =
     "Redirects to this URL, which gets the query and what follows a plain prefix. 301, unless a status precedes the URL."},
    {RULE("proxy", UPSTREAM, proxy), NULL, "off", .help =
     "Passes requests and WebSockets to this HTTP server, with their path as it came. `off` exempts a subfolder."},
    {RULE("front_controller", SITE_FILE, front_controller), NULL, "off", .help =
     "Replaces `site.front_controller` here. The file is relative to the site's root, as in `blog/index.php`."},
    {ROW(PATH, "pool", NAME, rule.pool_name), .help =
     "Replaces `site.php` here."},
    {RULE("root", PATH, root), "none", "none", .help =
     "Serves what follows the prefix from this folder."},
    {RULE("timeout", DURATION, timeout_ms), NULL, NULL, 10, 30 * DAY,
     "Replaces `php.request_timeout` here."},
    {RULE("max_body", SIZE, max_body_bytes), NULL, NULL, 1, TIB,
     "Replaces `server.max_body` here."},
    {RULE("cache", DURATION, cache_ms), NULL, NULL, SECOND, 3650 * DAY,
     "Replaces `site.cache` here."},
    {RULE("page_cache", DURATION, page_cache_ms), NULL, "off", SECOND, 365 * DAY,
     "Replaces `site.page_cache` here."},
    {RULE("header", HEADER_SET, headers), .help =
     "Sets the header NAME on replies."},

    {POOL("binary", PROGRAM, binary), .help =
     "PHP's executable: a path, or a name to look up. It may be a `php-cgi` or a `php-fpm`. By default `php-cgi`, on PATH "
     "or in the usual places, or else `php-fpm`."},
    {POOL("ini", PATH, ini), "none", "none", .help =
     "A php.ini to use instead of PHP's own."},
    {POOL("value", VARIABLE_SET, ini_values), .help =
     "Sets the php.ini value NAME for the pool, as in `value.memory_limit = 256M`."},
    {POOL("finish_request", SWITCH, finish_request), "off", .help =
     "Gives php-cgi a `fastcgi_finish_request()`, so that a script can end its reply and work on."},
    {POOL("env", VARIABLE_SET, environment), .help =
     "Sets NAME in the workers' environment."},
    {POOL("variable", VARIABLE_SET, variables), .help =
     "Sets NAME in each request's `$_SERVER`."},
    {POOL("backend", BACKEND, backend), "none", "none", .help =
     "A FastCGI server that is already running, such as PHP-FPM. The gate then starts no workers. A host name is "
     "looked up at start and on reload."},
    {POOL("remote_root", TEXT, remote_root), .help =
     "The site's root as the backend sees it, taken literally. By default `site.root`."},
    {POOL("min_workers", COUNT, min_workers), NULL, NULL, 0, 4096,
     "Workers that are kept even when idle or when memory is short; never more than `max_workers`. By default 2 in "
     "`[php]`, and 0 in a named pool, which then starts with its first request."},
    {POOL("max_workers", COUNT, max_workers), "auto", "auto", 1, 4096,
     "The most workers that may run, if memory allows. `auto`: 8 a core, from 64 to 256. With `backend`, a number "
     "keeps that many connections open, so it must not exceed FPM's `pm.max_children`."},
    {POOL("max_requests", COUNT, max_requests), "10000", "off", 1, 1000.0 * MILLION,
     "Requests before a worker is replaced."},
    {POOL("max_age", DURATION, max_age_ms), "24h", "off", 100, 365 * DAY,
     "The age at which a worker is replaced."},
    {POOL("idle_timeout", DURATION, idle_timeout_ms), "30s", NULL, 10, 365 * DAY,
     "How long a worker beyond `min_workers` is kept idle. A pool with no workers stops after ten times as long."},
    {POOL("max_worker_memory", SIZE, max_worker_memory_bytes), "auto", "auto", MIB, TIB,
     "A worker that keeps more private memory than this between requests is replaced. `auto`: above 50M, and only "
     "when the memory is needed."},
    {POOL("max_worker_handles", COUNT, max_worker_handles), "2000", "off", 1, 16 * MILLION,
     "A worker that keeps more handles or file descriptors than this between requests is replaced."},
    {POOL("start_rate", RATE, start_rate), "auto", "auto", 0.01, MILLION,
     "Workers that may be started each second."},
    {POOL("request_timeout", DURATION, request_timeout_ms), "auto", "auto", 10, 30 * DAY,
     "A script that sends nothing for this long is stopped, and its client gets 504. `auto` is 300s, but lets a "
     "write run on until its worker or memory is needed."},

    {PROGRAM("command", TEXT, command), .help =
     "Required. Split into words at blanks outside quotes, without a shell. It starts in its site's root."},
    {PROGRAM("every", DURATION, every_ms), "none", "none", SECOND, 365 * DAY,
     "Runs it at each multiple of this interval on the UTC clock instead, and never beside itself."},
    {ROW(PROGRAM, "site", NAME, program.site_name), "default", .help =
     "The site whose account and root it gets."},
    {PROGRAM("count", COUNT, count), "1", NULL, 0, 256,
     "How many copies run."},
    {PROGRAM("env", VARIABLE_SET, environment), .help =
     "Sets NAME in its environment."},
    {PROGRAM("stop_timeout", DURATION, stop_timeout_ms), "30s", NULL, 0, DAY,
     "How long a copy that was asked to stop may take before it is killed."},
    {PROGRAM("max_memory", SIZE, max_memory_bytes), "auto", "auto", MIB, TIB,
     "A copy that holds more, with its subprocesses, is replaced. `auto`: when it keeps growing and the memory is "
     "needed."},
    {PROGRAM("max_handles", COUNT, max_handles), "2000", "off", 1, 16 * MILLION,
     "A copy whose handles keep growing beyond this is replaced. Connections from the gate do not count."},

    {LIMITER("rate", RATE, rate), "off", "off", 0.001, 10 * MILLION,
     "The token bucket: the most PHP requests a second, from all clients together. More get 503 at once. `priority` "
     "paths have a quarter more to themselves."},
    {LIMITER("burst", COUNT, burst), "100", NULL, 1, 10 * MILLION,
     "The size of the token bucket: requests that may come at once before `rate` applies."},
    {LIMITER("leaky_rate", RATE, leaky_rate), "2", NULL, 0.001, MILLION,
     "The leaky bucket: how many costly requests may start each second from the pressure level on."},
    {LIMITER("leaky_capacity", COUNT, leaky_capacity), "5", NULL, 1, 100000,
     "Requests that may wait in the leaky bucket. More get 503."},
    {LIMITER("pace", CHOICE, pace_all), "costly", "all", .help =
     "Which requests go through the leaky bucket from the pressure level on."},
    {LIMITER("processor", SWITCH, processor), "on", .help =
     "Makes requests wait while the processor is full. Those that wait too long are refused as `busy`."},
    {LIMITER("max_wait", DURATION, max_wait_ms), "3s", NULL, 0, HOUR,
     "The longest wait for memory or a worker; five times that for an upload, and half for a worker in an overload. A new worker "
     "always gets a second to start, and the wait in the leaky bucket is set by its capacity."},
    {LIMITER("max_queue", COUNT, max_queue), "4096", NULL, 0, MILLION,
     "The most requests that may wait for memory, the processor or a worker, besides those whose worker is starting. "
     "0 also turns `processor` off."},
    {LIMITER("unknown_cost", SIZE, unknown_cost_bytes), "auto", "auto", KIB, TIB,
     "What a route is assumed to need until it is measured. `auto`: twice PHP's `memory_limit` (256M if "
     "unlimited, 512M with `php.backend`), at most a quarter of the machine."},
    {LIMITER("waiting_room", SWITCH, waiting_room), "on", .help =
     "In an overload, a browser that cannot enter gets a page that keeps its place in a line, with a cookie. `off`: a "
     "bare 503, and no cookie."},
    {LIMITER("pass_key", TOKEN, pass_key), "none", "none", .help =
     "A secret of 32 characters or more that signs that cookie. Give the same to all gates behind one balancer. "
     "Without it, each gate makes its own."},
    {LIMITER("client_rate", RATE, client_rate), "off", "off", 0.001, MILLION,
     "PHP requests a second from one address (for IPv6, one /64). Beyond it: 429."},
    {LIMITER("client_burst", COUNT, client_burst), "50", NULL, 1, MILLION,
     "Requests that one client may make at once before `client_rate` applies."},
    {LIMITER("read_only_on_leak", SWITCH, read_only_on_leak), "off", .help =
     "While PHP is suspected of leaking memory or handles, methods that write get 503."},
    {LIMITER("leak_hold", DURATION, leak_hold_ms), "60s", NULL, 10, DAY,
     "How long that suspicion lasts after the last sign of a leak."},
    {LIMITER("dry_run", SWITCH, dry_run), "off", .help =
     "Only counts and logs the requests that would wait or be refused. The machine is then not protected."},

    {MEMORY("pressure", THRESHOLD, pressure), "auto", "auto", 1, 64 * TIB,
     "From this threshold, costly requests go through the leaky bucket. `auto`: 80%, but not while 2G are left."},
    {MEMORY("critical", THRESHOLD, critical), "auto", "auto", 1, 64 * TIB,
     "From this threshold, costly requests run one at a time. `auto`: 90%, but not while 512M are left. It wins if "
     "it is reached before `pressure`."},
    {MEMORY("budget", SIZE, budget_bytes), "none", "none", MIB, 64 * TIB,
     "The most that all workers, programs and the page cache together may use. The machine's and the container's limits apply as well."},

    {CACHE("size", SIZE, size_bytes), "auto", "auto", 64 * KIB, TIB,
     "The memory that all kept pages may take. `auto`: 1/32 of the machine, from 4M to 256M."},
    {CACHE("max_page", SIZE, max_page_bytes), "2M", NULL, KIB, 64 * MIB,
     "A larger page is not kept."},
    {CACHE("max_stale", DURATION, max_stale_ms), "1h", "off", SECOND, 365 * DAY,
     "How long an expired page may still be served, while it is being renewed or PHP fails."},
    {CACHE("ignored_parameters", PATTERN_LIST, ignored_parameters),
     "utm_*, fbclid, gclid, gclsrc, gad_*, gbraid, wbraid, dclid, srsltid, msclkid, twclid, ttclid, igshid, yclid, "
     "li_fat_id, mc_cid, mc_eid, mkt_tok, mtm_*, pk_campaign, pk_kwd, _ga, _gl, _hsenc, _hsmi", "none", .help =
     "Query parameters that do not change a page. PHP does not see them when it makes a page to keep."},
    {CACHE("ignored_cookies", PATTERN_LIST, ignored_cookies),
     "_ga, _ga_*, _gid, _gat, _gat_*, _gac_*, _gcl_*, __utm*, __gads, __gpi, __eoi, _fbp, _fbc, _pk_*, _hj*, _clck, "
     "_clsk, _uetsid, _uetvid, _ym_*, _ttp, __hstc, __hssc, __hssrc, sbjs_*, __cf_bm, _cfuvid, cf_clearance, AWSALB*, "
     "ARRAffinity*, wordpress_test_cookie", "none", .help =
     "The same for cookies. A request with any other cookie bypasses the cache."},
    {CACHE("ignored_headers", PATTERN_LIST, ignored_headers),
     "Referer, Via, X-Forwarded-For, X-Original-Forwarded-For, X-Real-IP, X-Client-IP, True-Client-IP, "
     "CF-Connecting-IP*, CF-Pseudo-IPv4, CF-Ray, Fastly-Client-IP, Fastly-FF, X-Timer, Fly-Request-Id, "
     "CloudFront-Viewer-Address, X-Sucuri-ClientIP, Incap-Client-IP, Incap-Req-Id, X-Azure-ClientIP, "
     "X-Azure-SocketIP, X-Azure-Ref, X-Azure-JA4-Fingerprint, X-AppGW-Trace-Id, X-Client-Port, CDN-Loop, "
     "CDN-RequestId, Max-Forwards, X-Request-ID, X-Request-Start, X-Amzn-Trace-Id, X-Amz-Cf-Id, "
     "X-Cloud-Trace-Context, X-ARR-LOG-ID, X-Original-URL, X-Varnish, traceparent, tracestate", "none", .help =
     "The same for request headers. Any other, except those that every browser sends, gets a copy for each value."},

    {ACME("directory", TOKEN, directory), ACME_DEFAULT_DIRECTORY, .help =
     "The URL of its ACME directory. The default is Let's Encrypt."},
    {ACME("email", TOKEN, email), "none", "none", .help =
     "An address that it may write to."},
    {ACME("ca_file", PATH, ca_file), "none", "none", .help =
     "A PEM file of the certificates to trust when connecting to it, in place of the system's."},

    {STATUS("path", URL_PATH, path), "/status", "off", .help =
     "Where the status page is; `metrics` and `ready` are below it."},
    {STATUS("listen", LISTEN_LIST, listen), "127.0.0.1:8081", "none", .help =
     "Addresses that serve the status pages and nothing else. With `allow` or `token` the default lapses, and the "
     "sites' addresses show the status instead."},
    {STATUS("agent_listen", LISTEN_LIST, agent_listen), "none", "none", .help =
     "Addresses that answer HAProxy's agent check."},
    {STATUS("allow", RANGE_LIST, allow), "none", "none", .help =
     "The only clients that may see the status pages. Without it: anyone who reaches `status.listen`."},
    {STATUS("token", TOKEN, token), "none", "none", .help =
     "A secret that the status pages then require, as `Authorization: Bearer TOKEN` or as a browser's password."},

    {LOG("access", LOG_TARGET, access), "stdout", .help =
     "One line for each request."},
    {LOG("error", LOG_TARGET, error), "stderr", .help =
     "The gate's events, and what PHP writes to stderr."},
    {LOG("format", CHOICE, json), "combined", "json", .help =
     "The format of the access log."},
    {LOG("slow", DURATION, slow_ms), "10s", "off", 10, DAY,
     "A PHP request that runs this long is named in the error log at that moment."},
};
// clang-format on

const size_t settings_count = COUNT_OF(settings_table);

section_kind settings_find_section(str name)
{
    section_kind kind = 0;
    while (kind < SECTION_KINDS && !str_equal_nocase(name, str_from(section_specs[kind].name)))
        kind++;
    return kind;
}

const setting *settings_find(section_kind section, str key)
{
    str rest = key;
    str stem = str_cut(&rest, '.');
    for (const setting *spec = settings_table; spec < settings_table + settings_count; spec++)
        if (spec->section == section && str_equal_nocase(setting_is_set(spec) ? stem : key, str_from(spec->key)))
            return spec;
    return NULL;
}
