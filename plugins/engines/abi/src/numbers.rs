//! The numbers that the imports take, and those that the Python driver passes on.

use core::fmt;

/// Defines an enum, the list of its variants, and the way back from a number. `$what` is its name in an error.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident: $number:ident, $what:literal { $($(#[$about:meta])* $variant:ident = $value:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr($number)]
        pub enum $name {
            $($(#[$about])* $variant = $value,)*
        }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl TryFrom<$number> for $name {
            type Error = UnknownNumber;

            fn try_from(number: $number) -> Result<Self, UnknownNumber> {
                match number {
                    $($value => Ok(Self::$variant),)*
                    _ => Err(UnknownNumber { what: $what, number: number.into() }),
                }
            }
        }
    };
}

numbered! {
    /// What the worker knows of the script.
    Fact: u32, "fact" {
        /// Its text. There is none if the engine is to evaluate snippets.
        Source = 0,
        /// Its path.
        Name = 1,
        /// A JSON array of the names of the host functions.
        HostFunctions = 2,
        /// A JSON array that describes its functions, in the order in which calls number them.
        Functions = 3,
        /// There is one only if this job has been refused memory.
        Refusal = 4,
        /// There is one only if the instance may get further jobs.
        IsLasting = 5,
        /// The paths of the folders of packages, with `:` between them. There is none if it has no such folder.
        Packages = 6,
        /// If there is one, `init` only imports these modules, whose names have `,` between them.
        Preload = 7,
        /// The path of the scratch folder, if the job has one.
        Scratch = 8,
        /// The name of its language, such as `typescript`.
        Language = 9,
        /// What the engine gave as `prepared` when it described the script.
        Prepared = 10,
        /// There is one only if the script's values are rich, and not plain JSON.
        HasRichValues = 11,
        /// How many more bytes the job may print and return, in digits.
        OutputLeft = 12,
        /// The guest's path of the script, if its file is in a granted folder.
        Location = 13,
    }
}

numbered! {
    /// A file that an engine may open without a grant. Each drops what is written to it.
    Device: u32, "device" {
        /// It has nothing to read.
        Null = 0,
        /// It has zeros without end.
        Zero = 1,
        /// It has random bytes without end.
        Random = 2,
    }
}

numbered! {
    /// How an export ends.
    Ending: u32, "ending" {
        /// With JSON.
        Value = 0,
        /// With the text of an uncaught exception, and its traceback.
        Exception = 1,
        /// With the reason why the input cannot be read.
        InvalidInput = 2,
        /// With the reason why the result cannot be written as JSON.
        InvalidOutput = 3,
        /// With the reason why the script does not parse.
        SyntaxError = 4,
        /// The interpreter ran out of memory.
        OutOfMemory = 5,
        /// The script recursed too deeply. There is a traceback.
        TooDeep = 6,
    }
}

numbered! {
    /// What the Python driver asks of `dispatch` in `_wexec_engine.py`. For a call, it passes the index of the
    /// function instead, so these are negative.
    Task: i32, "task" {
        /// Check the script's syntax and list its functions.
        Describe = -1,
        /// Return the script as a program, which the driver then calls.
        BeginProgram = -2,
        /// End the program, given what it has raised.
        EndProgram = -3,
        /// Run the script's top level.
        RunTopLevel = -4,
        /// Compile the modules of packages. It comes as a call, whose input and result are [`bytecode`](crate::bytecode)'s.
        MakeBytecode = -5,
        /// Run a step of a session. It comes as a call to an interpreter of any language, as [`session`](crate::session) says.
        RunStep = -6,
        /// Take up the grants of the plugin in which a saved state has just been restored. It comes as a call to an engine of
        /// any language. The input is empty, unless generators for which no seed was chosen are to get a new one.
        Resume = -7,
    }
}

/// The bits that say how a script passed its arguments to a host function. With neither, the JSON is the one argument.
pub mod shape {
    /// The JSON is an array of the arguments, or `null` if there are none.
    pub const SPREAD: u32 = 1;
    /// The last or only argument is an object of keyword arguments.
    pub const KEYWORDS: u32 = 2;
}

/// A number that stands for no variant of its enum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnknownNumber {
    what: &'static str,
    number: i64,
}

impl fmt::Display for UnknownNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "there is no {} {}", self.what, self.number)
    }
}

impl core::error::Error for UnknownNumber {}
