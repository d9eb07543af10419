// The methods of `Buffer` that read and write numbers.

const errors = () => require("engine/errors");

function checkPlace(buffer, offset, size) {
  if (typeof offset === "number" && buffer[offset] !== undefined && offset + size <= buffer.length) return;
  const { checkType, coded, outOfRange } = errors();
  if (Math.floor(checkType(offset, "offset", "number")) !== offset) throw outOfRange("offset", "an integer", offset);
  if (size <= buffer.length) throw outOfRange("offset", `>= 0 and <= ${buffer.length - size}`, offset);
  throw coded(RangeError, "ERR_BUFFER_OUT_OF_BOUNDS", "Attempt to access memory outside buffer bounds");
}

function checkSize(size) {
  if (Number.isInteger(size) && size >= 1 && size <= 6) return size;
  const isWhole = Number.isInteger(errors().checkType(size, "byteLength", "number"));
  throw errors().outOfRange("byteLength", isWhole ? ">= 1 and <= 6" : "an integer", size);
}

function checkValue(value, size, isSigned) {
  const bits = size * 8 - isSigned;
  const end = typeof value === "bigint" ? 1n << BigInt(bits) : 2 ** bits;
  const [min, max] = [isSigned ? -end : 0, typeof value === "bigint" ? end - 1n : end - 1];
  if (!(value < min || value > max)) return;
  const n = typeof value === "bigint" ? "n" : "";
  const power = `2${n} ** ${bits}${n}`;
  const range = size <= 4 ? `>= ${min} and <= ${max}` : `>= ${isSigned ? `-(${power})` : `0${n}`} and < ${power}`;
  throw errors().outOfRange("value", range, value);
}

function readInteger(buffer, offset, size, isSigned, isLittle) {
  checkPlace(buffer, offset, size);
  const step = isLittle ? -1 : 1;
  let index = isLittle ? offset + size - 1 : offset;
  let value = isSigned ? (buffer[index] << 24) >> 24 : buffer[index];
  while (--size > 0) value = value * 256 + buffer[(index += step)];
  return value;
}

function writeInteger(buffer, value, offset, size, isSigned, isLittle) {
  checkValue(value, size, isSigned);
  checkPlace(buffer, offset, size);
  let rest = Math.trunc(value);
  for (let count = 0; count < size; count++, rest = Math.floor(rest / 256)) {
    buffer[isLittle ? offset + count : offset + size - 1 - count] = rest;
  }
  return offset + size;
}

function viewAt(buffer, offset, size) {
  checkPlace(buffer, offset, size);
  return new DataView(buffer.buffer, buffer.byteOffset + offset, size);
}

const integer = (size, isSigned, isLittle) => ({
  read(offset = 0) {
    return readInteger(this, offset, size, isSigned, isLittle);
  },
  write(value, offset = 0) {
    return writeInteger(this, +value, offset, size, isSigned, isLittle);
  },
});

const integerOfAnySize = (isSigned, isLittle) => ({
  read(offset, size) {
    return readInteger(this, offset, checkSize(size), isSigned, isLittle);
  },
  write(value, offset, size) {
    return writeInteger(this, +value, offset, checkSize(size), isSigned, isLittle);
  },
});

const bigInteger = (isSigned, isLittle) => ({
  read(offset = 0) {
    const view = viewAt(this, offset, 8);
    return isSigned ? view.getBigInt64(0, isLittle) : view.getBigUint64(0, isLittle);
  },
  write(value, offset = 0) {
    checkValue(value, 8, isSigned);
    viewAt(this, offset, 8).setBigUint64(0, value, isLittle);
    return offset + 8;
  },
});

const float = (size, getter, setter, isLittle) => ({
  read(offset = 0) {
    return viewAt(this, offset, size)[getter](0, isLittle);
  },
  write(value, offset = 0) {
    viewAt(this, offset, size)[setter](0, value, isLittle);
    return offset + size;
  },
});

module.exports = function addNumberMethods(prototype) {
  function add(type, { read, write }) {
    prototype[`read${type}`] = read;
    prototype[`write${type}`] = write;
    if (type.includes("UI")) add(type.replace("UI", "Ui"), { read, write });
  }

  add("Int8", integer(1, true));
  add("UInt8", integer(1, false));
  for (const order of ["LE", "BE"]) {
    const isLittle = order === "LE";
    add(`Float${order}`, float(4, "getFloat32", "setFloat32", isLittle));
    add(`Double${order}`, float(8, "getFloat64", "setFloat64", isLittle));
    for (const type of ["Int", "UInt"]) {
      const isSigned = type === "Int";
      add(`${type}${order}`, integerOfAnySize(isSigned, isLittle));
      add(`${type}16${order}`, integer(2, isSigned, isLittle));
      add(`${type}32${order}`, integer(4, isSigned, isLittle));
      add(`Big${type}64${order}`, bigInteger(isSigned, isLittle));
    }
  }
};
