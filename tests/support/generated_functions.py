"""Random map functions that try to break replay.

Each has a scalar `a`, a vector `v` of three and a vector `r` of any length, and may reach all that `PRELUDE` defines.
"""

import random
import textwrap

PRELUDE = """
import collections, contextlib, dataclasses, functools, itertools, logging, random, types
import numpy as np, torch
import torchtfdata as tf

CONSTANT, TABLE, SCRATCH = torch.tensor([3, 1, 2]), np.arange(7) * 3, np.zeros(3, np.int64)
SETTINGS, LIMITS = types.SimpleNamespace(step=2, names=["x", "y"]), {"low": 2, "high": 9}
log, seen, memo, ticks, calls = logging.getLogger("generated"), [], {}, itertools.count(), 0
private, numpys, torchs = random.Random(1), np.random.default_rng(2), torch.Generator().manual_seed(3)

@dataclasses.dataclass
class Pair:
    first: object
    second: object

class Tally:
    shared = 0
    def __init__(self): self.count = 0
    def bump(self):
        self.count += 1
        return self.count
    def __add__(self, other): return other + self.bump()
    def __getitem__(self, key): return self.bump()
    def __call__(self, value): return value + self.bump()
    def __enter__(self): return self.bump()
    def __exit__(self, *error): return False
    def __len__(self): return self.bump() % 5
    @property
    def latest(self): return self.bump()
    @classmethod
    def for_all(cls):
        cls.shared += 1
        return cls.shared

class Child(Tally):
    def bump(self): return super().bump() * 2

class Dice:
    def __neg__(self): return int(private.random() < 0.05)
    def __getattr__(self, name): return int(np.random.rand() < 0.05)
    def __bool__(self): return random.random() < 0.05

tally, child, dice = Tally(), Child(), Dice()

def count_call():
    global calls
    calls += 1
    return calls

def remembering(value, history=[]):
    history.append(0)
    return value + len(history)

@functools.lru_cache
def squares(count): return tf.constant([n * n for n in range(count)], tf.int64)

@contextlib.contextmanager
def offset(amount): yield amount

def state(): return tally.count, child.count, Tally.shared, calls, len(seen), CONSTANT.tolist(), SCRATCH.tolist()
"""

CONDITIONS = [
    "a % 2 == 0", "a % 17 == 3", "v[0] > v[1]", "tf.size(r) > 2", "tf.reduce_sum(r) % 5 == 1",
    "tf.random.uniform([]) < 0.5", "tf.random.uniform([]) < 0.04",
]  # fmt: skip
PYTHON_CONDITIONS = ["len(r) == 2", "r.shape[0] > 1", "SETTINGS.step > 1", "a > 5 and v[2] < 9", "not a % 3"]

PURE = [
    "a = a * {n} % 23 + 1",
    "v = (v + a) % 19",
    "v, r = v[::-1], r[:{n}]",
    "r = tf.concat([r, v[:1]], 0)",
    "r = tf.boolean_mask(r, r % 2 == 0)",
    "a += tf.reduce_sum(r)",
    "v = tf.where(v > {n}, v - a, CONSTANT)",
    "a = a + tf.gather(TABLE, a % 7)",
    "a = a + tf.random.uniform([], 0, 9, tf.int64)",
    "v = v + tf.random.uniform([3], 0, 9, tf.int64, seed={n})",
    "r = tf.random.shuffle(r)",
    "a = a + len(r) * {n} - r.shape[0] // 2",
    "v = torch.cumsum(v, 0).flip(0) % 11",
    "a = a + getattr(SETTINGS, 'step') + LIMITS['high']",
    "log.debug('at %s', SETTINGS.step)",
    "a, v = dataclasses.astuple(Pair(1, 2))[0] + Pair(a, v).first, Pair(a, v).second",
    "v = v + squares(3)",
    "a = functools.reduce(lambda total, step: step(total), [lambda x: x + 1, lambda x: x * 2], a) % 29",
    "a = sum([a, v[0], v[1]]) % 31",
    "v = tf.map_fn(lambda x: x + a + tf.random.uniform([], 0, 3, tf.int64), v)",
    "a = tf.while_loop(lambda x, y: x > 3, lambda x, y: (x // 2, y + x), (a, a))[1] % 37",
    "a = tf.scan(lambda total, x: total + x, v)[-1] % 41",
    "v = tf.TensorArray(tf.int64, 3).write(0, a).write(1, v[2]).write(2, v[0]).stack()",
    "a = tf.switch_case(tf.cast(a % 3, tf.int32), [lambda: a + 1, lambda: v[1], lambda: tf.reduce_sum(r)])",
    "a = a + tf.cast(tf.strings.length(tf.strings.as_string(a)), tf.int64)",
    "v = CONSTANT",
    "a = a + {{0: 5, 1: 6, 2: 7}}[int(a % 3)]",
    "a = max(a, v[0])",
]
# Each runs long enough to be rewritten. BODY is a further block.
LOOPS = [
    "for x in tf.range(a % 13):\n    a = a + x\nBODY",
    "for x in range(a % 13):\n    if v[x % 3] > 6:\n        continue\n    a = a + x\nBODY",
    "for x, y in enumerate(tf.tile(r, [4])):\n    if x + y > 11:\n        break\nBODY",
    "for x, y in zip(tf.tile(v, [4]), tf.tile(r, [4])):\n    a = a + x - y\nBODY",
    "SUM = 0\nfor x in tf.tile(r, [4]):\n    if x > 4:\n        SUM += x\nBODY\na = a + SUM",
    "SUM = 0\nfor x in tf.tile(v, [4]):\n    if x > a % 9:\n        SUM += 1\nBODY\na = a + SUM",
    "SUM = None\nfor x in tf.tile(r, [4]):\n    if x > 6:\n        SUM = x\nBODY\na = a if SUM is None else SUM",
    "SUM = False\nfor x in tf.range(a % 13):\n    SUM = not SUM\nBODY\na = a + (5 if SUM is True else 0)",
    "for x in tf.range(a % 13 + 1):\n    SUM = a + x\nBODY\na = a + SUM",
    "SUM = w = {'a': a}\nfor x in tf.range(a % 13):\n    if x == 9:\n        SUM = {'a': x}\nBODY\nw['a'] = v[0]\n"
    "a = a + SUM['a']",
    "SUM = []\nfor x in tf.range(a % 13):\n    if x > 9:\n        SUM.append(x)\nBODY\na = a + len(SUM)",
    "SUM = a % 13\nwhile SUM > 0:\n    SUM -= 1\n    if SUM == v[0]:\n        break\nBODY\na = a + SUM",
]  # fmt: skip
FAILING = [
    "a = 100 // (a % {n})",
    "a = a + r[2]",
    "tf.debugging.assert_less(a % 7, np.int64(6))",
    "a = a + [1, 2][a % 3]",
]
WRITING = [
    "w = v.clone(); w[a % 3] = 0; v = w",
    "w = torch.zeros(3, dtype=torch.int64); w[a % 3] = 1; v = v + w",
    "w = torch.zeros(3, dtype=torch.int64); w += v; v = w * 2",
    "w = v * 1; alias = w; alias.add_(1); v = w",
    "w = v * 1; w[:2].mul_(2); v = w",
    "w = tf.reshape(CONSTANT, [3]); w.add_(a); v = w",
    "w = tf.zeros([3], tf.int64); v = v + w; w.add_(5); v = v + w",
    "w = [1, 2, 3]; v = v + tf.constant(w, tf.int64) * a; w[0] = 9; v = v + w",
    "w = np.ones(3, np.int64); v = v + w; w[0] = 9; v = v + w",
    "w = torch.ones(3, dtype=torch.int64); torch.add(v, 1, out=w); v = w",
    "SCRATCH[0] += 1; v = v + SCRATCH",
    "SCRATCH[:] = v; v = v + SCRATCH[::-1].copy()",
    "CONSTANT.add_(1)",
]
ESCAPING = [
    "a = a + int(a.numpy() % 3)",
    "a = a + int(np.sum(v.numpy()))",
    "a = a + len(f'{{a}}')",
    "a = a + int(float(a) / 2)",
]
HIDDEN = [
    "a = tally + a", "a = a + tally[0]", "a = a + tally.latest", "a = a + len(tally)", "a = a + child.bump()",
    "a = a + Tally.for_all()", "a = a + tally.count", "a = a + calls", "a = a + count_call()", "a = a + next(ticks)",
    "a = remembering(a)", "seen.append(0)", "a = a + len(seen)", "a = a + memo.setdefault('first', {n})",
    "memo[len(memo) % 5] = 0; a = a + len(memo)", "a = a + sorted([2, 1], key=tally)[0] + tally.count",
    "a = a + sum(map(tally, [1]))", "a = a + -dice", "a = a + dice.roll", "a = a + (7 if dice else 0)",
    "a = a + int(numpys.random() < 0.05)", "a = a + (torch.rand((), generator=torchs) < 0.05).long()",
    "a = a + (torch.rand(()) < 0.05).long()", "a = a + random.choices([0, 1], [20, 1])[0]",
    "a = a + tf.py_function(lambda x: x + count_call(), [a], tf.int64)",
    "a = a + tf.numpy_function(lambda x: x * 2, [a], tf.int64)",
]  # fmt: skip


def _block(rng, depth, kinds):
    return "\n".join(_statement(rng, depth, kinds) for _ in range(rng.randint(1, 2 if depth else 4)))


def _statement(rng, depth, kinds):
    if depth > 1 or rng.random() < 0.6:
        return rng.choice(rng.choice(kinds)).format(n=rng.randint(1, 5))
    if rng.random() < 0.25:
        body = textwrap.indent(_block(rng, 2, kinds) if rng.random() < 0.6 else "pass", "    ")
        loop = rng.choice(LOOPS).replace("BODY", body + "\n    a, v, r = a % 97, v % 97, r[:5]")
        inner = textwrap.indent(loop.replace("SUM", "inner"), "    ")
        return f"for _ in r[:2]:\n{inner}" if rng.random() < 0.15 else loop.replace("SUM", f"kept{depth}")
    first, second = (textwrap.indent(_block(rng, depth + 1, kinds), "    ") for _ in range(2))
    condition, any_condition = rng.choice(CONDITIONS), rng.choice(CONDITIONS + PYTHON_CONDITIONS)
    context = rng.choice(["offset(2)", "tally"] if HIDDEN in kinds else ["offset(2)"])
    yes, no = f"yes{depth}", f"no{depth}"
    returning = f"def {yes}(a, v, r):\n{first}\n    return a, v, r\ndef {no}(a, v, r):\n{second}\n    return a, v, r\n"
    return rng.choice(
        [
            f"if {any_condition}:\n{first}",
            f"if {any_condition}:\n{first}\nelse:\n{second}",
            f"for _ in range(2):\n{first}",
            f"for x in r[:3]:\n    a = a + x\n{first}",
            f"turns{depth} = a % 3\nwhile turns{depth} > 0:\n    turns{depth} = turns{depth} - 1\n{first}",
            f"try:\n    {rng.choice(FAILING).format(n=3)}\n{first}\nexcept Exception:\n{second}",
            f"try:\n{first}\nexcept:\n    a = a * 0",
            f"with {context} as x:\n    a = a + x\n{first}",
            f"{returning}a, v, r = tf.cond({condition}, lambda: {yes}(a, v, r), lambda: {no}(a, v, r))",
            f"{returning}_, a, v, r = tf.while_loop(lambda n, *_: n > 0, "
            f"lambda n, *x: (n - 1, *{yes}(*x)), (a % 3, a, v, r))",
            f"def {yes}():\n    nonlocal a, v, r\n{first}\n    return a\n"
            f"x = tf.cond({condition}, {yes}, lambda: v[0])\na = a + x",
        ]
    )


def random_function(seed):
    """The source of a module that defines `function`."""
    rng = random.Random(seed)
    kinds = [PURE] * 3 + rng.sample([FAILING, WRITING, ESCAPING, HIDDEN, HIDDEN], rng.choice([0, 1, 1, 2]))
    body = textwrap.indent(_block(rng, 0, kinds), "    ")
    return f"def function(a, v, r):\n{body}\n    return a, v, r\n"
