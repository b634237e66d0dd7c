"""Lines of text to vocabulary ids, bucketed by length, into a small model that predicts the next word.

    python examples/text.py [FILE ...] [--epochs 3] [--workers 0]

With no file given, some sentences are made up.
"""

import argparse
import collections
import pathlib
import random
import tempfile

import torch
from torch import nn

import torchtfdata as tf

RESERVED = [b"<pad>", b"<unknown>", b"<start>", b"<end>"]
PAD, UNKNOWN, START, END = range(4)
VOCABULARY_SIZE, MOST_WORDS = 10_000, 64


def make_up_lines(path):
    chance = random.Random(0)
    habits = {"cat": "naps on the mat", "dog": "barks", "owl": "hunts mice in the dark", "fish": "swims away"}
    with open(path, "w", encoding="utf-8") as file:
        for _ in range(400):
            animals = chance.sample(sorted(habits), chance.randint(1, 3))
            print(", and ".join(f"the {animal} {habits[animal]}" for animal in animals).capitalize() + ".", file=file)
    return str(path)


def words_of(line):
    spaced = tf.strings.regex_replace(tf.strings.lower(line, encoding="utf-8"), r"(\p{P})", r" \1 ")
    return tf.strings.split(spaced)[:MOST_WORDS]


def commonest_words(sentences):
    counts = collections.Counter(word for words in sentences.as_numpy_iterator() for word in words)
    return [word for word, _ in counts.most_common(VOCABULARY_SIZE) if word not in RESERVED]


def batches_of(sentences, vocabulary):
    """Ids [batch, length], padded with PAD. Sentences of like length go together, and short ones in larger batches."""
    table = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(vocabulary, tf.range(len(vocabulary), dtype=tf.int64)), UNKNOWN
    )
    ids = sentences.shuffle(10_000).map(lambda words: tf.concat([[START], table.lookup(words), [END]], 0))
    return ids.bucket_by_sequence_length(tf.size, bucket_boundaries=[10, 20], bucket_batch_sizes=[32, 16, 8])


class NextWord(nn.Module):
    def __init__(self, vocabulary_size, width=32):
        super().__init__()
        self.embed = nn.Embedding(vocabulary_size, width, padding_idx=PAD)
        self.read = nn.GRU(width, width, batch_first=True)
        self.score = nn.Linear(width, vocabulary_size)

    def forward(self, ids):
        return self.score(self.read(self.embed(ids))[0])


def train(files, epochs, workers):
    sentences = tf.data.TextLineDataset(files).map(words_of).filter(lambda words: tf.size(words) > 0)
    vocabulary = RESERVED + commonest_words(sentences)
    if vocabulary == RESERVED:
        raise SystemExit("the files hold no words")
    batches = batches_of(sentences, vocabulary).workers(workers)
    model = NextWord(len(vocabulary))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(epochs):
        losses = []
        for ids in batches:
            loss = nn.functional.cross_entropy(model(ids[:, :-1]).transpose(1, 2), ids[:, 1:], ignore_index=PAD)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: {len(losses)} batches, loss {sum(losses) / len(losses):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", metavar="FILE")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=0)
    args = parser.parse_args()
    tf.random.set_seed(0)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        train(args.files or [make_up_lines(pathlib.Path(folder, "lines.txt"))], args.epochs, args.workers)


if __name__ == "__main__":
    main()
