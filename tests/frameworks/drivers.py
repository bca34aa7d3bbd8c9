"""Each real framework behind one interface, with all that it stores or traces kept for a look."""

import asyncio
import json

import agents
import pydantic_ai
from langchain.agents import create_agent as plain_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from openai import AsyncOpenAI
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.test import TestModel as UnguardableModel
from pydantic_ai.providers.openai import OpenAIProvider

from exitgate.integrations import langchain, openai_agents
from exitgate.integrations import pydantic_ai as pydantic_adapter


class Events(BaseCallbackHandler):
    """What a tracer such as LangSmith's is given."""

    def __init__(self):
        self.seen = []
        for kind in ("chain", "tool", "llm", "retriever"):
            for moment in ("start", "end", "error"):
                setattr(self, f"on_{kind}_{moment}", self._keep)

    def _keep(self, *args, **kwargs):
        self.seen.append(repr((args, kwargs)))

    on_chat_model_start = _keep


class LangChain:
    adapter = langchain

    def __init__(self, url, tools, *, unguardable=False):
        self.model = ChatOpenAI(model="m", base_url=url, api_key="none")
        self.model = FakeListChatModel(responses=["Hi"]) if unguardable else self.model
        self.tools, self.saver, self.events = tools, InMemorySaver(), Events()
        self.config = {"configurable": {"thread_id": "1"}, "callbacks": [self.events]}
        self.agent = self.build()

    def build(self):
        return langchain.create_agent(self.model, self.tools, checkpointer=self.saver)

    def plain(self):
        return plain_agent(self.model, self.tools)

    def add(self, function):
        from langchain_core.tools import tool

        self.tools = [*self.tools, function]
        self.agent.nodes["tools"].bound.tools_by_name[function.__name__] = tool(function)

    def ask(self, text):
        return self._run({"messages": [("user", text)]})

    def resume(self, approved):
        """From the checkpoint at the pause, in a new graph, as often as it is called."""
        self.agent = self.build()
        return self._run(Command(resume=approved))

    def kept(self):
        return repr([*self.saver.list(None), *self.events.seen])

    def _invoke(self, input):
        return self.agent.invoke(input, self.config)

    def _run(self, input):
        state = self._invoke(input)
        self.held = [pause.value["approval_id"] for pause in state.get("__interrupt__", ())]
        return state["messages"][-1].content


class AsyncLangChain(LangChain):
    def _invoke(self, input):
        return asyncio.run(self.agent.ainvoke(input, self.config))


class LangGraph(LangChain):
    def build(self, guard=langchain.guard):
        model = guard(self.model)

        def think(state):
            return {"messages": [model.invoke(state["messages"])]}

        graph = StateGraph(MessagesState).add_node(think).add_node(ToolNode(self.tools))
        graph.add_edge(START, "think").add_edge("tools", "think")
        graph.add_conditional_edges("think", tools_condition)
        return guard(graph.compile(self.saver))

    def plain(self):
        return self.build(lambda unguarded: unguarded)


class Spans(agents.TracingProcessor):
    def __init__(self):
        self.seen = []

    def on_span_end(self, span):
        self.seen.append(json.dumps(span.export(), default=repr))

    def _nothing(self, *_):
        pass

    on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = _nothing


class OpenAIAgents:
    adapter = openai_agents

    def __init__(self, url, tools, *, unguardable=False):
        self.spans, self.tools, self.states = Spans(), tools, []
        agents.set_trace_processors([self.spans])  # in place of the one that uploads
        kind = agents.OpenAIChatCompletionsModel
        kind = type("Homemade", (kind,), {}) if unguardable else kind
        self.model = kind("m", AsyncOpenAI(base_url=url, api_key="none"))
        self.agent = self.plain()

    def plain(self):
        tools = list(map(agents.function_tool, self.tools))
        return agents.Agent("support", model=self.model, tools=tools)

    def add(self, function):
        self.agent.tools.append(agents.function_tool(function))

    def ask(self, input):
        result = asyncio.run(openai_agents.Runner.run(self.agent, input))
        self.states.append(result.to_state().to_string())
        self.held = list(map(openai_agents.approval_id, result.interruptions))
        self.paused = self.states[-1] if self.held else getattr(self, "paused", None)
        return result.final_output

    def resume(self, approved):
        self.agent = self.plain()
        state = asyncio.run(agents.RunState.from_string(self.agent, self.paused))
        for item in state.get_interruptions():
            (state.approve if approved else state.reject)(item)
        return self.ask(state)

    def kept(self):
        return repr([*self.states, *self.spans.seen])


class PydanticAI:
    adapter = pydantic_adapter

    def __init__(self, url, tools, *, unguardable=False):
        self.model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="none"))
        self.model = UnguardableModel() if unguardable else self.model
        self.tools, self.spans, self.states = tools, InMemorySpanExporter(), []
        traces = TracerProvider(shutdown_on_exit=False)
        traces.add_span_processor(SimpleSpanProcessor(self.spans))
        tracing = Instrumentation(InstrumentationSettings(tracer_provider=traces))
        self.agent = self.plain(pydantic_adapter.Exitgate(), tracing)

    def plain(self, *capabilities):
        outputs = [str, pydantic_ai.DeferredToolRequests]
        return pydantic_ai.Agent(
            self.model, tools=self.tools, output_type=outputs, capabilities=capabilities
        )

    def add(self, function):
        self.agent.tool_plain(function)

    def ask(self, text=None, **options):
        result = asyncio.run(self.agent.run(text, **options))
        self.states.append(result.all_messages_json())
        self.held = [
            data["approval_id"] for data in getattr(result.output, "metadata", {}).values()
        ]
        self.paused = result if self.held else getattr(self, "paused", None)
        return result.output

    def resume(self, approved):
        answers = {call.tool_call_id: approved for call in self.paused.output.approvals}
        results = pydantic_ai.DeferredToolResults(approvals=answers)
        return self.ask(message_history=self.paused.all_messages(), deferred_tool_results=results)

    def kept(self):
        return repr([*self.states, *(span.to_json() for span in self.spans.get_finished_spans())])
