//! Validating a spec and analysing its templates, once for each generation.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
};

use tokio::task::block_in_place;

use crate::{
    api::{Role, SecretSourceSpec},
    cluster::SourceObject,
    model::{Fault, Footprint, Listed, Observed, Owner, OwnerKind, Reason, Size},
    template::{Template, Templates},
};

/// Signing this many takes less time than handing the thread's other tasks to another thread is worth.
const FEW_CERTIFICATES: usize = 2;

/// Shared by all specs without templates, so that they need no allocation of their own.
static NO_TEMPLATES: LazyLock<Arc<Templates>> = LazyLock::new(Arc::default);
/// Its key is random, so a tenant cannot write two specs with the same fingerprint.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// The result of [`SecretSourceSpec::check`] for one generation of a SecretSource.
pub struct SpecCheck {
    fingerprint: u64,
    result: Result<Arc<Templates>, Box<Fault>>,
}

impl SpecCheck {
    /// The templates of `spec`, which is that of `source`. It is checked unless `cache` has its result.
    pub fn cached(
        cache: &mut Option<Self>,
        owner: &Owner,
        source: &SourceObject,
        spec: &SecretSourceSpec,
    ) -> Result<Arc<Templates>, Fault> {
        // The text counts too, because after a restore of etcd a generation can come again with another spec.
        let fingerprint = HASHER.hash_one((&source.uid, source.generation, source.spec_text()));
        let known = match cache {
            Some(known) if known.fingerprint == fingerprint => known,
            _ => cache.insert(Self { fingerprint, result: check(owner, spec) }),
        };
        known.result.clone().map_err(|fault| *fault)
    }
}

impl Footprint for SpecCheck {
    fn footprint(&self) -> usize {
        match &self.result {
            // Each name that a template reads is kept beside its text.
            Ok(templates) => templates.texts().map(|text| size_of::<Template>() + 4 * text.footprint()).sum(),
            Err(fault) => fault.footprint(),
        }
    }
}

fn check(owner: &Owner, spec: &SecretSourceSpec) -> Result<Arc<Templates>, Box<Fault>> {
    let check = || spec.check(&owner.name);
    let checked = if has_templates(spec) { block_in_place(check) } else { check() };
    match checked {
        Ok(templates) if has_templates(spec) => Ok(Arc::new(templates)),
        Ok(_) => Ok(NO_TEMPLATES.clone()),
        Err(problems) => Err(Box::new(Fault::stalled(Reason::InvalidSpec, Listed(&problems).to_string()))),
    }
}

/// Runs `work`, which plans from `observed`.
///
/// Templates are a tenant's programs, and one plan can seal or sign dozens of things. Each is bounded, but many can take
/// a while, so such work does not run on the thread that all other tasks and the Lease's renewals wait for.
pub fn run_planner<T>(observed: &Observed, work: impl FnOnce() -> T) -> T {
    let spec = &observed.spec;
    let certificates = spec.sources.values().filter(|source| matches!(source.role(), Role::X509(_))).count();
    let may_sign_many = observed.owner.kind != OwnerKind::Copy && certificates > FEW_CERTIFICATES;
    let has_stores = spec.stores().next().is_some();
    let may_take_long = has_templates(spec) || has_stores || may_sign_many || observed.allowance.size == Size::Large;
    if may_take_long { block_in_place(work) } else { work() }
}

/// Pointers count as templates.
fn has_templates(spec: &SecretSourceSpec) -> bool {
    spec.secrets.iter().flatten().flat_map(|secret| secret.data.values()).any(|key| key.is_computed())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::controller::fixtures::{item, owner, source_json};

    fn check_once(cache: &mut Option<SpecCheck>, object: &Value) -> Result<Arc<Templates>, Fault> {
        let source = SourceObject::from(item(object));
        SpecCheck::cached(cache, &owner("web"), &source, &source.spec().unwrap())
    }

    fn with_template(text: &str) -> Value {
        let mut object = source_json("web", "1");
        object["spec"]["secrets"] = json!([{"data": {"url": {"template": text}}}]);
        object
    }

    #[test]
    fn templates_are_analysed_again_only_for_another_generation_object_or_spec() {
        let cases = [
            ("/metadata/resourceVersion", json!("2"), true),
            ("/metadata/generation", json!(2), false),
            ("/metadata/uid", json!("another"), false),
            ("/spec/secrets/0/data/url/template", json!("restored"), false),
        ];
        for (field, value, is_reused) in cases {
            let (mut cache, mut object) = (None, with_template("text"));
            let first = check_once(&mut cache, &object).unwrap();
            *object.pointer_mut(field).unwrap() = value;
            assert_eq!(Arc::ptr_eq(&first, &check_once(&mut cache, &object).unwrap()), is_reused, "{field}");
        }
    }

    #[test]
    fn a_fault_is_kept_until_the_spec_is_mended() {
        let mut cache = None;
        let fault = check_once(&mut cache, &with_template("{{")).unwrap_err();
        assert_eq!(fault.reason, Reason::InvalidSpec);
        assert!(cache.as_ref().is_some_and(|known| known.result.is_err()));
        assert_eq!(check_once(&mut cache, &with_template("{{")).unwrap_err(), fault);
        assert!(check_once(&mut cache, &with_template("mended")).is_ok());
    }

    #[test]
    fn specs_without_templates_share_one_result() {
        let [a, b] = ["a", "b"].map(|name| check_once(&mut None, &source_json(name, "1")).unwrap());
        assert!(Arc::ptr_eq(&a, &b));
    }
}
