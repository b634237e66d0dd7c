"""Transformers' Trainer, ours and the stock one."""

import pathlib
import shutil
import subprocess
import sys

import pytest
import torch
import transformers
from torch.utils.data import DataLoader

import torchtfdata as tf
from tests.support.pipelines import D, parse, write_shards
from tests.support.ranks import assert_epochs, on_ranks, recipe, together
from torchtfdata.frameworks.transformers import Trainer

pytestmark = pytest.mark.filterwarnings("ignore")

needs_the_hook = pytest.mark.skipif(sys.version_info < (3, 11), reason="Transformers 5.27 has left Python 3.10")

SAMPLE = pathlib.Path(__file__).parents[1] / "samples" / "trainer-1.json"


class Model(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.seen = []

    def forward(self, id):
        self.seen.append(id.tolist())
        return {"loss": self.weight.sum() + self.bias.sum()}


def train(kind, dataset, step=None, **settings):
    settings = {"per_device_train_batch_size": 2, "save_steps": 1, "disable_tqdm": True, "use_cpu": True, **settings}
    arguments = transformers.TrainingArguments("resumed" if step else "out", report_to="none", **settings)
    kind(model := Model(), arguments, train_dataset=dataset).train(step and f"out/checkpoint-{step}")
    return model.seen


def sized(size=8, seed=None):
    return D.range(size).shuffle(size, seed=seed).map(lambda x: {"id": x, "unused": "text"})


def unsized():
    return sized().filter(lambda example: example["id"] >= 0)


@needs_the_hook
def test_the_recipe_on_two_ranks(tmp_path):
    def run(checkpoint):
        seen, config = [], transformers.GPT2Config(n_layer=1, n_embd=4, n_head=1, vocab_size=24, n_positions=2)
        model = transformers.GPT2LMHeadModel(config)
        model.transformer.wte.register_forward_pre_hook(lambda _, given: seen.append(given[0][:, 0].tolist()))
        numbers = tf.data.TFRecordDataset(D.list_files("part-*")).shuffle(9).map(parse)
        examples = numbers.map(lambda x: dict.fromkeys(("input_ids", "labels"), tf.fill([2], x)))
        given = {"examples": examples, "model": model, "epochs": 3, "save_every": 4, "checkpoint": checkpoint}
        exec(recipe("Transformers"), given)
        return seen

    assert transformers.GPT2LMHeadModel  # Imported before the forks.
    write_shards(tmp_path, (14, 3, 0, 7))
    whole = together(on_ranks(lambda: run(None), tmp_path))
    assert_epochs(whole, 24, 3)
    assert together(on_ranks(lambda: run("out/checkpoint-4"), tmp_path)) == whole[4:]


@pytest.mark.parametrize(("make", "accumulation"), [(sized, 1), (sized, 3), (unsized, 1), (unsized, 3)])
@needs_the_hook
def test_ours_resumes_after_any_step(make, accumulation, tmp_path):
    def run():
        per_epoch = -(-4 // accumulation)
        settings = {"max_steps": 3 * per_epoch, "gradient_accumulation_steps": accumulation}
        whole = train(Trainer, make(), **settings)
        assert_epochs(whole, 8, 3)
        for step in (per_epoch, per_epoch + 1):
            done = 4 + (step - per_epoch) * accumulation
            assert train(Trainer, make(), step, seed=7, **settings) == whole[done:], step

    on_ranks(run, tmp_path, world_size=1)


def test_ours_refuses_an_older_transformers(monkeypatch):
    monkeypatch.delattr(transformers.Trainer, "get_resumed_dataloader", raising=False)
    trainer = object.__new__(Trainer)
    trainer.train_dataset = sized()
    with pytest.raises(ImportError, match=r"5\.27 or later"):
        trainer.get_train_dataloader()


@needs_the_hook
def test_ours_refuses_what_it_cannot_follow_and_opens_the_stored_sample(tmp_path):
    def run():
        train(Trainer, sized(), max_steps=1)
        for dataset, settings in ((sized(), {"gradient_accumulation_steps": 2}), (sized(7), {})):
            with pytest.raises(ValueError, match="ignore_data_skip"):
                train(Trainer, dataset, 1, **settings)
        path = pathlib.Path("out/checkpoint-1/data_state_0.json")
        path.unlink()
        with pytest.raises(ValueError, match="ignore_data_skip"):
            train(Trainer, sized(), 1)
        assert len(train(Trainer, sized(), 1, ignore_data_skip=True, max_steps=2)) == 1
        shutil.copy(SAMPLE, path)
        assert train(Trainer, sized(), 1, max_steps=4) == [[7, 3], [5, 2], [0, 1]]

    on_ranks(run, tmp_path, world_size=1)


def returning(wrap):
    class Returning(transformers.Trainer):
        def get_train_dataloader(self):
            return wrap(self.train_dataset.map(lambda example: {"id": example["id"]}).distribute("drop"))

    return Returning


STOCK = {
    "as it is": transformers.Trainer,
    "given the dataset": returning(lambda dataset: dataset.batch(2)),
    "given a DataLoader": returning(lambda dataset: DataLoader(dataset, batch_size=2)),
}


@pytest.mark.parametrize("kind", STOCK)
def test_the_stock_trainer_resumes_exactly_on_two_ranks(kind, tmp_path):
    def run(step):
        dataset = sized(12)
        if kind == "as it is":
            next(iter(dataset))  # Before anything has seeded torch.
        return train(STOCK[kind], dataset, step, ddp_backend="gloo", save_steps=4)

    whole = together(on_ranks(lambda: run(None), tmp_path))
    assert_epochs(whole, 12, 3)
    assert together(on_ranks(lambda: run(4), tmp_path)) == whole[4:]


def test_the_stock_trainer_is_refused_where_skipping_goes_wrong(tmp_path):
    def run():
        next(iter(unseeded := sized().cache()))
        whole = train(transformers.Trainer, unsized(), max_steps=8)
        assert train(transformers.Trainer, unsized(), 2, max_steps=8) == whole[2:]
        with pytest.raises(tf.errors.FailedPreconditionError, match=r"first epoch.*frameworks\.transformers"):
            train(transformers.Trainer, unsized(), 5, max_steps=8)
        with pytest.raises(tf.errors.FailedPreconditionError, match="has no seed"):
            train(transformers.Trainer, unseeded, 2)

    on_ranks(run, tmp_path, world_size=1)


def test_the_library_imports_no_framework():
    code = "import sys, torchtfdata.frameworks, torchtfdata as tf; len(tf.data.Dataset.range(1)); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "torch" in modules
    assert not {"accelerate", "lightning", "pytorch_lightning", "transformers"}.intersection(modules)
