def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


class Point:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def plus(self, other):
        return Point(self.x + other.x, self.y + other.y)


def work():
    point, step = Point(0, 0), Point(1, 2)
    for _ in range(60_000):
        point = point.plus(step)
    assert fib(25) == 75_025 and point.y == 120_000
