"""Principals and scopes, bound to a stretch of code. A chain of them can only narrow."""

import math
from collections.abc import Iterable
from typing import Protocol, Self

from msgspec.structs import replace

from audit.model.entries import Caller, Link
from audit.model.holders import is_mark
from policy.clock import Clock
from policy.identity.context import CURRENT, AnyContext, Process
from policy.identity.principal import Principal
from policy.identity.scope import Scope
from policy.identity.sessions import OWN_BLOCK, PER_PRINCIPAL, new_block_session
from policy.refusal import Refusal
from policy.values.validation import name_of

ALL_TENANTS = "tenants.all"
LONGEST_CHAIN = 64
_NOBODY = Caller()
_FORKED = Refusal(
    "invalid",
    "authority does not pass to a forked process: give it a token from enforcer.handoff()",
)
_OTHER_LEDGER = Refusal(
    "invalid", "a budget or token of one ledger cannot be delegated under another"
)


class TrustDomain(Protocol):
    """What an authority needs to know of the enforcer under which it acts."""

    clock: Clock

    @property
    def ledger_id(self) -> str:
        """Tells ledgers apart, each of which has its own budgets and revocations."""

    def why_revoked(self, token_ids: Iterable[str], *, however_old: bool = False) -> Refusal | None:
        """A refusal if any of the tokens is revoked, or if that cannot be known."""


class Grant:
    """One link of a chain. `revocable` has the ids that can revoke it, its token's first."""

    def __init__(self, principal: Principal, scope: Scope, revocable: tuple[str, ...] = ()) -> None:
        self.principal, self.scope, self.revocable = principal, scope, revocable
        self.begins = scope.not_before.timestamp() if scope.not_before else -math.inf
        self.ends = scope.expires.timestamp() if scope.expires else math.inf
        self.link = Link(
            principal.id,
            tuple(sorted(principal.roles)),
            tuple(sorted(principal.permissions)),
            principal.version,
            principal.attestation,
            scope.as_json(),
            revocable[0] if revocable else None,
        )

    @property
    def token_ids(self) -> tuple[str, ...]:
        """The ids of the tokens and keys that can revoke it, without its holder's marks."""
        return tuple(each for each in self.revocable if not is_mark(each))


class Grants(tuple[Grant, ...]):
    """A chain from the first grantor on, and what follows from it alone.

    A verified token keeps its own, so its requests share this work.
    """

    context = _NOBODY
    """The session, conversation and group that a token carries."""
    history = PER_PRINCIPAL
    """The session that its history belongs to. Only a token of ours carries another."""

    def __init__(self, _: Iterable[Grant] = ()) -> None:
        self.links: tuple[Link, ...] = ()
        self.limited: tuple[Grant, ...] = ()
        self.revocable: frozenset[str] = frozenset()
        self.begins, self.ends = -math.inf, math.inf
        for grant in self:
            self.links += (grant.link,)
            if grant.scope.limits:
                self.limited += (grant,)
            if grant.revocable:
                self.revocable = self.revocable.union(grant.revocable)
            if grant.begins > self.begins:
                self.begins = grant.begins
            if grant.ends < self.ends:
                self.ends = grant.ends
        self.timed = self.begins > -math.inf or self.ends < math.inf
        self.mark = object()
        """Stands for this chain in a cache, and does not keep it alive."""

    def refusal(self) -> Refusal | None:
        """Why the chain is unsound in itself: it is too long, or it changes tenant."""
        if len(self) > LONGEST_CHAIN:
            return Refusal("nesting", f"authority was delegated more than {LONGEST_CHAIN} times")
        for grant in self:
            if grant.principal.tenant not in (None, self[0].principal.tenant):
                reason = f"`{grant.principal.id}` is of another tenant than the one who delegated"
                return Refusal("tenant", reason)
        return None


class Authority:
    """A chain of grants, from the first grantor to the caller, in force inside a `with` block.

    `missing` says what was left out when there is no principal or no scope.
    """

    approval_wait: float | None = None
    """Seconds for which its calls wait for an approval. None is as long as the block above."""

    def __init__(
        self,
        domain: TrustDomain,
        grants: tuple[Grant, ...],
        parent: "Authority | None" = None,
        *,
        session: str | None = None,
        conversation: str | None = None,
        group: str | None = None,
        trace: str | None = None,
        missing: str | None = None,
        history: str | None = None,
        client: str | None = None,
    ) -> None:
        """`history` is the session that history belongs to. It counts only with no `parent`.

        `client` is the network address of a remote caller.
        """
        self.domain, self.parent, self._history = domain, parent, history
        self.process: object = Process.current if parent is None else parent.process
        above = _NOBODY
        if type(grants) is Grants and grants.context is not _NOBODY:
            carried = grants.context
            session = carried.session if session is None else session
            conversation = carried.conversation if conversation is None else conversation
            group = carried.group if group is None else group
        if parent is not None:
            grants, above = parent.grants + grants, parent.caller
            missing, trace = missing or parent.missing, trace or parent.trace
        self.grants: Grants = grants if isinstance(grants, Grants) else Grants(grants)
        self.missing: str | None = missing
        self.trace: str | None = trace
        self.ended = False
        self.caller: Caller = Caller(
            grants[-1].principal.id if grants else None,
            grants[0].principal.tenant if grants else None,
            above.session if session is None else name_of("session", session),
            above.conversation if conversation is None else name_of("conversation", conversation),
            above.group if group is None else name_of("group", group),
            self.grants.links,
            client or above.client,
        )
        self._outside: AnyContext | None = None

    @property
    def principal(self) -> Principal:
        """The caller: the last of the chain."""
        return self.grants[-1].principal

    @property
    def tenant(self) -> str | None:
        """The tenant of the first of the chain."""
        return self.caller.tenant

    @property
    def history(self) -> str:
        """The session that its history belongs to: that of the outermost authority of its chain.

        No delegate, inner block or remote caller can name another.
        """
        outermost = self
        while outermost.parent is not None and outermost.parent.grants:
            outermost = outermost.parent
        if outermost._history == OWN_BLOCK:  # most blocks never need a name
            own = vars(outermost)
            return str(own.get("_session") or own.setdefault("_session", new_block_session()))
        return outermost._history or outermost.grants.history

    @property
    def inherited(self) -> bool:
        """Whether it was given in the process from which this one was forked."""
        return self.process is not Process.current

    def seconds_to_wait(self) -> float:
        """For how long a call waits for an approval."""
        link = self
        while link.approval_wait is None and link.parent is not None:
            link = link.parent
        return link.approval_wait or 0

    def holds(self, permission: str) -> bool:
        """Whether everyone in the chain has the permission."""
        for grant in self.grants:
            if permission not in grant.principal.permissions:
                return False
        return bool(self.grants)

    def reaches(self, tenant: str | None) -> bool:
        """Whether it may touch what belongs to `tenant`."""
        return tenant == self.caller.tenant or self.holds(ALL_TENANTS)

    def why_invalid(self) -> Refusal | None:
        """Why this authority is not in force at this moment."""
        if self.process is not Process.current:
            return _FORKED
        link: Authority | None = self
        while link is not None:
            if link.ended:
                who = link.caller.principal
                return Refusal("invalid", f"the authority of `{who}` ended when its block exited")
            if link.domain is not self.domain and link._is_kept_elsewhere(self.domain):
                return _OTHER_LEDGER
            link = link.parent
        chain = self.grants
        if chain.timed and not chain.begins <= (now := self.domain.clock.time()) < chain.ends:
            early = now < chain.begins
            reason = "the scope is not valid yet" if early else "the scope has expired"
            return Refusal("invalid", reason)
        return self.domain.why_revoked(chain.revocable) if chain.revocable else None

    def _is_kept_elsewhere(self, domain: TrustDomain) -> bool:
        """Another ledger would start its budgets afresh, and know none of its revocations."""
        return self.domain.ledger_id != domain.ledger_id and any(
            grant.revocable or grant.scope.id or grant.scope.anonymous_budget_id
            for grant in self.grants
        )

    def __enter__(self) -> Self:
        self._outside = CURRENT.get()
        CURRENT.set(replace(self._outside, authority=self))
        return self

    def __exit__(self, *_: object) -> None:
        # A framework may run the two halves of a block in different contexts, so no reset().
        self.ended = True
        if self._outside is not None and CURRENT.get().authority is self:
            CURRENT.set(replace(CURRENT.get(), authority=self._outside.authority))
        self._outside = None
