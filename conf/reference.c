#include "conf/reference.h"

#include "conf/value.h"

static void write_row(const setting *spec, buf *out)
{
    buf_add_format(out, "| `%s%s` | ", spec->key, setting_is_set(spec) ? ".NAME" : "");
    if (spec->initial)
        buf_add_format(out, "`%s` ", spec->initial);
    buf_add(out, STR("| "));
    value_describe(spec, out);
    buf_add_format(out, " | %s |\n", spec->help);
}

void config_write_reference(buf *out)
{
    for (section_kind kind = 0; kind < SECTION_KINDS; kind++) {
        buf_add_format(out, "%s## [%s]\n\n%s\n\n| Key | Default | Takes | Meaning |\n|---|---|---|---|\n",
                       kind == 0 ? "" : "\n", section_specs[kind].name, section_specs[kind].help);
        for (const setting *spec = settings_table; spec < settings_table + settings_count; spec++)
            if (spec->section == kind)
                write_row(spec, out);
    }
}
