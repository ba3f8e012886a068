import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamrace.engine.models.formats.call_styles import CALL_STYLES
from teamrace.engine.models.formats.reply_format import ANY_FORMAT, USUAL_FORMAT, ReplyFormat
from teamrace.engine.models.local.template_renderer import _environment
from teamrace.engine.models.loops import before_repeats, ends_in_a_loop
from teamrace.engine.models.protocol import Reply

TAGS = ["<tool_call>", "</tool_call>", "<function=f>", "</function>", "<parameter=p>", "<think>"]
PLAIN = st.sampled_from(["\n", " ", '"', "{", "}", "\\", "a < b"]) | st.text(max_size=5)
PIECES = st.sampled_from(TAGS) | PLAIN
HARMLESS = st.sampled_from([*TAGS[:2], "<think>", "  </parameter> x"]) | PLAIN
NAMES = st.sampled_from(["path", "content", "old", "new"])
CALLS = st.lists(
    st.fixed_dictionaries(
        {
            "name": st.sampled_from(["shell", "write_file"]),
            "arguments": st.dictionaries(NAMES, st.lists(HARMLESS, max_size=6).map("".join)),
        }
    ),
    min_size=1,
    max_size=3,
)


@pytest.fixture(scope="module", params=["Qwen3.5-4B", "Qwen3-Coder", "Qwen-Qwen2.5-7B-Instruct"])
def template(request, templates):
    return _environment().from_string(templates(request.param))


@given(calls=CALLS)
def test_calls_as_a_real_template_writes_them_are_read_back(template, calls):
    reply = {"role": "assistant", "content": "Next step.", "reasoning_content": "Hm."}
    reply["tool_calls"] = [{"type": "function", "function": call} for call in calls]
    text = template.render(messages=[{"role": "user", "content": "Go."}, reply])
    raw = text.partition("Go.<|im_end|>\n<|im_start|>assistant\n")[2].rpartition("<|im_end|>")[0]
    parts = USUAL_FORMAT.split(raw)
    assert [{"name": call.name, "arguments": call.arguments} for call in parts.calls] == calls
    assert parts.text == "Next step."
    assert parts.thinking == ("Hm." if raw.startswith("<think>") else "")


@given(
    st.lists(PIECES | st.sampled_from(["</parameter>", "</think>", '"name":', "NaN", "\\ud800"])),
    st.booleans(),
)
def test_anything_that_a_model_writes_can_be_stored(pieces, starts_thinking):
    parts = USUAL_FORMAT.split("".join(pieces), starts_thinking=starts_thinking)
    reply = Reply(raw="", thinking=parts.thinking, text=parts.text, calls=parts.calls)
    assert Reply.model_validate_json(reply.model_dump_json()) == reply
    assert all(call.name or call.error for call in parts.calls)


def test_a_call_that_is_only_thought_about_is_not_run():
    thought = '<tool_call>{"name": "shell", "arguments": {}}</tool_call> No.'
    assert USUAL_FORMAT.split(f"{thought}</think>Text", starts_thinking=True).calls == []
    assert USUAL_FORMAT.split(thought, starts_thinking=True).calls == []


@pytest.mark.parametrize(
    "raw",
    [
        "</think><function=shell>\n<parameter=command>\nls\n</parameter>\n</function>",
        '</think><tool_call>{"name": "shell", "arguments": {"command": "ls"}}',
        "Hm.\n<tool_call><function=shell><parameter=command>ls</parameter></function>"
        "</tool_call></think>",
        '</think><tool_call>{"name": "shell", "arguments": {"command": "ls"}}\n<tool_call>',
        '</think>A <tool_call> next.\n<tool_call>{"name": "shell", "arguments": {"command": "ls"}}',
        '</think><tool_call>[{"name": "shell", "arguments": {"command": "ls"}}]</tool_call>',
        '</think>So:\n```json\n{"name": "shell", "arguments": {"command": "ls"}}\n```',
        '</think><tool_call>{"name": "shell", "parameters": {"command": "ls"}}</tool_call>',
        f"<tool_call>{json.dumps({'name': 'shell', 'arguments': json.dumps({'command': 'ls'})})}"
        "</tool_call>",
    ],
)
def test_common_slips_are_forgiven(raw):
    (call,) = USUAL_FORMAT.split(raw, starts_thinking=True).calls
    assert (call.name, call.arguments, call.error) == ("shell", {"command": "ls"}, None)


def test_a_broken_call_does_not_take_the_next_with_it():
    raw = '<tool_call>{"name": oops}</tool_call><tool_call>{"name": "forum_list"}</tool_call>'
    broken, whole = USUAL_FORMAT.split(raw).calls
    assert "not valid JSON" in broken.error
    assert whole.name == "forum_list"


REAL_CALLS = [
    ("write_file", {"path": "try.py", "content": 'def f(a):\n    return {"x": a < 41}'}),
    ("edit_file", {"path": "b.xml", "old": '<parameter name="a">1</parameter>', "new": "<b/>"}),
    ("shell", {"command": 'python try.py > "out"', "seconds": "60"}),
]


def as_xml(name, arguments):
    values = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in arguments.items())
    return f"<tool_call>\n<function={name}>\n{values}</function>\n</tool_call>\n"


def as_json(name, arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>\n"


@given(st.sampled_from([as_xml, as_json]), st.permutations(REAL_CALLS), st.data())
def test_a_damaged_call_is_refused_or_keeps_its_values(write, calls, data):
    """Up to two tags are dropped, halved or doubled, and the reply may be cut anywhere."""
    parts = re.split(
        r"(?m)(^</?(?:tool_call|function|parameter)(?:=\w+)?>)", "".join(write(*c) for c in calls)
    )
    for at in data.draw(st.sets(st.sampled_from(range(1, len(parts), 2)), max_size=2)):
        parts[at] = data.draw(st.sampled_from(["", parts[at][:-3], f"{parts[at]}\n{parts[at]}"]))
    raw = "".join(parts)
    length = data.draw(st.just(len(raw)) | st.integers(0, len(raw)))
    for call in USUAL_FORMAT.split(raw[:length], is_cut=length < len(raw)).calls:
        if not call.error and call.arguments != (whole := dict(calls)[call.name]):
            # If both tags between two values are gone, they run together and one is missing.
            assert len(call.arguments) < len(whole)
            assert not re.search("parameter=|function|tool_call", str(call.arguments))


def test_a_dropped_closer_puts_no_markup_in_a_file():
    raw = as_xml(*REAL_CALLS[0]).replace("</parameter>\n</function>", "</function>")
    (call,) = USUAL_FORMAT.split(raw + as_xml(*REAL_CALLS[2])).calls
    assert "Close each value" in call.error


@pytest.mark.parametrize(
    ("calls", "kept"), [("aaa", 3), ("aaaa", 1), ("xababababy", 3), ("atbtctdt", 8), ("", 0)]
)
def test_a_loop_is_a_cycle_that_comes_four_times(calls, kept):
    assert before_repeats(calls) == kept


def test_text_that_only_repeats_itself_is_a_loop_and_a_table_is_not():
    assert ends_in_a_loop("So. " + "Let me think again. " * 200)
    assert not ends_in_a_loop("".join(f"x[{n}] = 0\n" for n in range(1000)))


STYLES = pytest.mark.parametrize("style", CALL_STYLES.values(), ids=CALL_STYLES)
EXAMPLE_PIECES = sorted(
    {piece for style in CALL_STYLES.values() for piece in re.split("(<[^<>]*>)", style.example)}
)


def read(parts):
    return [(call.name, call.arguments, call.error) for call in parts.calls]


@STYLES
def test_each_style_reads_its_own_example_also_when_a_server_leaves_it_in_the_text(style):
    for reply_format in (ReplyFormat.of(style, None), ANY_FORMAT):
        parts = reply_format.split(f"Now this.\n{style.example}")
        assert read(parts) == [("NAME", {"KEY": "VALUE"}, None)]
        assert parts.text == "Now this."


@STYLES
def test_a_call_that_is_cut_anywhere_is_refused_or_whole(style):
    for length in range(len(style.example)):
        parts = ReplyFormat.of(style, None).split(style.example[:length], is_cut=True)
        assert [call for call in read(parts) if not call[2]] in (
            [],
            [("NAME", {"KEY": "VALUE"}, None)],
        )


@STYLES
def test_a_call_that_ends_by_itself_may_lack_its_last_closing_tags(style):
    value_end = re.compile(r'VALUE(?:"}|\s*(?:]<]minimax\[>\[)?<[^>]*>(?:argument<\|sep\|>|})?)')
    whole = style.example[: value_end.search(style.example).end()]
    parts = ReplyFormat.of(style, None).split(whole)
    assert read(parts) == [("NAME", {"KEY": "VALUE"}, None)]


@STYLES
def test_a_reply_that_ends_within_a_value_runs_nothing(style):
    (call,) = ReplyFormat.of(style, None).split(style.example.partition("UE")[0]).calls
    assert call.error


@given(st.lists(st.sampled_from(EXAMPLE_PIECES) | PIECES, max_size=20), st.booleans())
def test_any_mixture_of_the_families_marks_can_be_stored(pieces, is_cut):
    parts = ANY_FORMAT.split("".join(pieces), is_cut=is_cut)
    reply = Reply(raw="", thinking=parts.thinking, text=parts.text, calls=parts.calls)
    assert Reply.model_validate_json(reply.model_dump_json()) == reply
    assert len({call.id for call in parts.calls}) == len(parts.calls)


REMOVE = as_json("shell", {"command": "rm -r ."})


@pytest.mark.parametrize(
    "raw",
    [
        f"I could {REMOVE} but no.</think>Done.",
        f"{REMOVE}</think>Done.",
        f"<think>a</think>Hm.\n<think>{REMOVE}</think>Done.",
        f"[THINK]{REMOVE}[/THINK]Done.",
        f"<|channel>thought\n{REMOVE}<channel|>Done.",
        f"<|channel|>analysis<|message|>{REMOVE}<|end|><|start|>assistant"
        "<|channel|>final<|message|>Done.",
    ],
)
def test_thinking_that_a_server_leaves_in_the_text_is_not_run(raw):
    parts = ANY_FORMAT.split(raw)
    assert parts.calls == []
    assert parts.text.endswith("Done.")


def test_thinking_that_is_cut_just_after_a_call_is_not_run():
    assert USUAL_FORMAT.split(REMOVE, starts_thinking=True, is_cut=True).calls == []


def test_with_thinking_off_a_stray_end_of_it_spares_only_a_call_just_before():
    direct = replace(USUAL_FORMAT, thinking_is_off=True)
    assert len(direct.split(f"{REMOVE}</think>That removes it.").calls) == 1
    assert direct.split(f"{REMOVE}Or rather not.</think>Done.").calls == []


def test_a_call_in_no_known_form_is_answered_with_the_right_one():
    (call,) = USUAL_FORMAT.split("<tool_call>\nshell(command='ls')\n</tool_call>").calls
    assert '{"name": "NAME"' in call.error


@pytest.mark.parametrize(
    ("written", "content"),
    [
        ('"""if a:\n    print("}")\n"""', 'if a:\n    print("}")\n'),
        ("'one'", "one"),
        ("None", None),
    ],
)
def test_a_value_in_python_s_notation_is_read(written, content):
    raw = f'<tool_call>{{"name": "f", "arguments": {{"content": {written}}}}}</tool_call>'
    assert read(USUAL_FORMAT.split(raw)) == [("f", {"content": content}, None)]


@pytest.mark.parametrize(
    "written", ['"s = "" + x"', '"""def f():\n """Doc."""\n"""', '"x = "#a"\n', "...", "f(1)"]
)
def test_a_value_that_python_would_change_is_refused(written):
    raw = f'<tool_call>{{"name": "f", "arguments": {{"content": {written}}}}}</tool_call>'
    (call,) = USUAL_FORMAT.split(raw).calls
    assert "not valid JSON" in call.error
    assert ('write each " as \\"' in call.error) == written.startswith('"')


LIST = as_xml("shell", {"command": "ls"})


@pytest.mark.parametrize(
    ("raw", "starts_thinking"),
    [
        (f"The log has a `</think>` tag. I could run\n{REMOVE}but no.\n</think>\n{LIST}", True),
        (f'It holds "</think>". I could run\n{REMOVE}but no.\n</think>\n{LIST}', True),
        (f"So I call `ls`</think>{LIST}", True),
        (f"</think>I will strip the <think> tag.\n{LIST}", True),
        (f"I should use\n<tool_call> tags.\n</think>\n\n{LIST}", False),
        (f"{LIST}I removed the </think> marker.", False),
        (f'Not this:\n{{"name": "shell", "parameters": {{"command": "rm"}}}}\nBut:\n{LIST}', False),
    ],
)
def test_marks_that_are_only_talked_about_change_nothing(raw, starts_thinking):
    parts = ANY_FORMAT.split(raw, starts_thinking=starts_thinking)
    assert read(parts) == [("shell", {"command": "ls"}, None)]


@pytest.mark.parametrize(
    "content", ["<a>\n  <parameter>fast</parameter>\n</a>", "<parameter>fast</parameter>"]
)
def test_a_value_that_ends_in_markup_is_whole(content):
    parts = USUAL_FORMAT.split(as_xml("f", {"content": content}))
    assert read(parts) == [("f", {"content": content}, None)]


@pytest.mark.parametrize(
    "raw",
    [
        as_xml("f", {"content": "print(1)"}).replace("</parameter>", "</content>"),
        r"""<tool_call>{"name": "f", "arguments": {"c": "sed 's/\(.*\)/\1/'"}}</tool_call>""",
        r'''<tool_call>{"name": "f", "arguments": {"c": """x = r"\b" """}}</tool_call>''',
        '<tool_call>{"name": "f", "arguments": {"c": 1, "c": 2}}</tool_call>',
    ],
)
def test_a_call_whose_value_would_be_changed_is_refused(raw):
    (call,) = USUAL_FORMAT.split(raw).calls
    assert call.error


def test_an_argument_outside_its_braces_is_kept():
    raw = '<tool_call>{"name": "f", "arguments": {"a": 1}, "b": 2}</tool_call>'
    assert read(USUAL_FORMAT.split(raw)) == [("f", {"a": 1, "b": 2}, None)]


def test_a_call_that_a_limit_cut_is_told_so():
    (call,) = USUAL_FORMAT.split(LIST.partition("ls")[0], is_cut=True).calls
    assert "cut off" in call.error


@given(st.lists(st.sampled_from(EXAMPLE_PIECES) | PIECES, max_size=20))
def test_no_mark_is_missed_for_want_of_its_sign(pieces):
    raw = "".join(pieces)
    for sign, pattern, _ in ANY_FORMAT.marks:
        if match := pattern.search(raw):
            assert sign.search(raw, match.start())
