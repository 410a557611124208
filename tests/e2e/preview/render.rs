//! `render`, with no cluster and no Vault.

use super::*;

fn shell() -> Shell {
    let sh = Shell::new().set("KUBECONFIG", "/nowhere");
    for file in ["web.yaml", "samples.yaml"] {
        sh.write(file, documented("reference/cli.md", &format!("# {file}")));
    }
    sh
}

#[test]
fn the_manuals_example_prints_what_it_says_and_a_mistyped_field_is_caught() {
    let sh = shell();
    assert_eq!(
        sh.run("secretsource render web.yaml --values samples.yaml"),
        documented("reference/cli.md", "---\n# From")
    );

    let mistyped = "sed s/db.user/db.usr/ web.yaml | secretsource render - --values samples.yaml";
    assert_eq!(sh.fails(mistyped, 1, "usr"), documented("reference/cli.md", "error: SecretSource"));
    sh.fails("secretsource render web.yaml", 1, "source db: it has no sample values");
    sh.fails("sed s/sources/sorces/ web.yaml | secretsource render -", 1, "unknown field");
    sh.fails("echo 'bd: {}' > typo.yaml; secretsource render web.yaml --values typo.yaml", 1, "sample values under bd");
    sh.fails("secretsource render web.yaml --values nothing.yaml", 1, "nothing.yaml: cannot be read");
}

#[test]
fn a_value_comes_back_whole_through_a_yaml_parser() {
    let sh = shell();
    let values = json!({"a": "l1\n\n", "b": " 'x' \"y\" $é\r\n", "c": "no", "d": "007", "e": "", "f": "\u{1b}[1mx", "g": "x\n y\n"});
    sh.write("samples.json", json!({"db": values}).to_string());
    let spec = "{home: ops, namespaces: {}, sources: {db: {vault: {path: kv/db}}}, secrets: [{include: [db]}]}";
    sh.write("all.yaml", manifest(CLUSTER_SOURCE, "all", spec));
    let secret = yaml(&sh.run("secretsource render all.yaml --values samples.json"));
    assert_eq!((&secret["metadata"], &secret["stringData"]), (&json!({"name": "all"}), &values));
}
