//! Records in the conversion what becomes of each request, of its Secret and of its store.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Connection, Draft, Inventory, Refusal, Setting, Target, draft::SYNC_WAVE, is_live, preparation};
use crate::{
    api::GROUP,
    manifests::{
        Object,
        convert::{Conversion, Estate, Stage, Step},
        object::ObjectId,
        patch::Patch,
        secret,
    },
};

/// A connection's allow-list holds no more.
const MOST_PATTERNS: usize = 256;

struct SharedConnection<'a> {
    connection: Connection<'a>,
    /// The earliest sync wave of the SecretSources that use it.
    wave: i32,
}

pub struct Ledger<'a, 'c> {
    conversion: &'c mut Conversion<'a>,
    existing: bool,
    connections: BTreeMap<String, SharedConnection<'a>>,
    /// The [`identity`] of each SecretSource and ClusterSecretSource that the build has.
    taken: BTreeSet<String>,
    deleted: BTreeSet<ObjectId<'a>>,
}

impl<'a, 'c> Ledger<'a, 'c> {
    pub fn new(estate: &Estate<'a, '_>, inventory: &Inventory<'a>, conversion: &'c mut Conversion<'a>) -> Self {
        let mut taken: BTreeSet<_> = conversion.resources.iter().map(identity_of_manifest).collect();
        for object in estate.objects.iter().filter(|object| object.group() == GROUP) {
            taken.insert(identity(object.kind(), inventory.namespace_of(object), object.name()));
        }
        Self { conversion, existing: estate.existing, connections: BTreeMap::new(), taken, deleted: BTreeSet::new() }
    }

    pub fn is_running(&self, request: &Object) -> bool {
        self.existing || is_live(request)
    }

    /// Adds the SecretSource, and takes the request and its Secret out of the build. After an error nothing is added.
    pub fn add(&mut self, draft: Draft<'a>) -> Result<(), Refusal<'a>> {
        let request = draft.request;
        let manifest = draft.manifest(self.is_running(request))?;
        draft.connections.iter().try_for_each(|connection| self.check_room(connection))?;
        let identity = identity_of_manifest(&manifest);
        if !self.taken.insert(identity.clone()) {
            let why = format!("would give {identity}, which there is already; leave one of the two out of the input");
            return Err(Setting::of(request, "metadata").refusal(why));
        }
        self.conversion.summary.push(format!("{request} becomes {identity}"));
        self.conversion.resources.push(manifest);
        self.delete(request);
        if draft.target.merges {
            self.keep_secrets(request, &draft.target);
        } else {
            draft.target.in_input.iter().for_each(|secret| self.delete(secret));
        }
        for note in draft.notes {
            self.note(&note.setting, note.message);
        }
        let wave = request.annotation(SYNC_WAVE).and_then(|wave| wave.trim().parse().ok()).unwrap_or(0);
        draft.connections.into_iter().for_each(|connection| self.share(connection, wave));
        Ok(())
    }

    /// Reports a request that stays. Its operator goes on serving it, so the build still means what the input meant.
    pub fn leave(&mut self, request: &Object, target: &Target<'a>, refusal: &Refusal) {
        let subject = if std::ptr::eq(request, refusal.object) { "it".into() } else { request.to_string() };
        let message = format!("{}. Until then {subject} stays as it is", refusal.why);
        self.conversion.report.note_at(refusal.object, &refusal.path, message);
        self.keep_secrets(request, target);
    }

    fn keep_secrets(&mut self, request: &Object, target: &Target<'a>) {
        for secret in target.in_input.iter().filter(|secret| !target.only_adds_to(secret)) {
            self.keep_secret(secret, &request.to_string());
        }
    }

    /// Keeps a Secret that `writer` fills from being taken for a chart's own.
    pub fn keep_secret(&mut self, secret: &'a Object, writer: &str) {
        let has_values = secret::entries(secret).values().any(|entry| !entry.text.is_empty());
        if self.conversion.claimed.insert(secret.id()) && has_values {
            let message =
                format!("is filled by {writer}, and stays with its values; remove them, or leave it out of the input");
            self.conversion.report.problem(secret, message);
        }
    }

    /// Keeps each Secret whose owner is of the API `group` and is not in the input.
    pub fn keep_secrets_without_owner(&mut self, inventory: &Inventory<'a>, group: &str) {
        for secret in inventory.all("", "Secret") {
            for owner in secret.root.at("metadata.ownerReferences").items() {
                let owner_group = owner.get("apiVersion").text().and_then(|version| version.split('/').next());
                if owner_group == Some(group) {
                    self.keep_secret(secret, "an object that is not in the input");
                }
            }
        }
    }

    pub fn delete(&mut self, object: &'a Object) {
        if self.deleted.insert(object.id()) {
            self.conversion.claimed.insert(object.id());
            self.conversion.patches.push(Patch::delete(object));
        }
    }

    pub fn has_deleted(&self, object: &'a Object) -> bool {
        self.deleted.contains(&object.id())
    }

    pub fn note(&mut self, setting: &Setting, message: impl Into<String>) {
        self.conversion.report.note_at(setting.object, &setting.path, message);
    }

    /// Adds a step, unless it has nothing to do.
    pub fn step(&mut self, stage: Stage, explanation: &str, commands: Vec<String>) {
        if !commands.is_empty() {
            self.conversion.hand_over.push(Step { stage, explanation: explanation.into(), commands });
        }
    }

    fn check_room(&self, connection: &Connection<'a>) -> Result<(), Refusal<'a>> {
        let Some(shared) = self.connections.get(&connection.name) else { return Ok(()) };
        let readable = &shared.connection.readable;
        if readable.len() + connection.readable.difference(readable).count() > MOST_PATTERNS {
            let why = format!("is used for more than the {MOST_PATTERNS} names that a connection can list; split it");
            return Err(Setting::of(connection.store, "spec").refusal(why));
        }
        Ok(())
    }

    fn share(&mut self, connection: Connection<'a>, wave: i32) {
        if let Some(shared) = self.connections.get_mut(&connection.name) {
            shared.connection.readable.extend(connection.readable);
            shared.wave = shared.wave.min(wave);
        } else {
            self.connections.insert(connection.name.clone(), SharedConnection { connection, wave });
        }
    }

    /// Adds the connections, and the steps that they need.
    pub fn finish(self) {
        for SharedConnection { connection, wave } in self.connections.values() {
            let Connection { store, provider, name, namespace, .. } = connection;
            let kind = provider.connection_kind();
            self.conversion.summary.push(format!("{store} becomes {kind} {name}, for the namespace {namespace}"));
            let mut manifest = connection.manifest();
            if *wave != 0 {
                manifest["metadata"]["annotations"][SYNC_WAVE] = wave.to_string().into();
            }
            self.conversion.resources.push(manifest);
        }
        let connections: Vec<_> = self.connections.values().map(|shared| &shared.connection).collect();
        self.conversion.hand_over.extend(preparation::steps(&connections));
    }
}

fn identity(kind: &str, namespace: &str, name: &str) -> String {
    if namespace.is_empty() { format!("{kind} {name}") } else { format!("{kind} {namespace}/{name}") }
}

fn identity_of_manifest(manifest: &Value) -> String {
    let text = |pointer| manifest.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    identity(text("/kind"), text("/metadata/namespace"), text("/metadata/name"))
}
