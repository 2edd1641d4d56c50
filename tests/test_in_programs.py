"""A port inside graphs, mixed precision, the predictor and training loops."""

import json
import os
import re
import socket
import subprocess
from pathlib import Path

import pytest

import porter
from tests.marks import long

SCRIPTS = Path(__file__).parent / "in_programs"
SITUATIONS = re.findall(r"^def test_(\w+)", (SCRIPTS / "situations.py").read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    source = Path(__file__).parent / "fixtures" / "training"
    result = porter.convert(source, tmp_path_factory.mktemp("training") / "port")
    forms = {each.name: each.form for each in result.manifest.autograd_functions}
    assert result.complete
    assert {name for name in forms if forms[name] == "native"} == {"Native", "Pair", "Noisy"}
    return result.folder


@pytest.fixture(scope="module")
def environment(port):
    return {**os.environ, "PORTER_CACHE": str(port.parent / "cache")}


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


@long
def test_two_processes_train_from_a_cold_cache(port, environment, paddle_python):
    addresses = [free_address(), free_address()]
    shared = {"PADDLE_TRAINER_ENDPOINTS": ",".join(addresses), "PADDLE_TRAINERS_NUM": "2"}
    shared |= {**environment, "PADDLE_DISTRI_BACKEND": "gloo", "GLOO_SOCKET_IFNAME": "lo"}
    processes = [
        subprocess.Popen(
            [paddle_python, SCRIPTS / "parallel.py", port],
            env={**shared, "PADDLE_TRAINER_ID": str(rank), "PADDLE_CURRENT_ENDPOINT": address},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank, address in enumerate(addresses)
    ]
    try:
        lines = [process.communicate(timeout=400)[0].splitlines()[-1:] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert lines == [["[2.0, 4.0]"]] * 2


@pytest.fixture(scope="module")
def outcomes(port, environment, paddle_python):
    command = [paddle_python, SCRIPTS / "situations.py", port]
    done = subprocess.run(command, env=environment, cwd=port.parent, capture_output=True, text=True)
    lines = [line for line in done.stdout.splitlines() if line.startswith('["')]
    return dict(map(json.loads, lines)), done.stderr[-3000:]


@pytest.mark.parametrize("name", SITUATIONS)
def test_situation(name, outcomes):
    problems, log = outcomes
    assert problems.get(name, log) == ""
