"""Settle a repository's commands when the user gave only a goal: recall them, or find them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from teamrace.engine.client.checked_task import CheckedTask
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.threads import run_blocking
from teamrace.tasks.definition.task import Repository
from teamrace.tasks.finding import saved as saving
from teamrace.tasks.finding.chosen_commands import Commands, as_flags
from teamrace.tasks.finding.command_offers import Proposal, shell_line
from teamrace.tasks.finding.saved import Saved
from teamrace.tasks.finding.search import propose
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.common.text import cut_middle

Attempt = Callable[[RunConfig, dict[str, bool]], tuple[RunConfig, CheckedTask]]
"""It tries a whole config, given the answers so far about which files are protected."""

_YES = "--yes (in Python, yes=True)"


class NeedsBenchmarkError(UserError):
    """The user wants an agent to write the benchmark. Whoever can show that work catches this."""

    def __init__(self, repository: Path, commands: Commands) -> None:
        super().__init__(
            f"{repository.name} needs a benchmark for this goal.",
            "`teamrace run` has an agent write one. Or give --score or --time-command.",
        )
        self.repository = repository
        self.commands = commands
        """The build and the check that were found."""


def with_found_commands(
    repository: Path, config: RunConfig, prompter: Prompter, attempt: Attempt
) -> tuple[RunConfig, CheckedTask]:
    """Return the whole config, and its task once that has scored. Only then is anything saved."""
    file = saving.file_for(repository, str(config.goal))
    notes = []
    if saved := saving.recall(file):
        prompter.tell("Trying the commands that were saved for this goal.")
        try:
            whole, checked = _try(saved, config, attempt)
        except UserError as error:
            if _has_own_rules(config):
                advice = f"The other commands are saved in {file}. Delete it to choose again."
                raise UserError(error.cause, f"{error.fix}\n{advice}") from None
            fault = f"The commands saved in {file} no longer work. {cut_middle(error.cause, 1500)}"
            prompter.tell(fault)
            notes.append(fault.partition("\n")[0])
        else:
            saving.save(file, saved.model_copy(update={"is_measure": _answers(checked)}))
            return whole, _noting(checked, saved, config, file)
    proposal = run_blocking(propose(config, confined=config.sandbox, tell=prompter.tell))
    proposal.notes[:0] = notes
    commands = _chosen(proposal, config, prompter)
    if not commands.has_score:
        raise NeedsBenchmarkError(repository, commands)
    whole, checked = _try(Saved(commands=commands), config, attempt)
    saved = Saved(
        goal=str(config.goal),
        commands=commands.model_copy(update={"metric": whole.metric, "minimize": whole.minimize}),
        is_measure=_answers(checked),
    )
    saving.save(file, saved)
    return whole, _noting(checked, saved, config, file)


def _has_own_rules(config: RunConfig) -> bool:
    """Then a failure may be of the user's flags, and is no reason to drop what was saved."""
    about_files = config.protect or config.edit or config.unseen
    return bool(config.commands or config.metric or config.require or about_files)


def _try(saved: Saved, config: RunConfig, attempt: Attempt) -> tuple[RunConfig, CheckedTask]:
    whole = config.model_copy(update=saved.commands.under(config))
    return attempt(whole, dict(saved.is_measure))


def _answers(checked: CheckedTask) -> dict[str, bool]:
    task = checked.ready.task
    assert isinstance(task, Repository)
    return task.choice.parts.answers if task.choice.parts else {}


def _noting(checked: CheckedTask, saved: Saved, config: RunConfig, file: Path) -> CheckedTask:
    flags = (f"  {shell_line(flag)}" for flag in as_flags(saved.commands.under(config)))
    advice = f"They are saved in {file}. A flag wins over them. Delete that file to choose again."
    return replace(checked, found="\n".join(["The race uses these commands:", *flags, advice]))


def _chosen(proposal: Proposal, config: RunConfig, prompter: Prompter) -> Commands:
    if offer := prompter.choose_commands(proposal):
        return offer.commands
    first = proposal.offers[0]
    if prompter.says_yes and not proposal.doubt:
        prompter.tell(f"{proposal.text}\nChosen: {first.title}.")
        return first.commands
    lines = ["The repository has no scoring command yet, and nobody can be asked.", proposal.text]
    for offer in proposal.offers:
        if offer.commands.has_score:
            lines += ["", f"{offer.title}:", f"  {_command_line(offer.commands, config, prompter)}"]
    fix = "Run one of those lines."
    if not first.commands.has_score:
        fix = "Give a command that prints the score (--score), or one to time (--time-command)."
    if not proposal.doubt:
        does = "takes the first, and saves it"
        if not first.commands.has_score:
            does = "has an agent write a benchmark, and then races on it"
        fix += f" Or add {_YES}, which {does}."
    raise UserError("\n".join([*lines, "\n"]), fix)


def _command_line(commands: Commands, config: RunConfig, prompter: Prompter) -> str:
    """What the user typed, with the flags that it lacks."""
    settings = commands.under(config)
    typed = prompter.typed_words
    if typed:
        for key, value in list(settings.items()):
            given = getattr(config, key)
            if isinstance(value, list):
                settings[key] = value[len(given) :]
            elif value == given:
                del settings[key]
    start = typed or ["run", config.task, "--goal", str(config.goal)]
    return shell_line(["teamrace", *start, *(word for flag in as_flags(settings) for word in flag)])
