import price from "price";

export function total(orders) {
  if (orders.length === 0) throw "there are no orders";
  return orders.reduce((sum, order) => sum + price(order.item) * order.count, 0);
}

export async function download() {
  return (await fetch("http://example.invalid/")).text();
}
