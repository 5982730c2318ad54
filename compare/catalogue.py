"""The reference programs and datasets."""

from dataclasses import dataclass

SEED = 0  # of np.random, for the noisy datasets and the iris batches


@dataclass(frozen=True)
class Dataset:
    x_names: tuple[str, ...] = ("x",)
    y_name: str = "y"
    degree: int = 1


@dataclass(frozen=True)
class Pair:
    """The programs of one name in legacy_graph and eager. `start` is in creation order."""

    dataset: str
    names: tuple[str, ...]
    start: tuple[float, ...]
    intercept_first: bool = False


DATASETS = {
    "seventeen_points": Dataset(),
    "six_points": Dataset(),
    "iris": Dataset(("petal width",), "sepal length"),
    "exam_scores": Dataset(("quiz 1", "midterm", "quiz 2"), "final"),
    "noisy_line": Dataset(),
    "noisy_quartic": Dataset(degree=4),
}

PAIRS = {
    "per_sample_sgd": Pair("seventeen_points", ("W", "b"), (0.22085075, -1.5495436)),
    "per_sample_sgd_r": Pair("seventeen_points", ("W", "b"), (0.03667005, -0.25728616)),
    "six_points_scalar": Pair("six_points", ("w", "b"), (0.0, 0.0)),
    "six_points_matmul": Pair("six_points", ("w", "b"), (0.5, 0.0)),
    "iris_minibatch": Pair("iris", ("A", "b"), (0.5, -0.5)),
    "exam_scalars": Pair(
        "exam_scores", ("w1", "w2", "w3", "b"), (0.57013035, -2.5466661, 1.133005, -0.8569548)
    ),
    "exam_matrix": Pair(
        "exam_scores",
        ("W[0]", "W[1]", "W[2]", "b"),
        (-1.0739092, -1.1543957, -0.29200655, -1.1767596),
    ),
    "noisy_line": Pair("noisy_line", ("W", "b"), (0.0, 0.0)),
    "quartic_adam": Pair(
        "noisy_quartic", tuple(f"w[{power}]" for power in range(5)), (0.0,) * 5, True
    ),
}
