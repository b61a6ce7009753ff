"""Checks an elaborated design's wiring against the directions in its blocks' annotations."""

from collections.abc import Iterator
from typing import Any, Union, get_args, get_origin

from myhdl import SignalType

from myhdl_accel.rtl.common.interfaces import Interface, WiringError
from myhdl_accel.rtl.common.signals import Input, Instances, Output

type _Drivers = dict[int, str]
"""The path of the process that drives each signal, by the signal's `id`."""


def check_wiring(instance: Instances) -> None:
    """Raise WiringError for a driven input, an undriven output or a signal with two drivers.

    Parameters without a direction in their annotation are not checked.
    """
    _check_block(instance, instance.func.__name__)


def _check_block(instance: Instances, path: str) -> _Drivers:
    drivers: _Drivers = {}
    for child in instance.subs:
        if hasattr(child, "subs"):
            child_drivers = _check_block(child, f"{path}.{child.func.__name__}")
        else:
            child_drivers = {
                id(child.symdict[name]): f"{path}.{child.name} (as {name})"
                for name in child.outputs
            }
        for key in drivers.keys() & child_drivers.keys():
            raise WiringError(f"{drivers[key]} and {child_drivers[key]} drive the same signal")
        drivers |= child_drivers
    ports = list(_iterate_ports(instance))
    outputs = {id(signal) for _, signal, direction in ports if direction is Output}
    for name, signal, direction in ports:
        if direction is Output and id(signal) not in drivers:
            raise WiringError(f"output {name} of {path} has no driver")
        if id(signal) in drivers and id(signal) not in outputs:
            raise WiringError(f"{drivers[id(signal)]} drives input {name} of {path}")
    return drivers


def _iterate_ports(instance: Instances) -> Iterator[tuple[str, SignalType, type[Input]]]:
    code, annotations = instance.func.__code__, instance.func.__annotations__
    arguments = dict(zip(code.co_varnames, instance.args, strict=False)) | instance.kwargs
    for name, value in arguments.items():
        yield from _iterate_directions(name, value, annotations.get(name))


def _iterate_directions(
    name: str, value: Any, annotation: Any
) -> Iterator[tuple[str, SignalType, type[Input]]]:
    origin, parameters = get_origin(annotation), get_args(annotation)
    if annotation in (Input, Output) and isinstance(value, SignalType):
        yield name, value, annotation
    elif origin is Union:
        for alternative in parameters:
            yield from _iterate_directions(name, value, alternative)
    elif origin is tuple and isinstance(value, tuple):
        for index, item in enumerate(value):
            item_annotation = parameters[0 if parameters[-1] is ... else index]
            yield from _iterate_directions(f"{name}[{index}]", item, item_annotation)
    elif isinstance(value, Interface) and origin and isinstance(value, origin):
        yield from _iterate_member_directions(name, value, parameters[0], parameters[-1])


def _iterate_member_directions(
    name: str, value: Any, forward: type[Input], backward: type[Input]
) -> Iterator[tuple[str, SignalType, type[Input]]]:
    if isinstance(value, SignalType):
        yield name, value, forward
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _iterate_member_directions(f"{name}[{index}]", item, forward, backward)
    elif isinstance(value, Interface):
        for key, member in vars(value).items():
            directions = (backward, forward) if key in value.backward_names else (forward, backward)
            yield from _iterate_member_directions(f"{name}.{key}", member, *directions)
