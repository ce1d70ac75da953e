"""[program] sections: starting, restarting, reloading and stopping."""

import os
import re
import signal

import pytest
from harness import is_running, wait_until
from harness.customers import Customer, needs_root
from harness.programs import PHP, program, running_pid, wait_for_program

# Blocks until the test lets go, whatever signals come.
HELD = f"""command = {PHP} -r "pcntl_signal(SIGTERM, SIG_IGN); require 'index.php';"\nenv.HTTP_X_STEPS = hold\n"""


def test_it_gets_its_words_root_and_variables_and_logs_through_the_gate(gate):
    gate.write("my tools/say", '#!/bin/sh\npwd; printf "<%s>" "$@" "$COLOUR"; echo; echo oops >&2; sleep 600').chmod(
        0o755
    )
    command = r""" "my tools/say" 'a b' "--queue=x ; y" C:\new $HOME "" """
    gate.start(config=f"[program say]\ncommand = {command}\nenv.COLOUR = red\n")
    gate.wait_for_log("program say says: oops")
    assert f"says: {gate.root}\n" in gate.error_log()
    assert r"says: <a b><--queue=x ; y><C:\new><$HOME><><red>" in gate.error_log()
    assert "oops" not in str(gate.status("events"))

    row = wait_for_program(gate, "say", lambda row: row["held_bytes"])
    assert (row["state"], row["running"], row["starts"], row["server"]) == ("running", 1, 1, False)
    assert 'phpgate_program_copies{program="say"} 1\n' in gate.get("/status/metrics").text
    for command in ("status", "report"):
        assert re.search(r"^running +1 .* say$", gate.control(command).stdout, re.MULTILINE)


def test_failures_are_followed_by_growing_pauses_and_leave_the_site_up(gate):
    gate.start(config='[program bad]\ncommand = sh -c "exit 3"\n[program absent]\ncommand = no-such-tool\n')
    wait_for_program(gate, "bad", lambda row: row["failures"] >= 4)
    gate.wait_for_log(r"(program bad exited[^$]*?){4}")
    pauses = [float(s) for s in re.findall(r"bad exited with code 3; it starts again in (\S+) s", gate.error_log())]
    # Each is double the last, less up to a quarter of jitter.
    assert 0.07 <= pauses[0] <= 0.1 and 0.15 <= pauses[1] <= 0.2 and 0.3 <= pauses[2] <= 0.4 and 0.6 <= pauses[3] <= 0.8
    assert "no-such-tool is not on PATH" in program(gate, "absent")["last_end"]
    assert gate.get("/hello.php").status == 200


def test_a_reload_touches_only_what_it_changes_and_a_recycle_restarts_all(gate):
    def settings(**commands):
        return "".join(f"[program {name}]\ncommand = sleep {rest}\n" for name, rest in commands.items())

    # One copy at first: of several that start together, the status gives whichever pid is known first.
    gate.start(config=settings(same=600, changed=600, dropped=600, counted=600))
    before = {name: running_pid(gate, name) for name in ("same", "changed", "dropped", "counted")}
    assert gate.reload(settings(same=600, changed=600, dropped=600, counted="600\ncount = 3")).returncode == 0
    wait_for_program(gate, "counted", lambda row: row["running"] == 3)
    assert gate.reload(settings(same="600\nstop_timeout = 5s", changed=601, counted=600, added=600)).returncode == 0
    running_pid(gate, "changed", other_than=before["changed"])
    running_pid(gate, "added")
    wait_until(lambda: not program(gate, "dropped"), "the dropped program to go")
    assert not is_running(before["changed"]) and not is_running(before["dropped"])
    assert wait_for_program(gate, "counted", lambda row: row["running"] == 1)["pid"] == before["counted"]
    assert running_pid(gate, "same") == before["same"]

    assert gate.control("recycle").returncode == 0
    running_pid(gate, "same", other_than=before["same"])
    assert program(gate, "same")["failures"] == 0


def test_a_job_may_end_before_its_successor_starts_or_the_gate_stops(gate):
    gate.start(config=f"[program queue]\n{HELD}")
    first = gate.next_held()
    gate.control("recycle")
    assert wait_for_program(gate, "queue", lambda row: row["state"] == "stopping")["starts"] == 1
    first.release("mark first")
    second = gate.next_held()
    gate.ask_to_stop()
    gate.wait_for_log("program queue is asked to stop: the gate is stopping")
    second.release("wait 200; mark second")
    gate.wait_for_exit()
    assert gate.marks() == ["first", "second"]


def test_one_that_does_not_stop_is_killed(gate):
    gate.start(config=f"[program deaf]\n{HELD}stop_timeout = 100ms\n")
    gate.next_held()
    gate.stop()
    assert "program deaf is killed: it has not stopped within program.stop_timeout" in gate.error_log()


def test_it_dies_with_its_subprocesses_when_the_gate_is_killed(gate):
    gate.start(config='[program pair]\ncommand = sh -c "sleep 600 & echo ready; sleep 600"\n')
    gate.wait_for_log("pair says: ready")
    gate.expected_exit = -signal.SIGKILL
    os.kill(gate.pid, signal.SIGKILL)
    gate.wait_for_exit()


def test_a_timed_program_never_runs_beside_itself_and_a_recycle_lets_it_finish(gate):
    gate.start(config=f"[program cron]\n{HELD}every = 1s\n")
    first = gate.next_held()
    gate.control("recycle")
    gate.wait_for_log("program cron is still running at its next time")
    row = program(gate, "cron")
    assert (row["starts"], row["state"], row["every_s"]) == (1, "running", 1)
    first.release()
    assert gate.next_held().pid != first.pid
    assert program(gate, "cron")["last_end"] == "exited with code 0"


def test_what_a_timed_run_leaves_behind_is_counted_and_finishes_while_later_runs_start(gate):
    gate.write("run.sh", f"mkdir ../once || exit 0\n({PHP} index.php; echo finished) &")
    gate.start(config="[program cron]\ncommand = sh run.sh\nenv.HTTP_X_STEPS = grow 40; hold\nevery = 1s\n")
    task = gate.next_held()
    gate.control("recycle")
    wait_for_program(gate, "cron", lambda row: row["starts"] >= 2 and row["held_bytes"] > 40 << 20)
    task.release()
    gate.wait_for_log("program cron says: .*finished")
    assert wait_for_program(gate, "cron", lambda row: not row["running"])["failures"] == 0


@pytest.mark.parametrize("ending", ["asked", "deaf", "gate killed"])
def test_what_a_timed_run_leaves_behind_ends_with_the_gate(gate, ending):
    handler = "" if ending == "deaf" else "echo asked; exit"
    gate.write("task.sh", f"trap '{handler}' TERM; echo task $$; sleep 600 & wait")
    gate.start(config="[program cron]\ncommand = setsid -f sh task.sh\nevery = 1s\nstop_timeout = 1s\n")
    gate.wait_for_log("says: task")
    if ending == "gate killed":
        gate.expected_exit = -signal.SIGKILL
        os.kill(gate.pid, signal.SIGKILL)
        gate.wait_for_exit()
    else:
        gate.stop()
        assert ("cron is killed" if ending == "deaf" else "says: asked") in gate.error_log()
    tasks = re.findall(r"says: task (\d+)", gate.error_log())
    wait_until(lambda: not any(is_running(int(pid)) for pid in tasks), "the tasks to end")


def test_a_program_that_daemonizes_leaves_nothing_behind(gate):
    gate.write("daemon.sh", "echo $(setsid -f sh -c 'echo daemon $$; exec sleep 600 >&-')")
    gate.start(config="[program daemon]\ncommand = sh daemon.sh\n")
    gate.wait_for_log("daemon exited with code 0")
    assert not is_running(int(re.findall(r"says: daemon (\d+)", gate.error_log())[0]))


def test_a_flood_of_output_with_control_bytes_stays_text_and_leaves_the_site_up(gate):
    gate.write("flood.sh", r"""exec yes "$(printf 'a\033[2Jb')" """)
    gate.start(config="[program flood]\ncommand = sh flood.sh\n")
    gate.wait_for_log("program flood says: a.*b")
    assert gate.get("/hello.php").status == 200
    assert "\033" not in gate.error_log()


def test_it_is_replaced_for_its_size_or_for_handles_that_keep_growing(gate):
    opener = f"""{PHP} -r "while ($files[] = fopen('/dev/null', 'r')) usleep(10000);" """
    gate.start(
        config=f"[program large]\ncommand = {PHP} index.php\nenv.HTTP_X_STEPS = program grow 40, wait 600000\n"
        f"max_memory = 30M\n[program opener]\ncommand = {opener}\nmax_handles = 50\n"
    )
    gate.wait_for_log("program large is asked to stop: it holds more than program.max_memory")
    gate.wait_for_log("program opener is asked to stop: its handles keep growing")
    wait_for_program(gate, "opener", lambda row: row["replacements"] and row["starts"] > 1)


@needs_root
def test_it_runs_as_its_sites_account_and_can_be_asked_to_stop(gate):
    Customer(gate)
    customer = Customer(gate, "daemon")
    customer.write("job.sh", "trap 'echo asked; exit' TERM; echo $(id -un) in $(pwd); sleep 600 & wait")
    gate.start("server.user=www-data", config=f"{customer.config}[program job]\nsite = daemon\ncommand = sh job.sh\n")
    gate.wait_for_log(f"program job says: daemon in {customer.root}$")
    wait_for_program(gate, "job", lambda row: row["held_bytes"])
    gate.stop()
    assert "program job says: asked" in gate.error_log()
