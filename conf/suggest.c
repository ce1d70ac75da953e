#include "conf/suggest.h"

#include "base/number.h"

#define COMPARED_BYTES 32
#define OTHER_SECTION_PENALTY 1

// Names from nginx and PHP-FPM that no spelling distance would lead to ours.
static const struct {
    const char *theirs;
    section_kind section;
    const char *ours;
} foreign_keys[] = {
    {"port,bind,address", SECTION_SERVER, "listen"},
    {"client_max_body_size,post_max_size,upload_max_filesize", SECTION_SERVER, "max_body"},
    {"keepalive_timeout", SECTION_SERVER, "idle_timeout"},
    {"document_root,documentroot,docroot", SECTION_SITE, "root"},
    {"server_name,domain", SECTION_SITE, "hosts"},
    {"ssl_certificate,cert", SECTION_SITE, "certificate"},
    {"ssl_certificate_key", SECTION_SITE, "key"},
    {"pm.max_children,max_children,workers", SECTION_PHP, "max_workers"},
    {"fastcgi_pass", SECTION_PHP, "backend"},
    {"memory_limit,max_execution_time", SECTION_PHP, "ini"},
    {"request_terminate_timeout,fastcgi_read_timeout", SECTION_PHP, "request_timeout"},
};

// Insertions, deletions, changes and swaps of neighbours.
static uint64_t distance(str typed, const char *known_name)
{
    str a = str_first(typed, COMPARED_BYTES);
    str b = str_first(str_from(known_name), COMPARED_BYTES);
    uint8_t edits[COMPARED_BYTES + 1][COMPARED_BYTES + 1] = {{0}};
    for (size_t i = 0; i <= COMPARED_BYTES; i++)
        edits[i][0] = edits[0][i] = (uint8_t)i;
    for (size_t i = 1; i <= a.len; i++) {
        for (size_t j = 1; j <= b.len; j++) {
            char letter = ascii_lower(a.data[i - 1]);
            uint64_t best = least(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = least(best, edits[i - 1][j - 1] + (letter != b.data[j - 1]));
            if (i > 1 && j > 1 && letter == b.data[j - 2] && ascii_lower(a.data[i - 2]) == b.data[j - 1])
                best = least(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a.len][b.len];
}

const setting *suggest_setting(section_kind section, str key)
{
    for (size_t i = 0; i < COUNT_OF(foreign_keys); i++)
        if (str_lists(str_from(foreign_keys[i].theirs), key))
            return settings_find(foreign_keys[i].section, str_from(foreign_keys[i].ours));

    const setting *nearest = settings_table;
    uint64_t best = UINT64_MAX;
    for (const setting *spec = settings_table; spec < settings_table + settings_count; spec++) {
        bool is_prefix = setting_is_set(spec) && str_starts_nocase(key, str_from(spec->key));
        uint64_t edits = is_prefix ? 1 : distance(key, spec->key);
        uint64_t score = 2 * edits + (spec->section == section ? 0 : edits + OTHER_SECTION_PENALTY);
        if (score < best) {
            best = score;
            nearest = spec;
        }
    }
    return nearest;
}

section_kind suggest_section(str name)
{
    section_kind nearest = 0;
    for (section_kind kind = 1; kind < SECTION_KINDS; kind++)
        if (distance(name, section_specs[kind].name) < distance(name, section_specs[nearest].name))
            nearest = kind;
    return nearest;
}
