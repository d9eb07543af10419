// How many columns a text takes in a terminal.

const CONTROL_SEQUENCE =
  /(?:\x1b\]|\x9d)[^\x07\x1b\x9c]*(?:\x07|\x1b\\|\x9c)|[\x1b\x9b][[\]()#;?]*(?:\d{1,4}(?:;\d{0,4})*)?[\dA-PR-TZcf-nq-uy=><~]/g;
const INVISIBLE = /(?!\xad)[\p{Cc}\p{Cf}\p{Me}\p{Mn}\p{Emoji_Modifier}]/u;
const EMOJI = /\p{Emoji_Presentation}/u;
const EAST_ASIAN_WIDE = [
  [0x1100, 0x115f],
  [0x2329, 0x232a],
  [0x2e80, 0x303e],
  [0x3041, 0x3247],
  [0x3250, 0xa4c6],
  [0xa960, 0xa97c],
  [0xac00, 0xd7a3],
  [0xf900, 0xfaff],
  [0xfe10, 0xfe19],
  [0xfe30, 0xfe6b],
  [0xff01, 0xff60],
  [0xffe0, 0xffe6],
  [0x16fe0, 0x1b2fb],
  [0x1f200, 0x1f265],
  [0x20000, 0x3fffd],
];

const stripControlSequences = (text) => text.replace(CONTROL_SEQUENCE, "");

function characterWidth(character) {
  if (INVISIBLE.test(character)) return 0;
  const code = character.codePointAt(0);
  return EMOJI.test(character) || EAST_ASIAN_WIDE.some(([first, last]) => code >= first && code <= last) ? 2 : 1;
}

function widthOf(text) {
  if (!/[^ -~]/.test(text)) return text.length;
  let width = 0;
  for (const character of stripControlSequences(text).normalize()) width += characterWidth(character);
  return width;
}

module.exports = { stripControlSequences, widthOf };
