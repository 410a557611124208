//! Records in the conversion what becomes of each request, of its Secret and of its store.

use std::collections::{BTreeMap, BTreeSet};

use super::{Connection, Draft, Inventory, Target, is_live};
use crate::manifests::{
    Object,
    convert::{
        Conversion, Estate, Stage, Step,
        obstacle::Obstacle,
        resource::{ResourceId, resources_in_input},
        setting::Setting,
    },
    object::ObjectId,
    patch::Patch,
    secret,
    waves::wave_of,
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
    /// The [`ResourceId`] of each object of our own kinds that the build has, as text.
    taken: BTreeSet<String>,
    deleted: BTreeSet<ObjectId<'a>>,
}

impl<'a, 'c> Ledger<'a, 'c> {
    pub fn new(estate: &Estate<'a, '_>, conversion: &'c mut Conversion<'a>) -> Self {
        let added = conversion.resources.iter().map(ResourceId::of_value);
        let taken = added.chain(resources_in_input(estate)).map(|id| id.to_string()).collect();
        Self { conversion, existing: estate.existing, connections: BTreeMap::new(), taken, deleted: BTreeSet::new() }
    }

    pub fn is_running(&self, request: &Object) -> bool {
        self.existing || is_live(request)
    }

    /// Adds the SecretSource, and takes the request and its Secret out of the build. After an error nothing is added.
    pub fn add(&mut self, draft: Draft<'a>) -> Result<(), Obstacle> {
        let request = draft.request;
        let manifest = draft.manifest(self.is_running(request))?;
        draft.connections.iter().try_for_each(|connection| self.check_room(connection))?;
        let identity = ResourceId::of_value(&manifest).to_string();
        if !self.taken.insert(identity.clone()) {
            let why = format!("would give {identity}, which there is already; leave one of the two out of the input");
            return Err(Setting::of(request, "metadata").obstacle(why));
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
        for connection in draft.connections {
            self.share(connection, wave_of(request));
        }
        Ok(())
    }

    /// Reports a request that stays. Its operator goes on serving it, so the build still means what the input meant.
    pub fn leave(&mut self, request: &Object, target: &Target<'a>, obstacle: &Obstacle) {
        obstacle.report(request, &mut self.conversion.report);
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

    /// Keeps each Secret that an operator fills for a request that is not in the input. Such a Secret has an owner of
    /// the operator's API `group`, or the operator's `label`.
    pub fn keep_secrets_of_absent_requests(&mut self, inventory: &Inventory<'a>, group: &str, label: &str) {
        for secret in inventory.all("", "Secret") {
            let owners = secret.root.at("metadata.ownerReferences").items();
            let mut owner_groups = owners.iter().filter_map(|owner| owner.get("apiVersion").text()?.split('/').next());
            if owner_groups.any(|owner_group| owner_group == group) || secret.label(label).is_some() {
                self.keep_secret(secret, "an object that is not in the input");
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

    fn check_room(&self, connection: &Connection<'a>) -> Result<(), Obstacle> {
        let Some(shared) = self.connections.get(&connection.name) else { return Ok(()) };
        let readable = &shared.connection.readable;
        if readable.len() + connection.readable.difference(readable).count() > MOST_PATTERNS {
            let why = format!("is used for more than the {MOST_PATTERNS} names that a connection can list; split it");
            return Err(Setting::of(connection.store, "spec").obstacle(why));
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

    /// Adds the connections, and what they need before their first login.
    pub fn finish(self) {
        for SharedConnection { connection, wave } in self.connections.values() {
            let Connection { store, provider, name, namespace, .. } = connection;
            let kind = provider.connection_kind();
            self.conversion.summary.push(format!("{store} becomes {kind} {name}, for the namespace {namespace}"));
            self.conversion.resources.push(connection.manifest(*wave));
            let logins = &mut self.conversion.logins;
            logins.service_accounts.extend(connection.service_account.map(String::from));
            if connection.changes_audience {
                logins.stores_with_new_audience.insert(store.to_string());
            }
        }
    }
}
