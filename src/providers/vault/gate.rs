//! The only way from a task to Vault.
//!
//! An operation needs an [`Identity`] to send a request or to see a remembered answer. It gets one only here, after
//! the connection's rules have allowed it.

use std::{hash::Hash, sync::Arc, time::Instant};

use super::{
    Vault,
    connection::Connection,
    engines::Reads,
    identity::Identity,
    rules::{self, Access},
};
use crate::{
    api::Auth,
    model::{Fault, Reason},
    providers::{
        Caller,
        shared_reads::{SharedAnswer, SharedReads},
    },
    sync::lock,
};

/// One thing that Vault can be asked to do. It may take several requests.
pub trait Operation {
    type Answer;

    /// The path that the connection's rules are asked about. Faults name it too.
    fn path(&self) -> String;

    /// What the rules must allow on that path.
    fn access(&self) -> Access;

    async fn run(&self, identity: &Identity) -> Result<Self::Answer, Fault>;
}

/// An operation that has no effect, so that equal ones of one identity can share an answer.
pub trait ReadOperation: Operation<Answer: SharedAnswer> + Clone + Eq + Hash {
    /// Where an identity keeps the answers to this kind of read.
    fn shared(reads: &Reads) -> &SharedReads<Self, Self::Answer>;
}

/// The futures are boxed because they are large, and would otherwise add to the size of every waiting task.
impl Vault {
    /// Runs a read, unless the caller's identity has an equal one that began at or after `since`.
    pub(super) async fn read<R: ReadOperation>(
        &self,
        caller: &Caller,
        read: &R,
        since: Instant,
    ) -> Result<R::Answer, Fault> {
        let path = read.path();
        let answer = Box::pin(async {
            let identity = self.authorised_identity(caller, &path, read.access()).await?;
            R::shared(&identity.reads).share(read, since, || run_unless_down(read, &identity)).await
        });
        answer.await.map_err(|fault| at_path(self.naming_role(fault, caller), &path))
    }

    /// Runs an operation that has an effect.
    pub(super) async fn call<O: Operation>(&self, caller: &Caller, operation: &O) -> Result<O::Answer, Fault> {
        let path = operation.path();
        let answer = Box::pin(async {
            self.refuse_if_read_only(caller, operation)?;
            let identity = self.authorised_identity(caller, &path, operation.access()).await?;
            run_unless_down(operation, &identity).await
        });
        answer.await.map_err(|fault| at_path(self.naming_role(fault, caller), &path))
    }

    /// Whether a connection can be used. A token is looked up, but nobody logs in for this: that could spend a secret id
    /// that another shard needs. The last login of a shared identity counts, if there has been one.
    pub async fn check_connection(&self, name: &str) -> Result<(), Fault> {
        let connection = self.connection(name)?;
        let client = connection.client(&self.kube).await?;
        client.transport.check_health().await?;
        if let Auth::Token(_) = connection.spec.auth {
            return client.identity(None, &self.kube, &self.tokens).authenticator.log_in_if_needed().await;
        }
        let Some(identity) = client.shared_identity() else { return Ok(()) };
        identity.authenticator.lasting_fault().await.map_or(Ok(()), Err)
    }

    /// Stops an operation that takes more than reads, if the token is a person's. The fault is pending if the rules
    /// would allow it.
    pub(super) fn refuse_if_read_only(&self, caller: &Caller, operation: &impl Operation) -> Result<(), Fault> {
        if !self.is_read_only {
            return Ok(());
        }
        let connection = self.connection(caller.vault_auth.connection())?;
        rules::authorise(&connection, &caller.namespace, &operation.path(), operation.access())?;
        rules::account(&connection, caller)?;
        Err(Fault::pending("it takes more than a read, and your token is used only to read"))
    }

    async fn authorised_identity(&self, caller: &Caller, path: &str, access: Access) -> Result<Arc<Identity>, Fault> {
        let connection = self.connection(caller.vault_auth.connection())?;
        rules::authorise(&connection, &caller.namespace, path, access)?;
        let account = rules::account(&connection, caller)?;
        let client = connection.client(&self.kube).await?;
        Ok(client.identity(account, &self.kube, &self.tokens))
    }

    /// Says which role needs the policy, since that is often a default which no manifest shows.
    fn naming_role(&self, mut fault: Fault, caller: &Caller) -> Fault {
        if fault.reason == Reason::PermissionDenied
            && !self.is_read_only
            && let Ok(connection) = self.connection(caller.vault_auth.connection())
            && let Ok(Some(account)) = rules::account(&connection, caller)
        {
            fault.message += &format!("; it uses the Vault role {}", account.role.escape_debug());
        }
        fault
    }

    fn connection(&self, name: &str) -> Result<Arc<Connection>, Fault> {
        lock(&self.connections).get(name).cloned().unwrap_or_else(|| {
            let message = format!("VaultConnection {name} does not exist; create it, or set vaultAuth.connection");
            Err(Fault::waiting(Reason::ConnectionMissing, message))
        })
    }
}

/// Asks the breaker first, so that operations do not queue for a login or a mount behind its one probe.
async fn run_unless_down<O: Operation>(operation: &O, identity: &Identity) -> Result<O::Answer, Fault> {
    identity.transport().check_breaker()?;
    operation.run(identity).await
}

pub(super) fn at_path(fault: Fault, path: &str) -> Fault {
    fault.at(format_args!("Vault path {}", path.escape_debug()))
}
