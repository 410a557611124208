//! One configuration as environment keys, a `.env` file and a YAML file.

use serde_json::{Map, json};

use super::*;

/// The same names are at each path. Each is followed by its name in the environment.
const NAMES: &str = "host:HOST port:PORT user:USER password:PASSWORD apiKey:API_KEY read-only:READ_ONLY \
    tls.mode:TLS_MODE HTTPProxy:HTTP_PROXY on:ON no:NO 2fa:2FA motd:MOTD path:PATH empty:EMPTY zip:ZIP \
    greeting:GREETING command:COMMAND pem:PEM odd:ODD pool_size:POOL_SIZE";

fn values(path: &str) -> [Value; 20] {
    [
        json!(format!("{path}.example.com")),
        json!(5432),
        json!(format!("it's \"{path}\"")),
        json!("$HOME ${PATH} $(echo a) `echo b` $$"),
        json!("'$HOME' \"$(echo a)\" `echo b` \\$ !!"),
        json!(true),
        json!("no"),
        json!("a: b # c"),
        json!("null"),
        json!("- [a, {b: *c}]"),
        json!("007"),
        json!("one\n\n  two's\\\nthree\n"),
        json!("C:\\new\\table\\"),
        json!(""),
        json!("1e3"),
        json!("grüß dich, café 東京 🔑"),
        json!("  a\tb\r\n "),
        json!("-----BEGIN X-----\nYQ==\n-----END X-----\n---\n"),
        json!("\u{85}\u{a0}\u{2028}\u{feff}\u{7f}\u{1b}"),
        json!([1, {"a": "b'c"}]),
    ]
}

#[test]
fn sixty_keys_from_three_paths_come_back_whole_through_a_shell_and_a_yaml_parser() {
    let t = Sandbox::new();
    let vault = t.vault();
    let (mut environment, mut document) = (Data::new(), Map::new());
    for path in ["db", "cache", "mail"] {
        let mut fields = Map::new();
        for (names, value) in NAMES.split(' ').zip(values(path)) {
            let (name, variable) = names.split_once(':').unwrap();
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            environment.insert(format!("{}_{variable}", path.to_uppercase()), text);
            fields.insert(name.into(), value);
        }
        vault.put(&format!("{}/{path}", t.ns), fields.clone().into());
        document.insert(path.into(), fields.into());
    }
    assert_eq!(environment.len(), 60);

    let spec = documented("guides/outputs.md", "# One configuration in three shapes");
    assert!(spec.lines().filter(|line| !line.starts_with('#')).count() <= 18, "{spec}");
    t.source("app", &spec.replace("secret/shop/", "secret/$NS/"));
    t.healthy("app");
    assert_eq!(t.secret("env"), environment);

    let files = mount(&t.get("Secret", "files").unwrap());
    for shell in ["sh", "bash"] {
        let listing = run(command(shell).args(["-euc", "set -a; . ./.env; env -0"]).current_dir(&files));
        let variables = listing.split('\0').filter_map(|variable| variable.split_once('='));
        let ours = variables.filter(|(name, _)| ["DB_", "CACHE_", "MAIL_"].iter().any(|ours| name.starts_with(ours)));
        assert_eq!(ours.map(|(name, value)| (name.into(), value.into())).collect::<Data>(), environment, "{shell}");
    }

    // kubectl reads a patch with Go's YAML 1.1 parser.
    let blank = json!({"apiVersion": "example.com/v1", "kind": "Blank", "metadata": {"name": "blank"}});
    fs::write(files.join("blank.json"), blank.to_string()).unwrap();
    let arguments = "patch --local --filename blank.json --type merge --patch-file config.yaml --output json";
    let parsed = run(command(tool("kubectl")).args(arguments.split(' ')).current_dir(&files));
    document.extend(blank.as_object().unwrap().clone());
    assert_eq!(serde_json::from_str::<Value>(&parsed).unwrap(), Value::from(document));

    t.patch("SecretSource", "app", json!({"spec": {"secrets": [{"dataFrom": [{"from": "db"}, {"from": "mail"}]}]}}));
    t.complaint("app", &["of source db", "of source mail"]);
}
