"""The numbers of `wexec-engine-abi`, which says what each means. `engine-linker` generates the module."""

SOURCE: int
NAME: int
HOST_FUNCTIONS: int
FUNCTIONS: int
REFUSAL: int
IS_LASTING: int
PACKAGES: int
PRELOAD: int
SCRATCH: int
LANGUAGE: int
PREPARED: int
HAS_RICH_VALUES: int
OUTPUT_LEFT: int
LOCATION: int

VALUE: int
EXCEPTION: int
INVALID_INPUT: int
INVALID_OUTPUT: int
SYNTAX_ERROR: int
OUT_OF_MEMORY: int
TOO_DEEP: int

DESCRIBE: int
BEGIN_PROGRAM: int
END_PROGRAM: int
RUN_TOP_LEVEL: int
MAKE_BYTECODE: int
RUN_STEP: int
RESUME: int

SPREAD: int
KEYWORDS: int
STRUCTURED_ERROR: int

LOOK_UP_BYTECODE: bytes
