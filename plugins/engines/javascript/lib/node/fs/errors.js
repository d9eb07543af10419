// Node's errors for system calls that failed.

// The number in WASI, the number in Linux, and the text.
const KNOWN = {
  EACCES: [2, 13, "permission denied"],
  EAGAIN: [6, 11, "resource temporarily unavailable"],
  EBADF: [8, 9, "bad file descriptor"],
  EBUSY: [10, 16, "resource busy or locked"],
  EDQUOT: [19, 122, "disk quota exceeded"],
  EEXIST: [20, 17, "file already exists"],
  EFBIG: [22, 27, "file too large"],
  EILSEQ: [25, 84, "illegal byte sequence"],
  EINVAL: [28, 22, "invalid argument"],
  EIO: [29, 5, "i/o error"],
  EISDIR: [31, 21, "illegal operation on a directory"],
  ELOOP: [32, 40, "too many symbolic links encountered"],
  EMFILE: [33, 24, "too many open files"],
  EMLINK: [34, 31, "too many links"],
  ENAMETOOLONG: [37, 36, "name too long"],
  ENFILE: [41, 23, "file table overflow"],
  ENOENT: [44, 2, "no such file or directory"],
  ENOSPC: [51, 28, "no space left on device"],
  ENOSYS: [52, 38, "function not implemented"],
  ENOTDIR: [54, 20, "not a directory"],
  ENOTEMPTY: [55, 39, "directory not empty"],
  ENOTSUP: [58, 95, "operation not supported"],
  EOVERFLOW: [61, 75, "value too large for defined data type"],
  EPERM: [63, 1, "operation not permitted"],
  EPIPE: [64, 32, "broken pipe"],
  EROFS: [69, 30, "read-only file system"],
  ESPIPE: [70, 29, "invalid seek"],
  EXDEV: [75, 18, "cross-device link not permitted"],
};

const codeOf = (answer) => Object.keys(KNOWN).find((code) => KNOWN[code][0] === -answer) ?? "EIO";

function explain(code, paths) {
  if (code === "EPERM") return "; a grant may be read-only, and no path or link may lead out of one";
  const outside = code === "ENOENT" && paths.find((path) => path && !native.files.isGranted(path));
  return outside ? `; \`${outside}\` is not in a granted folder` : "";
}

// `answer` is what a function of `native.files` gave, or a code such as "ENOENT".
function systemError(answer, syscall, path, dest) {
  const code = typeof answer === "string" ? answer : codeOf(answer);
  const [, number, text] = KNOWN[code];
  const paths = [path, dest].filter((given) => given !== undefined);
  const where = paths.map((given) => ` '${given}'`).join(" ->");
  // The first path of these calls is not looked up.
  const hint = explain(code, syscall === "chdir" || syscall === "symlink" ? [dest] : paths);
  const error = new Error(`${code}: ${text}, ${syscall}${where}${hint}`);
  Object.assign(error, { errno: -number, code, syscall });
  if (path !== undefined) error.path = path;
  if (dest !== undefined) error.dest = dest;
  return error;
}

// For what Node refuses by itself, in the name of the system's error `cause`.
function refusal(code, summary, cause, detail, syscall, path) {
  const errno = KNOWN[cause][1];
  const error = new Error(`${summary}: ${syscall} returned ${cause} (${detail}) ${path}`);
  Object.defineProperty(error, "name", { value: "SystemError", writable: true, configurable: true });
  const info = { code: cause, message: detail, path, syscall, errno };
  return Object.assign(error, { code, info, errno, syscall, path });
}

module.exports = { codeOf, refusal, systemError };
