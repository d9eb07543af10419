//! The tenants of a pool: their numbers and their quotas.

use crate::spec::Quota;
use crate::supervisor::scheduler::{TenantId, Terms};
use crate::supervisor::threads::Tenant;
use std::collections::HashMap;

/// Beyond this many tenants, those that have neither a plugin, a worker nor a quota of their own are forgotten.
const REMEMBERED: usize = 8192;

pub(super) struct Tenants {
    /// What each inherits.
    inherited: Quota,
    known: HashMap<Tenant, (TenantId, Quota)>,
    next_number: u64,
    forget_at: usize,
}

impl Tenants {
    pub(super) fn new(inherited: Quota) -> Self {
        Self { inherited, known: HashMap::new(), next_number: 0, forget_at: REMEMBERED }
    }

    fn entry(&mut self, tenant: &Tenant) -> &mut (TenantId, Quota) {
        self.known.entry(tenant.clone()).or_insert_with(|| {
            self.next_number += 1;
            (TenantId(self.next_number), Quota::default())
        })
    }

    pub(super) fn terms(&mut self, tenant: &Tenant) -> Terms {
        let (tenant, own) = *self.entry(tenant);
        let Quota { running, queued, .. } = own.or(self.inherited);
        Terms {
            tenant,
            max_running: running.value().unwrap_or(usize::MAX),
            max_queued: queued.value().unwrap_or(usize::MAX),
        }
    }

    pub(super) fn set_quota(&mut self, tenant: &Tenant, quota: Quota) -> Terms {
        self.entry(tenant).1 = quota;
        self.terms(tenant)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&Tenant, TenantId)> {
        self.known.iter().map(|(name, &(id, _))| (name, id))
    }

    /// If there are too many, forgets those that are not in use, and returns them.
    pub(super) fn forget_unused(&mut self, is_in_use: impl Fn(TenantId) -> bool) -> Vec<TenantId> {
        if self.known.len() < self.forget_at {
            return Vec::new();
        }
        let unused = self.known.extract_if(|_, &mut (id, quota)| quota == Quota::default() && !is_in_use(id));
        let forgotten = unused.map(|(_, (id, _))| id).collect();
        self.forget_at = REMEMBERED.max(2 * self.known.len());
        forgotten
    }
}
