"""Redaction for `logging`, structlog and Sentry. None of the three needs the others installed."""

import copy
import logging
from collections.abc import Callable, Mapping
from typing import Any

from redaction.data import Copier, blanked
from redaction.finding import WITHHELD
from redaction.neighbours import in_mapping
from redaction.redactor import Redactor, default

_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}
_CONTAINERS = (Mapping, list, tuple)


class Formatter(logging.Formatter):
    """A `logging.Formatter` whose output is redacted: arguments, extras and tracebacks too.

    `wrap` is another formatter, such as one that writes JSON, to lay the record out.
    """

    def __init__(
        self,
        *args: Any,
        redactor: Redactor | None = None,
        wrap: logging.Formatter | None = None,
        **options: Any,
    ) -> None:
        super().__init__(*args, **options)
        self._redactor = redactor or default()
        self._lay_out = wrap.format if wrap else super().format

    def format(self, record: logging.LogRecord) -> str:
        """The record, laid out and then redacted."""
        try:
            record = self._without_named_secrets(record)
            text = self._lay_out(record)
            if "\n" in text and "\n" in (message := record.getMessage()):
                # The layout indents only the first line, so the message is also read alone.
                text = text.replace(message, self._redactor.redact(message))
            return self._redactor.redact(text)
        except Exception as error:
            # Left to `logging`, the failure would print the raw arguments on stderr.
            place = f"{record.filename}:{record.lineno}"
            return f"{WITHHELD} the record from {place} raised {type(error).__name__}"

    def _without_named_secrets(self, record: logging.LogRecord) -> logging.LogRecord:
        """`%(password)s` prints a value without the key that gives it away."""
        extras = vars(record).keys() - _STANDARD
        if not extras and not isinstance(record.args, Mapping):
            return record
        record = copy.copy(record)  # Other handlers see the same record.
        vars(record).update(self._fields({name: vars(record)[name] for name in extras}))
        if isinstance(record.args, Mapping):
            record.args = self._fields(record.args)
        return record

    def _fields(self, fields: Mapping[str, object]) -> dict[str, object]:
        named = in_mapping(fields, self._for_key, self._redactor.redact)
        return {key: self._field(key, value) for key, value in named.items()}

    def _field(self, key: object, value: object) -> object:
        if hidden := self._for_key(str(key), value):
            return hidden
        copier = Copier(self._redactor.redact, self._for_key)
        return copier.copy(value) if isinstance(value, _CONTAINERS) else value

    def _for_key(self, key: str, value: object) -> Any:
        """Data below a secret key keeps its own keys, as it does in a line of JSON."""
        hidden = self._redactor.for_key(key, value)
        if hidden and isinstance(value, _CONTAINERS):
            return blanked(value, self._redactor.redact, hidden)
        return hidden


def structlog_processor(redactor: Redactor | None = None) -> Callable[[Any, str, Any], Any]:
    """A processor to put just before the renderer. It renders and redacts any traceback."""
    from structlog.processors import format_exc_info

    chosen = redactor or default()

    def process(logger: Any, method: str, event: Any) -> Any:
        event = format_exc_info(logger, method, event)
        # structlog's bridge to `logging` passes these two along, and removes them itself.
        private = {key: event.pop(key) for key in ("_record", "_from_structlog") if key in event}
        return chosen.redact_data(event) | private

    return process


def sentry_hook(redactor: Redactor | None = None) -> Callable[[Any, Any], Any]:
    """A function for Sentry's `before_send`, and for its other `before_*` options."""
    chosen = redactor or default()

    def before_send(event: Any, hint: Any) -> Any:
        return chosen.redact_data(event)

    return before_send
