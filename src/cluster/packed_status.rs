//! A status as compressed JSON. It is the largest thing that is kept of most SecretSources, and nearly all of it is the
//! same from one to the next.

use std::sync::Arc;

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};

use crate::{
    api::SecretSourceStatus,
    model::{Footprint, footprint::parsed_json},
};

/// Text that many statuses hold: first with its keys in the API server's order, and then in ours. It is never stored,
/// so it may change in any release, and only memory is lost if it gets out of date.
const DICTIONARY: &str = concat!(
    r#"{"certificates":[{"notAfter":"20","renewalTime":"20","source":"tls"}],"conditions":[{"lastTransitionTime":"20"#,
    r#"Z","message":"every Secret is published","observedGeneration":1,"reason":"Published","status":"True","#,
    r#""type":"Ready"},{"lastTransitionTime":"20Z","message":"","observedGeneration":1,"reason":"AsExpected","#,
    r#""status":"False","type":"Degraded"},{"status":"False","type":"Stalled"}],"observedGeneration":1,"#,
    r#""phase":"Idle","rotations":[{"phase":"Idle","secrets":[{"changedAt":"20Z","changedKeys":["password","#,
    r#""state":"Published"}],"sources":[{"changedAt":"20Z","kind":"vault","name":"#,
    r#"{"observedGeneration":1,"conditions":[{"type":"Ready","status":"True","reason":"Published","#,
    r#""message":"every Secret is published","observedGeneration":1,"lastTransitionTime":"20Z"},{"type":"Degraded","#,
    r#""status":"False","reason":"AsExpected","message":"","observedGeneration":1,"lastTransitionTime":"20"#,
    r#"Z"},{"type":"Stalled","status":"False"Z"}],"sources":[{"name":"","kind":"vault","version":"1","changedAt":"20"#,
    r#"Z"}],"secrets":[{"name":"","state":"Published","changedAt":"20Z","changedKeys":["ca.crt","tls.crt","tls.key"]}]"#,
    r#","targets":[{"kind":"ValidatingWebhookConfiguration","name":"","source":"tls","entries":[""],"state":"Synced"}]}"#,
);

/// The default is that of an object without a status.
#[derive(Clone, Debug, Default)]
pub struct PackedStatus {
    bytes: Arc<[u8]>,
    parsed_footprint: usize,
}

impl PackedStatus {
    pub fn new(status: &SecretSourceStatus) -> Self {
        Self::from_json(&serde_json::to_string(status).unwrap_or_default())
    }

    pub(super) fn from_json(text: &str) -> Self {
        let bytes = compress_prepend_size_with_dict(text.as_bytes(), DICTIONARY.as_bytes()).into();
        Self { bytes, parsed_footprint: parsed_json(text.as_bytes()) }
    }

    pub(super) fn json(&self) -> String {
        let text = decompress_size_prepended_with_dict(&self.bytes, DICTIONARY.as_bytes()).ok();
        text.and_then(|text| String::from_utf8(text).ok()).unwrap_or_else(|| "{}".into())
    }

    /// A status that cannot be parsed counts as none.
    pub fn unpack(&self) -> SecretSourceStatus {
        serde_json::from_str(&self.json()).unwrap_or_default()
    }

    /// What it takes once it is unpacked.
    pub fn parsed_footprint(&self) -> usize {
        self.parsed_footprint
    }
}

impl Footprint for PackedStatus {
    fn footprint(&self) -> usize {
        2 * size_of::<Self>() + self.bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::{SecretState, SecretStatus};

    #[test]
    fn a_usual_status_comes_back_whole_from_a_third_of_its_size_in_either_order_of_keys() {
        let condition = |type_, status, reason, message| {
            json!({"type": type_, "status": status, "reason": reason, "message": message, "observedGeneration": 1,
                   "lastTransitionTime": "2030-01-01T12:34:56Z"})
        };
        let conditions = [
            condition("Ready", "True", "Published", "every Secret is published"),
            condition("Degraded", "False", "AsExpected", ""),
            condition("Stalled", "False", "AsExpected", ""),
        ];
        let mut status: SecretSourceStatus = serde_json::from_value(json!({"conditions": conditions})).unwrap();
        status.secrets.push(SecretStatus::new("web".into(), SecretState::Published, None));
        for text in [serde_json::to_string(&status).unwrap(), json!(status).to_string()] {
            let packed = PackedStatus::from_json(&text);
            assert_eq!(packed.unpack(), status);
            assert!(packed.bytes.len() < text.len() / 3, "{} of {}", packed.bytes.len(), text.len());
        }
    }

    #[test]
    fn a_status_that_is_absent_or_malformed_counts_as_none() {
        for packed in [PackedStatus::default(), PackedStatus::from_json(r#"{"conditions":7}"#)] {
            assert_eq!(packed.unpack(), SecretSourceStatus::default());
        }
    }
}
