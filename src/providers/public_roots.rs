//! The roots that the controller's own system trusts.

use std::{collections::BTreeSet, sync::LazyLock};

use crate::material::{Certificate, Hidden};

static ROOTS: LazyLock<Option<Hidden>> = LazyLock::new(|| {
    let found = rustls_native_certs::load_native_certs();
    for error in &found.errors {
        tracing::warn!("some of the system's roots cannot be read: {error}");
    }
    sorted_pem(&found.certs)
});

/// The system's roots as PEM, if it has any. They are read at the first call, and all callers share one copy.
pub fn public_roots() -> Option<Hidden> {
    ROOTS.clone()
}

/// The order must not depend on that of files in a folder, or each new leader would write every bundle again.
fn sorted_pem(ders: &[impl AsRef<[u8]>]) -> Option<Hidden> {
    let mut blocks = BTreeSet::new();
    for der in ders {
        match Certificate::from_der(der.as_ref()) {
            Ok(root) => {
                blocks.insert(root.pem().to_owned());
            }
            Err(error) => tracing::warn!("one of the system's roots is left out: {error}"),
        }
    }
    (!blocks.is_empty()).then(|| Hidden::new(String::from_iter(blocks)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_depends_only_on_which_roots_can_be_read() {
        let [a, b] = ["a", "b"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap().cert);
        let (a, b, junk) = (a.der().as_ref(), b.der().as_ref(), b"junk".as_slice());
        let text = sorted_pem(&[a, b]).unwrap();
        assert_eq!(Certificate::parse_all(text.expose()).unwrap().len(), 2);
        assert_eq!(sorted_pem(&[b, junk, a, b]), Some(text));
        assert_eq!(sorted_pem(&[junk]), None);
    }
}
