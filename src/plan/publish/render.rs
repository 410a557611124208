//! The data of one Secret: all of it, or a fault.

use std::collections::{BTreeMap, BTreeSet};

use super::checks;
use crate::{
    api::{CA_CRT, Inclusion, describe_clash},
    material::{Fields, Hidden},
    model::{
        Fault, OverBudget, OwnerKind, Reason,
        state::{Authority, State},
    },
    plan::{
        effects::Effects,
        encodings::{
            self, Access, Gap, KeyContext, Lookup,
            included::{self, Included},
            pkcs12,
        },
        input::{Input, Output},
    },
};

#[derive(Default)]
pub struct Rendered {
    pub data: Fields,
    pub completeness: Completeness,
    /// The keys that hold what is published, since they could not be made.
    pub stand_ins: BTreeSet<String>,
    /// The entries of `State::hashes` that it uses.
    pub hashes: BTreeSet<String>,
}

#[derive(Default, PartialEq)]
pub enum Completeness {
    /// Every key was made from its sources.
    #[default]
    Fresh,
    /// Some keys are the published ones, in place of those of a source that fails.
    CarriedOver,
    /// These are the published keys of an earlier spec, with only their trust bundles brought up to date.
    BundlesOnly(Fault),
}

pub fn render(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    sources: &Lookup,
    output: &Output,
) -> Result<Rendered, Fault> {
    if let Some(fault) = &output.blocker {
        return Err(fault.clone());
    }
    let mut renderer = Renderer { input, state, effects, sources, output, hashes: BTreeSet::new() };
    let rendered = renderer.all_keys().or_else(|fault| renderer.follow_domain(fault))?;
    Ok(Rendered { hashes: renderer.hashes, ..rendered })
}

struct Renderer<'r> {
    input: &'r Input<'r>,
    state: &'r mut State,
    effects: &'r mut Effects,
    sources: &'r Lookup<'r>,
    output: &'r Output<'r>,
    /// See [`Rendered::hashes`].
    hashes: BTreeSet<String>,
}

/// Where an included key comes from.
struct Origin<'a> {
    inclusion: Inclusion<'a>,
    name: String,
}

impl Renderer<'_> {
    fn all_keys(&mut self) -> Result<Rendered, Fault> {
        let (input, output) = (self.input, self.output);
        let (mut failing_sources, mut left_out) = (Vec::new(), Vec::new());
        let mut rendered = Rendered { data: self.included_keys(&mut failing_sources)?, ..Rendered::default() };
        for (key, spec) in &output.spec.data {
            match encodings::value(spec, &mut self.context(key)) {
                Ok(Some(value)) => {
                    rendered.data.insert(key.clone(), value);
                }
                Ok(None) => left_out.push(key),
                Err(Gap::SourceFails(fault)) => failing_sources.push(fault),
                Err(Gap::Broken(fault)) => return Err(fault.at(format_args!("key {key}"))),
            }
            // After each key, so that many large keys never pile up in memory.
            checks::size(&rendered.data)?;
        }

        if let Some(fault) = failing_sources.into_iter().next() {
            let Some(published) = published_stand_ins(output, &rendered.data, &left_out) else {
                return self.bundles_only(fault);
            };
            rendered.stand_ins = published.keys().cloned().collect();
            rendered.data.extend(published);
            rendered.completeness = Completeness::CarriedOver;
        }
        checks::size(&rendered.data)?;
        output.check_keys_are_free(rendered.data.keys())?;
        checks::adoption_changes_nothing(input, output, &rendered.data)?;
        checks::tls_pair(input, output, &rendered.data)?;
        Ok(rendered)
    }

    /// The keys from `include` and `dataFrom`.
    fn included_keys(&self, failing_sources: &mut Vec<Fault>) -> Result<Fields, Fault> {
        let (mut data, mut origins, mut shaped_keys) = (Fields::new(), BTreeMap::new(), 0);
        for inclusion in self.output.spec.inclusions() {
            let keys = match included::values(inclusion, self.sources) {
                Ok(keys) => keys,
                Err(Gap::SourceFails(fault)) => {
                    failing_sources.push(fault);
                    continue;
                }
                Err(Gap::Broken(fault)) => return Err(fault),
            };
            if inclusion.options.is_some() {
                shaped_keys += keys.len();
                included::check_count(shaped_keys)?;
            }
            for Included { name, key, value } in keys {
                let origin = Origin { inclusion, name };
                check_is_new_key(self.output, &origins, &origin, &key)?;
                origins.insert(key.clone(), origin);
                data.insert(key, value);
            }
            checks::size(&data)?;
        }
        Ok(data)
    }

    fn context<'k>(&'k mut self, key: &'k str) -> KeyContext<'k> {
        KeyContext {
            sources: self.sources,
            secret_name: &self.output.object.name,
            key,
            published: self.output.live.and_then(|live| live.data.get(key)),
            state: self.state,
            hashes_in_use: &mut self.hashes,
            effects: self.effects,
        }
    }

    /// A key that the spec has just gained may need a new root, and that root is not used before this very Secret
    /// trusts it. So while a root is being made trusted, the published keys get the new bundle although the others are
    /// missing.
    fn bundles_only(&mut self, fault: Fault) -> Result<Rendered, Fault> {
        let authority = |source| self.state.authorities.get(self.input.spec.root_of(source)?);
        let is_trusting =
            self.output.uses.iter().any(|used| authority(used.source).is_some_and(Authority::is_trusting));
        if !fault.is_pending() || !is_trusting {
            return Err(fault);
        }
        self.with_present_bundles(&fault)?.ok_or(fault)
    }

    /// A trust domain may go on without a member, as after `revoke`. So the bundles of a member's Secret follow its
    /// roots even while the Secret has a fault.
    fn follow_domain(&mut self, fault: Fault) -> Result<Rendered, Fault> {
        let (input, output) = (self.input, self.output);
        if fault.reason == Reason::OverBudget {
            return Err(fault);
        }
        // Copies make no store, so their home makes those that they will follow with.
        if input.observed.owner.kind == OwnerKind::Home {
            self.following_truststores()?;
            return Err(fault);
        }
        let is_domain = |source| input.spec.root_of(source).is_some_and(|root| input.follows_others(root));
        if !output.uses.iter().any(|used| is_domain(used.source)) {
            return Err(fault);
        }
        let is_new = |(key, value): (&String, &Hidden)| output.live.and_then(|live| live.data.get(key)) != Some(value);
        self.with_present_bundles(&fault)?.filter(|rendered| rendered.data.iter().any(is_new)).ok_or(fault)
    }

    /// The published keys, with the bundles among them brought up to date. `None` if one of those keys is gone.
    fn with_present_bundles(&mut self, fault: &Fault) -> Result<Option<Rendered>, OverBudget> {
        let output = self.output;
        let Some(mut data) = output.mark.as_ref().and_then(|mark| published_keys(output, mark.keys.iter())) else {
            return Ok(None);
        };
        let mut bundles = self.following_truststores()?;
        for used in output.uses.iter().filter(|used| used.access == Access::Copy(CA_CRT)) {
            if let (Some(key), Ok(bundle)) = (&used.key, self.sources.field(used.source, CA_CRT)) {
                bundles.insert(key.clone(), bundle);
            }
        }
        bundles.retain(|key, _| data.contains_key(key));
        let stand_ins = data.keys().filter(|key| !bundles.contains_key(*key)).cloned().collect();
        data.extend(bundles);
        let completeness = Completeness::BundlesOnly(fault.clone());
        Ok(Some(Rendered { data, completeness, stand_ins, ..Rendered::default() }))
    }

    fn following_truststores(&mut self) -> Result<Fields, OverBudget> {
        let (output, mut stores) = (self.output, Fields::new());
        for (key, spec) in &output.spec.data {
            if let Some(spec) = &spec.pkcs12
                && let Some(store) = pkcs12::following_truststore(spec, &mut self.context(key))?
            {
                stores.insert(key.clone(), store);
            }
        }
        Ok(stores)
    }
}

fn check_is_new_key(
    output: &Output,
    origins: &BTreeMap<String, Origin>,
    origin: &Origin,
    key: &str,
) -> Result<(), Fault> {
    let other = match origins.get(key) {
        Some(other) => other.inclusion.describe(&other.name),
        None if output.spec.data.contains_key(key) => "data".into(),
        None => return Ok(()),
    };
    Err(Fault::stalled(Reason::DuplicateKey, describe_clash(key, &origin.inclusion.describe(&origin.name), &other)))
}

/// The published keys that `data` lacks, if they came from the same recipe and are all there. `left_out` are optional
/// keys that it should lack.
fn published_stand_ins(output: &Output, data: &Fields, left_out: &[&String]) -> Option<Fields> {
    let mark = output.mark.as_ref().filter(|mark| mark.recipe == output.recipe)?;
    let lacking =
        mark.keys.iter().chain(&mark.released).filter(|key| !data.contains_key(*key) && !left_out.contains(key));
    published_keys(output, lacking)
}

fn published_keys<'k>(output: &Output, keys: impl Iterator<Item = &'k String>) -> Option<Fields> {
    keys.map(|key| Some((key.clone(), output.live?.data.get(key)?.clone()))).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::{
        api::limits,
        plan::{
            effects::Problems,
            fixture::{Fixture, fields},
        },
    };

    /// The keys of a Secret over the sources `v` and `absent` as `key=value`, or the message of its fault.
    fn shaped(secret: &str, values: &[(&str, &str)]) -> String {
        let sources = json!({"v": {"vault": {"path": "a/b"}}, "absent": {"vault": {"path": "a/c", "optional": true}}});
        let secret: serde_json::Value = serde_saphyr::from_str(secret).unwrap();
        let fixture = Fixture::new(json!({"sources": sources, "secrets": [secret]}));
        let values = [("v".into(), Ok(Arc::new(fields(values).into()))), ("absent".into(), Ok(Arc::default()))].into();
        let sources = Lookup { observed: &fixture.observed, values: &values, problems: &Problems::default() };
        let make = |input: &Input, state: &mut State| {
            render(input, state, &mut Effects::default(), &sources, &input.outputs[0])
        };
        match fixture.step(make) {
            Ok(rendered) => {
                let pairs = rendered.data.iter().map(|(key, value)| format!("{key}={}", value.expose().escape_ascii()));
                pairs.collect::<Vec<_>>().join(" ")
            }
            Err(fault) => fault.message,
        }
    }

    #[test]
    fn data_from_applies_its_options_in_order_and_gives_way_to_data() {
        let values = [("dbHost", "h"), ("pw", "p"), ("n/1", r#"{"a-b":"x","c":2.50,"d":null,"aB":[1]}"#)];
        for (options, expected) in [
            ("prefix: DB_, case: upperSnake, except: [n/1], rename: {pw: secret}", "DB_DB_HOST=h secret=p"),
            ("only: [pw, dbHost], except: [dbHost], rename: {dbHost: a}, prefix: x-", "x-pw=p"),
            ("except: [n/1], rename: {pw: dbHost, dbHost: pw, other: a}", "dbHost=p pw=h"),
            ("pointer: /n~11", "a-b=x aB=[1] c=2.50"),
            ("pointer: /n~11, only: [c], case: upperSnake", "C=2.50"),
            (
                "pointer: /n~11, case: lowerSnake",
                r#"key a_b comes from both key "aB" of source v and key "a-b" of source v"#,
            ),
            ("pointer: /n~11, only: [d]", "source v has no key d at /n~11"),
            ("pointer: /pw", "source v has no JSON object at /pw"),
            ("only: [other]", "source v has no key other"),
            ("prefix: a", r#"source v has keys that a Secret cannot have: "an/1""#),
        ] {
            let outcome = shaped(&format!("dataFrom: [{{from: v, {options}}}]"), &values);
            assert_eq!(outcome.split(';').next(), Some(expected), "{options}");
        }
        let values = &values[..2];
        assert_eq!(shaped("{dataFrom: [{from: v}], data: {pw: {value: ours}}}", values), "dbHost=h pw=ours");
        assert!(shaped("{include: [v], data: {pw: {value: ours}}}", values).contains("both source v and data"));
        let optional = "dataFrom: [{from: absent, only: [a]}, {from: absent, pointer: /a}, {from: v, only: [pw]}]";
        assert_eq!(shaped(optional, values), "pw=p");
    }

    #[test]
    fn data_from_gives_only_so_many_keys() {
        let names: Vec<_> = (0..limits::SHAPED_KEYS / 2).map(|i| i.to_string()).collect();
        let values: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
        let twice = "{from: v, prefix: a}, {from: v, prefix: b}";
        assert!(shaped(&format!("dataFrom: [{twice}]"), &values).starts_with("a0= a1="));
        let once_more = format!("dataFrom: [{twice}, {{from: v, only: ['0']}}]");
        assert!(shaped(&once_more, &values).contains("more than 2048 keys"));
    }

    #[test]
    fn each_option_of_data_from_is_part_of_the_recipe() {
        let options =
            ["", "pointer: /a", "only: [a]", "except: [a]", "rename: {a: b}", "case: upperSnake", "prefix: a"];
        let recipes = options.map(|option| {
            let spec = format!(
                "{{sources: {{v: {{vault: {{path: a/b}}}}}}, secrets: [{{dataFrom: [{{from: v, {option}}}]}}]}}"
            );
            Fixture::new(serde_saphyr::from_str(&spec).unwrap()).step(|input, _| input.outputs[0].recipe.clone())
        });
        assert_eq!(BTreeSet::from(recipes).len(), options.len());
    }
}
