"""The cache's limit, beside running builds; and progress on a terminal and in a log."""

import fcntl
import os
import pty
import subprocess
import sys
import time

import pytest

from porter.build import cache, driver
from porter.diagnostics import PorterError

DAY = 86400


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTER_CACHE", str(tmp_path))
    for age, name in enumerate("cba", 1):
        use(name)
        os.utime(driver.cache_folder() / f"objects/{name}.lock", (time.time() - age * DAY,) * 2)
    return driver.cache_folder()


def use(name):
    return driver.cached(f"objects/{name}", lambda to: to.write_bytes(bytes(100)))


def kept(folder):
    return "".join(sorted(each.path.name for each in cache.entries(folder)))


def python(script, **options):
    return subprocess.Popen([sys.executable, "-c", script], text=True, **options)


def test_the_least_recently_used_go_first_and_come_back(folder):
    use("a")
    cache.trim(folder, 250, 0)
    assert kept(folder) == "ac"
    assert use("b").read_bytes() == bytes(100)


def test_a_running_porter_keeps_what_it_has_used(folder):
    script = "from porter.build import cache, driver\ncache.hold(driver.cache_folder())\n"
    script += "driver.cached('objects/a', None)\nprint(flush=True)\ninput()"
    with python(script, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        cache.cache(clear=True)
        assert kept(folder) == "a"
        running.communicate("\n")
    cache.cache(clear=True)
    assert kept(folder) == ""


def test_an_installed_ports_build_keeps_its_objects(folder):
    use("a")
    with open(folder / "objects/next.lock", "w") as compiling:
        fcntl.flock(compiling, fcntl.LOCK_EX)
        cache.cache(clear=True)
    assert kept(folder) == "a"


def test_a_run_ends_by_trimming_to_the_limit(folder, monkeypatch, capsys):
    monkeypatch.setenv("PORTER_CACHE_GB", "1e-7")
    script = "from porter.build import staging\nwith staging.environment_checked(): pass"
    assert python(script).wait() == 0 and kept(folder) == "c"
    cache.cache()
    assert "objects" in capsys.readouterr().out
    monkeypatch.setenv("PORTER_CACHE_GB", "plenty")
    with pytest.raises(PorterError, match="PORTER_CACHE_GB"):
        cache.cache()


STEPS = """import time
from porter import progress
with progress.shown({pause}):
    for name in ("[red]a.cu", "b\\x1b.cu"):
        progress.LOG.info("compiling %s", name)
        time.sleep(0.3)
"""


@pytest.mark.parametrize(
    ("pause", "log"), [(0, "compiling [red]a.cu\ncompiling b?.cu\n"), (99, "")]
)
def test_a_log_gets_plain_lines(pause, log):
    assert python(STEPS.format(pause=pause), stderr=subprocess.PIPE).communicate()[1] == log


def test_a_terminal_gets_one_line_that_changes(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    assert python(STEPS.format(pause=0), stderr=terminal).wait() == 0
    shown = os.read(screen, 1 << 16).decode()
    assert "compiling [red]a.cu" in shown and "compiling b?.cu" in shown
    assert shown.count("\n") == 1
