"""The numbers that the driver and the worker use. `engine_abi` says what each means."""

SOURCE, NAME, HOST_FUNCTIONS, FUNCTIONS, REFUSAL, IS_LASTING = range(6)
VALUE, EXCEPTION, INVALID_INPUT, INVALID_OUTPUT, SYNTAX_ERROR, OUT_OF_MEMORY, TOO_DEEP = range(7)
DESCRIBE, BEGIN_PROGRAM, END_PROGRAM, RUN_TOP_LEVEL = -1, -2, -3, -4
