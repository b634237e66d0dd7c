"""Text through a Hugging Face tokenizer, packed into rows of one length, into a small Transformer.

    python examples/language_model.py [FILE ...] [--tokenizer tokenizer.json] [--epochs 2] [--workers 2]

Each line is a document. With no file given, some are made up; with no tokenizer, one is trained on the text.
It needs the `tokenizers` package. A model's own file is the tokenizer.json beside its weights.
"""

import argparse
import os
import random
import tempfile

import numpy as np
import tokenizers
import torch
from torch import nn

import torchtfdata as tf

END = "<|endoftext|>"
CONTEXT, BATCH_SIZE = 32, 16


def make_up_files(folder):
    chance = random.Random(0)
    habits = {"cat": "naps on the mat", "dog": "barks", "owl": "hunts mice in the dark", "fish": "swims away"}
    paths = [f"{folder}/part-{number}.txt" for number in range(4)]
    for path in paths:
        with open(path, "w", encoding="utf-8") as file:
            for _ in range(200):
                animals = chance.sample(sorted(habits), chance.randint(1, 3))
                print(", and ".join(f"the {animal} {habits[animal]}" for animal in animals) + ".", file=file)
    return paths


def train_tokenizer(files):
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train(files, vocab_size=2000, special_tokens=[END], show_progress=False)
    return tokenizer


def packed_batches(files, tokenizer, workers):
    """Ids [batch, CONTEXT + 1]. Documents follow each other with END between them, so nothing is padded."""
    end = tokenizer.token_to_id(END)

    def tokenise(line):
        return np.array([*tokenizer.encode(line.numpy().decode()).ids, end], np.int64)

    # After a shuffle the order is open, so each worker tokenises and packs its own share of the lines.
    lines = tf.data.TextLineDataset(files).shuffle(10_000)
    ids = lines.map(lambda line: tf.ensure_shape(tf.py_function(tokenise, [line], tf.int64), [None]))
    return ids.unbatch().batch(CONTEXT + 1, drop_remainder=True).batch(BATCH_SIZE).workers(workers)


class LanguageModel(nn.Module):
    def __init__(self, vocabulary_size, width=32):
        super().__init__()
        self.embed, self.places = nn.Embedding(vocabulary_size, width), nn.Embedding(CONTEXT, width)
        self.layer = nn.TransformerEncoderLayer(width, 2, 4 * width, dropout=0, batch_first=True, norm_first=True)
        self.score = nn.Linear(width, vocabulary_size)

    def forward(self, ids):
        mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
        return self.score(self.layer(self.embed(ids) + self.places.weight, mask, is_causal=True))


def train(batches, vocabulary_size, epochs):
    """Returns the mean loss of each epoch."""
    model, means = LanguageModel(vocabulary_size), []
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.01)
    for epoch in range(epochs):
        losses = []
        for ids in batches:
            loss = nn.functional.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        means.append(sum(losses) / len(losses))
        print(f"epoch {epoch}: {len(losses)} batches, loss {means[-1]:.3f}")
    return means


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", metavar="FILE")
    parser.add_argument("--tokenizer", metavar="JSON")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args(arguments)
    os.environ["TOKENIZERS_PARALLELISM"] = (
        "false"  # The workers use the cores, and its threads would not survive a fork.
    )
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        files = args.files or make_up_files(folder)
        tokenizer = tokenizers.Tokenizer.from_file(args.tokenizer) if args.tokenizer else train_tokenizer(files)
        tokenizer.add_special_tokens([END])
        return train(packed_batches(files, tokenizer, args.workers), tokenizer.get_vocab_size(), args.epochs)


if __name__ == "__main__":
    main()
