// The plural categories of numbers, and the choice of a word's form by them.

const CATEGORIES = ["zero", "one", "two", "few", "many", "other"];
const cache = new Map();

function rulesOf(tag, isOrdinal) {
  const key = `${tag} ${isOrdinal}`;
  if (!cache.has(key)) cache.set(key, native.newPluralRules(tag, isOrdinal));
  return cache.get(key);
}

const categoriesOf = (tag, isOrdinal) => rulesOf(tag, isOrdinal).categories.map((number) => CATEGORIES[number]);

// `digits` are as shown, such as "1.50". `exponent` is the power of ten that a compact number leaves out.
function categoryOf(tag, digits, exponent = 0, isOrdinal = false) {
  // English needs no tables.
  if (tag === "en" && !isOrdinal) return digits === "1" && exponent === 0 ? "one" : "other";
  return CATEGORIES[rulesOf(tag, isOrdinal).select(digits, exponent)] ?? "other";
}

// `forms` is a string, or an object of strings by category.
function formOf(forms, tag, digits, exponent) {
  return typeof forms === "string" ? forms : (forms[categoryOf(tag, digits, exponent)] ?? forms.other);
}

module.exports = { categoriesOf, categoryOf, formOf };
