"""Graph mode where TensorFlow has no answer to compare with. The rest is in parity/cases/sessions.py."""

import concurrent.futures
import contextlib

import numpy as np
import pytest

import torchtfdata.compat.v1 as tf
from torchtfdata.compat.v1._graph import nodes


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


@pytest.fixture
def graph_mode():
    tf.disable_v2_behavior()
    yield
    tf.reset_default_graph()
    tf.enable_v2_behavior()


def counting(end=9):
    return tf.data.Dataset.range(end).make_one_shot_iterator().get_next()


def test_a_script_that_disables_eager_execution(graph_mode):
    step, noise = counting() + tf.constant(1, tf.int64), tf.random_uniform([4])
    session = tf.InteractiveSession()
    assert [step.eval(), step.eval()] == [1, 2]
    assert not np.array_equal(noise.eval(), noise.eval())
    session.close()
    assert tf.Session().run(step) == 1


def test_a_dataset_with_no_symbol_can_still_be_read_without_a_session(graph_mode):
    tf.placeholder(tf.int32)
    offset = tf.constant([10, 20], tf.int64)[0] * 2

    def shifted(n):
        return n + offset if n > 0 else n

    dataset = tf.data.Dataset.from_tensor_slices(tf.range(3, dtype=tf.int64)).map(shifted)
    assert [int(n) for n in dataset.workers(2)] == [0, 21, 22]


@pytest.mark.parametrize("eager", [counting, lambda: tf.random_uniform([], 0, 9, tf.int64)])
@pytest.mark.parametrize(
    "use",
    [lambda x: x, lambda x: x + 1, lambda x: counting() * x, lambda x: tf.cond(counting() < 9, lambda: x, lambda: x)],
)
def test_a_value_from_eager_code_is_not_given_twice(eager, use):
    value = eager()
    with tf.Graph().as_default(), tf.Session() as session:
        session.run(use(value))
        with pytest.raises(RuntimeError, match="disable_eager_execution"):
            session.run(use(value))


def test_constants_can_be_fetched_again(session):
    constants = [-tf.constant(2) * 3, tf.string_split(["a b"]).values, tf.SparseTensor([[0]], [1], [2]).values]
    for _ in range(3):
        assert [np.asarray(value).tolist() for value in session.run(constants)] == [-6, [b"a", b"b"], [1]]


def test_an_eager_iterator_moves_on_in_a_graph():
    iterators = [iter(tf.data.Dataset.range(3)), tf.data.Dataset.range(3).make_one_shot_iterator()]
    with tf.Graph().as_default(), tf.Session() as session:
        steps = [iterator.get_next() for iterator in iterators]
        assert [session.run(steps), session.run(steps)] == [[0, 0], [1, 1]]


def test_an_eager_initializer_names_the_remedy():
    with pytest.raises(TypeError, match="disable_eager_execution"):
        tf.Session().run(tf.data.Dataset.range(3).make_initializable_iterator().initializer)


def test_a_missing_feed_loses_no_element(session):
    step, factor = counting(), tf.placeholder(tf.int64, name="factor")
    with pytest.raises(tf.errors.InvalidArgumentError, match="factor:0 needs a value"):
        session.run(step * factor)
    assert session.run(step) == 0


def test_a_placeholder_that_is_made_in_a_branch_is_fed(session):
    def branch():
        return tf.placeholder(tf.int32, [], "a") + tf.placeholder_with_default(1, [], "b")

    assert session.run(tf.cond(counting() < 9, branch, lambda: 0), {"a:0": 30, "b:0": 4}) == 34


def test_a_shape_that_passed_for_static_is_checked(session):
    rows = tf.placeholder(tf.int32, [3])
    kept = rows[: tf.cast(rows[0] > 1000, tf.int32) + 1]
    assert len(session.run(kept, {rows: [2000, 0, 0]})) == 2
    assert kept.shape == [1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="graph was built on"):
        session.run(kept, {rows: [2000, 0, 0]})


def test_arrays_are_copied_on_the_way_in_and_out(session):
    offsets = np.zeros(2, np.int64)
    total, constant = counting() + offsets, tf.ones([2])
    offsets += 5
    session.run(constant)[:] = 0
    assert [each.tolist() for each in session.run([total, constant])] == [[0, 0], [1, 1]]


def test_threads_share_an_iterator(session):
    step = counting(400)

    def read(_):
        seen = []
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while True:
                seen.append(session.run(step))
        return seen

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert sorted(n for seen in pool.map(read, range(4)) for n in seen) == list(range(400))


def test_a_generator_runs_a_graph_of_its_own():
    def numbers():
        with tf.Graph().as_default():
            step, session = counting(), tf.Session()
        for _ in range(3):
            yield session.run(step)

    assert [int(n) for n in tf.data.Dataset.from_generator(numbers, tf.int64, [])] == [0, 1, 2]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda end: int(end),
        lambda end: np.asarray(end),
        lambda end: next(iter(tf.data.Dataset.range(end))),
        lambda end: next(tf.data.Dataset.range(3).make_one_shot_iterator()),
        lambda end: tf.data.Dataset.range(3).map(lambda n: n if n > end else -n),
        lambda end: list(tf.data.Dataset.range(3).scan(np.int64(0), lambda total, n: (total, n + end))),
    ],
)
def test_asking_for_a_value_while_building_is_an_error(session, misuse):
    with pytest.raises(TypeError, match=r"Session\.run"):
        misuse(tf.placeholder(tf.int64, []))


def test_what_is_not_offered_is_refused(session):
    constant = tf.constant(1)
    with pytest.raises(TypeError, match="can be fed"):
        session.run(constant, {constant: 2})
    for attempt in (lambda: tf.Session("remote"), lambda: tf.train.MonitoredTrainingSession(checkpoint_dir="run")):
        with pytest.raises(NotImplementedError):
            attempt()


@pytest.mark.parametrize("reuses", [True, False])
def test_probes_of_a_loop_find_the_same_shapes_with_the_samples_of_its_nodes(monkeypatch, reuses):
    if not reuses:
        monkeypatch.setattr(nodes.Node, "_has_probed", lambda *_: False)
    with tf.Graph().as_default(), tf.Session() as session:
        rows = tf.placeholder(tf.float32, [None, 5000])

        def turn(index, grown):
            return index + 1, tf.concat([grown, tf.matmul(rows, tf.ones([5000, 2]))], 0)

        loose = tf.TensorShape([]), tf.TensorShape([None, 2])
        _, grown = tf.while_loop(lambda index, _: index < 3, turn, (0, tf.zeros([0, 2])), loose)
        mapped = tf.map_fn(lambda x: tf.matmul(rows, rows + x, transpose_b=True), tf.range(3.0))
        assert (grown.shape.as_list(), mapped.shape.as_list()) == ([None, 2], [3, None, None])
        grown, mapped = session.run((grown, mapped), {rows: np.ones((1, 5000))})
    assert (grown.tolist(), mapped.ravel().tolist()) == ([[5000, 5000]] * 3, [5000, 10000, 15000])
