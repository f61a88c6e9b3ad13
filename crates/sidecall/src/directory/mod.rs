//! The server's tenants, and whose key is whose.

use std::sync::Arc;

use arc_swap::ArcSwap;
use sidecall_core::id::Id;
use sidecall_core::tool::ToolSet;
use subtle::ConstantTimeEq;

use crate::dispatch::Tenants;
use crate::store::TenantKey;
use crate::tenant::Tenant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Dispatch,
    Manage,
    Metrics,
}

impl Scope {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Dispatch => "dispatch",
            Self::Manage => "manage",
            Self::Metrics => "metrics",
        }
    }
}

/// What a key lets its holder do.
#[derive(Clone, Debug)]
pub(crate) enum Grant {
    Operator,
    Key(Scope),
    Call { call_id: String, key: Id },
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) grant: Grant,
}

pub(crate) struct Directory {
    operator_key: String,
    default: ArcSwap<Tenant>,
}

impl Directory {
    pub(crate) fn new(operator_key: String, default: Tenant) -> Self {
        Self { operator_key, default: ArcSwap::from_pointee(default) }
    }

    pub(crate) fn authenticate(&self, key: &str) -> Option<Caller> {
        let is_operator = bool::from(key.as_bytes().ct_eq(self.operator_key.as_bytes()));
        is_operator.then(|| Caller { tenant: self.default.load_full(), grant: Grant::Operator })
    }

    pub(crate) fn call_token(&self, _tenant: &Tenant, _call_id: &str, key: Id) -> String {
        key.to_string()
    }

    /// Gives the default tenant the tools of its `--config` file.
    pub(crate) fn set_file_tools(&self, tools: ToolSet) {
        self.default.store(Arc::new(Tenant { tools: Arc::new(tools), ..Tenant::clone(&self.default.load()) }));
    }
}

impl Tenants for Directory {
    fn get(&self, key: TenantKey) -> Option<Arc<Tenant>> {
        (key == TenantKey::DEFAULT).then(|| self.default.load_full())
    }

    fn all(&self) -> Vec<Arc<Tenant>> {
        vec![self.default.load_full()]
    }
}
