from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

Form = TypeVar("Form", bound=Callable[..., Any])

FORMS: dict[str, Callable[..., Any]] = {}


class Head(NamedTuple):
    """In place of an output: what a form leaves at the start of a workspace, for its backward pass."""

    start: Any


def form_of(*names: str) -> Callable[[Form], Form]:
    """A name without an overload stands for all of them."""

    def add(form: Form) -> Form:
        FORMS.update(dict.fromkeys(names, form))
        return form

    return add
