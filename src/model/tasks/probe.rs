//! The task behind `rotation.verify`.

use jiff::Timestamp;

use crate::{material::Certificate, model::ServicePort};

/// Finds out which certificates the Pods behind a Service serve.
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
