"""Keras 3 optimizers with the arguments, defaults and arithmetic of TF1's `tf.train` ones.

Each hands its update to the kernel that TF1 called. Keras's own keywords (`clipnorm`,
`weight_decay`, ...) work too. In the update rules, w is a variable and g its gradient.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import keras
import tensorflow as tf

__all__ = [
    "AdadeltaOptimizer",
    "AdagradOptimizer",
    "AdamOptimizer",
    "FtrlOptimizer",
    "GradientDescentOptimizer",
    "MomentumOptimizer",
    "RMSPropOptimizer",
    "TF1KerasRMSprop",
]

# Variables and callables are read at every update.
Setting: TypeAlias = float | tf.Variable | keras.Variable | Callable[[], Any]
Rate: TypeAlias = Setting | keras.optimizers.schedules.LearningRateSchedule
Kernel: TypeAlias = Callable[..., Any]

_serializable = keras.saving.register_keras_serializable(package="tfparity")


def _as_setting(value: Any) -> Any:
    if isinstance(value, keras.Variable):
        return value.value  # Keras would adopt the wrapper as optimizer state.
    if isinstance(value, bool | tf.Variable) or callable(value):
        return value
    return float(value)


def _read(setting: Any, dtype: tf.DType) -> tf.Tensor:
    """The current value. As in TF1, a Python float passes through float32 whatever the dtype."""
    return tf.cast(tf.convert_to_tensor(setting() if callable(setting) else setting), dtype)


def _fill(value: float) -> Callable[..., tf.Tensor]:
    """A constant initializer. Keras's own rounds a float64 value to float32 first."""
    return lambda shape, dtype: tf.fill(shape, tf.constant(value, dtype))


def _densify(gradient: tf.IndexedSlices, variable: tf.Variable) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(gradient.values, gradient.indices, variable.shape[0])


@_serializable
class _VariableRate(keras.optimizers.schedules.LearningRateSchedule):
    """A rate kept in the caller's variable, which Keras alone rejects. Saved as its last value."""

    def __init__(self, rate: tf.Variable | float) -> None:
        self.rate = rate

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        return tf.convert_to_tensor(self.rate)

    def get_config(self) -> dict[str, float]:
        return {"rate": float(self.rate)}


class _KernelOptimizer(keras.optimizers.Optimizer):
    """Keeps the settings and slots of a TF1 optimizer, and feeds them to its kernels."""

    def __init__(
        self,
        learning_rate: Rate,
        use_locking: bool,
        name: str,
        settings: dict[str, Any],
        **kwargs: Any,
    ) -> None:
        rate = _as_setting(learning_rate)
        if isinstance(rate, tf.Variable):
            rate = _VariableRate(rate)
        # TF1 allowed a slash in a name; Keras does not.
        super().__init__(learning_rate=rate, name=name and name.replace("/", "_"), **kwargs)
        self.use_locking = bool(use_locking)
        self._setting_names = (*settings, "use_locking")
        for setting, value in settings.items():
            setattr(self, setting, _as_setting(value))

    def _slot_starts(self) -> dict[str, float]:
        """The starting value of each slot, under the name that the kernels give it."""
        return {}

    def _kernels(self) -> tuple[Kernel, Kernel | None]:
        """The dense kernel and the sparse one. None means that absent rows count as zero."""
        raise NotImplementedError

    def _kernel_inputs(self, rate: Any) -> dict[str, Any]:
        """The kernels' scalar inputs."""
        return {"lr": rate}

    def build(self, variables: list[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        self._slots = {
            slot: [self.add_variable_from_reference(v, slot, _fill(start)) for v in variables]
            for slot, start in self._slot_starts().items()
        }

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        state = {"var": variable} | {name: slot[index].value for name, slot in self._slots.items()}
        inputs = {name: part.handle for name, part in state.items()}
        for name, setting in self._kernel_inputs(learning_rate).items():
            inputs[name] = _read(setting, variable.dtype)
        inputs["use_locking"] = self.use_locking
        dense_kernel, sparse_kernel = self._kernels()
        gradient = tf.cast(gradient, variable.dtype)

        if not isinstance(gradient, tf.IndexedSlices):
            dense_kernel(grad=gradient, **inputs)
        elif sparse_kernel is None:
            dense_kernel(grad=_densify(gradient, variable), **inputs)
        elif tf.__internal__.get_enclosing_xla_context() is None:
            # A row that appears twice gets one update, with the sum of its gradients.
            rows, positions = tf.unique(gradient.indices)
            sums = tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(rows))
            sparse_kernel(grad=sums, indices=rows, **inputs)
        else:
            # XLA has no sparse kernels: update every row, then put the absent ones back.
            ones = tf.IndexedSlices(tf.ones_like(gradient.values), gradient.indices)
            present = _densify(ones, variable) > 0
            before = [part.read_value() for part in state.values()]
            dense_kernel(grad=_densify(gradient, variable), **inputs)
            for part, old in zip(state.values(), before):
                part.assign(tf.where(present, part, old))

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        for name in self._setting_names:
            value = getattr(self, name)
            value = float(value) if isinstance(value, tf.Variable) else value
            config[name] = keras.saving.serialize_keras_object(value)
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "_KernelOptimizer":
        restore = partial(keras.saving.deserialize_keras_object, custom_objects=custom_objects)
        return cls(**{k: restore(v) if isinstance(v, dict) else v for k, v in config.items()})


@_serializable
class GradientDescentOptimizer(_KernelOptimizer):
    """TF1's gradient descent, which is also Keras's `SGD`.

    w -= learning_rate * g
    """

    def __init__(
        self,
        learning_rate: Rate,
        use_locking: bool = False,
        name: str = "GradientDescent",
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, use_locking, name, {}, **kwargs)

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        rate = _read(learning_rate, variable.dtype)
        gradient = tf.cast(gradient, variable.dtype)
        if isinstance(gradient, tf.IndexedSlices):
            variable.scatter_sub(tf.IndexedSlices(gradient.values * rate, gradient.indices))
        else:
            tf.raw_ops.ResourceApplyGradientDescent(
                var=variable.handle, alpha=rate, delta=gradient, use_locking=self.use_locking
            )


@_serializable
class MomentumOptimizer(_KernelOptimizer):
    """TF1's momentum. Unlike in Keras, a new rate applies to the old velocity too.

        accum = momentum * accum + g
        w -= learning_rate * accum
        w -= learning_rate * (g + momentum * accum)    instead, with use_nesterov

    A sparse gradient updates only its own rows.
    """

    def __init__(
        self,
        learning_rate: Rate,
        momentum: Setting,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
        **kwargs: Any,
    ) -> None:
        settings = {"momentum": momentum, "use_nesterov": bool(use_nesterov)}
        super().__init__(learning_rate, use_locking, name, settings, **kwargs)

    def _slot_starts(self) -> dict[str, float]:
        return {"accum": 0.0}

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return (
            partial(tf.raw_ops.ResourceApplyMomentum, use_nesterov=self.use_nesterov),
            partial(tf.raw_ops.ResourceSparseApplyMomentum, use_nesterov=self.use_nesterov),
        )

    def _kernel_inputs(self, rate: Any) -> dict[str, Any]:
        return {"lr": rate, "momentum": self.momentum}


@_serializable
class AdamOptimizer(_KernelOptimizer):
    """TF1's Adam, whose epsilon is a tenth of Keras's. At update t:

        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g**2
        w -= learning_rate * sqrt(1 - beta2**t) / (1 - beta1**t) * m / (sqrt(v) + epsilon)

    Rows absent from a sparse gradient have g = 0, so they keep moving.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: Setting = 0.9,
        beta2: Setting = 0.999,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
        **kwargs: Any,
    ) -> None:
        settings = {"beta1": beta1, "beta2": beta2, "epsilon": epsilon}
        super().__init__(learning_rate, use_locking, name, settings, **kwargs)

    def build(self, variables: list[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        # TF1 keeps beta**t as a running float32 product, which rounds unlike a power.
        self._beta1_power = self._add_power("beta1_power", self.beta1)
        self._beta2_power = self._add_power("beta2_power", self.beta2)

    def _add_power(self, name: str, beta: Setting) -> keras.Variable:
        return self.add_variable(
            shape=(),
            initializer=lambda shape, dtype: _read(beta, dtype),
            dtype="float32",
            aggregation="only_first_replica",
            name=name,
        )

    def _backend_update_step(self, *args: Any, **kwargs: Any) -> None:
        # The one Keras hook that runs once an update, with or without gradient accumulation.
        super()._backend_update_step(*args, **kwargs)
        self.assign(self._beta1_power, self._beta1_power * _read(self.beta1, tf.float32))
        self.assign(self._beta2_power, self._beta2_power * _read(self.beta2, tf.float32))

    def _slot_starts(self) -> dict[str, float]:
        return {"m": 0.0, "v": 0.0}

    def _kernels(self) -> tuple[Kernel, None]:
        return tf.raw_ops.ResourceApplyAdam, None

    def _kernel_inputs(self, rate: Any) -> dict[str, Any]:
        return {
            "lr": rate,
            "beta1": self.beta1,
            "beta2": self.beta2,
            "beta1_power": self._beta1_power,
            "beta2_power": self._beta2_power,
            "epsilon": self.epsilon,
        }


@_serializable
class AdagradOptimizer(_KernelOptimizer):
    """TF1's Adagrad, which has no epsilon.

        accum += g**2    from initial_accumulator_value
        w -= learning_rate * g / sqrt(accum)

    A sparse gradient updates only its own rows.
    """

    def __init__(
        self,
        learning_rate: Rate,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
        **kwargs: Any,
    ) -> None:
        if initial_accumulator_value <= 0:
            raise ValueError(
                f"initial_accumulator_value must be positive, not {initial_accumulator_value}"
            )
        settings = {"initial_accumulator_value": initial_accumulator_value}
        super().__init__(learning_rate, use_locking, name, settings, **kwargs)

    def _slot_starts(self) -> dict[str, float]:
        return {"accum": self.initial_accumulator_value}

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return tf.raw_ops.ResourceApplyAdagrad, tf.raw_ops.ResourceSparseApplyAdagrad


@_serializable
class AdadeltaOptimizer(_KernelOptimizer):
    """TF1's Adadelta. Its epsilon, a tenth of Keras's, sets the size of the first steps.

        accum = rho * accum + (1 - rho) * g**2
        step = g * sqrt(accum_update + epsilon) / sqrt(accum + epsilon)
        accum_update = rho * accum_update + (1 - rho) * step**2
        w -= learning_rate * step

    A sparse gradient updates only its own rows.
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        rho: Setting = 0.95,
        epsilon: Setting = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
        **kwargs: Any,
    ) -> None:
        settings = {"rho": rho, "epsilon": epsilon}
        super().__init__(learning_rate, use_locking, name, settings, **kwargs)

    def _slot_starts(self) -> dict[str, float]:
        return {"accum": 0.0, "accum_update": 0.0}

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return tf.raw_ops.ResourceApplyAdadelta, tf.raw_ops.ResourceSparseApplyAdadelta

    def _kernel_inputs(self, rate: Any) -> dict[str, Any]:
        return {"lr": rate, "rho": self.rho, "epsilon": self.epsilon}


@_serializable
class RMSPropOptimizer(_KernelOptimizer):
    """TF1's RMSProp, whose mean square starts at 1 where Keras's starts at 0.

        ms = decay * ms + (1 - decay) * g**2
        mg = decay * mg + (1 - decay) * g    if centered, else 0
        mom = momentum * mom + learning_rate * g / sqrt(ms - mg**2 + epsilon)
        w -= mom

    A sparse gradient updates only its own rows.
    """

    def __init__(
        self,
        learning_rate: Rate,
        decay: Setting = 0.9,
        momentum: Setting = 0.0,
        epsilon: Setting = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
        **kwargs: Any,
    ) -> None:
        settings = {
            "decay": decay,
            "momentum": momentum,
            "epsilon": epsilon,
            "centered": bool(centered),
        }
        super().__init__(learning_rate, use_locking, name, settings, **kwargs)

    def _slot_starts(self) -> dict[str, float]:
        return {"ms": 1.0, "mom": 0.0} | ({"mg": 0.0} if self.centered else {})

    def _kernels(self) -> tuple[Kernel, Kernel]:
        if self.centered:
            return (
                tf.raw_ops.ResourceApplyCenteredRMSProp,
                tf.raw_ops.ResourceSparseApplyCenteredRMSProp,
            )
        return tf.raw_ops.ResourceApplyRMSProp, tf.raw_ops.ResourceSparseApplyRMSProp

    def _kernel_inputs(self, rate: Any) -> dict[str, Any]:
        return {"lr": rate, "rho": self.decay, "momentum": self.momentum, "epsilon": self.epsilon}


@_serializable
class FtrlOptimizer(_KernelOptimizer):
    """TF1's FTRL-Proximal. With p = -learning_rate_power:

        sigma = ((accum + g**2)**p - accum**p) / learning_rate
        accum += g**2    from initial_accumulator_value
        linear += g + 2 * l2_shrinkage * w - sigma * w
        w = (clip(linear, -l1, l1) - linear) / ((accum**p + beta) / learning_rate + 2 * l2)

    A sparse gradient updates only its own rows. `accum_name` and `linear_name` have no effect.
    """

    def __init__(
        self,
        learning_rate: Rate,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float | None = None,
        **kwargs: Any,
    ) -> None:
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power must be 0 or less, not {learning_rate_power}")
        settings = {
            "initial_accumulator_value": initial_accumulator_value,
            "l1_regularization_strength": l1_regularization_strength,
            "l2_regularization_strength": l2_regularization_strength,
            "l2_shrinkage_regularization_strength": l2_shrinkage_regularization_strength,
        }
        for setting, value in settings.items():
            if value < 0:
                raise ValueError(f"{setting} must be 0 or more, not {value}")
        settings |= {
            "learning_rate_power": learning_rate_power,
            "beta": 0.0 if beta is None else beta,
        }
        super().__init__(learning_rate, use_locking, name, settings, **kwargs)

    def _slot_starts(self) -> dict[str, float]:
        return {"accum": self.initial_accumulator_value, "linear": 0.0}

    def _kernels(self) -> tuple[Kernel, Kernel]:
        return tf.raw_ops.ResourceApplyFtrlV2, tf.raw_ops.ResourceSparseApplyFtrlV2

    def _kernel_inputs(self, rate: Any) -> dict[str, Any]:
        # The kernels have no beta, so it is folded into l2.
        beta_share = self.beta / (2 * tf.maximum(_read(rate, tf.float32), 1e-36))
        return {
            "lr": rate,
            "l1": self.l1_regularization_strength,
            "l2": self.l2_regularization_strength + beta_share,
            "l2_shrinkage": self.l2_shrinkage_regularization_strength,
            "lr_power": self.learning_rate_power,
        }


@_serializable
class TF1KerasRMSprop(keras.optimizers.RMSprop):
    """TF1's `tf.keras.optimizers.RMSprop`. Without momentum, it added epsilon outside the root.

    ms = rho * ms + (1 - rho) * g**2;  w -= learning_rate * g / (sqrt(ms) + epsilon)
    """

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if self.momentum:
            return super().update_step(gradient, variable, learning_rate)
        if isinstance(gradient, tf.IndexedSlices):
            gradient = _densify(gradient, variable)
        index, rho = self._get_variable_index(variable), tf.cast(self.rho, variable.dtype)
        squares = self._velocities[index]
        self.assign(squares, rho * squares + (1 - rho) * tf.square(gradient))
        if self.centered:
            means = self._average_gradients[index]
            self.assign(means, rho * means + (1 - rho) * gradient)
            squares = squares - tf.square(means)
        rate = tf.cast(learning_rate, variable.dtype)
        self.assign_sub(variable, rate * gradient / (tf.sqrt(squares) + self.epsilon))
