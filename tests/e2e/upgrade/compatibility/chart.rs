//! The chart's values.

use serde_json::Value;

use super::*;
use crate::support::*;

fn values_schema(version: &Version) -> Value {
    serde_json::from_str(&version.read("charts/secretsource/values.schema.json")).unwrap()
}

/// The objects that the chart of `version` makes from the default values of `release`, with every part turned on.
fn objects(version: &Version, release: &Version) -> Offers {
    let mut helm = command(tool("helm"));
    helm.args(["template", "secretsource"]).arg(version.chart());
    helm.arg("--values").arg(release.chart().join("values.yaml"));
    for (part, values) in yaml(&release.read("charts/secretsource/values.yaml")).as_object().unwrap() {
        if !values["enabled"].is_null() {
            helm.arg(format!("--set={part}.enabled=true"));
        }
    }
    let objects = documents(&run(&mut helm));
    objects.iter().map(|object| format!("the {} {}", object["kind"], object["metadata"]["name"])).collect()
}

#[test]
fn every_released_value_remains() {
    for release in Version::releases() {
        let breaks = schema::breaks("values", &values_schema(release), &values_schema(&Version::current()));
        assert_compatible(release, &breaks);
    }
}

#[test]
fn the_released_values_still_make_every_object() {
    for release in Version::releases() {
        assert_compatible(release, &gone(&objects(release, release), &objects(&Version::current(), release)));
    }
}
