//! The plugins that are loaded, and which of them may share a worker.

use crate::supervisor::order::{Blueprint, Spec, Tenancy};
use crate::supervisor::scheduler::{Domain, TenantId};
use crate::sync::IdMap;
use std::collections::HashMap;
use std::sync::Arc;
use wexec_wire::message::{PluginId, RuntimeSettings};

#[derive(Default)]
pub(super) struct Plugins {
    open: IdMap<PluginId, Plugin>,
    /// The number of each shared domain, and the other way round. One lasts while it has a plugin or a worker, so that
    /// reloading a plugin keeps its workers.
    numbers: HashMap<Tenancy, u64>,
    tenancies: IdMap<u64, Tenancy>,
    /// Those of the last plugin to be opened. The next is likely to have the same.
    pub(super) latest_runtime: Option<RuntimeSettings>,
}

struct Plugin {
    spec: Arc<Spec>,
    tenant: TenantId,
    domain: Domain,
    /// What ended its dedicated worker.
    loss: Option<String>,
}

impl Plugins {
    pub(super) fn open(&mut self, spec: Arc<Spec>, tenant: TenantId) -> Domain {
        let domain = match spec.seat {
            Some(_) => Domain::Dedicated(spec.id),
            None => self.domain_for(&spec.tenancy, spec.id.0),
        };
        self.latest_runtime = Some(spec.setup.runtime());
        self.open.insert(spec.id, Plugin { spec, tenant, domain, loss: None });
        domain
    }

    /// The domain that a plugin of `tenancy` will have. `number` must be one that no domain has had.
    pub(super) fn domain_for(&mut self, tenancy: &Tenancy, number: u64) -> Domain {
        Domain::Shared(*self.numbers.entry(tenancy.clone()).or_insert_with(|| {
            self.tenancies.insert(number, tenancy.clone());
            number
        }))
    }

    pub(super) fn forget_domain(&mut self, domain: Domain) {
        if let Domain::Shared(number) = domain
            && let Some(tenancy) = self.tenancies.remove(&number)
        {
            self.numbers.remove(&tenancy);
        }
    }

    pub(super) fn close(&mut self, id: PluginId) -> Option<(Arc<Spec>, Domain)> {
        self.open.remove(&id).map(|plugin| (plugin.spec, plugin.domain))
    }

    pub(super) fn spec(&self, id: PluginId) -> Option<&Spec> {
        self.open.get(&id).map(|plugin| &*plugin.spec)
    }

    pub(super) fn tenant(&self, id: PluginId) -> Option<TenantId> {
        self.open.get(&id).map(|plugin| plugin.tenant)
    }

    pub(super) fn blueprint(&self, domain: Domain) -> Option<Blueprint> {
        match domain {
            Domain::Shared(number) => {
                Some(Blueprint { tenancy: self.tenancies.get(&number)?.clone(), dedication: None })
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
