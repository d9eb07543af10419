from collections import Counter


def commonest_words(sentence, limit=2):
    """You are given a sentence of words with spaces between them. Return the
    most common words in lower case, the most common first. Where two words are
    equally common, the one that comes first in the alphabet wins.

    Example:
    commonest_words("a b b A a") == ["a", "b"]
    commonest_words("tea", 5) == ["tea"]
    """
    counts = Counter(word.lower() for word in sentence.split())
    return sorted(counts, key=lambda word: (-counts[word], word))[:limit]


def check(candidate):
    assert candidate("") == [], "There are no words"
    assert candidate("a b b A a") == ["a", "b"], "Case does not matter"
    assert candidate("tea", 5) == ["tea"]
    assert candidate("to be or not to be") == ["be", "to"]
    assert candidate("z y x z y z", 3) == ["z", "y", "x"]
    assert candidate("  one   two  two ", 1) == ["two"]


check(commonest_words)
