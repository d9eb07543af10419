// Time zones by name. Times and offsets are in milliseconds.

const DAY = 86_400_000;

// Node takes these old names too, mostly from Java. Some are not what they seem.
const ABBREVIATIONS = {
  __proto__: null,
  act: "Australia/Darwin",
  aet: "Australia/Sydney",
  agt: "America/Buenos_Aires",
  art: "Africa/Cairo",
  ast: "America/Anchorage",
  bet: "America/Sao_Paulo",
  bst: "Asia/Dhaka",
  cat: "Africa/Maputo",
  cnt: "America/St_Johns",
  cst: "America/Chicago",
  cst6cdt: "America/Chicago",
  ctt: "Asia/Shanghai",
  eat: "Africa/Nairobi",
  ect: "Europe/Paris",
  est5edt: "America/New_York",
  iet: "America/Indianapolis",
  ist: "Asia/Calcutta",
  jst: "Asia/Tokyo",
  mit: "Pacific/Apia",
  mst7mdt: "America/Denver",
  net: "Asia/Yerevan",
  nst: "Pacific/Auckland",
  plt: "Asia/Karachi",
  pnt: "America/Phoenix",
  prt: "America/Puerto_Rico",
  pst: "America/Los_Angeles",
  pst8pdt: "America/Los_Angeles",
  sst: "Pacific/Guadalcanal",
  vst: "Asia/Saigon",
};

// `key` and `metazones` lead to the zone's names: see the packer's `zones.rs`.
const fixedZone = (id, offset, key) => ({ id, key, metazones: [], offsetAt: () => offset, isDaylightAt: () => false });

const UTC = fixedZone("UTC", 0, "utc");
const cache = new Map([["utc", UTC]]);

function open(name) {
  const [, sign, hours, minutes = "00"] = /^([-+])([01]\d|2[0-3])(?::?([0-5]\d))?$/.exec(name) ?? [];
  if (sign) {
    const offset = (hours * 60 + Number(minutes)) * (sign === "-" ? -60_000 : 60_000);
    return fixedZone(`${offset < 0 ? "-" : "+"}${hours}:${minutes}`, offset + 0);
  }
  const record = native.packedJson(`zone/${ABBREVIATIONS[name]?.toLowerCase() ?? name}`);
  if (!record) return;
  const [id, file, key, metazones] = record;
  const { offsetAt, isDaylightAt } = native.openZone(file);
  return {
    ...{ id, key, metazones },
    offsetAt: (time) => offsetAt(time / 1000) * 1000,
    isDaylightAt: (time) => isDaylightAt(time / 1000),
  };
}

function findZone(name) {
  name = name.toLowerCase();
  const zone = cache.get(name) ?? open(name);
  if (zone) cache.set(name, zone);
  return zone;
}

// A time on the clock that happens twice, or is skipped, counts by the offset before the change.
function toUniversal(zone, local) {
  const before = zone.offsetAt(local - DAY);
  if (zone.offsetAt(local - before) === before) return local - before;
  const after = zone.offsetAt(local + DAY);
  return local - (zone.offsetAt(local - after) === after ? after : before);
}

// `local` is the zone of `Date`, and the default of `Intl`.
module.exports = { DAY, findZone, fixedZone, local: UTC, toUniversal, UTC };
