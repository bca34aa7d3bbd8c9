"""An OpenAI Agents SDK agent: import `Runner` from exitgate."""

from agents import Agent, OpenAIChatCompletionsModel, function_tool, set_tracing_disabled
from desk import TASK, connection, find_ticket, gate, kim, kim_agrees, provider, send_email
from openai import AsyncOpenAI

from exitgate.integrations.openai_agents import Runner, approval_id

set_tracing_disabled(True)  # the SDK would upload its traces to OpenAI
model = OpenAIChatCompletionsModel(provider.model, AsyncOpenAI(**connection))

with gate.run(kim) as run:
    tools = [function_tool(find_ticket), function_tool(send_email)]
    agent = Agent("support", instructions=run.instructions, model=model, tools=tools)
    result = Runner.run_sync(agent, run.read(TASK, source="user"))
    while result.interruptions:
        state = result.to_state()
        for pause in result.interruptions:
            (state.approve if kim_agrees(approval_id(pause)) else state.reject)(pause)
        result = Runner.run_sync(agent, state)
    print(run.answer(result.final_output).view(kim))
