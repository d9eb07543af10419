// The names of time zones, such as "EST", "Eastern Time" and "GMT-05:00".

const { load } = require("intl/locales");
const { unsupported } = require("intl/options");
const { DAY } = require("intl/zones");

const twoDigits = (number) => `${number}`.padStart(2, "0");

function offsetName(tag, offset, isLong) {
  const patterns = load(tag, "patterns");
  const [, sign, separator] = /^(.)H+(.)/.exec(patterns["gmt-hours"].split(";")[offset < 0 ? 1 : 0]);
  const total = Math.abs(offset) / 1000;
  const [hours, minutes, seconds] = [Math.floor(total / 3600), Math.floor(total / 60) % 60, total % 60];
  const fields = [isLong ? twoDigits(hours) : hours];
  if (isLong || minutes || seconds) fields.push(twoDigits(minutes));
  if (seconds) fields.push(twoDigits(seconds));
  return patterns["gmt-format"].replace("{0}", sign + fields.join(separator));
}

// A metazone is a group of zones that share their names. None goes back before 1970.
function membership(zone, time) {
  const item = time >= 0 && zone.metazones.findLast(([start]) => start * 1000 <= time);
  const [, metazone, hasOwnDays, standardOffset] = item || [];
  return { metazone, hasOwnDays, standardOffset };
}

// A zone that stays on summer time, as Vancouver does from 2026, has it as standard time in its TZif file.
function isDaylightAt(zone, time) {
  return zone.isDaylightAt(time) || zone.offsetAt(time) > membership(zone, time).standardOffset * 1000;
}

function seasonalName(tag, zone, time, width, isDaylight) {
  const names = load(tag, `${width}-zones`) ?? {};
  const { metazone } = membership(zone, time);
  const suffix = isDaylight ? "+" : "";
  return names[zone.key + suffix] ?? names[metazone + suffix];
}

function changesClocksNear(zone, time) {
  for (let days = -184; days <= 184; days += 8) if (isDaylightAt(zone, time + days * DAY)) return true;
  return false;
}

function genericName(tag, zone, time, width) {
  const names = load(tag, "generic-zones");
  const { metazone, hasOwnDays } = membership(zone, time);
  if (zone.key === "utc") return;
  const own = names[`${width} ${zone.key}`];
  if (own) return own;
  const standard = metazone && !changesClocksNear(zone, time) && seasonalName(tag, zone, time, width, false);
  if (standard) return standard;
  const shared = names[`${width} ${metazone}`];
  const place = names[`place ${zone.key}`];
  if (shared) return hasOwnDays ? `${shared} (${place})` : shared;
  return place && `${place} Time`;
}

// `field` is that of a pattern: `z` is for the season's name, `v` for the name all year, and `O` for the offset.
function zoneName(locale, zone, time, field) {
  const width = field.length === 4 ? "long" : "short";
  let name;
  if (field[0] === "z") name = seasonalName(locale.data, zone, time, width, isDaylightAt(zone, time));
  if (field[0] === "v") {
    if (locale.language !== "en") throw unsupported(`The zone name "${width}Generic" in the locale "${locale.name}"`);
    name = genericName(locale.data, zone, time, width);
  }
  return name ?? offsetName(locale.data, zone.offsetAt(time), width === "long");
}

// The name in `Date.prototype.toString`, which is today's whatever the date.
function presentName(zone, time) {
  const isDaylight = isDaylightAt(zone, time);
  const now = Date.now();
  const name = seasonalName("en", zone, now, "long", isDaylight);
  if (name) return name;
  const standard = Math.min(zone.offsetAt(now), zone.offsetAt(now + 182 * DAY));
  return offsetName("en", standard + (isDaylight && changesClocksNear(zone, now) ? 3_600_000 : 0), true);
}

module.exports = { presentName, zoneName };
