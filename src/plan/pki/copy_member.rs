//! The copies of a ClusterSecretSource in one namespace, as a member of its rotations.

use super::evidence::{Member, Roots};
use crate::{
    model::{CopyEvidence, CopyReport, Switch, Trust, Wait},
    plan::{input::Input, publish::Edited},
};

pub struct CopyMember<'a> {
    /// `None` stands for all namespaces, while none has a report.
    namespace: Option<&'a str>,
    root: &'a str,
    report: Option<&'a CopyReport>,
}

impl<'a> CopyMember<'a> {
    /// One for each selected namespace that is not skipped.
    pub fn all(input: &Input, edited: &'a Edited, root: &'a str) -> Vec<Self> {
        let Some(reports) = edited.reports else { return vec![Self { namespace: None, root, report: None }] };
        let awaited = reports.iter().filter(|each| !input.spec.skips(&each.namespace));
        awaited.map(|each| Self { namespace: Some(&each.namespace), root, report: each.report.as_deref() }).collect()
    }

    fn evidence(&self) -> Result<&CopyEvidence, Wait> {
        let found = self.report.and_then(|report| report.evidence.iter().find(|evidence| evidence.root == self.root));
        found.ok_or_else(|| Wait::on(self.describe(), self.report.and_then(CopyReport::fault)))
    }

    fn describe(&self) -> String {
        self.namespace.map_or("the copies".into(), |namespace| format!("the copies in namespace {namespace}"))
    }
}

impl Member for CopyMember<'_> {
    fn trust(&self, roots: &Roots) -> Trust {
        // A copy is repaired before the home hears of it.
        if let (Some(lacked), Some(since)) =
            (self.report.and_then(|report| report.lacked_root_at), roots.authority.trusted_since)
            && lacked > since
        {
            return Trust::Lacking(Wait::Passing(self.describe()));
        }
        self.evidence().map_or_else(Trust::Unconfirmed, |evidence| evidence.trust.clone())
    }

    fn switch(&self, _: &Roots) -> Switch {
        self.evidence().map_or_else(Switch::Unconfirmed, |evidence| evidence.switch.clone())
    }
}
