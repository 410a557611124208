//! The Secrets that a spec gives with sample values, in a cluster that has nothing in it.

mod fakes;
mod offline;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use self::{fakes::Mask, offline::Offline};
use super::dry_run::{self, DryRun, Namespaces};
use crate::{
    api::{READY, SecretSourceSpec, SecretState},
    manifests::{Declared, Samples},
    material::Hidden,
    model::{Fault, Kind, LiveSecret, MARK_PREFIX, Observed, Standing},
};

#[derive(Default)]
pub struct Rendering {
    pub secrets: Vec<RenderedSecret>,
    /// Why the others cannot be made.
    pub faults: Vec<String>,
}

pub struct RenderedSecret {
    pub name: String,
    /// `None` for keys that are merged into somebody else's Secret.
    pub type_: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// With generated keys and certificates masked, and a note in place of each value that is not text.
    pub data: BTreeMap<String, String>,
}

pub async fn render(declared: &Declared, samples: &Samples) -> Result<Rendering, Fault> {
    let Declared { owner, templates, .. } = declared;
    let spec = SecretSourceSpec { adopt: None, restart: Vec::new(), ..SecretSourceSpec::clone(&declared.spec) };
    let now = Timestamp::now();
    let mut world = Offline::new(declared, samples, now)?;
    let blank = Observed {
        stand_ins: world.stand_ins()?,
        ..Observed::new(owner.clone(), Arc::new(spec), templates.clone(), "cluster.local".into())
    };
    // All copies are the same. This is no namespace's name, so no source can be in their way.
    let namespaces = Namespaces::from([("(any)".into(), Standing::Selected)]);
    let DryRun { main, copies, status } = dry_run::run(&mut world, blank, &namespaces, now).await?;

    let mask = Mask::new(&main.after, &world.ca)?;
    let made = &copies.first().unwrap_or(&main).after;
    let mut rendering = Rendering::default();
    for spec in declared.spec.outputs().iter() {
        let name = spec.name(&owner.name);
        let reported = status.secrets.iter().find(|secret| secret.name == name);
        match made.secrets.get(&made.owner.object(Kind::Secret, name)) {
            Some(live) if reported.is_some_and(|secret| secret.state == SecretState::Published) => {
                let type_ = (!spec.merges()).then(|| live.type_.clone());
                rendering.secrets.push(RenderedSecret::new(name, type_, live, &mask));
            }
            _ => {
                let own = reported.and_then(|secret| secret.message.as_deref());
                let why = own.or(status.condition(READY).map(|ready| ready.message.as_str())).unwrap_or_default();
                rendering.faults.push(format!("Secret {name}: {why}"));
            }
        }
    }
    Ok(rendering)
}

impl RenderedSecret {
    fn new(name: &str, type_: Option<String>, live: &LiveSecret, mask: &Mask) -> Self {
        let shown = |value: &Hidden| match str::from_utf8(value.expose()) {
            Ok(text) => mask.apply(text),
            Err(_) => format!("<{} bytes that are not text>", value.expose().len()),
        };
        let mut annotations = live.meta.annotations.clone();
        annotations.retain(|key, _| !key.starts_with(MARK_PREFIX));
        let data = live.data.iter().map(|(key, value)| (key.clone(), shown(value))).collect();
        Self { name: name.into(), type_, labels: live.meta.labels.clone(), annotations, data }
    }
}
