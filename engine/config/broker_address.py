"""Where a broker is."""

import contextlib
from typing import Self
from urllib.parse import SplitResult, quote, unquote, urlsplit

from teamrace.engine.frozen import Frozen


def split_url(url: str, schemes: tuple[str, ...], form: str) -> SplitResult:
    """The library's own errors quote the part that they refuse, which may be a password."""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url.strip())
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts
    raise ValueError(f"Write it as {form}")


class BrokerAddress(Frozen):
    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = None

    @classmethod
    def parse(cls, url: str) -> Self:
        form = "mqtt://HOST:PORT, with USER:PASSWORD@ before the host if it needs them"
        parts = split_url(url, ("mqtt", "mqtts"), form)
        tls = parts.scheme == "mqtts"
        return cls(
            host=parts.hostname,
            port=parts.port or (8883 if tls else 1883),
            tls=tls,
            username=parts.username and unquote(parts.username),
            password=parts.password and unquote(parts.password),
        )

    @property
    def with_password(self) -> str:
        login = ":".join(quote(part, safe="") for part in (self.username, self.password) if part)
        return str(self).replace("://", f"://{login}@") if login else str(self)

    def __str__(self) -> str:
        """Without the password, so that it can be shown and stored."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"
