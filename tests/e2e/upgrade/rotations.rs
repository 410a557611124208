//! The rotations that one version starts and the next one ends.

use serde_json::{Value, json};

use super::installation::{Installation, items, name_of, new_pki_root, new_request};
use crate::support::*;

pub struct Rotation {
    /// A SecretSource of `sources.yaml`. The names of its Secrets, targets, workloads and Vault paths contain this.
    pub name: &'static str,
    cause: Cause,
    stop: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Rotate,
    Revoke,
    NewSuppliedCa,
    NewPkiRoot,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Trusting,
    Overlapping,
}

pub static ROTATIONS: [Rotation; 5] = [
    Rotation { name: "trusting", cause: Cause::Rotate, stop: Phase::Trusting },
    Rotation { name: "overlapping", cause: Cause::Rotate, stop: Phase::Overlapping },
    Rotation { name: "revoking", cause: Cause::Revoke, stop: Phase::Trusting },
    Rotation { name: "supplied", cause: Cause::NewSuppliedCa, stop: Phase::Trusting },
    Rotation { name: "pki", cause: Cause::NewPkiRoot, stop: Phase::Overlapping },
];

/// A rotation that waits for an hour to pass.
pub struct Stopped {
    rotation: &'static Rotation,
    /// The Secret before the rotation began.
    before: Data,
    /// The Secret when the rotation stopped.
    at_stop: Data,
}

impl Installation {
    pub fn start_rotations(&self) -> Vec<Stopped> {
        let before: Vec<_> = ROTATIONS.iter().map(|rotation| self.t.secret(rotation.name)).collect();
        for rotation in &ROTATIONS {
            self.set_pace(rotation.name, "{settle: 1h, overlap: 1h}");
            self.cause(rotation);
        }
        for rotation in &ROTATIONS {
            self.await_phase(rotation, Phase::Trusting);
        }
        self.load.go_on();
        for rotation in ROTATIONS.iter().filter(|rotation| rotation.stop == Phase::Overlapping) {
            self.set_pace(rotation.name, "{settle: 2s}");
        }

        let mut stopped = Vec::new();
        for (rotation, before) in ROTATIONS.iter().zip(before) {
            self.await_phase(rotation, rotation.stop);
            let at_stop = self.t.secret(rotation.name);
            assert_eq!(certificates(&at_stop["ca.crt"]).len(), 2, "{}", rotation.name);
            self.t.caught_up(rotation.name);
            stopped.push(Stopped { rotation, before, at_stop });
        }
        stopped
    }

    fn cause(&self, rotation: &Rotation) {
        let (t, name) = (&self.t, rotation.name);
        match rotation.cause {
            Cause::Rotate => t.annotate(name, "rotate", &new_request()),
            Cause::Revoke => t.annotate(name, "revoke", &new_request()),
            Cause::NewSuppliedCa => t.put_pair(&format!("{name}-ca"), &Authority::new(&new_request()).pair),
            Cause::NewPkiRoot => {
                new_pki_root(&self.vault, &format!("{}-{name}", t.ns));
                t.annotate(name, "refresh", &new_request());
            }
        }
    }

    /// Waits until nothing but the phase's clock holds the rotation.
    fn await_phase(&self, rotation: &Rotation, phase: Phase) {
        let clock = match phase {
            Phase::Trusting => "settle, until",
            Phase::Overlapping => "overlap, until",
        };
        self.await_status(rotation, |status| {
            items(&status["rotations"]).iter().any(|reported| {
                reported["phase"] == format!("{phase:?}")
                    && reported["waitingFor"].as_str().is_some_and(|text| text.contains(clock))
            })
        });
    }

    fn await_status(&self, rotation: &Rotation, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("the rotation of {}", rotation.name), || {
            self.complete_rollouts();
            let status = self.t.get("SecretSource", rotation.name)?["status"].take();
            ensure(holds(&status), &status)?;
            Ok(status)
        })
    }

    /// Plays the Deployment controller, for the steps that wait for a rollout.
    fn complete_rollouts(&self) {
        for deployment in self.t.list("Deployment") {
            let generation = &deployment["metadata"]["generation"];
            if deployment["status"]["observedGeneration"] != *generation {
                let status = json!({
                    "observedGeneration": generation,
                    "replicas": 1,
                    "updatedReplicas": 1,
                    "readyReplicas": 1,
                    "availableReplicas": 1,
                });
                self.t.patch("Deployment", &format!("{}/status", name_of(&deployment)), json!({"status": status}));
            }
        }
    }

    pub fn finish_rotations(&mut self, stopped: Vec<Stopped>) {
        let (revocations, others): (Vec<_>, Vec<_>) =
            stopped.into_iter().partition(|stopped| stopped.rotation.cause == Cause::Revoke);
        for stopped in &others {
            self.set_pace(stopped.rotation.name, "{settle: 2s, overlap: 2s}");
        }
        for stopped in &others {
            self.await_end(stopped, "verified");
        }
        self.assert_consumers_work();

        // A revocation drops the old root without waiting for servers to reload, so admissions may fail until they
        // have. The count starts again after it. `overlap` is still an hour, which only a revocation does not wait for.
        for stopped in &revocations {
            self.set_pace(stopped.rotation.name, "{settle: 2s}");
            self.await_end(stopped, "revoked");
        }
        self.load = Load::start(&self.t);
    }

    /// Waits until the root that was staged before the swap is the only one, trusted everywhere and served.
    fn await_end(&self, stopped: &Stopped, retirement: &str) {
        let Stopped { rotation, before, at_stop } = stopped;
        let (t, name) = (&self.t, rotation.name);
        let status = self.await_status(rotation, |status| status["phase"] == "Idle");
        let reported = items(&status["rotations"]);
        assert!(reported.iter().any(|source| source["lastRetirement"] == retirement), "{name}: {status}");

        let after = t.secret_where(name, |data| certificates(&data["ca.crt"]).len() == 1);
        let root = &after["ca.crt"];
        assert!(holds_root(&at_stop["ca.crt"], root), "{name} ended with a root that was not staged before the swap");
        assert!(!holds_root(&before["ca.crt"], root), "{name} kept its old root");
        if rotation.stop == Phase::Overlapping {
            assert_eq!(after["tls.crt"], at_stop["tls.crt"], "{name} was reissued after its switch");
        }
        for target in items(&status["targets"]) {
            t.trusts(target["kind"].as_str().unwrap(), target["name"].as_str().unwrap(), root);
        }
        eventually(&format!("{name} to be served"), || {
            ensure(Pair::of(&after) == Some(self.webhooks[name].serving()), "another pair is served")
        });
    }
}
