export async function withFetch({ url, method, headers, body, timeout }) {
  const signal = timeout ? AbortSignal.timeout(timeout * 1000) : undefined;
  const response = await fetch(url, { method, headers, body: body || undefined, signal });
  return { status: response.status, answer: response.headers.get("x-answer"), body: await response.text() };
}

export const allAtOnce = (orders) => Promise.all(orders.map(withFetch));
