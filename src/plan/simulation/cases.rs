//! Single situations, played through step by step. The promises are checked after each write here too.

use std::rc::Rc;

use fastrand::Rng;
use jiff::SignedDuration;

use super::{
    cluster::Moments,
    faults::Upset,
    promises::{bundle, trusts},
    replica::Sent,
    scenario::*,
    world::{Planner, World},
};
use crate::{
    api::{DEGRADED, KeyFormat, Phase, READY, STALLED, TargetState},
    material::{Certificate, Fields, Hidden},
    model::{
        Fault, ObjectRef, Stored,
        state::{Chain, State},
    },
    plan::plan,
};

fn world(scenario: Scenario) -> World {
    let mut world = World::new(scenario, Rng::with_seed(0));
    world.trace = Some(Vec::new());
    world
}

pub fn running(scenario: Scenario) -> World {
    let mut world = world(scenario);
    world.finish();
    world
}

fn under(issuer: Issuer) -> Scenario {
    Scenario { issuer, ..Scenario::default() }
}

fn supplying(fields: Fields) -> World {
    let mut world = world(under(Issuer::Supplied));
    world.put_secret(&secret("ca"), fields);
    world.work();
    world
}

impl World {
    #[track_caller]
    fn assert_sound(&self) {
        assert!(self.broken.is_none(), "{}", self.trace.as_deref().unwrap_or_default().join("\n"));
    }

    /// One round, with no time passing.
    #[track_caller]
    pub fn work(&mut self) {
        self.reconcile(0);
        self.assert_sound();
    }

    #[track_caller]
    pub fn work_after(&mut self, wait: SignedDuration) {
        self.now += wait;
        self.work();
    }

    #[track_caller]
    pub fn finish(&mut self) {
        self.converge(&mut Vec::new());
        self.check_outcome();
        self.assert_sound();
    }

    /// Up to, and without, a replica's first write to `object`.
    fn pause_before(&mut self, index: usize, object: &ObjectRef) {
        while self.replicas[index].queue.iter().all(|sent| sent.write.object != *object) {
            assert!(self.step(index), "it has no write for {object}");
        }
    }

    fn chain(&self) -> Chain {
        Chain::parse(self.data(&WEB).unwrap()["tls.crt"].expose()).unwrap()
    }

    fn roots_in(&self, object: &ObjectRef) -> Vec<Certificate> {
        Certificate::salvage(bundle(&self.cluster.live, object).unwrap().as_bytes())
    }

    fn all_data(&self) -> Vec<Fields> {
        self.outputs().iter().map(|output| self.data(output).unwrap().clone()).collect()
    }

    #[track_caller]
    fn assert_says(&self, type_: &str, holds: bool, words: &str) {
        let condition = self.status().condition(type_).unwrap();
        assert!(self.status().is(type_) == holds && condition.message.contains(words), "{condition:?}");
    }
}

#[test]
fn the_signer_of_a_supplied_chain_is_found_by_its_key_whatever_the_order_and_format() {
    let root = Foreign::ca("root", days(3650), None);
    let middle = Foreign::ca("middle", days(3650), Some(&root));
    let (root_pem, middle_pem) = (root.certificate.pem(), middle.certificate.pem());
    let untidy = |text: &str| Hidden::new(format!("subject=CN = x\n{text}").replace('\n', "\r\n").trim_end());
    for (chain, format) in [([root_pem, middle_pem], KeyFormat::Pkcs1), ([middle_pem, root_pem], KeyFormat::Pkcs8)] {
        let key = middle.key.to_pem(format).unwrap();
        let key = untidy(str::from_utf8(key.expose()).unwrap());
        let mut world = supplying([("tls.crt".into(), untidy(&chain.concat())), ("tls.key".into(), key)].into());
        world.finish();
        let published = world.chain();
        assert!(published.first().issued_by(&middle.certificate));
        assert_eq!(published.all()[1..], *std::slice::from_ref(&middle.certificate));
        assert_eq!(world.roots_in(&HOOK), std::slice::from_ref(&root.certificate));
    }
}

#[test]
fn a_supplied_ca_that_cannot_sign_is_reported_and_nothing_is_published() {
    let mut mismatched = SUPPLIED[0].fields();
    mismatched.insert("tls.key".into(), SUPPLIED[1].fields()["tls.key"].clone());
    let expired = Foreign::ca("old", SignedDuration::from_hours(-1), None).fields();
    for (fields, words) in [(mismatched, "tls.key"), (STRANGER.leaf.fields(), "not a CA"), (expired, "expired")] {
        let mut world = supplying(fields);
        world.assert_says(READY, false, words);
        assert!(world.data(&WEB).is_none() && world.roots_in(&HOOK).is_empty());
        world.check_quiet().unwrap();
    }
}

#[test]
fn a_leaf_is_cut_short_to_a_ca_with_an_hour_left_and_is_never_reissued() {
    let ca = Foreign::ca("brief", SignedDuration::from_hours(1), None);
    let mut world = supplying(ca.fields());
    let first = world.chain();
    assert_eq!(first.first().not_after(), ca.certificate.not_after());
    for _ in 0..11 {
        world.work_after(SignedDuration::from_mins(5));
    }
    world.assert_says(DEGRADED, true, "replace the CA of source given");
    world.work_after(SignedDuration::from_mins(10));
    world.assert_says(READY, false, "expired");
    assert_eq!(world.chain(), first);
    world.check_quiet().unwrap();

    world.upset(Upset::EditRoot).unwrap();
    world.work();
    assert!(world.chain().first().issued_by(&SUPPLIED[1].certificate), "nothing is awaited after an expiry");
}

#[test]
fn the_switch_waits_for_a_target_that_refuses_and_the_status_names_it() {
    let mut world = running(Scenario { api: true, ..under(Issuer::Root) });
    let before = world.chain();
    world.refusing.insert(API.clone());
    world.annotate("rotate");
    world.work();
    world.work_after(days(3));
    assert_eq!((world.chain(), world.roots_in(&HOOK).len()), (before.clone(), 2));
    world.assert_says(READY, true, "");
    world.assert_says(DEGRADED, true, "APIService api");
    assert_eq!(
        Vec::from_iter(world.status().targets.iter().map(|t| t.state)),
        [TargetState::Synced, TargetState::Failed]
    );
    world.check_quiet().unwrap();

    world.refusing.clear();
    world.work();
    assert_eq!(world.chain(), before, "settle starts only now");
    world.finish();
    assert_ne!(world.chain(), before);
}

#[test]
fn a_repair_starts_settle_again_even_while_the_state_cannot_be_written() {
    for state_refuses in [false, true] {
        let mut world = running(under(Issuer::Root));
        let before = world.chain();
        world.annotate("rotate");
        world.work();
        world.wipe(&HOOK).unwrap();
        if state_refuses {
            world.refusing.insert(world.cluster.owner.state_secret());
        }
        world.work_after(SETTLE / 2);
        assert_eq!(world.roots_in(&HOOK).len(), 2);
        world.refusing.clear();
        world.work_after(SETTLE * 3 / 4);
        assert_eq!(world.chain(), before);
        world.work_after(SETTLE);
        assert_ne!(world.chain(), before);
    }
}

#[test]
fn two_replicas_that_start_together_publish_one_ca() {
    let mut world = world(Scenario { config: true, ..under(Issuer::Root) });
    let state = world.cluster.owner.state_secret();
    world.pause_before(0, &state);
    world.pause_before(1, &state);
    while world.step(0) | world.step(1) {}
    world.finish();
    assert_eq!((world.ledger.roots.len(), world.ledger.leaves.len()), (1, 1));
}

/// A leader is about to drop the first supplied CA from the webhook when it pauses, and that CA is put back.
pub fn deposed_before_a_revert(planner: Planner) -> (World, Sent) {
    let mut world = running(under(Issuer::Supplied));
    world.planner = planner;
    world.upset(Upset::EditRoot).unwrap();
    world.work();
    world.work_after(SETTLE);
    world.reload_pods();
    world.now += OVERLAP;
    world.pause_before(1, &HOOK);
    let late = world.replicas[1].queue.pop().unwrap();
    world.upset(Upset::EditRoot).unwrap();
    world.accept_supplied_ca();
    (world, late)
}

#[test]
fn a_deposed_leaders_write_fails_even_where_the_bundle_was_already_right() {
    let (mut world, late) = deposed_before_a_revert(plan);
    let both = world.roots_in(&HOOK);
    world.work();
    assert_eq!(world.roots_in(&HOOK), both);
    assert!(!world.deliver(&late));
    world.finish();
}

#[test]
fn every_restore_of_the_state_keeps_what_is_published() {
    for issuer in [Issuer::Private, Issuer::Root, Issuer::Intermediate, Issuer::Supplied] {
        for is_lost in [false, true] {
            let mut world = running(Scenario { config: true, trust: true, ..under(issuer) });
            let backup = if is_lost { 0 } else { world.cluster.moment() };
            world.annotate("rotate");
            world.annotate("rotate.admin");
            world.finish();
            let published = (world.all_data(), world.roots_in(&HOOK));
            world.upset(Upset::RecreateSecretSource).unwrap();
            world.restore_state(backup);
            world.finish();
            assert_eq!((world.all_data(), world.roots_in(&HOOK)), published, "{issuer:?}, lost: {is_lost}");
            world.annotate("rotate");
            world.finish();
            assert_ne!(world.all_data(), published.0);
        }
    }
}

#[test]
fn a_new_password_waits_for_a_template_that_also_needs_vault_when_the_state_no_longer_has_its_values() {
    let mut world = running(Scenario { config: true, ..Scenario::default() });
    let before = world.all_data();
    world.vault.is_down = true;
    world.restore_state(0);
    world.work();
    world.annotate("rotate.admin");
    world.work();
    assert_eq!(world.all_data(), before);
    world.vault.is_down = false;
    world.finish();
    assert_ne!(world.all_data(), before);
}

#[test]
fn a_state_that_is_damaged_or_too_new_stalls_and_is_left_alone() {
    let world = running(under(Issuer::Root));
    for (text, reason) in [("{", "StateDamaged"), (r#"{"format": 3}"#, "StateTooNew")] {
        let mut seen = world.cluster.observe(Moments::all(world.cluster.moment()));
        let fault: Fault = State::decode(text.as_bytes()).unwrap_err();
        seen.state = Stored::Unusable(fault);
        seen.secrets.clear();
        let plan = plan(&seen, world.now);
        let stalled = plan.status.unwrap().condition(STALLED).cloned().unwrap();
        assert_eq!((plan.writes.len(), stalled.status.as_str(), stalled.reason.as_str()), (0, "True", reason));
    }
}

#[test]
fn adoption_changes_no_value_and_the_first_reissue_is_a_whole_rotation() {
    let mut world = running(Scenario { start: Start::Chart, config: true, ..Scenario::default() });
    assert_eq!(*world.chain().first(), CHART[0].leaf.certificate);
    assert_eq!(world.data(&CONFIG).unwrap()["admin"].expose(), b"from-the-chart");
    world.annotate("rotate.tls");
    world.work();
    assert_eq!((world.status().phase, world.chain().first()), (Some(Phase::Trusting), &CHART[0].leaf.certificate));
    world.finish();
    assert!(!world.roots_in(&HOOK).contains(&CHART[0].ca.certificate));
}

#[test]
fn after_a_partial_sync_the_served_root_stays_until_no_pod_serves_it() {
    let mut world = world(Scenario { start: Start::PartialSync, ..Scenario::default() });
    let trusts_served = |world: &World| trusts(bundle(&world.cluster.live, &HOOK), &CHART[0].ca.certificate);
    world.work();
    for number in 0..2 {
        world.work_after(days(2));
        assert!(trusts_served(&world));
        world.assert_says(DEGRADED, true, &format!("Pod web-{number}"));
        world.restart_pod(number);
    }
    world.finish();
    assert!(!trusts_served(&world));
}

#[test]
fn a_pod_that_never_reloads_or_cannot_be_reached_holds_its_root_through_further_rotations() {
    for is_unreachable in [false, true] {
        let mut world = running(under(Issuer::Root));
        let first = world.roots_in(&HOOK).remove(0);
        (world.pods[0].never_reloads, world.pods[0].is_unreachable) = (true, is_unreachable);
        for _ in 0..3 {
            world.annotate("rotate");
            world.work();
            world.work_after(SETTLE);
            world.reload_pods();
            world.work_after(OVERLAP);
        }
        let roots = world.roots_in(&HOOK);
        assert!(roots.contains(&first) && roots.len() == if is_unreachable { 4 } else { 2 });
        world.assert_says(DEGRADED, true, "Pod web-0");
        world.pods[0].is_unreachable = false;
        world.finish();
    }
}

#[test]
fn pods_are_still_verified_when_the_issuer_changes_while_their_target_is_missing() {
    let mut world = running(Scenario::default());
    world.cluster.live.targets.remove(&HOOK);
    world.disturb(&HOOK);
    world.edit_spec(|scenario| scenario.issuer = Issuer::Root);
    world.ledger.root_causes += 1;
    for wait in [SignedDuration::ZERO, SETTLE, OVERLAP] {
        world.work_after(wait);
    }
    world.assert_says(DEGRADED, true, "Pod web-0");
}

#[test]
fn revoke_drops_every_older_root_right_after_the_switch() {
    let mut world = running(under(Issuer::Root));
    let first = world.roots_in(&HOOK).remove(0);
    world.annotate("revoke");
    world.work();
    assert_eq!(world.roots_in(&HOOK).len(), 2);
    world.work_after(SETTLE);
    assert!(matches!(&world.roots_in(&HOOK)[..], [only] if *only != first));
}

#[test]
fn a_rotation_right_after_a_revocation_neither_delays_it_nor_skips_overlap() {
    let mut world = running(under(Issuer::Root));
    let first = world.roots_in(&HOOK).remove(0);
    world.annotate("revoke");
    world.work();
    world.now += SETTLE;
    world.pause_before(1, &WEB);
    world.annotate("rotate");
    world.work();
    assert!(!world.roots_in(&HOOK).contains(&first));
    world.reload_pods();
    world.work_after(SETTLE);
    assert_eq!((world.status().phase, world.roots_in(&HOOK).len()), (Some(Phase::Overlapping), 2));
}

#[test]
fn a_secret_that_is_immutable_or_of_another_type_is_reported_and_kept() {
    for is_immutable in [true, false] {
        let mut world = running(under(Issuer::Root));
        let before = world.chain();
        if is_immutable {
            Rc::make_mut(world.cluster.live.secrets.get_mut(&WEB).unwrap()).immutable = true;
            world.disturb(&WEB);
        } else {
            let mut spec = world.scenario.spec();
            spec.secrets.as_mut().unwrap()[0].type_ = Some("Opaque".into());
            world.cluster.edit_resource(|resource| resource.spec = spec.into());
        }
        world.annotate("rotate.tls");
        world.work();
        world.assert_says(STALLED, true, if is_immutable { "immutable" } else { "type kubernetes.io/tls" });
        assert_eq!(world.chain(), before);
        world.check_quiet().unwrap();
    }
}

#[test]
fn a_webhook_that_refuses_our_secrets_is_named() {
    for object in [WEB.clone(), secret("web-secretsource-state")] {
        let mut world = world(under(Issuer::Root));
        world.refusing.insert(object);
        world.work();
        world.assert_says(READY, false, "webhook \"gate\"");
        world.refusing.clear();
        world.finish();
    }
}
