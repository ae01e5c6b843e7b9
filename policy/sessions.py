"""`enforcer.history`: reads sessions' labels and quotas' use, vouches, and clears a history."""

from bisect import insort
from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from functools import partial
from operator import itemgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from audit.errors import AuditError
from audit.state import quotas, sessions
from audit.state.history_tables import counters
from audit.state.history_tables import sessions as session_rows
from audit.state.quotas import Counter, CounterTerms
from audit.state.sessions import Label, as_column
from audit.state.transactions import StateTransaction
from audit.system.times import from_microseconds
from policy.calls.services import CallServices
from policy.calls.session_facts import SessionFacts
from policy.declarations.history_rules import microseconds
from policy.errors import Denied, LedgerUnavailable, WiringError
from policy.identity.authority import Authority
from policy.identity.context import CURRENT
from policy.identity.sessions import named_session
from policy.values.plain_values import named_in, text_of

CLEAR = "deedbook.history.clear"
"""The action under which clearing is recorded."""


class SessionHistory(msgspec.Struct, frozen=True):
    """A session that has a history.

    `session` is `session:NAME`, `token:ID`, `block:ID`, or `principal` for a principal's only one.
    """

    tenant: str | None
    principal: str
    session: str
    labels: tuple[Label, ...]
    used: datetime
    """When it last made a call, to within a minute."""


class QuotaUse(msgspec.Struct, frozen=True):
    """How much of one count of a quota is used now. `terms.max` is that of its latest call."""

    tenant: str | None
    terms: CounterTerms
    used: Decimal
    latest_record: str | None


class History:
    """The history of one ledger's sessions. Listing and clearing are the operator's powers."""

    def __init__(self, services: CallServices) -> None:
        self._services, self._stored = services, services.history

    def labels(self) -> tuple[Label, ...]:
        """The labels that the session in force carries, each with the call that set it."""
        id = self._stored.session_of(self._authority("read a session's labels"))
        return tuple(self._stored.read(lambda state: self._stored.open(state, id).labels))

    def vouch(self, given: str | Iterable[object]) -> None:
        """Make each word of a text, or each item of a list, known in the session in force."""
        if isinstance(given, bytes | bytearray) or not isinstance(given, Iterable):
            raise TypeError("vouch() takes text, or a list of values")
        texts = set(named_in(given) if isinstance(given, str) else map(_one_value, given))
        authority = self._authority("vouch")
        if refusal := authority.why_invalid():
            raise Denied.of(refusal)
        stored = self._stored
        facts = SessionFacts(stored, stored.session_of(authority))

        def add(state: StateTransaction) -> None:
            session = stored.open(state, facts.id)
            facts.make_known(session, texts)
            session.touch()

        try:
            stored.change(add, [facts.id.key])
        except AuditError as error:
            raise LedgerUnavailable(f"Cannot vouch: {error}") from None

    def sessions(
        self,
        *,
        tenants: Iterable[str | None] = (),
        principal: str | None = None,
        session: str | None = None,
        limit: int | None = 100,
    ) -> list[SessionHistory]:
        """The sessions with a history, latest first. Any `tenants` are those that may have them.

        `session` is a name as it was given, or as it is listed here.
        """
        row = session_rows.c
        wanted = sa.select(session_rows).order_by(row.used.desc()).limit(limit)
        wanted = wanted.where(*_among(row.tenant, tenants), *_among(row.name, _names(session)))
        wanted = wanted.where(*_among(row.principal, filter(None, [principal])))

        def read(state: StateTransaction) -> list[SessionHistory]:
            live = wanted.where(row.expires > state.now, row.used > state.now - self._stored.ttl)
            return [_session_history(each) for each in state.connection.execute(live)]

        return self._stored.read(read)

    def quotas(self, *, tenants: Iterable[str | None] = (), limit: int = 100) -> list[QuotaUse]:
        """The `limit` fullest counts, the fullest first."""
        row = counters.c
        wanted = sa.select(counters).where(*_among(row.tenant, tenants))

        def read(state: StateTransaction) -> list[QuotaUse]:
            live = wanted.where(row.expires > state.now).order_by(row.expires.desc())
            return _fullest(state, state.connection.execute(live).all(), limit)

        return self._stored.read(read)

    def clear(
        self, principal: str, *, session: str | None = None, tenant: str | None = None
    ) -> int:
        """End the history of one session, or of all of a principal's, and record that.

        Returns how many sessions had one. Quotas keep the counts that are not per session.
        """
        stored, names = self._stored, _names(session)
        found = self.sessions(tenants=[tenant], principal=principal, session=session, limit=None)
        keys = {stored.session_id(tenant, principal, each.session).key for each in found}
        counted = sa.select(counters).where(counters.c.session.is_not(None))
        counted = counted.where(*_among(counters.c.tenant, [tenant]))
        counts = {
            row.key: row.session
            for row in stored.read(lambda state: state.connection.execute(counted).all())
            if (terms := quotas.decode_terms(row.terms)).principal == principal
            and (not names or terms.session in names)
        }
        cleared = len({*keys, *counts.values()})
        acting = CURRENT.get().authority
        self._services.log.record_admin(  # first, so that no history ends without a record
            CLEAR,
            {"principal": principal, "session": session, "tenant": tenant, "sessions": cleared},
            by=acting and acting.caller,
            tenant=tenant,
        )
        self._forget(sessions.forget, list(keys))
        self._forget(quotas.forget, list(counts))
        return cleared

    def _forget(self, forget: Callable[..., None], keys: list[str]) -> None:
        for key in keys:
            self._stored.change(partial(forget, key=key), [key])

    def _authority(self, doing: str) -> Authority:
        authority = self._services.authority_in_force()
        if authority.missing:
            raise WiringError(f"Cannot {doing}: {authority.missing}")
        return authority


def _one_value(item: object) -> str:
    if (text := text_of(item)) is None:
        raise TypeError(f"vouch() takes single values such as text, not a {type(item).__name__}")
    return text


def _names(session: str | None) -> list[str]:
    return [] if session is None else [session, named_session(session)]


def _among(column: sa.Column[str], names: Iterable[str | None]) -> list[sa.ColumnElement[bool]]:
    listed = list(map(as_column, names))
    return [column.in_(listed)] if listed else []


def _session_history(row: sa.Row[Any]) -> SessionHistory:
    tenant, principal, name = map(msgspec.json.decode, (row.tenant, row.principal, row.name))
    labels = tuple(sessions.decode_labels(row.labels))
    return SessionHistory(tenant, principal, name, labels, from_microseconds(row.used))


def _fullest(state: StateTransaction, rows: Iterable[sa.Row[Any]], limit: int) -> list[QuotaUse]:
    """A stored total may still have uses that have left the window, so it is an upper bound.

    Only the counts that could be among the fullest by that bound are read exactly.
    """
    totals = ((quotas.decode_terms(row.terms).max, Decimal(row.total), row) for row in rows)
    bounded = [(most / total, row) for most, total, row in totals if total]
    found: list[QuotaUse] = []
    for least_room, row in sorted(bounded, key=itemgetter(0)) if limit > 0 else ():
        if len(found) == limit and _room(found[-1]) <= least_room:
            break
        if (use := _quota_use(state, row)).used:
            insort(found, use, key=_room)
            del found[limit:]
    return found


def _room(use: QuotaUse) -> Decimal:
    return use.terms.max / use.used


def _quota_use(state: StateTransaction, row: sa.Row[Any]) -> QuotaUse:
    terms = quotas.decode_terms(row.terms)
    counter = Counter(state, row.key, microseconds(terms.window))
    return QuotaUse(msgspec.json.decode(row.tenant), terms, counter.total, counter.latest_record())
