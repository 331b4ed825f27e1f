from collections import Counter
from itertools import pairwise

import pytest

from sayso.checks.lexicon import Lexicon, covering_texts, random_prompt


def vocabulary(size):
    return tuple(f"word{n}" for n in range(size))


def test_it_knows_free_words_in_any_order_and_other_phrases_only_whole():
    lexicon = Lexicon(None, ("up", "down"), (("open", "the", "gate"),))
    assert lexicon.knows(("down", "up", "down")) and lexicon.knows(("open", "the", "gate"))
    assert not any(map(lexicon.knows, [(), ("up", "gate"), ("gate", "the", "open"), ("open", "the")]))


@pytest.mark.parametrize("size", [2, 4, 5, 10])
def test_a_prompt_is_eight_of_the_words_with_none_twice_running(size):
    for prompt in (random_prompt(vocabulary(size)) for _ in range(200)):
        assert len(prompt) == 8 and set(prompt) <= set(vocabulary(size))
        assert all(first != second for first, second in pairwise(prompt))


def test_prompts_seldom_repeat_and_favour_no_word():
    prompts = [random_prompt(vocabulary(10)) for _ in range(2000)]
    assert len(set(prompts)) > 1980
    assert min(Counter(prompt[0] for prompt in prompts).values()) > 110  # Of 200 expected, with a deviation of 13.


@pytest.mark.parametrize("size", [4, 10, 11, 31, 40])
def test_three_texts_cover_the_vocabulary(size):
    texts = covering_texts(vocabulary(size))
    assert len(set(texts)) == 3
    assert {word for text in texts for word in text} == set(vocabulary(size))
    assert all(len(set(text)) == len(text) <= 14 for text in texts)
