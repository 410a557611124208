//! The manifests that the manual shows are valid, and its reference is complete.

use serde_json::{Value, json};

use super::*;

/// The YAML of a file: all of it, or the `yaml` blocks of a Markdown page.
fn yaml_blocks(file: &Path) -> Vec<String> {
    if file.extension().is_some_and(|extension| extension == "yaml") {
        return vec![fs::read_to_string(file).unwrap()];
    }
    code_blocks(file).into_iter().filter(|block| block.language == "yaml").map(|block| block.text).collect()
}

struct Example {
    /// It names the page that the example is from.
    file: String,
    object: Value,
}

/// A block is an example if it has one of our kinds, or is a bare `spec` with `sources`.
/// One that is not YAML yet, such as a Helm template, is fenced as another language.
fn examples() -> Vec<Example> {
    let mut examples = Vec::new();
    for path in pages().into_iter().chain(files_in(&repository().join("examples"))) {
        let page = path.strip_prefix(repository()).unwrap().display().to_string().replace('/', "-");
        let blocks = yaml_blocks(&path).into_iter();
        let blocks = blocks.filter(|block| block.contains("secretsource.dev/v1") || block.contains("sources:"));
        for mut object in blocks.flat_map(|block| documents(&block)) {
            if object["kind"].is_null() && object["spec"]["sources"].is_object() {
                object["apiVersion"] = json!("secretsource.dev/v1");
                object["kind"] = json!("SecretSource");
                object["metadata"]["name"] = json!("example");
            }
            if object["apiVersion"] == "secretsource.dev/v1" {
                examples.push(Example { file: format!("{page}-{}.yaml", examples.len()), object });
            }
        }
    }
    assert!(examples.len() >= 30, "found only {} examples", examples.len());
    examples
}

#[test]
fn the_api_server_and_check_accept_every_example() {
    let (t, shell) = (Sandbox::on(Cluster::shared()), Shell::new());
    for Example { file, object } in examples() {
        // Under another name, so that it is not merged with an object of the shared cluster.
        let mut copy = object.clone();
        copy["metadata"]["name"] = json!(t.ns);
        copy["metadata"].as_object_mut().unwrap().remove("namespace");
        if let Err(error) = t.api.apply(&copy, &t.ns, "&dryRun=All").result() {
            panic!("{file}: {error}\n{object}");
        }
        shell.write(&file, object.to_string());
    }
    // The controller's own rules, some of which a schema cannot say.
    run(t.cli().arg("check").arg(&shell.dir));
}

/// The command that checks files against the JSON schema of a kind.
fn validator(kind: &str) -> String {
    let schema = repository().join(format!("schemas/{}_v1.json", kind.to_lowercase()));
    format!("'{}' --schemafile '{}'", tool("check-jsonschema").display(), schema.display())
}

#[test]
fn the_json_schemas_accept_every_example() {
    let shell = Shell::new();
    for Example { file, object } in examples() {
        shell.write(&format!("{}/{file}", object["kind"].as_str().unwrap()), object.to_string());
    }
    for kind in ["SecretSource", "ClusterSecretSource", "VaultConnection", "AwsConnection"] {
        shell.run(&format!("{} {kind}/*", validator(kind)));
    }
}

#[test]
fn the_json_schemas_refuse_mistakes_and_say_where_they_are() {
    let shell = Shell::new();
    let mistakes = [
        ("spec: {sources: {a: {pasword: {}}}}", "'pasword' was unexpected"),
        ("spec: {sources: {a: {password: {length: long}}}}", "$.spec.sources.a.password.length"),
        ("spec: {sources: {a: {key: {algorithm: DSA}}}}", "$.spec.sources.a.key.algorithm"),
        ("spec: {sources: {a: {password: {}}}, home: platform}", "'home' was unexpected"),
        ("spec: {}", "'sources' is a required property"),
        ("spek: {}", "'spek' was unexpected"),
    ];
    for (mistake, complaint) in mistakes {
        let head = "apiVersion: secretsource.dev/v1\nkind: SecretSource\nmetadata: {name: web}";
        shell.write("web.yaml", format!("{head}\n{mistake}"));
        shell.fails(&format!("{} web.yaml", validator("SecretSource")), 1, complaint);
    }
}

#[test]
fn the_reference_names_every_field_and_every_choice() {
    fn words(schema: &Value) -> Vec<&str> {
        let choices = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let fields = schema["properties"].as_object().into_iter().flatten();
        let fields = fields.flat_map(|(name, field)| words(field).into_iter().chain([name.as_str()]));
        let elements = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
        choices.chain(fields).chain(elements.flat_map(words)).collect()
    }
    let reference: String = files_in(&repository().join("docs/reference")).iter().map(|page| prose(page)).collect();
    let code = reference.split('`').skip(1).step_by(2);
    let named: Vec<_> = code.flat_map(|code| code.split(['.', '[', ']'])).collect();
    for file in files_in(&repository().join("crds")) {
        let crd = yaml(&fs::read_to_string(&file).unwrap());
        let mut missing = words(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
        assert!(missing.len() > 20, "{file:?}");
        missing.retain(|word| !named.contains(word));
        assert_eq!(missing, [""; 0], "{file:?}");
    }
}
