//! Reading the fields of a source back from the Secrets that hold them as they are.

use crate::{
    api::TLS_CRT,
    material::{
        Certificate, Fields, Hidden,
        pkcs12::{Contents, Identity},
    },
    model::{Fault, ObjectRef, Reason},
    plan::{
        encodings::{Access, pkcs12},
        input::{Input, Output, Use},
        pki::settings::Settings,
        publish::stores,
    },
};

pub struct ReadBack {
    pub fields: Fields,
    /// The highest revision in the marks of those Secrets.
    pub revision: u64,
}

/// One key of one Secret.
struct Place<'a> {
    secret: &'a ObjectRef,
    key: &'a str,
    revision: u64,
    field: &'a str,
    value: &'a Hidden,
}

/// In a recovery the newest Secret wins. In an adoption all must agree.
pub fn read_back(input: &Input, source: &str) -> Result<ReadBack, Fault> {
    let mut places = Vec::new();
    for output in &input.outputs {
        let revision = output.mark.as_ref().map_or(0, |mark| mark.revision);
        for used in output.uses_of(source) {
            if let (Access::Copy(field), Some(key), Some(value)) =
                (used.access, &used.key, input.adoptable_value(output, used))
            {
                places.push(Place { secret: &output.object, key, revision, field, value });
            }
        }
    }
    places.sort_by_key(|place| place.revision);
    if !input.is_recovering() {
        check_agreement(&places)?;
    }
    let mut found = ReadBack {
        fields: places.iter().map(|place| (place.field.to_owned(), place.value.clone())).collect(),
        revision: places.last().map_or(0, |place| place.revision),
    };
    for output in &input.outputs {
        for used in output.uses_of(source).filter(|used| used.access == Access::Keystore) {
            if let Some(identity) = open_adoptable(input, output, used).and_then(|contents| contents.identity) {
                found.add_keystore(input, source, &identity, output.mark.as_ref().map_or(0, |mark| mark.revision))?;
            }
        }
    }
    Ok(found)
}

impl ReadBack {
    /// A keystore gives what no other key has, and in a recovery also what is newer.
    fn add_keystore(&mut self, input: &Input, source: &str, identity: &Identity, revision: u64) -> Result<(), Fault> {
        let settings =
            Settings::of_issued(input.observed, source).or_else(|| Settings::of_root(input.observed, source));
        let mut fields = stores::fields_of(identity, settings.map(|settings| settings.format).unwrap_or_default())?;
        let chain = self.fields.get(TLS_CRT).map(|text| Certificate::salvage(text.expose())).unwrap_or_default();
        if chain.first() == identity.chain.first() {
            fields.append(&mut self.fields);
            self.fields = fields;
        } else if chain.is_empty() || (input.is_recovering() && revision > self.revision) {
            self.fields.extend(fields);
            self.revision = self.revision.max(revision);
        }
        Ok(())
    }
}

/// The roots of the source `root` in the truststores that may be taken over.
pub fn roots_in_truststores(input: &Input, root: &str) -> Vec<Certificate> {
    let mut roots = Vec::new();
    for output in &input.outputs {
        for uses_of_one_key in output.uses.chunk_by(|a, b| a.key == b.key) {
            let is_below_root =
                |used: &&Use| used.access == Access::Truststore && input.spec.root_of(used.source) == Some(root);
            let uses: Vec<_> = uses_of_one_key.iter().filter(is_below_root).collect();
            let Some(contents) = uses.first().and_then(|used| open_adoptable(input, output, used)) else { continue };
            roots.extend(uses.iter().flat_map(|used| pkcs12::roots_from(&contents, used.source)));
        }
    }
    roots
}

/// What the store of this use holds, if it may be taken over.
fn open_adoptable(input: &Input, output: &Output, used: &Use) -> Option<Contents> {
    input.adoptable_value(output, used)?;
    stores::open_published(input, output, used.key.as_ref()?)
}

fn check_agreement(places: &[Place]) -> Result<(), Fault> {
    for one in places {
        if let Some(other) = places.iter().find(|other| other.field == one.field && other.value != one.value) {
            let message = format!(
                "key {} of {} and key {} of {} disagree; make them equal",
                one.key, one.secret, other.key, other.secret
            );
            return Err(Fault::stalled(Reason::AdoptionFailed, message));
        }
    }
    Ok(())
}
