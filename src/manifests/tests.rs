use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    check,
    documents::{Accept, parse_objects},
    emit,
    encoding::to_base64,
};
use crate::{
    api::{Algorithm, KeyFormat},
    material::PrivateKey,
};

const CLEAN: &str = "apiVersion: v1
kind: Secret
metadata:
  name: db
  labels: {app: shop, tier: data}
stringData:
  password: |
    cänary
    line two
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config}
";

fn trees(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    let objects = parse_objects("f", bytes.as_ref(), Accept::ObjectsOnly).unwrap_or_else(|finding| panic!("{finding}"));
    objects.iter().map(|object| object.root.to_json()).collect()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    parse_objects("f", bytes.as_ref(), Accept::ObjectsOnly).err().expect("a refusal").to_string()
}

fn findings(text: &str) -> Vec<String> {
    check(&parse_objects("f", text.as_bytes(), Accept::ObjectsOnly).unwrap(), None)
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn manifests_as_people_save_them_read_as_the_clean_ones() {
    let clean = trees(CLEAN);
    assert_eq!((clean.len(), &clean[0]["stringData"]["password"]), (2, &json!("cänary\nline two\n")));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let anchored = CLEAN
        .replace("  labels: {app: shop, tier: data}", "  labels: {<<: &a {app: shop, tier: x}, <<: [*a], tier: data}");
    let variants: [(&str, Vec<u8>); 15] = [
        ("CRLF with a byte order mark", windows.clone().into()),
        ("CR", CLEAN.replace('\n', "\r").into()),
        ("PowerShell", utf16(&windows, u16::to_le_bytes)),
        ("UTF-16 BE", utf16(&windows, u16::to_be_bytes)),
        ("UTF-16 without a mark", utf16(CLEAN, u16::to_le_bytes)),
        ("joined files", CLEAN.replace("---\n", "\u{feff}---\n\u{feff}").into()),
        ("empty documents", format!("---\n# Source: x\n---\n{{}}\n---\n{CLEAN}...\n---\nnull\n---").into()),
        ("comments", CLEAN.replace("kind: Secret", &format!("kind: Secret # x{}", "\n# y".repeat(100))).into()),
        ("Helm's lines", format!("Pulled: example.com/a:1\nDigest: sha256:00\n{CLEAN}").into()),
        ("anchors", anchored.into()),
        ("a repeated label", CLEAN.replace("app: shop", "app: shop, app: shop").into()),
        ("List", json!({"apiVersion": "v1", "kind": "List", "items": clean}).to_string().into()),
        ("a JSON array", json!(clean).to_string().replace('ä', "\\u00e4").into()),
        ("a JSON stream", format!("{:#}\n{}", clean[0], clean[1]).into()),
        ("JSON with tabs", format!("{:#}", json!(clean)).replace("  ", "\t").into()),
    ];
    for (name, bytes) in variants {
        assert_eq!(trees(bytes), clean, "{name}");
    }
    let listed = trees(r#"{"apiVersion": "v1", "kind": "SecretList", "items": [{"data": {"k": "\ud83d\udd11\/"}}]}"#);
    assert_eq!(listed, [json!({"apiVersion": "v1", "kind": "Secret", "data": {"k": "🔑/"}})]);
}

#[test]
fn anything_else_is_refused_with_its_line_and_without_its_text() {
    let head = "apiVersion: v1\nkind: Secret\n";
    let cases: [(Vec<u8>, &str); 13] = [
        (format!("```yaml\n{head}```").into(), "f:1: not valid YAML: this line is a Markdown code fence"),
        (format!("// canary\n{head}").into(), "f:1: not valid YAML: this line is a `//` comment"),
        (format!("a:\u{a0}canary\n{head}").into(), "f:1: not valid YAML: this line has a no-break space"),
        (format!("{head}data:\n\u{a0}\u{a0}k: canary").into(), "f:4: the indentation has a no-break space"),
        (format!("{head}a: \"canary").into(), "f:3: not valid YAML"),
        (format!("{head}a: canary: canary").into(), "f:3: not valid YAML"),
        (format!("{head}a: @canary").into(), "f:3: not valid YAML"),
        (format!("{head}a: *canary").into(), "f:3: not valid YAML"),
        (format!("{head}a: {{{{ canary }}}}").into(), "f:3: a key is not text"),
        (format!("{head}kind: canary").into(), "f:3: repeats the key of line 2"),
        (format!("{head}---\ncanary").into(), "f:4: not a Kubernetes object"),
        (format!("{head}a: canary\0").into(), "f:3: not UTF-8"),
        ([head.as_bytes(), b"a: canary\xe4"].concat(), "f:3: not UTF-8"),
    ];
    for (bytes, start) in cases {
        let message = refusal(bytes);
        assert!(message.starts_with(start) && !message.contains("canary") && !message.contains('@'), "{message}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(refusal("[".repeat(100_000)).contains("limit of 200 levels"));
    assert!(refusal("- ".repeat(100_000)).contains("limit of 200 levels"));
    let chain = |levels, copies: usize| -> String {
        let level = |i: usize| format!("a{i}: &a{i} [{}]\n", format!("*a{},", i - 1).repeat(copies));
        format!("a0: &a0 x\n{}", (1..levels).map(level).collect::<String>())
    };
    assert!(refusal(chain(30, 9)).contains("aliases expand to more than the limit"));
    assert!(refusal(chain(300, 1)).contains("limit of 200 levels"));
    assert!(refusal("a: &a [*a]").contains("inside its own anchor"));
}

#[test]
fn check_names_file_line_object_and_field_of_each_kind_of_material() {
    let key = PrivateKey::generate(Algorithm::EcdsaP256).unwrap().to_pem(KeyFormat::Pkcs8).unwrap();
    let (pem, encoded) = (json!(str::from_utf8(key.expose()).unwrap()), to_base64(key.expose()));
    let found = findings(&format!(
        "apiVersion: v1
kind: Secret
metadata: {{name: a, namespace: apps, annotations: {{avp.kubernetes.io/path: secret/data/a}}}}
data: {{empty: '', tls.crt: {hidden}}}
stringData:
  password: canary
  url: postgres://<user>@db
---
apiVersion: v1
kind: ConfigMap
metadata: {{name: b}}
data:
  open: {pem}
  kubeconfig: 'client-key-data: {encoded}'
  html: <html><b>path:a#b</b>
  help: it begins with -----BEGIN PRIVATE KEY----- and goes on
  inline: x <path:secret/data/a#k | base64encode> y
",
        hidden = to_base64(b"<tls.pem>"),
    ));
    let expected = [
        "f:4: Secret apps/a: data.tls.crt: holds a placeholder of argocd-vault-plugin",
        "f:6: Secret apps/a: stringData.password: holds Secret data",
        "f:7: Secret apps/a: stringData.url: holds a placeholder of argocd-vault-plugin",
        "f:13: ConfigMap b: data.open: holds a private key",
        "f:14: ConfigMap b: data.kubeconfig: holds a private key",
        "f:17: ConfigMap b: data.inline: holds a placeholder of argocd-vault-plugin",
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_misspelt_kind_hides_no_secret_data() {
    for rest in [
        "kind: SECRET\ndata: {k: dg==}",
        "kind: 'Secret '\ndata: {k: dg==}",
        "kind: Secert\nstringData: {k: v}",
        "kind: Secert\ndata: {k: dg==}",
    ] {
        assert!(findings(&format!("apiVersion: v1\n{rest}")).concat().contains("holds Secret data"), "{rest}");
    }
}

#[test]
fn check_holds_a_secretsource_to_the_controllers_rules() {
    let of = |spec: &str| {
        findings(&format!("apiVersion: secretsource.dev/v1\nkind: SecretSource\nmetadata: {{name: a}}\nspec:\n{spec}"))
    };
    assert_eq!(of("  suspend: no\n  restart:\n  sources: {a: {password: {length: 16}}}"), [""; 0]);
    for (spec, expected) in [
        (
            "  sources:\n    a:\n      password:\n        lenght: 3",
            "f:8: SecretSource a: spec.sources.a.password.lenght: unknown field",
        ),
        ("  sources: {a: {password: {length: canary}}}", "spec.sources.a.password.length: must be a whole number"),
        ("  sources: {a: {password: }}", "spec.sources.a: needs exactly one kind"),
        ("  sources: {a: {key: {algorithm: canary}}}", "spec.sources.a.key.algorithm: must be one of `ECDSA-P256`"),
        (
            "  sources: {a: {key: {}}}\n  secrets: [{data: {k: {value: 5}}}]",
            "f:6: SecretSource a: spec.secrets[0].data.k.value: must be text",
        ),
        (
            "  sources: {a: {key: {}}}\n  secrets:\n  - data:\n      k.pem: {template: '{{ b.value }}'}",
            "f:8: SecretSource a: spec.secrets[0].data.k.pem.template: b is not a source",
        ),
        (
            "  sources: {v: {vault: {path: a/b}}}\n  secrets: [{data: {k: {template: '{{ v.access-key }}'}}}]",
            r#"key is not a source; if you mean the field "access-key", write v["access-key"]"#,
        ),
        ("  sources: {a: {key: {}}}\n  refreshInterval: canary", "spec.refreshInterval: a duration is written like"),
        ("  adopt: Never", "spec: missing field `sources`"),
        ("sources: {}", "f:5: SecretSource a: sources: is not a field here"),
    ] {
        let found = of(spec).join("\n");
        assert!(found.contains(expected) && !found.contains("canary"), "{spec}\n{found}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_makes_the_reader_or_check_panic(text in r#"(kind: Secret\n|apiVersion: v1\n|data:|[-?:,\[\]{}#&*!|>'"%<\n\t aé1]|---\n|<<){0,40}"#) {
        if let Ok(objects) = parse_objects("f", text.as_bytes(), Accept::AnyYaml) {
            check(&objects, None);
        }
    }

    #[test]
    fn any_text_that_is_written_is_read_back(text in r#"(yes|no|null|1e3|0x1F|007|1_0|[-?:,\[\]{}#&*!|>'"%\\\n\r\t aé1.~=\x00\x7f\x{85}\x{2028}]){0,12}"#) {
        let object = json!({"apiVersion": "v1", "kind": "X", "data": {"k": text}, "list": [text]});
        prop_assert_eq!(trees(emit::yaml(&object).unwrap()), [object]);
    }
}
