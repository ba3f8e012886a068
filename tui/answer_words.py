"""Whose an answer is, and how it was found."""

from teamrace.engine.record.state import RunState
from teamrace.engine.viewing.program import Program, is_code
from teamrace.engine.viewing.shown_answers import Answer


def author(answer: Answer) -> str:
    if verdict := answer.verdict:
        return f"team {verdict.team}, a{verdict.agent}, #{verdict.submission}"
    return "the head start" if answer.is_head_start else "the combined changes"


def how_found(state: RunState, answer: Answer, program: Program | None) -> str:
    """A sentence that goes before the program, or in its place."""
    if answer.is_head_start and state.task.head_start:
        return f"It is the best of the run {state.task.head_start.run}, whose story has the rest."
    if is_code(answer.file) or not answer.verdict:
        return "The answer is itself the program."
    who = f"Agent {answer.verdict.agent} of team {answer.verdict.team}"
    if not program:
        return f"{who} gave this answer, and its last turns show no program that made it."
    return f"{who} ran this before it submitted the answer."


def program_parts(program: Program) -> list[tuple[str, str, str]]:
    """For the command and then each file: a heading, a name that gives its language, and text."""
    command = program.command if program.is_inline else program.short_command
    files = [(name, name, text) for name, text in program.files.items()]
    return [("The command", "command.sh", command), *files]
