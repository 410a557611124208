//! Slow work that the planner asks for, and what comes back.
//!
//! The planner never waits. It names a *task* and plans without the answer; the controller runs the task and
//! plans again. So a hanging provider, a dead Pod or an RSA key delays only what needs it.
//!
//! Two tasks that are equal are the same task, and it is run only once. Where the planner may need the same work a
//! second time, the task therefore holds the source's name and its `epoch`, which counts how often the source has
//! got new material.

mod compute;
mod domains;
mod footprints;
mod issuers;
mod leases;
mod policy;
mod probe;
mod values;

use std::{
    fmt::Debug,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
    time::Duration,
};

pub use self::{compute::*, domains::*, issuers::*, leases::*, policy::*, probe::*, values::*};
use super::{
    Fault, Footprint, PackedValues,
    domain::{DomainAccess, votes::Tally},
};
use crate::{
    api::{ConnectionKind, RemoteIssuer},
    material::{Certificate, Hidden, PrivateKey},
};

/// One kind of task. The table below implements it.
pub trait Task: Debug + PartialEq + Sized + Into<AnyTask> {
    type Answer: Clone + Debug + PartialEq + Footprint;

    fn erase(reply: Reply<Self>) -> AnyReply;

    /// The reply, if it is to a task of this kind.
    fn select(reply: &AnyReply) -> Option<&Reply<Self>>;
}

/// How the last run of a task went. At least one of `answer` and `fault` is set.
#[derive(Debug, PartialEq)]
pub struct Reply<T: Task> {
    pub task: Arc<T>,
    /// A task that is repeated keeps its last answer through a passing fault.
    pub answer: Option<T::Answer>,
    pub fault: Option<Fault>,
}

impl<T: Task> Reply<T> {
    fn following(&self, earlier: Option<&Self>) -> Self {
        let answer = match &self.fault {
            None => self.answer.clone(),
            Some(fault) if fault.is_denial() => None,
            Some(_) => earlier.and_then(|earlier| earlier.answer.clone()),
        };
        Self { task: self.task.clone(), answer, fault: self.fault.clone() }
    }
}

/// Ties each task to its answer and its policy, and makes the two enums that can hold any of them.
macro_rules! tasks {
    ($($task:ident => $answer:ty, $policy:expr;)*) => {
        /// A task of any kind. Cheap to clone.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum AnyTask {
            $($task(Arc<$task>),)*
        }

        /// The reply to a task of any kind. Cheap to clone.
        #[derive(Clone, Debug, PartialEq)]
        pub enum AnyReply {
            $($task(Arc<Reply<$task>>),)*
        }

        impl AnyTask {
            pub fn policy(&self) -> Policy {
                match self {
                    $(Self::$task(_) => $policy,)*
                }
            }

            pub fn failed(&self, fault: Fault) -> AnyReply {
                match self {
                    $(Self::$task(task) => AnyReply::new(task, Err(fault)),)*
                }
            }
        }

        impl AnyReply {
            pub fn task(&self) -> AnyTask {
                match self {
                    $(Self::$task(reply) => AnyTask::$task(reply.task.clone()),)*
                }
            }

            pub fn fault(&self) -> Option<&Fault> {
                match self {
                    $(Self::$task(reply) => reply.fault.as_ref(),)*
                }
            }

            /// This reply, with the answer of an `earlier` run if this run has met a passing fault.
            pub fn following(&self, earlier: Option<&Self>) -> Self {
                match self {
                    $(Self::$task(reply) => $task::erase(reply.following(earlier.and_then($task::select))),)*
                }
            }
        }

        impl Footprint for AnyReply {
            fn footprint(&self) -> usize {
                match self {
                    $(Self::$task(reply) => reply.answer.footprint() + reply.fault.footprint(),)*
                }
            }
        }

        $(
            impl From<$task> for AnyTask {
                fn from(task: $task) -> Self {
                    Self::$task(Arc::new(task))
                }
            }

            impl Task for $task {
                type Answer = $answer;

                fn erase(reply: Reply<Self>) -> AnyReply {
                    AnyReply::$task(Arc::new(reply))
                }

                fn select(reply: &AnyReply) -> Option<&Reply<Self>> {
                    match reply {
                        AnyReply::$task(reply) => Some(reply),
                        _ => None,
                    }
                }
            }
        )*
    };
}

tasks! {
    Fetch => Arc<PackedValues>, Policy::READ;
    ReadPersisted => Persisted, Policy::READ;
    WritePersisted => Persisted, Policy::CALL;
    ReadIssuer => Vec<Certificate>, Policy::READ;
    Sign => SignedCertificate, Policy::CALL;
    CheckCertificate => CertificateCheck, Policy::READ;
    ReadDomain => DomainAccess, Policy::READ;
    CountVotes => Tally, Policy::PROBE;
    TakeLease => Credentials, Policy::CALL;
    AwaitRotation => Credentials, Policy::AWAIT;
    CheckLease => LeaseCheck, Policy::READ;
    RenewLease => Renewal, Policy::CALL;
    RevokeLease => (), Policy::CALL;
    GenerateKey => PrivateKey, Policy::COMPUTE;
    GenerateRequest => SigningRequest, Policy::COMPUTE;
    Bcrypt => Hidden, Policy::COMPUTE;
    Probe => Vec<Served>, Policy::PROBE;
    FindOldPods => OldPods, Policy::PROBE;
}

impl AnyTask {
    /// Whether this read follows a change that the planner has learnt of. If so, a shared read that began before
    /// the planner asked could undo that change, and must not be used.
    pub fn follows_a_change(&self) -> bool {
        match self {
            Self::ReadPersisted(task) => task.known_version > 0,
            Self::ReadIssuer(task) => task.epoch > 0 || task.replaces.is_some(),
            Self::ReadDomain(task) => task.replaces.is_some(),
            _ => false,
        }
    }

    /// How often it is refreshed, for a SecretSource with this `refreshInterval`.
    pub fn refresh_interval(&self, of_spec: Duration) -> Duration {
        match self {
            Self::ReadIssuer(task) if task.is_shared => of_spec.min(Duration::from_mins(1)),
            _ => of_spec,
        }
    }

    /// The name of the ClusterSecretSource that this task is put to, if it is put to one.
    pub fn cluster_issuer(&self) -> Option<&str> {
        let issuer = match self {
            Self::ReadDomain(task) => return Some(&task.issuer.name),
            Self::Sign(task) => &task.issuer,
            Self::CheckCertificate(task) => &task.issuer,
            _ => return None,
        };
        match issuer {
            RemoteIssuer::Cluster(issuer) => Some(&issuer.name),
            RemoteIssuer::Vault(_) => None,
        }
    }

    /// The kind of connection that it needs, if it asks a provider. `None` if it may need any.
    pub fn connection_kind(&self) -> Option<ConnectionKind> {
        match self {
            Self::Fetch(task) => task.location.connection_kind(),
            _ => Some(ConnectionKind::Vault),
        }
    }

    /// A hash that is equal for all tasks that read the same thing, so that they can be refreshed together.
    pub fn subject_hash(&self) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        match self {
            Self::Fetch(task) => hasher.hash_one(&task.location),
            Self::ReadPersisted(task) => hasher.hash_one(&task.path),
            Self::ReadIssuer(task) => hasher.hash_one(&task.issuer),
            other => hasher.hash_one(other),
        }
    }
}

impl AnyReply {
    pub fn new<T: Task>(task: &Arc<T>, result: Result<T::Answer, Fault>) -> Self {
        let task = task.clone();
        T::erase(match result {
            Ok(answer) => Reply { task, answer: Some(answer), fault: None },
            Err(fault) => Reply { task, answer: None, fault: Some(fault) },
        })
    }
}

/// The replies that one SecretSource has had.
#[derive(Clone, Debug, Default)]
pub struct Replies(Vec<AnyReply>);

impl Replies {
    pub fn get<T: Task>(&self, task: &T) -> Option<&Reply<T>> {
        self.0.iter().filter_map(T::select).find(|reply| *reply.task == *task)
    }

    pub fn of_kind<'r, T: Task + 'r>(&'r self) -> impl Iterator<Item = &'r Reply<T>> {
        self.0.iter().filter_map(T::select)
    }

    pub fn contains(&self, task: &AnyTask) -> bool {
        self.0.iter().any(|reply| reply.task() == *task)
    }

    #[cfg(test)]
    pub fn iter(&self) -> impl Iterator<Item = &AnyReply> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<AnyReply> for Replies {
    fn from_iter<I: IntoIterator<Item = AnyReply>>(replies: I) -> Self {
        Self(replies.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Reason;

    #[test]
    fn an_answer_outlives_an_outage_and_not_a_denial() {
        let task = Arc::new(ReadPersisted { path: "kv/x".into(), known_version: 0 });
        let first = AnyReply::new(&task, Ok(Persisted::Absent));
        let cases = [
            (Ok(Persisted::Deleted { version: 1 }), Some(Persisted::Deleted { version: 1 })),
            (Err(Fault::retry(Reason::VaultUnavailable, "down")), Some(Persisted::Absent)),
            (Err(Fault::stalled(Reason::NotAllowed, "no")), None),
        ];
        for (result, expected) in cases {
            let replies = Replies::from_iter([AnyReply::new(&task, result.clone()).following(Some(&first))]);
            let reply = replies.get(&*task).unwrap();
            assert_eq!((&reply.answer, &reply.fault), (&expected, &result.err()));
            assert!(replies.get(&ReadPersisted { path: "kv/x".into(), known_version: 1 }).is_none());
        }
    }
}
