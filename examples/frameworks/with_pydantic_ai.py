"""A Pydantic AI agent: add the `Exitgate` capability."""

from desk import TASK, connection, find_ticket, gate, kim, kim_agrees, provider, send_email
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from exitgate.integrations.pydantic_ai import Exitgate

model = OpenAIChatModel(provider.model, provider=OpenAIProvider(**connection))

with gate.run(kim) as run:
    agent = Agent(
        model,
        instructions=run.instructions,
        tools=[find_ticket, send_email],
        output_type=[str, DeferredToolRequests],
        capabilities=[Exitgate()],
    )
    result = agent.run_sync(run.read(TASK, source="user"))
    while isinstance(result.output, DeferredToolRequests):
        pauses = result.output.metadata.items()
        answers = {call: kim_agrees(pause["approval_id"]) for call, pause in pauses}
        result = agent.run_sync(
            message_history=result.all_messages(),
            deferred_tool_results=DeferredToolResults(approvals=answers),
        )
    print(run.answer(result.output).view(kim))
