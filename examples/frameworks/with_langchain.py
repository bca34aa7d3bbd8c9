"""A LangChain agent: import `create_agent` from exitgate."""

from desk import TASK, connection, find_ticket, gate, kim, kim_agrees, provider, send_email
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from exitgate.integrations.langchain import create_agent

model = ChatOpenAI(model=provider.model, **connection)

with gate.run(kim) as run:
    tools = [find_ticket, send_email]
    agent = create_agent(model, tools, system_prompt=run.instructions, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": run.id}}
    state = agent.invoke({"messages": [("user", run.read(TASK, source="user"))]}, config)
    while pauses := state.get("__interrupt__"):
        answers = {pause.id: kim_agrees(pause.value["approval_id"]) for pause in pauses}
        state = agent.invoke(Command(resume=answers), config)
    print(run.answer(state["messages"][-1].content).view(kim))
