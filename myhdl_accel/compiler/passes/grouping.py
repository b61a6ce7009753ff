"""Grouping: the layers between two pauses, which make one row of a report."""

from collections.abc import Sequence

from myhdl_accel.ir.layers import Layer
from myhdl_accel.ir.operators import Operator

type Group = tuple[list[Operator], list[Layer]]


def group_layers(operators: Sequence[Operator], layers: Sequence[Layer]) -> list[Group]:
    """Adjacent layers that share an operator form a group, as do copies with the layer before.

    An operator that left no layer, such as an elided Concat, joins the group of its predecessor.
    """
    groups: list[Group] = []
    for layer in layers:
        if not groups or (layer.operators and set(layer.operators).isdisjoint(groups[-1][0])):
            groups.append(([], []))
        group_operators, group_members = groups[-1]
        group_operators += [one for one in layer.operators if one not in group_operators]
        group_members.append(layer)
    owners = {operator: group for group, _ in groups for operator in group}
    previous = groups[0][0]
    for operator in operators:
        if operator not in owners:
            previous.append(operator)
        previous = owners.get(operator, previous)
    return groups
