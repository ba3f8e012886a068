import contextlib
import csv
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.processes import teamrace
from teamrace.engine.analysis.evidence import Evidence, gather
from teamrace.engine.analysis.report import make_report
from teamrace.engine.analysis.samples import Sample
from teamrace.engine.analysis.score_files import read_scores
from teamrace.tui.report import content
from teamrace.verifiers.common.errors import UserError

CLEAN = "team_size,score\n1,2.5\n1,1004\n5,-0.125\n"


def read(tmp_path, data, goal=None, floor=None):
    (tmp_path / "scores.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_scores(tmp_path / "scores.csv", goal, floor)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Résultats;\r\n;\r\nTeam Size;SCORE\r\n1;2,5\r\n;\r\n1;1.004,0\r\n5;-0,125\r\n",
        "sep=;\nscore; team_size ;note\n2.5;1\n1,004;1.0;x\n\u22120.125;5\n",
        'team_size,score,\n1,"2,5",\n1,1004,\n5,"-0,125",\n\n',
        "team_size,score\n1,2.5\nteam_size,score\n1,1.004E+03\n5,-.125",
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, data):
    assert read(tmp_path, data) == ([Sample(1, 2.5), Sample(1, 1004), Sample(5, -0.125)], None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"Résultats\n{CLEAN}".encode("cp1252"), "is not UTF-8 text. Save it as UTF-8"),
        ("team_size;score\n1;1,234", 'line 2, "1,234" could mean two numbers'),
        ("team_size,score\n1,2,5", "line 2 has more cells"),
        ("team_size,score\n1,nan", "not a finite number"),
        ("team_size,score\nTotal,7", 'the team size is "Total"'),
        ("team_size,score,status\n1,2,lots", "Did you mean lost"),
        ("team_size,score,goal\n1,2,max\n1,2,min", "line 3, the goal"),
        ("team_size,score,goal\n1,,min", "Give --floor"),
        ("size,result\n1,2", "no header"),
        ("team_size,score\n", "no scores"),
        ("x" * (17 << 20), "over the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


@given(
    st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=8), st.sampled_from(",;\t"), st.booleans()
)
def test_a_score_is_read_exactly_or_refused(scores, delimiter, has_commas):
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter)
    writer.writerows(
        [["team_size", "score"], *([1, repr(s).replace(".", ".,"[has_commas])] for s in scores)]
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(*[UserError] * has_commas):
        assert [sample.score for sample in read(Path(folder), text.getvalue())[0]] == scores


@pytest.mark.slow
def test_failures_count_as_the_floor_and_lost_or_helped_teams_are_left_out(tmp_path):
    rows = [
        "1,2,ok",
        "1,4,",
        "1,5,OK",
        "1,7,ok",
        "1,,no_answer",
        "1,0,lost",
        "1,0,helped",
        "5,3,ok",
    ]
    (file := tmp_path / "scores.csv").write_text("\n".join(["team_size,score,status", *rows]))
    report = json.loads(
        teamrace("report", file, "--agents", 5, "--minimize", "--floor", 9, "--json").stdout
    )
    solo = report["sizes"][0]
    assert (solo["samples"], solo["failures"], report["left_out"]) == (
        5,
        1,
        {"lost": 1, "helped": 1},
    )
    assert [solo["expected_best"][k] for k in "125"] == pytest.approx([5.4, 3.7, 2])
    assert solo["interval"][0] < 2 < solo["interval"][1]
    assert solo["normal_model"] < solo["mean"]
    assert (report["recommended_team_size"], report["recommendation_is_clear"]) == (1, False)


@pytest.mark.parametrize(
    ("rows", "floor", "counted"),
    [
        ("1,250,min,ok\n1,0,min,failed", 9999, 9999),
        ("1,250,min,ok\n1,0,min,failed", None, 250),
        ("1,-9,max,\n1,,max,", None, -9),
    ],
)
def test_a_failure_never_counts_as_better_than_a_valid_score(tmp_path, rows, floor, counted):
    samples, _ = read(tmp_path, f"team_size,score,goal,status\n{rows}", floor=floor)
    assert samples[1].score == counted


def test_a_few_equal_scores_prove_nothing():
    report = make_report(Evidence([Sample(1, 0)] * 4 + [Sample(2, 1)] * 2), None)
    assert not report.advice.is_clear
    assert report.pools[0].interval is None


def advice(lead, samples, goal="max", seed=0):
    rng, sign = np.random.default_rng(seed), 1 if goal == "max" else -1
    pools = [
        Sample(size, sign * score)
        for size, mean in ((1, 0), (10, 1.3 + lead))
        for score in rng.normal(mean, 1, samples)
    ]
    return make_report(Evidence(pools, goal), 20)


@pytest.mark.parametrize("goal", ["max", "min"])
def test_it_recommends_the_better_size_or_says_how_many_samples_it_lacks(goal):
    assert "Recommended: 2 teams of 10" in content.verdict(advice(2, 200, goal))
    assert "Recommended: 20 teams of 1" in content.verdict(advice(-2, 200, goal))
    unsure = advice(0.5, 20, goal)
    assert "cannot tell" in content.verdict(unsure)
    assert unsure.advice.more_samples >= 10


def test_level_sizes_are_seldom_called_clear():
    assert sum(advice(0, 40, seed=seed).advice.is_clear for seed in range(60)) <= 6


@pytest.mark.slow
def test_the_page_stands_alone_and_keeps_text_as_text(tmp_path):
    arm = '"<script>alert(1)</script>[/x]"'
    (file := tmp_path / "<b>.csv").write_text(
        f"team_size,score,arm,dollars\n1,2,,1\n1,3,,1\n2,4,{arm},2\n"
    )
    printed = teamrace("report", file, "--html", tmp_path / "report.html").stdout
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(text in page for text in ("<script", "<b>", "src=", "href="))
    assert page.count("<figure>") == 3
    assert "by dollars" in printed
    assert "[/x]" in printed
    assert "overwrite" in teamrace("report", file, "--html", file).stderr
    (own := tmp_path / "index.html").write_text("<!doctype html><title>Mine</title>")
    assert "overwrite" in teamrace("report", file, "--html", own).stderr
    assert own.read_text() == "<!doctype html><title>Mine</title>"
    assert teamrace("report", file, "--html", tmp_path / "report.html").returncode == 0


def test_a_missing_source_is_named(tmp_path):
    with pytest.raises(UserError, match="Cannot read"):
        gather([str(tmp_path / "absent.csv")])
