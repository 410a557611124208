//! Describes the Secret of a Certificate, with the keys that cert-manager gives it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::schema::{CertificateSpec, Keystore, OutputEncoding};
use crate::{
    api::{CA_CRT, TLS_CRT, TLS_KEY},
    manifests::{convert::obstacle::Obstacle, emit::prune},
    material::{hex, sha256},
};

/// Java's well-known password for stores, which protects nothing.
pub const PUBLIC_PASSWORD: &str = "changeit";
pub const KEYSTORE: &str = "keystore.p12";
/// The profile whose ciphers are those of our stores.
const AES_PROFILE: &str = "Modern2023";
/// cert-manager does not name the entry of a keystore, and Java then calls it this.
const UNNAMED_ENTRY: &str = "1";
const LONGEST_SOURCE_NAME: usize = 40;
const DIGEST_LENGTH: usize = 10;

pub struct Output {
    /// The entry of `secrets`.
    pub secret: Value,
    /// The sources that it needs beside the certificate.
    pub sources: BTreeMap<String, Value>,
}

impl Output {
    pub fn has_key(&self, key: &str) -> bool {
        [TLS_CRT, TLS_KEY, CA_CRT].contains(&key) || self.secret["data"].get(key).is_some()
    }
}

/// Names a certificate's source after its Secret alone, so that no other object can change the name. A name with a
/// digest has a capital letter, which no Secret's name has.
pub fn source_name(secret: &str) -> String {
    let name = secret.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic());
    if starts_well && name.len() <= LONGEST_SOURCE_NAME && !secret.contains('.') {
        return name;
    }
    let digest: String = hex(sha256(secret.as_bytes()).as_ref()).chars().take(DIGEST_LENGTH).collect();
    let start: String = name.chars().take(LONGEST_SOURCE_NAME - DIGEST_LENGTH - "S__".len()).collect();
    format!("S_{start}_{digest}")
}

pub fn convert_output(spec: &CertificateSpec, secret_name: &str) -> Result<Output, Obstacle> {
    let source = source_name(secret_name);
    let template = &spec.secret_template;
    let mut secret = json!({"name": secret_name, "labels": template.labels, "annotations": template.annotations});
    prune(&mut secret);
    if spec.is_ca {
        for field in [TLS_CRT, TLS_KEY, CA_CRT] {
            secret["data"][field] = json!({"from": source, "field": field});
        }
    } else {
        secret["include"] = json!([source]);
    }

    let (key, chain) = (format!(r#"{source}["{TLS_KEY}"]"#), format!(r#"{source}["{TLS_CRT}"]"#));
    for format in &spec.additional_output_formats {
        match format.encoding {
            OutputEncoding::CombinedPem => {
                secret["data"]["tls-combined.pem"] = json!({"template": format!("{{{{ {key} }}}}\n{{{{ {chain} }}}}")});
            }
            OutputEncoding::Der => {
                let body = format!(r#"{{{{ ({key} | split("-----"))[2] }}}}"#);
                secret["data"]["key.der"] = json!({"template": body, "decode": "base64"});
            }
        }
    }

    if spec.keystores.jks.create {
        let why = "asks for JKS stores, which the controller does not write";
        return Err(Obstacle::at("spec.keystores.jks", why, format!("use pkcs12 with the profile {AES_PROFILE}")));
    }
    let mut output = Output { secret, sources: BTreeMap::new() };
    if spec.keystores.pkcs12.create {
        add_stores(&spec.keystores.pkcs12, &source, &mut output)?;
    }
    Ok(output)
}

fn add_stores(store: &Keystore, source: &str, output: &mut Output) -> Result<(), Obstacle> {
    if store.profile != AES_PROFILE {
        let why = format!("is not {AES_PROFILE}, and the controller writes no other kind of store");
        return Err(Obstacle::at("spec.keystores.pkcs12.profile", why, "set that if the application can read it"));
    }
    let reference = &store.password_secret_ref;
    let password = if !reference.name.is_empty() {
        // No certificate's Secret has such a name, so no other source has this one.
        let name = source_name(&format!("password..{}", reference.name));
        output.sources.insert(name.clone(), json!({"secret": {"name": reference.name}}));
        json!({"from": name, "field": reference.key})
    } else if store.password == PUBLIC_PASSWORD {
        json!({"value": PUBLIC_PASSWORD})
    } else {
        let why = "has no password that may be written to git";
        return Err(Obstacle::at("spec.keystores.pkcs12", why, "use passwordSecretRef"));
    };
    let data = &mut output.secret["data"];
    data[KEYSTORE] = json!({"pkcs12": {"certificate": source, "alias": UNNAMED_ENTRY, "password": password}});
    data["truststore.p12"] = json!({"pkcs12": {"trust": [source], "password": password}});
    Ok(())
}
