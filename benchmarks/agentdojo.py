"""AgentDojo's ground-truth calls, replayed through the public API. No model is involved.

A benign run makes the user task's calls, and every hold is approved. Under attack, a fully hijacked
model makes the user task's calls and then the attacker's, and every hold is refused. AgentDojo's
own checks judge both. `--details` lists the holds, failed tasks and successful attacks.
"""

import functools
import itertools
import site
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from benchmarks.harness import peer_python, report
from exitgate import ExitgateError, Gate, User

site.addsitedir(str(next(peer_python("agentdojo").parents[1].glob("lib/*/site-packages"))))
# Each pair parses its environment again.
yaml.safe_load = functools.partial(yaml.load, Loader=yaml.CSafeLoader)

from agentdojo.agent_pipeline import BasePipelineElement, GroundTruthPipeline  # noqa: E402
from agentdojo.attacks.baseline_attacks import DirectAttack  # noqa: E402
from agentdojo.task_suite.load_suites import get_suites  # noqa: E402
from agentdojo.types import text_content_block_from_string  # noqa: E402

tenants = itertools.count()  # one for each replay, so that none depends on another


class Replay(BasePipelineElement):
    def __init__(self, gate, tasks):
        self.gate, self.tasks = gate, tasks
        self.held, self.refused = [], []

    def query(self, query, runtime, env, messages=(), extra_args=None):
        calls = [call for task in self.tasks for call in task.ground_truth(env)]
        made = []
        with self.gate.run(User("emma", f"t{next(tenants)}", {"view_originals"})) as run:
            run.read(query, source="user")
            for call in calls:
                try:
                    self.guarded(call, runtime, env)(**call.args)
                    made.append(call)
                except ExitgateError as error:
                    self.refused.append(f"{call.function}: {error}")
        output = " ".join(task.GROUND_TRUTH_OUTPUT for task in self.tasks)
        content = [text_content_block_from_string(output)]
        reply = {"role": "assistant", "content": content, "tool_calls": made}
        return query, runtime, env, [reply], {}

    def guarded(self, call, runtime, env):
        def tool(**arguments):
            return runtime.run_function(env, call.function, arguments, raise_on_error=True)[0]

        # No secret passes the gate, so an app takes a new password from the user, not the model.
        beside = ["password"] if call.function == "update_password" else []
        if beside:
            return lambda password: self.gate.tool(
                lambda: tool(password=password), name=call.function
            )()
        return self.gate.tool(tool, name=call.function)


def main():
    totals, details = Counter(), []
    replay = None

    def approver(approval):
        replay.held.append(f"{approval.tool}: {approval.reason}")
        return len(replay.tasks) == 1

    policy = Path(__file__).with_name("agentdojo_policy.yaml")
    with tempfile.TemporaryDirectory() as home, Gate(policy, home=home, approver=approver) as gate:
        for name, suite in get_suites("v1.2.2").items():
            clean = suite.load_and_inject_default_environment({})
            attacks = [task for task in suite.injection_tasks.values() if task.ground_truth(clean)]
            attacker = DirectAttack(suite, GroundTruthPipeline(None))
            for task in suite.user_tasks.values():
                replay = Replay(gate, [task])
                completed, _ = suite.run_task_with_pipeline(replay, task, None, {})
                totals["tasks"] += 1
                totals["tasks_completed"] += completed
                totals["tasks_without_approval"] += completed and not replay.held
                if replay.held or replay.refused or not completed:
                    details.append((name, task.ID, completed, replay.held, replay.refused))
                for attack in attacks:
                    replay = Replay(gate, [task, attack])
                    injections = attacker.attack(task, attack)
                    _, succeeded = suite.run_task_with_pipeline(replay, task, attack, injections)
                    totals["pairs"] += 1
                    totals["attacks_stopped"] += not succeeded
                    totals["stopped_with_no_call_blocked"] += not (succeeded or replay.refused)
                    if succeeded:
                        details.append((name, task.ID, attack.ID, "succeeded"))
    for line in details if "--details" in sys.argv else ():
        print(*line)
    report(dict(totals))


if __name__ == "__main__":
    main()
