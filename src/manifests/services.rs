//! Spells out what an entry of a certificate's `services` stands for, in a cluster with the default domain.

pub fn names_of_service(service: &str, namespace: &str) -> [String; 4] {
    [
        service.into(),
        format!("{service}.{namespace}"),
        format!("{service}.{namespace}.svc"),
        format!("{service}.{namespace}.svc.cluster.local"),
    ]
}
