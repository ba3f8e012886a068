import pytest

from teamrace.engine.agents.tool_specs import free_tools
from teamrace.engine.models.files.header import read_header
from teamrace.engine.models.local.template import ChatTemplate, _environment, opens_thinking
from teamrace.engine.models.protocol import Brief, Input, ToolCall
from teamrace.tasks.catalogue import load_task
from teamrace.verifiers.errors import UserError

BRIEF = Brief(system="Work {{ hard }}.", tools=free_tools(load_task("labs"), forum=True))
RESULTS = [Input(text=text, call=ToolCall(id="1")) for text in ("one", "two")]


def text(pieces):
    return "".join(piece.text for piece in pieces)


def test_additions_join_into_what_the_real_qwen_template_renders_at_once(templates):
    source = templates("Qwen3.5-4B")
    template = ChatTemplate(source)
    shared, own = template.start(BRIEF, Input(text="Begin."))
    later = template.after_reply(RESULTS)
    messages = [
        {"role": "system", "content": BRIEF.system},
        {"role": "user", "content": "Begin."},
        {"role": "assistant", "reasoning_content": "Hm.", "content": "Yes."},
        *({"role": "tool", "content": result.text} for result in RESULTS),
    ]
    tools = [tool.as_openai() for tool in BRIEF.tools]
    whole = _environment().from_string(source)
    assert text(shared + own) + "Hm.\n</think>\n\nYes." + text(later) == whole.render(
        messages=messages, tools=tools, add_generation_prompt=True, enable_thinking=True
    )
    assert "Begin." not in text(shared) and "<function=" in text(shared)
    assert opens_thinking(own) and opens_thinking(later)


def test_no_effort_turns_thinking_off(templates):
    template = ChatTemplate(templates("Qwen3.5-4B"), effort="none")
    assert not opens_thinking(template.after_reply(RESULTS))


def test_the_effort_reaches_a_template_that_takes_one(templates):
    template = ChatTemplate(templates("openai-gpt-oss-120b"), effort="low")
    assert template.takes_effort
    assert "Reasoning: low" in text(template.start(BRIEF, Input(text="Begin."))[0])


def test_a_template_without_tools_is_told_of_them(tiny):
    template = ChatTemplate(read_header(tiny).metadata["tokenizer.chat_template"])
    assert "forum_post(title, body)" in text(template.start(BRIEF, Input(text="Begin."))[0])
    assert "user\none\n\ntwo<|im_end|>" in text(template.after_reply(RESULTS))


@pytest.mark.parametrize("source", ["{% if %}", "{{ ''.__class__.__mro__[1].__subclasses__() }}"])
def test_a_broken_or_hostile_template_is_refused(source):
    with pytest.raises(UserError, match="chat template fails"):
        ChatTemplate(source)
