"""examples/unknown_files.py and examples/language_model.py."""

import collections
import os
import pathlib
import re
import runpy
import types

import pytest
import torch

import torchtfdata as tf

EXAMPLES = pathlib.Path(__file__).parent.parent / "examples"


def recipe(name):
    return types.SimpleNamespace(**runpy.run_path(str(EXAMPLES / name)))


@pytest.mark.parametrize("stop", [34, 50])  # An epoch has 34 steps.
def test_a_run_on_unknown_files_learns_and_resumes_exactly(tmp_path, capsys, stop):
    script = recipe("unknown_files.py")
    files = [*script.make_up_files(tmp_path), "--epochs=2"]
    unbroken = script.main(files)
    assert int(re.search(r"step 68 of 68: (\d+) of 120", capsys.readouterr().out)[1]) > 100
    files.append(f"--checkpoint={tmp_path}/run.pt")
    stopped = script.main([*files, f"--stop-after={stop}"])
    resumed = script.main([*files, "--workers=2"])
    assert all(map(torch.equal, resumed.parameters(), unbroken.parameters()))
    assert not any(map(torch.equal, stopped.parameters(), unbroken.parameters()))


def test_the_split_keeps_its_parts_apart():
    training, validation = (
        {int(n) for n in part} for part in recipe("unknown_files.py").split(tf.data.Dataset.range(50))
    )
    assert len(validation) == 5 and training == set(range(50)) - validation


@pytest.mark.filterwarnings("error:Each of the")
def test_workers_divide_the_tokenising_and_the_model_learns(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    script, log = recipe("language_model.py"), tmp_path / "calls"
    files = script.make_up_files(tmp_path)
    tokenizer = script.train_tokenizer(files)

    def encode(text):
        with open(log, "a") as file:
            print(os.getpid(), file=file)
        return tokenizer.encode(text)

    watched = types.SimpleNamespace(encode=encode, token_to_id=tokenizer.token_to_id)
    ids = torch.cat(list(script.packed_batches(files, watched, 2))).flatten().tolist()
    calls = collections.Counter(log.read_text().split())
    del calls[str(os.getpid())]
    assert len(calls) == 2 and 800 <= calls.total() < 820
    lines = [line for path in files for line in pathlib.Path(path).read_text().splitlines()]
    expected = collections.Counter(n for line in lines for n in tokenizer.encode(line + script.END).ids)
    assert collections.Counter(ids) <= expected and expected.total() - len(ids) <= script.CONTEXT

    tokenizer.save(str(tmp_path / "tokenizer.json"))
    first, second = script.main([*files, f"--tokenizer={tmp_path}/tokenizer.json"])
    assert second < min(first, 1)
