//! `verify`: which certificates the Pods behind a Service serve.

use std::{
    net::{IpAddr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::{StreamExt, stream};
use k8s_openapi::{
    api::core::v1::{Pod, Service},
    apimachinery::pkg::util::intstr::IntOrString,
};
use rustls::{
    DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::CryptoProvider,
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use tokio::net::TcpStream;

use super::api::{Call, Cluster, Failure, Resource, escape};
use crate::{
    material::Certificate,
    model::{ServicePort, tasks::Served},
};

const DEADLINE: Duration = Duration::from_secs(3);
const AT_ONCE: usize = 16;

impl Cluster {
    /// Dials each running Pod, ready or not, that the Service's selector matches, and nothing else.
    pub async fn probe(&self, target: &ServicePort) -> Result<Vec<Served>, Failure> {
        let service: Option<Service> =
            self.find(Call::get(Resource::new("v1", "services"), &target.namespace, &target.name)).await?;
        let spec = service.and_then(|service| service.spec).unwrap_or_default();
        let selector: Vec<_> =
            spec.selector.iter().flatten().map(|(label, value)| format!("{label}={value}")).collect();
        if selector.is_empty() {
            return Ok(Vec::new());
        }
        let port =
            spec.ports.into_iter().flatten().find(|port| port.port == target.port).and_then(|port| port.target_port);
        let port = port.unwrap_or(IntOrString::Int(target.port));

        let (mut endpoints, mut next_page) = (Vec::new(), Some(String::new()));
        while let Some(page) = next_page {
            let query = format!(
                "?limit=50&fieldSelector=status.phase%3DRunning&labelSelector={}&continue={}",
                escape(&selector.join(",")),
                escape(&page)
            );
            let pods: k8s_openapi::List<Pod> =
                self.send(Call::get(Resource::new("v1", "pods"), &target.namespace, "").then(&query)).await?;
            endpoints.extend(pods.items.iter().filter_map(|pod| endpoint(pod, &port)));
            next_page = pods.metadata.continue_.filter(|page| !page.is_empty());
        }
        let name = format!("{}.{}.svc", target.name, target.namespace);
        let visit = |(pod, address): (String, Option<SocketAddr>)| {
            let name = name.clone();
            async move { Served { pod, chain: served_chain(address, name).await } }
        };
        Ok(stream::iter(endpoints).map(visit).buffered(AT_ONCE).collect().await)
    }
}

/// `None` for a Pod without the named port, which the Service sends nothing to.
fn endpoint(pod: &Pod, port: &IntOrString) -> Option<(String, Option<SocketAddr>)> {
    let number = match port {
        IntOrString::Int(number) => *number,
        IntOrString::String(name) => {
            let spec = pod.spec.as_ref()?;
            let mut ports = spec
                .containers
                .iter()
                .chain(spec.init_containers.iter().flatten())
                .flat_map(|c| c.ports.iter().flatten());
            ports.find(|port| port.name.as_ref() == Some(name))?.container_port
        }
    };
    let ip = pod.status.as_ref().and_then(|status| status.pod_ip.as_ref()?.parse::<IpAddr>().ok());
    Some((pod.metadata.name.clone()?, ip.zip(u16::try_from(number).ok()).map(SocketAddr::from)))
}

async fn served_chain(address: Option<SocketAddr>, name: String) -> Option<Vec<Certificate>> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let witness = Arc::new(Witness { provider: provider.clone(), chain: OnceLock::new() });
    let config = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().ok()?;
    let config = config.dangerous().with_custom_certificate_verifier(witness.clone()).with_no_client_auth();
    let handshake = async {
        let stream = TcpStream::connect(address?).await.ok()?;
        tokio_rustls::TlsConnector::from(Arc::new(config)).connect(ServerName::try_from(name).ok()?, stream).await.ok()
    };
    // A server that wants a client certificate ends the handshake, but has shown its own by then.
    _ = tokio::time::timeout(DEADLINE, handshake).await;
    witness.chain.get().cloned().filter(|chain| !chain.is_empty())
}

/// Notes the chain and accepts it. Nothing is sent over the connection; the planner judges the chain.
#[derive(Debug)]
struct Witness {
    provider: Arc<CryptoProvider>,
    chain: OnceLock<Vec<Certificate>>,
}

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        issuers: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        _ = self
            .chain
            .set(std::iter::once(leaf).chain(issuers).map_while(|der| Certificate::from_der(der).ok()).collect());
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(message, leaf, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, leaf, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
