from heapq import heappop, heappush

SIDE = 120


def work():
    distances, queue = {(0, 0): 0}, [(0, 0, 0)]
    while queue:
        distance, x, y = heappop(queue)
        if distance > distances[x, y]:
            continue
        for near in ((x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)):
            if 0 <= near[0] < SIDE and 0 <= near[1] < SIDE:
                further = distance + 1 + (near[0] * 7 + near[1] * 13) % 9
                if further < distances.get(near, 10**6):
                    distances[near] = further
                    heappush(queue, (further, *near))
    assert len(distances) == SIDE * SIDE and distances[1, 0] == 8
