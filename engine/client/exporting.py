"""Take a best answer out of a run: as it is, as the files that made it, or ready to merge."""

import contextlib
import io
import shutil
import tarfile
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from teamrace.engine.client.branch_export import export_branch, head_of
from teamrace.engine.client.branch_writer import require_free
from teamrace.engine.client.checkout_patch import for_checkout
from teamrace.engine.client.commit_messages import commit_messages
from teamrace.engine.client.prompter import Prompter
from teamrace.engine.client.proposal import propose, repository_of
from teamrace.engine.client.pull_request import pull_request
from teamrace.engine.client.whole_folder import whole_folder
from teamrace.engine.combining.trials import hash_of
from teamrace.engine.record.kept_files import KeptFiles, list_name
from teamrace.engine.record.results import best_of
from teamrace.engine.record.run_folder import COMBINED, RunFolder
from teamrace.engine.record.state import RunState
from teamrace.engine.scoring.candidate import Candidate
from teamrace.verifiers.common.errors import UserError
from teamrace.verifiers.git import Git
from teamrace.verifiers.patches import Snapshot
from teamrace.verifiers.sandbox.files import FileToolError, Folder
from teamrace.verifiers.sandbox.runner import STATE_FOLDER

_ANSWER_ALONE = "`export --best` gives the answer alone."


def export_answer(folder: RunFolder, state: RunState, best: Candidate) -> tuple[bytes, list[str]]:
    """Return the answer and any remarks. A patch is made to fit the checkout as it is now."""
    answer = folder.answer(best.file, best.sha256)
    if not state.config.is_repository:
        return answer, []
    snapshot = Snapshot(folder.task_copy)
    fitted = for_checkout(Path(state.config.task), snapshot, answer, folder.path / best.file)
    return fitted.patch, [*_accusation(state, best), *fitted.remarks]


def export_proposal(
    folder: RunFolder,
    team: int | None,
    branch: str | None,
    prompter: Prompter,
    *,
    as_scored: bool = False,
    trust: bool = False,
) -> tuple[str, list[str]]:
    """Return a pull request's text and any remarks. With `branch`, make that branch too."""
    state = folder.state()
    state.config = state.config.model_copy(update={"trust": trust})
    best = best_of(folder, state, team)
    repository = repository_of(state)
    if branch is not None:  # It is asked now, since measuring may take long.
        require_free(repository, branch, head_of(repository))
    elif not as_scored and (kept := _description_file(folder, best, repository, "HEAD")).exists():
        return kept.read_text("utf-8"), _accusation(state, best)
    proposal = prompter.with_consent(
        lambda: propose(folder, state, best, prompter.tell, as_scored=as_scored)
    )
    remarks = [*_accusation(state, best), *proposal.remarks]
    text = pull_request(state, proposal)
    if branch is not None:
        remarks += export_branch(repository, proposal, commit_messages(state, proposal), branch)
        kept = _description_file(folder, best, repository, f"refs/heads/{branch}")
        with contextlib.suppress(OSError):  # The run may not be the user's.
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(text, "utf-8")
    return text, remarks


def _description_file(folder: RunFolder, best: Candidate, repository: Path, ref: str) -> Path:
    """A branch's text is kept, since on that branch there is no gain left to measure."""
    commit = Git.of_user(repository).commit_named(ref)
    return folder.path / COMBINED / f"{hash_of(f'{commit} {best.sha256}'.encode())[:12]}.md"


def export_files(folder: RunFolder, state: RunState, best: Candidate, target: Path) -> list[str]:
    """Returns remarks on anything that is missing."""
    answer = folder.answer(best.file, best.sha256)
    remarks = []
    try:
        with whole_folder(target) as draft:
            if state.config.is_repository:
                _write_patched_copy(Snapshot(folder.task_copy), answer, draft)
            elif best.file.endswith(".tar") and not _kept_list(folder, best):
                with tarfile.open(fileobj=io.BytesIO(answer)) as archive:
                    archive.extractall(draft, filter="data")
            else:
                remarks = _write_kept_files(folder, best, answer, Folder(draft))
    except (tarfile.TarError, FileToolError, ValidationError) as error:
        raise UserError(f"The stored files are damaged: {error}", _ANSWER_ALONE) from None
    return [*_accusation(state, best), *remarks]


def _accusation(state: RunState, best: Candidate) -> list[str]:
    if not state.board.is_accused(best):
        return []
    reason = state.board.reviews[best.sha256].reason
    return [f'The review accuses this patch of cheating. The model says: "{reason}"']


def _write_patched_copy(snapshot: Snapshot, patch: bytes, target: Path) -> None:
    if not snapshot.tree.is_dir():
        raise UserError("This run has no copy of the repository.", _ANSWER_ALONE)
    left_out = shutil.ignore_patterns(".git", STATE_FOLDER)
    shutil.copytree(snapshot.tree, target, symlinks=True, ignore=left_out, dirs_exist_ok=True)
    git = Git.of_store(snapshot.store, target).with_fix(_ANSWER_ALONE)
    git.run("apply", "--whitespace=nowarn", given=patch)


def _kept_list(folder: RunFolder, best: Candidate) -> Path | None:
    """The list of its agent's files, if the run has one."""
    listed = (folder.team(best.team) if best.team else folder.path) / list_name(best.number)
    return listed if listed.exists() else None


def _write_kept_files(
    folder: RunFolder, best: Candidate, answer: bytes, target: Folder
) -> list[str]:
    kept, remarks = KeptFiles(files=[], left_out=[]), []
    if listed := _kept_list(folder, best):
        kept = KeptFiles.model_validate_json(listed.read_bytes())
    else:
        remarks.append("The run did not keep that agent's files, so this is the answer alone.")
    hashes = set()
    stored = Folder(folder.team(best.team) if best.team else folder.path)
    for file in kept.files:
        target.write(file.name, stored.read(file.file, file.bytes), executable=file.executable)
        hashes.add(PurePosixPath(file.file).name)
    if best.sha256 not in hashes:
        target.write(f"submitted-{PurePosixPath(best.file).name}", answer)
    if kept.left_out:
        remarks.append(f"These were too large or too many to keep: {', '.join(kept.left_out)}.")
    return remarks
