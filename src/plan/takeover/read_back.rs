//! Reading the fields of a source back from the Secrets that hold them as they are.

use crate::{
    material::{Fields, Hidden},
    model::{Fault, ObjectRef, Reason},
    plan::{encodings::Access, input::Input},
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
    Ok(ReadBack {
        fields: places.iter().map(|place| (place.field.to_owned(), place.value.clone())).collect(),
        revision: places.last().map_or(0, |place| place.revision),
    })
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
