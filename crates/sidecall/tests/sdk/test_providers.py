"""Each provider's list fits that provider's own SDK types, with no field left over."""

import pytest
from anthropic.types import ToolParam
from google.genai.types import Tool
from openai.types.chat import ChatCompletionFunctionToolParam
from openai.types.realtime import RealtimeFunctionToolParam
from openai.types.responses import FunctionToolParam
from pydantic import TypeAdapter

SCHEMAS = [
    {"type": "object", "properties": {"guests": {"type": "integer", "minimum": 1}}, "required": ["guests"]},
    {"type": "object", "properties": {}},
]


@pytest.mark.parametrize(
    ("provider", "sdk_type", "schema_of"),
    [
        ("openai-chat", ChatCompletionFunctionToolParam, lambda tool: tool["function"]["parameters"]),
        ("openai-responses", FunctionToolParam, lambda tool: tool["parameters"]),
        ("openai-realtime", RealtimeFunctionToolParam, lambda tool: tool["parameters"]),
        ("anthropic", ToolParam, lambda tool: tool["input_schema"]),
    ],
)
def test_a_list_fits_the_request_type(api, provider, sdk_type, schema_of):
    listed = api.get(f"/v1/tools/for/{provider}").json()
    # Validation drops the fields that the type does not know.
    assert TypeAdapter(list[sdk_type]).validate_python(listed, strict=True) == listed
    assert [schema_of(tool) for tool in listed] == SCHEMAS


def test_gemini_gets_one_tool_of_declarations(api):
    (listed,) = api.get("/v1/tools/for/gemini").json()
    tool = Tool.model_validate(listed)
    assert tool.model_dump(by_alias=True, exclude_none=True) == listed
    assert [declaration.parameters_json_schema for declaration in tool.function_declarations] == SCHEMAS
