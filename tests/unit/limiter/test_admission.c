#include "tests/unit/limiter/taught_world.h"

#include <criterion/criterion.h>

Test(tokens, let_a_burst_through_and_then_the_rate)
{
    world *w = world_open(4096);
    w->settings.rate = 2;
    w->settings.burst = 10;
    world_apply(w);
    world_ask_many(w, page, 30);
    cr_assert_eq(world_count(w, page.path, VISIT_REFUSED), 20);
    world_pass(w, 1000);
    world_ask_many(w, page, 5);
    cr_assert_eq(world_count(w, page.path, VISIT_REFUSED), 23);
    cr_assert_eq(w->visits[34].reason, REFUSAL_RATE);
    cr_assert_neq(world_ask(w, (order){"/cart", 2, 20, .priority = true})->fate, VISIT_REFUSED);
    world_close(w);
}

Test(tokens, are_clamped_by_a_reload)
{
    world *w = world_open(4096);
    w->settings.rate = 1;
    world_apply(w);
    w->settings.burst = 2;
    world_apply(w);
    world_ask_many(w, page, 5);
    cr_assert_eq(world_count(w, page.path, VISIT_REFUSED), 3);
    world_close(w);
}

Test(leaky_bucket, paces_and_overflows)
{
    world *w = taught_world(4096);
    w->settings.pace_all = true;
    world_fill(w, 82);
    world_ask_many(w, page, 20);
    cr_assert_eq(world_count(w, page.path, VISIT_REFUSED), 14);
    cr_assert_geq(limiter_retry_after_s(w->gate, REFUSAL_LEAKY_BUCKET, w->now_ms), 3);
    world_pass(w, 3000);
    for (size_t i = 3; i < 8; i++)
        cr_assert_eq(w->visits[i].started_ms - w->visits[i - 1].started_ms, 500);
    cr_assert_eq(w->visits[8].reason, REFUSAL_LEAKY_BUCKET);
    world_close(w);
}

// A client's account fades, so its later request can come with a better rank than its earlier ones were given.
Test(leaky_bucket, takes_equal_requests_in_their_order)
{
    for (uint64_t pause_ms = 100; pause_ms < 1500; pause_ms += 13) {
        world *w = taught_world(4096);
        w->settings.pace_all = true;
        w->settings.leaky_rate = 5;
        w->settings.leaky_capacity = 1;
        world_apply(w);
        world_ask_many(w, export, 20);
        world_pass(w, 1000);
        world_fill(w, 82);
        world_pass(w, pause_ms);
        world_teach(w, page);
        visit *earlier = world_ask(w, page);
        // The clock moves with no dispatch, which would rank the queue too.
        w->now_ms += 30;
        cr_assert_eq(world_ask(w, page)->fate, VISIT_REFUSED, "after %u ms", (unsigned)pause_ms);
        cr_assert_eq(earlier->fate, VISIT_WAITING);
        w->now_ms += 250;
        cr_assert_eq(world_ask(w, page)->fate, VISIT_WAITING, "after %u ms", (unsigned)pause_ms);
        cr_assert_eq(earlier->fate, VISIT_RUNNING);
        world_close(w);
    }
}

Test(leaky_bucket, takes_only_costly_requests_by_default)
{
    world *w = taught_world(4096);
    world_fill(w, 82);
    world_ask_many(w, export, 20);
    world_ask_many(w, page, 20);
    world_pass(w, 100);
    cr_assert_eq(world_count(w, page.path, VISIT_SERVED), 20);
    cr_assert_eq(world_count(w, export.path, VISIT_RUNNING), 1);
    cr_assert_eq(world_count(w, export.path, VISIT_WAITING), 5);
    world_close(w);
}

Test(leaky_bucket, does_not_overflow_on_a_cheap_route_that_is_new)
{
    world *w = world_open(4096);
    world_fill(w, 85);
    world_ask_many(w, page, 30);
    world_pass(w, 200);
    cr_assert_eq(world_count(w, page.path, VISIT_SERVED), 30);
    world_close(w);
}

Test(leaky_bucket, does_not_overflow_on_cheap_requests_that_wait_for_a_worker)
{
    for (unsigned percent = 82; percent <= 92; percent += 10) {
        world *w = world_open(512);
        order plain = {"/plain", 6, 20};
        world_teach(w, plain);
        world_fill(w, percent);
        world_ask_many(w, plain, 30);
        world_pass(w, 1000);
        cr_assert_eq(world_count(w, plain.path, VISIT_SERVED), 30);
        world_close(w);
    }
}

Test(levels, rise_at_once_and_fall_late)
{
    world *w = world_open(1000);
    world_fill(w, 91);
    cr_assert_eq(world_look(w).level, LEVEL_CRITICAL);
    world_fill(w, 89);
    world_pass(w, 1000);
    cr_assert_eq(world_look(w).level, LEVEL_CRITICAL);
    world_pass(w, 3000);
    cr_assert_eq(world_look(w).level, LEVEL_PRESSURE);
    world_fill(w, 50);
    cr_assert_eq(world_look(w).level, LEVEL_PRESSURE);
    world_pass(w, 300);
    cr_assert_eq(world_look(w).level, LEVEL_NORMAL);
    world_close(w);
}

Test(levels, stay_normal_while_a_large_machine_has_gigabytes_left)
{
    world *w = world_open(65536);
    world_fill(w, 95);
    cr_assert_eq(world_look(w).level, LEVEL_NORMAL);
    cr_assert_eq(world_look(w).critical_bytes, 64 * GIB - 512 * MIB);
    world_close(w);
}

Test(levels, critical_passes_what_needs_no_new_memory)
{
    world *w = taught_world(768);
    world_fill(w, 92);
    cr_assert_eq(world_ask(w, page)->fate, VISIT_RUNNING);
    visit *heavy = world_ask(w, export);
    world_pass(w, 3100);
    cr_assert(heavy->fate == VISIT_REFUSED && heavy->reason == REFUSAL_MEMORY);
    world_close(w);
}

Test(dry_run, counts_who_would_have_waited_and_pauses_nobody)
{
    world *w = taught_world(768);
    w->settings.dry_run = true;
    world_apply(w);
    world_ask_many(w, export, 12);
    world_pass(w, 450);
    cr_assert_eq(world_count(w, export.path, VISIT_SERVED), 12);
    cr_assert_eq(world_look(w).excused[REFUSAL_MEMORY], 7);
    cr_assert_eq(world_look(w).pauses, 0);
    world_close(w);
}

Test(crashes, slow_their_own_route_only_and_not_for_long)
{
    world *w = taught_world(4096);
    order crash = {"/crash", 1, 1000};
    for (int i = 0; i < 8; i++) {
        visit *doomed = world_ask(w, crash);
        while (doomed->fate == VISIT_WAITING)
            world_pass(w, 1);
        world_lose(w, doomed, TICKET_CRASHED);
    }
    world_ask_many(w, crash, 5);
    visit *light = world_ask(w, page);
    world_pass(w, 100);
    cr_assert(light->fate == VISIT_SERVED && world_count(w, crash.path, VISIT_RUNNING) == 0);
    world_pass(w, 400);
    cr_assert_eq(world_count(w, crash.path, VISIT_RUNNING), 1);
    world_pass(w, 1600);
    cr_assert_eq(world_count(w, crash.path, VISIT_RUNNING) + world_count(w, crash.path, VISIT_SERVED), 5);
    world_close(w);
}

Test(read_only, lasts_as_long_as_the_suspicion)
{
    world *w = world_open(768);
    w->settings.read_only_on_leak = true;
    world_apply(w);
    uint64_t id = limiter_route_id(&world_ask(w, page)->entry);
    cr_assert_str_eq(limiter_suspect(w->gate, id, LEAK_MEMORY, w->now_ms), "GET /post/*");
    cr_assert_null(limiter_suspect(w->gate, id, LEAK_MEMORY, w->now_ms));
    order post = {"/save", 2, 20, "POST"};
    cr_assert_eq(world_ask(w, post)->reason, REFUSAL_READ_ONLY);
    cr_assert_neq(world_ask(w, page)->fate, VISIT_REFUSED);
    world_pass(w, 60000);
    cr_assert_neq(world_ask(w, post)->fate, VISIT_REFUSED);
    world_close(w);
}
