import json
import re

ADDRESS = re.compile(r"(\w+)@(\w+)\.example")


def work():
    orders = [{"id": n, "note": f"write to user{n}@shop{n % 7}.example", "prices": [n / 4, n]} for n in range(6000)]
    text = json.dumps(orders)
    shops = {shop for _, shop in ADDRESS.findall(text)}
    assert json.loads(ADDRESS.sub(r"\2", text))[8]["note"] == "write to shop1" and len(shops) == 7
