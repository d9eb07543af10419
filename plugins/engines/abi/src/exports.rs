//! The names of what an engine exports.

/// The name of an export as a literal, for `#[unsafe(export_name = ..)]`. It takes a constant of
/// [`exports`](crate::exports).
#[macro_export]
macro_rules! export_name {
    (VERSION) => {
        "wexec_engine_abi_1"
    };
    (START_ENGINE) => {
        "wexec_engine_start"
    };
    (DESCRIBE) => {
        "wexec_describe"
    };
    (RUN_PROGRAM) => {
        "_start"
    };
    (INIT) => {
        "wexec_init"
    };
    (CALL) => {
        "wexec_call"
    };
    (STACK_FLOOR) => {
        "wexec_stack_floor"
    };
    (STACK_PUSH) => {
        "wexec_stack_push"
    };
    (STACK_POP) => {
        "wexec_stack_pop"
    };
    (STACK_MOVED) => {
        "wexec_stack_moved"
    };
}

/// Does nothing, and is never called. Its name ends in the version of the ABI.
pub const VERSION: &str = export_name!(VERSION);
/// Starts the interpreter. It runs once, when the engine is built.
pub const START_ENGINE: &str = export_name!(START_ENGINE);
/// Checks the script's syntax and lists its functions, without running it.
///
/// It ends with a JSON object that has `functions`. If that also has `prepared`, each job gets this text back as a
/// [`Fact`](crate::Fact). If `is_open` is true, the functions are known only once [`INIT`] has run, and it is asked again.
/// Calls then number the functions in the order of their names.
pub const DESCRIBE: &str = export_name!(DESCRIBE);
/// Runs the script as a program.
pub const RUN_PROGRAM: &str = export_name!(RUN_PROGRAM);
/// Runs the script's top level.
pub const INIT: &str = export_name!(INIT);
/// Calls one of the script's functions. It takes the length of the input and the index of the function.
pub const CALL: &str = export_name!(CALL);

/// The address of the lowest stack pointer that stays on the current segment of the stack.
pub const STACK_FLOOR: &str = export_name!(STACK_FLOOR);
/// Moves to the next segment of the stack. It takes the stack pointer, and returns the one to go on with.
pub const STACK_PUSH: &str = export_name!(STACK_PUSH);
/// Moves back to the previous segment of the stack.
pub const STACK_POP: &str = export_name!(STACK_POP);
/// Tells the interpreter that its stack is on another segment.
pub const STACK_MOVED: &str = export_name!(STACK_MOVED);

/// The exports of a finished engine, beside its memory.
pub const FOR_WORKER: [&str; 6] = [VERSION, START_ENGINE, DESCRIBE, RUN_PROGRAM, INIT, CALL];
/// The exports that the linker uses to let the stack grow, and then drops.
pub const FOR_LINKER: [&str; 4] = [STACK_FLOOR, STACK_PUSH, STACK_POP, STACK_MOVED];

/// What the name of [`VERSION`] starts with, in every release.
const VERSION_PREFIX: &str = "wexec_engine_abi_";

/// The version of the ABI that the name of an export carries, if it carries one.
///
/// ```
/// use wexec_engine_abi::exports::version_in;
///
/// assert_eq!(version_in("wexec_engine_abi_12"), Some(12));
/// assert_eq!(version_in("wexec_engine_start"), None);
/// ```
pub const fn version_in(name: &str) -> Option<u32> {
    let Some((prefix, digits)) = name.split_at_checked(VERSION_PREFIX.len()) else { return None };
    // Strings cannot be compared with `==` in a constant.
    let mut index = 0;
    while index < prefix.len() {
        if prefix.as_bytes()[index] != VERSION_PREFIX.as_bytes()[index] {
            return None;
        }
        index += 1;
    }
    match u32::from_str_radix(digits, 10) {
        Ok(version) => Some(version),
        Err(_) => None,
    }
}
