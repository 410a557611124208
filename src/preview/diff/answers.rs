//! Answers the planner's tasks by reading, or with a stand-in. Nothing here has an effect outside the process.

use std::sync::Arc;

use super::{Note, Preview, UNSEEN};
use crate::{
    api::{ConnectionKind, Fetched, RemoteIssuer, Role},
    model::{
        Fault, Observed, Reason, Stored,
        domain::DomainAccess,
        state::LeaseMethod,
        tasks::{AnyReply, AnyTask, Credentials, Fetch, Persisted, Sign, SignedCertificate, TakeLease, WritePersisted},
    },
    preview::stand_ins,
};

/// Reading credentials that have no lease may make new ones too.
const NOT_READ_AGAIN: &str = "its credentials may have changed in Vault, and only the controller asks for them";

impl Preview<'_, '_> {
    pub(super) async fn reply_to(&mut self, task: &AnyTask, observed: &mut Observed) -> AnyReply {
        let reply = match task {
            AnyTask::Fetch(fetch) => {
                self.connect(task).await;
                let result = self.estate.providers.fetch(&self.caller, fetch).await;
                AnyReply::new(fetch, result.map_err(|fault| self.at_source_if_unseen(fetch, fault)))
            }
            AnyTask::ReadPersisted(read) => match self.estate.persisted.get(&read.path) {
                Some(written) => AnyReply::new(read, Ok(written)),
                None => {
                    self.connect(task).await;
                    AnyReply::new(read, self.estate.providers.read_persisted(&self.caller, read).await)
                }
            },
            AnyTask::ReadIssuer(read) => {
                self.connect(task).await;
                AnyReply::new(read, self.estate.providers.read_issuer(&self.caller, read).await)
            }
            AnyTask::ReadDomain(read) => AnyReply::new(read, self.read_domain(&read.issuer.name).await),
            AnyTask::WritePersisted(write) => AnyReply::new(write, self.write_persisted(write).await),
            AnyTask::TakeLease(take) => {
                self.connect(task).await;
                AnyReply::new(take, self.take_lease(take, observed).await)
            }
            AnyTask::AwaitRotation(wait) => task.failed(Fault::pending(NOT_READ_AGAIN).at_source(&wait.take.source)),
            AnyTask::Sign(sign) => return AnyReply::new(sign, self.sign(sign, observed).await),
            // The others keep up what is published, or let a rotation go on. No edit calls for them.
            other => return other.failed(Fault::pending("it is left to the controller")),
        };
        match reply.fault() {
            Some(fault) if fault.is_pending() => {
                self.cannot_see(fault.message.clone());
                task.failed(Fault::pending(UNSEEN))
            }
            _ => reply,
        }
    }

    /// Loads each connection that a task may need.
    async fn connect(&mut self, task: &AnyTask) {
        for kind in ConnectionKind::ALL {
            if task.connection_kind().is_none_or(|needed| needed == kind) {
                self.estate.load_connection(kind.named(self.caller.connection(kind))).await;
            }
        }
    }

    /// The planner adds the source's name to every other fault.
    fn at_source_if_unseen(&self, task: &Fetch, fault: Fault) -> Fault {
        let is_read = |role| matches!(role, Role::Fetched(Fetched::Remote(location)) if location == task.location);
        match self.declared.spec.sources.iter().find(|(_, source)| is_read(source.role())) {
            Some((name, _)) if fault.is_pending() => fault.at_source(name),
            _ => fault,
        }
    }

    async fn read_domain(&mut self, name: &str) -> Result<DomainAccess, Fault> {
        let issuer = self.estate.issuer(name).await?;
        Ok(issuer.access(&self.estate.namespace(&self.declared.owner.namespace).await?))
    }

    async fn write_persisted(&mut self, task: &WritePersisted) -> Result<Persisted, Fault> {
        if let Some(refusal) = self.estate.providers.refusal_of_write(&self.caller, task).await {
            return Err(refusal);
        }
        let message = format!("source {} stores a value at Vault path {}", task.source, task.path);
        self.diff.events.push(Note::new("Persisted", message));
        Ok(self.estate.persisted.write(task))
    }

    /// New credentials are taken to have the fields of those that they replace, if they come from the same path.
    async fn take_lease(&mut self, task: &TakeLease, observed: &Observed) -> Result<Credentials, Fault> {
        if let Some(refusal) = self.estate.providers.refusal_of_lease(&self.caller, task).await {
            return Err(refusal);
        }
        let unseen = |why| Err(Fault::pending(why).at_source(&task.source));
        let held = match &observed.state {
            Stored::Found { state, .. } => state.leases.get(&task.source),
            Stored::Missing | Stored::Unusable(_) => None,
        };
        match held.filter(|held| held.path == task.path) {
            None => {
                let message = format!("source {} gets credentials from Vault path {}", task.source, task.path);
                self.diff.events.push(Note::new("Leased", message));
                unseen("its fields are known only once Vault has made credentials")
            }
            Some(held) if held.grant.id.is_none() && held.method == LeaseMethod::Get => unseen(NOT_READ_AGAIN),
            Some(held) => Ok(stand_ins::credentials(Arc::new(stand_ins::successor(&held.values)))),
        }
    }

    /// The planner accepts only what the real issuer has signed. So the task stays pending, and a throwaway pair is
    /// published in place of its answer.
    async fn sign(&mut self, task: &Sign, observed: &mut Observed) -> Result<SignedCertificate, Fault> {
        if let RemoteIssuer::Cluster(issuer) = &task.issuer
            && let Err(fault) = self.check_issuers_rules(&issuer.name, task).await
        {
            return Err(if fault.is_pending() { Fault::pending(UNSEEN) } else { fault });
        }
        // The controller has asked for an optional one already, and has kept the old certificate.
        if !task.is_optional && !observed.stand_ins.contains_key(&task.source) {
            observed.stand_ins.insert(task.source.clone(), Ok(Arc::new(self.ca.pair_for(task)?.into())));
            let message = format!("source {} gets a new certificate from {}", task.source, task.issuer.provider());
            self.diff.events.push(Note::new(Reason::Reissued, message));
        }
        Err(Fault::pending("it is not signed in a preview"))
    }

    async fn check_issuers_rules(&mut self, name: &str, task: &Sign) -> Result<(), Fault> {
        let issuer = self.estate.issuer(name).await?;
        let namespace = self.estate.namespace(&self.declared.owner.namespace).await?;
        issuer.authorise(task, &namespace, &self.estate.cluster_domain).map(drop)
    }
}
