"""The workloads that the `tfrecord` package can express without an augmentation library."""

import torch
from tfrecord.torch.dataset import TFRecordDataset
from torch.utils.data import ChainDataset, DataLoader


class _OwnFiles(ChainDataset):
    """Without index files the package does not split among workers, so each takes whole files."""

    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        for dataset in self.datasets[worker.id :: worker.num_workers] if worker else self.datasets:
            yield from dataset


def _padded(rows):
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row["ids"]) for row in rows], batch_first=True)
    return {"ids": ids, "label": torch.tensor([row["label"][0] for row in rows])}


def _loader(files, workers, batch_size, collate=None):
    shards = _OwnFiles([TFRecordDataset(file, None, shuffle_queue_size=10_000) for file in files])
    return DataLoader(shards, batch_size, num_workers=workers, collate_fn=collate, persistent_workers=workers > 0)


WORKLOADS = {
    "clicks_single": lambda files, workers: _loader(files, workers, 1024),
    "tokens_padded": lambda files, workers: _loader(files, workers, 128, _padded),
}
