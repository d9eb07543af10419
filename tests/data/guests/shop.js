import price from "price";

export function total(orders) {
  if (orders.length === 0) throw "there are no orders";
  return orders.reduce((sum, order) => sum + price(order.item) * order.count, 0);
}

export async function download(url) {
  return (await fetch(url, { method: "POST", body: "from jco" })).text();
}
