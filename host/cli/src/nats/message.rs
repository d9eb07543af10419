//! What clients and serving machines say to each other. A change to any type in here is a new [`FORMAT`].

use crate::limits::LimitFlags;
use crate::runner::{Input, Target};
use crate::verdict::Verdict;
use async_nats::HeaderMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub(super) const FORMAT: &str = "1";

/// Headers keep their meaning in every format, so that any two releases can tell that they differ.
pub(super) const FORMAT_HEADER: &str = "Wexec-Format";
/// The number of a chunk within its run.
pub(super) const CHUNK_HEADER: &str = "Wexec-Chunk";
/// Names the object that holds the body, if that is too large for a message.
pub(super) const OBJECT_HEADER: &str = "Wexec-Object";
/// Set instead of a body if a chunk will not be run. It has a [`Refusal`], a space, and the reason.
pub(super) const REFUSAL_HEADER: &str = "Wexec-Refusal";

pub(super) fn header<'a>(headers: Option<&'a HeaderMap>, name: &str) -> Option<&'a str> {
    headers?.get(name).map(|value| value.as_str())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    /// It was delivered too often.
    Lost,
    Unreadable,
}

impl Refusal {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Unreadable => "unreadable",
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub(super) targets: Vec<Arc<Target>>,
    /// Each job's number in its run, the index of its target, and its input.
    pub(super) jobs: Vec<(u64, usize, Input)>,
}

/// The outcomes of some of a chunk's jobs.
pub(super) type Part = Vec<(u64, Verdict)>;

/// A serving machine's answer to a ping.
#[derive(Serialize, Deserialize)]
pub(super) struct Offer {
    pub(super) workers: usize,
    pub(super) ceilings: LimitFlags,
}

pub(super) fn above_ceiling(flag: &str) -> String {
    format!("its limit is above the `{flag}` of the serving machine, which a client cannot raise")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn pin<T: Serialize + serde::de::DeserializeOwned>(name: &str, value: serde_json::Value) {
        let path = format!("{}/../../tests/data/nats-1/{name}.bin", env!("CARGO_MANIFEST_DIR"));
        let bytes = postcard::to_stdvec(&serde_json::from_value::<T>(value).unwrap()).unwrap();

        assert_eq!(std::fs::read(path).unwrap(), bytes);
    }

    #[test]
    fn format_1_has_the_released_bytes() {
        let limits = json!({"timeout": 1_500_000_000, "cpu_time": 2, "fuel": 3, "memory": 4, "stack": 5, "max_output": 6,
            "max_disk": 7, "max_input": 8, "max_module": 9, "compile_timeout": 10, "compile_memory": 11});
        let target = json!({"name": "m.wasm", "digest": vec![7; 32], "function": "f", "args": ["a", "é"],
            "env": [["K", "v"]], "config": [["lang", "en"]], "files": [["in", [0, 255]]], "collect": ["out"],
            "limits": limits, "plugin_limits": {"memory": 64}, "reuse": true, "retries": 300});
        let jobs = json!([[0, 0, "None"], [1, 0, {"Json": [49]}], [2, 0, {"Field": [50]}], [3, 0, {"Line": [97]}],
            [300, 0, {"Raw": [255]}]]);
        pin::<Chunk>("chunk", json!({"targets": [target], "jobs": jobs}));

        let verdict = |status: &str, output, details| {
            json!({"status": status, "output": output,
            "wall": {"secs": 1, "nanos": 2000}, "cpu": {"secs": 0, "nanos": 3000}, "memory": 65536,
            "memory_refused": status == "exit", "fuel": 77, "attempts": 2, "details": details})
        };
        let mut part = vec![
            verdict("ok", json!({"Json": "{\"a\":1.10}"}), json!(null)),
            verdict("ok", json!({"Bytes": [0, 255]}), json!(null)),
            verdict("ok", json!("None"), json!({"stdout": [111], "stderr": [101], "files": [["out", [102]]]})),
        ];
        let failures = "error invalid_input invalid_output exit panic trap stack_overflow timeout cpu_limit fuel_limit \
            memory_limit output_limit disk_limit crashed state_lost cancelled load_error internal_error";
        part.extend(failures.split(' ').map(|status| {
            verdict(
                status,
                json!("None"),
                json!({"error": status,
            "exit_code": (status == "exit").then_some(3), "backtrace": (status == "trap").then_some("  0: f"),
            "stdout": [], "stderr": [], "files": []}),
            )
        }));
        pin::<Part>("part", json!(part.iter().enumerate().collect::<Vec<_>>()));

        let ceilings =
            LimitFlags { timeout: Some(crate::limits::Given(None)), ..serde_json::from_value(limits).unwrap() };
        assert_eq!(
            postcard::to_stdvec(&Offer { workers: 200, ceilings }).unwrap(),
            include_bytes!("../../../../tests/data/nats-1/offer.bin")
        );
    }
}
