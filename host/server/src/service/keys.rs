//! The file of `--keys`, which says whose each key is. Only their hashes are kept, and no message has a key.

use super::tenant::Tenant;
use crate::settings::{Error, Settings, read_json};
use serde::Deserialize;
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use wexec_core::{Limit, Quota};

const EXAMPLE: &str = r#"[{"tenant": "acme", "keys": ["SECRET"], "running": 2, "queued": 100, "sessions": 4}]"#;
const MAX_NAME: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    tenant: String,
    keys: Vec<String>,
    running: Option<NonZeroUsize>,
    queued: Option<NonZeroUsize>,
    sessions: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Keys(Vec<(blake3::Hash, Arc<Tenant>)>);

impl Keys {
    /// Also gives the pool the quotas. A tenant whose entry is as in `earlier` keeps its queue.
    pub(crate) fn read(path: &Path, settings: &Settings, earlier: &Self) -> Result<Self, Error> {
        let entries: Vec<Entry> = read_json(path, EXAMPLE)?;
        check(&entries).map_err(|why| Error::Usage(format!("in `{}`, {why}", path.display())))?;
        let mut keys = Vec::new();
        for Entry { tenant: name, keys: own, running, queued, sessions } in entries {
            let quota = Quota::default().running(running.map_or(Limit::Unset, |jobs| Limit::Value(jobs.get())));
            settings.registry.pool().set_quota(&name, quota).map_err(|error| Error::Failed(error.to_string()))?;
            let bounds =
                (queued.map_or(settings.max_queue, NonZeroUsize::get), sessions.unwrap_or(settings.max_sessions));
            let is_same =
                |it: &&Arc<Tenant>| it.name.as_ref() == Some(&name) && (it.max_queue, it.max_sessions) == bounds;
            let kept = earlier.0.iter().map(|(_, tenant)| tenant).find(is_same).cloned();
            let tenant = kept.unwrap_or_else(|| Tenant::new(Some(name), bounds.0, bounds.1));
            keys.extend(own.iter().map(|key| (blake3::hash(key.as_bytes()), tenant.clone())));
        }
        Ok(Self(keys))
    }

    /// It compares with every key, and hashes are compared in constant time.
    pub(crate) fn tenant_of(&self, key: &[u8]) -> Option<Arc<Tenant>> {
        let hash = blake3::hash(key);
        self.0.iter().fold(None, |found, (known, tenant)| if *known == hash { Some(tenant) } else { found }).cloned()
    }
}

fn check(entries: &[Entry]) -> Result<(), String> {
    let (mut names, mut keys) = (HashSet::new(), HashSet::new());
    for (number, entry) in (1..).zip(entries) {
        let problem = if !(1..=MAX_NAME).contains(&entry.tenant.len()) {
            "has a tenant whose name is empty or too long"
        } else if !names.insert(&entry.tenant) {
            "has the tenant of an earlier one; give that one all the keys"
        } else if !entry.keys.iter().all(|key| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic())) {
            "has a key that is empty, or has a space or a character beyond ASCII"
        } else if !entry.keys.iter().all(|key| keys.insert(key)) {
            "has a key that is listed twice"
        } else {
            continue;
        };
        return Err(format!("entry {number} {problem}"));
    }
    Ok(())
}
