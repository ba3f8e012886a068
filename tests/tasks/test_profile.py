"""Where a benchmark's time goes."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.processes import need
from support.tasks import write_repository
from teamrace.tasks.definition.choice import TaskChoice
from teamrace.tasks.loading.catalogue import choose_task
from teamrace.tasks.preparing.noise import Baseline
from teamrace.tasks.preparing.profiling import stacks
from teamrace.tasks.preparing.profiling.profile import summarise
from teamrace.tasks.preparing.ready import make_ready

TRACES = """Type: cpu
-----------+-------------------------------------------------------
     1.20s   strconv.ParseFloat /usr/lib/go/src/strconv/atof.go
             example.com/p.digits /w/p.go (inline)
             example.com/p.Parse /w/p.go
             example.com/p.BenchmarkParse /w/p_test.go
-----------+-------------------------------------------------------
     400ms   example.com/p.Parse /w/p.go
-----------+-------------------------------------------------------
     400ms   example.com/p.BenchmarkParse /w/p_test.go
-----------+-------------------------------------------------------
"""
PERF = """
  300000000      55d0e9861d9 p::parse::h0123456789abcdef (/w/target/release/bench)
  100000000      7ff00e9861b3 malloc (/usr/lib/libc.so.6)
  900000000      7ff00e9861b3 [unknown] (/usr/bin/cargo)
"""


def test_a_library_s_time_goes_to_the_function_that_called_it():
    profile = summarise(stacks.from_pprof(TRACES), Path("/w"), {"p.go"})
    assert profile.table == " 75% p.digits in p.go\n 25% p.Parse in p.go (100% with its calls)"
    assert profile.share == pytest.approx(0.8)


def test_python_s_busiest_lines_are_named():
    seconds = {
        "f\t/w/p.py\t7": 0.75,
        "g\t/usr/re.py\t1\nf\tp.py\t9": 0.2,
        "f\tp.py\t2": 0.05,
        "": 1,
    }
    profile = summarise(stacks.from_python(json.dumps(seconds)), Path("/w"), {"p.py"})
    assert profile.table == "100% f in p.py, 75% at line 7, 20% at line 9"
    assert profile.share == pytest.approx(0.5)


def test_perf_knows_functions_but_not_whose_they_are():
    profile = summarise(stacks.from_perf(PERF), Path("/w"), None)
    assert profile.table == " 75% p::parse in target/release/bench\n 25% malloc in libc.so.6"
    assert profile.share is None
    assert not summarise(stacks.from_perf(PERF), Path("/elsewhere"), None)


@given(
    st.sampled_from([stacks.from_python, stacks.from_node, stacks.from_pprof, stacks.from_perf]),
    st.sampled_from([TRACES, PERF, '{"f\\t/w/p.go\\t3": 1.5}', '{"nodes": [], "samples": [1]}']),
    st.integers(0, 400),
    st.text(max_size=5),
)
def test_spoiled_output_is_a_value_error_at_worst(read, text, place, inserted):
    with contextlib.suppress(ValueError):
        summarise(read(text[:place] + inserted + text[place + 1 :]), Path("/w"), {"p.go"})


async def profile_of(folder, command):
    choice = TaskChoice(task=str(folder), goal="-", time_command=command, edit=["lib.*"])
    return await make_ready(choose_task(choice)).profile(Baseline(timed=True, seconds=1))


@pytest.mark.slow
async def test_node_is_profiled_and_a_failure_gives_no_profile(tmp_path):
    need(shutil.which("node"), "Install Node.js.")
    library = (
        "exports.spin = function spin() {"
        "  while (process.cpuUsage().user < 4e5) for (let i = 0; i < 1e5; i++); }"
    )
    folder = write_repository(tmp_path, {"lib.js": library, "bench.js": "require('./lib').spin()"})
    assert "spin in lib.js" in await profile_of(folder, "node bench.js")
    assert await profile_of(folder, 'node bench.js && test -z "$NODE_OPTIONS"') == ""
