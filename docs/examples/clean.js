// wexec map clean.js orders.jsonl -f clean

const EMAIL = /^[^@\s]+@[^@\s]+$/;

// Tidies the address of an order, and adds up its items.
export function clean(order) {
  const email = order.email.trim().toLowerCase();
  if (!EMAIL.test(email)) throw new Error(`\`${email}\` is not an email address`);
  const cents = order.items.reduce((sum, item) => sum + Math.round(item.price * 100) * item.count, 0);
  return { id: order.id, email, cents };
}
