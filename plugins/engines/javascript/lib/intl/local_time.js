// Makes `Date` follow the zone in `TZ`. The local time of QuickJS itself is always UTC.

const zones = require("intl/zones");

const UniversalDate = Date;
const { prototype, parse: parseAsUniversal } = Date;
const { getTime, setTime, setYear, toDateString } = prototype;

// The Gregorian calendar repeats after 400 years.
const CYCLE = 146_097 * zones.DAY;

// The UTC fields of this date are the local fields of the one that was last given to `onClock`.
const clock = new UniversalDate(0);

function onClock(time) {
  setTime.call(clock, Number.isNaN(time) ? time : time + zones.local.offsetAt(time));
  return clock;
}

const fromClock = (local) => (Number.isNaN(local) ? local : zones.toUniversal(zones.local, local));

// An ISO date without a time is in UTC. Any other text is in local time, unless it has a zone.
const ISO_DATE = /^([-+]\d\d)?\d{4}(-\d\d){0,2}$/;
const ZONE = /(?<![a-z])(z|utc?|gmt|[ecmp][sd]t)(?![a-z])|:\d\d?(\.\d+)?\s*([ap]m\s*)?[-+]\d/i;

function parse(text) {
  text = `${text}`;
  const time = parseAsUniversal(text);
  if (ISO_DATE.test(text) || ZONE.test(text.replace(/\(.*?\)/g, ""))) return time;
  return fromClock(time);
}

function primitiveOf(value) {
  if (Object(value) !== value || value instanceof UniversalDate) return value;
  if (value[Symbol.toPrimitive]) return value[Symbol.toPrimitive]("default");
  return prototype[Symbol.toPrimitive].call(value, "number");
}

// Node names the zone of a time outside 1970 to 2038 by the same day in a recent year with the same calendar.
function recentEquivalent(time) {
  if (time >= 0 && time < 2 ** 31 * 1000) return time;
  const date = new UniversalDate(time % CYCLE);
  const year = date.getUTCFullYear();
  const isLeap = new UniversalDate(UniversalDate.UTC(year, 1, 29)).getUTCMonth() === 1;
  const firstWeekday = new UniversalDate(UniversalDate.UTC(year, 0)).getUTCDay();
  const sameCalendar = (isLeap ? 1956 : 1967) + ((firstWeekday * 12) % 28);
  return date.setUTCFullYear(2008 + ((sameCalendar + 84 - 2008) % 28));
}

function timeText(time) {
  const zone = zones.local;
  const minutes = Math.trunc(zone.offsetAt(time) / 60_000);
  const offset = `${Math.trunc(Math.abs(minutes) / 60) * 100 + (Math.abs(minutes) % 60)}`.padStart(4, "0");
  const name = require("intl/dates/zone_names").presentName(zone, recentEquivalent(time));
  return `${onClock(time).toUTCString().slice(-12)}${minutes < 0 ? "-" : "+"}${offset} (${name})`;
}

const dateText = (time) => toDateString.call(onClock(time));
const textMethod = (show) => (time) => (Number.isNaN(time) ? "Invalid Date" : show(time));

function replace(name, method) {
  Object.defineProperties(method, { name: { value: name }, length: { value: prototype[name].length } });
  prototype[name] = method;
}

function replaceReader(name, read) {
  replace(name, function () {
    return read(getTime.call(this));
  });
}

function replaceSetter(name, setUniversal) {
  replace(name, function (...values) {
    const time = getTime.call(this);
    // Converting a value can run a script's code, which might use `clock`.
    values = values.map((value) => +value);
    return setTime.call(this, fromClock(setUniversal.apply(onClock(time), values)));
  });
}

function replaceMethods() {
  for (const field of ["FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds", "Milliseconds"]) {
    const get = prototype[`getUTC${field}`];
    replaceReader(`get${field}`, (time) => get.call(onClock(time)));
    if (field !== "Day") replaceSetter(`set${field}`, prototype[`setUTC${field}`]);
  }
  replaceReader("getYear", (time) => onClock(time).getUTCFullYear() - 1900);
  replaceSetter("setYear", setYear);
  replaceReader("getTimezoneOffset", (time) => Math.trunc((time - getTime.call(onClock(time))) / 60_000) + 0);
  replaceReader("toDateString", textMethod(dateText));
  replaceReader("toTimeString", textMethod(timeText));
  replaceReader(
    "toString",
    textMethod((time) => `${dateText(time)} ${timeText(time)}`),
  );
}

function replaceConstructor() {
  const LocalDate = new Proxy(UniversalDate, {
    apply: () => new UniversalDate().toString(),
    construct(_, values, target) {
      if (values.length > 1) values = [fromClock(UniversalDate.UTC(...values))];
      else if (values.length === 1) values = [primitiveOf(values[0])];
      if (typeof values[0] === "string") values = [parse(values[0])];
      return Reflect.construct(UniversalDate, values, target === LocalDate ? UniversalDate : target);
    },
  });
  UniversalDate.parse = parse;
  prototype.constructor = LocalDate;
  if (globalThis.Date === UniversalDate) globalThis.Date = LocalDate;
}

// Node takes an unknown name for UTC without a word, but `TZ` could also be a POSIX rule or the path of a file.
function zoneOf(setting) {
  const name = setting?.replace(/^:/, "").replace(/^\/usr\/share\/zoneinfo\//, "");
  if (!name) return zones.UTC;
  const zone = /^[a-z]/i.test(name) && zones.findZone(name);
  if (zone) return zone;
  const [, hours] = /^[a-z]{3,}([-+]?\d\d?)$/i.exec(name) ?? [];
  if (hours) return zones.fixedZone(undefined, 0 - hours * 3_600_000);
  const refuse = () => {
    throw require("intl/options").unsupported(`The time zone "${setting}" in \`TZ\``);
  };
  return { ...zones.UTC, id: setting, offsetAt: refuse, isDaylightAt: refuse };
}

let isInstalled = false;

function setZone(setting) {
  zones.local = zoneOf(setting);
  if (isInstalled || zones.local === zones.UTC) return;
  isInstalled = true;
  replaceMethods();
  replaceConstructor();
}

module.exports = { setZone };
