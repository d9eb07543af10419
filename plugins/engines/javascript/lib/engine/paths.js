// The working folder. libc keeps it, so that relative paths mean the same to `fs` and to `wexec`.

const { cwd } = native.files;

function chdir(path) {
  if (typeof path !== "string") throw require("engine/errors").invalidType("directory", "of type string", path);
  const answer = native.files.chdir(path);
  if (answer < 0) throw require("node/fs/errors").systemError(answer, "chdir", cwd(), path);
}

module.exports = { chdir, cwd };
