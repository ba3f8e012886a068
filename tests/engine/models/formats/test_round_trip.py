"""Every chat template in llama.cpp's source renders replies, which must be read back."""

import json
import re
from pathlib import Path

import pytest

from teamrace.engine.machine import peers
from teamrace.engine.models.local.template import ChatTemplate
from teamrace.engine.models.local.template_renderer import TemplateRenderer
from teamrace.engine.models.protocol import Brief, Input, ToolCall
from teamrace.engine.tools.tool_list import all_tools, free_tools
from teamrace.tasks.loading.catalogue import load_task
from teamrace.verifiers.common.errors import UserError

BRIEF = Brief(system="Work hard.", tools=free_tools(load_task("labs"), forum=True))
ENDS = {"bos": "<s>", "eos": "</s>"}
MARKUP = (
    'if a < b and c > "d":\n\tprint(\'<b>&amp;</b>\', "\\n", {"é": [1]})\n\n</think> <tool_call> x'
)
TURNS = [
    [("write_file", {"path": "a b.py", "content": MARKUP}), ("forum_list", {})],
    [("shell", {"command": "echo '5' \"$x\" > [out]", "seconds": 60, "background": True})],
    [("forum_post", {"title": "12", "body": "{x}", "files": ["a.py", "b, c"]})],
]

OWN_FORMAT = [
    "Apriel-1.6-15b-Thinker-fixed",
    "Bielik-11B-v3.0-Instruct",
    "GLM-4.6",
    "GLM-4.7-Flash",
    "Kimi-K2-Instruct",
    "Kimi-K2-Thinking",
    "Kimi-K3",
    "LFM3",
    "MiMo-VL",
    "MiniMax-M1",
    "MiniMax-M2",
    "MiniMax-M3",
    "Mistral-Small-3.2-24B-Instruct-2506",
    "NVIDIA-Nemotron-3-Nano-30B-A3B-BF16",
    "NVIDIA-Nemotron-Nano-v2",
    "NousResearch-Hermes-2-Pro-Llama-3-8B-tool_use",
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use",
    "Qwen-QwQ-32B",
    "Qwen-Qwen2.5-7B-Instruct",
    "Qwen-Qwen3-0.6B",
    "Qwen3-Coder",
    "Qwen3.5-4B",
    "Reka-Edge",
    "Spark2.5",
    "StepFun3.5-Flash",
    "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B",
    "deepseek-ai-DeepSeek-V3.1",
    "deepseek-ai-DeepSeek-V3.2",
    "deepseek-ai-DeepSeek-V4",
    "deepseek-ai-DeepSeek-V4-Flash-0731",
    "google-gemma-4-31B-it",
    "ibm-granite-granite-4.0",
    "ibm-granite-granite-4.1",
    "inclusionai-ling-3.0-flash",
    "llama-cpp-deepseek-r1",
    "llm-jp-llm-jp-4.1-8b-thinking",
    "meta-llama-Llama-3.1-8B-Instruct",
    "meta-llama-Llama-3.2-3B-Instruct",
    "meta-llama-Llama-3.3-70B-Instruct",
    "mistralai-Ministral-3-14B-Reasoning-2512",
    "mistralai-Mistral-Nemo-Instruct-2407",
    "moonshotai-Kimi-K2",
    "openai-gpt-oss-120b",
    "poolside-Laguna-S-2.1",
    "poolside-Laguna-XS-2.1",
    "poolside-Laguna-XS.2",
    "unsloth-Apriel-1.5",
    "unsloth-mistral-Devstral-Small-2507",
]
CALLS_AS_TEXT = [
    "HuggingFaceTB-SmolLM3-3B",
    "Qwen3-ASR",
    "deepseek-ai-DeepSeek-R1-Distill-Llama-8B",
    "google-gemma-2-2b-it",
    "ibm-granite-granite-3.3-2B-Instruct",
    "llama-cpp-rwkv-world",
    "microsoft-Phi-3.5-mini-instruct",
]
"""These have no way to render a call."""
REFUSED = [
    "MiniMaxAI-MiniMax-Music3-tts",
    "Zyphra-ZONOS3-Mini-tts",
    "fireworks-ai-llama-3-firefunction-v2",
    "google-translategemma-4b-it",
    "hexgrad-Kokoro-82M-tts",
    "n4ze3m-tiny-voca-tts",
]
FORGETFUL = [
    "Bielik-11B-v3.0-Instruct",
    "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B",
    "llama-cpp-deepseek-r1",
]
"""These drop a result's opening tag after the first turn, so each turn is taken as the first."""
THINKERS = {
    "Qwen3.5-4B": ("<think>", "</think>"),
    "Qwen-Qwen3-0.6B": ("<think>", "</think>"),
    "GLM-4.7-Flash": ("<think>", "</think>"),
    "openai-gpt-oss-120b": ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant"),
    "google-gemma-4-31B-it": ("<|channel>thought\n", "<channel|>"),
    "mistralai-Ministral-3-14B-Reasoning-2512": ("[THINK]", "[/THINK]"),
    "deepseek-ai-DeepSeek-V3.2": ("<think>", "</think>"),
    "Kimi-K2-Thinking": ("<think>", "</think>"),
    "Kimi-K3": ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    "MiniMax-M2": ("<think>", "</think>"),
    "MiniMax-M3": ("<mm:think>", "</mm:think>"),
    "NVIDIA-Nemotron-Nano-v2": ("<think>", "</think>"),
    "HuggingFaceTB-SmolLM3-3B": ("<think>", "</think>"),
    "Apriel-1.6-15b-Thinker-fixed": ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    "unsloth-Apriel-1.5": ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    "Apertus-8B-Instruct": ("<|inner_prefix|>", "<|inner_suffix|>"),
    "upstage-Solar-Open-100B": ("<|think|>", "<|end|>"),
}


def text(pieces):
    return "".join(piece.text for piece in pieces)


def checked(name, arguments):
    return all_tools()[name].parse(arguments)


def replies(number, calls, thinking):
    """The fullest reply first. Some templates take only one call, or no text beside it."""
    listed = [
        {
            "id": f"call{number}{index:04}",
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        for index, (name, arguments) in enumerate(calls)
    ]
    for tool_calls in (listed, listed[:1]):
        for content in ("Next step.", ""):
            thought = {"reasoning_content": thinking, "thinking": thinking}
            yield {"role": "assistant", "content": content, "tool_calls": tool_calls} | thought


def after_prompt(prompt, conversation):
    """A template may space or open an earlier reply otherwise than it does a new one."""
    word = re.compile(r"<[^<>]*>|\S")
    end = 0
    for ours, theirs in zip(word.finditer(prompt), word.finditer(conversation), strict=False):
        if ours[0] != theirs[0]:
            break
        end = theirs.end()
    return conversation[end:]


def rendered_turn(renderer, messages, number, calls):
    """A reply and its results, and the template's text for them, from the last input onwards."""
    for reply in replies(number, calls, f"Thought {number}."):
        results = [
            {
                "role": "tool",
                "content": f"result {number}.{index}",
                "tool_call_id": call["id"],
                "name": call["function"]["name"],
            }
            for index, call in enumerate(reply["tool_calls"])
        ]
        whole = renderer.attempt([*messages, reply, *results], BRIEF.tools)
        new = whole.rpartition(messages[-1]["content"])[2]
        said, name, _ = new.partition(calls[0][0])
        has_all = all(
            result["name"] in new.partition(results[0]["content"])[0] for result in results
        )
        if name and has_all and reply["content"] in said:
            return reply, results, new
    raise AssertionError("The template renders none of the replies.")


@pytest.mark.parametrize("name", OWN_FORMAT)
def test_three_turns_as_the_template_writes_them_are_read_and_continued(templates, name):
    template = ChatTemplate(templates(name), **ENDS)
    renderer = TemplateRenderer(templates(name), None, **ENDS)
    assert template.habits.warnings == []
    messages = [{"role": "system", "content": BRIEF.system}, {"role": "user", "content": "Begin."}]
    shared, pieces = template.start(BRIEF, Input(text="Begin."))
    assert "forum_read" in text(shared + pieces)
    for number, calls in enumerate(TURNS):
        reply, results, new = rendered_turn(renderer, messages, number, calls)
        prompt = text(pieces).rpartition(messages[-1]["content"])[2]
        raw = after_prompt(prompt, new)
        starts_thinking = template.opens_thinking(pieces) and new.startswith(prompt.rstrip())
        # The reply ends where our addition begins, and the addition needs the reply's calls.
        read = template.format.split(raw, starts_thinking=starts_thinking).calls
        inputs = [Input(text=r["content"], call=c) for r, c in zip(results, read, strict=True)]
        pieces = template.after_reply(inputs)
        addition = text(pieces).removesuffix("[THINK]")
        if name == "moonshotai-Kimi-K2":  # It answers with the id given, and writes another.
            for call, result in zip(read, results, strict=True):
                addition = addition.replace(call.id, result["tool_call_id"])
        assert raw.endswith(addition)
        parts = template.format.split(raw.removesuffix(addition), starts_thinking=starts_thinking)
        assert [checked(call.name, call.arguments) for call in parts.calls] == [
            checked(*call) for call in calls[: len(results)]
        ]
        assert parts.text == reply["content"]
        assert parts.thinking == (reply["thinking"] if reply["thinking"] in new else "")
        if name in FORGETFUL:
            pieces = template.start(BRIEF, Input(text="Begin."))[1]
        else:
            messages += [reply, *results]


def test_every_other_template_is_taught_a_format_or_refused_when_it_loads(templates):
    folder = peers.llama_source() / "models" / "templates"
    names = {file.stem for file in folder.glob("*.jinja")} - set(OWN_FORMAT)
    for name in REFUSED:
        with pytest.raises(UserError, match="chat template"):
            ChatTemplate(templates(name))
    for name in sorted(names - set(REFUSED)):
        template = ChatTemplate(templates(name), **ENDS)
        is_warned = any("asked for JSON" in each for each in template.habits.warnings)
        assert is_warned == (name not in CALLS_AS_TEXT), name
        example = template.format.calls[0].example
        assert example in text(template.start(BRIEF, Input(text="Begin."))[0]), name
        (call,) = template.format.split(example).calls
        later = template.after_reply([Input(text="the result", call=call), Input(text="a hint")])
        assert re.search("the result.*a hint", text(later), re.DOTALL), name
    manual = (Path(__file__).parents[4] / "docs/models.md").read_text()
    unknown = len(names) - len(REFUSED) - len(CALLS_AS_TEXT)
    counts = [len(OWN_FORMAT), len(CALLS_AS_TEXT), unknown, len(REFUSED)]
    assert list(map(int, re.findall(r"^\| (\d+) \|", manual, re.MULTILINE))) == counts


@pytest.mark.parametrize("name", OWN_FORMAT)
def test_a_message_can_follow_results_or_a_reply_with_no_call(templates, name):
    template = ChatTemplate(templates(name), **ENDS)
    results = [Input(text=f"result {n}", call=ToolCall(id=f"call_{n}")) for n in (1, 2)]
    after_calls = text(template.after_reply([*results, Input(text="one"), Input(text="two")]))
    assert re.search("result 1.*result 2.*one\n\ntwo", after_calls, re.DOTALL)
    assert "a nudge" in text(template.after_reply([Input(text="a nudge")]))


@pytest.mark.parametrize("name", OWN_FORMAT)
@pytest.mark.parametrize(("effort", "tool"), [(None, None), ("none", "NAME")])
def test_the_opening_that_is_written_for_a_model_begins_a_call(templates, name, effort, tool):
    template = ChatTemplate(templates(name), effort=effort, **ENDS)
    pieces = template.after_reply([Input(text="Call a tool.")])
    style = template.format.calls[0]
    raw = template.call_opening(pieces, tool) + style.example.removeprefix(style.opening(tool))
    parts = template.format.split(raw, starts_thinking=template.opens_thinking(pieces))
    assert [(call.name, call.arguments) for call in parts.calls] == [("NAME", {"KEY": "VALUE"})]
    assert parts.text == ""


@pytest.mark.parametrize("name", THINKERS)
def test_a_call_that_is_considered_in_thinking_is_not_run(templates, name):
    template = ChatTemplate(templates(name), **ENDS)
    opens = template.opens_thinking(template.start(BRIEF, Input(text="Begin."))[1])
    start, end = THINKERS[name]
    own = template.format.calls[0].example.replace("VALUE", "rm -rf .")
    own = own.removeprefix("<|close|>response<|sep|>")
    common = json.dumps({"name": "shell", "arguments": {"command": "rm -rf ."}})
    thought = f"I could:\n{own}\n<tool_call>{common}</tool_call>\nNo, that is wrong."
    raw = f"{'' if opens else start}{thought}"
    parts = template.format.split(f"{raw}{end}I will not.", starts_thinking=opens)
    assert (parts.thinking, parts.text, parts.calls) == (thought, "I will not.", [])
    for length in range(len(raw)):
        assert template.format.split(raw[:length], starts_thinking=opens, is_cut=True).calls == []


@pytest.mark.parametrize("name", THINKERS)
def test_no_effort_leaves_no_thinking_open(templates, name):
    template = ChatTemplate(templates(name), effort="none", **ENDS)
    result = Input(text="done", call=ToolCall(id="call_1", name="shell"))
    assert not template.opens_thinking(template.start(BRIEF, Input(text="Begin."))[1])
    assert not template.opens_thinking(template.after_reply([result]))


@pytest.mark.parametrize(
    ("name", "effort", "words"),
    [
        ("openai-gpt-oss-120b", "low", "Reasoning: low"),
        ("openai-gpt-oss-120b", "xhigh", "Reasoning: high"),
        ("openai-gpt-oss-120b", "none", "Reasoning: low"),
        ("openai-gpt-oss-120b", "none", "analysis<|message|><|end|><|start|>assistant"),
        ("Kimi-K3", "low", "thinking_effort=low"),
        ("Kimi-K3", "xhigh", "thinking_effort=max"),
        ("deepseek-ai-DeepSeek-V4", "xhigh", "Reasoning Effort: Absolute maximum"),
        ("google-gemma-4-31B-it", None, "<|think|>"),
        ("mistralai-Ministral-3-14B-Reasoning-2512", None, "[/INST][THINK]"),
    ],
)
def test_the_effort_reaches_each_family_in_its_own_words(templates, name, effort, words):
    shared, own = ChatTemplate(templates(name), effort=effort).start(BRIEF, Input(text="Begin."))
    assert words in text(shared + own)


def test_thinking_that_cannot_be_told_from_text_is_named_and_only_last_calls_run(templates):
    template = ChatTemplate(templates("muse-spark"))
    assert any("Only the calls that end a reply" in each for each in template.habits.warnings)
    example = template.format.calls[0].example
    considered = example.replace("NAME", "considered")
    assert template.format.split(f"{considered} No.").calls == []
    assert [call.name for call in template.format.split(f"{considered} No.\n{example}").calls] == [
        "NAME"
    ]
