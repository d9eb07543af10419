// `util.parseArgs`.

const { checkType, coded, invalidType, invalidValue } = require("engine/errors");

const failure = (reason, message) => coded(TypeError, `ERR_PARSE_ARGS_${reason}`, message);
const looksLikeOption = (word) => word.length > 1 && word[0] === "-";

function checkArray(value, name) {
  if (!Array.isArray(value)) throw invalidType(name, "an instance of Array", value);
  return value;
}

function checkOption(name, option) {
  const path = `options.${name}`;
  const { type, short, multiple, default: fallback } = checkType(option, path, "object");
  if (type !== "string" && type !== "boolean") throw invalidType(`${path}.type`, "('string|boolean')", type);
  if (Object.hasOwn(option, "short") && checkType(short, `${path}.short`, "string").length !== 1) {
    throw invalidValue(`${path}.short`, short, "must be a single character");
  }
  if (Object.hasOwn(option, "multiple")) checkType(multiple, `${path}.multiple`, "boolean");
  if (fallback === undefined) return;
  if (!multiple) checkType(fallback, `${path}.default`, type);
  else checkArray(fallback, `${path}.default`).forEach((item, at) => checkType(item, `${path}.default[${at}]`, type));
}

function settingsOf(config) {
  const flag = (name, fallback) => checkType(config[name] ?? fallback, name, "boolean");
  const args = checkArray(config.args ?? require("node/process").argv.slice(2), "args");
  const options = new Map(Object.entries(checkType(config.options ?? {}, "options", "object")));
  options.forEach((option, name) => checkOption(name, option));
  const strict = flag("strict", true);
  return {
    args,
    options,
    strict,
    allowPositionals: flag("allowPositionals", !strict),
    allowNegative: flag("allowNegative", false),
    returnsTokens: flag("tokens", false),
  };
}

// Gives the options in one word, each as its name, its spelling and the value that the word has for it.
function splitWord(word, options) {
  if (word.startsWith("--")) {
    const equals = word.indexOf("=", 3);
    return equals === -1
      ? [[word.slice(2), word]]
      : [[word.slice(2, equals), word.slice(0, equals), word.slice(equals + 1)]];
  }
  const found = [];
  for (let at = 1; at < word.length; at++) {
    const name = options.keys().find((long) => options.get(long).short === word[at]) ?? word[at];
    const hasValue = options.get(name)?.type === "string" && at + 1 < word.length;
    found.push([name, `-${word[at]}`, hasValue ? word.slice(at + 1) : undefined]);
    if (hasValue) break;
  }
  return found;
}

function tokenize({ args, options }) {
  const tokens = [];
  let isTerminated = false;
  for (let next = 0; next < args.length;) {
    const index = next++;
    const word = args[index];
    if (isTerminated || !looksLikeOption(word)) {
      tokens.push({ kind: "positional", index, value: word });
    } else if (word === "--") {
      tokens.push({ kind: "option-terminator", index });
      isTerminated = true;
    } else {
      for (const [name, rawName, inline] of splitWord(word, options)) {
        const takesNext = inline === undefined && options.get(name)?.type === "string" && next < args.length;
        const value = takesNext ? args[next++] : inline;
        tokens.push({
          kind: "option",
          name,
          rawName,
          index,
          value,
          inlineValue: value === undefined ? undefined : !takesNext,
        });
      }
    }
  }
  return tokens;
}

function unknownOption({ rawName }, { allowPositionals }) {
  const advice =
    ". To specify a positional argument starting with a '-', place it at the end of the command after '--', " +
    `as in '-- ${JSON.stringify(rawName)}`;
  return failure("UNKNOWN_OPTION", `Unknown option '${rawName}'${allowPositionals ? advice : ""}`);
}

function ambiguousValue({ name, rawName }) {
  const example = `'--${name}=-XYZ'${rawName.startsWith("--") ? "" : ` or '${rawName}-XYZ'`}`;
  const lines = [
    `Option '${rawName}' argument is ambiguous.`,
    `Did you forget to specify the option argument for '${rawName}'?`,
    `To specify an option argument starting with a dash use ${example}.`,
  ];
  return failure("INVALID_OPTION_VALUE", lines.join("\n"));
}

const isNegation = ({ name }, { allowNegative }) => allowNegative && name.startsWith("no-");

function checkUse(token, settings) {
  const isNegated = !settings.options.has(token.name) && isNegation(token, settings);
  const name = isNegated ? token.name.slice(3) : token.name;
  const option = settings.options.get(name);
  if (!option || (isNegated && option.type !== "boolean")) throw unknownOption(token, settings);
  const spelling = `${option.short ? `-${option.short}, ` : ""}--${name}`;
  if (option.type === "string" && token.value === undefined) {
    throw failure("INVALID_OPTION_VALUE", `Option '${spelling} <value>' argument missing`);
  }
  if (option.type === "boolean" && token.value !== undefined) {
    throw failure("INVALID_OPTION_VALUE", `Option '${spelling}' does not take an argument`);
  }
  if (token.inlineValue === false && looksLikeOption(token.value)) throw ambiguousValue(token);
}

function store(values, token, settings) {
  const isNegated = token.value === undefined && isNegation(token, settings);
  if (isNegated) token.name = token.name.slice(3);
  if (token.name === "__proto__") return;
  const value = token.value ?? !isNegated;
  if (settings.options.get(token.name)?.multiple) (values[token.name] ??= []).push(value);
  else values[token.name] = value;
}

function parseArgs(config = {}) {
  const settings = settingsOf(config);
  const tokens = tokenize(settings);
  const values = Object.create(null);
  const positionals = [];
  for (const token of tokens) {
    if (token.kind === "option") {
      if (settings.strict) checkUse(token, settings);
      store(values, token, settings);
    } else if (token.kind === "positional") {
      if (!settings.allowPositionals) {
        const message = `Unexpected argument '${token.value}'. This command does not take positional arguments`;
        throw failure("UNEXPECTED_POSITIONAL", message);
      }
      positionals.push(token.value);
    }
  }
  for (const [name, option] of settings.options) {
    if (option.default !== undefined) values[name] ??= option.default;
  }
  return settings.returnsTokens ? { values, positionals, tokens } : { values, positionals };
}

module.exports = parseArgs;
