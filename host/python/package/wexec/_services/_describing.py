"""What a session is told of a host function, and of the exceptions that it raises."""

from __future__ import annotations

import builtins
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from .._data import _rich


def signature_of(function: Callable[..., object]) -> inspect.Signature | None:
    try:
        if sys.version_info >= (3, 14):
            from annotationlib import Format

            # Annotations are evaluated here, and may name what only a type checker imports.
            return inspect.signature(function, annotation_format=Format.FORWARDREF)
        return inspect.signature(function)
    except ValueError:
        # Some built-in functions do not say.
        return None


class _Text(str):
    def __repr__(self) -> str:
        return str(self)


def _annotation(annotation: object) -> object:
    """Without quotes, and without the names of the host's modules."""
    if annotation is inspect.Parameter.empty:
        return annotation
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return _Text(re.sub(r"\b(?:\w+\.)+(?:<locals>\.)?(?=[A-Za-z_])(?![^\[]*['\"])", "", text))


def _default(value: object) -> object:
    """The `repr` of another object may have a secret in it."""
    is_plain = (
        value is None or type(value) in (bool, int, float, str) or type(value) in (tuple, list, dict) and not value
    )
    return value if is_plain or value is inspect.Parameter.empty else _Text("...")


def describe_function(function: Callable[..., object]) -> tuple[str, str, bool]:
    """Returns its signature, its docstring, and whether it is `async`."""
    text = "(*args, **kwargs)"
    if signature := signature_of(function):
        given = signature.parameters.values()
        parameters = [it.replace(annotation=_annotation(it.annotation), default=_default(it.default)) for it in given]
        text = str(signature.replace(parameters=parameters, return_annotation=_annotation(signature.return_annotation)))
    while isinstance(function, partial):
        function = function.func
    is_async = inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
    return text, inspect.cleandoc(function.__doc__ or "").encode(errors="backslashreplace").decode(), is_async


def describe_error(error: BaseException) -> bytes:
    """Returns the JSON from which a session makes an exception of the nearest built-in class."""
    own = type(error)
    nearest = next(it for it in own.__mro__ if getattr(builtins, it.__name__, None) is it)
    details: dict[str, object] = {"class": nearest.__name__, "message": ""}
    with suppress(Exception):
        details["message"] = str(error).encode(errors="backslashreplace").decode()
    if own is not nearest:
        details["own_class"] = own.__name__
    with suppress(Exception):
        # Only what the message shows anyway.
        if own is nearest and not isinstance(error, UnicodeError):
            return _rich.encode(details | {"args": list(error.args)})
    return _rich.encode(details)
