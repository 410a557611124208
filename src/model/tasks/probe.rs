//! Tasks that look at Pods.

use jiff::Timestamp;

use crate::{
    material::Certificate,
    model::{ObjectRef, ServicePort},
};

/// Finds out which certificates the Pods behind a Service serve, for `rotation.verify`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Probe {
    pub service: ServicePort,
    /// Only what was seen later than this counts.
    pub after: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Served {
    pub pod: String,
    /// `None` if the Pod could not be reached.
    pub chain: Option<Vec<Certificate>>,
}

/// Finds out whether Pods from before a workload's last restart are still shutting down.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FindOldPods {
    pub workload: ObjectRef,
    /// The workload's label selector, as a query spells it.
    pub selector: String,
    /// Our annotation on the pod template, and the value that new Pods have in it.
    pub annotation: String,
    pub token: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldPods {
    Terminating,
    Gone,
}
