"""The places where programs keep a user's keys and logins. No task's own file is granted one."""

import os
from pathlib import Path

from teamrace.verifiers.common.app_folders import settings_folder

_IN_HOME = """
    .ssh .gnupg .aws .azure .kube .docker .oci .pki .password-store .ray
    .codex/auth.json .claude/.credentials.json .pi/agent/auth.json
    .netrc .git-credentials .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .condarc .vault-token .s3cfg
    .cargo/credentials .cargo/credentials.toml .gem/credentials .gradle/gradle.properties
    .m2/settings.xml .m2/settings-security.xml .terraform.d .kaggle .huggingface .pip .mozilla
    .cache/huggingface/token .cache/huggingface/stored_tokens .local/share/keyrings
    .bash_history .zsh_history Library/Keychains Library/Cookies Library/Safari
"""
_IN_APPLICATION_SUPPORT = "Google/Chrome Chromium BraveSoftware Firefox pip pypoetry sops"
_IN_CONFIG = """
    gcloud gh glab-cli hub git/credentials rclone pip sops op containers kaggle github-copilot
    google-chrome chromium BraveSoftware
"""
_IN_SYSTEM = "/etc/shadow /etc/ssh /etc/ssl/private /run/secrets"
_NAMES = frozenset({".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store"})
"""These hold credentials wherever they are, as in a backup or another user's home."""
_MOVED_BY = "GNUPGHOME KUBECONFIG DOCKER_CONFIG AWS_SHARED_CREDENTIALS_FILE CLOUDSDK_CONFIG"


def credential_places() -> list[Path]:
    """With links followed, since a place may be a link into a folder of dotfiles."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    places = [Path.home() / name for name in _IN_HOME.split()]
    places += [config / name for name in _IN_CONFIG.split()]
    support = Path.home() / "Library/Application Support"
    places += [support / name for name in _IN_APPLICATION_SUPPORT.split()]
    places += [Path(name) for name in _IN_SYSTEM.split()]
    places += [Path(os.environ[name]) for name in _MOVED_BY.split() if os.environ.get(name)]
    places += [Path("/proc"), settings_folder()]  # They hold variables, and the user's answers.
    return [Path(os.path.realpath(place)) for place in places]


def is_credential(path: Path, places: list[Path]) -> bool:
    real = Path(os.path.realpath(path))
    return not _NAMES.isdisjoint(real.parts) or any(map(real.is_relative_to, places))


def credentials_in(path: Path, places: list[Path]) -> Path | None:
    """The path itself if it is among credentials, or else the first that it holds."""
    if is_credential(path, places):
        return path
    real = Path(os.path.realpath(path))
    held = [place for place in places if place.is_relative_to(real)]
    held += [real / name for name in sorted(_NAMES)]
    return next(filter(os.path.exists, held), None)
