//! Inputs for the table tests of single steps.

use std::sync::{Arc, LazyLock};

use jiff::{SignedDuration, Timestamp};

use super::input::{Input, Mode};
use crate::{
    api::{Algorithm, KeyFormat, SecretSourceSpec, WorkloadKind},
    material::{self, Fields, Hidden, PrivateKey, Profile},
    model::{
        Fault, Kind, LiveSecret, Mark, Meta, ObjectRef, Observed, Owner, Stored,
        state::{Authority, Chain, Grant, MadeFor, Pair, Retiring, Root, RotationRequest, State},
        tasks::{AnyReply, Task},
    },
};

pub const NOW: Timestamp = Timestamp::constant(1_900_000_000, 0);
const YEAR: i64 = 365 * 24 * 3600;

/// So many seconds from [`NOW`].
pub fn at(seconds: i64) -> Timestamp {
    NOW + SignedDuration::from_secs(seconds)
}

pub fn fields(pairs: &[(&str, &str)]) -> Fields {
    pairs.iter().map(|(key, value)| (key.to_string(), Hidden::new(*value))).collect()
}

pub fn grant(seconds_left: i64) -> Grant {
    Grant {
        id: Some("id".into()),
        renewable: true,
        ends: Some(at(seconds_left)),
        login: "login".into(),
        login_ends: None,
    }
}

pub fn workload() -> ObjectRef {
    ObjectRef::new(Kind::Workload(WorkloadKind::Deployment), "other", "app")
}

/// The SecretSource `apps/web`, and what is around it.
pub struct Fixture {
    pub observed: Observed,
    replies: Vec<AnyReply>,
}

impl Fixture {
    pub fn new(spec: serde_json::Value) -> Self {
        let spec: SecretSourceSpec = serde_json::from_value(spec).unwrap();
        let templates = spec.check("web").unwrap();
        let observed = Observed::new(Owner::new("apps", "web"), spec.into(), templates.into(), "cluster.local".into());
        Self { observed, replies: Vec::new() }
    }

    /// Adds a Secret. Its mark is ours unless the text names another owner.
    pub fn secret(&mut self, name: &str, data: &[(&str, &str)], mark: Option<&str>) {
        let mut live = LiveSecret { type_: "Opaque".into(), data: fields(data), ..LiveSecret::default() };
        if let Some(text) = mark {
            let mark = Mark::parse(&format!("{text} owner=apps/web")).unwrap();
            live.meta.annotations.insert(Mark::annotation(&mark.owner), mark.to_string());
        }
        self.observed.secrets.insert(self.observed.owner.object(Kind::Secret, name), live);
    }

    /// Stores a state with the id `current` and the revision 5.
    pub fn store(&mut self, edit: impl FnOnce(&mut State)) {
        let mut state = State::new().unwrap();
        state.id = "current".into();
        state.revision = 5;
        edit(&mut state);
        self.observed.state = Stored::Found { meta: Meta::default(), state: Arc::new(state) };
    }

    pub fn answer<T: Task>(&mut self, task: T, result: Result<T::Answer, Fault>) {
        self.replies.insert(0, AnyReply::new(&Arc::new(task), result));
        self.observed.replies = self.replies.iter().cloned().collect();
    }

    /// `None` if nothing can be planned.
    pub fn mode(&self) -> Option<Mode> {
        Input::new(&self.observed, &self.observed.spec.outputs(), NOW).ok().map(|input| input.mode)
    }

    /// Runs a step at [`NOW`], on a draft of the stored state.
    pub fn step<T>(&self, step: impl FnOnce(&Input, &mut State) -> T) -> T {
        let secrets = self.observed.spec.outputs();
        let input = Input::new(&self.observed, &secrets, NOW).unwrap();
        step(&input, &mut input.draft().unwrap())
    }
}

const ROOT_NAMES: &str = "ABCX";
static ROOTS: LazyLock<Vec<Root>> = LazyLock::new(|| ROOT_NAMES.chars().map(make_root).collect());

fn make_root(name: char) -> Root {
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap();
    let profile = Profile { is_ca: true, common_name: name.into(), ..Profile::default() };
    let (issued_at, end) = (at(-YEAR), at(if name == 'X' { -1 } else { YEAR }));
    let certificate = material::issue(&profile, &key, issued_at, end, None).unwrap();
    let key = Some(key.to_pem(KeyFormat::Pkcs8).unwrap());
    let pair = Pair { chain: Chain::new(certificate.clone(), []), key, made_for: MadeFor::Supplied, issued_at };
    Root { anchors: vec![certificate], pair, values: None }
}

/// One of the roots `A`, `B` and `C`, or `X`, which has expired.
pub fn root(name: char) -> Root {
    ROOTS[ROOT_NAMES.find(name).unwrap()].clone()
}

/// A set of roots from text such as `B +C -A revoking`: `B` is active, `C` is staged and `A` is retiring.
pub fn authority(text: &str) -> Authority {
    let named = |word: &str| root(word.chars().last().unwrap());
    let mut words = text.split(' ');
    let mut authority = Authority::new(named(words.next().unwrap()));
    for word in words {
        match word {
            "requested" => authority.requested = Some(RotationRequest::default()),
            "receiving" => authority.receiving = true,
            "revoking" => authority.revoking = true,
            _ if word.starts_with('+') => authority.staged = Some(named(word)),
            _ => authority.retiring.push(Retiring { anchor: named(word).anchors.remove(0), since: None }),
        }
    }
    authority
}

/// The roots of a set, in the text that [`authority`] reads.
pub fn describe(authority: &Authority) -> String {
    let name = |anchor| ROOT_NAMES.chars().find(|name| root(*name).anchors.contains(anchor)).unwrap();
    let mut words = vec![name(&authority.active.anchors[0]).to_string()];
    words.extend(authority.staged.iter().map(|staged| format!("+{}", name(&staged.anchors[0]))));
    words.extend(authority.retiring.iter().map(|old| format!("-{}", name(&old.anchor))));
    words.join(" ")
}
