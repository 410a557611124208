//! The world of `render`: sample values, a throwaway CA for every issuer, and no cluster.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::fakes;
use crate::{
    api::{CA_CRT, Fetched, Generated, Role, SecretSourceSpec},
    manifests::{Declared, Samples},
    model::{
        Fault, Kind, LiveSecret, Observed, Reason, SourceValues, Values,
        domain::{DomainAccess, Issuer},
        state::{Authority, Chain, MadeFor, Pair, Root, State},
        tasks::{AnyReply, AnyTask, Persisted},
    },
    preview::{
        dry_run::World,
        stand_ins::{self, PersistedWrites, ThrowawayCa},
    },
};

pub struct Offline<'o> {
    declared: &'o Declared,
    samples: &'o Samples,
    pub ca: ThrowawayCa,
    persisted: PersistedWrites,
    now: Timestamp,
}

impl<'o> Offline<'o> {
    pub fn new(declared: &'o Declared, samples: &'o Samples, now: Timestamp) -> Result<Self, Fault> {
        Ok(Self { declared, samples, ca: ThrowawayCa::new(now)?, persisted: PersistedWrites::default(), now })
    }

    /// The values of each fetched source and password. Keys and certificates are real, since an encoding may parse them.
    pub fn stand_ins(&self) -> Result<SourceValues, Fault> {
        let spec = &self.declared.spec;
        let mut all = SourceValues::new();
        for (name, source) in &spec.sources {
            let values = match (source.role(), self.sample(name)) {
                (Role::Fetched(_), Ok(sample)) => Ok(sample),
                (Role::Fetched(_), Err(_)) if spec.is_issuer(name) => Ok(Arc::new(self.ca.fields()?.into())),
                (Role::Fetched(Fetched::PublicRoots), Err(_)) => {
                    let mut fields = self.ca.fields()?;
                    fields.retain(|field, _| field == CA_CRT);
                    Ok(Arc::new(fields.into()))
                }
                (Role::Fetched(_), Err(fault)) => Err(fault),
                (Role::Generated(Generated::Password(settings)), _) => {
                    Ok(Arc::new(fakes::password(name, &settings.shape()).into()))
                }
                _ => continue,
            };
            all.insert(name.clone(), values);
        }
        Ok(all)
    }

    /// To an optional source, the fault means that it is not there.
    fn sample(&self, source: &str) -> Result<Arc<Values>, Fault> {
        let sample = self.samples.get(&self.declared.owner.name, source).cloned();
        sample.ok_or_else(|| Fault::waiting(Reason::NotFound, "it has no sample values; give some with --values"))
    }

    /// A trust domain whose only root is the throwaway CA.
    fn domain(&self, name: &str) -> Result<DomainAccess, Fault> {
        let spec = json!({"home": "fake", "namespaces": {}, "sources": {"ca": {"ca": {}}}, "issuer": {"from": "ca"}});
        let spec: SecretSourceSpec = serde_json::from_value(spec).map_err(|_| Issuer::not_ready(name))?;
        let (certificate, key) = (self.ca.certificate.clone(), Some(self.ca.key_pem()?));
        let chain = Chain::new(certificate.clone(), []);
        let pair = Pair { chain, key, made_for: MadeFor::Supplied, issued_at: self.now };
        let mut state = State::new()?;
        state.authorities.insert("ca".into(), Authority::new(Root { anchors: vec![certificate], pair, values: None }));
        Ok(DomainAccess { domain: Issuer::of(name, &spec, &state)?.domain, refusal: None })
    }
}

impl World for Offline<'_> {
    /// Only the Secrets that are merged into exist.
    async fn observe(&self, mut blank: Observed) -> Result<Observed, Fault> {
        for spec in self.declared.spec.outputs().iter().filter(|spec| spec.merges()) {
            let type_ = spec.type_.as_deref().unwrap_or("Opaque").into();
            let object = blank.owner.object(Kind::Secret, spec.name(&blank.owner.name));
            blank.secrets.insert(object, LiveSecret { type_, ..LiveSecret::default() });
        }
        Ok(blank)
    }

    async fn answer(&mut self, task: &AnyTask, _: &mut Observed) -> AnyReply {
        match task {
            AnyTask::TakeLease(task) => AnyReply::new(task, self.sample(&task.source).map(stand_ins::credentials)),
            AnyTask::ReadPersisted(task) => {
                AnyReply::new(task, Ok(self.persisted.get(&task.path).unwrap_or(Persisted::Absent)))
            }
            AnyTask::WritePersisted(task) => AnyReply::new(task, Ok(self.persisted.write(task))),
            AnyTask::ReadIssuer(task) => AnyReply::new(task, Ok(vec![self.ca.certificate.clone()])),
            AnyTask::ReadDomain(task) => AnyReply::new(task, self.domain(&task.issuer.name)),
            AnyTask::Sign(task) => AnyReply::new(task, self.ca.sign(task)),
            other => other.failed(Fault::pending("it cannot be done offline")),
        }
    }
}
