//! Names the tool that deploys the chart.

use crate::manifests::{
    Object,
    object::{ARGO_CD_HOOK, HELM_HOOK},
    placeholder::VaultPlugin,
    secret,
};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    Helm,
    #[value(name = "argocd")]
    ArgoCd,
    Flux,
}

impl Tool {
    /// Many charts have annotations for Argo CD whoever deploys them, so only what no other tool can use counts.
    pub fn shown_by(objects: &[Object]) -> Option<Self> {
        objects.iter().find_map(|object| {
            let has_placeholder = |entry: secret::Entry| VaultPlugin::for_object(object).has_placeholder(entry.text);
            let needs_argo_cd = object.annotation("argocd.argoproj.io/tracking-id").is_some()
                || (object.annotation(ARGO_CD_HOOK) == Some("PreSync") && object.annotation(HELM_HOOK).is_none())
                || (object.is_secret() && secret::entries(object).into_values().any(has_placeholder));
            let is_from_flux = object.root.at("metadata.labels").entries().any(|(key, _)| key.contains(".fluxcd.io/"));
            needs_argo_cd.then_some(Self::ArgoCd).or(is_from_flux.then_some(Self::Flux))
        })
    }
}
