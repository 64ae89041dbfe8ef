"""A tokenizer for the tiny decoders, in which "wordof7" is token 7."""

import json

import numpy as np


def write_tokenizer(folder, vocabulary=64, before=(), after=()):
    """`before` and `after` are the special tokens that it puts around a text."""

    def special(tokens):
        return [{"SpecialToken": {"id": word(token), "type_id": 0}} for token in tokens]

    template = [*special(before), {"Sequence": {"id": "A", "type_id": 0}}, *special(after)]
    specials = {
        word(token): {"id": word(token), "ids": [token], "tokens": [word(token)]} for token in (*before, *after)
    }
    pair = [*template, {"Sequence": {"id": "B", "type_id": 1}}]
    settings = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
        "added_tokens": [],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "TemplateProcessing", "single": template, "pair": pair, "special_tokens": specials},
        "model": {
            "type": "WordLevel",
            "vocab": {word(token): token for token in range(vocabulary)},
            "unk_token": word(0),
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(settings))


def word(token):
    return f"wordof{token}"


def as_text(tokens):
    return " ".join(map(word, tokens))


def random_lines(count, length, vocabulary=64):
    return np.random.default_rng(0).integers(3, vocabulary, (count, length)).tolist()
