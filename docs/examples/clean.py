"""wexec map clean.py orders.jsonl -f clean"""

import re
from decimal import Decimal
from typing import Any

EMAIL = re.compile(r"[^@\s]+@[^@\s]+")


def clean(order: dict[str, Any]) -> dict[str, Any]:
    """Tidies the address of an order, and adds up its items."""
    email = order["email"].strip().lower()
    if not EMAIL.fullmatch(email):
        raise ValueError(f"`{email}` is not an email address")
    total = sum(Decimal(item["price"]) * item["count"] for item in order["items"])
    return {"id": order["id"], "email": email, "cents": int(total * 100)}
