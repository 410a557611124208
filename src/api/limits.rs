//! Limits on a spec. The CRD and `validate` both enforce them.

pub const SOURCES: usize = 64;
pub const SECRETS: usize = 32;
pub const KEYS: usize = 256;
pub const TARGETS: usize = 64;
pub const WEBHOOKS: usize = 64;
pub const WORKLOADS: usize = 32;
/// Of each list of names in a certificate.
pub const NAMES: usize = 100;
/// Of each list of namespaces, and of the values that a selector lists for one label.
pub const NAMESPACES: usize = 256;
/// Of `matchLabels` and of `matchExpressions`.
pub const SELECTOR_TERMS: usize = 64;
/// Labels or annotations on one Secret.
pub const METADATA: usize = 64;
pub const TEMPLATE_BYTES: usize = crate::template::MAX_TEXT_BYTES;
/// Templates and pointers in all Secrets of one SecretSource, since each plan renders them all.
pub const TEMPLATES: usize = 256;
/// The keys and indexes in one pointer, which are followed by recursion.
pub const POINTER_STEPS: usize = 64;
/// PKCS#12 stores in all Secrets of one SecretSource, since one plan may have to make them all.
pub const STORES: usize = 16;
/// The keys that `dataFrom` gives one Secret. Its mark lists them all.
pub const SHAPED_KEYS: usize = 2048;
pub const PREFIX_BYTES: usize = 128;
pub const BCRYPT_HASHES: usize = 64;
pub const VALUE_BYTES: usize = 64 * 1024;
/// A SOPS file in a spec. A larger one goes into a ConfigMap.
pub const SOPS_TEXT_BYTES: usize = 256 * 1024;
pub const PATH_BYTES: usize = 1024;
pub const PASSWORD_LENGTH: u32 = crate::material::LONGEST_PASSWORD;
/// What the API server accepts as the data of one Secret.
pub const SECRET_BYTES: usize = 1024 * 1024;
