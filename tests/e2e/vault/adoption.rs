//! Passwords that are published only inside longer texts, some of which come from Vault.

use super::*;

const STATE: &str = "web-secretsource-state";
const SPEC: &str = r#"
refreshInterval: 1s
sources:
  kv: {vault: {path: secret/$NS/db}}
  signing: {password: {length: 10}}
  db: {password: {}}
  id: {password: {bytes: 16, encoding: uuid}}
secrets:
  - data:
      keys.json: {template: '{{ "{" }}"1":"{{ signing.value }}"}'}
      config: {template: '{{ kv["v"] }}{{ db.value | urlencode }}@db id={{ id.value }}'}
"#;
const KEYS: &str = r#"{"1":"0123456789"}"#;
const CONFIG: &str = "url=postgres://app:p%40ss@db id=3f0e8c1a-7b52-4d19-9a64-0c5d2e7f8b31";

#[test]
fn passwords_inside_templates_are_adopted_once_vault_has_the_rest_and_are_recovered() {
    let t = Tenant::new();
    t.put_secret("web", &[("keys.json", KEYS), ("config", CONFIG)]);
    let before = t.secret("web");
    t.source("web", &format!("adopt: Required{SPEC}"));
    t.complaint("web", &["source kv"]);
    assert_eq!(t.secret("web"), before);

    t.put("url=mysql://app:");
    let stalled = t.complaint("web", &["key config", "does not fit its template"]);
    assert!(!stalled.to_string().contains("p%40ss"));
    assert_eq!(t.secret("web"), before);

    t.put("url=postgres://app:");
    t.healthy("web");
    assert_eq!(t.secret("web"), before);

    t.delete("Secret", STATE);
    t.event("web", "is missing");
    t.wait("Secret", STATE, |_| true);
    t.caught_up("web");
    t.healthy("web");
    assert_eq!(t.secret("web"), before);

    // Only a controller that knows the passwords can put them behind new text.
    t.put("url=postgres://other:");
    let after = t.secret_where("web", |data| data["config"] != CONFIG);
    assert_eq!([&after["keys.json"], &after["config"]], [KEYS, &CONFIG.replace("app:", "other:")]);
}

#[test]
fn without_a_live_secret_the_same_templates_get_new_passwords_in_the_same_shape() {
    let t = Tenant::new();
    t.put("url=postgres://app:");
    t.source("web", &format!("adopt: IfPresent{SPEC}"));
    let data = t.secret("web");
    let keys: Value = serde_json::from_str(&data["keys.json"]).unwrap();
    let (password, id) = data["config"].strip_prefix("url=postgres://app:").unwrap().split_once("@db id=").unwrap();
    assert_eq!([keys["1"].as_str().unwrap().len(), password.len(), id.len()], [10, 32, 36]);
}
