//! A flag for each limit.

use clap::{Arg, ArgMatches, Command};
use std::time::Duration;
use wexec::{Limit, Limits};
use wexec_front::spec::limit_table::{self, LIMITS, Unit};

#[derive(Clone, Copy, Default)]
pub(crate) struct LimitFlags(pub(crate) Limits);

impl clap::Args for LimitFlags {
    fn augment_args(command: Command) -> Command {
        command.next_help_heading("Limits (`none` lifts one)").args(LIMITS.iter().map(|limit| {
            let value_name = match limit.unit {
                Unit::Time => "TIME",
                Unit::Size => "SIZE",
                Unit::Count => "COUNT",
            };
            let flag = Arg::new(limit.name).long(limit.flag()).value_name(value_name).help(limit.help);
            flag.value_parser(|text: &str| limit_table::parse(limit.unit, text)).allow_negative_numbers(true)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for LimitFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self::default();
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for limit in LIMITS {
            if let Some(&value) = matches.get_one(limit.name) {
                (limit.set)(&mut self.0, value);
            }
        }
        Ok(())
    }
}

/// Reads a time that is not a limit of a job, in the same spellings.
pub(crate) fn duration(text: &str) -> Result<Limit<Duration>, String> {
    Ok(limit_table::parse(Unit::Time, text)?
        .value()
        .map_or(Limit::Unlimited, |nanos| Duration::from_nanos(nanos).into()))
}
