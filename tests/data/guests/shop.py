import wit_world
from componentize_py_types import Err


class WitWorld(wit_world.WitWorld):
    def total(self, orders):
        if not orders:
            raise Err("there are no orders")
        return sum(wit_world.price(order.item) * order.count for order in orders)

    def download(self, url):
        return ""
