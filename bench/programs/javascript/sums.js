const lines = require("fs").readFileSync("/dev/stdin", "utf8").trim().split("\n");
const count = parseInt(lines[0]);
const numbers = lines[1].split(" ").map(Number);

let best = numbers[0];
let ending = 0;
for (let index = 0; index < count; index++) {
  ending = Math.max(numbers[index], ending + numbers[index]);
  best = Math.max(best, ending);
}
if (best !== 24) throw new Error(`the best sum is not ${best}`);
