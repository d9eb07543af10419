def work():
    is_prime = [True] * 100_000
    for n in range(2, 317):
        if is_prime[n]:
            for multiple in range(n * n, len(is_prime), n):
                is_prime[multiple] = False
    ways = [1] + [0] * 2000
    for coin in range(1, 80):
        for total in range(coin, len(ways)):
            ways[total] = (ways[total] + ways[total - coin]) % 1_000_000_007
    area = 0.0
    for step in range(80_000):
        area += 4.0 / (1.0 + (step / 80_000) ** 2) / 80_000
    assert sum(is_prime[2:]) == 9592 and ways[10] == 42 and round(area, 3) == 3.142
