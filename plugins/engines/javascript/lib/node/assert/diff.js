// The lines in which two inspected values differ.

// The search takes memory in the square of the number of edits. Beyond this many, all lines count as changed.
const MOST_EDITS = 1000;
const LEADING_CONTEXT = 5;

// Myers's search. Gives, for each number of edits, how far into `actual` each diagonal gets with so many.
function search(actual, expected, areEqual) {
  const rounds = [];
  for (let edits = 0; edits <= MOST_EDITS; edits++) {
    const previous = rounds.at(-1);
    const round = new Int32Array(edits + 1);
    rounds.push(round);
    for (let added = 0; added <= edits; added++) {
      let x = 0;
      if (edits > 0) x = endsInRemoval(previous, added) ? previous[added] : previous[added - 1] + 1;
      let y = x - added + (edits - added);
      while (x < actual.length && y < expected.length && areEqual(actual[x], expected[y])) [x, y] = [x + 1, y + 1];
      round[added] = x;
      if (x >= actual.length && y >= expected.length) return { rounds, added };
    }
  }
  return undefined;
}

function endsInRemoval(previous, added) {
  return added === 0 || (added < previous.length && previous[added - 1] < previous[added]);
}

// Gives each line with a sign: "+" if only `actual` has it, "-" if only `expected` has it, and " " if both do.
function signedLines(actual, expected, ignoresCommas) {
  const areEqual = (left, right) => left === right || (ignoresCommas && (left === `${right},` || right === `${left},`));
  const path = search(actual, expected, areEqual);
  if (!path) return [...actual.map((line) => `+ ${line}`), ...expected.map((line) => `- ${line}`)];
  const lines = [];
  let [x, y, added] = [actual.length, expected.length, path.added];
  const keepBackTo = (start) => {
    for (; x > start; x--, y--) lines.push(`  ${actual[x - 1].endsWith(",") ? actual[x - 1] : expected[y - 1]}`);
  };
  for (const previous of path.rounds.slice(0, -1).reverse()) {
    if (endsInRemoval(previous, added)) {
      keepBackTo(previous[added]);
      lines.push(`- ${expected[--y]}`);
    } else {
      keepBackTo(previous[--added] + 1);
      lines.push(`+ ${actual[--x]}`);
    }
  }
  keepBackTo(0);
  return lines.reverse();
}

// Of a long run of equal lines, only the start and the last one are shown.
function diff(actual, expected, ignoresCommas) {
  const shown = [];
  let run = [];
  let hasSkipped = false;
  for (const line of signedLines(actual, expected, ignoresCommas)) {
    if (line[0] === " ") {
      run.push(line);
      continue;
    }
    const isLong = run.length > LEADING_CONTEXT + 2;
    shown.push(...(isLong ? [...run.slice(0, LEADING_CONTEXT), "...", run.at(-1)] : run), line);
    hasSkipped ||= isLong;
    run = [];
  }
  return { text: shown.concat(run.slice(0, LEADING_CONTEXT)).join("\n").trimEnd(), hasSkipped };
}

module.exports = diff;
