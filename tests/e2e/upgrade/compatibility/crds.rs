//! The CustomResourceDefinitions.

use serde_json::Value;

use super::*;
use crate::support::*;
use crate::upgrade::installation::{items, name_of};

fn crds(version: &Version) -> Vec<Value> {
    documents(&run(command(&version.binary).arg("crds")))
}

fn served_versions(crd: &Value) -> impl Iterator<Item = &Value> {
    items(&crd["spec"]["versions"]).iter().filter(|version| version["served"] == true)
}

/// All that the CRDs offer besides their schemas.
fn offers(crds: &[Value]) -> Offers {
    let mut offers = Offers::new();
    for crd in crds {
        let (name, names) = (name_of(crd), &crd["spec"]["names"]);
        offers.insert(format!("{name}: the scope {}", crd["spec"]["scope"]));
        for form in ["kind", "singular"] {
            offers.insert(format!("{name}: the {form} {}", names[form]));
        }
        for list in ["shortNames", "categories"] {
            offers.extend(items(&names[list]).iter().map(|entry| format!("{name}: {entry} of {list}")));
        }
        for version in served_versions(crd) {
            let place = format!("{name} {}", version["name"]);
            for column in items(&version["additionalPrinterColumns"]) {
                offers.insert(format!("{place}: the column {} of {}", column["name"], column["jsonPath"]));
            }
            for (subresource, _) in version["subresources"].as_object().into_iter().flatten() {
                offers.insert(format!("{place}: the subresource {subresource}"));
            }
        }
    }
    offers
}

#[test]
fn every_released_field_column_and_short_name_remains() {
    let current = crds(&Version::current());
    for release in Version::releases() {
        let released = crds(release);
        let mut breaks = gone(&offers(&released), &offers(&current));
        for crd in &released {
            let successor = current.iter().find(|other| name_of(other) == name_of(crd)).unwrap_or(&Value::Null);
            for old in served_versions(crd) {
                let new = served_versions(successor).find(|new| new["name"] == old["name"]).unwrap_or(&Value::Null);
                let name = format!("{}/{}", name_of(crd), old["name"].as_str().unwrap());
                let [old, new] = [old, new].map(|version| &version["schema"]["openAPIV3Schema"]);
                breaks.extend(schema::breaks(&name, old, new));
            }
        }
        assert_compatible(release, &breaks);
    }
}
