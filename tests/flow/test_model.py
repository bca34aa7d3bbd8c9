"""Random sequences of calls, decisions and failures, against a model that fits on a page."""

import itertools

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from exitgate import ApprovalRequired, EgressPolicyError, NotSent, OutcomeUnknown, User
from tests.flow.office import TO, add_to_policy
from tests.support import OTHER_PHONE, PHONE

BUDGET = 4
CALLS = st.tuples(st.sampled_from(["send", "ask"]), st.sampled_from([PHONE, OTHER_PHONE]))
ENDINGS = {"sent": None, "not sent": NotSent("no"), "unknown": TimeoutError()}


def test_the_gate_agrees_with_a_simple_model(office):
    add_to_policy(f"budgets: {{run: {{private_fields: {BUDGET}}}}}")
    tenants, gate = itertools.count(), office.gate

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.user = User("kim", f"t{next(tenants)}", {"view_originals", "approve"})
            self.run = gate.run(self.user)
            self.spent, self.received = 0, []
            self.state, self.ids = {}, {}  # by call
            office.sent.clear()

        def expected(self, call, ending):
            state = self.state.get(call)
            if state in ("unknown", "rejected"):
                return {"unknown": "outcome_unknown", "rejected": "approval_rejected"}[state]
            if self.spent >= BUDGET and state != "granted":
                self.state[call] = "over"
                return "budget_exceeded"
            if call[0] == "ask" and state not in ("approved", "granted"):
                self.state[call] = "held"
                return "held"
            self.received.append((TO, call[1]))
            self.spent += ending != "not sent"
            self.state[call] = "unknown" if ending == "unknown" else None
            return ending

        @rule(call=CALLS, ending=st.sampled_from(["sent", *ENDINGS]))
        def call(self, call, ending):
            def end():
                if ENDINGS[ending]:
                    raise ENDINGS[ending]

            office.then, got = end, "sent"
            try:
                self.run.call(call[0], {"to": TO, "body": self.run.read(call[1], "crm")})
            except ApprovalRequired as held:
                got, self.ids[call] = "held", held.approval_id
            except NotSent:
                got = "not sent"
            except (EgressPolicyError, OutcomeUnknown) as error:
                got = getattr(error, "reason", "unknown")
                if got in ("unknown", "budget_exceeded"):
                    self.ids[call] = error.operation_id
            assert got == self.expected(call, ending)

        @rule(call=CALLS, yes=st.sampled_from([True, True, True, False]))
        def decide(self, call, yes):
            state, id = self.state.get(call), self.ids.get(call)
            if state == "unknown":
                gate.resolve(id, sent=yes, by=self.user)
                self.spent -= not yes
                self.state[call] = None
            elif state in ("held", "over"):
                agree = gate.approve if state == "held" else gate.grant
                (agree if yes else gate.reject)(id, by=self.user)
                self.state[call] = (
                    {"held": "approved", "over": "granted"}[state] if yes else "rejected"
                )

        @invariant()
        def the_receiver_and_the_inbox_match(self):
            assert office.sent == self.received
            waiting = {self.ids[c] for c, state in self.state.items() if state in ("held", "over")}
            assert {approval.id for approval in gate.approvals(self.user.tenant)} == waiting

    quick = settings(
        derandomize=True, max_examples=20, stateful_step_count=40, deadline=None, database=None
    )
    run_state_machine_as_test(Machine, settings=quick)
    assert gate.ledger.verify().problem is None
