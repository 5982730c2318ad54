"""Prints, as JSON, a package's public names and their defaults as a script sees them.

It runs both on TensorFlow 1.15 and under `tfparity run`.
"""

import inspect
import json
import sys
import types

# These are gone from TensorFlow 2, or are not TensorFlow 1's own API.
SKIPPED = {"contrib", "estimator", "compat", "python", "core", "compiler", "tools", "examples"}
SKIPPED |= {"experimental", "lite", "tpu", "raw_ops", "flags", "applications", "mock", "builtins"}
PLAIN = (bool, int, float, str, type(None))


def defaults(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return {}
    return {each.name: each.default for each in parameters if isinstance(each.default, PLAIN)}


def configuration(kind):
    """What a Keras object ends up with when it is given no more than sizes."""
    for sizes in [(), (2,), (2, 2)]:
        try:
            return json.loads(json.dumps(kind(*sizes).get_config(), default=float))
        except Exception:
            pass
    return {}


def survey(name, found):
    scope = {"__name__": "__main__"}
    try:
        exec(f"import {name} as module", scope)
    except ImportError:
        return
    found[name] = {}
    for attribute in dir(scope["module"]):
        if attribute.startswith("_") or attribute in SKIPPED:
            continue
        try:
            exec(f"from {name} import {attribute} as value", scope)
        except ImportError:
            continue
        value, path = scope["value"], f"{name}.{attribute}"
        found[path] = {}
        if isinstance(value, types.ModuleType):
            if path.count(".") < 4:
                survey(path, found)
        elif isinstance(value, type):
            found[path] = defaults(value.__init__)
            if hasattr(value, "get_config"):
                found[path].update(configuration(value))
                found[path].pop("name", None)
        elif callable(value):
            found[path] = defaults(value)


everything = {}
survey(sys.argv[1], everything)
print(json.dumps(everything))
