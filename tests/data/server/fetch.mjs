// Uses the server at the URL that it is given, with Node's `fetch`.
import assert from "node:assert/strict";

const headers = { "content-type": "application/json" };
const post = (path, body) => fetch(process.argv[2] + path, { method: "POST", headers, body });
const json = async (path, body) => (await post(path, JSON.stringify(body))).json();

const job = (n) => ({ source: `const n: number = ${n}; console.log(n * 2)`, language: "typescript" });
const numbers = [...Array(50).keys()];
const expected = numbers.map((n) => `${2 * n}\n`);
assert.deepEqual(await Promise.all(numbers.map(async (n) => (await json("/v1/run", job(n))).stdout)), expected);

const batch = await (await post("/v1/batch", numbers.map((n) => JSON.stringify(job(n))).join("\n"))).text();
assert.deepEqual(
  batch.match(/.+/g).map((line) => JSON.parse(line).stdout),
  expected,
);

const { id } = await json("/v1/sessions", { language: "javascript" });
await json(`/v1/sessions/${id}/run`, { code: "const items = new Map([['tea', 3]])" });
assert.equal((await json(`/v1/sessions/${id}/run`, { code: "items" })).display, "Map(1) { 'tea' => 3 }");
