"""How named tensors meet a function's parameters and results, alike for `live`, `export` and training."""

from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, signature
from itertools import takewhile
from typing import Any

from tensorpass._arrays import Array
from tensorpass._bindings import Table, history_names
from tensorpass._errors import InputError
from tensorpass._modules import is_module, module_of, unwrapped

_EMPTY = Parameter.empty
_VARIADIC = {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}


def name_of(function: object) -> str:
    module = module_of(function)
    name = getattr(function, "__name__", type(function).__name__) if module is None else type(module).__name__
    return str(name).strip("<>")


def _all_parameters(function: Any) -> list[Parameter]:
    function = unwrapped(function).forward if is_module(function) else function
    try:
        if not hasattr(function, "schema"):
            return list(signature(function).parameters.values())
        return [  # TorchScript has no signature
            Parameter(each.name, Parameter.POSITIONAL_OR_KEYWORD, default=None if each.has_default_value() else _EMPTY)
            for each in function.schema.arguments
            if each.name != "self"
        ]
    except (TypeError, ValueError):
        return []


def parameters_of(function: Any) -> list[Parameter]:
    """Those that have names."""
    return [each for each in _all_parameters(function) if each.kind not in _VARIADIC]


def _match(parameters: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The name that each parameter takes: its own, or else the next that is no parameter's."""
    others = [name for name in names if name not in parameters]
    taken = {}
    for parameter in parameters:
        if parameter in names or others:
            taken[parameter] = parameter if parameter in names else others.pop(0)
    return taken


def input_names(function: object, count: int, bindings: Table) -> list[str]:
    """For arguments that are given in order: the parameters' names, unless the bindings name them all."""
    names = [parameter.name for parameter in parameters_of(function)][:count]
    names += [f"input_{index}" if index else "input" for index in range(len(names), count)]
    return list(_match(names, list(bindings["inputs"])).values()) if len(bindings["inputs"]) == count else names


def _flattened(result: Any) -> list[Array]:
    return [leaf for each in result for leaf in _flattened(each)] if isinstance(result, list | tuple) else [result]


class Caller:
    """An input goes to the parameter of its name. The others fill the remaining parameters in order."""

    def __init__(self, function: Callable[..., Any], inputs: Sequence[str], bindings: Table) -> None:
        self.name = name_of(function)
        self._has_listed_outputs = bool(bindings["outputs"])
        self._bound_outputs = list(dict.fromkeys([*bindings["outputs"], *history_names(bindings)]))
        parameters = parameters_of(function)
        self._keywords = _match([each.name for each in parameters], inputs)
        left = [name for name in inputs if name not in self._keywords.values()]
        listed = list(bindings["inputs"])
        if set(listed) == set(inputs) and _match([each.name for each in parameters], listed) != self._keywords:
            raise InputError(
                f"the example and the bindings list the inputs in different orders, and the parameters of {self.name} "
                "have other names\n  use one order, or name the inputs after the parameters"
            )
        leading = takewhile(lambda each: each.name in self._keywords and each.kind != each.KEYWORD_ONLY, parameters)
        self._in_order = [self._keywords.pop(each.name) for each in leading]
        if {each.kind for each in _all_parameters(function)} & _VARIADIC == {Parameter.VAR_KEYWORD}:
            self._keywords |= {name: name for name in left}
        else:
            self._in_order += left

    def __call__(self, function: Callable[..., Any], inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs by name. A dict's entries that are None are left out."""
        keywords = {parameter: inputs[name] for parameter, name in self._keywords.items()}
        result = function(*[inputs[name] for name in self._in_order], **keywords)
        result = result._asdict() if hasattr(result, "_asdict") else result
        if isinstance(result, Mapping):
            return {name: value for name, value in result.items() if value is not None}
        outputs = _flattened(result)
        return dict(zip(self._output_names(len(outputs)), outputs, strict=True))

    def _output_names(self, count: int) -> list[str]:
        """Those that are listed, and then those that are only fed back."""
        names = self._bound_outputs
        if len(names) < count and not self._has_listed_outputs and "output" not in names:
            names = ["output", *names]
        if len(names) > count:
            raise InputError(f"the bindings name the outputs {', '.join(names)}, and the function returns {count}")
        return names + [f"output_{index}" for index in range(len(names), count)]
