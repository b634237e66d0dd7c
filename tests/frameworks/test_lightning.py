"""Lightning's own Trainer sees each example once, and resumes exactly from every kind of checkpoint."""

import json
import pathlib

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import torchtfdata as tf
from tests.support.pipelines import D
from tests.support.ranks import assert_epochs, assert_recipe_resumes, on_ranks, together

pytestmark = pytest.mark.filterwarnings("ignore")

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "num_sanity_val_steps": 0}
SAMPLE = pathlib.Path(__file__).parents[1] / "samples" / "lightning-1.json"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Module(lightning.LightningModule):
    def __init__(self, make_loader, estimates=False, fails_at=None):
        super().__init__()
        self.layer, self.seen = torch.nn.Linear(1, 1), []
        self.make_loader, self.estimates, self.fails_at = make_loader, estimates, fails_at

    def train_dataloader(self):
        return self.make_loader()

    def training_step(self, batch):
        if self.global_step == self.fails_at:
            raise ZeroDivisionError
        self.seen.append(torch.cat(batch).tolist() if isinstance(batch, list) else batch.tolist())
        return self.layer.weight.sum() + self.layer.bias.sum()

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        assert not self.estimates or self.trainer.estimated_stepping_batches
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(module, checkpoint=None, callbacks=(), validates=False, **settings):
    settings = {"max_epochs": 3, "enable_checkpointing": bool(callbacks), **QUIET, **settings}
    trainer = lightning.Trainer(accelerator="cpu", callbacks=list(callbacks), **settings)
    trainer.fit(module, val_dataloaders=[0] if validates else None, ckpt_path=checkpoint)
    return module.seen


def every_step(folder):
    return ModelCheckpoint(folder, "{step}", every_n_train_steps=1, save_top_k=-1)


def sized():
    return D.range(6).shuffle(6)


def unsized():
    return sized().filter(lambda x: x >= 0)


LOADERS = {
    "dataset": lambda: sized().batch(2),
    "unknown length": lambda: unsized().batch(2),
    "DataLoader": lambda: DataLoader(unsized(), batch_size=2),
    "DataLoader with workers": lambda: DataLoader(sized(), batch_size=2, num_workers=2),
    "StatefulDataLoader": lambda: StatefulDataLoader(unsized(), batch_size=2),
    "two datasets": lambda: [sized().batch(2), D.range(4).shuffle(4).batch(2)],
}


@pytest.mark.parametrize("kind", LOADERS)
def test_a_run_resumes_after_any_step(kind, tmp_path):
    whole = fit(Module(LOADERS[kind]), callbacks=[every_step(tmp_path)])
    assert len(whole) == 9
    for step in (2, 3, 4):
        assert fit(Module(LOADERS[kind]), tmp_path / f"step={step}.ckpt") == whole[step:], step


@pytest.mark.parametrize("kind", ["dataset", "unknown length"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"max_steps": 9}, {"validates": True}, {"validates": True, "val_check_interval": 1}],
    ids=["epoch end", "max_steps", "validation", "validation in mid-epoch"],
)
def test_a_run_resumes_from_the_default_checkpoints(kind, settings, tmp_path):
    saver = ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, save_on_train_epoch_end=len(settings) < 2)
    whole = fit(Module(LOADERS[kind]), callbacks=[saver], **settings)
    for step in (3, 4) if "val_check_interval" in settings else (3,):
        assert fit(Module(LOADERS[kind]), tmp_path / f"step={step}.ckpt", **settings) == whole[step:], step


@pytest.mark.parametrize("kind", ["dataset", "unknown length"])
def test_loaders_that_are_set_up_before_the_checkpoint_is_read_resume_too(kind, tmp_path):
    whole = fit(Module(LOADERS[kind], estimates=True), callbacks=[every_step(tmp_path)])
    assert fit(Module(LOADERS[kind], estimates=True), tmp_path / "step=4.ckpt") == whole[4:]


@pytest.mark.parametrize("kind", ["dataset", "unknown length"])
def test_the_batch_that_failed_is_given_again(kind, tmp_path):
    failing = Module(LOADERS[kind], fails_at=4)
    with pytest.raises(ZeroDivisionError):
        fit(failing, callbacks=[lightning.pytorch.callbacks.OnExceptionCheckpoint(tmp_path, "failed")])
    steps = failing.seen + fit(Module(LOADERS[kind]), tmp_path / "failed.ckpt")
    assert [sorted(together(zip(steps[n : n + 3]))[0]) for n in (0, 3, 6)] == [list(range(6))] * 3


def test_a_checkpoint_that_cannot_be_followed_is_refused(tmp_path):
    fit(Module(lambda: DataLoader(range(6), 2)), callbacks=[every_step(tmp_path / "other")], max_epochs=1)
    with pytest.raises(tf.errors.FailedPreconditionError, match="set_epoch"):
        fit(Module(LOADERS["dataset"]), tmp_path / "other" / "step=1.ckpt")
    (placed := sized().batch(2)).set_epoch(1)
    assert fit(Module(lambda: placed), tmp_path / "other" / "step=1.ckpt")
    fit(Module(LOADERS["DataLoader with workers"]), callbacks=[every_step(tmp_path)], max_epochs=1)
    with pytest.raises(tf.errors.FailedPreconditionError, match="batch size of the first run"):
        fit(Module(lambda: DataLoader(sized(), batch_size=3, num_workers=2)), tmp_path / "step=1.ckpt")


def test_a_new_epoch_may_be_on_other_data(tmp_path):
    fit(Module(LOADERS["dataset"]), callbacks=[ModelCheckpoint(tmp_path, "end")], max_epochs=1)
    assert fit(Module(lambda: D.range(2).batch(2)), tmp_path / "end.ckpt") == [[0, 1]] * 2


def test_the_stored_sample_resumes(tmp_path):
    sample = json.loads(SAMPLE.read_text())
    fit(Module(LOADERS["dataset"]), callbacks=[every_step(tmp_path)], max_epochs=1)
    checkpoint = torch.load(path := tmp_path / "step=1.ckpt")
    checkpoint["loops"]["fit_loop"]["state_dict"]["combined_loader"] = sample["states"]
    torch.save(checkpoint, path)
    assert fit(Module(LOADERS["dataset"]), path) == sample["rest"]


def test_the_recipe_on_two_ranks(tmp_path):
    assert_recipe_resumes("Lightning", tmp_path, "out/step=4.ckpt", step=4)


def test_each_rank_keeps_its_own_state_and_undivided_data_is_refused(tmp_path):
    def run():
        def make():
            return D.range(8).shuffle(8).distribute("drop").shuffle(4).batch(1)

        whole = fit(Module(make, estimates=True), callbacks=[every_step(tmp_path)], devices=2, max_epochs=1)
        assert fit(Module(make, estimates=True), tmp_path / "step=1.ckpt", devices=2, max_epochs=1) == whole[1:]
        assert len(fit(Module(LOADERS["dataset"]), devices=2, use_distributed_sampler=False)) == 9
        with pytest.raises(tf.errors.FailedPreconditionError, match=r"ds\.distribute"):
            fit(Module(LOADERS["DataLoader"]), devices=2)
        return whole

    assert_epochs(together(on_ranks(run, tmp_path)), 8, 1)
