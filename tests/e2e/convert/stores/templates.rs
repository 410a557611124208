//! A translated template gives the bytes that Go gives. Helm has Go's engine and Sprig's functions.

use super::*;

const TEMPLATES: [&str; 16] = [
    "{{ .v }}|{{ .v | toString }}|{{ index . \"v\" }}|{{ index . \"missing\" }}|{{ $.v }}\n",
    "{{ .v | b64enc }} {{ .v | b64enc | b64dec }} {{ sha256sum .v }}",
    "{{ .v | lower }}",
    "[{{ .v | trim }}] [{{ .v | trimAll \" a\" }}]",
    "{{ .v | urlquery }}",
    "{{ .v | toJson }} {{ .v | toRawJson }} {{ .v | squote }}",
    "{{ .v | replace \"a\" \"{{\\n\" }}",
    "a:\n{{ .v | indent 2 }}\nb:{{ .v | nindent 4 }}",
    "{{ .v | default \"none\" }} {{ default .user .v }}",
    "{{ printf \"%s:%v%%\" .user .v | b64enc }} {{ print .user \"-\" .v }}",
    "{{ if .v }}set{{ else }}empty{{ end }}",
    "{{ if eq .v \"false\" }}1{{ else if and (ne .v \"0\") (not .v) }}2{{ else if or .v .user }}3{{ end }}",
    "{{- $auth := printf \"%s:%s\" .user .v | b64enc -}}\n {\"auths\":{\"r\":{\"auth\":\"{{ $auth }}\"}}}",
    "a \n {{- /* comment */ -}} \t b {{- .v -}}\r\n c",
    "{% raw %} {# {{ `{{ .v }}\\` }} #} { {{- .v }}}",
    "{{ .v | printf \"%s\" | trim | b64enc | lower }}",
];

#[test]
fn each_function_gives_the_bytes_that_go_gives() {
    let values = ["", "false", "0", "a b+c/~*'\"\\ <&> a", " \u{a0}ΑΣ İß🔑\u{2028}\u{8}\u{1}\u{7f} ", "a\n\r\n\nb\n"];
    let t = Team::new();
    t.sh.write("chart/Chart.yaml", "{apiVersion: v2, name: oracle, version: 1.0.0}");

    let (mut manifests, mut oracle) = (external_secrets::STORE.to_owned(), String::new());
    let templates: Value = TEMPLATES.iter().enumerate().map(|(index, text)| (format!("t{index}"), *text)).collect();
    for (index, text) in TEMPLATES.iter().enumerate() {
        // The operator's map holds strings, so `index` gives an empty one where Helm's gives nil.
        let text = text.replace("index . \"missing\"", "\"\"");
        oracle += &format!("{{{{ define \"t{index}\" }}}}{text}{{{{ end }}}}");
    }
    for (number, value) in values.iter().enumerate() {
        WORLD.vault.put(&format!("{}/v{number}", t.ns), json!({"user": "app", "v": value}));
        let spec = json!({
            "secretStoreRef": {"name": "vault"},
            "dataFrom": [{"extract": {"key": format!("$NS/v{number}")}}],
            "target": {"template": {"data": templates}},
        });
        let metadata = json!({"name": format!("v{number}")});
        let object = json!({"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "metadata": metadata, "spec": spec});
        manifests += &format!("{object}\n---\n");
        oracle += &format!("\n---\napiVersion: v1\nkind: Secret\nmetadata: {metadata}\ndata:");
        let context = format!("(dict \"user\" \"app\" \"v\" (b64dec \"{}\"))", base64(value));
        for index in 0..TEMPLATES.len() {
            oracle += &format!("\n  t{index}: \"{{{{ include \"t{index}\" {context} | b64enc }}}}\"");
        }
    }
    t.sh.write("chart/templates/all.yaml", oracle);
    let expected = documents(&t.sh.run("helm template chart"));
    assert_eq!(expected.len(), values.len());

    t.sh.write("input.yaml", manifests.replace("$NS", &t.ns).replace("$VAULT", &WORLD.vault.api.url));
    Steps::of_migration(&t.sh, "").run_all(&t.sh);
    for secret in expected {
        assert_eq!(t.secret(secret["metadata"]["name"].as_str().unwrap()), data_of(&secret));
    }
}
