// Percent-encoding, beyond what `encodeURIComponent` and its inverse do.

// For one ASCII character.
const escapeCharacter = (character) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`;

// Keeps a `%` that starts no escape, and gives U+FFFD for bytes that are not UTF-8.
function unescapeLeniently(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text.replace(/(?:%[\da-f]{2})+/gi, (run) =>
      native.decode(Uint8Array.fromHex(run.replaceAll("%", "")), false),
    );
  }
}

module.exports = { escapeCharacter, unescapeLeniently };
