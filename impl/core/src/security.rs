//! Who may connect, and who may read, write and create what.
//!
//! | To | Takes |
//! |---|---|
//! | Send | Write on each destination named. What the broker forwards needs no more |
//! | Consume, browse, or delete a durable subscription | Read on each, and on all that a wildcard could match |
//! | Use a destination that does not exist, or have a send forwarded to one | Admin on it |

use refmq_terms::{ConnectionId, config::Right};

use crate::{Address, Core, Credentials, Refusal, limits::within};

impl Core {
    /// The groups of a client that may connect.
    pub(crate) fn authenticate(&self, credentials: &Credentials) -> Result<Vec<String>, Refusal> {
        let config = &self.settings.config;
        let Some(plugin) = &config.authentication else {
            // Rights cannot be checked for a client that nobody has identified.
            return config.authorization.is_none().then(Vec::new).ok_or(Refusal::NotAuthenticated);
        };
        let groups = plugin.groups(credentials.user.as_deref(), credentials.password.as_deref());
        groups.map(<[_]>::to_vec).ok_or(Refusal::NotAuthenticated)
    }

    #[inline]
    pub(crate) fn authorize(
        &self,
        id: ConnectionId,
        right: Right,
        address: Address<'_>,
    ) -> Result<(), Refusal> {
        let Some(plugin) = &self.settings.config.authorization else { return Ok(()) };
        let groups = &self.connections[&id].groups;
        let is_allowed = if address.is_temporary() {
            plugin.allows_temporary(groups, right)
        } else {
            plugin.allows(groups, right, &address.into())
        };
        let action = match right {
            Right::Read => "read from",
            Right::Write => "write to",
            Right::Admin => "create",
        };
        is_allowed.then_some(()).ok_or_else(|| Refusal::NotAuthorized(action, address.into()))
    }

    /// Checks that a destination exists, or that this client may create it.
    pub(crate) fn authorize_creation(
        &self,
        id: ConnectionId,
        address: Address<'_>,
    ) -> Result<(), Refusal> {
        if self.settings.config.authorization.is_none()
            || address.is_temporary()
            || self.exists(address)
        {
            return Ok(());
        }
        self.authorize(id, Right::Admin, address)?;
        within!(self.settings.limits, backlogs_max, self.backlog_count() + 1)
    }
}
