"""The enforcer: one folder's policy, keys and ledger, and the way to act under them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

from audit.errors import AuditError, NoLedger, StoreError
from audit.system.times import MICROSECOND, parse_duration
from policy.calls.builtin_actions import DECRYPT, own_action, perform, record_refusal
from policy.calls.by_name import refused
from policy.calls.decisions import preview
from policy.calls.services import OPEN, CallServices
from policy.clock import SYSTEM, Clock
from policy.deciding.decision import Decision, strictest
from policy.declarations.rulebook import Rulebook
from policy.decorating.guarded_function import guarded_function_of
from policy.errors import Denied, InvalidToken, LedgerUnavailable, WiringError
from policy.identity.authority import Authority, Grant
from policy.identity.call import Call
from policy.identity.context import CURRENT
from policy.identity.principal import Principal
from policy.identity.scope import Scope
from policy.identity.sessions import OWN_BLOCK, named_session
from policy.refusal import Refusal
from policy.secrecy.encryption import decrypt
from policy.secrecy.hidden_values import every_value_in
from policy.settings.folder import Settings, find_folder, load_settings
from policy.strategies.registry import Strategies
from policy.versions import recording
from policy.versions.runs import RecordedRun, record_creation
from policy.waiting.deadline import has_passed

if TYPE_CHECKING:
    from policy.approvals import Approvals
    from policy.notifying.notifier import Notifier
    from policy.sessions import History
    from policy.tokens.service import Lifetime, Tokens

Before = Callable[[Call], Any]
After = Callable[[Call, Any], Any]
Wait = str | timedelta | None

_AUTHENTICATE = own_action("authenticate")
ENFORCERS: WeakKeyDictionary["Enforcer", None] = WeakKeyDictionary()
"""Those of this process, open or closed, in the order of opening."""


class Enforcer:
    """Checks and records calls under one folder's policy. Make it with `Enforcer.open`.

    One enforcer serves any number of threads, tasks and forked workers. Its `log` is the ledger,
    `approvals` has the requests for approval, and `history` has the sessions' histories.
    """

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        before: Iterable[Before] = (),
        after: Iterable[After] = (),
        clock: Clock = SYSTEM,
        *,
        observe: bool = False,
        create: bool = True,
    ) -> None:
        from audit import AuditLog
        from policy.calls.history_store import HistoryStore

        self.folder, self.settings, self.clock = folder, settings, clock
        if not isinstance(observe, bool):  # the text "false", from a variable, would be true
            raise TypeError("observe= takes True or False")
        self._observe = observe
        before, after, rulebook = _hooks(before), _hooks(after), self._read_rulebook()
        try:
            self.log: AuditLog = AuditLog.in_folder(
                folder, settings.ledger, create=create, witnesses=settings.witness
            )
        except NoLedger as error:
            raise LedgerUnavailable(
                f"Cannot open the ledger: {error}. Check the folder and DEEDBOOK_LEDGER_URL, or"
                " make a ledger with `deedbook doctor`"
            ) from None
        except (AuditError, OSError) as error:
            raise LedgerUnavailable(f"Cannot open the ledger: {error}") from None
        try:
            key = self.log.keyring.lasting_key("pseudonyms")
            self.redactor = settings.redaction.redactor(
                key if settings.redaction.pseudonyms else None
            )
        except BaseException:
            rulebook.close()
            self.log.close()
            raise
        self.strategies = Strategies(clock)
        self.services = CallServices(
            folder=folder,
            clock=clock,
            rulebook=rulebook,
            log=self.log,
            redactor=self.redactor,
            strategies=self.strategies,
            before=before,
            after=after,
            waits_for_disk=settings.ledger.durability == "fsync",
            approval_ttl=parse_duration(settings.approvals.ttl),
            history=HistoryStore(
                self.log,
                parse_duration(settings.history.ttl) // MICROSECOND,
                clock if settings.ledger.in_memory else None,
            ),
            notifier=self._notifier(),
        )
        self._run: RecordedRun | None = None
        record_creation(self.log)
        OPEN.append(self.services)
        ENFORCERS[self] = None

    @classmethod
    def open(
        cls,
        directory: str | os.PathLike[str] | None = None,
        *,
        before: Iterable[Before] = (),
        after: Iterable[After] = (),
        ledger: str | None = None,
        clock: Clock = SYSTEM,
        observe: bool = False,
    ) -> Self:
        """Open a folder's settings, policy files and ledger. The ledger is made on first use.

        `directory` defaults to `DEEDBOOK_DIR`, or else the working directory. `before` and `after`
        are hooks that run around each authorized call. `ledger` is a URL, such as `memory:`, that
        overrides the settings. With `observe`, no check refuses a call, and its record says which
        would have.
        """
        folder = find_folder(directory)
        settings = load_settings(folder, {"ledger": {"url": ledger}} if ledger else None)
        enforcer = cls(folder, settings, before, after, clock, observe=observe)
        if not enforcer.log.settings.in_memory:  # a program that only reads leaves no record
            enforcer._run = RecordedRun(enforcer.log, "library")
            enforcer.rulebook.before_recording = enforcer._run.start
        enforcer.announce()
        return enforcer

    def announce(self) -> None:
        """Begin as a host: say in the log what only observes, and start to prune on schedule.

        An observing enforcer says so in the ledger too.
        """
        if self.log.schedule is not None:
            self.log.schedule.start()
        recording.announce(self.rulebook)
        if self._observe:
            with suppress(AuditError):
                recording.record_load(self.log, self.rulebook)

    def reopened(self) -> Self:
        """Open another enforcer with the arguments of this one."""
        hooks = self.services.before, self.services.after
        return type(self)(self.folder, self.settings, *hooks, self.clock, observe=self._observe)

    @property
    def rulebook(self) -> Rulebook:
        """The policy files in force."""
        return self.services.rulebook

    def reload(self) -> None:
        """Read the policy files again. If one is invalid, raise and keep the old ones in force."""
        try:
            rulebook = self._read_rulebook()
        except Exception as error:
            cause = self.redactor.redact(str(error))
            recording.record_failed_reload(self.log, self.rulebook, cause)
            raise
        rulebook.before_recording = self.rulebook.before_recording
        self.services.rulebook = rulebook
        recording.announce(rulebook)
        with suppress(AuditError):  # its first call tries again
            recording.record_load(self.log, rulebook)

    def reload_and_log(self) -> bool:
        """Reload at a signal: log the result instead of raising, and return whether it worked."""
        import logging

        logger = logging.getLogger("deedbook.policy")
        try:
            self.reload()
        except Exception as error:
            cause = self.redactor.redact(str(error))
            logger.error("the policy was not reloaded, and the old one stays in force: %s", cause)
            return False
        digest = self.rulebook.digest
        logger.info("the policy was reloaded: %s", digest, extra={"facts": {"digest": digest}})
        return True

    def _notifier(self) -> "Notifier | None":
        """It starts at once, on what an earlier process left unsent."""
        if not (urls := self.settings.approvals.notify):
            return None
        from policy.notifying.notifier import Notifier

        notifier = Notifier(self.log, self.clock, urls, self.settings.serve)
        notifier.wake()
        return notifier

    def _read_rulebook(self) -> Rulebook:
        rulebook = Rulebook(self.folder, self.settings.rego, observing=self._observe)
        rulebook.load_rules()
        return rulebook

    @contextmanager
    def acting_as(
        self,
        principal: Principal,
        scope: Scope,
        *,
        session: str | None = None,
        conversation: str | None = None,
        group: str | None = None,
        approval_wait: Wait = None,
    ) -> Iterator[Authority]:
        """Make the calls in a `with` block as `principal`, limited to `scope`.

        Inside another such block it delegates, so a call must be allowed by both. A principal's
        calls in one `session` share a history. With `approval_wait`, a call that needs an approval
        waits that long for the decision.
        """
        lacking: list[str] = [] if isinstance(principal, Principal) else ["principal=missing"]
        lacking += [] if isinstance(scope, Scope) else ["scope=missing"]
        authority = Authority(
            self.services,
            () if lacking else (Grant(principal, scope),),
            CURRENT.get().authority,
            session=session,
            conversation=conversation,
            group=group,
            missing=", ".join(lacking),
            history=OWN_BLOCK if session is None else named_session(session),
        )
        yield from _block(authority, approval_wait)

    @contextmanager
    def acting_with(
        self,
        token: str,
        *,
        session: str | None = None,
        conversation: str | None = None,
        group: str | None = None,
        approval_wait: Wait = None,
    ) -> Iterator[Authority]:
        """Make the calls in a `with` block with the authority that a token carries.

        A token that is not accepted raises `InvalidToken`, and the attempt is recorded.
        """
        context = {"session": session, "conversation": conversation, "group": group}
        outer, refusal = CURRENT.get().authority, None
        try:
            grants = self.tokens.verify(token)
        except InvalidToken as error:
            refusal = error
        del token  # from the frame that a traceback would keep
        if refusal is not None:
            raise record_refusal(
                Authority(self.services, (), outer, **context), _AUTHENTICATE, refusal
            )
        yield from _block(Authority(self.services, grants, outer, **context), approval_wait)

    def call(self, target: object, method: str, /, **params: Any) -> Any:
        """Call a method by name, under every rule that covers it, even if it is not decorated."""
        from policy.decorating.dispatch import find_method
        from policy.decorating.hierarchy import is_public

        authority = self.services.authority_in_force()
        foreign = CURRENT.get().authority not in (None, authority)
        found = find_method(target, method) if isinstance(method, str) and not foreign else None
        if found is not None and (is_public(method) or _declared(target, method)):
            try:
                return found(**params)
            finally:
                del params
        del params
        owner = target if isinstance(target, type) else type(target)
        refusal = Refusal("unexposed", "there is no such public method")
        invocation = refused(authority, f"{owner.__name__}.{method}", refusal)
        unwired = WiringError(f"Cannot run {invocation.guard.action}: {authority.missing}")
        raise invocation.fail(unwired if authority.missing else Denied.of(refusal))

    def decide(
        self, action: str | Callable[..., Any], params: Mapping[str, Any] | None = None
    ) -> Decision:
        """Return whether the current caller may call an action, given by name or as a function.

        It runs no body or hook, charges nothing and records nothing. For a name, every imported
        declaration of that name applies.
        """
        from policy.decorating.lookup import described_calls

        calls = described_calls(self.services.authority_in_force(), action, params or {})
        return strictest(map(preview, calls))

    def decrypt(self, token: str) -> Any:
        """Decrypt an encrypted parameter or result, as the recorded action `deedbook.decrypt`.

        The caller needs the permission `decrypt`, must be of the value's tenant, and must have the
        value's action in scope.
        """

        def body(authority: Authority) -> Any:
            assert opened is not None
            if not authority.reaches(opened.tenant):
                raise Denied("the token belongs to another tenant", code="tenant")
            if (running := CURRENT.get().invocation) is not None:
                running.disclosure.hide(every_value_in(opened.value))
            return opened.value

        try:
            opened = decrypt(self.log.keyring, token)
        except StoreError as error:
            raise LedgerUnavailable(f"Cannot decrypt: {error}") from None
        if opened is None:
            refusal = Denied(
                "this is not a token of this keyring, or it was changed", code="request"
            )
            raise record_refusal(self.services.authority_in_force(), DECRYPT, refusal)
        try:
            return perform(
                self.services.authority_in_force(),
                DECRYPT,
                {"action": opened.action},
                body,
                scoped_as=(opened.action,),
            )
        finally:
            opened = None

    def issue(
        self,
        principal: Principal,
        scope: Scope,
        ttl: "Lifetime" = "1h",
        *,
        session: str | None = None,
    ) -> str:
        """Return a signed token that lets its holder act as `principal` within `scope`.

        This is the operator's power, so an enclosing `acting_as` does not narrow it. Tokens of one
        principal and `session` share one history. Without a session, each has its own.
        """
        return self.tokens.issue(principal, scope, ttl, session)

    def delegate(
        self, token: str, principal: Principal, scope: Scope, ttl: "Lifetime" = "1h"
    ) -> str:
        """Return a token for `principal` to act for the holder of `token`, with no more rights."""
        return self.tokens.delegate(token, principal, scope, ttl)

    def handoff(self, ttl: "Lifetime" = "10m") -> str:
        """Sign a token for the authority in force, for work in another process or after the block.

        It has the same chain, budgets and session, and ends with every token above it.
        """
        authority = self.services.authority_in_force()
        if authority.missing:
            raise WiringError(f"Cannot hand off authority: {authority.missing}")
        if (deadline := CURRENT.get().deadline) and has_passed(deadline):
            raise Denied(
                "the body that hands off has timed out, and lost its authority", code="invalid"
            )
        # The token is this enforcer's, so the chain must be sound under this one's ledger.
        ours = Authority(self.services, (), authority)
        if refusal := authority.why_invalid() or ours.why_invalid() or ours.grants.refusal():
            raise Denied.of(refusal)
        return self.tokens.handoff(authority, ttl)

    def vouch(self, text: str | Iterable[object]) -> None:
        """Make each word of the user's own request known in the session in force.

        Given a list, it takes each item whole. Never give it text that a model has written.
        """
        self.history.vouch(text)

    def revoke(self, token: str) -> None:
        """Revoke a token, given whole or by its id, and every token delegated from it."""
        self.tokens.revoke(token)

    def remaining_budget(
        self, scope: Scope | None = None, *, tenant: str | None = None
    ) -> Decimal | None:
        """Return what `scope`, or else the current chain, may still spend. None means no limit."""
        from policy.calls.reserving.cost import remaining_budget

        authority = self.services.authority_in_force()
        if scope is None and authority.missing:
            raise WiringError(f"Cannot tell a budget: {authority.missing}")
        if tenant is not None and authority.grants and not authority.reaches(tenant):
            raise Denied("the budget belongs to another tenant", code="tenant")
        scopes = [scope] if scope else [grant.scope for grant in authority.grants]
        return remaining_budget(self.log.store, scopes, tenant or authority.tenant)

    @cached_property
    def tokens(self) -> "Tokens":
        """Signs and verifies this folder's tokens."""
        from policy.tokens.service import Tokens

        issuers, longest = self.settings.issuer, self.settings.tokens.max_lifetime
        return Tokens(self.log, self.services.revocations, self.services, issuers, longest)

    @cached_property
    def history(self) -> "History":
        """Reads sessions' labels and quotas' use, and clears a history."""
        from policy.sessions import History

        return History(self.services)

    @cached_property
    def approvals(self) -> "Approvals":
        """Lists and decides requests for approval."""
        from policy.approvals import Approvals

        return Approvals(self.services)

    def close(self) -> None:
        """Seal all waiting records. Later calls are refused, but the log can still be read."""
        with suppress(ValueError):
            OPEN.remove(self.services)
        if self.services.notifier is not None:
            self.services.notifier.close()
        if "tokens" in vars(self):
            self.tokens.failures.flush()
        self.rulebook.close()
        if self._run is not None:
            self._run.stop()
        self.log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _hooks(given: Any) -> tuple[Callable[..., Any], ...]:
    hooks = (given,) if callable(given) else tuple(given)
    if not all(map(callable, hooks)):
        raise TypeError("before= and after= take functions")
    return hooks


def _declared(target: object, method: str) -> bool:
    found = getattr(target, method)
    return guarded_function_of(getattr(found, "__func__", found)) is not None


def _block(authority: Authority, approval_wait: Wait = None) -> Iterator[Authority]:
    """Put the authority in force for a `with` block, and end it wherever Ctrl-C may come."""
    if approval_wait is not None:
        span = parse_duration(approval_wait) if isinstance(approval_wait, str) else approval_wait
        if not isinstance(span, timedelta):
            raise TypeError('approval_wait= takes a duration, such as "5m", or a timedelta')
        authority.approval_wait = span.total_seconds()
    try:
        with authority:
            yield authority
    finally:
        authority.__exit__()  # again, in case entering or leaving was cut short
