// Finds a locale's pattern for a skeleton, which lists the fields that are wanted: "yMMMd" gives "MMM d, y".
// The rules are those of Unicode's report 35, with the weights that ICU uses.

const { load } = require("intl/locales");
const { unsupported } = require("intl/options");

// In order from the date to the time.
const FIELDS = "era year month weekday day dayPeriod hour minute second fractionalSecond timeZoneName".split(" ");
const [MONTH, WEEKDAY, PERIOD, HOUR, MINUTE, SECOND, FRACTION] = [2, 3, 5, 6, 7, 8, 9];
const DATE_MASK = (1 << PERIOD) - 1;

// The letters of each field, and how far each is from the field's usual letter.
const LETTERS = [
  { G: 0 },
  { y: 0, Y: 1 },
  { M: 0, L: 1 },
  { E: 0, c: 2 },
  { d: 0 },
  { a: 0, b: 1, B: 3 },
  { h: 0, K: 1, H: 10, k: 11 },
  { m: 0 },
  { s: 0 },
  { S: 0 },
  { z: 0, O: 1, v: 2 },
];
const INDICES = Object.fromEntries(LETTERS.flatMap((letters, index) => Object.keys(letters).map((it) => [it, index])));
const EXTRA_FIELD = 0x10000;
const MISSING_FIELD = 0x1000;

// Quoted text, a field, or other text.
const tokensOf = (pattern) => pattern.match(/'[^']*'|([a-zA-Z])\1*|[^a-zA-Z']+/g) ?? [];
const fieldOf = (token) => FIELDS[INDICES[token[0]]];

// Positive for a number, and negative for a word.
function weightOf(token) {
  const index = INDICES[token[0]];
  const distance = LETTERS[index][token[0]] * 16;
  const isWord = "GEcabBzOv".includes(token[0]) || (index === MONTH && token.length > 2);
  return isWord
    ? -(token.length === 5 ? 0x101 : token.length === 4 ? 0x104 : 0x103) - distance
    : 0x100 + distance + token.length;
}

// Gives the fields of a skeleton or a pattern by their index, with their weights.
function analyse(text) {
  const tokens = [];
  for (const token of tokensOf(text)) if (token[0] in INDICES) tokens[INDICES[token[0]]] = token;
  if (tokens[MINUTE] && tokens[FRACTION]) tokens[SECOND] ??= "s";
  if (tokens[HOUR]) tokens[PERIOD] = /[hK]/.test(tokens[HOUR]) ? (tokens[PERIOD] ?? "a") : undefined;
  return { tokens, weights: FIELDS.map((_, index) => (tokens[index] ? weightOf(tokens[index]) : 0)) };
}

const cache = new Map();

function candidatesOf(tag) {
  if (cache.has(tag)) return cache.get(tag);
  const patterns = load(tag, "patterns");
  const candidates = new Map();
  // Two patterns are rivals if they differ only in how many digits they have.
  const baseOf = ({ tokens, weights }) =>
    tokens.map((token, index) => (weights[index] > 0 ? token[0] : weights[index]));
  const bases = new Set();
  const styles = ["full", "long", "medium", "short"].flatMap((it) => [patterns[`time-${it}`], patterns[`date-${it}`]]);
  for (const pattern of [..."GyMEdaHmsSv", ...styles]) {
    const fields = analyse(pattern);
    const base = baseOf(fields).join();
    if (!bases.has(base)) candidates.set(fields.weights.join(), { ...fields, pattern });
    bases.add(base);
  }
  // ICU reads a region's own patterns before those of its language.
  const inherited = load(tag.split("-")[0], "patterns");
  const skeletons = Object.keys(patterns).sort();
  for (const skeleton of skeletons.sort((left, right) => (left in inherited) - (right in inherited))) {
    const pattern = patterns[skeleton];
    if (skeleton.includes("-") || !pattern) continue;
    const fields = analyse(skeleton);
    candidates.set(fields.weights.join(), { ...fields, pattern, hasSkeleton: true });
  }
  // Of two that are as near, ICU takes the one whose first letter comes first.
  const letter = ({ tokens }) => tokens.find((token) => token && token !== "a")?.charCodeAt(0) ?? 97;
  const list = [...candidates.values()].sort((left, right) => letter(left) - letter(right));
  cache.set(tag, list);
  return list;
}

// Looks only for the fields in `mask`. `missing` is the mask of those that the candidate lacks.
function nearest(candidates, wanted, mask) {
  let best = { distance: Infinity };
  for (const candidate of candidates) {
    let distance = 0;
    let missing = 0;
    for (let index = 0; index < FIELDS.length && distance <= best.distance; index++) {
      const mine = mask & (1 << index) ? wanted.weights[index] : 0;
      const theirs = candidate.weights[index];
      if (mine && !theirs) missing |= 1 << index;
      if (mine !== theirs) distance += !mine ? EXTRA_FIELD : !theirs ? MISSING_FIELD : Math.abs(mine - theirs);
    }
    if (distance < best.distance || (distance === best.distance && missing > best.missing)) {
      best = { candidate, distance, missing };
    }
  }
  return best;
}

// Gives the fields of a candidate's pattern the widths that are wanted.
function adjust(candidate, wanted) {
  const adjusted = tokensOf(candidate.pattern).map((token) => {
    const index = INDICES[token[0]];
    const asked = wanted.tokens[index];
    if (!asked) return token;
    let length = index === WEEKDAY ? Math.max(asked.length, 3) : asked.length;
    const isNumber = weightOf(token) > 0;
    const isLocalChoice =
      candidate.hasSkeleton &&
      (candidate.tokens[index]?.length === length || isNumber !== candidate.weights[index] > 0);
    if (index === MINUTE || index === SECOND || isLocalChoice) length = token.length;
    const keepsLetter = index === HOUR || index === MONTH || index === WEEKDAY || asked[0] === "y";
    return (keepsLetter ? token : asked)[0].repeat(length);
  });
  return adjusted.join("");
}

const fill = (template, first, second) => template.replace(/\{([01])\}/g, (_, at) => (at === "0" ? first : second));

// What the nearest pattern lacks is appended to it. As in ICU, that happens once, and any more fields are left out.
function assemble(tag, wanted, mask) {
  if (!mask) return "";
  const candidates = candidatesOf(tag);
  let { candidate, missing } = nearest(candidates, wanted, mask);
  let pattern = adjust(candidate, wanted);
  if (missing & (1 << FRACTION) && mask & ~missing & (1 << SECOND)) {
    const fraction = load(tag, "numbers").decimal + wanted.tokens[FRACTION];
    pattern = tokensOf(pattern).reduce((text, token) => text + token + (token[0] === "s" ? fraction : ""), "");
    missing &= ~(1 << FRACTION);
  }
  if (!missing) return pattern;
  const next = nearest(candidates, wanted, missing);
  const field = FIELDS[31 - Math.clz32(missing & ~next.missing)];
  const template = load(tag, "patterns")[`append-${field}`];
  if (!template) throw unsupported(`A time with \`${field}\` and without the fields that lead up to it`);
  return fill(template, pattern, adjust(next.candidate, wanted));
}

function patternFor(tag, skeleton) {
  const wanted = analyse(skeleton);
  const mask = wanted.weights.reduce((mask, weight, index) => (weight ? mask | (1 << index) : mask), 0);
  const whole = nearest(candidatesOf(tag), wanted, mask);
  if (whole.distance < MISSING_FIELD) return adjust(whole.candidate, wanted);
  const date = assemble(tag, wanted, mask & DATE_MASK);
  const time = assemble(tag, wanted, mask & ~DATE_MASK);
  if (!date || !time) return date || time;
  const month = wanted.tokens[MONTH]?.length;
  const style = month === 4 ? (wanted.tokens[WEEKDAY] ? "full" : "long") : month === 3 ? "medium" : "short";
  return fill(load(tag, "patterns")[`both-${style}`], time, date);
}

module.exports = { fieldOf, fill, patternFor, tokensOf };
