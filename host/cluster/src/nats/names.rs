//! What things are called on the server.

pub(crate) fn jobs_subject(run: &str) -> String {
    format!("wexec.jobs.{run}")
}

pub(crate) fn outcomes_subject(run: &str) -> String {
    format!("wexec.outcomes.{run}")
}

pub(crate) fn module_object(digest: [u8; 32]) -> String {
    format!("module-{}", blake3::Hash::from(digest))
}
