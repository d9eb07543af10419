const readline = require("readline");

const reader = readline.createInterface({ input: process.stdin });
const lines = [];
reader.on("line", (line) => lines.push(line));
reader.on("close", () => {
  const numbers = lines[1].split(" ").map((word) => parseInt(word, 10));
  const sorted = [...new Set(numbers)].sort((a, b) => a - b);
  if (sorted.join(" ") !== "-4 1 2 3 5 7 9") throw new Error(`the order is not ${sorted}`);
});
