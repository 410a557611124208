//! Stands in for cert-manager 1.21, run with `--enable-certificate-owner-ref`, and for its injector.
//!
//! It makes RSA keys in PKCS#1, and certificates with cert-manager's default usages, life and empty subject. It writes
//! by server-side apply under cert-manager's field managers.

use super::*;

const DEFAULT_DAYS: u32 = 90;

/// Does all that cert-manager would do now for this namespace. `home` is where a ClusterIssuer's Secrets are.
pub fn reconcile(t: &Sandbox, home: &Sandbox) {
    let list = t.api.get(&format!("/apis/cert-manager.io/v1/namespaces/{}/certificates", t.ns)).ok();
    let certificates = list["items"].as_array().unwrap();
    // A certificate waits for its CA, so each round may let another be issued.
    for _ in certificates {
        for certificate in certificates {
            if !t.exists("Secret", text(certificate, "/spec/secretName")) {
                issue(t, home, certificate);
            }
        }
    }
    inject(t, certificates);
}

fn issue(t: &Sandbox, home: &Sandbox, certificate: &Value) {
    let name = text(certificate, "/spec/issuerRef/name");
    let (path, home) = match text(certificate, "/spec/issuerRef/kind") {
        "ClusterIssuer" => (format!("clusterissuers/{name}"), home),
        _ => (format!("namespaces/{}/issuers/{name}", t.ns), t),
    };
    let issuer = t.api.get(&format!("/apis/cert-manager.io/v1/{path}")).ok();
    let sh = shell(t);
    let hours = text(certificate, "/spec/duration").split('h').next().and_then(|hours| hours.parse::<u32>().ok());
    let sign = format!("$OPENSSL x509 -req -in csr -extfile ext -days {}", hours.map_or(DEFAULT_DAYS, |h| h / 24));
    if issuer["spec"]["ca"].is_object() {
        let Ok(ca) = home.get("Secret", text(&issuer, "/spec/ca/secretName")) else { return };
        unpack(&sh, &ca);
        sh.run("mv tls.crt issuer.crt; mv tls.key issuer.key");
        request(&sh, certificate);
        // The chain ends before the root, which is in `ca.crt`.
        sh.run(&format!(
            "{sign} -CA issuer.crt -CAkey issuer.key >tls.crt; cmp -s issuer.crt ca.crt || cat issuer.crt >>tls.crt"
        ));
    } else {
        request(&sh, certificate);
        sh.run(&format!("{sign} -key tls.key >tls.crt; cp tls.crt ca.crt"));
    }
    publish(t, &sh, certificate);
}

/// Writes the files `tls.key`, `csr` and `ext`.
pub fn request(sh: &Shell, certificate: &Value) {
    let common_name = text(certificate, "/spec/commonName");
    let mut extensions = String::from(if certificate["spec"]["isCA"] == true {
        "basicConstraints=critical,CA:TRUE\nkeyUsage=critical,digitalSignature,keyEncipherment,keyCertSign\n"
    } else {
        "basicConstraints=critical,CA:FALSE\nkeyUsage=critical,digitalSignature,keyEncipherment\n\
         subjectKeyIdentifier=none\n"
    });
    let mut options =
        format!("-subj '/{}'", if common_name.is_empty() { String::new() } else { format!("CN={common_name}") });
    if let Some(names) = certificate["spec"]["dnsNames"].as_array() {
        let names: Vec<_> = names.iter().map(|name| format!("DNS:{}", name.as_str().unwrap())).collect();
        let critical = if common_name.is_empty() { "critical," } else { "" };
        let names = format!("subjectAltName={critical}{}", names.join(","));
        options += &format!(" -addext {names}");
        extensions += &names;
    }
    sh.write("ext", extensions);
    sh.run(&format!(
        "$OPENSSL genrsa -traditional 2048 >tls.key; $OPENSSL req -config /dev/null -new -key tls.key {options} >csr"
    ));
}

/// Writes the Secret from the files `tls.key`, `tls.crt` and `ca.crt`.
pub fn publish(t: &Sandbox, sh: &Shell, certificate: &Value) {
    let mut keys = vec!["tls.key", "tls.crt", "ca.crt"];
    for format in certificate["spec"]["additionalOutputFormats"].as_array().into_iter().flatten() {
        keys.push(if format["type"] == "DER" { "key.der" } else { "tls-combined.pem" });
        sh.run("grep -v -- ----- tls.key | base64 -d >key.der; (cat tls.key; echo; cat tls.crt) >tls-combined.pem");
    }
    if certificate["spec"]["keystores"]["pkcs12"]["create"] == true {
        let store = &certificate["spec"]["keystores"]["pkcs12"];
        let password = t.secret(text(store, "/passwordSecretRef/name"))[text(store, "/passwordSecretRef/key")].clone();
        let export = format!("$OPENSSL pkcs12 -export -passout pass:{password}");
        sh.run(&format!("{export} -inkey tls.key -in tls.crt -certfile ca.crt -out keystore.p12"));
        sh.run(&format!("{export} -nokeys -jdktrust anyExtendedKeyUsage -in ca.crt -out truststore.p12"));
        keys.extend(["keystore.p12", "truststore.p12"]);
    }
    let data: Value = keys.into_iter().map(|key| (key, base64(std::fs::read(sh.dir.join(key)).unwrap()))).collect();
    let name = text(certificate, "/spec/secretName");
    let metadata = json!({
        "name": name,
        "labels": {"controller.cert-manager.io/fao": "true"},
        "annotations": {"cert-manager.io/certificate-name": certificate["metadata"]["name"]},
        "ownerReferences": [controller_reference(certificate)],
    });
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/tls", "data": data});
    apply_as(t, "cert-manager-certificates-issuing", &t.path("Secret", name), &secret);
}

fn inject(t: &Sandbox, certificates: &[Value]) {
    let Ok(hooks) = t.get(HOOKS, &t.ns) else { return };
    let wanted = &hooks["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
    let is_wanted = |certificate: &&Value| *wanted == format!("{}/{}", t.ns, text(certificate, "/metadata/name"));
    let Some(certificate) = certificates.iter().find(is_wanted) else { return };
    let secret = t.get("Secret", text(certificate, "/spec/secretName")).unwrap();
    let entry = json!({"name": hooks["webhooks"][0]["name"], "clientConfig": {"caBundle": secret["data"]["ca.crt"]}});
    let patch =
        json!({"apiVersion": hooks["apiVersion"], "kind": HOOKS, "metadata": {"name": t.ns}, "webhooks": [entry]});
    apply_as(t, "cert-manager-cainjector", &t.path(HOOKS, &t.ns), &patch);
}

pub fn apply_as(t: &Sandbox, manager: &str, path: &str, object: &Value) {
    let path = format!("{path}?fieldManager={manager}&force=true");
    t.api.send("PATCH", &path, "application/apply-patch+yaml", object.to_string()).ok();
}
