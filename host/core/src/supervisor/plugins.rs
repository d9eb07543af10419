//! The plugins that are loaded, and which of them may share a worker.

use super::order::{Blueprint, Spec, Tenancy};
use super::scheduler::Domain;
use crate::sync::IdMap;
use std::collections::HashMap;
use std::sync::Arc;
use wexec_wire::message::PluginId;

#[derive(Default)]
pub(super) struct Plugins {
    open: IdMap<PluginId, Plugin>,
    domains: HashMap<Tenancy, SharedDomain>,
}

struct Plugin {
    spec: Arc<Spec>,
    /// What ended its dedicated worker.
    loss: Option<String>,
}

struct SharedDomain {
    number: u64,
    plugins: usize,
}

impl Plugins {
    pub(super) fn open(&mut self, spec: Arc<Spec>) -> Domain {
        let domain = if spec.seat.is_some() {
            Domain::Dedicated(spec.id)
        } else {
            let shared = self.shared(spec.tenancy.clone(), spec.id.0);
            shared.plugins += 1;
            Domain::Shared(shared.number)
        };
        self.open.insert(spec.id, Plugin { spec, loss: None });
        domain
    }

    /// The domain that a plugin of `tenancy` will have. `number` must be one that no plugin has.
    pub(super) fn domain_for(&mut self, tenancy: Tenancy, number: u64) -> Domain {
        Domain::Shared(self.shared(tenancy, number).number)
    }

    fn shared(&mut self, tenancy: Tenancy, number: u64) -> &mut SharedDomain {
        self.domains.entry(tenancy).or_insert(SharedDomain { number, plugins: 0 })
    }

    pub(super) fn close(&mut self, id: PluginId) -> Option<Arc<Spec>> {
        let spec = self.open.remove(&id)?.spec;
        if let Some(shared) = self.domains.get_mut(&spec.tenancy).filter(|_| spec.seat.is_none()) {
            shared.plugins -= 1;
        }
        // A domain outlives its plugins for a while, so that reloading one keeps its workers.
        if self.domains.len() > self.open.len() + 64 {
            self.domains.retain(|_, shared| shared.plugins > 0);
        }
        Some(spec)
    }

    pub(super) fn spec(&self, id: PluginId) -> Option<&Spec> {
        self.open.get(&id).map(|plugin| &*plugin.spec)
    }

    pub(super) fn blueprint(&self, domain: Domain) -> Option<Blueprint> {
        match domain {
            Domain::Shared(number) => {
                let (tenancy, _) = self.domains.iter().find(|(_, shared)| shared.number == number)?;
                Some(Blueprint { tenancy: tenancy.clone(), dedication: None })
            }
            Domain::Dedicated(id) => {
                let spec = self.spec(id)?;
                Some(Blueprint { tenancy: spec.tenancy.clone(), dedication: spec.seat.map(|seat| (id, seat)) })
            }
        }
    }

    /// Remembers why the state of a plugin with a dedicated worker is gone.
    pub(super) fn note_loss(&mut self, id: Option<PluginId>, why: String) {
        if let Some(plugin) = id.and_then(|id| self.open.get_mut(&id)) {
            plugin.loss.get_or_insert(why);
        }
    }

    pub(super) fn loss(&self, id: PluginId) -> Option<String> {
        self.open.get(&id)?.loss.clone()
    }
}
