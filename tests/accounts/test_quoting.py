"""A recording or an address that is passed where a path belongs is not repeated in the error."""

import base64
import traceback
from functools import partial

import pytest

from sayso import accounts
from sayso.audio import load
from sayso.errors import AudioError
from tests.accounts.fake import say

ENCODED = base64.b64encode(say(1)).decode()


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("given", "called"),
    [
        (f"data:audio/wav;base64,{ENCODED}", "a data: URL"),
        (f"data:audio/webm;codecs=opus;base64,{ENCODED[:100]}", "a data: URL"),
        (f"https://example.com/call.wav?signature={ENCODED[:100]}", "a https: URL"),
        (ENCODED, f"a text of {len(ENCODED):,} characters"),
    ],
    ids=["data", "short data", "signed", "base64"],
)
def test_text_that_is_no_path_is_not_quoted(store, model, given, called):
    for call in (partial(load, given, 8000), partial(accounts.enrol, store, model, "bob", [given])):
        with pytest.raises(AudioError, match=f"^{called}: ") as caught:
            call()
        assert ENCODED[:20] not in "".join(traceback.format_exception(caught.value))
