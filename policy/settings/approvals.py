"""The `[approvals]` table of deedbook.toml."""

import re
from importlib.util import find_spec

from msgspec import Struct

from audit.system.times import parse_duration
from audit.system.urls import is_http_url


class ApprovalSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How long requests last, and who is told of them."""

    ttl: str = "24h"
    """How long a request can be granted, and then used."""
    notify: tuple[str, ...] = ()
    """Webhooks, and Apprise's URLs. They may hold credentials, so no message quotes one."""

    def __post_init__(self) -> None:
        parse_duration(self.ttl)
        for number, url in enumerate(self.notify, 1):
            if fault := _fault_of(url):
                raise ValueError(f"item {number} of `notify` {fault}")


_NO_URL = "is no URL, such as https://HOST/PATH"


def _fault_of(url: str) -> str | None:
    """Why nothing could be sent to the URL. A mistake must not wait for the first request."""
    if not re.fullmatch(r"[A-Za-z][\w+.-]*://.*", url):
        return _NO_URL
    if is_webhook(url):
        return None if is_http_url(url) else _NO_URL
    if find_spec("apprise") is None:
        return "needs Apprise: pip install 'deedbook[notify]'"
    return None if _suits_apprise(url) else "is no URL that Apprise can use"


def _suits_apprise(url: str) -> bool:
    """Apprise logs a URL that it cannot read, and only guesses which parts to mask."""
    import logging
    import threading

    import apprise

    logger, here = logging.getLogger("apprise"), threading.get_ident()

    def is_from_elsewhere(_: logging.LogRecord) -> bool:
        return threading.get_ident() != here

    logger.addFilter(is_from_elsewhere)
    try:
        return bool(apprise.Apprise().add(url))
    finally:
        logger.removeFilter(is_from_elsewhere)


def is_webhook(url: str) -> bool:
    """Whether Deedbook posts to the URL itself. Any other is Apprise's."""
    return url.lower().startswith(("http://", "https://"))
