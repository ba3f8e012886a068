import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamrace.verifiers.common.text import decode

LINES = st.lists(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"])), max_size=5)


@given(LINES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.sampled_from(["\n", "\r\n"]))
def test_text_reads_the_same_however_it_was_saved(lines, encoding, ending):
    assert decode(ending.join(lines).encode(encoding)) == "\n".join(lines)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_the_encoding(encoding):
    assert decode("\ufeffgröße;wert".encode(encoding)) == "größe;wert"


def test_no_other_encoding_is_guessed():
    with pytest.raises(UnicodeDecodeError):
        decode("größe;wert".encode("cp1252"))
