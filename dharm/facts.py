"""The form in which results and records pass between layers."""

from typing import Any

Facts = dict[str, Any]  # Plain values, which JSON can hold.
