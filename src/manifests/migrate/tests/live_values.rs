//! Runs `migrate` again and again with random flags and draws, and deploys whatever it would write.

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 150;
const RUNS: usize = 5;

/// What a chart can put into the key `value`, given the value of its key `password`.
const SHAPES: [fn(&mut Rng, &str) -> String; 9] = [
    |rng, _| alphanumeric(rng, 20),
    |rng, _| uuid(rng),
    |rng, _| format!("{},{}", alphanumeric(rng, 10), alphanumeric(rng, 10)),
    |rng, _| format!(r#"{{"id": "{}", "key": "{}"}}"#, alphanumeric(rng, 12), alphanumeric(rng, 24)),
    |rng, _| format!("key = {}", String::from_iter((0..16).map(|_| rng.char(' '..='~')))),
    |rng, _| to_base64(alphanumeric(rng, 24).as_bytes()),
    |_, password| format!("db://app:{password}@host/name"),
    |_, password| password.into(),
    |_, _| "a chosen value".into(),
];

fn alphanumeric(rng: &mut Rng, length: usize) -> String {
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn uuid(rng: &mut Rng) -> String {
    let variant = rng.choice(['8', '9', 'a', 'b']).unwrap();
    let [a, b, c, d, e] = [8, 4, 3, 3, 12].map(|length| String::from_iter((0..length).map(|_| rng.digit(16))));
    format!("{a}-{b}-4{c}-{variant}{d}-{e}")
}

fn random_options(rng: &mut Rng) -> Options {
    let mut options = Options { existing: rng.bool(), ..options() };
    match rng.u8(..5) {
        0 => options.generate.push("db/value".into()),
        1 => options.literal.push("db/value".into()),
        _ => {}
    }
    options
}

/// Like the controller and `--push`, it keeps a generated value by its source's name and never overwrites Vault.
#[derive(Default)]
struct Cluster {
    generated: BTreeMap<String, Fields>,
    vault: BTreeMap<String, Fields>,
}

impl Cluster {
    /// Returns the data of the Secret.
    fn deploy(&mut self, outcome: &Outcome, rng: &mut Rng) -> Fields {
        for (path, fields) in &outcome.stored {
            for (field, value) in fields {
                self.vault.entry(path.clone()).or_default().entry(field.clone()).or_insert(value.clone());
            }
        }
        let mut sources = BTreeMap::new();
        for (name, source) in outcome.specs["db"]["sources"].as_object().unwrap() {
            let new_password = || Fields::from([("value".into(), Hidden::new(alphanumeric(rng, 32)))]);
            let fields = match source["vault"]["path"].as_str() {
                Some(path) => self.vault[path].clone(),
                None => self.generated.entry(name.clone()).or_insert_with(new_password).clone(),
            };
            sources.insert(name.as_str(), fields);
        }
        let data = outcome.specs["db"]["secrets"][0]["data"].as_object().unwrap();
        data.iter().map(|(key, spec)| (key.clone(), value_of(spec, &sources))).collect()
    }
}

fn value_of(key: &Value, sources: &BTreeMap<&str, Fields>) -> Hidden {
    if let Some(source) = key["from"].as_str() {
        return sources[source][key["field"].as_str().unwrap_or("value")].clone();
    }
    let Some(template) = key["template"].as_str() else { return Hidden::new(key["value"].as_str().unwrap()) };
    let sources = sources.iter().map(|(name, fields)| (*name, crate::template::Source::text(fields))).collect();
    Template::parse(template).unwrap().render(&sources, Clone::clone).unwrap()
}

#[test]
fn no_later_run_changes_a_live_value() {
    let mut accepted = [0; SHAPES.len()];
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let shape = rng.usize(..SHAPES.len());
        let mut cluster = Cluster::default();
        let mut deployed: Option<(Outcome, Fields)> = None;
        for _ in 0..RUNS {
            let renders = [(); 2].map(|()| {
                let password = alphanumeric(&mut rng, 16);
                secret("db", &[("password", &password), ("value", &SHAPES[shape](&mut rng, &password))])
            });
            let previous = deployed.as_ref().map(|(outcome, _)| outcome);
            let outcome = succeeding(previous, &renders, &random_options(&mut rng));
            if !outcome.conflicts.is_empty() || (previous.is_none() && outcome.specs.is_empty()) {
                continue;
            }
            let data = cluster.deploy(&outcome, &mut rng);
            if let Some((previous, live)) = &deployed {
                assert!(data == *live, "seed {seed}: {:#} became {:#}", previous.specs["db"], outcome.specs["db"]);
                accepted[shape] += 1;
            }
            deployed = Some((outcome, data));
        }
    }
    assert!(accepted.iter().all(|runs| *runs >= 5), "too many runs were refused to show anything: {accepted:?}");
}
