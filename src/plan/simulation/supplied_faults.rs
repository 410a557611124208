//! What the owner of a supplied CA does after putting an earlier one back, which stalls the source by design.

use super::{scenario::*, world::World};

impl World {
    /// Lets the source rotate to the CA that its Secret holds. That calls for nothing new if it has not gone back.
    pub fn accept_supplied_ca(&mut self) {
        let value = self.cluster.moment().to_string();
        self.cluster.edit_resource(|resource| {
            resource.requests.insert("rotate.given".into(), value);
        });
    }

    /// A request can be lost with the state, so the back and forth ends with a CA that is new.
    pub fn supply_new_ca(&mut self) {
        if self.scenario.issuer == Issuer::Supplied && self.scenario.root_edits > 1 {
            self.put_secret(&secret("ca"), Foreign::lasting_ca("three").fields());
            self.ledger.root_causes += 1;
        }
    }
}
