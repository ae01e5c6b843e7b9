"""The guarded servers as they are run: each one's command or URL, variables and credentials."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from audit.config.loader import PREFIX
from audit.keys.keyring_file import KeyringFile
from policy.settings.folder import Settings
from policy.settings.mcp import ServerSettings, check_url
from redaction import Redactor
from redaction.field_names import secrecy

REFERENCE = re.compile(r"\$\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")
_SHORTEST_SECRET = 8
"""A shorter value would be found in text that has nothing to do with it."""
_SHARED = re.compile(
    r"(?i)HOME|LANG|LC_\w+|LOGNAME|PATH|SHELL|TERM|TMPDIR|TZ|USER|XDG_\w+|(HTTPS?|NO)_PROXY"
    r"|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
)
"""The variables that every named server inherits, unless one holds a proxy's password."""
_OPAQUE = re.compile(r"(?=[\w+=-]*\d)(?=[\w+=-]*[A-Za-z])[\w+=-]{20,}")
_PHRASE = re.compile(r"[\w!@#%&*+-]{16,}")
_LOOPBACK = re.compile(r"(.+\.)?localhost|127\.[\d.]+|0\.0\.0\.0|::1?")


@dataclass(frozen=True, repr=False)
class Server:
    """One guarded server. A server that is guarded alone has no name."""

    name: str = ""
    command: Sequence[str] = ()
    cwd: Path = Path()
    variables: Mapping[str, str] = field(default_factory=dict)
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    filled_in: Sequence[str] = ()
    """The values that its settings took from variables."""
    fault: str | None = None
    """Why it cannot be started or reached, whatever is tried."""

    @property
    def prefix(self) -> str:
        """What the names of its actions begin with."""
        return f"{self.name}." if self.name else ""

    @cached_property
    def is_elsewhere(self) -> bool:
        """Whether it runs on another host, so that its folders are not this machine's."""
        return bool(self.url) and not _LOOPBACK.fullmatch(urlsplit(self.url).hostname or "")

    @property
    def bases(self) -> list[str]:
        """The folders against which it may resolve a relative path."""
        if self.url:
            return [] if self.is_elsewhere else [str(Path.cwd()), str(self.cwd)]
        return [str(self.cwd.absolute()), *self.command[1:]]

    @cached_property
    def secrets(self) -> set[str]:
        """Its credentials, which must not come back out of any server."""
        headers = {name: value.rpartition(" ")[2] for name, value in self.headers.items()}
        headers["token"] = headers.pop("authorization", "")
        found = credentials([*self.command, self.url], {**self.variables, **headers})
        return found.union(*map(opaque_words, self.filled_in))


def named_servers(
    folder: Path, settings: Settings, variables: Mapping[str, str] = os.environ
) -> list[Server]:
    """The servers under `[mcp.servers]`."""
    return [_named(name, each, folder, variables) for name, each in settings.mcp.servers.items()]


def configured_servers(folder: Path, settings: Settings) -> list[Server]:
    """Every server that deedbook.toml names, in either form."""
    mcp = settings.mcp
    remote = [lone_remote(folder, settings)] if mcp.url else []
    local = [lone_local(mcp.command, folder / mcp.cwd, folder, settings)] if mcp.command else []
    return [*named_servers(folder, settings), *remote, *local]


def lone_local(
    command: Sequence[str], cwd: Path | None, folder: Path, settings: Settings
) -> Server:
    """A stdio server that is guarded alone. It inherits all variables but Deedbook's own."""
    withheld = [settings.rego.token_env, settings.mcp.token_env]
    withheld += [each.console.secret_env for each in settings.issuer if each.console]
    for each in settings.ship:
        withheld += [each.to_env, *each.headers_env.values()]
    own = PREFIX, *KeyringFile(folder / settings.ledger.keyring).service_variables
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(own) and name not in withheld
    }
    if cwd is None:  # a desktop client starts its servers in a folder that means nothing to them
        here = Path.cwd()
        cwd = _work_folder(command, here, here) if here in (Path("/"), Path.home()) else here
    return Server(command=command, cwd=cwd, variables=variables)


def lone_remote(folder: Path, settings: Settings) -> Server:
    """The HTTP server at `[mcp] url`."""
    mcp = settings.mcp
    try:
        headers = _bearer(mcp.token_env, os.environ)
    except ValueError as error:
        return Server(url=mcp.url or "", fault=f"[mcp] {error}")
    return Server(url=mcp.url or "", cwd=folder / mcp.cwd, headers=headers)


def credentials(command: Iterable[str], variables: Mapping[str, str]) -> set[str]:
    """Find the credentials in a server's command line and environment.

    They are known by where they stand. In a message a server may quote one with nothing around it.
    """
    found = set(_credentials(command, variables))
    return {each for each in found if len(each) >= _SHORTEST_SECRET and not _is_path(each)}


def opaque_words(text: str) -> list[str]:
    """The long runs of letters and digits in a text that is no path. Each may be a key."""
    return [] if _is_path(text) else _OPAQUE.findall(text)


def _is_path(text: str) -> bool:
    """A key in base64 may begin with a slash too, but its first part is no folder."""
    return text.startswith("/") and os.path.lexists("/" + text.lstrip("/").partition("/")[0])


def _named(name: str, given: ServerSettings, folder: Path, variables: Mapping[str, str]) -> Server:
    filled_in: list[str] = []

    def value_of(found: re.Match[str]) -> str:
        value = variables.get(found["name"], found["default"])
        if value is None:
            raise ValueError(f"needs the variable {found['name']}, which is not set")
        filled_in.append(value)
        return value

    def fill(text: str) -> str:
        return REFERENCE.sub(value_of, text)

    try:
        bearer = _bearer(given.token_env, variables)
        if given.url:
            check_url(url := fill(given.url))
            headers = {key.lower(): fill(value) for key, value in given.headers.items()} | bearer
            return Server(name, cwd=folder, url=url, headers=headers, filled_in=filled_in)
        own = {k: v for k, v in variables.items() if _SHARED.fullmatch(k) and not _has_login(k, v)}
        own |= {key: fill(value) for key, value in given.env.items()}
        if given.token_env:
            own[given.token_env] = variables[given.token_env]
        command = list(map(fill, given.command))
        usual = _work_folder(command, folder, _clients_folder(folder))
        cwd = folder / fill(given.cwd) if given.cwd else usual
    except ValueError as error:
        return Server(name, cwd=folder, fault=f"[mcp.servers.{name}] {error}")
    return Server(name, command, cwd, own, filled_in=filled_in)


def _has_login(name: str, value: str) -> bool:
    return name.upper().endswith("_PROXY") and "@" in value


def _bearer(token_env: str | None, variables: Mapping[str, str]) -> dict[str, str]:
    if token_env is None:
        return {}
    if not (token := variables.get(token_env, "").strip()):
        raise ValueError(f"token_env names {token_env}, which is not set")
    return {"authorization": f"Bearer {token}"}


def _clients_folder(own: Path) -> Path:
    """Where the client would have run a server. In Deedbook's `own`, a tool would list the keys.

    A desktop client starts in `/`, from where the word `home` would name a folder above them.
    """
    here, home = Path.cwd(), Path(os.path.expanduser("~"))  # noqa: PTH111 - which never raises
    return home if here == Path("/") and home.is_dir() and not home.samefile(own) else here


def _work_folder(command: Sequence[str], base: Path, default: Path) -> Path:
    """The first folder on the command line, so that `.` means that folder to the server too.

    A command with a relative path in it runs in `base`, if that path leads to something there.
    """
    words = [each.rpartition("=")[2] for each in command]
    relative = (each for each in words if each and not each.startswith("/"))
    if any(os.path.lexists(base / each) for each in relative):
        return base
    folders = (each for each in words[1:] if each.startswith("/") and os.path.isdir(each))  # noqa: PTH112
    return Path(next(folders, default))


def _credentials(command: Iterable[str], variables: Mapping[str, str]) -> Iterator[str]:
    redactor = Redactor(kinds=["secret"])
    for name, value in variables.items():
        # In a text, a `CRM_KEY` must look random. Here it need only be longer than a field's name.
        is_key = name.lower().endswith("key") and secrecy(name) and _PHRASE.fullmatch(value)
        if is_key or redactor.for_key(name, value):
            yield value
    text = "\n".join([" ".join(command), *(each for each in variables.values() if "://" in each)])
    yield from (text[found.start : found.end] for found in redactor.find(text))
