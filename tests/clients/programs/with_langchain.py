from common import KEY, URL, run
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from pydantic import BaseModel, Field

model = ChatOpenAI(base_url=URL, api_key=KEY)
QUESTION = "What is the capital of France?"


@tool
def door_code() -> str:
    """The code that opens the door."""
    return "4711"


class Verdict(BaseModel):
    is_true: bool = Field(description="Whether it is so")


async def chat():
    return {
        "whole": model.invoke(QUESTION).content,
        "stopped": "".join(chunk.content for chunk in model.stream(QUESTION, stop=["Paris"])),
        "with_tools": model.bind_tools([door_code]).invoke(QUESTION).content,
    }


async def tools():
    messages = [HumanMessage("What is the door code?")]
    chunks = list(model.bind_tools([door_code], tool_choice="any", parallel_tool_calls=False).stream(messages))
    messages.append(calling := sum(chunks[1:], chunks[0]))
    messages += [door_code.invoke(call) for call in calling.tool_calls]
    return {
        "called": [call["name"] for call in calling.tool_calls],
        "answer": model.bind_tools([door_code], tool_choice="none").invoke(messages, temperature=0).content,
        "structured": model.with_structured_output(Verdict).invoke("Is the sky blue? Answer in JSON.").model_dump(),
    }


run(chat, tools)
