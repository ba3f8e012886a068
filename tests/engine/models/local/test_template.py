import pytest

from teamrace.engine.config.run_config import RunConfig
from teamrace.engine.machine.hardware import Machine
from teamrace.engine.models.files.header import read_header
from teamrace.engine.models.files.presets import LARGEST
from teamrace.engine.models.local.layout import ModelFile, lay_out
from teamrace.engine.models.local.template import ChatTemplate
from teamrace.engine.models.local.template_renderer import _environment
from teamrace.engine.models.protocol import Brief, Input, ToolCall
from teamrace.engine.tools.tool_list import free_tools
from teamrace.tasks.loading.catalogue import load_task
from teamrace.verifiers.common.errors import UserError

BRIEF = Brief(system="Work {{ hard }}.", tools=free_tools(load_task("labs"), forum=True))
RESULTS = [Input(text=text, call=ToolCall(id="1")) for text in ("one", "two")]


def text(pieces):
    return "".join(piece.text for piece in pieces)


@pytest.mark.parametrize(
    ("name", "effort"),
    [("Qwen3.5-4B", None), ("Qwen3.8", None), ("Qwen3.8", "low"), ("Qwen3.8", "medium")],
)
def test_additions_join_into_what_the_real_qwen_template_renders_at_once(templates, name, effort):
    source, options = templates(name), {"reasoning_effort": effort} if effort else {}
    template = ChatTemplate(source, effort=effort)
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
        messages=messages, tools=tools, add_generation_prompt=True, enable_thinking=True, **options
    )
    assert "Begin." not in text(shared)
    assert "<function=" in text(shared)
    assert template.opens_thinking(own)
    assert template.opens_thinking(later)


@pytest.mark.parametrize("name", ["Qwen3.5-4B", "Qwen3.8"])
def test_no_effort_turns_thinking_off(templates, name):
    template = ChatTemplate(templates(name), effort="none")
    assert not template.opens_thinking(template.after_reply(RESULTS))


def test_an_effort_that_qwen_lacks_is_refused_with_those_it_has(templates):
    with pytest.raises(UserError, match=r"xhigh \(default\), medium, and low.*--reasoning-effort"):
        ChatTemplate(templates("Qwen3.8"), effort="high")


@pytest.mark.parametrize(
    ("name", "settings", "effort", "turn"),
    [
        ("Qwen3.8", {"context": 32_768}, "medium", None),
        ("Qwen3.8", {"context": 65_536}, None, 6000),
        ("Qwen3.8", {"context": 32_768, "reasoning_effort": "xhigh"}, "xhigh", 6000),
        ("Qwen3.5-4B", {"context": 32_768}, None, None),
    ],
)
def test_the_default_effort_suits_the_context(templates, name, settings, effort, turn):
    file = ModelFile(None, LARGEST.shape, templates(name))
    machine = Machine(gpus=(), ram_free=1 << 40, disk_free=0, cores=1)
    layout = lay_out("m", file, RunConfig(task="labs", **settings), machine)
    assert (layout.effort, layout.describe(None).turn_tokens) == (effort, turn)
    assert ("medium effort" in layout.summary) == (effort == "medium")


def test_a_template_without_tools_is_told_of_them(tiny):
    template = ChatTemplate(read_header(tiny).metadata["tokenizer.chat_template"])
    assert "forum_post(title, body, " in text(template.start(BRIEF, Input(text="Begin."))[0])
    assert "user\none\n\ntwo<|im_end|>" in text(template.after_reply(RESULTS))


@pytest.mark.parametrize("source", ["{% if %}", "{{ ''.__class__.__mro__[1].__subclasses__() }}"])
def test_a_broken_or_hostile_template_is_refused(source):
    with pytest.raises(UserError, match="chat template fails"):
        ChatTemplate(source)
