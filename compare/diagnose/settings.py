"""Optimizer settings from TF1 kernels, Keras and our ports, in one vocabulary: Keras's."""

import math
from dataclasses import dataclass
from typing import Any

from .thresholds import SETTING

_FAMILIES = {
    "gradientdescent": "SGD",
    "sgd": "SGD",
    "momentum": "SGD",
    "kerasmomentum": "SGD",
    "adam": "Adam",
    "adagrad": "Adagrad",
    "adadelta": "Adadelta",
    "rmsprop": "RMSprop",
    "centeredrmsprop": "RMSprop",
    "tf1kerasrmsprop": "RMSprop",
    "ftrl": "Ftrl",
}
_NAMES = {
    "alpha": "learning_rate",
    "lr": "learning_rate",
    "beta1": "beta_1",
    "beta2": "beta_2",
    "use_nesterov": "nesterov",
    "decay": "rho",
    "l1": "l1_regularization_strength",
    "l2": "l2_regularization_strength",
    "l2_shrinkage": "l2_shrinkage_regularization_strength",
    "lr_power": "learning_rate_power",
}
_CLIPS = ("clipnorm", "clipvalue", "global_clipnorm")
_DEFAULTS: dict[str, dict[str, Any]] = {
    "SGD": {"momentum": 0.0, "nesterov": False},
    "Adam": {"beta_1": None, "beta_2": None, "epsilon": None, "amsgrad": False},
    "Adagrad": {"epsilon": 0.0},
    "Adadelta": {"rho": None, "epsilon": None},
    "RMSprop": {"rho": None, "momentum": 0.0, "epsilon": None, "centered": False},
    "Ftrl": {name: 0.0 for name in _NAMES.values() if name.endswith("strength")}
    | {"learning_rate_power": -0.5},
}
_SMALLEST_POWER = 1e-30  # that float32 still holds well
_PORTS = {"RMSprop": "RMSProp", "SGD": "Momentum"}
_PORT_ARGUMENTS = {
    "SGD": {"nesterov": "use_nesterov"},
    "Adam": {"beta_1": "beta1", "beta_2": "beta2"},
    "RMSprop": {"rho": "decay"},
}


@dataclass
class Settings:
    name: str
    family: str | None
    values: dict[str, Any]

    @property
    def is_port(self) -> bool:
        return self.name.endswith("Optimizer")

    @property
    def rate(self) -> float | None:
        return self.values.get("learning_rate")

    @property
    def clips(self) -> str:
        return ", ".join(
            f"{name}={self.values[name]:g}" for name in _CLIPS if self.values.get(name)
        )

    @property
    def port(self) -> str:
        """The class in eager.optimizers that does what this TF1 optimizer does."""
        if self.name == "TF1KerasRMSprop":
            return f"eager.optimizers.{self.name}"
        plain = self.family == "SGD" and not self.values.get("momentum")
        stem = "GradientDescent" if plain else _PORTS.get(str(self.family), self.family)
        return f"eager.optimizers.{stem}Optimizer"

    @property
    def is_keras(self) -> bool:
        """Whether a legacy SGD is Keras's own, which keeps the rate inside its velocity."""
        return self.name in ("KerasMomentum", "SGD")

    def argument(self, setting: str) -> str:
        """What this optimizer's constructor calls a setting."""
        names = _PORT_ARGUMENTS.get(str(self.family), {}) if self.is_port else {}
        return names.get(setting, setting)

    def __str__(self) -> str:
        return self.family or self.name


def read_settings(raw: dict[str, Any]) -> Settings | None:
    if "class" not in raw:
        return None
    name = raw["class"].removesuffix("V2")
    family = _FAMILIES.get(name.lower().removesuffix("optimizer"))
    values = {_NAMES.get(key, key): value for key, value in raw.items()}
    values.setdefault("centered", name == "CenteredRMSProp")
    if family == "RMSprop" and name == "RMSprop":  # its slots may not be built before update 1
        values.setdefault("accumulator", 0.0)
    if "initial_accumulator_value" in values:
        values.setdefault("accumulator", values["initial_accumulator_value"])
    return Settings(name, family, values)


def steps_made(settings: Settings) -> int | None:
    """By Adam, before this one. TF1 counts by a power of beta_1, which is read after the step."""
    power, beta = settings.values.get("beta1_power", 0), settings.values.get("beta_1") or 0
    if _SMALLEST_POWER < power < 1 and 0 < beta < 1:
        return round(math.log(power, beta)) - 2
    count = settings.values.get("iterations") if settings.family == "Adam" else None
    return None if count is None else round(count)


def differences(old: Settings, new: Settings) -> dict[str, tuple[Any, Any]]:
    """The settings of one family that are known on both sides and differ, the rate aside."""
    found = {}
    for name, default in _DEFAULTS.get(str(old.family), {}).items():
        ours, theirs = old.values.get(name, default), new.values.get(name, default)
        known = ours is not None and theirs is not None and len(new.values) > 3
        if known and abs(ours - theirs) > SETTING * max(abs(ours), abs(theirs)):
            found[name] = ours, theirs
    return found


def shown(value: Any) -> str:
    """As it would be written in Python, without the noise of float32."""
    if isinstance(value, (list, tuple)):
        return f"({', '.join(map(shown, value))})"
    if isinstance(value, str):
        return f'"{value}"'
    return str(value) if isinstance(value, bool) else f"{value:.6g}"
