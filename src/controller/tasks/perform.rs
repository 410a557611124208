//! Doing what a task says.

use std::sync::Arc;

use tokio::time::Instant;
use tracing::{Instrument, Span, info_span};

use super::ProviderSettings;
use crate::{
    controller::Context,
    model::{
        Fault, Owner, Reason,
        tasks::{AnyReply, AnyTask, Bcrypt, GenerateKey, GenerateRequest, Task},
    },
    providers::Caller,
};

/// One run of a task.
pub struct Run {
    pub task: AnyTask,
    pub settings: Arc<ProviderSettings>,
    /// It may share a read that began at this time or later.
    pub fresh_since: Instant,
    /// The span to run in. Without one, the run starts a trace of its own.
    pub cause: Option<Span>,
}

impl Run {
    pub async fn perform(self, context: &Context, owner: &Owner) -> AnyReply {
        let own_trace = || info_span!("refresh", namespace = &*owner.namespace, secretsource = &*owner.name);
        let span = self.cause.unwrap_or_else(own_trace);
        dispatch(context, &self.settings.caller, &self.task, self.fresh_since.into_std()).instrument(span).await
    }
}

async fn dispatch(context: &Context, caller: &Caller, task: &AnyTask, since: std::time::Instant) -> AnyReply {
    let providers = &context.providers;
    match task {
        AnyTask::Fetch(task) => AnyReply::new(task, providers.fetch(caller, task, since).await),
        AnyTask::ReadPersisted(task) => AnyReply::new(task, providers.read_persisted(caller, task, since).await),
        AnyTask::WritePersisted(task) => AnyReply::new(task, providers.write_persisted(caller, task).await),
        AnyTask::ReadIssuer(task) => AnyReply::new(task, providers.read_issuer(caller, task, since).await),
        AnyTask::Sign(task) => AnyReply::new(task, providers.sign(caller, task).await),
        AnyTask::CheckCertificate(task) => AnyReply::new(task, providers.check_certificate(caller, task, since).await),
        AnyTask::ReadDomain(task) => AnyReply::new(task, providers.read_domain(caller, task, since).await),
        AnyTask::CountVotes(task) => {
            let tally = context.cluster.count_votes(task).await;
            AnyReply::new(task, tally.map_err(|failure| Fault::retry(Reason::ApiServerFailed, failure.to_string())))
        }
        AnyTask::TakeLease(task) => AnyReply::new(task, providers.take_lease(caller, task).await),
        AnyTask::AwaitRotation(task) => AnyReply::new(task, providers.await_rotation(caller, task).await),
        AnyTask::CheckLease(task) => AnyReply::new(task, providers.check_lease(caller, task, since).await),
        AnyTask::RenewLease(task) => AnyReply::new(task, providers.renew_lease(caller, task).await),
        AnyTask::RevokeLease(task) => AnyReply::new(task, providers.revoke_lease(caller, task).await),
        AnyTask::GenerateKey(_) | AnyTask::GenerateRequest(_) | AnyTask::Bcrypt(_) => run_offline(task).await,
        AnyTask::Probe(task) => {
            let served = context.cluster.probe(&task.service).await;
            AnyReply::new(task, served.map_err(|failure| Fault::retry(Reason::ProbeFailed, failure.to_string())))
        }
        AnyTask::FindOldPods(task) => {
            let found = context.cluster.find_old_pods(task).await;
            AnyReply::new(task, found.map_err(|failure| Fault::retry(Reason::ProbeFailed, failure.to_string())))
        }
    }
}

/// Runs a task of the pool `Compute`. The previews use this too, so each such task needs its arm here.
pub async fn run_offline(task: &AnyTask) -> AnyReply {
    match task {
        AnyTask::GenerateKey(task) => compute(task, GenerateKey::run).await,
        AnyTask::GenerateRequest(task) => compute(task, GenerateRequest::run).await,
        AnyTask::Bcrypt(task) => compute(task, Bcrypt::run).await,
        other => other.failed(Fault::stalled(
            Reason::Internal,
            "a task that needs the network was run offline; report this as a bug",
        )),
    }
}

async fn compute<T>(task: &Arc<T>, run: fn(&T) -> Result<T::Answer, Fault>) -> AnyReply
where
    T: Task<Answer: Send> + Send + Sync + 'static,
{
    let moved = task.clone();
    let result = tokio::task::spawn_blocking(move || run(&moved)).await;
    AnyReply::new(
        task,
        result.unwrap_or_else(|_| {
            Err(Fault::retry(
                Reason::Internal,
                "generating a key or a hash was interrupted; the controller tries again",
            ))
        }),
    )
}
