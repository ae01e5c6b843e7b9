"""The step that uses a granted approval, or files the request for one."""

import hmac
import os
from collections.abc import Mapping, Sequence
from typing import Any

from audit.model.entries import Intent
from audit.model.requests import Request
from audit.state import approval_requests, outbox
from audit.state.approval_requests import MOST_WAITING, Filing
from audit.state.transactions import StateTransaction
from policy.calls.context_params import context_in, without_context
from policy.calls.description import CallDescription
from policy.calls.policies import resource_of
from policy.calls.reserving.details import details_of, seal
from policy.calls.reserving.fingerprint import fingerprint
from policy.calls.reserving.origin import origin_of
from policy.calls.reserving.step import Ask, Step
from policy.calls.reserving.targets import id_of, identity_of
from policy.deciding.checks import approvals_needed
from policy.errors import ApprovalRequired, Denied, PolicyError, hint_of
from policy.refusal import Refusal


class ApprovalStep(Step):
    """Lets a call through once for each grant."""

    def __init__(self, call: CallDescription, also: Sequence[Ask] = ()) -> None:
        """`also` has the approvers that the session's history asks for, beside the guard's."""
        self._call, self._also = call, also
        self._asking = [*approvals_needed(call.guard, call.params), *(a.declared for a in also)]
        self._approved = b""
        self._used: Request | None = None
        # The caller's user is one person, so one role must satisfy every declaration.
        roles = (r for r in call.face.asks_as if all(r in d.approvers for d in self._asking))
        self.user_role = next(roles, None) if self._asking else None
        """The role in which the caller's own user decides, so that no request is filed."""
        self.uses_store = self.is_durable = bool(self._asking) and self.user_role is None

    def prepare(self) -> None:
        """Build the approval request, and the digest that binds it to this call."""
        call, request = self._call, self._request()
        params = without_context(call.params, self._asking)
        try:
            digests = self._digests(request)
            details = details_of(call, params, self._also)
        except (ValueError, LookupError, RecursionError) as error:
            cause = call.disclosure.text(str(error))
            problem = "the call needs an approval, and cannot be bound to one"
            raise Denied(f"{problem}: {cause}", code="approval") from None
        sealed = seal(call, digests[0], details)
        self._filing = Filing(request, *digests, origin_of(call), sealed, call.rulebook.read_at)

    def take(self, state: StateTransaction) -> PolicyError | None:
        """Claim a granted approval, or return the error that asks for or refuses one."""
        new, hint = self._filing.request, hint_of(each.hint for each in self._asking)
        request = approval_requests.claim(state.connection, self._filing)
        if request is None:
            reason = f"{MOST_WAITING} requests of `{new.principal}` already wait for approval"
            return Denied(reason, code="approval")
        if request.state == "rejected":
            reason = f"request {request.id} was rejected by `{request.decided_by[-1]}`"
            note = request.note and self._call.disclosure.text(request.note)
            return Denied(reason, code="approval", hint=note or hint)
        if request.state != "used":
            if request.id == new.id and (notifier := self._call.services.notifier):
                outbox.enqueue(
                    state.connection, new.id, [each.id for each in notifier.destinations]
                )
            return ApprovalRequired(request.id, hint)
        self._call.services.log.check_not_gone_back(
            state.connection
        )  # it may have been used before
        self._used = request
        return None

    def give_back(self, state: StateTransaction) -> None:
        """Make the claimed approval usable again."""
        assert self._used is not None
        approval_requests.unclaim(state.connection, self._used.id, self._filing)

    def why_exceeded(self, params: Mapping[str, Any]) -> Refusal | None:
        """Refuse `super()` arguments that need an approval which this call was not given."""
        needed = self._also or approvals_needed(self._call.guard, params)
        if needed and not self._was_approved(params):
            reason = "super() was given arguments that need an approval of their own"
            return Refusal("approval", reason)
        return None

    def describe(self, intent: Intent) -> None:
        """Note the approvers in the call's intent entry."""
        if self.user_role is not None:
            intent.approvers = (f"the agent's user, asked as {self.user_role}",)
        elif self._used is not None:
            intent.approvers = self._used.decided_by

    def _was_approved(self, params: Mapping[str, Any]) -> bool:
        try:
            return self._fingerprint(params) == self._approved
        except ValueError:
            return False

    def _fingerprint(self, params: Mapping[str, Any]) -> bytes:
        """Context counts by its type and `id`, and binds the approval to the named session."""
        context = context_in(params, self._asking)
        data = fingerprint({name: v for name, v in params.items() if name not in context})
        known = {name: [kind, id_of(params[name])] for name, kind in context.items()}
        return data + fingerprint([known, self._call.authority.caller.session]) if known else data

    def _request(self) -> Request:
        call = self._call
        now = call.services.clock.now()
        approvers = tuple(sorted({tuple(sorted(each.approvers)) for each in self._asking}))
        return Request(
            id=os.urandom(8).hex(),
            action=call.guard.action,
            chain=tuple(grant.principal.id for grant in call.authority.grants),
            tenant=call.authority.tenant,
            approvers=approvers,
            needs=approvers,
            created=now,
            expires=now + call.services.approval_ttl,
            record=call.id,
        )

    def _digests(self, request: Request) -> tuple[str, str]:
        """Keyed digests of all that the approval is for, with the policy and without it."""
        call, guard = self._call, self._call.guard
        self._approved = self._fingerprint(call.params)
        who, target = [request.chain, request.tenant, guard.action], identity_of(call.target)
        policy = [guard.digest, guard.resource and resource_of(guard, call.params), target]
        # A grant from before the session was labelled had fewer approvers.
        labelled = [request.needs] if self._also else []
        key = call.services.log.keyring.lasting_key("approvals")
        binding, alone = (
            hmac.digest(key, fingerprint([*who, *rest, *labelled]) + self._approved, "sha256").hex()
            for rest in (policy, [target])
        )
        return binding, alone
