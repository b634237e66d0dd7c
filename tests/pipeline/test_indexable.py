"""`Dataset.from_indexable`."""

import datasets
import pytest
import torch

import torchtfdata as tf

D = tf.data.Dataset


class Items(torch.utils.data.Dataset):
    def __init__(self, log, bad=None):
        self.log, self.bad = log, bad

    def __len__(self):
        return 40

    def __getitem__(self, n):
        if n == self.bad:
            raise KeyError("no such item")
        with open(self.log, "a") as log:
            print(n, file=log)
        return {"id": n, "noise": tf.random.uniform([])}


def test_only_delivered_items_are_fetched_and_workers_change_nothing(tmp_path):
    def batches(log):
        tf.random.set_seed(0)
        return D.from_indexable(Items(tmp_path / log)).shuffle(40).batch(4)

    alone, together = ([b["noise"].tolist() for b in ds] for ds in (batches("a"), batches("b").workers(2)))
    assert alone == together and len(batches("c")) == 10
    assert sorted(map(int, (tmp_path / "b").read_text().split())) == list(range(40))
    assert [int(row["id"]) for row in D.from_indexable(Items(tmp_path / "d")).skip(38)] == [38, 39]
    assert (tmp_path / "d").read_text().split() == ["38", "39"]


def test_an_item_that_fails_is_named_and_can_be_passed_over(tmp_path):
    rows = D.from_indexable(Items(tmp_path / "a", bad=7))
    with pytest.raises(KeyError, match="item 7 of the Items"):
        list(rows)
    assert [int(row["id"]) for row in rows.ignore_errors()] == [n for n in range(40) if n != 7]


@pytest.mark.parametrize("wrap", [list, datasets.Dataset.from_list])
def test_python_values_keep_one_dtype(wrap):
    items = [{"n": 1, "tokens": [], "text": "a"}, {"n": 2**40, "tokens": [3, 4], "text": "b"}]
    (batch,) = D.from_indexable(wrap(items)).padded_batch(2)
    assert batch["n"].tolist() == [1, 2**40] and batch["text"].tolist() == [b"a", b"b"]
    assert batch["tokens"].tolist() == [[0, 0], [3, 4]] and batch["tokens"].dtype == torch.int64


def test_elements_share_no_memory_with_the_source():
    source = torch.utils.data.TensorDataset(torch.zeros(3, 2), torch.arange(3))
    for values, _ in D.from_indexable(source):
        values += 1
    assert not source.tensors[0].any()


def test_a_file_cache_follows_the_source(tmp_path):
    for items in [1, 2], [3, 4]:
        assert [int(n) for n in D.from_indexable(items).cache(str(tmp_path / "cache"))] == items


def test_bad_sources():
    for source in {"a": [1]}, iter([1]), D.range(3):
        with pytest.raises(TypeError, match="from_indexable needs"):
            D.from_indexable(source)
    items = [1, 2]
    dataset = D.from_indexable(items)
    items.append(3)
    with pytest.raises(tf.errors.FailedPreconditionError, match="had 2 items"):
        list(dataset)
