"use strict";
const fs = require("fs");

function main(input) {
  const [[count], numbers] = input.trim().split("\n").map((line) => line.split(" ").map(BigInt));
  const total = numbers.reduce((product, number) => (product * (number + 10n)) % 1000000007n, count);
  if (total !== 394437746n) process.exit(1);
}

main(fs.readFileSync(0, "utf8"));
