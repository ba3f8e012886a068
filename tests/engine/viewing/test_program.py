"""Which of an agent's commands made its answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamrace.engine.models.protocol import ToolCall
from teamrace.engine.viewing.program import choose_program

SOURCES = {
    "solve.py": "from moves import swap\njson.dump(best, open('answer.json', 'w'))\n",
    "moves.py": "def swap(): ...\n",
    "check.py": "print(len(json.load(open('answer.json'))))\n",
    "anneal.c": 'fprintf(fopen("answer.json", "w"), "{}");\n',
}
SOLVER = ["solve.py", "moves.py"]
INLINE = "python - <<'EOF'\njson.dump(1, open('answer.json', 'w'))\nEOF"
BY_HAND = ToolCall(id="", name="write_file", arguments={"path": "./answer.json"})


def calls(*commands):
    return [
        each if each is BY_HAND else ToolCall(id="", name="shell", arguments={"command": each})
        for each in commands
    ]


@pytest.mark.parametrize(
    ("commands", "chosen", "files"),
    [
        (["python solve.py"], 0, SOLVER),
        (["python solve.py 1", "timeout 9 python3 solve.py 2"], 1, SOLVER),
        (["python solve.py", "python check.py", "cat solve.py", "ls"], 0, SOLVER),
        (["python solve.py", "python -c 'print(open(\"answer.json\").read())'"], 0, SOLVER),
        (["python solve.py", "gcc anneal.c -o anneal", "./anneal"], 2, ["anneal.c"]),
        (["python solve.py", INLINE], 1, []),
        (["python check.py"], 0, ["check.py"]),
        ([BY_HAND, "python solve.py"], 1, SOLVER),
    ],
)
def test_the_program_that_wrote_the_answer_is_chosen(commands, chosen, files):
    program = choose_program(calls(*commands), ["answer.json"], SOURCES)
    assert (program.command, [*program.files]) == (commands[chosen], files)


@pytest.mark.parametrize(
    "commands", [[], ["ls", "python --version"], ["python solve.py", BY_HAND, "python check.py"]]
)
def test_an_answer_that_the_agent_wrote_itself_has_no_program(commands):
    assert choose_program(calls(*commands), ["answer.json"], SOURCES) is None


def test_a_file_that_the_command_writes_is_shown_once():
    command = f"cat > solve.py <<'EOF'\n{SOURCES['solve.py']}EOF\npython solve.py"
    program = choose_program(calls(command), ["answer.json"], SOURCES)
    assert not program.is_inline
    assert program.short_command == "cat > solve.py <<'EOF'\n…\nEOF\npython solve.py"


@given(st.text(), st.text(min_size=1))
def test_any_command_and_file_name_can_be_read(arguments, stem):
    command = f"python -c {arguments}"
    assert choose_program(calls(command), [stem], {f"{stem}.py": arguments}).command == command


def test_a_teammate_s_file_of_the_same_name_is_shown_only_if_it_is_named():
    sources = {"posts/1/solve.py": "theirs", "solve.py": "own"}
    assert [*choose_program(calls("python solve.py"), [], sources).files] == ["solve.py"]
    assert "posts/1/solve.py" in choose_program(calls("python posts/1/solve.py"), [], sources).files
