"""Tell a file that holds a secret, by its name or by its content."""

import fnmatch
import functools
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from teamrace.verifiers.common.api_key import holds_key
from teamrace.verifiers.common.app_folders import cache_folder
from teamrace.verifiers.common.errors import file_error
from teamrace.verifiers.name_lists import listed

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

_NAMES = """
    .env .env.* .env-* .env_* *.env .envrc .dev.vars
    .netrc _netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .git-credentials .s3cfg .dockercfg
    id_rsa id_dsa id_ecdsa id_ed25519 id_*_sk *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore
    *.kdbx *.tfstate *.tfstate.backup *.tfvars kubeconfig *.kubeconfig *.secret *.secrets *.token
    .vault-token kaggle.json client_secret*.json service[-_]account*.json
"""
_SETTINGS_OF_SECRETS = re.compile(
    r"\.?(secrets?|credentials?|passwords?|api[-_]?keys?|token)"
    r"(\.(json|ya?ml|toml|ini|cfg|conf|txt|csv|properties))?"
)
_EXAMPLES = (".example", ".sample", ".template", ".dist")
_MARKS_OF_A_COPY = re.compile(r"^#|(?:[~#]|\.(?:bak|backup|old|orig|save)| copy| \(\d+\))$")
"""Editors and file managers add these to a name, as in `.env~`."""
_FOLDERS = frozenset({".ssh", ".gnupg", ".aws", ".azure", ".kube", ".secrets"})

# The scanner knows providers' formats. This finds a key of no known format by what it is called.
_ASSIGNMENT = re.compile(
    r"""(?:api[-_]?key|(?:access|secret|private)[-_]?key|secret|token|passw(?:or)?d)["']?"""
    r"""[ \t]{0,20}[:=][ \t]{0,20}"""
    r"""(?:["']([^\s"'{}<>]{12,300})["']|([\w+/=!@-]{12,300})(?:[ \t\r}]*$|[ \t]+#))"""
    r"""|\bBearer ([\w+/=.-]{20,2000})""",
    re.IGNORECASE | re.MULTILINE,
)
_SETTINGS_SUFFIXES = (".ini", ".cfg", ".conf", ".yaml", ".yml", ".toml", ".json", ".properties")
_PASSWORD = re.compile(
    r"""pass(?:word|wd|phrase)["']?[ \t]{0,20}[:=][ \t]{0,20}["']?"""
    r"""(?!(?:null|none|true|false)\b)([^\s"'$%{<\[][^\s"']{3,300})""",
    re.IGNORECASE,
)
"""In a file of settings, a password's value is no code, so even a plain word is a secret."""
_MOST_SCANNED = 16 << 20
"""Of a larger file, only this many bytes are read."""
_MOST_SEARCHED = 256 << 10
"""Assignments are sought only this far, since Python is much slower at it than the scanner."""


def holds_secret(root: Path, name: str, committed: bytes = b"") -> bool:
    """Whether the file `name` holds a secret that its `committed` content does not."""
    return has_secret_name(name) or has_secret_content(root, name, committed)


def has_secret_content(root: Path, name: str, committed: bytes = b"") -> bool:
    if (root / name).is_symlink():
        return False
    try:
        with (root / name).open("rb") as file:
            found = _secrets_in(name, file.read(_MOST_SCANNED))
    except OSError as error:
        raise file_error(error) from None
    return bool(found and found - _secrets_in(name, committed))


def has_secret_name(name: str) -> bool:
    path = PurePosixPath(name.lower())
    path = path.parent / _MARKS_OF_A_COPY.sub("", path.name)
    if path.suffix in _EXAMPLES:
        return False
    if _FOLDERS.intersection(path.parts) or _SETTINGS_OF_SECRETS.fullmatch(path.name):
        return True
    return any(fnmatch.fnmatchcase(path.name, pattern) for pattern in _NAMES.split())


def left_out_notice(names: Sequence[str]) -> str:
    return (
        f"Left out, as secrets that are not committed: {listed(names)}. To let agents and the "
        "model read one, add --read-only with its name. If it is no secret, commit it."
    )


def _secrets_in(name: str, content: bytes) -> set[str]:
    if not content:
        return set()
    found = {finding.secret for finding in _scanner().scan(content) if finding.visible}
    text = content[:_MOST_SEARCHED].decode(errors="replace")
    values = ("".join(groups) for groups in _ASSIGNMENT.findall(text))
    found.update(filter(_looks_random, values))
    if name.lower().endswith(_SETTINGS_SUFFIXES):
        found.update(_PASSWORD.findall(text))
    if holds_key(text):
        found.add("the server's key")
    return found


def _looks_random(value: str) -> bool:
    """Words and names seldom have a digit with letters after it, and nearly all keys do."""
    return bool(re.search(r"\d[A-Za-z]|[A-Za-z]\d{3}|\d{6}", value)) and not value.isdecimal()


@functools.cache
def _scanner() -> "Scanner":
    """It works offline. Its rules take seconds to compile, so they are kept in the cache."""
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(cache_dir=(cache_folder() / "secret-rules").resolve()))
