//! `restart`: one rollout for each change to the Secrets that a workload uses.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::Secret;
use crate::{
    api::annotations::RESTART_PREFIX,
    material::Hidden,
    model::{
        Change, Kind, LiveWorkload, ObjectRef, OwnerKind, Reason, Write, digests, state::State, tasks::FindOldPods,
    },
    plan::{
        effects::{Answers, Effects, WithEffects},
        input::{Input, Mode, workloads},
        time::after,
    },
};

/// Workloads are not watched, since a cluster has many and we wait for few.
const POLL: SignedDuration = SignedDuration::from_secs(2);

/// A keyed digest of each Secret's data, by the Secret's name.
type Digests = BTreeMap<String, String>;

#[derive(Default)]
pub struct Rollouts {
    pub writes: Vec<Write>,
    unfinished: Vec<Unfinished>,
    finished: Vec<Finished>,
}

/// A workload that does not run on the current Secrets yet.
struct Unfinished {
    workload: ObjectRef,
    /// The names of the Secrets that it uses.
    secrets: BTreeSet<String>,
}

/// A workload whose status says that it runs on the current Secrets. Older Pods may still be shutting down.
struct Finished {
    old_pods: FindOldPods,
    /// The names of the Secrets that it uses.
    secrets: BTreeSet<String>,
}

impl Rollouts {
    /// The first workload that uses one of `secrets` and has not been rolled out. Whoever waits for it must [`poll`].
    pub fn unfinished_for(&self, secrets: &[&Secret]) -> Option<&ObjectRef> {
        let uses_one = |rollout: &&Unfinished| secrets.iter().any(|secret| rollout.secrets.contains(name(secret)));
        self.unfinished.iter().find(uses_one).map(|rollout| &rollout.workload)
    }

    /// The tasks that look for old Pods of the rolled out workloads that use one of `secrets`.
    pub fn old_pods_for(&self, secrets: &[&Secret]) -> impl Iterator<Item = &FindOldPods> {
        let uses_one = |rollout: &&Finished| secrets.iter().any(|secret| rollout.secrets.contains(name(secret)));
        self.finished.iter().filter(uses_one).map(|rollout| &rollout.old_pods)
    }
}

/// Asks for another look at the workloads soon.
pub fn poll(effects: &mut Effects, now: Timestamp) {
    effects.wake_at(after(now, POLL), now);
}

fn name<'s>(secret: &'s Secret) -> &'s str {
    &secret.output.object.name
}

pub fn run(input: &Input, state: &mut State, secrets: &[Secret], answers: Answers) -> WithEffects<Rollouts> {
    let (mut effects, mut rollouts) = (Effects::default(), Rollouts::default());
    // Changes that are still on their way should share the rollout.
    let may_start = answers.are_complete() && input.mode != Mode::Frozen;

    let mut records = BTreeMap::new();
    for found in workloads(input.observed) {
        let workload = found.object.clone();
        let id = digests::workload_id(&workload);
        let mut rolled_out_with = last_record(input, state, &workload);
        let Some(live) = found.live else {
            if let Some(fault) = input.observed.unreadable.get(&workload) {
                effects.notes.degraded.push(fault.clone().at(&workload));
                // It may use any of them, and must be restarted later for what changes meanwhile.
                compare(&state.key, &Vec::from_iter(secrets), &mut rolled_out_with);
                keep_records_of_unlisted(state, &id, &mut records);
                rollouts
                    .unfinished
                    .push(Unfinished { workload, secrets: secrets.iter().map(|s| name(s).into()).collect() });
                records.insert(id, rolled_out_with);
            }
            continue;
        };

        let used: Vec<_> = secrets.iter().filter(|secret| found.uses(name(secret))).collect();
        let current = compare(&state.key, &used, &mut rolled_out_with);
        let all_written = used.iter().all(|secret| secret.rendered.is_err() || secret.is_current());
        if current != rolled_out_with && all_written && may_start {
            let token = token(input, &state.key, &rolled_out_with, &current);
            match restart_write(input, &workload, live, token) {
                Some(write) => {
                    if let Some(fault) = input.observed.refused.get(&workload) {
                        effects.notes.degraded.push(fault.clone().at(&workload));
                    }
                    rollouts.writes.push(write);
                }
                None => {
                    effects
                        .announce(Reason::Restarted, format!("{workload} is being rolled out for its changed Secrets"));
                    rolled_out_with = current.clone();
                }
            }
        }
        let secrets = used.iter().map(|secret| name(secret).into()).collect();
        if current != rolled_out_with || !live.rolled_out {
            rollouts.unfinished.push(Unfinished { workload, secrets });
        } else {
            rollouts.finished.push(Finished { old_pods: find_old_pods(input, workload, live), secrets });
        }
        records.insert(id, rolled_out_with);
    }
    if input.mode != Mode::Frozen {
        records.retain(|_, record| !record.is_empty());
        state.restarts = records;
    }
    effects.with(rollouts)
}

/// If `id` stands for a kind that cannot be listed, those of its workloads that are owed a restart must stay so.
fn keep_records_of_unlisted(state: &State, id: &str, records: &mut BTreeMap<String, Digests>) {
    let Some(kind) = id.strip_suffix('*') else { return };
    for (id, record) in state.restarts.iter().filter(|(id, _)| id.starts_with(kind)) {
        records.entry(id.clone()).or_insert_with(|| record.clone());
    }
}

/// A workload without a record of its own starts from that of its kind, if there is one.
fn last_record(input: &Input, state: &State, workload: &ObjectRef) -> Digests {
    let Kind::Workload(kind) = workload.kind else { return Digests::new() };
    let record_of = |object: &ObjectRef| state.restarts.get(&digests::workload_id(object)).cloned();
    record_of(workload).or_else(|| record_of(&input.observed.owner.selected_workloads(kind))).unwrap_or_default()
}

/// Gives what the workload should run with, and makes `rolled_out_with` cover the same Secrets. A Secret is first
/// recorded as it stands once it is ours, so publishing or adopting it rolls nothing out.
fn compare(state_key: &Hidden, used: &[&Secret], rolled_out_with: &mut Digests) -> Digests {
    rolled_out_with.retain(|recorded, _| used.iter().any(|secret| name(secret) == recorded));
    let mut current = rolled_out_with.clone();
    for secret in used {
        let (Some(mark), Some(live)) = (&secret.output.mark, secret.output.live) else { continue };
        let digest = digests::secret_data(state_key, live.data.iter().filter(|(key, _)| mark.names(key)));
        let is_new = !rolled_out_with.contains_key(name(secret));
        if is_new {
            rolled_out_with.insert(name(secret).into(), digest.clone());
        }
        if is_new || secret.is_current() {
            current.insert(name(secret).into(), digest);
        }
    }
    current
}

/// Copies keep their records in the marks of several Secrets, which are not written at one stroke. So `before` can
/// change while a rollout is under way, and must not be part of their token.
fn token(input: &Input, state_key: &Hidden, before: &Digests, current: &Digests) -> String {
    if input.observed.owner.kind != OwnerKind::Copy {
        return digests::restart_token(state_key, before, current);
    }
    let generation = [("generation".into(), input.observed.generation.to_string())].into();
    digests::restart_token(state_key, &generation, current)
}

fn annotation(input: &Input) -> String {
    format!("{RESTART_PREFIX}{}", digests::owner_id(&input.observed.owner))
}

fn find_old_pods(input: &Input, workload: ObjectRef, live: &LiveWorkload) -> FindOldPods {
    let annotation = annotation(input);
    let token = live.annotations.get(&annotation).cloned();
    FindOldPods { workload, selector: live.selector.clone(), annotation, token }
}

/// `None` if the workload has the token already.
fn restart_write(input: &Input, workload: &ObjectRef, live: &LiveWorkload, token: String) -> Option<Write> {
    let annotation = annotation(input);
    if live.annotations.get(&annotation) == Some(&token) {
        return None;
    }
    let change = Change::Restart { annotation, token };
    Some(Write { object: workload.clone(), version: Some(live.version.clone()), change })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::WorkloadKind,
        model::{Allowance, Fault, SourceValues},
        plan::{effects::Problems, fixture::Fixture, publish::secrets},
    };

    #[test]
    fn a_workload_is_restarted_once_its_changed_secret_is_written_and_nothing_more_is_coming() {
        // The spec asks for `new`. The columns: what the workload was rolled out with, what is published, whether
        // answers are awaited, and whether it is restarted.
        let cases = [
            (None, "new", Answers::Complete, false),
            (Some("new"), "new", Answers::Complete, false),
            (Some("old"), "old", Answers::Complete, false),
            (Some("old"), "tampered", Answers::Complete, false),
            (Some("old"), "new", Answers::Pending, false),
            (Some("old"), "new", Answers::Complete, true),
        ];
        for (before, published, answers, restarts) in cases {
            let mut fixture = Fixture::new(json!({
                "sources": {"pw": {"password": {}}},
                "secrets": [{"data": {"a": {"value": "new"}}}],
                "restart": [{"kind": "Deployment", "name": "app", "secrets": ["web"]}],
            }));
            fixture.secret("web", &[("a", published)], Some("keys=a whole=true"));
            let workload = fixture.observed.owner.object(Kind::Workload(WorkloadKind::Deployment), "app");
            fixture.observed.workloads.insert(workload, LiveWorkload { rolled_out: true, ..Default::default() });
            fixture.step(|input, state| {
                if let Some(value) = before {
                    let digest = digests::secret_data(&state.key, [(&"a".into(), &Hidden::new(value))].into_iter());
                    state.restarts.insert("Deployment/app".into(), [("web".into(), digest)].into());
                }
                let secrets =
                    secrets::run(input, state, &SourceValues::new(), &Problems::default(), Allowance::UNLIMITED)
                        .unwrap()
                        .value;
                let rollouts = run(input, state, &secrets, answers).value;
                assert_eq!(rollouts.writes.len(), usize::from(restarts), "{before:?} to {published}, {answers:?}");
            });
        }
    }

    /// The Secret `web` is published as the spec says, and `restart` has one selector.
    fn selecting(entry: serde_json::Value) -> Fixture {
        let secrets = json!([{"data": {"a": {"value": "new"}}}]);
        let mut fixture =
            Fixture::new(json!({"sources": {"pw": {"password": {}}}, "secrets": secrets, "restart": [entry]}));
        fixture.secret("web", &[("a", "new")], Some("keys=a whole=true"));
        fixture
    }

    /// Runs the step while the Deployment `app` is owed a restart. Gives the number of writes, and its record.
    fn run_with_debt(fixture: &Fixture) -> (usize, Option<Digests>) {
        fixture.step(|input, state| {
            state.restarts.insert("Deployment/app".into(), [("web".into(), "earlier".into())].into());
            let secrets = secrets::run(input, state, &SourceValues::new(), &Problems::default(), Allowance::UNLIMITED);
            let writes = run(input, state, &secrets.unwrap().value, Answers::Complete).value.writes;
            (writes.len(), state.restarts.remove("Deployment/app"))
        })
    }

    #[test]
    fn a_selector_restarts_only_a_workload_that_refers_to_the_secret_whatever_it_lists() {
        for (refers_to, restarts) in [("web", 1), ("other", 0)] {
            let mut fixture = selecting(json!({"selector": {}, "secrets": ["web"]}));
            let workload = fixture.observed.owner.object(Kind::Workload(WorkloadKind::Deployment), "app");
            let live = LiveWorkload { secrets: [refers_to.into()].into(), ..Default::default() };
            fixture.observed.workloads.insert(workload, live);
            assert_eq!(run_with_debt(&fixture).0, restarts, "{refers_to}");
        }
    }

    #[test]
    fn a_restart_stays_owed_while_its_kind_cannot_be_listed() {
        let mut fixture = selecting(json!({"selector": {}}));
        assert_eq!(run_with_debt(&fixture), (0, None));
        let deployments = fixture.observed.owner.selected_workloads(WorkloadKind::Deployment);
        fixture.observed.unreadable.insert(deployments, Fault::retry(Reason::Forbidden, "no"));
        assert_eq!(run_with_debt(&fixture).1.unwrap()["web"], "earlier");
    }
}
