//! The attributes of a certificate's subject that may have several values.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use x509_parser::prelude::{AttributeTypeAndValue, X509Name};
use yasna::models::ObjectIdentifier;

const COUNTRY: [u64; 4] = [2, 5, 4, 6];
const LOCALITY: [u64; 4] = [2, 5, 4, 7];
const PROVINCE: [u64; 4] = [2, 5, 4, 8];
const ORGANIZATIONAL_UNIT: [u64; 4] = [2, 5, 4, 11];

/// More of the subject, beside commonName and organization.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Subject {
    /// The organizational units (OU), in order.
    #[serde(default)]
    #[schemars(length(max = Subject::MOST_VALUES), inner(length(min = 1, max = Subject::LONGEST_UNIT)))]
    pub organizational_units: Vec<String>,
    /// The countries (C), as codes of two capital letters such as DE.
    #[serde(default)]
    #[schemars(length(max = Subject::MOST_VALUES), inner(length(min = 2, max = 2)))]
    pub countries: Vec<String>,
    /// The states or provinces (ST).
    #[serde(default)]
    #[schemars(length(max = Subject::MOST_VALUES), inner(length(min = 1, max = Subject::LONGEST_PLACE)))]
    pub provinces: Vec<String>,
    /// The localities (L).
    #[serde(default)]
    #[schemars(length(max = Subject::MOST_VALUES), inner(length(min = 1, max = Subject::LONGEST_PLACE)))]
    pub localities: Vec<String>,
}

impl Subject {
    /// Of each attribute.
    pub const MOST_VALUES: usize = 16;
    /// In characters, from RFC 5280.
    pub const LONGEST_UNIT: usize = 64;
    pub const LONGEST_PLACE: usize = 128;

    pub(super) fn read(name: &X509Name<'_>) -> Self {
        let text = |attribute: &AttributeTypeAndValue<'_>| attribute.as_str().ok().map(str::to_owned);
        Self {
            organizational_units: name.iter_organizational_unit().filter_map(text).collect(),
            countries: name.iter_country().filter_map(text).collect(),
            provinces: name.iter_state_or_province().filter_map(text).collect(),
            localities: name.iter_locality().filter_map(text).collect(),
        }
    }

    /// Whether it has every value of `other`, in any order.
    pub fn includes(&self, other: &Self) -> bool {
        let Self { organizational_units, countries, provinces, localities } = other;
        let has_all = |own: &[String], wanted: &[String]| wanted.iter().all(|value| own.contains(value));
        has_all(&self.organizational_units, organizational_units)
            && has_all(&self.countries, countries)
            && has_all(&self.provinces, provinces)
            && has_all(&self.localities, localities)
    }

    /// The DER of the parts of a name that go before the organization.
    pub(super) fn places_der(&self) -> Vec<Vec<u8>> {
        let countries = self.countries.iter().map(|code| part(&COUNTRY, yasna::tags::TAG_PRINTABLESTRING, code));
        let provinces = self.provinces.iter().map(|name| part(&PROVINCE, yasna::tags::TAG_UTF8STRING, name));
        let localities = self.localities.iter().map(|name| part(&LOCALITY, yasna::tags::TAG_UTF8STRING, name));
        countries.chain(provinces).chain(localities).collect()
    }

    /// The DER of those that go after it.
    pub(super) fn units_der(&self) -> Vec<Vec<u8>> {
        let units = self.organizational_units.iter();
        units.map(|name| part(&ORGANIZATIONAL_UNIT, yasna::tags::TAG_UTF8STRING, name)).collect()
    }
}

/// A relative distinguished name with one attribute.
fn part(attribute: &[u64], string_type: yasna::Tag, value: &str) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_set(|set| {
            set.next().write_sequence(|pair| {
                pair.next().write_oid(&ObjectIdentifier::from_slice(attribute));
                pair.next().write_tagged_implicit(string_type, |text| text.write_bytes(value.as_bytes()));
            });
        });
    })
}
