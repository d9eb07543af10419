def is_balanced(text: str) -> bool:
    """Return True if every bracket in the text is closed by one of its own kind,
    in the right order. Other characters are ignored.

    is_balanced("([]{})") -> True
    is_balanced("(]") -> False
    is_balanced("a(b") -> False
    """
    closing = {")": "(", "]": "[", "}": "{"}
    stack = []
    for character in text:
        if character in "([{":
            stack.append(character)
        elif character in closing:
            if not stack or stack.pop() != closing[character]:
                return False
    return not stack


def check(candidate):
    # Some simple cases.
    assert candidate("") is True
    assert candidate("([]{})") is True
    assert candidate("f(x[0], {1: 2})") is True
    assert candidate("(]") is False, "The kinds differ"
    assert candidate("a(b") is False, "One stays open"
    assert candidate(")(") is False
    assert candidate("[" * 20 + "]" * 20) is True


check(is_balanced)
